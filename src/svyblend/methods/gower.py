"""Exact nearest neighbours by Gower's distance, with every tie.

A first pass adds up 16-bit lower bounds, which the processor does for dozens of donors at once. Only the
donors that the bounds cannot rule out get their exact distance.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numba
import numpy as np
import pandas as pd
import pyarrow as pa

from svyblend.methods.arrays import Flags, Floats, Ints, Kind, compiled, inlined

TIE = 1e-12
_LANES = 64
_BUDGET = 30_000
"""The 16-bit units that all the variables' weights share."""


@dataclass(frozen=True)
class Neighbours:
    """Each recipient's least distance and the donors at it. Recipients with equal values share one list."""

    distances: Floats
    starts: Ints
    ties: Ints
    donors: Ints

    def pick(self, uniform: Floats) -> Ints:
        """One of each recipient's nearest donors, given a number in [0, 1) for each."""
        return self.donors[self.starts + (uniform * self.ties).astype(np.int64)]

    def pairs(self) -> tuple[Ints, Ints]:
        """Every recipient with each of its nearest donors."""
        return np.repeat(np.arange(len(self.ties)), self.ties), self.donors[_ranges(self.starts, self.ties)]


def scale_to_ranges(covariates: Floats, kinds: Sequence[Kind]) -> Floats:
    """Numbers and ordinal ranks as fractions of their range, so that a difference is a distance."""
    low, high = np.fmin.reduce(covariates), np.fmax.reduce(covariates)
    nominal = np.array(kinds) == "nominal"
    scaled = np.subtract(covariates, np.where(nominal, 0, low), order="C")
    scaled /= np.where(nominal | ~(high > low), 1, high - low)
    return scaled


def nearest(recipients: Floats, donors: Floats, kinds: Sequence[Kind], weights: Floats) -> Neighbours:
    """Both matrices come from one call of `scale_to_ranges`.

    A variable that either row lacks is left out of their average. With none left the distance is 1.
    """
    nominal = np.array(kinds) == "nominal"
    recipient_pattern, recipients = _distinct(recipients)
    donor_pattern, donors = _distinct(donors)
    units = weights * (_BUDGET / weights.sum())
    coarse_donors = _coarse(donors, nominal, units)
    shape = len(kinds) + 1, -(-len(donors) // _LANES) * _LANES
    # Arrow's buffers start on a cache line, which the vector loads like.
    padded: Ints = np.ndarray(shape, np.int16, pa.allocate_buffer(2 * shape[0] * shape[1]))
    padded[:] = 0
    padded[:-1, : len(donors)] = coarse_donors.T

    def search(part: Floats) -> tuple[Floats, Ints, Ints]:
        return _search(part, _coarse(part, nominal, units), donors, padded, nominal, units)

    pieces = min(len(recipients), 1 + len(recipients) * len(donors) // 2_500_000)
    with ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS) as pool:  # type: ignore[attr-defined]
        found = list(pool.map(search, np.array_split(recipients, pieces)))
    distances, counts, patterns = (np.concatenate(column) for column in zip(*found, strict=True))

    sizes = np.bincount(donor_pattern)
    rows = np.argsort(donor_pattern, kind="stable")[
        _ranges((np.cumsum(sizes) - sizes)[patterns], sizes[patterns])
    ]
    ties = np.add.reduceat(sizes[patterns], np.cumsum(counts) - counts)
    starts = np.cumsum(ties) - ties
    return Neighbours(distances[recipient_pattern], starts[recipient_pattern], ties[recipient_pattern], rows)


def _ranges(starts: Ints, lengths: Ints) -> Ints:
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


def _distinct(rows: Floats) -> tuple[Ints, Floats]:
    """Each row's pattern, and the patterns in order of first appearance."""
    rows = np.ascontiguousarray(rows)
    patterns, hashes = pd.factorize(_hash_rows(rows.view(np.uint64)))
    if len(hashes) == len(rows):
        return patterns, rows
    examples = np.empty(len(hashes), np.int64)
    examples[patterns] = np.arange(len(rows))
    return patterns, rows[examples]


@compiled
def _hash_rows(bits: Ints) -> Ints:
    hashes = np.empty(len(bits), np.uint64)
    for row in range(len(bits)):
        state = np.uint64(0)
        for word in bits[row]:
            state = (state ^ word ^ (word >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
            state ^= state >> np.uint64(29)
        hashes[row] = state
    return hashes


@compiled
def _coarse(rows: Floats, nominal: Flags, units: Floats) -> Ints:
    """Codes, and numbers rounded down to whole units; -1 where missing."""
    coarse = np.empty(rows.shape, np.int16)
    for row in range(len(rows)):
        for variable in range(len(units)):
            value = rows[row, variable]
            if np.isnan(value):
                coarse[row, variable] = -1
            else:
                coarse[row, variable] = (
                    int(value) % _BUDGET if nominal[variable] else int(value * units[variable])
                )
    return coarse


@inlined
def _distance(recipients: Floats, row: int, donors: Floats, donor: int, units: Floats) -> float:
    total, counted = 0.0, 0.0
    for variable in range(len(units)):
        difference = abs(recipients[row, variable] - donors[donor, variable])
        if not np.isnan(difference):
            # Different codes are at least 1 apart, and scaled numbers at most 1.
            total += units[variable] * min(difference, 1.0)
            counted += units[variable]
    return total / counted if counted else 1.0


@compiled
def _mismatch(other: np.int16, code: np.int16, unit: np.int16) -> np.int16:
    return unit if (other != code) & (other >= 0) else np.int16(0)


@compiled
def _difference(other: np.int16, value: np.int16, unit: np.int16) -> np.int16:
    return np.int16(abs(np.int16(other - value))) if (other >= 0) & (unit > 0) else np.int16(0)


@inlined
def _add_terms(
    term: Callable, bounds: Ints, columns: Ints, variables: Ints, values: Ints, units: Ints
) -> None:
    """Four variables a pass, which spares three trips of the bounds through memory."""
    for first in range(0, len(variables), 4):
        a, b, c, d = variables[first], variables[first + 1], variables[first + 2], variables[first + 3]
        of_a, of_b, of_c, of_d = values[a], values[b], values[c], values[d]
        by_a, by_b, by_c, by_d = units[a], units[b], units[c], units[d]
        for donor in range(len(bounds)):
            first_two = term(columns[a, donor], of_a, by_a) + term(columns[b, donor], of_b, by_b)
            bounds[donor] += (
                first_two + term(columns[c, donor], of_c, by_c) + term(columns[d, donor], of_d, by_d)
            )


@compiled
def _in_fours(chosen: Flags) -> Ints:
    """The chosen variables, filled up with the blank one that comes after the last."""
    variables = np.flatnonzero(chosen)
    return np.append(variables, np.full(-len(variables) % 4, len(chosen)))


@compiled
def _search(
    recipients: Floats, coarse: Ints, donors: Floats, columns: Ints, nominal: Flags, units: Floats
) -> tuple[Floats, Ints, Ints]:
    distances, counts = np.empty(len(recipients)), np.empty(len(recipients), np.int64)
    found = [np.int64(0) for _ in range(0)]
    bounds, least = np.empty(columns.shape[1], np.int16), np.empty(_LANES, np.int16)
    lanes = bounds.reshape(-1, _LANES)
    candidates, exact = np.empty(len(donors), np.int64), np.empty(len(donors))
    codes, numbers, rounding = _in_fours(nominal), _in_fours(~nominal), 1 + np.count_nonzero(~nominal)
    values, own_units = np.zeros(len(columns), np.int16), np.zeros(len(columns), np.int16)
    for row in range(len(recipients)):
        answered = 0.0
        for variable in range(len(units)):
            values[variable] = coarse[row, variable]
            own_units[variable] = units[variable] * (values[variable] >= 0)
            answered += units[variable] * (values[variable] >= 0)
        bounds[:] = 0
        _add_terms(_mismatch, bounds, columns, codes, values, own_units)
        _add_terms(_difference, bounds, columns, numbers, values, own_units)
        for donor in range(len(donors), len(bounds)):
            bounds[donor] = 32767
        least[:] = 32767
        for step in range(len(lanes)):
            for lane in range(_LANES):
                least[lane] = min(least[lane], lanes[step, lane])
        likeliest = int(least.argmin())
        while bounds[likeliest] != least[likeliest % _LANES]:
            likeliest += _LANES
        best = _distance(recipients, row, donors, likeliest, units)
        # A donor's gaps only shrink the divisor, so its bound over `answered` is at most its distance.
        limit, count = int(best * answered + rounding), 0
        for lane in range(_LANES):
            for donor in range(lane, len(donors) * (least[lane] <= limit), _LANES):
                if bounds[donor] <= limit:
                    candidates[count] = donor
                    exact[count] = _distance(recipients, row, donors, donor, units)
                    best = min(best, exact[count])
                    limit, count = int(best * answered + rounding), count + 1
        before = len(found)
        for candidate in range(count):
            if exact[candidate] <= best + TIE:
                found.append(candidates[candidate])
        distances[row], counts[row] = best, len(found) - before
    return distances, counts, np.array(found)
