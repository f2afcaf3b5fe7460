"""Pseudo-weights for an opt-in sample alone: any method's own stages, with the reference as their yardstick."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic import SerializeAsAny

from svyblend.core.adjustments import PSEUDO, RAKE
from svyblend.core.ledger import Weights
from svyblend.core.settings import Settings
from svyblend.core.stage import Outputs, Stage, Tables, Weigher, WeightingStage
from svyblend.core.tables.families.reference import ABOUT_THE_MODEL
from svyblend.methods.cell_tables import interval_totals
from svyblend.stages.pseudo_weights.base import with_model_sizes
from svyblend.stages.reference.stand_ins import beside_stand_ins, choose_stand_ins

FITTED = "reference_fit_"
"""Before the names of the method's tables, so that nothing takes the stand-ins for respondents."""


class AgainstReferenceSettings(Settings):
    stages: dict[str, SerializeAsAny[Settings]]


class AgainstReference(WeightingStage[AgainstReferenceSettings]):
    name = "pseudo_weights"
    adjustments = (PSEUDO,)

    def __init__(self, preparing: Sequence[Stage], method: WeightingStage, study_seed: int) -> None:
        stages = [*preparing, method]
        settings = AgainstReferenceSettings.model_construct(
            stages={each.name: each.settings for each in stages}
        )
        super().__init__(settings, study_seed)
        self._preparing, self._method = preparing, method
        wanted = {name for stage in stages for name in stage.inputs}
        self.inputs = (*sorted(wanted), "reference_cells", "reference_levels", "reference_errors")
        self.held = ("reference_rows", f"{FITTED}*", *ABOUT_THE_MODEL[:2])
        method.follow((RAKE,))

    def compute(self, tables: Tables) -> Outputs:
        return with_model_sizes(super().compute(tables))

    def choose(self, tables: Tables) -> Outputs:
        held = {"reference_rows": choose_stand_ins(tables)}
        stacked, made = beside_stand_ins({**tables, **held}), Outputs()
        for stage in self._preparing:
            made |= stage.run(stacked | made)
        made |= self._method.choose(stacked | made)
        return held | _renamed(made)

    def weigher(self, tables: Tables) -> Weigher:
        fitted = {name.removeprefix(FITTED): tables[name] for name in tables if name.startswith(FITTED)}
        stacked = beside_stand_ins(tables) | fitted
        weigh_stacked, start = self._method.weigher(stacked), self._method.weights_so_far(stacked)
        ends = tables["reference_rows"]["end"].to_numpy()
        masses = interval_totals(tables["reference_cells"]["total"].to_numpy(), ends)

        def weigh(weights: Weights, notes: Outputs | None) -> Weights:
            moved = masses if weights.reference is None else interval_totals(weights.reference, ends)
            made: Outputs | None = None if notes is None else {}
            found = weigh_stacked(start.resampled(np.r_[moved / masses, weights.factors]), made)
            if notes is not None and made is not None:
                notes |= _renamed(made)
            return replace(weights, pseudo=found.pseudo)

        return weigh


def _renamed(made: Outputs) -> Outputs:
    return {name if name in ABOUT_THE_MODEL else FITTED + name: table for name, table in made.items()}
