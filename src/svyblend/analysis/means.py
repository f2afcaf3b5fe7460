"""Shares, means and totals of questions across a banner, each cell under the weights that suit it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from svyblend.analysis.bases import Bases
from svyblend.analysis.bias import bias_marks
from svyblend.analysis.engine import Engine
from svyblend.analysis.measures import Measures
from svyblend.analysis.questions import Banner, Question
from svyblend.core.tables import PROBABILITY
from svyblend.methods.arrays import Flags, Floats, Ints
from svyblend.methods.inference import satterthwaite
from svyblend.methods.reliability import MIN_DEGREES_OF_FREEDOM, unreliable_shares

quietly = np.errstate(divide="ignore", invalid="ignore")
"""An empty group divides zero by zero, and its NaN is the right answer."""

MIN_GIVEN = 5


class Means:
    """Arrays are measures × columns. `values` and `totals` add an axis: the full sample, then its replicates."""

    @quietly
    def __init__(self, engine: Engine, questions: Sequence[Question], banner: Banner) -> None:
        self.engine, self.banner = engine, banner
        self.measures = measures = Measures(questions)
        self.bases = Bases.of(engine, questions, banner)
        owners, count = measures.owners, len(measures)
        self.counts: Floats = self.bases.counts[owners]
        self.samples: Ints = self.bases.samples[owners]
        self.inference = engine.inference.on(self.bases.degrees_of_freedom[owners])

        lines = np.concatenate([owners, np.arange(len(questions))])
        sums = self.bases.chosen(self._sums, lines, 1 + len(engine.inference.scales))
        self.totals: Floats = sums[:count]
        self.weighted_bases: Floats = sums[count:]
        """By question."""
        self.values: Floats = self.totals / self.weighted_bases[owners]
        self.estimates: Floats = self.values[..., 0]
        self.errors = self.errors_of(self.values)

        squares = self.bases.chosen(self._squared_weights, np.arange(len(questions)), 1)[..., 0]
        self.kish_sizes: Floats = self.weighted_bases[..., 0] ** 2 / squares
        """By question."""
        self.variances = self._variances()
        """Of the answers, for turning standard errors into effective sizes."""
        known = (self.variances > 0) & ~np.isnan(self.errors)
        self.effective_sizes: Floats = np.where(
            known, self.variances / self.errors**2, self.kish_sizes[owners]
        )
        """The simple random sample that is as precise. Where all answers agree, Kish's size stands in."""
        # In a blend, the replicates cannot show the error of an answer that few probability respondents gave.
        given = np.minimum(self.estimates, 1 - self.estimates) * self.bases.probability_counts[owners]
        rare = (self.samples == 0) & measures.is_share[:, None] & (given < MIN_GIVEN) & engine.samples.blended
        self.effective_sizes[rare] = np.fmin(self.effective_sizes, self.kish_sizes[owners])[rare]

    def errors_of(self, statistics: Floats) -> Floats:
        errors = self.inference.errors(statistics)
        errors[self.measures.constant] *= 0
        return np.where(self.bases.varies[self.measures.owners], errors, np.nan)

    @cached_property
    def bias(self) -> np.ndarray:
        """By question: one of `BIAS_MARKS`."""
        names = [question.name for question in self.measures.questions]
        return bias_marks(self.engine.tables, names, self.bases.samples, self.bases.probability_counts > 0)

    @quietly
    def interval(self) -> tuple[Floats, Floats]:
        """Wilson's for a share, and Student's for a mean."""
        plain = self.inference.interval(self.estimates, self.errors)
        lower, upper = self.inference.share_interval(self.estimates, self.effective_sizes)
        is_share = self.measures.is_share[:, None] & self.engine.has_replicates
        return np.where(is_share, lower, plain["lower"]), np.where(is_share, upper, plain["upper"])

    @quietly
    def unreliable(self, least_size: float) -> Flags:
        """By the NCHS standards. Those on sizes and degrees of freedom hold for means too."""
        freedom, shares = np.asarray(self.inference.degrees_of_freedom), self.measures.is_share
        flagged = ~(np.minimum(self.effective_sizes, self.counts) >= least_size * (1 - 1e-9))
        flagged |= (freedom < MIN_DEGREES_OF_FREEDOM) | (np.isnan(self.errors) & self.engine.has_replicates)
        rest = ~flagged & shares[:, None]
        flagged[rest] = unreliable_shares(
            self.estimates[rest], self.effective_sizes[rest], self.counts[rest], freedom[rest]
        )
        return flagged

    @quietly
    def probability_alone(self) -> tuple[Floats, Floats]:
        """The probability sample's own estimates and errors."""
        if not self.engine.samples.blended:
            blank = 0 if self.engine.samples.probability else np.nan
            return self.estimates + blank, self.errors + blank
        values = self.measures.means(self.engine, PROBABILITY, self.banner)
        varies = self.bases.probability_units[self.measures.owners] > 1
        return values[..., 0], np.where(varies, self.errors_of(values), np.nan)

    @quietly
    def contrasts(self, first: Ints, second: Ints, errors: Floats) -> tuple[Floats, Floats, Floats]:
        """The columns `first` less the columns `second`, with the `errors` that can stand and their degrees of
        freedom, which follow from the two columns' by Satterthwaite's rule."""
        own, freedom = self.errors, np.asarray(self.inference.degrees_of_freedom)
        joined = satterthwaite(
            (own[:, first] ** 2, own[:, second] ** 2), (freedom[:, first], freedom[:, second])
        )
        errors = np.where(self.measures.constant[:, None], np.nan, errors)
        return (
            self.estimates[:, first] - self.estimates[:, second],
            np.where(np.isnan(own[:, first] + own[:, second]), np.nan, errors),
            np.minimum(joined, self.engine.inference.degrees_of_freedom),
        )

    def _sums(self, sample: str, wanted: Flags) -> Floats:
        rows = self.engine.rows(sample)
        return self.engine.replicate(
            lambda weights: np.concatenate(self.measures.sums(weights, rows, self.banner, wanted)), sample
        )

    def _squared_weights(self, sample: str, wanted: Flags) -> Floats:
        squares = self.engine.weights(sample)[:, None] ** 2
        return self.measures.sums(squares, self.engine.rows(sample), self.banner, wanted)[1]

    def _variances(self) -> Floats:
        variances, numeric = self.estimates * (1 - self.estimates), ~self.measures.is_share
        if numeric.any():
            (squares, centres), engine, owners = (
                self.measures.squares(),
                self.engine,
                self.measures.owners[numeric],
            )

            def mean_squares(sample: str, wanted: Flags) -> Floats:
                weights = engine.weights(sample)[:, None].copy()
                return squares.ratios(weights, engine.rows(sample), self.banner, wanted[owners])

            about_centre = self.bases.chosen(mean_squares, owners, 1)[..., 0]
            spread = about_centre - (self.estimates[numeric] - centres[:, None]) ** 2
            is_rounding = (spread < 1e-10 * about_centre) | self.measures.constant[numeric, None]
            variances[numeric] = np.where(is_rounding, 0, spread)
        return variances
