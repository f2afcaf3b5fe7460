"""Rake a sample to the population's margins."""

from dataclasses import replace

import numpy as np

from svyblend.core.adjustments import RAKE, RAKE_OPT_IN
from svyblend.core.ledger import Weights
from svyblend.core.samples import Sample, Samples
from svyblend.core.stage import Outputs, Tables, Weigher, WeightingStage
from svyblend.core.tables.frames import measure_values
from svyblend.core.variables import level_codes
from svyblend.methods.raking import Margin, Raker, Rules
from svyblend.methods.vanishing import refuse_vanished
from svyblend.study.stages import RakeSettings


def margins_of(tables: Tables, rows: slice = slice(None)) -> list[Margin]:
    targets = tables["targets"]
    names, levels, totals = (targets[column].to_numpy() for column in ("margin", "level", "total"))
    domains, margins = np.asarray(targets.get("domain", np.zeros(len(targets), bool))), []
    for name in dict.fromkeys(names):
        own = names == name
        codes = level_codes(tables["margins"][name], levels[own])[rows]
        margins.append(
            Margin(name, levels[own].tolist(), totals[own].astype(np.float64), codes, domains[own][0])
        )
    return margins


class Rake(WeightingStage[RakeSettings]):
    name = "rake"
    inputs: tuple[str, ...] = ("respondents", "margins", "targets")
    quick = True
    adjustments = (RAKE,)

    def weigher(self, tables: Tables) -> Weigher:
        raker = self._raker(tables, Samples.of(tables).probability)

        def weigh(weights: Weights, notes: Outputs | None) -> Weights:
            raked = raker.aiming_at(weights.margin_totals)(weights.raked, weights.probability_factors)
            if self._guards(weights):
                refuse_vanished(raker.margins, weights.raked, raked)
            return replace(weights, raked=raked)

        return weigh

    def _guards(self, weights: Weights) -> bool:
        """Against vanishing weights. To clip some at zero is the linear distance's way."""
        return weights.replicate is None and self.settings.distance != "linear"

    def _raker(self, tables: Tables, sample: Sample) -> Raker:
        settings = self.settings
        rules = Rules(settings.cap, settings.floor, settings.distance, settings.bounds)
        return Raker(margins_of(tables, sample.rows), rules, len(sample))


class RakeOptIn(Rake):
    """For an opt-in sample alone. Its pseudo-weights, or ones, are first scaled to the population."""

    inputs = (*Rake.inputs, "reference_summary")
    quick = False
    adjustments = (RAKE_OPT_IN,)

    def preflight(self, tables: Tables) -> None:
        self.weigher(tables)(Weights.unadjusted(tables), None)

    def weigher(self, tables: Tables) -> Weigher:
        raker = self._raker(tables, Samples.of(tables).opt_in)
        population = raker.population or measure_values(tables["reference_summary"])["population"]

        def weigh(weights: Weights, notes: Outputs | None) -> Weights:
            start = weights.pseudo * (population / weights.pseudo.sum())
            raked = raker.aiming_at(weights.margin_totals)(start, weights.opt_in_factors)
            if self._guards(weights):
                refuse_vanished(raker.margins, start, raked)
            return replace(weights, pseudo=raked)

        return weigh
