"""Kernel weighting (Wang, Graubard, Katki and Li, 2020) without a matrix of pairs.

Each probability row shares out its weight among the opt-in rows in proportion to a kernel of the distance
between their scores. That takes two kernel sums over sorted scores: one for each row's divisor, one for
what each opt-in row receives.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from svyblend.methods.arrays import Flags, Floats, compiled
from svyblend.methods.weighted import quantiles_of_copies

Shape = Literal["triangular", "gaussian"]
SILVERMAN = {"triangular": 0.8586768, "gaussian": 0.9}
TRIANGLE_REACH = 3
GAUSSIAN_UNDERFLOW = 38.6
"""Bandwidths beyond which the Gaussian density is zero in double precision."""
_TERMS, _BINS_IN_REACH = 16, 8


@dataclass(frozen=True)
class KernelWeights:
    weights: Floats
    uncovered: Flags
    """The probability rows with no opt-in row in reach, whose weight was spread evenly."""
    bandwidth: float


class KernelWeigher:
    """Sorts the scores once, for any number of sets of weights."""

    def __init__(
        self, probability_scores: Floats, opt_in_scores: Floats, shape: Shape = "triangular"
    ) -> None:
        self._shape = shape
        self._donor_order, self._order = np.argsort(probability_scores), np.argsort(opt_in_scores)
        self._donors, self._scores = probability_scores[self._donor_order], opt_in_scores[self._order]

    def silverman(self, copies: Floats) -> float:
        """Silverman's rule of thumb on the opt-in scores. `copies` is in their sorted order."""
        rows = copies.sum()
        deviations = self._scores - copies @ self._scores / rows
        spread = np.sqrt(copies @ deviations**2 / max(rows - 1, 1))
        low, high = quantiles_of_copies(self._scores, copies, np.array([0.25, 0.75]))
        # Scores that differ only by rounding are ties, and ties must not shrink the bandwidth to nothing.
        spreads = [value for value in (spread, (high - low) / 1.34) if value > 1e-9]
        return float(SILVERMAN[self._shape] * min(spreads, default=1.0) * rows**-0.2)

    def __call__(self, raked: Floats, factors: Floats, bandwidth: float | None = None) -> KernelWeights:
        """The pseudo-weights. `factors` are the opt-in rows'; `raked` already includes its own."""
        copies, donated = factors[self._order], raked[self._donor_order]
        bandwidth = bandwidth or self.silverman(copies)
        gaussian = self._shape == "gaussian"
        unit, centre = bandwidth * (1 if gaussian else TRIANGLE_REACH), self._scores[len(copies) // 2]
        donors, scores = (self._donors - centre) / unit, (self._scores - centre) / unit
        sums = _gaussian_sums if gaussian else _triangular_sums
        divisors = sums(scores, copies, donors)
        # The fast sums err by a fraction of the whole mass, so small divisors are worked out pair by pair.
        thin = divisors < 1e-7 * copies.sum() * (100 if gaussian else 1 + scores[-1] - scores[0])
        shares = np.divide(donated, divisors, out=np.zeros(len(donors)), where=~thin)
        received = np.maximum(sums(donors, shares, scores), 0)
        out_of_reach = _share_directly(donors, donated, thin, scores, copies, gaussian, received)
        received += donated[out_of_reach].sum() / copies.sum()
        weights, uncovered = np.empty(len(scores)), np.empty(len(donors), np.bool_)
        weights[self._order], uncovered[self._donor_order] = received * copies, out_of_reach
        return KernelWeights(weights * (raked.sum() / weights.sum()), uncovered, bandwidth)


@compiled
def _triangular_sums(sources: Floats, masses: Floats, queries: Floats) -> Floats:
    """At each query, the sum of mass × max(0, 1 − distance), from running sums."""
    count = len(sources)
    mass, moment = np.zeros(count + 1), np.zeros(count + 1)
    for index in range(count):
        mass[index + 1] = mass[index] + masses[index]
        moment[index + 1] = moment[index] + masses[index] * sources[index]
    sums, left, middle, right = np.empty(len(queries)), 0, 0, 0
    for index, query in enumerate(queries):
        while left < count and sources[left] <= query - 1:
            left += 1
        while middle < count and sources[middle] <= query:
            middle += 1
        while right < count and sources[right] < query + 1:
            right += 1
        below = (1 - query) * (mass[middle] - mass[left]) + (moment[middle] - moment[left])
        above = (1 + query) * (mass[right] - mass[middle]) - (moment[right] - moment[middle])
        sums[index] = below + above
    return sums


@compiled
def _gaussian_sums(sources: Floats, masses: Floats, queries: Floats) -> Floats:
    """At each query, the sum of mass × exp(−distance² / 2), from a Taylor series about each unit bin."""
    sums, series = np.zeros(len(queries)), np.empty(_TERMS)
    index, first, last = 0, 0, 0
    while index < len(sources):
        centre = np.floor(sources[index]) + 0.5
        series[:] = 0
        while index < len(sources) and np.floor(sources[index]) + 0.5 == centre:
            offset = sources[index] - centre
            term = masses[index] * np.exp(-offset * offset / 2)
            for power in range(_TERMS):
                series[power] += term
                term *= offset * (1 / (power + 1))
            index += 1
        while first < len(queries) and queries[first] < centre - _BINS_IN_REACH - 0.5:
            first += 1
        while last < len(queries) and queries[last] < centre + _BINS_IN_REACH + 0.5:
            last += 1
        for query in range(first, last):
            distance, value = queries[query] - centre, 0.0
            for power in range(_TERMS):
                value = value * distance + series[_TERMS - 1 - power]
            sums[query] += value * np.exp(-distance * distance / 2)
    return sums


@compiled
def _share_directly(
    donors: Floats,
    donated: Floats,
    chosen: Flags,
    scores: Floats,
    copies: Floats,
    gaussian: bool,
    received: Floats,
) -> Flags:
    """Add the chosen donors' shares to `received`, and flag those with nobody in reach."""
    out_of_reach = np.zeros(len(donors), np.bool_)
    for donor in np.flatnonzero(chosen):
        score, nearest = donors[donor], np.inf
        middle = np.searchsorted(scores, score)
        for row, direction in ((middle - 1, -1), (middle, 1)):
            while 0 <= row < len(scores) and copies[row] == 0:
                row += direction
            if 0 <= row < len(scores):
                nearest = min(nearest, abs(scores[row] - score))
        if nearest >= (GAUSSIAN_UNDERFLOW if gaussian else 1):
            out_of_reach[donor] = True
            continue
        reach = np.sqrt(nearest**2 + 80) if gaussian else 1.0
        first, last = np.searchsorted(scores, score - reach), np.searchsorted(scores, score + reach, "right")
        kernel, divisor = np.zeros(last - first), 0.0
        for row in range(first, last):
            if copies[row] > 0:
                distance = abs(scores[row] - score)
                kernel[row - first] = (
                    np.exp((nearest**2 - distance**2) / 2) if gaussian else max(1 - distance, 0)
                )
                divisor += kernel[row - first] * copies[row]
        for row in range(first, last):
            received[row] += donated[donor] * kernel[row - first] / divisor
    return out_of_reach
