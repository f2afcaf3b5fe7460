"""The area model: as a stage, and for any question of a finished run."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from pydantic import ValidationError

from svyblend.analysis.areas import AREA_INPUTS, Areas
from svyblend.analysis.engine import Engine
from svyblend.analysis.questions import Question
from svyblend.core.stage import Outputs, Stage, Tables
from svyblend.core.tables import AREA_PREDICTORS, ROW_KEY
from svyblend.core.variables import variables
from svyblend.errors import InputError, Problem, raise_problems
from svyblend.parallel.thread_limits import serial_algebra
from svyblend.stages.questionnaire import Questionnaire, each_or_all_problems
from svyblend.stages.validate.areas import AreaVariables
from svyblend.stages.validate.variables import Variables
from svyblend.study.areas import AreaColumns, AreaModelSettings
from svyblend.study.messages import explain
from svyblend.study.schema import Study

_RAW_PREDICTORS = f"raw_{AREA_PREDICTORS}"


class EstimateAreas(Stage[AreaModelSettings]):
    name = "areas"
    inputs = (*AREA_INPUTS, "outcomes", "outcome_levels")

    @classmethod
    def of(cls, study: Study, by: list[str], outcomes: Sequence[str] = ()) -> "EstimateAreas":
        """Without `outcomes`, for all the study's."""
        names, confidence = list(dict.fromkeys(outcomes or study.outcomes)), study.estimates.confidence
        return cls(AreaModelSettings(by=by, outcomes=names, confidence=confidence), study.study.seed)

    def compute(self, tables: Tables) -> Outputs:
        settings, outcomes = self.settings, {each.name: each for each in variables(tables, "outcome")}
        areas = Areas(tables, Engine(tables, settings.confidence), settings.by, self.seed)
        return areas.tables([Question.of(outcomes[name]) for name in settings.outcomes])


def areas_on_request(
    study: Study,
    questionnaire: Questionnaire,
    engine: Engine,
    names: Sequence[str],
    predictors: pd.DataFrame | None,
    **keys: Any,
) -> Outputs:
    """The stage's tables for any columns. `keys` are those of `[areas]`, each None where it is not given.

    The study's own keys and predictors hold too, if its areas are among those asked for.
    """
    settings = _settings({key: value for key, value in keys.items() if value is not None})
    tables = {name: table for name, table in questionnaire.tables.items() if name.startswith("raw_")}
    if study.areas and set(study.areas.by) <= set(settings.by):
        own = study.areas.model_dump(include=set(AreaColumns.model_fields))
        settings = _settings(own | settings.model_dump(exclude_unset=True))
    else:
        tables.pop(_RAW_PREDICTORS, None)
    if predictors is not None:
        if not isinstance(predictors, pd.DataFrame):
            raise InputError(
                Problem("no-data", "It is not a pandas DataFrame.", "Pass a frame.", AREA_PREDICTORS)
            )
        tables[_RAW_PREDICTORS] = predictors

    questions = each_or_all_problems(questionnaire.question, names)
    read = Variables(questionnaire.files, questionnaire.settings, 0)
    with read.findings.set_aside():
        found = AreaVariables(tables, read, settings, questionnaire.tables["targets"]["margin"].unique())
        problems = read.findings.distinct_problems()
    raise_problems(problems)
    respondents = {name: questionnaire.tables["respondents"][name].array for name in ROW_KEY}
    with serial_algebra():
        seed = EstimateAreas.of(study, settings.by).seed
        return Areas(found.tables(respondents), engine, settings.by, seed).tables(questions)


def _settings(keys: dict[str, Any]) -> AreaColumns:
    try:
        return AreaColumns.model_validate(keys)
    except ValidationError as error:
        raise InputError(*explain(error, AreaColumns, "areas")) from None
