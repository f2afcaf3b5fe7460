"""The tracker's correction to the probability sample's means, and its error in each replicate.

The correction is the posterior mean of minus the probability sample's error, c'g with c = Σ⁻¹m, where m holds
that error's covariances with the gaps. Only gaps are averaged over waves, so the true value is never smoothed.
A group's correction is everyone's plus that of its departure, the group's gap less everyone's.

The error of c'g is c'e + Σ_k C_k δ_k, where C_k = c_k + … + c_t. Replicates repeat the first part from each wave's
own replicates, and draw the second.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from svyblend.methods.arrays import Floats, compiled
from svyblend.methods.tracking.bias import Bias, Questions, learn_bias
from svyblend.methods.tracking.gaps import UNOBSERVED, Gaps, mean_square, tails, times

MAX_CORRELATION = 0.98
CORRELATION_SAMPLE = 30_000
"""How many replicate errors of each wave go into the correlations between waves."""
MIN_DEPARTURE_VARIANCE = 0.05
"""As a part of the group's own, for a group that is nearly everyone."""
DEPARTURE_STEPS = (0.1, 1.0)
"""The least and greatest variance of a departure's steps, over that of everyone's."""
NEWEST_STEP = 4.0
"""One wave says little of how large a departure's step is, so the newest is drawn with this times its variance."""


@dataclass(frozen=True)
class VendorWaves:
    """Arrays are answers × groups × waves, with everyone as group 0 and the current wave last."""

    gaps: Floats
    """NaN where the vendor was not measured."""
    probability_variances: Floats
    """Infinite in a wave with no probability sample."""
    opt_in_variances: Floats
    errors: Sequence[Floats]
    """For each wave, answers × groups × replicates: scaled so that a gap's squares sum to its variance."""
    numbers: Sequence[int]
    """Each wave's place in the whole series."""
    elapsed: Floats
    reach: Floats
    """Answers × groups: the part of the population that the vendor stands for now."""


class Correction(NamedTuple):
    shifts: Floats
    """Answers × groups, to add to the probability sample's means."""
    errors: Floats
    """The same by replicates, scaled as `VendorWaves.errors`."""
    shares: Floats
    """Vendors × answers: the weight of each vendor's current mean in everyone's."""
    lessons: list["Lesson"]


class Lesson:
    """One vendor's gaps, what they show of its bias, and their weights if it were the only vendor."""

    def __init__(self, waves: VendorWaves, units: Floats, questions: Questions) -> None:
        self.waves, self.units = waves, units
        count = waves.gaps.shape[2]
        absent = np.isnan(waves.gaps)
        values = np.where(absent, 0, waves.gaps) / units[:, None, None]
        own, theirs = (
            np.where(absent, np.inf, variances) / units[:, None, None] ** 2
            for variances in (waves.probability_variances, waves.opt_in_variances)
        )
        correlation = _correlation(waves)
        self.everyone = _gaps(values[:, 0], own[:, 0], theirs[:, 0], correlation)
        self.bias = learn_bias(self.everyone, waves.elapsed, questions)
        with np.errstate(invalid="ignore"):
            own, theirs = (
                np.fmax(each[:, 1:] - each[:, :1], MIN_DEPARTURE_VARIANCE * each[:, 1:]).reshape(-1, count)
                for each in (own, theirs)
            )
        apart = np.where(absent[:, 1:], 0, values[:, 1:] - values[:, :1]).reshape(-1, count)
        self.departures = _gaps(apart, own, theirs, correlation)
        self.departure_steps = _departure_steps(self.departures, self.bias, questions)

        now = ~absent[:, :, -1]
        self.covariances = _covariances(self.everyone, now[:, 0])
        self.departure_covariances = _covariances(self.departures, now[:, 1:].ravel())
        self.weights = times(self.bias.precision, self.covariances)
        self.departure_weights = np.linalg.solve(
            self.departures.covariance(self.departure_steps), self.departure_covariances[..., None]
        )[..., 0].astype(np.float64, copy=False)


def correct(vendors: Sequence[VendorWaves], units: Floats, questions: Questions, signs: Floats) -> Correction:
    """`units` are the answers' standard deviations. `signs` is questions × replicates, the same in every wave."""
    lessons = [Lesson(waves, units, questions) for waves in vendors]
    answers, groups, _ = vendors[0].gaps.shape
    joint = _joint_shares(
        [(each.everyone, each.weights, each.covariances, each.waves.reach[:, 0]) for each in lessons]
    )
    departure_joint = _joint_shares(
        [
            (
                each.departures,
                each.departure_weights,
                each.departure_covariances,
                each.waves.reach[:, 1:].ravel(),
            )
            for each in lessons
        ]
    )
    shifts, errors = np.zeros((answers, groups)), np.zeros((answers, groups, signs.shape[1]))
    shares = np.empty(joint.shape)
    for index, lesson in enumerate(lessons):
        weights = lesson.bias.hedged(lesson.weights) * joint[index, :, None]
        apart = lesson.departure_weights * departure_joint[index, :, None]
        own_shifts, own_errors = _apply(lesson, weights, apart, signs[questions.of_cell])
        shifts += lesson.waves.reach * own_shifts
        errors += lesson.waves.reach[..., None] * own_errors
        shares[index] = weights[:, -1] * lesson.waves.reach[:, 0]
    return Correction(shifts, errors, shares, lessons)


def _gaps(values: Floats, own: Floats, theirs: Floats, correlation: Floats) -> Gaps:
    return Gaps(values, np.minimum(own, UNOBSERVED), np.where(np.isfinite(theirs), theirs, 0), correlation)


def _correlation(waves: VendorWaves) -> Floats:
    """Replicate factors follow respondents and PSUs, so the waves' replicate errors correlate as their errors do."""
    answers, groups, replicates = waves.errors[-1].shape
    used = min(replicates, max(CORRELATION_SAMPLE // (answers * groups), 8))
    spreads = np.sqrt(np.nan_to_num(waves.opt_in_variances, nan=np.inf))
    standard = np.array(
        [(errors[..., :used] / spreads[..., wave, None]).ravel() for wave, errors in enumerate(waves.errors)]
    )
    products = standard @ standard.T
    lengths = np.sqrt(products.diagonal()).clip(1e-300)
    correlation = MAX_CORRELATION * products / np.outer(lengths, lengths)
    np.fill_diagonal(correlation, 1)
    return correlation


def _covariances(gaps: Gaps, measured_now: Floats) -> Floats:
    """m: each gap's covariance with minus the probability sample's current error."""
    spreads = np.sqrt(gaps.probability_variances) * gaps.observed
    covariances = spreads * spreads[:, -1:] * gaps.correlation[-1]
    covariances[:, -1] = gaps.probability_variances[:, -1]
    return covariances * measured_now[:, None]


def _departure_steps(departures: Gaps, bias: Bias, questions: Questions) -> Floats:
    """Each group has its own size of departure, which drifts and breaks with everyone's bias."""
    answers, waves = bias.steps.shape
    level, noise, typical = (
        each.reshape(answers, -1) for each in (*departures.level(), departures.typical_variances)
    )
    measured = departures.observed.any(axis=1).reshape(answers, -1)
    sizes = np.full(level.shape, bias.size)
    for group in np.flatnonzero(measured.any(axis=0)):
        own, unit = measured[:, group], typical[:, group]
        square = mean_square(level[:, group] / unit**0.5, noise[:, group] / unit, questions.counts * own)
        sizes[:, group] = square * np.where(own, unit, unit[own].mean())
    steps = bias.steps[:, None] * np.clip(sizes / bias.size, *DEPARTURE_STEPS)[..., None]
    steps[..., 0] = np.maximum(sizes, measured * (level**2 - 2 * noise))
    return steps.reshape(-1, waves)


def _joint_shares(parts: Sequence[tuple[Gaps, Floats, Floats, Floats]]) -> Floats:
    """Vendors × cells: the best multiple of each vendor's own correction. They overlap, since all of them
    rest on the same probability samples."""
    if len(parts) == 1:
        return np.ones((1, len(parts[0][1])))
    own = np.array(
        [reach**2 * (weights * covariances).sum(axis=1) for _, weights, covariances, reach in parts]
    )
    loads = np.array(
        [reach[:, None] * weights * gaps.probability_variances**0.5 for gaps, weights, _, reach in parts]
    )
    past = loads * np.array([gaps.observed for gaps, *_ in parts])
    unmeasured = (loads - past)[..., -1]
    correlation = np.mean([gaps.correlation for gaps, *_ in parts], axis=0)
    overlap = np.einsum("vcs,wcs->cvw", past @ correlation, past) + np.einsum(
        "vc,wc->cvw", unmeasured, unmeasured
    )
    diagonal = np.einsum("cvv->cv", overlap)
    diagonal[:] = np.maximum(diagonal, own.T) + 1e-10
    return np.linalg.solve(overlap, own.T[..., None])[..., 0].T


def _apply(lesson: Lesson, weights: Floats, apart: Floats, signs: Floats) -> tuple[Floats, Floats]:
    """One vendor's shifts and their replicate errors, in the answers' own units."""
    waves, units = lesson.waves, lesson.units
    shape = (len(weights), -1, weights.shape[1])
    sampling = np.concatenate([weights[:, None], apart.reshape(shape)], axis=1)
    values = np.concatenate(
        [lesson.everyone.values[:, None], lesson.departures.values.reshape(shape)], axis=1
    )
    cautions = np.r_[np.ones(shape[2] - 1), NEWEST_STEP]
    drawn = np.concatenate(
        [
            _step_weights(lesson.everyone, weights, lesson.bias.steps)[:, None],
            _step_weights(lesson.departures, apart, lesson.departure_steps * cautions).reshape(shape),
        ],
        axis=1,
    )
    errors = np.zeros(waves.errors[-1].shape)
    for wave, (number, own) in enumerate(zip(waves.numbers, waves.errors, strict=True)):
        # A wave's errors, moved on by some replicates, are independent draws that keep the answers coherent.
        _add_errors(errors, own, sampling[..., wave], drawn[..., wave], 1 + number % max(own.shape[2] - 1, 1))
    doubts = (tails(weights) * lesson.bias.doubts).sum(axis=1) * units
    errors[:, 0] += doubts[:, None] * signs / np.sqrt(signs.shape[1])
    shifts = (sampling * values).sum(axis=2) * units[:, None]
    shifts[:, 1:] += shifts[:, :1]
    errors[:, 1:] += errors[:, :1]
    return shifts, errors


def _step_weights(gaps: Gaps, weights: Floats, steps: Floats) -> Floats:
    """C_k times the step's standard deviation, over the standard error of the gap that supplies the draw.

    A step in a wave with no gap is drawn with the next.
    """
    variances = np.where(gaps.observed, gaps.variances, gaps.opt_in_variances)
    totals = steps.cumsum(axis=1)
    reached = np.maximum.accumulate(totals * (variances > 0), axis=1)
    return tails(weights) * np.sqrt(
        np.diff(reached, axis=1, prepend=0) / np.where(variances > 0, variances, 1)
    )


@compiled
def _add_errors(total: Floats, errors: Floats, sampling: Floats, drawn: Floats, shift: int) -> None:
    """Adds one wave's part: for everyone in group 0, and for each group's departure in the others."""
    answers, groups, replicates = errors.shape
    own = np.empty(2 * replicates)
    for answer in range(answers):
        for group in range(groups):
            for replicate in range(replicates):
                error = errors[answer, group, replicate] - (errors[answer, 0, replicate] if group else 0.0)
                own[replicate] = own[replicate + replicates] = error
            first, second = sampling[answer, group], drawn[answer, group]
            for replicate in range(replicates):
                total[answer, group, replicate] += first * own[replicate] + second * own[replicate + shift]
