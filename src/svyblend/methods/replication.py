"""Replicate factors for a list of independent designs. The variance is the sum of scale × (replicate − estimate)²."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svyblend.methods.arrays import Flags, Floats, Ints, compiled

SPREAD = 0.6
"""How far a bootstrap factor moves from 1. As in Fay's method it is below 1, so no row is ever dropped."""
MAX_JACKKNIFE_UNITS = 500
LATER_JACKKNIFE_UNITS = 50
"""For each design after the first."""


@dataclass(frozen=True)
class Clusters:
    """Each row's PSU and each PSU's stratum. The PSUs are numbered stratum by stratum."""

    psus: Ints
    strata: Ints

    @classmethod
    def of(cls, strata: Ints, psus: Ints | None = None) -> "Clusters":
        """PSUs are nested in strata; without any, each row is its own. Only the rows' order sets the numbers."""
        strata = _by_first_appearance(strata)
        within = np.arange(len(strata)) if psus is None else _by_first_appearance(psus)
        keys, numbers = np.unique(strata * (len(strata) + 1) + within, return_inverse=True)
        return cls(numbers, keys // (len(strata) + 1))

    @cached_property
    def sizes(self) -> Ints:
        """The number of PSUs in each stratum."""
        return np.bincount(self.strata)

    @property
    def degrees_of_freedom(self) -> int:
        return len(self.strata) - len(self.sizes)

    @classmethod
    def side_by_side(cls, designs: Sequence["Clusters"]) -> "Clusters":
        """Independent samples as one, each in strata of its own."""
        psus = np.cumsum([0, *(len(design.strata) for design in designs)])
        strata = np.cumsum([0, *(len(design.sizes) for design in designs)])
        return cls(
            np.concatenate([design.psus + first for design, first in zip(designs, psus, strict=False)]),
            np.concatenate([design.strata + first for design, first in zip(designs, strata, strict=False)]),
        )

    def grouped(self, most: int, generator: np.random.Generator) -> "Clusters":
        """About `most` PSUs at most, by joining PSUs at random within their strata."""
        if len(self.strata) <= most:
            return self
        groups = np.minimum(self.sizes, np.maximum(2, self.sizes * most // len(self.strata)))
        shuffled = np.lexsort((generator.random(len(self.strata)), self.strata))
        joined = np.empty(len(shuffled), np.int64)
        joined[shuffled] = np.arange(len(shuffled)) % groups[self.strata]
        return Clusters.of(self.strata[self.psus], joined[self.psus])


def _by_first_appearance(codes: Ints) -> Ints:
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]


class Replication(ABC):
    """The first design is the yardstick, and gives the degrees of freedom."""

    scales: Floats
    degrees_of_freedom: int

    @abstractmethod
    def factors(self, replicate: int) -> Floats:
        """For each design's rows in turn. They depend on nothing but the replicate's number."""


class Bootstrap(Replication):
    """In each stratum a random half of the PSUs is weighted up, and the other half down."""

    def __init__(self, designs: Sequence[Clusters], replicates: int, seed: int) -> None:
        joined = Clusters.side_by_side(designs)
        self._psus, self._sizes, self._seed = joined.psus, joined.sizes, seed
        self.scales = np.full(replicates, 1 / (replicates * SPREAD**2))
        self.degrees_of_freedom = min(designs[0].degrees_of_freedom, replicates - 1)

    def factors(self, replicate: int) -> Floats:
        uniform = np.random.default_rng([self._seed, replicate]).random(self._sizes.sum())
        return (1 + SPREAD * balanced_signs(self._sizes, uniform))[self._psus]


class Jackknife(Replication):
    """Each PSU is left out in turn. Where they are many, as in an opt-in sample, random groups of them are."""

    def __init__(self, designs: Sequence[Clusters], seed: int) -> None:
        generator = np.random.default_rng(seed)
        designs = [
            design.grouped(LATER_JACKKNIFE_UNITS if place else MAX_JACKKNIFE_UNITS, generator)
            for place, design in enumerate(designs)
        ]
        joined = Clusters.side_by_side(designs)
        self._psus, self._strata = joined.psus, joined.strata
        self._peers = np.bincount(self._strata)[self._strata]
        self._left_out = np.flatnonzero(self._peers > 1)
        self.scales = 1 - 1 / self._peers[self._left_out]
        self.degrees_of_freedom = designs[0].degrees_of_freedom

    def factors(self, replicate: int) -> Floats:
        psu = self._left_out[replicate]
        kept: Flags = self._strata == self._strata[psu]
        by_psu = np.where(kept, self._peers[psu] / (self._peers[psu] - 1), 1.0)
        by_psu[psu] = 0
        return by_psu[self._psus]


class Supplied(Replication):
    """The first design's own factors, beside factors for the other rows whose variance fits the same scales."""

    def __init__(self, factors: Floats, scales: Floats, others: Sequence[Clusters], seed: int) -> None:
        self._factors, self.scales, self._seed = factors, scales, seed
        self._other_rows = sum(len(design.psus) for design in others)
        self.degrees_of_freedom = len(scales) - 1

    def factors(self, replicate: int) -> Floats:
        shape = self.scales.sum()
        drawn = np.random.default_rng([self._seed, replicate]).gamma(shape, 1 / shape, self._other_rows)
        return np.concatenate([self._factors[:, replicate], drawn])


@compiled
def balanced_signs(sizes: Ints, uniform: Floats) -> Floats:
    """Signs with variance 1 that sum to 0 in each stratum. An odd stratum leaves one PSU as it is."""
    signs, first = np.zeros(len(uniform)), 0
    for size in sizes:
        half = size // 2
        ups, downs, height = half, half, np.sqrt(size / max(2 * half, 1))
        for place in range(size):
            drawn = uniform[first + place] * (size - place)
            up = drawn < ups
            down = (drawn < ups + downs) & ~up
            signs[first + place] = height * (np.int64(up) - np.int64(down))
            ups, downs = ups - up, downs - down
        first += size
    return signs
