"""Guesses at what a file's columns are, from their names, labels and values."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from svyblend.readers.cells import NO_NUMBER, cell_text, match_key, name_key, number_in
from svyblend.readers.numbers import parse_numbers
from svyblend.stages.validate.coding import NO_ANSWER
from svyblend.stages.validate.sample import Distinct, Sample, distinct, is_numeric
from svyblend.stages.validate.stray_codes import stray_codes

MAX_ROWS_LOOKED_AT = 50_000
MAX_CODES = 15
"""An unlabelled column of whole numbers with more values than this is taken as numeric."""

ID = r"(^|_)(id|seqn|uuid|key|serial|caseno)($|_)|(case|resp|response|respondent)_?id|sequence_number"
WEIGHT = r"weight|wgt|wght|^wt|wt$|_wt_|gewicht|poids|peso"
STRATUM = r"strat(um|a)|stra$|strat$"
PSU = r"psu|cluster|variance_unit"
VENDOR = r"vendor|supplier|provider"
DEMOGRAPHIC = (
    r"(^|_)(age|sex|gender|race|ethnic|hispanic|educ|degree|region|division|state|province|income|marital|"
    r"married|employ|urban|metro|tenure|home_own|citizen|internet|phone_service|household_size)"
    r"(s|ity|ation|ment|ed|ership|icity|cat|grp|group|\d*)($|_)"
)
PARADATA = (
    r"date|time|duration|progress|finished|ip_?address|recipient|location_?l|channel|(^|_)mode($|_)|^status$"
)


@dataclass(eq=False)
class Profile:
    sample: Sample
    place: int

    @property
    def name(self) -> str:
        return self.sample.names[self.place]

    @property
    def label(self) -> str:
        return cell_text(self.sample.codebook.variable_labels.get(self.name, ""))

    def says(self, pattern: str, by_label: bool = True) -> bool:
        texts = (self.name, self.label) if by_label else (self.name,)
        spaced = (re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", text) for text in texts)
        return any(re.search(pattern, name_key(text)) for text in spaced)

    @cached_property
    def _found(self) -> Distinct:
        column = self.sample.column(self.place)
        return distinct(column.iloc[:: len(column) // MAX_ROWS_LOOKED_AT + 1])

    @cached_property
    def texts(self) -> list[str]:
        """Some of the distinct values."""
        return [text for text in map(cell_text, self._found.values[:1000].to_pylist()) if text]

    @property
    def size(self) -> int:
        return len(self._found.values)

    @property
    def is_unique(self) -> bool:
        return self.size == len(self._found.codes)

    @cached_property
    def numbers(self) -> np.ndarray | None:
        """The distinct numbers, if nearly all values are numbers."""
        parsed = parse_numbers(self._found.values, self.sample.codebook.notation)
        unread = np.isnan(parsed.values)
        words = [
            text
            for text in self._found.values.filter(unread)[:100].to_pylist()
            if match_key(cell_text(text)) not in NO_NUMBER
        ]
        padded = (
            not is_numeric(self.sample.column(self.place))
            and pc.any(pc.match_substring_regex(self._found.values, r"^0\d")).as_py()
        )
        missing = self.sample.declared_missing(self.place)
        if padded or unread.all() or sum(not missing.holds(word) for word in words) > min(5, self.size // 10):
            return None
        return parsed.values[~unread]

    @property
    def is_quantity(self) -> bool:
        numbers = self.numbers
        if (
            numbers is None
            or sum(text in self.sample.labels(self.place) for text in self.texts) * 2 > self.size
        ):
            return False
        return len(numbers) - len(self.outlying_codes()) > MAX_CODES or bool((numbers % 1).any())

    @property
    def order(self) -> list[str]:
        """The levels, where the file itself says that they are ordered."""
        dtype = self.sample.column(self.place).dtype
        ordered = isinstance(dtype, pd.CategoricalDtype) and dtype.ordered
        return [cell_text(level) for level in dtype.categories] if ordered else []

    def no_answer_codes(self) -> list[str]:
        """Codes in use whose labels mean no answer, though the file does not declare them missing."""
        declared = self.sample.declared_missing(self.place)
        labels = self.sample.labels(self.place)
        codes = [
            code for code, label in labels.items() if NO_ANSWER.match(label) and not declared.holds(code)
        ]
        return [code for code in codes if self.holds(code)]

    def outlying_codes(self) -> list[str]:
        """Codes such as -9 and 99, far from every other value."""
        if self.numbers is None or self.sample.labels(self.place):
            return []
        declared = self.sample.declared_missing(self.place)
        return [code for code in map(cell_text, stray_codes(self.numbers)) if not declared.holds(code)]

    def holds(self, code: str) -> bool:
        return self._found.values.index(code).as_py() >= 0


def likely_ids(profiles: list[Profile]) -> list[Profile]:
    unique = [
        each for each in profiles if each.is_unique and (each.numbers is None or not (each.numbers % 1).any())
    ]
    named = [each for each in profiles if each.says(ID)]
    best = [each for each in named if each.is_unique] or [
        each for each in named if name_key(each.name) == "id"
    ]
    return best or unique or named


def likely_weights(profiles: list[Profile]) -> list[Profile]:
    """Those that are positive throughout come first, and among them those called base weights."""
    found = [
        each
        for each in profiles
        if each.says(WEIGHT)
        and each.numbers is not None
        and not each.says(r"(^|_)(kg|lbs?|pounds|body)($|_)")
    ]
    return sorted(
        found,
        key=lambda each: (each.numbers is not None and each.numbers.min() <= 0, not each.says("base|design")),
    )


def replicate_stem(profiles: list[Profile]) -> str | None:
    """What eight or more numbered weights have in common."""
    stems = Counter(
        each.name.rstrip("0123456789")
        for each in profiles
        if each.name[-1].isdigit() and each.says(f"{WEIGHT}|rep|wt", by_label=False)
    )
    return next((stem for stem, count in stems.most_common(1) if count >= 8), None)


def file_wide_missing(profiles: list[Profile]) -> list[str]:
    """The negative codes that mean no answer wherever they occur."""
    by_column = [set(each.no_answer_codes()) for each in profiles]
    negative = {code for codes in by_column for code in codes if (number_in(code) or 0) < 0}
    return sorted(
        (
            code
            for code in negative
            if all(
                code in codes or not each.holds(code) for each, codes in zip(profiles, by_column, strict=True)
            )
        ),
        key=float,
    )
