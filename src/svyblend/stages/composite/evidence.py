"""What the shared questions say of each vendor, on the full sample."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from svyblend.core.ledger import Weights
from svyblend.methods.answers import Item
from svyblend.methods.arrays import Floats, Ints
from svyblend.methods.bias_posterior import (
    MAX_SHARE,
    by_question,
    full_shares,
    posterior,
    replicate_slopes,
)
from svyblend.methods.departures import group_gaps, mean_trust, pair_scores, unseen_trust
from svyblend.methods.model_matrix import Block
from svyblend.methods.residuals import spreads
from svyblend.methods.steering import PartLimits, balance
from svyblend.methods.unseen_bias import left_out_gaps
from svyblend.methods.weighted import effective_size
from svyblend.stages.composite.comparison import Comparison
from svyblend.stages.composite.items import MAX_SAMPLED_ROWS

MIN_UNEXPLAINED = 0.05
"""An answer that the covariates all but fix is balanced with them, and its gap says nothing of bias."""
MAX_PAIRED_QUESTIONS, MAX_PAIRED_COVARIATES = 45, 15
MAX_STEERED, MAX_STEERED_SIZE = 3.0, 1000
"""Steering is asked to move an answer by at most this many standard errors of a sample of at most this size."""
CELL_SCORE, CELL_SHIFT = 3.0, 0.75
"""A cell gets a target if its gap is this many standard errors, and would move the blend by this many of the
probability sample's."""


@dataclass(frozen=True)
class AnswerEvidence:
    """One vendor, as if it alone were blended with the probability sample. An entry is an answer."""

    gaps: Floats
    errors: Floats
    trust: Floats
    full: Floats
    slopes: Floats
    reached: Floats
    """The part of those who answered that is within the vendor's reach."""
    unseen_trust: float


@dataclass(frozen=True)
class RowEvidence:
    """The same vendor, for statistics that have no target."""

    balanced: Floats
    """Its weights, with each answer's estimated bias taken out."""
    trust: Floats
    full: Floats
    """These two are for every row, as they depend on its groups."""
    cells: list[tuple[float, str, str, str]]
    """Where it stands out: the score, question, grouping and group."""
    left_out_gaps: Floats | None


class Judge:
    def __init__(
        self, comparison: Comparison, weights: Weights, groupings: Sequence[Item], limits: PartLimits
    ) -> None:
        self._comparison, self._groupings, self._limits = comparison, groupings, limits
        self._answers, self._own = comparison.answers, comparison.evidence
        self._owners = self._answers.owners[self._own]
        self._everyone = Block(np.zeros(comparison.samples.size, np.int8), 1)
        count, probability = comparison.count, comparison.samples.probability
        most = max(MAX_SAMPLED_ROWS // len(comparison.vendors), 3 * count)
        self._sampled = [rows[:: len(rows) // most + 1] for rows in comparison.vendors.values()]
        clustered = probability.respondents["psu"].notna().any()
        self._spreads = spreads(
            comparison.questions,
            comparison.covariates,
            [probability.places, *(count + rows for rows in self._sampled)],
            weights.raked,
            probability.clusters() if clustered else None,
        )
        self._answered = self._answers.means(weights.raked)[1][self._own, 0]
        varies = self._spreads.variances.any(axis=0) & (self._spreads.unexplained > MIN_UNEXPLAINED)
        self._counts = varies / np.maximum(np.bincount(self._owners, varies), 1)[self._owners]

    def answers(self, vendor: int, reference: Floats, own: Floats) -> AnswerEvidence:
        (first, weight, first_size), (second, _, second_size) = (
            self._whole(reference, 0),
            self._whole(own, len(reference)),
        )
        compared = (first_size > 0) & (second_size > 0)
        gaps, is_mean = np.where(compared, second - first, 0), self._answers.is_mean[self._own]
        first_size, second_size = np.maximum(first_size, 1e-9), np.maximum(second_size, 1e-9)
        # A share's variance is pooled, as in a score test. Wild numbers must count against their own sample only.
        pooled = (first_size * first + second_size * second) / (first_size + second_size)
        least = 1e-12 * self._answers.scales[self._own] ** 2
        variances = self._spreads.unexplained * np.maximum(
            np.where(is_mean, self._spreads.variances[[0, vendor + 1]], pooled * (1 - pooled)), least
        )
        inverse_sizes = np.array([self._spreads.cluster_effects / first_size, 1 / second_size])
        sampling, units = variances * inverse_sizes, inverse_sizes.sum(axis=0)
        errors = np.sqrt(sampling.sum(axis=0))
        found = by_question(
            posterior(gaps / errors, units.min() / units, self._counts * compared),
            self._owners,
            is_mean & np.array([item.binned for item in self._comparison.questions])[self._owners],
        )
        informative = np.bincount(self._owners, self._counts)[self._owners] > 0
        full = full_shares(*sampling) * (compared & informative)
        return AnswerEvidence(
            gaps,
            errors,
            found.trust * informative,
            full,
            replicate_slopes(full, found.allowed_variances),
            weight / np.maximum(self._answered, 1e-300),
            unseen_trust((1 - found.trust) * gaps / errors, self._owners, informative & compared),
        )

    def rows(
        self, vendor: int, reference: Floats, own: Floats, found: AnswerEvidence, *, leave_out: bool
    ) -> RowEvidence:
        answers, count = self._answers, len(reference)
        totals, (means, answered) = answers.totals(own, count), answers.means(reference)
        means = np.where(answered > 0, means, answers.means_of(totals[answers.places])[0])
        shifts, variances, effects = np.zeros(len(means)), answers.scales**2, np.ones(len(means))
        shifts[self._own], effects[self._own] = found.trust * found.gaps, self._spreads.cluster_effects
        variances[self._own] = self._spreads.variances[[0, vendor + 1]].mean(axis=0)
        bounds = self._limits.bounds(np.r_[reference, own], np.r_[reference, own] > 0, slice(count, None))
        balanced, ridge = balance(
            answers, own, count, answers.totals_for(means + shifts[:, None], totals), bounds
        )

        overall = effective_size(balanced) / effective_size(reference)
        left = np.abs(answers.means(balanced, count)[0] - means)[:, 0] - np.abs(shifts)
        limits = (
            found.unseen_trust,
            self._pair_trust(vendor, reference, balanced),
            self._steerable(reference, left),
        )
        trust = np.full(count + len(own), min(limits))
        densities, unevenness, cells = np.full(len(trust), overall), 0.0, []
        for item in self._groupings:
            grouping = Block(item.codes, len(item.levels))
            scores, distances, by_group = group_gaps(
                answers, grouping, reference, balanced, shifts, variances, effects
            )
            group_trust = mean_trust(scores[self._own], self._counts) * (by_group > 0)
            trust = np.minimum(trust, np.r_[group_trust, 1][item.codes])
            # The grouping in which the vendor's size varies most, as an oversample's does, sets its share.
            own_densities = np.r_[by_group, overall][item.codes]
            if (spread := np.log(own_densities[count:][balanced > 0] + 1e-3).var()) > unevenness:
                densities, unevenness = own_densities, spread
            shares = np.minimum(group_trust, trust.max()) * by_group / (1 + by_group)
            cells += self._standing_out(item, np.abs(scores[self._own]), distances[self._own] * shares)
        # Clusters cost a group less than they cost the whole, so half of their effect counts, on a log scale.
        densities = densities * effects[self._own].mean() ** 0.5 * self._comparison.reaches[vendor]
        return RowEvidence(
            balanced,
            trust,
            np.minimum(densities / (1 + densities), MAX_SHARE),
            cells,
            left_out_gaps(answers, own, count, answers.totals_for(means, totals), ridge)
            if leave_out
            else None,
        )

    def _whole(self, weights: Floats, first_row: int) -> tuple[Floats, Floats, Floats]:
        """The questions' means, the weight of those who answered, and their effective size."""
        means, answered, squares = (
            each[self._own, 0] for each in self._answers.means_by(self._everyone, weights, first_row)
        )
        return means, answered, answered**2 / np.maximum(squares, 1e-300)

    def _steerable(self, reference: Floats, left: Floats) -> float:
        """The most share at which steering can still make up for the gaps that balancing `left`."""
        means, _, sizes = self._whole(reference, 0)
        spreads = np.where(
            self._answers.is_mean[self._own],
            self._answers.scales[self._own] ** 2,
            means * (1 - means) + 0.002,
        )
        errors = np.sqrt(spreads / np.clip(sizes, 1, MAX_STEERED_SIZE))
        return float(np.min(MAX_STEERED * errors / np.maximum(left[self._own], 1e-12)))

    def _pair_trust(self, vendor: int, reference: Floats, balanced: Floats) -> float:
        questions, count = self._comparison.questions, len(reference)
        questions = questions[:: (len(questions) - 1) // MAX_PAIRED_QUESTIONS + 1]
        rows = np.r_[:count, count + self._sampled[vendor]]
        items = questions + self._comparison.covariates[:MAX_PAIRED_COVARIATES]
        columns = np.column_stack([_commonest_answer(item, rows) for item in items])
        scores = pair_scores(columns, reference, balanced[self._sampled[vendor]])
        scores = (
            scores[np.triu_indices(len(questions), 1, len(items))]
            / self._spreads.cluster_effects.mean() ** 0.25
        )
        return float(mean_trust(scores[:, None], np.full(len(scores), 0.5))[0])

    def _standing_out(self, by: Item, scores: Floats, moves: Floats) -> list[tuple[float, str, str, str]]:
        found = (scores > CELL_SCORE) & (moves > CELL_SHIFT) & (self._counts[:, None] > 0)
        return [
            (scores[answer, group], self._answers.names[answer][0], by.name, by.levels[group])
            for answer, group in zip(*np.nonzero(found), strict=True)
        ]


def _commonest_answer(item: Item, rows: Ints) -> Floats:
    """Or for a number, its level's rank, which no wild value can distort."""
    codes = item.codes[rows]
    if item.numbers is None:
        counts = np.bincount(codes + 1, minlength=2)[1:]
        values = codes == codes[np.argmax(np.r_[counts, -1][codes])]
    return np.where(codes < 0, np.nan, codes if item.numbers is not None else values)
