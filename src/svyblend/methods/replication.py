"""Replicate factors for the two samples. The variance is the sum of scale × (replicate − estimate)²."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svyblend.methods.arrays import Flags, Floats, Ints, compiled

SPREAD = 0.6
"""How far a bootstrap factor moves from 1. As in Fay's method it is below 1, so no row is ever dropped."""
MAX_JACKKNIFE_UNITS = 500
OPT_IN_JACKKNIFE_GROUPS = 50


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
    scales: Floats
    degrees_of_freedom: int

    @abstractmethod
    def factors(self, replicate: int) -> Floats:
        """For all rows, the probability sample first. They depend on nothing but the replicate's number."""


class Bootstrap(Replication):
    """In each stratum a random half of the PSUs is weighted up, and the other half down."""

    def __init__(self, probability: Clusters, opt_in: Clusters, replicates: int, seed: int) -> None:
        self._psus = np.concatenate([probability.psus, opt_in.psus + len(probability.strata)])
        self._sizes, self._seed = np.concatenate([probability.sizes, opt_in.sizes]), seed
        self.scales = np.full(replicates, 1 / (replicates * SPREAD**2))
        self.degrees_of_freedom = min(probability.degrees_of_freedom, replicates - 1)

    def factors(self, replicate: int) -> Floats:
        uniform = np.random.default_rng([self._seed, replicate]).random(self._sizes.sum())
        return (1 + SPREAD * _half_samples(self._sizes, uniform))[self._psus]


class Jackknife(Replication):
    """Each PSU is left out in turn, and then each random group of opt-in rows."""

    def __init__(self, probability: Clusters, opt_in: Clusters, seed: int) -> None:
        generator = np.random.default_rng(seed)
        probability = probability.grouped(MAX_JACKKNIFE_UNITS, generator)
        opt_in = opt_in.grouped(OPT_IN_JACKKNIFE_GROUPS, generator)
        self._psus = np.concatenate([probability.psus, opt_in.psus + len(probability.strata)])
        self._strata = np.concatenate([probability.strata, opt_in.strata + len(probability.sizes)])
        self._peers = np.bincount(self._strata)[self._strata]
        self._left_out = np.flatnonzero(self._peers > 1)
        self.scales = 1 - 1 / self._peers[self._left_out]
        self.degrees_of_freedom = probability.degrees_of_freedom

    def factors(self, replicate: int) -> Floats:
        psu = self._left_out[replicate]
        kept: Flags = self._strata == self._strata[psu]
        by_psu = np.where(kept, self._peers[psu] / (self._peers[psu] - 1), 1.0)
        by_psu[psu] = 0
        return by_psu[self._psus]


class Supplied(Replication):
    """The probability sample's own factors, beside opt-in factors whose variance fits the same scales."""

    def __init__(self, factors: Floats, scales: Floats, opt_in: Clusters, seed: int) -> None:
        self._factors, self.scales, self._opt_in, self._seed = factors, scales, opt_in, seed
        self.degrees_of_freedom = len(scales) - 1

    def factors(self, replicate: int) -> Floats:
        shape = self.scales.sum()
        drawn = np.random.default_rng([self._seed, replicate]).gamma(shape, 1 / shape, len(self._opt_in.psus))
        return np.concatenate([self._factors[:, replicate], drawn])


@compiled
def _half_samples(sizes: Ints, uniform: Floats) -> Floats:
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
