"""A column on its way out, with its labels and missing codes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from svyblend.readers.cells import cell_text
from svyblend.readers.codebook import MissingCodes
from svyblend.stages.validate.coding import Labels


@dataclass(frozen=True)
class Field:
    name: str
    values: Any
    """Floats with NaN, or a categorical of text."""
    label: str = ""
    value_labels: dict[str, str] = field(default_factory=dict)
    missing: MissingCodes = field(default_factory=MissingCodes)
    levels: dict[str, str] = field(default_factory=dict)
    """For a study's variable that has levels: each code with its level, in order."""
    letters: dict[str, str] = field(default_factory=dict)
    """The codes that stand in for lettered missing values such as `.a`."""
    is_quantity: bool = False

    @property
    def is_text(self) -> bool:
        return isinstance(self.values, pd.Categorical)

    @property
    def is_coded(self) -> bool:
        """Whether its labels name its answers, and not just a few special values."""
        if self.is_quantity or not self.value_labels:
            return False
        answers = (
            Field("", self.values[~self.declared_missing()]).coded().remove_unused_categories().categories
        )
        return self.is_text or 2 * sum(code in self.value_labels for code in answers) >= len(answers)

    def coded(self) -> pd.Categorical:
        """The values as text."""
        if self.is_text:
            return self.values
        codes, numbers = pd.factorize(self.values, sort=True)
        return pd.Categorical.from_codes(codes, [cell_text(number) for number in numbers.tolist()])

    def declared_missing(self) -> np.ndarray:
        if not self.missing:
            return np.zeros(len(self.values), bool)
        if not self.is_text:
            return self.missing.among(self.values)
        return np.array([*map(self.missing.holds, self.values.categories), False])[self.values.codes]

    def absent(self) -> np.ndarray:
        return pd.isna(self.values) | self.declared_missing()

    def in_words(self) -> list["Field"]:
        """For formats without labels. Missing codes move to a column of their own, out of any mean's way."""
        gaps, names = self.declared_missing(), self.letters | self.value_labels
        if not (gaps.any() or self.value_labels or self.levels):
            return [self]
        labels, answers = Labels(names), self.values.copy()
        answers[gaps] = np.nan
        kept = Field(self.name, answers, self.label)
        if self.levels:
            kept = replace(
                kept,
                values=relabelled(kept.coded(), self.levels, list(self.levels.values())),
                levels={level: level for level in self.levels.values()},
            )
        elif self.is_coded:
            coded = kept.coded().remove_unused_categories()
            kept = replace(
                kept, values=relabelled(coded, {code: labels.label(code) for code in coded.categories})
            )
        if not gaps.any():
            return [kept]
        reasons = self.values.copy()
        reasons[~gaps] = np.nan
        coded = Field("", reasons).coded().remove_unused_categories()
        words = {
            code: f"{self.letters.get(code, code)} {self.value_labels.get(code, '')}".strip()
            for code in coded.categories
        }
        return [kept, Field(f"{self.name}_missing", relabelled(coded, words), f"Why {self.name} is missing")]


def numbered(name: str, label: str, codes: np.ndarray, levels: Sequence[str]) -> Field:
    """Places among the levels, as the codes 1, 2, 3 with the levels for labels."""
    labels = {str(code): level for code, level in enumerate(levels, 1)}
    return Field(name, np.where(codes < 0, np.nan, codes + 1.0), label, labels, levels=labels)


def relabelled(values: pd.Categorical, new: dict[str, str], order: Sequence[str] = ()) -> pd.Categorical:
    """A category that `new` lacks becomes missing."""
    places = {text: place for place, text in enumerate(dict.fromkeys([*order, *new.values()]))}
    table = [places[new[old]] if old in new else -1 for old in values.categories]
    return pd.Categorical.from_codes(
        np.array([*table, -1])[values.codes], pd.Index(list(places), dtype="str")
    )


_RESERVED = frozenset(
    "all and by eq ge gt le lt ne not or to with "  # noqa: SIM905
    "byte double float if in int long strl using".split()
)


def with_distinct_names(fields: Sequence[Field], first: Sequence[str], strict: bool) -> list[Field]:
    """Names that differ in any letter case; if `strict`, also valid in SPSS and Stata.

    The names in `first` are served first.
    """
    taken: set[str] = set()
    named, favoured = list(fields), set(first)
    for place in sorted(range(len(fields)), key=lambda place: fields[place].name not in favoured):
        name = wanted = _valid(fields[place].name) if strict else fields[place].name
        number = 1
        while name.casefold() in taken:
            number += 1
            name = f"{wanted[:26] if strict else wanted}_{number}"
        taken.add(name.casefold())
        if name != fields[place].name:
            named[place] = replace(fields[place], name=name, label=fields[place].label or fields[place].name)
    return named


def _valid(name: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_]+", "_", name).strip("_")
    if not name[:1].isalpha() or name.casefold() in _RESERVED or re.fullmatch(r"str\d+", name):
        name = f"v_{name}"
    return name[:32]
