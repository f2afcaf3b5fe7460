"""Codes such as -9, 99 and 9999999 among a variable's real values, found from the shape of the values.

A value is suspect for where it lies: beyond a gap that the tail before it cannot explain, in a heap, or below
zero on its own. Looking like a code, or having a label, only lowers the evidence that it takes.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from math import lgamma, log

import numpy as np

from svyblend.methods.arrays import Floats, Ints

MAX_CODES = 9
TAIL_ROWS, MAX_TAIL_INDEX = 20, 5.0
BY_CHANCE = log(1e-5)
_CODE_LIKE = re.compile(r"[789]|9[6-9]|9{2,}\d|55|66|77|88|([1-8])\1{2,}|(7{3,}|8{3,})\d|9+\.9+")


@dataclass(frozen=True)
class Tally:
    """Distinct values in rising order."""

    values: Floats
    counts: Ints
    labelled: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, which: slice | np.ndarray) -> "Tally":
        return Tally(self.values[which], self.counts[which], self.labelled[which])

    def mirrored(self) -> "Tally":
        return Tally(-self.values[::-1], self.counts[::-1], self.labelled[::-1])

    def rows_in(self, low: float, high: float) -> int:
        return int(self.counts[slice(*np.searchsorted(self.values, [low, high]))].sum())


def off_scale(values: Floats, labelled: Collection[float] = ()) -> Floats:
    """The distinct values that seem to be codes. `labelled` are those that have a word for a label."""
    numbers, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(numbers) < 3:
        return np.empty(0)
    tally = Tally(numbers, counts, np.isin(numbers, list(labelled)) if labelled else counts < 0)
    codes = _beyond_the_top(tally[np.searchsorted(numbers, 0) :])
    rest = tally[: len(tally) - len(codes)]
    if negatives := int(np.searchsorted(numbers, 0)):
        far = len(_beyond_the_top(rest[rest.values <= 0].mirrored()))
        all_codes = far < negatives and _only_codes_are_negative(rest[far:negatives], rest[negatives:])
        codes += numbers[: negatives if all_codes else far].tolist()
    elif len(rest) > 10 and numbers[0] <= 9 and numbers[1] > 10 * (rest.values[-1] - numbers[1]):
        codes.append(numbers[0])  # A year of birth of 0.
    return np.unique(codes + _heaps_within(rest)) if len(rest) > 30 else np.unique(codes)


def _digits(value: float) -> str:
    return f"{abs(value):.15g}"


def _looks_like_a_code(value: float) -> bool:
    return bool(_CODE_LIKE.fullmatch(_digits(value)))


def _beyond_the_top(tally: Tally) -> list[float]:
    """The highest values, if they are off the scale of the others. None is negative."""
    last = tally.values[-MAX_CODES - 1 :].tolist()
    found, suspect = 0, True
    for count in range(1, min(MAX_CODES, len(tally) - 2) + 1):
        suspect = suspect and (_looks_like_a_code(last[-count]) or tally.labelled[-count])
        if suspect or last[-count] >= 3 * last[-count - 1]:
            found = count if _is_off(tally[:-count], tally[-count:], suspect) else found
    return last[len(last) - found :]


def _is_off(body: Tally, far: Tally, suspect: bool) -> bool:
    top, first, rows = float(body.values[-1]), float(far.values[0]), int(far.counts.sum())
    ratio, digits = first / top, _digits(first)
    # Whole numbers that run up to the top with none left out.
    is_run = top % 1 == 0 and bool((np.diff(body.values[-5:]) == 1).all())
    skipped = first - top - 1 if is_run else 0
    # A tail thins out before it ends; a scale ends with many rows.
    ends_abruptly = is_run and body.counts[-1] >= max(30, 0.4 * body.counts[-2])
    if suspect and all(map(_looks_like_a_code, far.values)):
        if far.labelled.all() and (skipped or (len(digits) > 1 and ratio > 1.05)):
            return True
        # Few people do a thing on just six days a week.
        if skipped and not (far.values[-1] == 7 and skipped == 1) and (ratio > 2 or digits[0] in "789"):
            odd_gap = rows * log(len(far) / (len(far) + skipped)) < log(0.005)
            if ends_abruptly or (odd_gap and skipped * body.counts[-5:].mean() >= 10):
                return True
        if ratio > 2 and len(digits) > 1:
            return set(digits) == {"9"} or _log_tail(body, ratio, rows) - log(10) * (len(digits) - 1) < -9
        apart = first >= 96 or (top % 1 > 0 and ratio > 1.3)
        return apart and len(body) >= 10 and not _is_price_like(body) and _is_heap(far, body[-10:])
    positive = body.values[body.values > 0][-4:]
    if len(positive) < 2:
        return False
    # Answers such as 1, 4, 12 and 52 times a year, or round sums, are far apart throughout.
    steps = log(ratio) / (log(top / positive[0]) / (len(positive) - 1))
    if suspect:
        return len(far) < min(4, len(body)) and (skipped > 0 or (steps > 3 and ratio >= 1.5))
    if ends_abruptly and len(body) > 3:
        return len(far) <= 4 and (rows > len(far) or first < 1000 * top)
    return (
        len(body) > 6
        and steps > 4
        and rows >= 2.5 * len(far)
        and _log_tail(body, ratio, rows) < 2 * BY_CHANCE
    )


def _log_tail(body: Tally, ratio: float, rows: int) -> float:
    """The log of the chance that so many rows lie beyond such a gap in a Pareto tail: -a rows log(ratio).

    The tail index a is Hill's estimate from the highest rows before the gap.
    """
    highest = body[-TAIL_ROWS:]
    tail = np.repeat(highest.values, np.minimum(highest.counts, TAIL_ROWS))[-TAIL_ROWS:]
    tail = tail[tail > 0]
    spread = np.log(tail / tail[0]).mean()
    return -rows * log(ratio) / max(spread, 1 / MAX_TAIL_INDEX)


def _is_heap(heap: Tally, near: Tally) -> bool:
    """Whether a value has far more rows than the density around it gives one whole number (Poisson)."""
    value, rows = heap.values[heap.counts.argmax()], int(heap.counts.max())
    span = max(near.values[-1], value) - min(near.values[0], value)
    mean = near.counts.sum() / max(span, 1)
    return rows > 4 * mean and rows * log(mean) - mean - lgamma(rows + 1) < BY_CHANCE


def _is_price_like(tally: Tally) -> bool:
    """Prices and the upper ends of bands end in nines."""
    return bool(np.mean(tally.values % 10 == 9) > 0.3)


def _heaps_within(tally: Tally) -> list[float]:
    """Codes that real values surround: 999999 among incomes, or -9 among incomes and losses."""
    if tally.values[-1] < 9999 or _is_price_like(tally):
        return []
    candidates = [
        *range(-9, 0),
        *(sign * (10.0**power - less) for power in range(5, 12) for less in (1, 2, 3) for sign in (1, -1)),
    ]
    places = np.minimum(np.searchsorted(tally.values, candidates), len(tally) - 1)
    places = places[tally.values[places] == candidates]
    found = []
    for place in places[tally.counts[places] > 1].tolist():
        near = np.setdiff1d(np.arange(max(place - 8, 0), min(place + 9, len(tally))), places)
        near = near[tally.values[near] != 0]
        if len(near) > 1 and _is_heap(tally[place : place + 1], tally[near]):
            found.append(tally.values[place])
    return found


def _only_codes_are_negative(negative: Tally, rest: Tally) -> bool:
    """A few small or code-like values below zero, unless the scale is signed or its tail just crosses zero."""
    if len(negative) > MAX_CODES or len(rest) < 2:
        return False
    sizes, top = negative.mirrored(), float(rest.values[-1])
    depth = float(sizes.values[-1])
    if np.array_equal(sizes.values, rest.values[rest.values > 0]):
        return False
    small = (sizes.values <= 9) & (sizes.values % 1 == 0)
    if not (small | np.array(list(map(_looks_like_a_code, sizes.values)))).all():
        # Any other value must be a heap, and have no counterpart above zero.
        heaps = len(sizes) <= 2 and sizes.counts.min() >= 10 and not (sizes.values % 1).any()
        return heaps and len(rest) > 4 and not np.isin(sizes.values, rest.values).any() and depth > top
    if top < 4 * depth and rest.values[0] <= 1 and _continues_below_zero(sizes, rest):
        return False
    if negative.labelled.any() or (top in (10, 100) and rest.counts[-1] >= max(10, rest.counts.sum() / 50)):
        return True
    return not (_fades_point_by_point(sizes, rest) or _fades_slowly(sizes, rest))


def _continues_below_zero(sizes: Tally, rest: Tally) -> bool:
    """Whether the points below zero are those of a signed scale. With few rows, some go unused."""
    depth = sizes.values[-1]
    if depth == len(sizes):
        return rest.values[0] == 0 or rest.values[-1] <= depth + 1
    if len(sizes) > max(3, depth / 2) and rest.values[0] == 0:
        return True
    gaps = np.diff(sizes.values, prepend=0) - 1
    beyond = sizes[int(gaps.argmax()) :]
    by_chance = beyond.counts.sum() * log(len(beyond) / (len(beyond) + gaps.max())) > log(0.001)
    return by_chance and bool(((sizes.values > 1) & (sizes.values < 7)).any())


def _fades_point_by_point(sizes: Tally, rest: Tally) -> bool:
    """As a difference of two counts does, with no cliff at zero and no heap below it."""
    if sizes.values[-1] > 9 or rest.counts[-1] > max(5, rest.counts.sum() / 50):
        return False
    one, zero = rest.rows_in(1, 2), rest.rows_in(0, 1)
    counts = np.array(
        [zero, *(sizes.rows_in(size, size + 1) for size in range(1, int(sizes.values[-1]) + 1))]
    )
    falls = (np.diff(counts) <= 2 * np.sqrt(counts[:-1] + 1)).all() and zero > 0
    if zero > one:
        return bool(falls and len(sizes) > 1 and 3 * counts[1] >= zero)
    return bool(falls and zero * zero / one / 8 - 2 <= counts[1] <= 1.3 * zero * zero / one + 3)


def _fades_slowly(sizes: Tally, rest: Tally) -> bool:
    """As the thin tail of a wide distribution does."""
    depth, top = sizes.values[-1], rest.values[-1]
    if len(rest) <= 12 or depth > top / 3 or rest.values[0] > 10 * depth:
        return False
    width = max(depth, top / 12)
    nearest, next_nearest = rest.rows_in(0, width), rest.rows_in(width, 2 * width)
    thin = next_nearest > 0 and nearest <= min(next_nearest + 3, 0.15 * rest.counts.sum())
    return thin and sizes.counts.sum() <= nearest + 2 and sizes.counts.max() <= 3 + 2 * nearest / width
