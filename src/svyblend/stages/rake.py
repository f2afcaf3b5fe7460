"""Rake the probability sample to the population's margins."""

from dataclasses import replace

import numpy as np

from svyblend.core.adjustments import RAKE
from svyblend.core.ledger import Weights
from svyblend.core.samples import Samples
from svyblend.core.stage import Outputs, Tables, Weigher, WeightingStage
from svyblend.core.variables import level_codes
from svyblend.methods.raking import Margin, Raker, Rules
from svyblend.study.stages import RakeSettings


def margins_of(tables: Tables, rows: slice = slice(None)) -> list[Margin]:
    targets = tables["targets"]
    names, levels, totals = (targets[column].to_numpy() for column in ("margin", "level", "total"))
    margins = []
    for name in dict.fromkeys(names):
        own = names == name
        codes = level_codes(tables["margins"][name], levels[own])[rows]
        margins.append(Margin(name, levels[own].tolist(), totals[own].astype(np.float64), codes))
    return margins


class Rake(WeightingStage[RakeSettings]):
    name = "rake"
    inputs = ("respondents", "margins", "targets")
    quick = True
    adjustments = (RAKE,)

    def weigher(self, tables: Tables) -> Weigher:
        sample, settings = Samples.of(tables).probability, self.settings
        rules = Rules(settings.cap, settings.floor, settings.distance, settings.bounds)
        raker = Raker(margins_of(tables, sample.rows), rules, len(sample))

        def weigh(weights: Weights, notes: Outputs | None) -> Weights:
            return replace(weights, raked=raker(weights.raked, weights.probability_factors))

        return weigh
