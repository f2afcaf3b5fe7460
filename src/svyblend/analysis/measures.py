"""Each level's share and each number's mean, as ratios of weighted sums."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from svyblend.analysis.engine import Engine
from svyblend.analysis.questions import Banner, Question
from svyblend.methods.arrays import Flags, Floats, Ints
from svyblend.methods.grouped_sums import add_levels, add_numbers


class Measures:
    def __init__(self, questions: Sequence[Question]) -> None:
        self.questions = questions
        widths = [len(question.levels) or 1 for question in questions]
        self.firsts: Ints = np.cumsum([0, *widths[:-1]])
        """Each question's first measure."""
        self.owners: Ints = np.repeat(np.arange(len(questions)), widths)
        self.names = np.array([question.name for question in questions], object)[self.owners]
        self.levels = np.array([level for each in questions for level in each.levels or [None]], object)
        self._levelled: Flags = np.array([bool(question.levels) for question in questions])
        self.is_share: Flags = self._levelled[self.owners]
        rows = len(questions[0].values)
        self._codes = np.array([each.values for each in questions if each.levels], np.int16).reshape(-1, rows)
        self._numbers = np.array([each.values for each in questions if not each.levels], float).reshape(
            -1, rows
        )

    def __len__(self) -> int:
        return len(self.owners)

    @cached_property
    def constant(self) -> Flags:
        """Numbers with one value. Whatever variance their means show is rounding."""
        found = np.zeros(len(self), bool)
        found[~self.is_share] = np.fmin.reduce(self._numbers, axis=1) == np.fmax.reduce(self._numbers, axis=1)
        return found

    def sums(self, weights: Floats, rows: slice, banner: Banner, wanted: Flags) -> tuple[Floats, Floats]:
        """The measures' numerators and the questions' denominators, each × columns × columns of weights.

        Questions that are not `wanted` are left at zero.
        """
        groups, levelled = np.ascontiguousarray(banner.columns[:, rows]), self._levelled
        numerators = np.zeros((len(self), len(banner), weights.shape[1]))
        if len(lines := np.flatnonzero(wanted[levelled])):
            codes = np.ascontiguousarray(self._codes[:, rows])
            add_levels(codes, lines, self.firsts[levelled][lines], groups, weights, numerators)
        denominators = np.empty((len(self.questions), *numerators.shape[1:]))
        for total, part in zip(denominators, np.split(numerators, self.firsts[1:]), strict=True):
            part.sum(axis=0, out=total)
        if len(lines := np.flatnonzero(wanted[~levelled])):
            sums, bases = np.zeros((2, len(self._numbers), *numerators.shape[1:]))
            add_numbers(np.ascontiguousarray(self._numbers[:, rows]), lines, groups, weights, sums, bases)
            numerators[~self.is_share], denominators[~levelled] = sums, bases
        return numerators, denominators

    def ratios(self, weights: Floats, rows: slice, banner: Banner, wanted: Flags) -> Floats:
        numerators, denominators = self.sums(weights, rows, banner, wanted)
        numerators /= denominators[self.owners]
        return numerators

    def means(self, engine: Engine, sample: str, banner: Banner, wanted: Flags | None = None) -> Floats:
        """Measures × columns × the full sample and its replicates, under one weighting."""
        rows, asked = engine.rows(sample), np.ones(len(self.questions), bool) if wanted is None else wanted
        return engine.replicate(lambda weights: self.ratios(weights, rows, banner, asked), sample)

    def squares(self) -> tuple["Measures", Floats]:
        """The numbers' squared distances from centres near their means, which keeps a variance's digits."""
        answered = ~np.isnan(self._numbers)
        centres = np.where(answered, self._numbers, 0).sum(axis=1) / np.maximum(answered.sum(axis=1), 1)
        return Measures([Question("", line) for line in (self._numbers - centres[:, None]) ** 2]), centres
