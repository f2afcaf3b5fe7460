"""The area model: as a stage, and for any question of a finished run."""

from collections.abc import Sequence

from svyblend.analysis.areas import AREA_INPUTS, Areas
from svyblend.analysis.engine import Engine
from svyblend.analysis.questions import Question
from svyblend.core.stage import Outputs, Stage, Tables, serial_algebra
from svyblend.core.tables import AREA_PREDICTORS, ROW_KEY
from svyblend.core.variables import variables
from svyblend.errors import raise_problems
from svyblend.stages.questionnaire import Questionnaire
from svyblend.stages.validate.areas import AreaVariables
from svyblend.stages.validate.variables import Variables
from svyblend.study.areas import AreaColumns, AreaModelSettings


class EstimateAreas(Stage[AreaModelSettings]):
    name = "areas"
    inputs = (*AREA_INPUTS, "outcomes", "outcome_levels")

    def compute(self, tables: Tables) -> Outputs:
        settings, outcomes = self.settings, {each.name: each for each in variables(tables, "outcome")}
        areas = Areas(tables, Engine(tables, settings.confidence), settings.by, self.seed)
        return areas.tables([Question.of(outcomes[name]) for name in settings.outcomes])
