"""Rare answers that nobody has named. One may be a write-in, whose very words can identify its author."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from svyblend.core.stage import Tables
from svyblend.core.variables import Variable, variables
from svyblend.methods.arrays import Ints
from svyblend.readers.cells import key_of
from svyblend.study.schema import Study

_NAMING_KEYS = ("ordinal", "recode", "bands")


class AnswerCounts:
    """A run's variables, and which of their levels too few people gave. Tables are read only when needed."""

    def __init__(self, study: Study, tables: Tables) -> None:
        self._study, self._tables, self._fewest = study, tables, study.disclosure.min_respondents
        self._roles: dict[str, dict[str, Variable]] = {}

    def of_role(self, role: str) -> dict[str, Variable]:
        if role not in self._roles:
            stored = f"{role}s" in self._tables and f"{role}_levels" in self._tables
            self._roles[role] = {
                each.name: each for each in (variables(self._tables, role) if stored else ())
            }
        return self._roles[role]

    @cached_property
    def groupings(self) -> dict[str, Variable]:
        """The variables by which figures are published: those in `[estimates] by`, and the areas."""
        found, known = self.of_role("group"), self.of_role("area_variable")
        if not (self._study.areas and known):
            return found
        areas = _crossed([known[name] for name in self._study.areas.by])
        return found | {areas.name: areas}

    def _by_role(self) -> Iterator[dict[str, Variable]]:
        found = (name.removesuffix("_levels") for name in self._tables if name.endswith("_levels"))
        return map(self.of_role, dict.fromkeys(["outcome", "covariate", *found]))

    def find(self, name: str) -> Variable | None:
        return next((role[name] for role in self._by_role() if name in role), None)

    def mentioned(self, text: str) -> list[Variable]:
        return [each for role in self._by_role() for name, each in role.items() if name in text]

    @cached_property
    def vendor(self) -> Variable:
        column = self._tables["respondents"]["vendor"]
        return Variable("vendor", "nominal", tuple(column.dropna().unique()), False, True, column)

    def small(self, levels: Sequence[str], codes: Ints) -> set[str]:
        counts = np.bincount(codes[codes >= 0], minlength=len(levels))
        return set(compress(levels, counts < self._fewest))

    def rare(self, levels: Sequence[str], codes: Ints) -> set[str]:
        """The small levels that no value label, target, reference area or part of the study names."""
        return {level for level in self.small(levels, codes) if key_of(level) not in self._named}

    def rare_levels(self, variable: Variable) -> set[str]:
        return self.rare(variable.levels, variable.codes()) if variable.levels else set()

    @cached_property
    def _named(self) -> set[str]:
        names = list(_study_levels(self._study.model_dump(mode="json")))
        if "raw_value_labels" in self._tables:
            names += self._tables["raw_value_labels"]["label"].unique().tolist()
        if "targets" in self._tables:
            names += [
                part for level in self._tables["targets"]["level"] for part in (level, *level.split(":"))
            ]
        if (
            "area_cells" in self._tables and "area_estimates" in self._tables
        ):  # The reference names the areas.
            groups = self._tables["area_estimates"]["group"].unique()
            names += [part for group in groups for part in (group, *group.split(":"))]
        return set(map(key_of, names))


def _crossed(parts: Sequence[Variable]) -> Variable:
    column = parts[0].column.astype("str")
    for part in parts[1:]:
        column = column + ":" + part.column.astype("str")
    name = ":".join(part.name for part in parts)
    return Variable(name, "nominal", tuple(column.dropna().unique()), True, True, column)


def _study_levels(keys: dict[str, Any]) -> Iterator[Any]:
    for key, value in keys.items():
        if key in _NAMING_KEYS and isinstance(value, list | dict):
            yield from value
        elif isinstance(value, dict):
            yield from _study_levels(value)


def replace_words(texts: pd.Series, answers: Collection[str], replacement: str) -> pd.Series:
    """Each answer that stands as a whole in a text, and not as part of a word or a number."""
    choices = "|".join(map(re.escape, sorted(answers, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![\w.])(?:{choices})(?!\w|\.\d)")
    return texts.astype("str").str.replace(pattern, replacement, regex=True)
