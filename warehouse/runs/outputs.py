"""The tables that a run publishes as CSV files. A release's recomputation makes the very same ones."""

from svyblend.core.exclusions import Everyone
from svyblend.core.stage import Outputs
from svyblend.disclosure.public import PublicTables
from svyblend.warehouse.runs.finding import WEIGHTS


def csv_outputs(tables: PublicTables) -> Outputs:
    """By file name. All but the weights go into a release's copy for the public."""
    outputs = {WEIGHTS: Everyone(tables.private).weights(), "estimates.csv": tables["estimates"]}
    return outputs | ({"areas.csv": tables["area_estimates"]} if "area_estimates" in tables else {})
