"""What a tracker follows from wave to wave: each answer, in everyone and in each group."""

from collections.abc import Container, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from svyblend.core.samples import Samples
from svyblend.core.stage import Tables
from svyblend.core.variables import Variable, variables
from svyblend.methods.answers import Item
from svyblend.methods.arrays import Floats, Ints
from svyblend.methods.model_matrix import Block
from svyblend.stages.composite.items import answers_of, items_of, question_cuts
from svyblend.stages.rake import margins_of

CELL_INPUTS = (
    "respondents",
    "margins",
    "targets",
    "covariates",
    "covariate_levels",
    "questions",
    "question_levels",
)
CELL_KEY = ["question", "level", "by", "group"]
MAX_CELLS = 2400
"""Groupings are added while there are no more targets than this, nor than there are respondents."""
MAX_GROUPINGS = 5
MAX_ENTRIES = 200_000_000
"""Each grouping holds every respondent's answers once more, so a very large file gets fewer."""


def tracked_variables(tables: Tables, known: Container[str]) -> list[Variable]:
    """The shared questions, and the covariates that no margin fixes. Without a probability sample, the `known` ones."""
    blended, margins = Samples.of(tables).blended, set(tables["targets"]["margin"])
    found = [each for each in variables(tables, "question") if each.in_both or not blended]
    found += [each for each in variables(tables, "covariate") if each.name not in margins]
    return [each for each in found if blended or each.name in known]


def question_table(tables: Tables, earlier: dict[str, Floats]) -> pd.DataFrame:
    """A number keeps the cuts of the earlier waves, unless they no longer divide the first sample's answers."""
    rows, first = [], next(iter(Samples.of(tables))).rows
    for variable in tracked_variables(tables, earlier):
        cuts = np.empty(0)
        if variable.kind == "numeric":
            values = variable.column[first].dropna()
            own = question_cuts([replace(variable, column=values)])["cut"].to_numpy()
            old = earlier.get(variable.name, own)
            fullest = [np.bincount(np.searchsorted(each, values), minlength=1).max() for each in (old, own)]
            cuts = old if fullest[0] <= 2 * fullest[1] and len(old) else own
        rows += [(variable.name, cut) for cut in cuts.tolist() or [np.nan]]
    return pd.DataFrame(rows, columns=["question", "cut"]).astype({"question": "str", "cut": float})


def possible_groupings(tables: Tables, named: Sequence[str] | None) -> list[Item]:
    """The named covariates; or else the raking variables, or without any the covariates that have levels."""
    levelled = {
        each.name: Item(each.name, each.levels, each.codes())
        for each in variables(tables, "covariate")
        if each.levels
    }
    if named is not None:
        return [levelled[name] for name in named]
    raked: dict[str, Item] = {}
    for margin in margins_of(tables):
        parts = [margin.name] if margin.name in levelled else margin.name.split(":")
        if set(parts) <= levelled.keys():
            raked |= {part: levelled[part] for part in parts}
        else:
            raked[margin.name] = Item(margin.name, tuple(margin.levels), margin.codes)
    return list(raked.values()) or list(levelled.values())[:MAX_GROUPINGS]


class TrackedCells:
    """Arrays are answers × groups, and group 0 is everyone."""

    def __init__(self, tables: Tables, questions: pd.DataFrame, groups: Sequence[str] | None) -> None:
        self.items = items_of(
            tables, tracked_variables(tables, set(questions["question"])), questions.dropna()
        )
        width = sum(max(len(item.labels) - 1, 1) for item in self.items)
        room = min(MAX_CELLS, len(tables["respondents"])) - width
        self.groupings: list[Item] = []
        for grouping in possible_groupings(tables, groups):
            entries = len(tables["respondents"]) * len(self.items) * (len(self.groupings) + 2)
            if groups is not None or (width * len(grouping.levels) <= room and entries <= MAX_ENTRIES):
                self.groupings.append(grouping)
                room -= width * len(grouping.levels)
        blocks = [Block(grouping.codes, len(grouping.levels)) for grouping in self.groupings]
        self.answers = answers_of(tables, self.items, blocks)
        self.groups = [
            (None, None),
            *((each.name, level) for each in self.groupings for level in each.levels),
        ]
        self.shape = len(self.answers.names), len(self.groups)

    @cached_property
    def names(self) -> pd.DataFrame:
        rows = [(*answer, *group) for answer in self.answers.names for group in self.groups]
        return pd.DataFrame(rows, columns=CELL_KEY, dtype="str")

    def hashes(self, vendor: str | None) -> Ints:
        """What identifies each of a vendor's cells in any wave."""
        answers = _hashed([repr((vendor, *answer)) for answer in self.answers.names])
        return (3 * answers[:, None] + _hashed([repr(group) for group in self.groups])).view(np.int64).ravel()

    def question_hashes(self) -> Ints:
        return _hashed([item.name for item in self.items])


def _hashed(texts: Sequence[str]) -> Ints:
    return pd.util.hash_array(np.array(texts, object), categorize=False)
