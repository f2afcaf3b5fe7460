"""Finding the groups that one sample did not ask a question, and the questions that are recodes of others."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from svyblend.methods.arrays import Flags, Floats, Ints, compiled

SKIPPED, PARTLY_SKIPPED = 0.1, 0.75
"""A group's answers over those due. Beside a skipped level, one that is partly skipped straddles the filter."""


class Filter(NamedTuple):
    """A variable by which a question may have been routed."""

    values: np.ndarray
    """Codes with -1, or numbers with NaN."""
    levels: int
    """0 for a number."""
    min_due: float
    """The fewest answers, due in one sample and given in the other, whose absence is not chance."""


class Skip(NamedTuple):
    sample: int
    filter: int
    levels: Ints
    asked_range: tuple[float, float]
    """For a number, which has no levels."""

    def rows(self, values: np.ndarray) -> Flags:
        if len(self.levels):
            return np.isin(values, self.levels)
        return (values < self.asked_range[0]) | (values > self.asked_range[1])


def clearest_skip(answered: Flags, used: Flags, second: Flags, filters: Sequence[Filter]) -> Skip | None:
    """The filter that explains the most answers that one sample lacks and the other has, among the rows `used`.

    A group's due is its rows times the other sample's rate of answers there, scaled by the ratio of the samples'
    overall rates. So a question that a random half was asked is skipped by no group.
    """
    states, best, most = np.where(used, 2 * second + answered, 4).astype(np.int8), None, 0.0
    totals = np.bincount(states, minlength=5)[:4].reshape(2, 2)
    rates = totals[:, 1] / np.maximum(totals.sum(axis=1), 1)
    if not rates.all():
        return None
    for index, (values, levels, min_due) in enumerate(filters):
        counts = _cross(values, levels, states) if levels else None
        for sample in (0, 1):
            ends = (-np.inf, np.inf)
            if not levels:
                asked = values[states == 2 * sample + 1]
                ends = np.fmin.reduce(asked, initial=np.nan), np.fmax.reduce(asked, initial=np.nan)
                counts = _cross(((values < ends[0]) | (values > ends[1])).astype(np.int8) - 1, 1, states)
            assert counts is not None
            own, other = counts[:, sample], counts[:, 1 - sample]
            dues = own.sum(axis=1) * other[:, 1] / np.maximum(other.sum(axis=1), 1)
            fair = dues * min(rates[sample] / rates[1 - sample], 1)
            skipped = (own[:, 1] <= SKIPPED * fair) & (fair > 0)
            if (
                not (skipped & (np.minimum(fair, other[:, 1]) >= min_due)).any()
                or (lacking := (dues - own[:, 1])[skipped].sum()) <= most
            ):
                continue
            rest = own[~skipped, 1].sum() / (dues[~skipped].sum() or 1)
            skipped |= (own[:, 1] < PARTLY_SKIPPED * rest * dues) & (rest * dues >= min_due)
            # Of two filters that explain as much, the earlier stays.
            best, most = Skip(sample, index, np.flatnonzero(skipped & bool(levels)), ends), 1.02 * lacking
    return best


@compiled
def _cross(codes: Ints, levels: int, states: Ints) -> Floats:
    """Rows by level, sample and whether they answered."""
    counts = np.zeros((levels + 1, 5))
    for row in range(len(codes)):
        counts[codes[row] + 1, states[row]] += 1
    return counts[1:, :4].copy().reshape(levels, 2, 2)


@compiled
def recode_parents(codes: Ints, fixed: int) -> Ints:
    """For each row of codes, the first earlier row that decides it and is no recode itself; else -1.

    The first `fixed` rows are never recodes.
    """
    parents, meanings = np.full(len(codes), -1), np.empty(129, np.int64)
    for child in range(fixed, len(codes)):
        for parent in range(child):
            if parents[parent] >= 0:
                continue
            meanings[:] = -2
            for row in range(codes.shape[1]):
                level = codes[parent, row] + 1
                if meanings[level] == -2:
                    meanings[level] = codes[child, row]
                elif meanings[level] != codes[child, row]:
                    break
            else:
                parents[child] = parent
                break
    return parents
