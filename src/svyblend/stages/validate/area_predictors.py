"""The file of what is known about each area."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from svyblend.core.stage import Tables
from svyblend.core.tables import AREA_PREDICTORS
from svyblend.core.tables.frames import table_of_rows
from svyblend.methods.arrays import Floats, Ints
from svyblend.readers.cells import NO_NUMBER, key_of, match_key
from svyblend.readers.numbers import parse_numbers
from svyblend.stages.validate.coding import Source
from svyblend.stages.validate.findings import Findings
from svyblend.stages.validate.numeric import read_numbers
from svyblend.stages.validate.reference import ReferenceFile
from svyblend.stages.validate.stray_codes import refuse_stray_codes
from svyblend.stages.validate.variables import Column
from svyblend.study.data import SampleColumns

MAX_PREDICTORS = 200


def predictor_table(tables: Tables, areas: Column, decimal: str | None, findings: Findings) -> pd.DataFrame:
    """A row for each area and number. A column of words becomes a 0 or 1 for each of its levels."""
    rows: list[tuple] = []
    if f"raw_{AREA_PREDICTORS}" in tables:
        file = ReferenceFile(AREA_PREDICTORS, tables, SampleColumns(decimal=decimal), findings)
        key = file.require(areas.name, "column that names the areas")
        if key is not None and (order := _row_of_each_area(file, key, areas)) is not None:
            file.rows = file.rows[order]
            found = [
                each for place in range(len(file.names)) if place != key for each in _numbers(file, place)
            ]
            if not 0 < len(found) <= MAX_PREDICTORS:
                message = f"It has {len(found)} predictors that differ between the areas."
                findings.problem("predictors", message, f"Give 1 to {MAX_PREDICTORS}.", AREA_PREDICTORS)
            rows = [
                (*names, *pair) for *names, values in found for pair in zip(areas.levels, values, strict=True)
            ]
    return table_of_rows("area_predictors", rows)


def _row_of_each_area(file: ReferenceFile, key: int, areas: Column) -> Ints | None:
    """Rows of other areas are passed over, so that one file can serve many studies."""
    assert areas.vocabulary is not None
    names, labels = file.distinct(key), file.labels(key)
    texts = names.values.to_pylist()
    by_code, by_label = (areas.vocabulary.find(each) for each in (texts, [labels.get(t, t) for t in texts]))
    found = [next((p for p in pair if p is not None), -1) for pair in zip(by_label, by_code, strict=True)]
    places = names.spread(np.array(found, np.int64), -1)
    counts = np.bincount(places[places >= 0], minlength=len(areas.levels))
    for wrong, what in ((counts == 0, "no row"), (counts > 1, "several rows")):
        if wrong.any():
            message = f"{wrong.sum():,} of the {len(counts):,} areas have {what}."
            hint = "Give each area one row, and name it as the samples do."
            examples = np.array(areas.levels, object)[wrong][:8]
            file.findings.problem("predictors", message, hint, AREA_PREDICTORS, areas.name, None, examples)
    return np.argsort(places)[-len(counts) :] if (counts == 1).all() else None


def _numbers(file: ReferenceFile, place: int) -> Iterator[tuple[str, str | None, Floats]]:
    name, cells = file.names[place], file.distinct(place)
    source = Source(name, file, place, missing=file.declared_missing(place))
    keys = cells.spread(np.array([match_key(text) for text in cells.values.to_pylist()], object), "")
    gaps = np.array([key_of(key) in NO_NUMBER for key in keys])
    parsed = parse_numbers(cells.values, file.codebook.notation)
    is_word = cells.spread(np.isnan(parsed.values), False) & ~gaps
    if gaps.all():
        return
    if not file.labels(place) and (parsed.doubtful or is_word.mean() < 0.5):
        before = len(file.findings.problems)
        values = refuse_stray_codes(source, read_numbers(source))
        gaps = np.isnan(values) & (len(file.findings.problems) == before)
        yield from [(name, None, values)] if np.ptp(values) else []
    elif 1 < len(levels := np.unique(keys)) <= len(keys) / 2:
        yield from ((name, level, keys == level) for level in levels)
    else:
        file.findings.change(AREA_PREDICTORS, name, "drop", "words that do not group the areas", len(keys))
        return
    if gaps.any():
        source.problem("predictors", "It is empty for some areas.", "Fill it in, or remove it.", gaps.sum())
