"""The weights so far, and the ordered ledger of the adjustments that made them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from svyblend.core.adjustments import Adjustment
from svyblend.core.samples import Samples
from svyblend.core.tables import PROBABILITY
from svyblend.errors import CheckError, Problem
from svyblend.methods.arrays import Floats


def _none_yet() -> Floats:
    return np.empty(0)


@dataclass(frozen=True)
class Weights:
    """The weights so far, for the full sample or one replicate. Each includes its row's factor.

    A row with factor 2 stands for two copies of itself, so effective sizes and caps need the factors apart.
    """

    samples: Samples
    factors: Floats
    """For all rows."""
    raked: Floats
    """The probability sample's own weights: the base weights, after every adjustment so far."""
    pseudo: Floats
    """The opt-in sample's own weights: ones, after every adjustment so far."""
    represented: Floats = field(default_factory=_none_yet)
    """For the probability rows: 1 where the pseudo-weights stand for the row, else 0."""
    final: Floats = field(default_factory=_none_yet)
    """The delivered weights, for all rows."""
    replicate: int | None = None
    """The replicate's number, from 0; None for the full sample."""
    reference: Floats | None = None
    """In a replicate, where the reference is a sample: its cells' totals."""
    margin_totals: Floats | None = None
    """And then the totals that take the place of those in `targets`, for `Raker.aiming_at`."""
    drawn_factors: Floats | None = None
    """In a replicate, where the probability file holds everyone drawn: the factors of them all."""

    @classmethod
    def unadjusted(cls, tables: Mapping[str, pd.DataFrame]) -> "Weights":
        samples = Samples.of(tables)
        base = tables["respondents"]["base_weight"].to_numpy(np.float64, copy=True)[samples.probability.rows]
        return cls(samples, np.ones(samples.size), base, np.ones(len(samples.opt_in)))

    @classmethod
    def after(cls, ledger: Sequence[Adjustment], tables: Mapping[str, pd.DataFrame]) -> "Weights":
        """The full sample's weights as these adjustments stored them."""
        weights = cls.unadjusted(tables)
        for source, step in {step.source: step for step in ledger}.items():
            values = tables[step.table_name][step.column_name].to_numpy(np.float64, copy=True)
            if len(values) == weights.samples.size:
                values = values[weights.samples[source].rows]
            weights = weights.with_own(source, values)
        if "coverage" in tables:
            represented = tables["coverage"]["represented"].to_numpy(np.float64, copy=True)
            weights = replace(weights, represented=represented)
        return weights

    def resampled(self, factors: Floats, replicate: int | None = None) -> "Weights":
        """Where a replicate starts, given the unadjusted weights."""
        probability, opt_in = factors[self.samples.probability.rows], factors[self.samples.opt_in.rows]
        raked, pseudo = self.raked * probability, self.pseudo * opt_in
        return replace(self, factors=factors, raked=raked, pseudo=pseudo, replicate=replicate)

    def own(self, source: str) -> Floats:
        return self.raked if source == PROBABILITY else self.pseudo

    def with_own(self, source: str, values: Floats) -> "Weights":
        return replace(self, raked=values) if source == PROBABILITY else replace(self, pseudo=values)

    @property
    def probability_factors(self) -> Floats:
        return self.factors[self.samples.probability.rows]

    @property
    def opt_in_factors(self) -> Floats:
        return self.factors[self.samples.opt_in.rows]

    def require_sound(self) -> None:
        """The invariants of the full sample and of every replicate."""
        for name in ("raked", "pseudo", "final"):
            values = getattr(self, name)
            if len(values) and not (values.min() >= 0 and np.isfinite(values.sum())):
                raise _broken(f"Some {name} weights are negative or not finite.")
        total, population = self.final.sum(), self.own(next(iter(self.samples)).role).sum()
        if len(self.final) and abs(total - population) > 1e-8 * population:
            raise _broken(f"The delivered weights sum to {total:,.6g}, not to {population:,.6g}.")


def _broken(message: str) -> CheckError:
    return CheckError(Problem("invariant-broken", message, "Look for extreme base weights or covariates."))
