"""How one vendor's bias has moved: its drift, its breaks, and the jumps that are still in doubt.

The evidence for a jump at wave k is the score r = 1_k'Σ⁻¹g with information N = 1_k'Σ⁻¹1_k, where 1_k marks the
waves from k on. The jump's estimate is r / N, and z² = r² / N. A jump of variance J has the Bayes factor
(1 + J N)^(-1/2) exp(r² J / (2 (1 + J N))).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from svyblend.methods.arrays import Flags, Floats, Ints
from svyblend.methods.tracking.gaps import Gaps, mean_square, tails, times

DRIFTS = np.array([0.002, 0.008, 0.016, 0.03, 0.06]) ** 2
"""The variances that the drift may have in one unit of time."""
DRIFT_PRIOR = np.array([0.35, 0.35, 0.2, 0.08, 0.02])
UNWATCHED_DRIFT = 0.01**2
"""Added since a vendor's last comparison, for the jumps that nothing could show."""
USUAL_BIAS = 0.2**2
"""The mean square taken for a vendor that was never compared."""
JUMPS = np.array([2.0, 8.0, 64.0, 1024.0])
"""The variances that a jump may have, over the sampling variance of a gap."""
VENDOR_JUMP_PRIOR = np.array([0.01, 0.01, 0.01, 0.001])
QUESTION_JUMP_PRIOR = np.array([1e-9, 0.002, 0.002, 0.001])
INDEPENDENCE = 0.5
"""Questions are correlated, so each counts as this much of an observation of what they share."""
VENDOR_BREAK_CHANCE, QUESTION_BREAK_Z = 0.9, 3.7
MAX_BREAKS = 8
JUMP_ODDS = 0.17
"""A question's prior odds of a jump in the newest wave. They are set to bound its worst error, not from belief."""
DOUBT, DOUBT_GROWTH, DOUBT_FROM = 2.0, 0.3, 0.65
"""A surprise with z² well over `DOUBT_FROM` adds `DOUBT` + `DOUBT_GROWTH` z² to the last step's variance."""


class Questions(NamedTuple):
    """Each cell's question. A question's answers stand together."""

    of_cell: Ints
    counts: Floats
    """How much of an independent observation each answer is: k shares that sum to 1 hold k - 1."""

    @property
    def starts(self) -> Ints:
        return np.flatnonzero(np.diff(self.of_cell, prepend=-1))

    def sums(self, values: Floats) -> Floats:
        return np.add.reduceat((values.T * self.counts).T, self.starts)


@dataclass(frozen=True)
class Bias:
    """What is learned of one vendor. Arrays are cells × waves unless they say otherwise."""

    drift: float
    size: float
    """The mean square of the answers' biases."""
    steps: Floats
    """The steps' variances, with the breaks."""
    precision: Floats
    """Σ⁻¹ at those steps."""
    pulls: Floats
    """For each possible jump, the part of its estimate that is acted on, over N."""
    doubts: Floats
    """The jump that the newest comparison may hide; 0 at the other waves."""
    vendor_breaks: Flags
    """For each wave."""
    question_breaks: Flags
    """Questions × waves."""

    def hedged(self, weights: Floats) -> Floats:
        """The weights of the gaps, less what they would let in of the possible jumps."""
        return weights - times(self.precision, (self.pulls * tails(weights)).cumsum(axis=1))

    def latest(self, gaps: Gaps) -> tuple[Floats, Floats]:
        """The posterior mean and standard deviation of the bias in the last wave."""
        covariances = self.steps.cumsum(axis=1)
        weights = times(self.precision, covariances)
        last = np.eye(weights.shape[1])[-1]
        variances = covariances[:, -1] - (weights * covariances).sum(axis=1)
        return ((last - self.hedged(last - weights)) * gaps.values).sum(axis=1), np.sqrt(variances.clip(0))


class _Fit:
    """The gaps' fit at given steps, and the evidence for one more jump at each wave."""

    def __init__(self, gaps: Gaps, steps: Floats) -> None:
        self._covariance = gaps.covariance(steps)
        self.precision = np.linalg.inv(self._covariance).astype(np.float64, copy=False)
        solved = times(self.precision, gaps.values)
        self._misfit = (solved * gaps.values).sum(axis=1)
        self.scores = tails(solved)
        self.information = tails(tails(self.precision, 1), 2).diagonal(axis1=1, axis2=2)

    def log_likelihoods(self) -> Floats:
        return -0.5 * (np.linalg.slogdet(self._covariance)[1] + self._misfit)

    def log_factors(self, sizes: Floats) -> Floats:
        """Cells × waves × sizes."""
        growth = 1 + sizes[:, None] * self.information[..., None]
        return 0.5 * (self.scores[..., None] ** 2 * sizes[:, None] / growth - np.log(growth))


def learn_bias(gaps: Gaps, elapsed: Floats, questions: Questions) -> Bias:
    """`elapsed` is the time from each wave's predecessor, and 0 for the first."""
    (level, noise), measured = gaps.level(), gaps.observed.any(axis=1)
    size = mean_square(level, noise, questions.counts * measured) if measured.any() else USUAL_BIAS
    steps = np.zeros(gaps.values.shape)
    steps[:, 0] = size
    # A jump is placed at the comparison that shows it. At the first, it is a bias beyond the usual size.
    freedom = questions.sums(gaps.observed.astype(float))
    drift, steps, vendor_breaks = _vendor_steps(gaps, steps, elapsed, questions, freedom > 0)
    steps += UNWATCHED_DRIFT * elapsed * (tails(gaps.observed.astype(float)) == 0)

    question_breaks = np.zeros(freedom.shape, bool)
    for remaining in range(MAX_BREAKS, -1, -1):
        fit = _Fit(gaps, steps)
        jumps = gaps.observed * fit.scores / fit.information
        chi_square = questions.sums(jumps * fit.scores) * ~question_breaks
        surprise = surprise_of(chi_square, freedom)
        broken = (surprise == surprise.max(axis=1, keepdims=True)) & (
            surprise * freedom**0.5 > QUESTION_BREAK_Z**2
        )
        if not (broken.any() and remaining):
            break
        steps = steps + broken[questions.of_cell] * (jumps**2 + gaps.observed / fit.information)
        question_breaks |= broken

    ages = np.where(freedom > 0, tails((freedom > 0).astype(float)), np.inf)
    pulls = gaps.observed * acted_on(surprise, ages)[questions.of_cell] / fit.information
    scales = np.sqrt((ages == 1) * doubted(surprise) * freedom / chi_square.clip(1e-12))
    # One orientation for every wave, so that like doubts about two waves do not add up in their change.
    scales *= np.where(jumps[questions.starts] < 0, -1, 1)
    compared_before = (freedom > 0).cumsum(axis=1) > 1
    return Bias(
        drift,
        size,
        steps,
        fit.precision,
        pulls,
        jumps * scales[questions.of_cell],
        vendor_breaks & compared_before.any(axis=0),
        question_breaks & compared_before,
    )


def surprise_of(chi_square: Floats, freedom: Floats) -> Floats:
    """A question's z²: its answers' χ² for each degree of freedom, less what the extra ones give by chance."""
    return np.maximum(chi_square - np.maximum(freedom - 1, 0), 0) / freedom.clip(0.5)


def acted_on(surprise: Floats, ages: Floats) -> Floats:
    """The part of each possible jump that is taken as real: its chance, times the shrinkage 1 - 1 / z².

    The last axis has the waves, and the newest comparison's age is 1.
    """
    odds = JUMP_ODDS / ages * np.exp(surprise.clip(max=100) / 2)
    return odds / (1 + odds.sum(axis=-1, keepdims=True)) * (1 - 1 / surprise.clip(1))


def doubted(surprise: Floats) -> Floats:
    """The square of the jump that intervals allow for in the newest comparison, in its standard errors."""
    return (DOUBT + DOUBT_GROWTH * surprise) * surprise**4 / (surprise**4 + DOUBT_FROM**4)


def _vendor_steps(
    gaps: Gaps, steps: Floats, elapsed: Floats, questions: Questions, possible: Flags
) -> tuple[float, Floats, Flags]:
    """The drift, the steps with it and with the jumps of the whole vendor, and the waves where those are breaks."""
    sizes, breaks = gaps.typical_variances[:, None] * JUMPS, np.zeros(len(elapsed), bool)
    for _ in range(MAX_BREAKS):
        fits = [_Fit(gaps, steps + drift * elapsed) for drift in DRIFTS]
        drift, chances = _pooled(fits, sizes, questions, possible, breaks)
        by_wave = chances.sum(axis=1)
        if by_wave.sum() < VENDOR_BREAK_CHANCE:
            steps = steps + sizes @ chances.T
            break
        wave = by_wave.argmax()
        steps[:, wave] += sizes @ chances[wave] / by_wave[wave]
        breaks[wave] = True
    return drift, steps + drift * elapsed, breaks


def _pooled(
    fits: list[_Fit], sizes: Floats, questions: Questions, possible: Flags, breaks: Flags
) -> tuple[float, Floats]:
    """The drift's posterior mean, and the chance of a further jump of the vendor, by wave and size.

    Each question may have a jump of its own instead, so that one of them cannot pass for the vendor.
    """
    own_prior = np.where(possible[..., None], np.log(QUESTION_JUMP_PRIOR), -np.inf)
    vendor_prior = np.where((possible.any(axis=0) & ~breaks)[:, None], np.log(VENDOR_JUMP_PRIOR), -np.inf)
    steady, jumped = np.empty(len(fits)), np.empty((len(fits), *vendor_prior.shape))
    for index, fit in enumerate(fits):
        base, factors = questions.counts @ fit.log_likelihoods(), questions.sums(fit.log_factors(sizes))
        alone = np.logaddexp.reduce((own_prior + factors).reshape(len(factors), -1), axis=1)
        steady[index] = INDEPENDENCE * (base + np.logaddexp(0, alone).sum())
        jumped[index] = INDEPENDENCE * (base + np.logaddexp(factors, alone[:, None, None]).sum(axis=0))
    jumped += vendor_prior
    top = max(steady.max(), jumped.max())
    steady, jumped = DRIFT_PRIOR * np.exp(steady - top), DRIFT_PRIOR[:, None, None] * np.exp(jumped - top)
    total = steady.sum() + jumped.sum()
    return float(DRIFTS @ (steady + jumped.sum(axis=(1, 2))) / total), jumped.sum(axis=0) / total
