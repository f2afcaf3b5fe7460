"""The estimate stage."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from svyblend.core.stage import Outputs, Stage, Tables
from svyblend.core.tables import definition
from svyblend.core.variables import SampleWeights, variables
from svyblend.methods.inference import Inference
from svyblend.stages.estimate.gains import cross_checks, departure, gains, model_statistics
from svyblend.stages.estimate.means import Columns, Means, Measures
from svyblend.stages.estimate.quantiles import Quantiles
from svyblend.stages.estimate.sums import BLEND, Grouping, replicated_sums, sums_by_sample
from svyblend.stages.outcome_models import modelled
from svyblend.study.stages import EstimateSettings

_TEXT = {"outcome", "level", "by", "group", "other_group", "sample", "estimator", "measure", "subject"}
_TYPES: dict[str, type] = {"n": np.int64, "unreliable": bool}
_ALWAYS = ("estimates", "totals", "quantiles", "differences", "gains", "estimate_quality")


class Estimate(Stage[EstimateSettings]):
    name = "estimate"
    inputs = (
        *("weights", "outcomes", "outcome_levels", "groups", "group_levels"),
        *("outcome_models", "predictions", "outcome_shares", "replicate_*"),
    )

    def compute(self, tables: Tables) -> Outputs:
        # An empty group divides zero by zero, and its NaN is the right answer.
        with np.errstate(divide="ignore", invalid="ignore"):
            found = self._estimate(tables) if len(tables["outcome_levels"]) else {}
        return {name: _frame(name, found.get(name, [])) for name in dict.fromkeys([*_ALWAYS, *found])}

    def _estimate(self, tables: Tables) -> dict[str, list[Columns]]:
        weights, outcomes = SampleWeights.of(tables), variables(tables, "outcome")
        inference, measures = self._inference(tables, len(weights.raked)), Measures(outcomes)
        everyone = Grouping(None, [None], np.zeros(len(weights.final), np.int8))
        groupings = [everyone, *map(Grouping.of, variables(tables, "group"))]
        quantiles = [
            Quantiles(outcomes, grouping, weights, self.settings.quantiles) for grouping in groupings
        ]
        columns = modelled(tables) if "outcome_models" in tables else []
        models, design = model_statistics(tables, columns), measures.statistics.design()

        jobs = [(design, grouping) for grouping in groupings]
        jobs += [
            (q.statistics.design(), g) for q, g in zip(quantiles, groupings, strict=True) if len(q.statistics)
        ]
        jobs += [(models.design(), everyone)] if columns else []
        sums = iter(replicated_sums(tables, weights, jobs))

        own = np.concatenate([weights.raked, weights.pseudo])
        powers, own_powers = (np.column_stack([np.ones(len(w)), w, w**2]) for w in (weights.final, own))
        means = [
            Means.of(
                measures,
                grouping,
                next(sums),
                sums_by_sample(design, grouping, powers, own_powers, len(weights.raked)),
            )
            for grouping in groupings
        ]
        found = {
            "estimates": [each.estimates(inference, self.settings.least_effective_size) for each in means],
            "totals": [each.total_rows(inference) for each in means],
            "differences": [each.differences(inference) for each in means[1:]],
            "quantiles": [each.rows(next(sums), inference) for each in quantiles if len(each.statistics)],
            "gains": [gains(tables, means[0], weights, inference)],
            "estimate_quality": [departure(means[0], weights, inference)]
            if BLEND in means[0].samples
            else [],
        }
        return found | (
            {"cross_checks": [cross_checks(columns, models, next(sums), inference)]} if columns else {}
        )

    def _inference(self, tables: Tables, count: int) -> Inference:
        if "replicate_scales" not in tables:
            return Inference(np.empty(0), max(count - 1, 1), self.settings.confidence)
        plan = tables["replicate_scales"]
        return Inference(
            plan["scale"].to_numpy(), plan["degrees_of_freedom"].iloc[0], self.settings.confidence
        )


def _frame(name: str, parts: Sequence[Columns]) -> pd.DataFrame:
    """The parts in turn, with the same columns and types even when there are none."""
    table = definition(name)
    assert table is not None
    columns = {
        column: np.concatenate([part[column] for part in parts]) if parts else np.empty(0)
        for column in table.columns
    }
    return pd.DataFrame(
        {
            column: pd.array(values.astype(object), "str")
            if column in _TEXT
            else values.astype(_TYPES.get(column, float))
            for column, values in columns.items()
        },
        copy=False,
    )
