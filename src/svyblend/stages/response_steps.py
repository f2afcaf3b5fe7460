"""One step of the nonresponse adjustment: its classes or model, what rules it out, and its tables' rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from svyblend.core.tables import PROBABILITY
from svyblend.errors import InputError, Problem
from svyblend.methods.arrays import Flags, Floats, Ints, Kind
from svyblend.methods.cell_tables import collapse
from svyblend.methods.nonresponse import ResponseModel, WeightingClasses, pool_classes
from svyblend.readers.cells import cell_text
from svyblend.study.nonresponse import ResponseAdjustment

MISSING = "(missing)"
MAX_CLASSES = 10_000
MAX_NAMED = 3
MIN_COVERED = 0.8
"""Inverse propensities must restore this share of the weight. They do not where a variable separates the cases."""
_WORDS = {
    "eligibility": ("cases of unknown eligibility", "no case of known eligibility"),
    "nonresponse": ("eligible nonrespondents", "no respondent"),
}
"""For each step, the cases that it loses, and what a class without any that it keeps has."""


@dataclass(frozen=True)
class FrameVariable:
    """A variable of everyone drawn: numbers, or places among its levels; NaN where missing."""

    values: Floats
    levels: tuple[str, ...] = ()

    @classmethod
    def of(cls, column: pd.Series) -> "FrameVariable":
        if column.dtype.kind == "f":
            return cls(column.to_numpy(np.float64))
        coded = column.astype("category").cat
        codes = coded.codes.to_numpy()
        return cls(np.where(codes < 0, np.nan, codes), tuple(coded.categories))

    def name_of(self, value: float) -> str:
        return MISSING if np.isnan(value) else self.levels[int(value)] if self.levels else cell_text(value)


class Step:
    """Among `rows` of everyone drawn, those `kept` take on the others' weight."""

    def __init__(
        self,
        name: str,
        settings: ResponseAdjustment,
        variables: Mapping[str, FrameVariable],
        rows: Ints,
        kept: Flags,
        responded: Flags,
    ) -> None:
        self._name, self._settings, self._kept, self._responded = name, settings, kept, responded[rows]
        # A step that loses nobody has nothing to model.
        names = [] if kept.all() else settings.classes or settings.model
        self._variables = {name: variables[name] for name in names}
        self._matrix = (
            np.array([each.values[rows] for each in self._variables.values()]).reshape(-1, len(rows)).T
        )
        self._model: ResponseModel | None = None
        self.adjust = WeightingClasses(np.zeros(len(rows), np.int64), kept)
        self._labels = ["Everyone"]
        if settings.classes and names:
            self._form_classes()

    def _form_classes(self) -> None:
        cells, first = collapse(list(self._matrix.T), len(self._matrix))
        self.adjust = WeightingClasses(cells, self._kept)
        if len(first) > MAX_CLASSES:
            return
        variables = self._variables.values()
        self._labels = [
            ":".join(each.name_of(value) for each, value in zip(variables, row, strict=True))
            for row in self._matrix[first]
        ]
        if least := self._settings.pool_below:
            pools = pool_classes(self._matrix[first], *self.adjust.totals(), least)
            members: list[list[str]] = [[] for _ in range(pools.max() + 1)]
            for pool, label in zip(pools, self._labels, strict=True):
                members[pool].append(label)
            self.adjust, self._labels = (
                WeightingClasses(pools[cells], self._kept),
                list(map(_pooled, members)),
            )

    def problems(self) -> Iterator[Problem]:
        lost, lacking = _WORDS[self._name]
        unknown = [name for name, column in self._columns() if self._known_of_respondents_only(column)]
        for name in unknown:
            hint = "Use variables that the frame has for everyone drawn"
            hint += ", or name fewer in eligibility_classes." if self._name == "eligibility" else "."
            yield _problem(f"It is missing for most {lost}, so it cannot explain their loss.", hint, name)
        if unknown:
            return
        if self.adjust.size > MAX_CLASSES:
            message = f"The classes number {self.adjust.size:,}; the limit is {MAX_CLASSES:,}."
            yield _problem(message, "Band or drop variables, or use a model.")
        elif not self._settings.model:
            hint = "Pool small classes with [nonresponse] pool_below = 20, or use fewer variables or a model."
            yield from self._empty(self.adjust, self._labels, f"A weighting class has {lacking}.", hint)
        elif not self._settings.propensity_classes:
            for name, column in self._columns():
                variable = self._variables[name]
                # A number's only dummy is that for its gaps.
                values, cells = np.unique(column if variable.levels else column * 0, return_inverse=True)
                hint = f"Merge it with another by [prepare.{name}] recode, or set propensity_classes = 5."
                labels = [variable.name_of(value) for value in values]
                message = f"A level of the response model has {lacking}."
                yield from self._empty(WeightingClasses(cells, self._kept), labels, message, hint, name)

    def _columns(self) -> Iterator[tuple[str, Floats]]:
        return zip(self._variables, self._matrix.T, strict=True)

    def _known_of_respondents_only(self, column: Floats) -> bool:
        missing = np.isnan(column)
        return bool(
            missing.any() and missing[~self._kept].mean() > max(0.5, 2 * missing[self._responded].mean())
        )

    def _empty(
        self, classes: WeightingClasses, labels: list[str], message: str, hint: str, column: str | None = None
    ) -> Iterator[Problem]:
        everyone, kept = classes.totals()
        if len(empty := np.flatnonzero(kept == 0)):
            examples = tuple(labels[cell] for cell in empty[:8])
            message += f" Nobody could stand in for its {_WORDS[self._name][0]}."
            yield _problem(message, hint, column, int(everyone[empty].sum()), examples)

    def fit(self, weights: Floats) -> None:
        """Fit the model, if there is one, on the full sample. Classes that it forms are held in replicates."""
        if not (self._settings.model and self._variables):
            return
        kinds: list[Kind] = ["nominal" if each.levels else "numeric" for each in self._variables.values()]
        fit_weights = weights if self._settings.weighted_model else np.ones(len(weights))
        self.adjust = self._model = ResponseModel(self._matrix, kinds, self._kept, fit_weights)
        if count := self._settings.propensity_classes:
            self.adjust = WeightingClasses(self._model.propensity_classes(count), self._kept)
            self._labels = [f"Propensity class {number + 1}" for number in range(self.adjust.size)]
            covered = self.adjust.totals()[1].all()
        else:
            covered = self.adjust(weights, np.flatnonzero(self._kept)).sum() >= MIN_COVERED * weights.sum()
        if not covered:
            message = f"By the response model, many {_WORDS[self._name][0]} are unlike any case that is kept."
            hint = "Drop variables that give the outcome away, such as the number of calls, or use fewer classes."
            raise InputError(_problem(message, hint))

    def classes(self, weights: Floats) -> Iterator[tuple]:
        if self.adjust is not self._model and not self._kept.all():
            factors = self.adjust.factors(weights)
            for label, *row, factor in zip(self._labels, *self.adjust.totals(), factors, strict=True):
                yield self._name, label, *map(int, row), 1 / factor, factor

    def terms(self) -> Iterator[tuple[str, str, float]]:
        """The model's coefficients: a level's against the first level, and a number's per standard deviation."""
        if self._model is None:
            return
        encoder, names = self._model.encoder, ["Intercept"]
        for (name, variable), levels, gaps in zip(
            self._variables.items(), encoder.levels, encoder.gaps, strict=True
        ):
            names += [f"{name}: {level}" for level in variable.levels[1:levels]] if levels else [name]
            names += [f"{name}: {MISSING}"] * gaps
        yield from ((self._name, *pair) for pair in zip(names, self._model.coefficients, strict=True))


def _pooled(labels: list[str]) -> str:
    more = f" + {len(labels) - MAX_NAMED:,} more" if len(labels) > MAX_NAMED else ""
    return " + ".join(labels[:MAX_NAMED]) + more


def _problem(
    message: str,
    hint: str,
    column: str | None = None,
    count: int | None = None,
    examples: tuple[str, ...] = (),
) -> Problem:
    return Problem("nonresponse-unadjustable", message, hint, PROBABILITY, column, count, examples)
