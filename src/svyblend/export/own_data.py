"""The user's own columns beside the weights, for Python."""

from collections import Counter

import numpy as np
import pandas as pd

from svyblend.core.exclusions import Everyone
from svyblend.core.stage import Tables
from svyblend.core.tables import ROW_KEY
from svyblend.methods.arrays import Ints
from svyblend.stages.validate.sample import RawSample
from svyblend.stages.validate.samples import validated_sample
from svyblend.stages.validate.stacked_columns import typed_column
from svyblend.study.schema import Study


def own_data(study: Study, tables: Tables) -> tuple[pd.DataFrame, Ints]:
    """The frame, in the files' order, and each of its rows' places in `respondents`; -1 for the excluded.

    A column that bears one of our names gets `_original`, as in an export.
    """
    everyone, frames, order, start = Everyone(tables), [], [], 0
    for source, section in study.samples.items():
        sample = validated_sample(source, tables, section, with_excluded=True)
        frames.append(_columns(sample).take(np.sort(sample.rows)))
        order.append(start + np.argsort(sample.rows))
        start += len(sample)
    rows = np.concatenate(order)
    weights = everyone.weights().drop(columns=ROW_KEY[1]).take(rows).reset_index(drop=True)
    weights = weights.dropna(axis="columns", how="all").astype({"source": "str"})
    shared = set.intersection(*(set(frame) for frame in frames))
    own = pd.concat([_with_room_for_gaps(frame, shared) for frame in frames], ignore_index=True)
    if study.probability and study.probability.weight == "base_weight" and "base_weight" in own:
        weights = weights.drop(columns="base_weight")
    own = own.rename(columns={name: f"{name}_original" for name in weights})
    places = everyone.spread(np.arange(len(tables["respondents"])), -1)[rows]
    return pd.concat([own, weights], axis=1), places


def _with_room_for_gaps(frame: pd.DataFrame, shared: set[str]) -> pd.DataFrame:
    """Whole numbers that the other file lacks would become floats, and long ids would lose digits."""
    own = [name for name, dtype in frame.dtypes.items() if name not in shared and dtype.kind in "iu"]
    return frame.assign(**{name: frame[name].convert_dtypes() for name in own})


def _columns(sample: RawSample) -> pd.DataFrame:
    """A text file's cells are all read as text, so its numbers are turned back here."""
    is_text_file, seen, columns = bool(sample.codebook.notation.separator), Counter[str](), {}
    for place, name in enumerate(sample.names):
        column = typed_column(name, sample, place) if is_text_file else sample.column(place)
        seen[name] += 1
        columns[name if seen[name] == 1 else f"{name}_{seen[name]}"] = column.reset_index(drop=True)
    return pd.DataFrame(columns, copy=False)
