"""The estimate stage."""

from svyblend.analysis.bias import BIAS_INPUTS
from svyblend.analysis.engine import ENGINE_INPUTS, Engine
from svyblend.analysis.estimates import Columns, difference_rows, estimate_rows, total_rows
from svyblend.analysis.means import Means
from svyblend.analysis.quantiles import Quantiles
from svyblend.analysis.questions import Banner, Question
from svyblend.core.stage import Outputs, Stage, Tables
from svyblend.core.tables.frames import measures, table_of_parts
from svyblend.core.variables import variables
from svyblend.stages.estimate.cross_checks import cross_checks
from svyblend.stages.estimate.gains import SampleComparison
from svyblend.stages.outcome_models import modelled
from svyblend.study.stages import EstimateSettings

_ALWAYS = ("estimates", "totals", "quantiles", "differences", "gains", "estimate_quality")


class Estimate(Stage[EstimateSettings]):
    name = "estimate"
    inputs = (
        *ENGINE_INPUTS,
        *BIAS_INPUTS,
        *("outcomes", "outcome_levels", "groups", "group_levels", "question_levels"),
        *("outcome_models", "predictions"),
    )

    def compute(self, tables: Tables) -> Outputs:
        engine, outcomes = Engine(tables, self.settings.confidence), variables(tables, "outcome")
        found: dict[str, list[Columns]] = {name: [] for name in _ALWAYS}
        if outcomes:
            found |= self._estimates(engine, [*map(Question.of, outcomes)])
        names = {outcome.name for outcome in outcomes}
        others = variables(tables, "question") if "questions" in tables else []
        asked = [*outcomes, *(question for question in others if question.name not in names)]
        if shared := [
            Question.of(each) for each in asked if each.in_both and engine.asked_of_one(each.name) is None
        ]:
            comparison = SampleComparison(engine, shared)
            found["gains"] = [comparison.gains(names)]
            found["purchase"] = [comparison.purchase()]
            found["estimate_quality"] = [comparison.departure()]
        if engine.samples.blended and "outcome_models" in tables and (columns := modelled(tables)):
            found["cross_checks"] = [cross_checks(engine, columns)]
        summary = measures(confidence=self.settings.confidence, quantiles=len(self.settings.quantiles))
        return {name: table_of_parts(name, *parts) for name, parts in found.items()} | {
            "estimate_summary": summary
        }

    def _estimates(self, engine: Engine, outcomes: list[Question]) -> dict[str, list[Columns]]:
        banner = Banner([None, *map(Question.of, variables(engine.tables, "group"))], engine.samples.size)
        means, shares = Means(engine, outcomes, banner), self.settings.quantiles
        numbers = [outcome for outcome in outcomes if not outcome.levels]
        return {
            "estimates": [estimate_rows(means, self.settings.least_effective_size)],
            "totals": [total_rows(means)],
            "differences": [difference_rows(means, span) for span in banner.spans[1:]],
            "quantiles": [Quantiles(engine, numbers, banner, shares).rows()] if numbers and shares else [],
        }
