"""What every kind of pseudo-weights shares."""

from svyblend.core.adjustments import PSEUDO
from svyblend.core.ledger import Weights
from svyblend.core.stage import Outputs, S, Tables, WeightingStage
from svyblend.core.tables.frames import measure_values, measures
from svyblend.core.variables import keyed
from svyblend.methods.arrays import Flags


class PseudoWeightStage(WeightingStage[S]):
    name = "pseudo_weights"
    inputs: tuple[str, ...] = (
        "respondents",
        "covariates",
        "covariate_levels",
        "feature_ranking",
    )
    adjustments = (PSEUDO,)

    def compute(self, tables: Tables) -> Outputs:
        return with_model_sizes(super().compute(tables))


def with_model_sizes(made: Outputs) -> Outputs:
    """The stage's tables, with the length of its grid and of its model added to the summary."""
    names = {"settings_tried": "tuning", "model_terms": "model_parameters"}
    sizes = {measure: len(made[table]) for measure, table in names.items() if table in made}
    return made | {
        "pseudo_weight_summary": measures(**measure_values(made["pseudo_weight_summary"]), **sizes)
    }


def coverage_notes(tables: Tables, weights: Weights, uncovered: Flags, **summary: float) -> Outputs:
    """The tables `coverage` and `pseudo_weight_summary`."""
    raked = weights.raked
    return {
        "coverage": keyed(
            tables, weights.samples.probability.rows, represented=weights.represented > 0, uncovered=uncovered
        ),
        "pseudo_weight_summary": measures(
            **summary,
            uncovered_rows=uncovered.sum(),
            uncovered_share=raked[uncovered].sum() / raked.sum(),
        ),
    }
