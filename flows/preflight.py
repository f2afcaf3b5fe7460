"""What would stop a run after the raking, found without weighting the opt-in sample."""

from collections.abc import Iterator

import numpy as np

from svyblend.core.stage import Stage, Tables
from svyblend.errors import Problem, SvyblendError
from svyblend.methods.raking import Raker
from svyblend.recipe import build_recipe
from svyblend.stages.composite.base import CompositeStage, about_the_blend
from svyblend.stages.rake import margins_of
from svyblend.stages.replicates import Replicates
from svyblend.stages.select import Select
from svyblend.study.schema import Study


def later_problems(study: Study, validated: Tables) -> Iterator[Problem]:
    for stage in build_recipe(study):
        try:
            _try_out(stage, validated)
        except SvyblendError as error:
            yield from (
                map(about_the_blend, error.problems) if isinstance(stage, CompositeStage) else error.problems
            )


def _try_out(stage: Stage, tables: Tables) -> None:
    if isinstance(stage, Select):
        stage.run(tables)
    elif isinstance(stage, Replicates):
        stage.replication(tables)
    elif isinstance(stage, CompositeStage) and stage.rules.bounded and "raked_weights" in tables:
        margins = margins_of(tables)
        # Any positive start shows whether limits and margins can hold together, unless some rows lack a
        # margin: those keep the share that they start with.
        if margins and all((margin.codes >= 0).all() for margin in margins):
            ones = np.ones(len(tables["respondents"]))
            Raker(margins, stage.rules, len(ones))(ones, ones)
