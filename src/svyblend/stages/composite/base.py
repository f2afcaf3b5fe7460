"""What every composite shares: the table of weights, and the invariants that it must keep."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from svyblend.core.stage import Outputs, Tables, WeightingStage, Weights
from svyblend.core.variables import keyed, measures
from svyblend.errors import CheckError, Problem
from svyblend.methods.arrays import Floats
from svyblend.methods.calibration import NotConverged
from svyblend.methods.raking import Rules
from svyblend.methods.weighted import effective_size
from svyblend.study.stages import Limits

L = TypeVar("L", bound=Limits)


class CompositeStage(WeightingStage[L]):
    name = "composite"
    inputs: tuple[str, ...] = (
        "respondents",
        "margins",
        "targets",
        "raked_weights",
        "pseudo_weights",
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
        require_sound(weights)
        blank_raked, blank_pseudo = np.full(len(weights.pseudo), np.nan), np.full(len(weights.raked), np.nan)
        table = keyed(
            tables,
            slice(None),
            base_weight=tables["respondents"]["base_weight"].to_numpy(),
            raked_weight=np.concatenate([weights.raked, blank_raked]),
            pseudo_weight=np.concatenate([blank_pseudo, weights.pseudo]),
            weight=weights.final,
        )
        return {"weights": table}


def about_the_blend(problem: Problem) -> Problem:
    hint = f"{problem.hint} The blend's limits are under [composite], or else under [rake]."
    return replace(problem, message=f"In the blend of both samples: {problem.message}", hint=hint)


def effective_size_share(weights: Weights) -> float:
    """Mulrow's lambda: the represented probability rows' share of the effective size."""
    count = len(weights.raked)
    own = effective_size(weights.raked * weights.represented, weights.factors[:count])
    return own / (own + effective_size(weights.pseudo, weights.factors[count:]))


def scaled_pseudo(weights: Weights) -> Floats:
    """The pseudo-weights, summing to the weight of the probability rows that they stand for."""
    return weights.pseudo * (weights.raked @ weights.represented / weights.pseudo.sum())


def mix(weights: Weights, probability_share: float) -> Floats:
    """Rows that the pseudo-weights do not stand for keep their whole weight."""
    kept = 1 - (1 - probability_share) * weights.represented
    return np.concatenate([weights.raked * kept, scaled_pseudo(weights) * (1 - probability_share)])


def blend_notes(weights: Weights, probability_share: float, meets_margins: bool, **more: float) -> Outputs:
    """The table `blend`."""
    count = len(weights.raked)
    summary = {
        "lambda": probability_share,
        "opt_in_share": weights.final[count:].sum() / weights.final.sum(),
        "probability_effective_size": effective_size(weights.raked),
        "nonprobability_effective_size": effective_size(weights.pseudo),
        "effective_size": effective_size(weights.final),
        "meets_margins": meets_margins,
    }
    return {"blend": measures(**summary, **more)}


def require_sound(weights: Weights) -> None:
    """The invariants of the full sample and of every replicate."""
    for name in ("raked", "pseudo", "final"):
        values = getattr(weights, name)
        if not (values.min() >= 0 and np.isfinite(values.sum())):
            raise _broken(f"Some {name} weights are negative or not finite.")
    total, population = weights.final.sum(), weights.raked.sum()
    if abs(total - population) > 1e-8 * population:
        raise _broken(f"The blended weights sum to {total:,.6g}, not to {population:,.6g}.")


def _broken(message: str) -> CheckError:
    return CheckError(Problem("invariant-broken", message, "Look for extreme base weights or covariates."))
