"""Replicate factors for a list of independent designs. The variance is the sum of scale × (replicate − estimate)²."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from svyblend.methods.arrays import Flags, Floats, Ints, compiled, inlined

SPREAD = 0.6
"""How far a bootstrap factor moves from 1. As in Fay's method it is below 1, so no row is ever dropped."""
MAX_DROP = 0.8
"""The furthest below 1 that a factor goes beside supplied replicates."""
LARGE_STRATUM = 256
"""From this size the halves may differ by chance, which spares a sort. They never differ enough for a factor of 0."""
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
        strata = pd.factorize(strata)[0]
        within = np.arange(len(strata)) if psus is None else pd.factorize(psus)[0]
        numbers, keys = pd.factorize(strata * (len(strata) + 1) + within, sort=True)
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


class Replication(ABC):
    """The first design is the yardstick, and gives the degrees of freedom."""

    scales: Floats
    degrees_of_freedom: int

    @abstractmethod
    def factors(self, replicate: int) -> Floats:
        """For each design's rows in turn. They depend on nothing but the replicate's number."""


class Bootstrap(Replication):
    """In each stratum a random half of the PSUs is weighted up, and the other half down.

    A PSU's half follows from its rows' `labels`. So a respondent or a PSU that returns in a later wave has the
    same factors there, and the two waves' replicates give the covariance of their estimates.
    """

    def __init__(
        self, designs: Sequence[Clusters], replicates: int, seed: int, labels: Ints | None = None
    ) -> None:
        joined = Clusters.side_by_side(designs)
        self._psus, self._sizes, self._seed = joined.psus, joined.sizes, seed
        self._labels = np.arange(len(joined.strata), dtype=np.uint64)
        if labels is not None:
            self._labels[joined.psus] = labels
        self.scales = np.full(replicates, 1 / (replicates * SPREAD**2))
        self.degrees_of_freedom = min(designs[0].degrees_of_freedom, replicates - 1)

    def factors(self, replicate: int) -> Floats:
        uniform = uniform_by_label(self._labels, self._seed, replicate)
        return (1 + SPREAD * balanced_signs(self._sizes, uniform)).take(self._psus)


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
    """The first design's own factors, beside factors for the other rows whose variance fits the same scales.

    Those take two values, and follow the other rows' `labels` as the bootstrap's do. Each replicate carries an
    equal part of their variance, whatever its scale.
    """

    def __init__(
        self, factors: Floats, scales: Floats, degrees_of_freedom: int, labels: Ints, seed: int
    ) -> None:
        self._factors, self.scales, self._labels, self._seed = factors, scales, labels, seed
        self.degrees_of_freedom = degrees_of_freedom

    def factors(self, replicate: int) -> Floats:
        variance = 1 / (len(self.scales) * self.scales[replicate])
        drop = min(np.sqrt(variance), MAX_DROP)
        raised = uniform_by_label(self._labels, self._seed, replicate) < drop**2 / (drop**2 + variance)
        return np.concatenate([self._factors[:, replicate], np.where(raised, 1 + variance / drop, 1 - drop)])


@compiled
def uniform_by_label(labels: Ints, seed: int, replicate: int) -> Floats:
    """A number in [0, 1) for each label, whatever the other labels are."""
    stream, uniform = _mixed(_mixed(np.uint64(seed)) + np.uint64(replicate)), np.empty(len(labels))
    for place in range(len(labels)):
        uniform[place] = np.int64(_mixed(labels[place] ^ stream) >> np.uint64(11)) / 2.0**53
    return uniform


@inlined
def _mixed(bits: np.uint64) -> np.uint64:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@compiled
def balanced_signs(sizes: Ints, uniform: Floats) -> Floats:
    """Signs with variance 1 that sum to 0 in each stratum, up for the PSUs with the greater numbers."""
    signs, first = np.zeros(len(uniform)), 0
    for size in sizes:
        own, own_signs = uniform[first : first + size], signs[first : first + size]
        first += size
        if size >= LARGE_STRATUM:
            ups = np.count_nonzero(own >= 0.5)
            up, down = np.sqrt((size - ups) / ups), -np.sqrt(ups / (size - ups))
            for place in range(size):
                own_signs[place] = up if own[place] >= 0.5 else down
        elif size > 1:
            order, half = np.argsort(own), size // 2
            height = np.sqrt(size / (2 * half))
            for place in range(half):
                own_signs[order[place]], own_signs[order[size - 1 - place]] = -height, height
    return signs
