"""The columns that screening rules read, before anyone has been excluded."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from svyblend.analysis.operands import Operand
from svyblend.methods.arrays import Floats, Ints
from svyblend.readers.cells import NO_NUMBER, cell_text, match_key
from svyblend.readers.codebook import MissingCodes
from svyblend.stages.validate.design import is_design_column
from svyblend.stages.validate.sample import RawSample, missing_codes
from svyblend.stages.validate.variables import AS_IT_IS, Variables
from svyblend.study.data import ValidateSettings

MAX_CLOSED_ANSWERS = 20
_CLOCK = re.compile(r"(?:(\d+) days?,? )?(?:(\d+):)?(\d+):(\d\d(?:\.\d+)?)")


class ScreenColumns:
    def __init__(self, samples: Sequence[RawSample], settings: ValidateSettings, seed: int) -> None:
        self._settings = settings
        self._files = [file for sample in samples for file in sample.files]
        self._variables = Variables(self._files, settings, seed)

    def has(self, file: RawSample, name: str) -> bool:
        return self._variables.place(name, file) is not None

    def operand(self, file: RawSample, name: str) -> Operand:
        """A variable of the study as the study prepares it, and any other column as it is."""
        rule = self._settings.prepare.get(name, AS_IT_IS)
        declared = (self._settings.outcomes | self._settings.covariates).get(name)
        only_missing = (
            rule.model_copy(update={"missing": None, "impute": False, "impute_within": []}) == AS_IT_IS
        )
        if declared in (None, "numeric") and only_missing:
            file.findings.read.add(name)
            return self.as_in_file(file, self._place(file, name))
        # What is wrong with a variable is judged later, among those who stay.
        with file.findings.set_aside():
            column = self._variables.answered(name)
        values = column.parts[self._files.index(file)]
        if column.kind == "numeric":
            return Operand.of_numbers(values)
        place = file.find(name)
        own = {} if place is None else {match_key(label): code for code, label in file.labels(place).items()}
        code_of = own or (column.vocabulary.labels.code_of if column.vocabulary else {})
        codes = [code_of.get(match_key(level), level) for level in column.levels]
        return Operand.of_levels(values, column.levels, codes, ordered=column.kind == "ordinal")

    def as_in_file(self, file: RawSample, place: int) -> Operand:
        column = file.column(place).take(file.rows)
        return Operand.of_column(
            column, file.labels(place), self._missing(file, place), file.codebook.notation
        )

    def seconds(self, file: RawSample, name: str) -> Floats:
        """Times as numbers; NaN where missing."""
        place = self._place(file, name)
        if (column := file.column(place)).dtype.kind == "m":
            return column.dt.total_seconds().to_numpy()[file.rows]
        operand = self.operand(file, name)
        if not operand.keys:
            return operand.values
        times = np.array([*map(_in_seconds, operand.answers), np.nan])
        seconds = times[np.nan_to_num(operand.values, nan=-1).astype(np.int64)]
        unread = np.isnan(seconds) & ~operand.missing
        texts = {operand.answers[int(code)] for code in np.unique(operand.values[unread])}
        if bad := sorted(text for text in texts if match_key(text) not in NO_NUMBER):
            message, hint = (
                "The time is neither a number nor h:mm:ss.",
                f"List it under [prepare.{name}] missing.",
            )
            file.findings.problem("not-a-number", message, hint, file.source, name, unread.sum(), bad)
        return seconds

    def grid(self, file: RawSample, places: Sequence[int]) -> Floats:
        """The items' answers, a column an item, with one number for one answer."""
        operands = [self.as_in_file(file, place) for place in places]
        if not any(operand.keys for operand in operands):
            return np.column_stack([operand.values for operand in operands])
        numbers: dict[str, int] = {}
        columns = []
        for operand in operands:
            values, codes = np.unique(operand.values, return_inverse=True)
            keys = [
                "" if np.isnan(value) else operand.keys[int(value)] if operand.keys else cell_text(value)
                for value in values
            ]
            columns.append(
                np.array([numbers.setdefault(key, len(numbers)) if key else np.nan for key in keys])[codes]
            )
        return np.column_stack(columns)

    def codes(self, sample: RawSample, place: int) -> Ints:
        """One code for one value, whatever its letter case and outer spaces; -1 where there is none."""
        found = sample.distinct(place)
        keys = pc.utf8_lower(pc.utf8_trim_whitespace(found.values))
        missing = self._missing(sample, place)
        absent = pc.is_in(keys, pa.array([*NO_NUMBER, *map(str.lower, missing.codes)], keys.type))
        if missing.ranges:
            numbers = pd.to_numeric(keys.to_pandas(), errors="coerce").to_numpy(np.float64, na_value=np.nan)
            absent = pc.or_(absent, pa.array(missing.among(numbers)))
        coded = pc.dictionary_encode(pc.if_else(absent, None, keys)).indices.fill_null(-1)
        return found.spread(coded.to_numpy(), -1)

    def closed_questions(self, sample: RawSample) -> list[Ints]:
        found = []
        for place, name in enumerate(sample.names):
            if is_design_column(name, [sample]):
                continue
            with sample.findings.set_aside():
                codes = self.codes(sample, place)
            if 1 < np.count_nonzero(np.bincount(codes + 1)[1:]) <= MAX_CLOSED_ANSWERS:
                found.append(codes)
        return found

    def _missing(self, file: RawSample, place: int) -> MissingCodes:
        own = self._settings.prepare.get(file.names[place], AS_IT_IS).missing
        return file.declared_missing(place) | missing_codes(file.settings.missing) | missing_codes(own)

    def _place(self, file: RawSample, name: str) -> int:
        place = self._variables.place(name, file)
        assert place is not None
        return place


def _in_seconds(text: str) -> float:
    if clock := _CLOCK.fullmatch(text):
        return float(np.dot([float(part or 0) for part in clock.groups()], [86_400, 3_600, 60, 1]))
    with suppress(ValueError):
        return float(text)
    return np.nan
