"""What every composite shares: its limits, and the mix of the two samples' weights."""

from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd

from svyblend.core.ledger import Weights
from svyblend.core.stage import Outputs, Tables
from svyblend.core.tables.frames import measures
from svyblend.errors import Problem
from svyblend.methods.arrays import Floats
from svyblend.methods.calibration import NotConverged
from svyblend.methods.raking import Raker, Rules
from svyblend.methods.vanishing import refuse_vanished_in_blend
from svyblend.methods.weighted import effective_size
from svyblend.stages.deliver import Deliver
from svyblend.stages.rake import margins_of
from svyblend.study.stages import Limits

L = TypeVar("L", bound=Limits)


class CompositeStage(Deliver[L]):
    name = "composite"
    inputs: tuple[str, ...] = (
        "respondents",
        "margins",
        "targets",
        "coverage",
    )

    @property
    def rules(self) -> Rules:
        """The cap and floor, for a `Raker` over all the rows."""
        return Rules(self.settings.cap, self.settings.floor)

    def compute(self, tables: Tables) -> Outputs:
        try:
            return super().compute(tables)
        except NotConverged as error:
            raise NotConverged(*map(about_the_blend, error.problems)) from None

    def tabulate(self, tables: Tables, weights: Weights) -> Outputs:
        outputs, opt_in = super().tabulate(tables, weights), weights.samples.opt_in
        groups = np.zeros(weights.samples.size, int)
        groups[opt_in.rows] = pd.factorize(tables["respondents"]["vendor"][opt_in.rows])[0] + 2
        refuse_vanished_in_blend(
            margins_of(tables), np.r_[weights.raked, weights.pseudo], weights.final, groups
        )
        return outputs

    def preflight(self, tables: Tables) -> None:
        """Any positive start shows whether limits and margins can hold together, unless some rows lack a
        margin: those keep the share that they start with."""
        margins = margins_of(tables) if self.rules.bounded and "raked_weights" in tables else []
        if margins and all((margin.codes >= 0).all() for margin in margins):
            ones = np.ones(len(tables["respondents"]))
            try:
                Raker(margins, self.rules, len(ones))(ones, ones)
            except NotConverged as error:
                raise NotConverged(*map(about_the_blend, error.problems)) from None


def about_the_blend(problem: Problem) -> Problem:
    hint = f"{problem.hint} The blend's limits are under [composite], or else under [rake]."
    return replace(problem, message=f"In the blend of both samples: {problem.message}", hint=hint)


def effective_size_share(weights: Weights) -> float:
    """Mulrow's lambda: the represented probability rows' share of the effective size."""
    own = effective_size(weights.raked * weights.represented, weights.probability_factors)
    return own / (own + effective_size(weights.pseudo, weights.opt_in_factors))


def scaled_pseudo(weights: Weights) -> Floats:
    """The pseudo-weights, summing to the weight of the probability rows that they stand for."""
    return weights.pseudo * (weights.raked @ weights.represented / weights.pseudo.sum())


def mix(weights: Weights, probability_share: float) -> Floats:
    """Rows that the pseudo-weights do not stand for keep their whole weight."""
    kept = 1 - (1 - probability_share) * weights.represented
    return np.concatenate([weights.raked * kept, scaled_pseudo(weights) * (1 - probability_share)])


def blend_notes(weights: Weights, probability_share: float, meets_margins: bool, **more: float) -> Outputs:
    """The table `blend`."""
    summary = {
        "lambda": probability_share,
        "opt_in_share": weights.final[weights.samples.opt_in.rows].sum() / weights.final.sum(),
        "probability_effective_size": effective_size(weights.raked),
        "nonprobability_effective_size": effective_size(weights.pseudo),
        "effective_size": effective_size(weights.final),
        "meets_margins": meets_margins,
    }
    return {"blend": measures(**summary, **more)}
