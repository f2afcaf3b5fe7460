"""The last weighting step of every design: the delivered weights, and the ledger of how they were made."""

from dataclasses import replace

import numpy as np
import pandas as pd

from svyblend.core.adjustments import OWN_COLUMNS, Adjustment, delivered
from svyblend.core.ledger import Weights
from svyblend.core.stage import Outputs, S, Tables, Weigher, WeightingStage
from svyblend.core.variables import keyed


class Deliver(WeightingStage[S]):
    """One sample's own weights are delivered as they are. A composite blends two samples' instead."""

    name = "deliver"
    inputs: tuple[str, ...] = ("respondents",)

    def weigher(self, tables: Tables) -> Weigher:
        return lambda weights, notes: replace(weights, final=np.concatenate([weights.raked, weights.pseudo]))

    def tabulate(self, tables: Tables, weights: Weights) -> Outputs:
        weights.require_sound()
        samples, own = weights.samples, {}
        for source, column in OWN_COLUMNS.items():
            own[column] = np.full(samples.size, np.nan)
            own[column][samples[source].rows] = weights.own(source)
        base = tables["respondents"]["base_weight"].to_numpy()
        ledger = delivered(self.ledger + self.adjustments, samples.blended)
        return {
            "weights": keyed(tables, slice(None), base_weight=base, **own, weight=weights.final),
            "ledger": pd.DataFrame(ledger, columns=Adjustment._fields, dtype="str"),
        }
