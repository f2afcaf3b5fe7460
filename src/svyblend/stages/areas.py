"""The areas stage."""

from svyblend.analysis.areas import AREA_INPUTS, Areas
from svyblend.analysis.engine import Engine
from svyblend.core.stage import Outputs, Stage, Tables
from svyblend.core.variables import variables
from svyblend.study.areas import AreaModelSettings


class EstimateAreas(Stage[AreaModelSettings]):
    name = "areas"
    inputs = (*AREA_INPUTS, "outcomes", "outcome_levels")

    def compute(self, tables: Tables) -> Outputs:
        settings, outcomes = self.settings, {each.name: each for each in variables(tables, "outcome")}
        areas = Areas(tables, Engine(tables, settings.confidence), settings.by, self.seed)
        return areas.tables([outcomes[name] for name in settings.outcomes])
