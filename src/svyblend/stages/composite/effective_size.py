"""Mulrow et al.'s composite: the samples count in proportion to their effective sizes."""

from dataclasses import replace

from svyblend.core.ledger import Weights
from svyblend.core.stage import Outputs, Tables, Weigher
from svyblend.methods.raking import Raker
from svyblend.stages.composite.base import CompositeStage, blend_notes, effective_size_share, mix
from svyblend.stages.rake import margins_of
from svyblend.study.composite import EffectiveSizeSettings


class EffectiveSizeComposite(CompositeStage[EffectiveSizeSettings]):
    def weigher(self, tables: Tables) -> Weigher:
        given, calibrated = self.settings.probability_share, self.settings.calibrate or self.rules.bounded
        raker = Raker(margins_of(tables), self.rules, len(tables["respondents"])) if calibrated else None

        def weigh(weights: Weights, notes: Outputs | None) -> Weights:
            share = effective_size_share(weights) if given is None else given
            blend = mix(weights, share)
            if raker:
                blend = raker.aiming_at(weights.margin_totals)(blend, weights.factors)
            weights = replace(weights, final=blend)
            if notes is not None:
                notes |= blend_notes(weights, share, meets_margins=calibrated)
            return weights

        return weigh
