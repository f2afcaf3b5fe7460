"""What one column of one file looks like."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from svyblend.readers.cells import NO_NUMBER, cell_text, key_of, number_in
from svyblend.readers.codebook import MissingCodes
from svyblend.readers.numbers import parse_numbers
from svyblend.stages.validate.sample import Distinct, RawSample, distinct, is_numeric

MAX_ROWS_LOOKED_AT = 50_000
MAX_TEXTS = 1000


def words_of(text: str) -> list[str]:
    """`ResponseId` and `Response_ID2` both give response and id."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())


@dataclass(eq=False)
class Profile:
    file: RawSample
    place: int

    @property
    def name(self) -> str:
        return self.file.names[self.place]

    @property
    def wording(self) -> str:
        return cell_text(self.file.codebook.variable_labels.get(self.file.file_names[self.place], ""))

    @property
    def labels(self) -> dict[str, str]:
        return self.file.labels(self.place)

    @cached_property
    def declared_missing(self) -> MissingCodes:
        return self.file.declared_missing(self.place)

    def declares_missing(self, text: str) -> bool:
        return bool(self.declared_missing) and self.declared_missing.holds(text)

    def holds(self, code: str) -> bool:
        if self.numbers is None or (number := number_in(code)) is None:
            return code in self.texts
        return bool((self.numbers == number).any())

    def says(self, pattern: str, by_label: bool = True) -> bool:
        """`pattern` is for words joined by underscores."""
        texts = (self.name, self.wording) if by_label else (self.name,)
        return any(re.search(pattern, "_".join(words_of(text))) for text in texts)

    @cached_property
    def found(self) -> Distinct:
        rows = np.sort(self.file.rows)[:: len(self.file) // MAX_ROWS_LOOKED_AT + 1]
        return distinct(self.file.column(self.place).iloc[rows])

    @cached_property
    def texts(self) -> list[str]:
        """Some of the distinct values."""
        return [text for text in map(cell_text, self.found.values[:MAX_TEXTS].to_pylist()) if text]

    @cached_property
    def words(self) -> list[str]:
        """The texts; in a column of numbers, only the few that are none."""
        if self.numbers is None:
            return self.texts
        return [
            text
            for text in map(cell_text, self.found.values.filter(np.isnan(self.numbers)).to_pylist())
            if text
        ]

    @property
    def size(self) -> int:
        return len(self.found.values)

    @cached_property
    def is_complete(self) -> bool:
        return bool(self.file.column(self.place).iloc[self.file.rows].notna().all())

    @cached_property
    def is_unique(self) -> bool:
        rows = len(self.found.codes)
        column = self.file.column(self.place)
        return self.size > 0.9 * rows and self.is_complete and column.iloc[self.file.rows].is_unique

    @cached_property
    def numbers(self) -> np.ndarray | None:
        """Each distinct value as a number or NaN, if nearly all are numbers. Leading zeros mark a code."""
        values = self.found.values
        parsed = parse_numbers(values, self.file.codebook.notation)
        if parsed.doubtful:
            return np.arange(len(values)) + 0.5  # Validation asks for the decimal mark.
        unread = np.isnan(parsed.values)
        words = [text for text in values.filter(unread)[:100].to_pylist() if key_of(text) not in NO_NUMBER]
        others = sum(not self.declared_missing.holds(word) for word in words)
        padded = (
            not is_numeric(self.file.column(self.place))
            and pc.any(pc.match_substring_regex(values, r"^0\d")).as_py()
        )
        return None if padded or unread.all() or others > min(5, self.size // 5) else parsed.values

    @property
    def row_numbers(self) -> np.ndarray:
        """One a row, without those that the file declares missing."""
        values = np.empty(0) if self.numbers is None else self.found.spread(self.numbers, np.nan)
        return values[~np.isnan(values) & ~self.declared_missing.among(values)]
