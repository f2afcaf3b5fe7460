"""Trim one sample's weights to a stated design effect, keeping their totals on the margins."""

import numpy as np

from svyblend.core.adjustments import OWN_COLUMNS, Adjustment
from svyblend.core.ledger import Weights
from svyblend.core.samples import Samples
from svyblend.core.stage import Outputs, Tables, Weigher, WeightingStage
from svyblend.core.tables import NONPROBABILITY, PROBABILITY
from svyblend.core.tables.frames import measure_values, measures
from svyblend.errors import InputError, Problem
from svyblend.methods.arrays import Floats
from svyblend.methods.calibration import NotConverged
from svyblend.methods.raking import Raker, Rules
from svyblend.methods.weighted import design_effect
from svyblend.stages.rake import margins_of
from svyblend.study.stages import TrimmingSettings

CAP_PRECISION = 1e-5


class Trim(WeightingStage[TrimmingSettings]):
    """The cap is the highest at which Kish's n Σw² / (Σw)² is within the limit. Replicates hold that cap."""

    name = "trim"
    source = PROBABILITY
    inputs = ("respondents", "margins", "targets")

    def __init__(self, settings: TrimmingSettings, study_seed: int) -> None:
        super().__init__(settings, study_seed)
        source = self.source
        self._summary = f"trimming_{source}"
        self.held = (self._summary,)
        self.adjustments = (Adjustment("trim", source, "Trimming", f"trimmed_{source}", OWN_COLUMNS[source]),)

    def choose(self, tables: Tables) -> Outputs:
        start = self.weights_so_far(tables).own(self.source)
        ones, trimmed, limit = np.ones(len(start)), start, self.settings.design_effect
        # Below `low` the margins cannot be met, or the limit is already; at `high` it is not yet.
        low, high, cap = 1.0, start.max() / start.mean(), np.inf
        least = design_effect(start)
        while design_effect(start) > limit and high - low > CAP_PRECISION * high:
            middle = (low + high) / 2
            try:
                found = _keeping_totals(self._raker(tables, middle), start, ones)
            except NotConverged:
                low = middle
                continue
            least = min(least, design_effect(found))
            if design_effect(found) > limit:
                high = middle
            else:
                low, cap, trimmed = middle, middle, found
        if least > limit:
            message = f"Trimming cannot bring the design effect below {least:.3g} while the margins hold."
            hint = "Raise [trim] design_effect, merge small levels, or drop a margin."
            raise InputError(Problem("trim-out-of-reach", message, hint, self.source))
        summary = measures(
            design_effect_before=design_effect(start),
            design_effect=design_effect(trimmed),
            **({"cap": cap} if np.isfinite(cap) else {}),
            rows_trimmed=(trimmed >= cap * trimmed.mean() * (1 - 1e-9)).sum(),
        )
        return {self._summary: summary}

    def weigher(self, tables: Tables) -> Weigher:
        cap = measure_values(tables[self._summary]).get("cap")
        raker, rows = self._raker(tables, cap), Samples.of(tables)[self.source].rows

        def weigh(weights: Weights, notes: Outputs | None) -> Weights:
            own = _keeping_totals(raker, weights.own(self.source), weights.factors[rows])
            return weights.with_own(self.source, own)

        return weigh if cap else lambda weights, notes: weights

    def _raker(self, tables: Tables, cap: float | None) -> Raker:
        sample = Samples.of(tables)[self.source]
        return Raker(margins_of(tables, sample.rows), Rules(cap, self.settings.floor), len(sample))


class TrimOptIn(Trim):
    name = "trim_opt_in"
    source = NONPROBABILITY


def _keeping_totals(raker: Raker, start: Floats, factors: Floats) -> Floats:
    parts = [np.bincount(each.codes + 1, start, len(each.totals) + 1)[1:] for each in raker.margins]
    totals = [part * (start.sum() / part.sum()) for part in parts if part.any()]
    return raker.aiming_at(np.concatenate(totals) if totals else None)(start, factors)
