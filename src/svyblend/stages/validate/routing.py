"""Who was asked each shared question, and which questions only restate others."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from svyblend.core.tables import NONPROBABILITY, PROBABILITY
from svyblend.methods.arrays import Ints
from svyblend.methods.skip_patterns import Filter, clearest_skip, recode_parents
from svyblend.readers.cells import cell_text
from svyblend.stages.validate.variables import Column

MAX_ROWS = 10_000
"""Of each sample, to look for skips in."""
MIN_RATE_GAP, MIN_SHARED_GAPS = 0.02, 0.2
MAX_QUESTION_FILTERS, MAX_NUMBER_FILTERS, MAX_SKIPS = 60, 5, 3
MIN_DUE_BY_COVARIATE, MIN_DUE_BY_QUESTION = 10, 20
MAX_PARENT_LEVELS = 12


class Routing:
    """A question may be routed by a covariate, or by a question that comes before it."""

    def __init__(self, covariates: Sequence[Column], others: Sequence[Column]) -> None:
        self._covariates, self._others = covariates, others
        self._places = {column.name: place for place, column in enumerate(others)}
        self._sampled: dict[str, np.ndarray] = {}

    def compared(self, column: Column) -> tuple[Column, list[tuple[str, str, str, str]]]:
        """The question without the groups that a sample skipped, and those as rows of `skipped_groups`."""
        gaps = [column.missing(index)[_stride(part)] for index, part in enumerate(column.parts)]
        rates = [each.mean() for each in gaps]
        if abs(rates[0] - rates[1]) < MIN_RATE_GAP and max(rates) < MIN_SHARED_GAPS:
            return column, []
        candidates = self._candidates(column)
        skipped: list[list[tuple[str, str, str, str]]] = []
        filters = [
            Filter(
                self._values(by),
                len(by.levels),
                MIN_DUE_BY_QUESTION if by.name in self._places else MIN_DUE_BY_COVARIATE,
            )
            for by in candidates
        ]
        answered, second = ~np.concatenate(gaps), np.repeat([False, True], list(map(len, gaps)))
        used = np.ones(len(answered), bool)
        while len(skipped) < MAX_SKIPS and (skip := clearest_skip(answered, used, second, filters)):
            by, blank = candidates[skip.filter], np.nan if column.kind == "numeric" else -1
            used &= ~skip.rows(filters[skip.filter].values)
            parts = [
                np.where(skip.rows(own), blank, part)
                for own, part in zip(by.parts, column.parts, strict=True)
            ]
            column = replace(column, parts=parts)
            groups = [by.levels[level] for level in skip.levels]
            groups = groups or ["outside {} to {}".format(*map(cell_text, skip.asked_range))]
            skipped.append(
                [(column.name, (PROBABILITY, NONPROBABILITY)[skip.sample], by.name, g) for g in groups]
            )
        return column, list(dict.fromkeys(row for rows in skipped for row in rows))

    def _candidates(self, column: Column) -> list[Column]:
        place = self._places[column.name]
        others = [other for other in self._others if other.name != column.name]
        nearest = sorted(others, key=lambda other: (place - self._places[other.name]) % len(self._others))
        numbers = sorted(
            (other for other in others if not other.levels), key=lambda other: "age" not in other.name.lower()
        )
        levelled = [other for other in nearest if other.levels]
        return [*self._covariates, *numbers[:MAX_NUMBER_FILTERS], *levelled[:MAX_QUESTION_FILTERS]]

    def _values(self, column: Column) -> np.ndarray:
        if column.name not in self._sampled:
            self._sampled[column.name] = np.concatenate([part[_stride(part)] for part in column.parts])
        return self._sampled[column.name]


def recodes(covariates: Sequence[Column], questions: Sequence[Column]) -> dict[str, str]:
    """Each question whose answers follow from a covariate's or a finer question's, with that one's name.

    Of two that say the same, the earlier stays.
    """
    coded = [
        [(column.name, codes) for column in columns if (codes := _few_codes(column)) is not None]
        for columns in (covariates, questions)
    ]
    ordered = coded[0] + sorted(coded[1], key=lambda pair: -np.count_nonzero(np.bincount(pair[1] + 1)))
    if not coded[1]:
        return {}
    parents = recode_parents(np.array([codes for _, codes in ordered]), len(coded[0]))
    return {
        name: ordered[parent][0] for (name, _), parent in zip(ordered, parents, strict=True) if parent >= 0
    }


def _few_codes(column: Column) -> Ints | None:
    if column.kind != "numeric":
        return (
            np.concatenate(column.parts).astype(np.int8) if len(column.levels) <= MAX_PARENT_LEVELS else None
        )
    if len(np.unique(column.parts[0][:500])) > MAX_PARENT_LEVELS + 1:
        return None
    codes, values = pd.factorize(np.concatenate(column.parts))
    return codes.astype(np.int8) if len(values) <= MAX_PARENT_LEVELS else None


def _stride(part: np.ndarray) -> slice:
    return slice(None, None, len(part) // MAX_ROWS + 1)
