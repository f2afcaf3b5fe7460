"""Exact nearest neighbours by Gower's distance, with every tie.

A first pass adds up 16-bit lower bounds, which the processor does for dozens of donors at once. Only the
donors that the bounds cannot rule out get their exact distance.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numba
import numpy as np
import pandas as pd

from svyblend.methods.arrays import Flags, Floats, Ints, Kind, compiled

TIE = 1e-12
_TILE = 256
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
    padded = np.zeros((len(kinds), -(-len(donors) // _TILE) * _TILE), np.int16)
    padded[:, : len(donors)] = coarse_donors.T

    def search(part: Floats) -> tuple[Floats, Ints, Ints]:
        return _search(part, _coarse(part, nominal, units), donors, padded, nominal, units)

    pieces = min(len(recipients), 1 + len(recipients) * len(donors) // 4_000_000)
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


@compiled
def _distance(recipient: Floats, donor: Floats, units: Floats) -> float:
    total, counted = 0.0, 0.0
    for variable in range(len(units)):
        difference = abs(recipient[variable] - donor[variable])
        if not np.isnan(difference):
            # Different codes are at least 1 apart, and scaled numbers at most 1.
            total += units[variable] * min(difference, 1.0)
            counted += units[variable]
    return total / counted if counted else 1.0


@compiled
def _add_mismatches(bounds: Ints, column: Ints, code: np.int16, unit: np.int16) -> None:
    for donor in range(len(bounds)):
        differs = (column[donor] != code) & (column[donor] >= 0)
        bounds[donor] = np.int16(bounds[donor] + (unit if differs else np.int16(0)))


@compiled
def _add_differences(bounds: Ints, column: Ints, value: np.int16) -> None:
    for donor in range(len(bounds)):
        other = column[donor]
        difference = np.int16(max(other, value) - min(other, value))
        bounds[donor] = np.int16(bounds[donor] + (difference if other >= 0 else np.int16(0)))


@compiled
def _search(
    recipients: Floats, coarse: Ints, donors: Floats, columns: Ints, nominal: Flags, units: Floats
) -> tuple[Floats, Ints, Ints]:
    distances, counts = np.empty(len(recipients)), np.empty(len(recipients), np.int64)
    found = [np.int64(0) for _ in range(0)]
    bounds, least = np.empty(columns.shape[1], np.int16), np.empty(columns.shape[1] // _TILE, np.int16)
    tiles = bounds.reshape(-1, _TILE)
    candidates, exact = np.empty(len(donors), np.int64), np.empty(len(donors))
    for row in range(len(recipients)):
        bounds[:] = 0
        answered, rounding = 0.0, 1.0
        for variable in range(len(units)):
            value = coarse[row, variable]
            if value < 0:
                continue
            answered += units[variable]
            if nominal[variable]:
                _add_mismatches(bounds, columns[variable], value, np.int16(units[variable]))
            else:
                _add_differences(bounds, columns[variable], value)
                rounding += 1
        bounds[len(donors) :] = 32767
        for tile in range(len(tiles)):
            smallest = np.int16(32767)
            for place in range(_TILE):
                smallest = min(smallest, tiles[tile, place])
            least[tile] = smallest
        tile = int(least.argmin())
        best = _distance(recipients[row], donors[tile * _TILE + tiles[tile].argmin()], units)
        # A donor's gaps only shrink the divisor, so its bound over `answered` is at most its distance.
        limit, count = int(best * answered + rounding), 0
        for tile in range(len(tiles)):
            if least[tile] > limit:
                continue
            for place in range(_TILE):
                if tiles[tile, place] <= limit:
                    candidates[count] = tile * _TILE + place
                    exact[count] = _distance(recipients[row], donors[candidates[count]], units)
                    best = min(best, exact[count])
                    limit, count = int(best * answered + rounding), count + 1
        before = len(found)
        for candidate in range(count):
            if exact[candidate] <= best + TIE:
                found.append(candidates[candidate])
        distances[row], counts[row] = best, len(found) - before
    return distances, counts, np.array(found)
