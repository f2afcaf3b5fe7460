"""The reference's own sampling error, as each replicate feels it."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from svyblend.core.ledger import Weights
from svyblend.core.stage import Tables
from svyblend.core.variables import level_codes
from svyblend.methods.replication import balanced_signs

INPUTS = ("reference_cells", "reference_errors", "reference_margins")
MIN_RATIO = 0.05
"""No cell falls below this part of its total, so that no level's target vanishes."""


class ReferenceResampler:
    """Replicate r moves cell c by Σ_u s_ru e_uc / √(Σ scale), with e from `reference_errors` and random signs s.

    The signs are independent of the samples' factors, so under any scheme of replicates the reference adds
    Σ_u (Σ_c e_uc ∂θ/∂c)² to the variance of θ. The population's size stays fixed.
    """

    def __init__(self, tables: Tables, scale_sum: float, seed: int) -> None:
        errors, targets = tables["reference_errors"], tables["targets"]
        self._totals, self._seed = tables["reference_cells"]["total"].to_numpy(), seed
        units, strata = errors["unit"].to_numpy(), errors["stratum"].to_numpy()
        self._units = int(units.max()) + 1
        self._errors = sparse.csr_array(
            (errors["error"].to_numpy() / np.sqrt(scale_sum), (errors["cell"].to_numpy(), units)),
            (len(self._totals), self._units),
        )
        firsts = np.unique(units, return_index=True)[1]
        self._stratum_sizes = None if strata[0] < 0 else np.bincount(strata[firsts])
        self._targets, self._margins = targets["total"].to_numpy(), []
        for name, column in tables.get("reference_margins", {}).items():
            own = np.flatnonzero(targets["margin"] == name)
            self._margins.append((own, level_codes(column, targets["level"].iloc[own].tolist()) + np.intp(1)))

    def __call__(self, weights: Weights, replicate: int) -> Weights:
        generator = np.random.default_rng([self._seed, replicate, 1])
        if self._stratum_sizes is None:
            signs = generator.integers(0, 2, self._units, np.int8) * 2.0 - 1
        else:
            signs = balanced_signs(self._stratum_sizes, generator.random(self._units))
        cells = np.maximum(self._totals + self._errors @ signs, MIN_RATIO * self._totals)
        cells *= self._totals.sum() / cells.sum()
        targets = self._targets.copy()
        for own, slots in self._margins:
            found = np.bincount(slots, cells, len(own) + 1)[1:]
            targets[own] = found * (targets[own].sum() / found.sum())
        return replace(weights, reference=cells, margin_totals=targets if self._margins else None)
