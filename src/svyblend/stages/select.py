"""Refuse covariates that give away the sample, and rank the rest when there are too many."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from svyblend.core.samples import Samples
from svyblend.core.stage import Outputs, Stage, Tables
from svyblend.core.variables import Variable, covariate_matrix, uniform_by_id, variables
from svyblend.errors import CheckError, Problem
from svyblend.methods.arrays import Floats
from svyblend.methods.learners.gbm import GBMLearner
from svyblend.study.stages import SelectSettings

MIN_OVERLAP = 0.02
MAX_RANKING_ROWS = 25_000


class Select(Stage[SelectSettings]):
    name = "select"
    inputs = ("respondents", "covariates", "covariate_levels")

    def preflight(self, tables: Tables) -> None:
        self.run(tables)

    def compute(self, tables: Tables) -> Outputs:
        covariates, samples = variables(tables, "covariate"), Samples.of(tables)
        if giveaways := [variable.name for variable in covariates if _gives_away(variable, samples)]:
            raise CheckError(*map(_giveaway_problem, giveaways))
        names = [variable.name for variable in covariates]
        most = self.settings.max_variables or len(names)
        gains = self._gains(tables, covariates, samples) if len(names) > most else np.full(len(names), np.nan)
        order = np.argsort(-gains, kind="stable")
        kept = np.isin(names, self.settings.keep)
        kept[order[~kept[order]][: max(most - kept.sum(), 0)]] = True
        ranking = {
            "variable": [names[index] for index in order],
            "gain": gains[order],
            "rank": np.arange(1, len(names) + 1),
            "selected": kept[order],
        }
        return {"feature_ranking": pd.DataFrame(ranking)}

    def _gains(self, tables: Tables, covariates: Sequence[Variable], samples: Samples) -> Floats:
        matrix, kinds = covariate_matrix(covariates)
        member = np.arange(samples.size) >= samples.opt_in.rows.start
        sizes = np.where(member, len(samples.opt_in), len(samples.probability))
        if sizes.max() > MAX_RANKING_ROWS:
            used = uniform_by_id(tables, slice(None), self.seed) * sizes < MAX_RANKING_ROWS
            matrix, member = matrix[used], member[used]
        gains = GBMLearner(kinds, splits=7, trees=40, shrinkage=0.2).fit(matrix, member).gains()
        return gains / (gains.sum() or 1)


def _gives_away(variable: Variable, samples: Samples) -> bool:
    """Whether next to nobody in one sample has an answer like any in the other."""
    values = variable.numbers()
    parts = [values[sample.rows] for sample in samples]
    for own, other in (parts, parts[::-1]):
        answers = other[~np.isnan(other)]
        if variable.kind == "numeric":
            alike = (own >= answers.min(initial=np.inf)) & (own <= answers.max(initial=-np.inf))
        else:
            alike = np.isin(own, pd.unique(answers))
        if len(answers) < len(other):
            alike |= np.isnan(own)
        if alike.mean() >= MIN_OVERLAP:
            return False
    return True


def _giveaway_problem(name: str) -> Problem:
    return Problem(
        "covariate-separates",
        "This covariate gives away which sample a row is from, so no weights can balance it.",
        "Remove it from [covariates], or recode it if the two files code it differently.",
        column=name,
    )
