"""What the area model knows of the respondents and of the population's cells."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from svyblend.methods.arrays import Flags, Floats, Ints
from svyblend.methods.cell_tables import collapse


@dataclass(frozen=True)
class Factor:
    """A variable with levels, coded from 0 with no gaps."""

    name: str
    codes: Ints
    size: int


def crossing(factors: Sequence[Factor]) -> Factor:
    """The combinations of levels that occur, numbered in the order of the factors' levels."""
    codes, size = factors[0].codes, factors[0].size
    if len(factors) > 1:
        codes, examples = collapse([factor.codes for factor in factors], len(codes))
        size = len(examples)
    return Factor(":".join(factor.name for factor in factors), codes, size)


@dataclass(frozen=True)
class Layout:
    """Factors run over the *units*: the respondents, and after them the cells."""

    by: Sequence[Factor]
    groups: Factor
    """The crossing of `by`: what is estimated."""
    variables: Sequence[Factor]
    predictors: dict[str, Floats]
    """Named sets of numbers that describe the areas, each areas × numbers. A set's slopes share a variance."""
    vendors: Ints
    """For each respondent: its vendor, from 0, or -1 in the probability sample."""
    clusters: Ints
    """For each respondent: its PSU, or a number of its own."""
    weights: Floats
    """For each respondent: its weight in its own sample."""
    totals: Floats
    """For each cell: its population."""

    @property
    def count(self) -> int:
        return len(self.weights)

    @property
    def areas(self) -> Factor:
        """The factor of `by` with the most levels."""
        return max(self.by, key=lambda factor: factor.size)

    def among(self, kept: Flags) -> "Layout":
        """With only these respondents. Vendors that are left keep their order, and close up their numbers."""
        if kept.all():
            return self
        units = np.concatenate([kept, np.ones(len(self.totals), bool)])
        by, (groups,), variables = (
            [replace(factor, codes=factor.codes[units]) for factor in factors]
            for factors in (self.by, [self.groups], self.variables)
        )
        vendors = np.unique(np.append(self.vendors[kept], -1), return_inverse=True)[1][:-1] - 1
        clusters, weights = self.clusters[kept], self.weights[kept]
        return Layout(by, groups, variables, self.predictors, vendors, clusters, weights, self.totals)

    def without(self, name: str) -> "Layout":
        """A question cannot be its own predictor."""
        return replace(self, variables=[factor for factor in self.variables if factor.name != name])

    def group_totals(self, cells: Floats) -> Floats:
        return np.bincount(self.groups.codes[self.count :], cells, self.groups.size).astype(float)


def divide(numerators: np.ndarray, denominators: np.ndarray) -> Floats:
    """0 where the denominator is 0."""
    return numerators / np.where(denominators == 0, np.inf, denominators)
