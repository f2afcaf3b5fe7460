"""Adjust the probability sample's base weights for unknown eligibility, and then for nonresponse."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from svyblend.core.adjustments import Adjustment
from svyblend.core.dispositions import DISPOSITIONS, INELIGIBLE, NONRESPONDENTS, RESPONDENTS
from svyblend.core.ledger import Weights
from svyblend.core.stage import Outputs, Tables, Weigher, WeightingStage
from svyblend.core.tables import PROBABILITY
from svyblend.core.tables.frames import table_of_rows
from svyblend.core.variables import keyed, level_codes
from svyblend.errors import raise_problems
from svyblend.methods.arrays import Floats
from svyblend.methods.response_rates import outcome_rates
from svyblend.stages.response_steps import MISSING, FrameVariable, Step
from svyblend.study.nonresponse import ResponseAdjustment

ELIGIBILITY = Adjustment(
    "eligibility", PROBABILITY, "Unknown eligibility", "eligibility_weights", "eligibility_weight"
)
NONRESPONSE = Adjustment(
    "nonresponse", PROBABILITY, "Nonresponse", "nonresponse_weights", "nonresponse_weight"
)


class Adjuster:
    """Both steps, as a function of the replicate factors of everyone drawn."""

    def __init__(self, tables: Tables, settings: ResponseAdjustment) -> None:
        drawn, answers = tables["drawn"], tables["drawn_variables"]
        self.base = drawn["base_weight"].to_numpy(np.float64)
        self.variables = {name: FrameVariable.of(answers[name]) for name in settings.variables}
        self.dispositions = level_codes(drawn["disposition"], DISPOSITIONS)
        known, ineligible, responded = (
            np.isin(DISPOSITIONS, kinds).take(self.dispositions)
            for kinds in ([*RESPONDENTS, *NONRESPONDENTS, INELIGIBLE], [INELIGIBLE], RESPONDENTS)
        )
        self.eligible = np.flatnonzero(known & ~ineligible)
        self.responded = responded[self.eligible]
        self._respondents, self._weighted = np.flatnonzero(self.responded), settings.weighted_model
        own = settings.eligibility_classes
        first = settings if own is None else settings.model_copy(update={"classes": own, "model": []})
        everyone = np.arange(len(drawn))
        self.eligibility = Step(ELIGIBILITY.step, first, self.variables, everyone, known, responded)
        self.response = Step(
            NONRESPONSE.step, settings, self.variables, self.eligible, self.responded, responded
        )
        raise_problems([*self.eligibility.problems()] or self.response.problems())
        self.eligibility.fit(self.base)
        self.response.fit(self._eligible_weights(np.ones(len(drawn))))

    def __call__(self, factors: Floats) -> tuple[Floats, Floats]:
        """The eligible cases' weights after the first step, and the respondents' after the second."""
        eligible = self._eligible_weights(factors)
        fit_weights = None if self._weighted else factors[self.eligible]
        return eligible, self.response.adjust(eligible, self._respondents, fit_weights)

    def _eligible_weights(self, factors: Floats) -> Floats:
        return self.eligibility.adjust(
            self.base * factors, self.eligible, None if self._weighted else factors
        )


class Nonresponse(WeightingStage[ResponseAdjustment]):
    name = "nonresponse"
    inputs = ("respondents", "drawn", "drawn_variables")
    quick = True
    adjustments = (ELIGIBILITY, NONRESPONSE)

    def weigher(self, tables: Tables) -> Weigher:
        adjuster = Adjuster(tables, self.settings)

        def weigh(weights: Weights, notes: Outputs | None) -> Weights:
            factors = np.ones(len(adjuster.base)) if weights.drawn_factors is None else weights.drawn_factors
            eligible, adjusted = adjuster(factors)
            if notes is not None:
                notes |= _describe(tables, adjuster, eligible, adjusted)
            return replace(weights, raked=adjusted)

        return weigh

    def tabulate(self, tables: Tables, weights: Weights) -> Outputs:
        return {NONRESPONSE.table_name: _stored(tables, NONRESPONSE, weights.raked)}


def _stored(tables: Tables, step: Adjustment, values: Floats) -> pd.DataFrame:
    return keyed(tables, slice(len(values)), **{step.column_name: values})


def _describe(tables: Tables, adjuster: Adjuster, eligible: Floats, adjusted: Floats) -> Outputs:
    counts, totals = (
        np.bincount(adjuster.dispositions, each, len(DISPOSITIONS)) for each in (None, adjuster.base)
    )
    plain, weighted = (
        outcome_rates(**dict(zip(DISPOSITIONS, each, strict=True))) for each in (counts, totals)
    )
    classes = [*adjuster.eligibility.classes(adjuster.base), *adjuster.response.classes(eligible)]
    terms = [*adjuster.eligibility.terms(), *adjuster.response.terms()]
    before = eligible[adjuster.responded]
    factors = adjusted / adjuster.base[adjuster.eligible][adjuster.responded]
    outputs = {
        ELIGIBILITY.table_name: _stored(tables, ELIGIBILITY, before),
        "dispositions": pd.DataFrame({"disposition": DISPOSITIONS, "cases": counts, "weight": totals}),
        "response_rates": pd.DataFrame(
            {"rate": list(plain), "unweighted": list(plain.values()), "weighted": list(weighted.values())}
        ),
        "response_classes": table_of_rows("response_classes", classes),
        "response_model": table_of_rows("response_model", terms),
        "response_balance": table_of_rows("response_balance", list(_balance(adjuster, eligible, adjusted))),
        "response_quality": table_of_rows(
            "response_quality", [("nonresponse_factor", PROBABILITY, factors.max() / np.median(factors))]
        ),
    }
    return {name: table for name, table in outputs.items() if len(table)}


def _balance(adjuster: Adjuster, eligible: Floats, adjusted: Floats) -> Iterator[tuple]:
    """Each frame variable among the eligible cases, and among respondents before and after the adjustment."""
    weights = np.zeros((3, len(eligible)))
    weights[0], weights[1, adjuster.responded] = eligible, eligible[adjuster.responded]
    weights[2, adjuster.responded] = adjusted
    for name, variable in adjuster.variables.items():
        values = variable.values[adjuster.eligible]
        seen = ~np.isnan(values)
        if not variable.levels:
            if count := (seen & adjuster.responded).sum():
                yield name, None, count, *(weights[:, seen] @ values[seen] / weights[:, seen].sum(axis=1))
            continue
        levels = (*variable.levels, MISSING)
        codes = np.where(seen, values, len(variable.levels)).astype(np.int64)
        counts = np.bincount(codes[adjuster.responded], minlength=len(levels))
        shares = np.array([np.bincount(codes, each, len(levels)) / each.sum() for each in weights])
        yield from ((name, levels[code], counts[code], *shares[:, code]) for code in np.unique(codes))
