"""What every kind of pseudo-weights shares."""

from svyblend.core.stage import Outputs, S, Tables, WeightingStage, Weights
from svyblend.core.variables import keyed, measures
from svyblend.methods.arrays import Flags


class PseudoWeightStage(WeightingStage[S]):
    name = "pseudo_weights"
    inputs: tuple[str, ...] = (
        "respondents",
        "covariates",
        "covariate_levels",
        "feature_ranking",
        "raked_weights",
    )

    def tabulate(self, tables: Tables, weights: Weights) -> Outputs:
        return {
            "pseudo_weights": keyed(tables, slice(len(weights.raked), None), pseudo_weight=weights.pseudo)
        }


def coverage_notes(tables: Tables, weights: Weights, uncovered: Flags, **summary: float) -> Outputs:
    """The tables `coverage` and `pseudo_weight_summary`."""
    raked = weights.raked
    return {
        "coverage": keyed(
            tables, slice(len(raked)), represented=weights.represented > 0, uncovered=uncovered
        ),
        "pseudo_weight_summary": measures(
            **summary,
            uncovered_rows=uncovered.sum(),
            uncovered_share=raked[uncovered].sum() / raked.sum(),
        ),
    }
