"""Codes such as -9, 99 and 9999999 among a variable's real values, found from the shape of the values.

A value is suspect for where it lies: beyond a gap that the tail before it cannot explain, in a heap, or below
zero on its own. Looking like a code, or having a label, only lowers the evidence that it takes.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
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
    tally = Tally(
        numbers, counts, np.isin(numbers, list(labelled)) if labelled else np.zeros(len(numbers), bool)
    )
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
    found, code_like, marked = 0, True, True
    for count in range(1, min(MAX_CODES, len(tally) - 2) + 1):
        code_like = code_like and _looks_like_a_code(last[-count])
        marked = marked and (_looks_like_a_code(last[-count]) or tally.labelled[-count])
        if marked or last[-count] >= 3 * last[-count - 1]:
            are_off = _code_like_are_off if code_like else _labelled_are_off if marked else _plain_are_off
            found = count if are_off(Gap(tally[:-count], tally[-count:])) else found
    return last[len(last) - found :]


@dataclass(frozen=True)
class Gap:
    """A variable's highest values, `far`, and the others below them."""

    body: Tally
    far: Tally

    @property
    def top(self) -> float:
        return float(self.body.values[-1])

    @property
    def first(self) -> float:
        return float(self.far.values[0])

    @property
    def ratio(self) -> float:
        return self.first / self.top

    @property
    def rows(self) -> int:
        return int(self.far.counts.sum())

    @cached_property
    def skipped(self) -> float:
        """The whole numbers left out, if the body runs up to its top with none left out."""
        is_run = self.top % 1 == 0 and bool((np.diff(self.body.values[-5:]) == 1).all())
        return self.first - self.top - 1 if is_run else 0

    @property
    def ends_a_scale(self) -> bool:
        """A tail thins out before it ends; a scale ends with many rows."""
        return self.skipped > 0 and self.body.counts[-1] >= max(30, 0.4 * self.body.counts[-2])

    @property
    def steps(self) -> float:
        """Its width in the body's last steps, on a log scale. Round sums, or 1, 4, 12 and 52, have wide steps."""
        last = self.body.values[self.body.values > 0][-4:]
        return log(self.ratio) * (len(last) - 1) / log(self.top / last[0]) if len(last) > 1 else 0

    @property
    def log_chance_in_a_run(self) -> float:
        """That all these rows miss the skipped numbers, if those were as likely as the far ones."""
        return self.rows * log(len(self.far) / (len(self.far) + self.skipped))

    @property
    def log_chance_in_a_tail(self) -> float:
        """That so many rows lie beyond such a gap in a Pareto tail: -a rows log(ratio), with Hill's index a."""
        highest = self.body[-TAIL_ROWS:]
        tail = np.repeat(highest.values, np.minimum(highest.counts, TAIL_ROWS))[-TAIL_ROWS:]
        tail = tail[tail > 0]
        return -self.rows * log(self.ratio) / max(np.log(tail / tail[0]).mean(), 1 / MAX_TAIL_INDEX)


def _code_like_are_off(gap: Gap) -> bool:
    digits = _digits(gap.first)
    if gap.far.labelled.all() and (gap.skipped or (len(digits) > 1 and gap.ratio > 1.05)):
        return True
    days_a_week = gap.far.values[-1] == 7 and gap.skipped == 1  # Few do a thing on just six.
    if gap.skipped and not days_a_week and (gap.ratio > 2 or digits[0] in "789"):
        expected_rows = gap.skipped * gap.body.counts[-5:].mean()
        if gap.ends_a_scale or (expected_rows >= 10 and gap.log_chance_in_a_run < log(0.005)):
            return True
    if gap.ratio > 2 and len(digits) > 1:
        # Each further digit makes a chance likeness ten times rarer.
        return set(digits) == {"9"} or gap.log_chance_in_a_tail + log(0.1) * (len(digits) - 1) < log(1e-4)
    apart = gap.first >= 96 or (gap.top % 1 > 0 and gap.ratio > 1.3)
    return (
        apart and len(gap.body) >= 10 and not _is_price_like(gap.body) and _is_heap(gap.far, gap.body[-10:])
    )


def _labelled_are_off(gap: Gap) -> bool:
    is_wide = gap.steps > 3 and gap.ratio >= 1.5
    return len(gap.far) < min(4, len(gap.body)) and ((gap.skipped > 0 and gap.steps > 0) or is_wide)


def _plain_are_off(gap: Gap) -> bool:
    """One wild value is a slip or a true outlier, and no code."""
    if gap.ends_a_scale and len(gap.body) > 3:
        return len(gap.far) <= 4 and (gap.rows > len(gap.far) or gap.ratio < 1000)
    repeated = gap.far.counts.min() > 1 and gap.rows >= 2.5 * len(gap.far)
    return repeated and len(gap.body) > 6 and gap.steps > 4 and gap.log_chance_in_a_tail < 2 * BY_CHANCE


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
    if len(sizes) == 1 and zero > max(5, 0.04 * rest.counts.sum()):
        return False  # A count with the code -1 is far commoner.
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
