"""Rake the probability sample to the population's margins."""

from dataclasses import replace

import numpy as np

from svyblend.core.stage import Outputs, Tables, Weigher, WeightingStage, Weights
from svyblend.core.variables import keyed, level_codes, probability_count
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

    def weigher(self, tables: Tables) -> Weigher:
        count, settings = probability_count(tables), self.settings
        base = tables["respondents"]["base_weight"].to_numpy(np.float64)[:count]
        rules = Rules(settings.cap, settings.floor, settings.distance, settings.bounds)
        raker = Raker(margins_of(tables, slice(count)), rules, count)

        def weigh(weights: Weights, notes: Outputs | None) -> Weights:
            factors = weights.factors[:count]
            return replace(weights, raked=raker(base * factors, factors))

        return weigh

    def tabulate(self, tables: Tables, weights: Weights) -> Outputs:
        return {"raked_weights": keyed(tables, slice(len(weights.raked)), raked_weight=weights.raked)}
