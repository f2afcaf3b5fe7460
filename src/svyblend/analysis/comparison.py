"""Several methods' results on one study, side by side."""

from collections.abc import Mapping

import pandas as pd

from svyblend.core.stage import Tables

PROBABILITY_ONLY = "probability only"
ESTIMATE_KEY = ["outcome", "level", "by", "group"]


def side_by_side(tables_by_method: Mapping[str, Tables]) -> dict[str, pd.DataFrame]:
    """`estimates`, `standard_errors` and `balance` have a column a method; `design_effects` has a row.

    Balance is the blend's standardised difference from the raked probability sample.
    """
    estimates = {method: tables["estimates"] for method, tables in tables_by_method.items()}
    balances = {method: tables["balance"] for method, tables in tables_by_method.items()}
    return {
        "estimates": _wide(estimates, ESTIMATE_KEY, "estimate", {"probability_estimate": PROBABILITY_ONLY}),
        "standard_errors": _wide(estimates, ESTIMATE_KEY, "se", {"probability_se": PROBABILITY_ONLY}),
        "balance": _wide(balances, ["variable", "level"], "smd_blended", {"smd_before": "opt-in unweighted"}),
        "design_effects": pd.DataFrame(
            _summary(method, tables, balances[method]) for method, tables in tables_by_method.items()
        ),
    }


def _wide(
    frames: Mapping[str, pd.DataFrame], key: list[str], value: str, shared: dict[str, str]
) -> pd.DataFrame:
    """The first method gives the rows, and the `shared` columns, which no method changes."""
    wide = next(iter(frames.values()))[[*key, *shared]].rename(columns=shared)
    for method, frame in frames.items():
        wide = wide.merge(frame[[*key, value]].rename(columns={value: method}), on=key, how="left")
    return wide


def _summary(method: str, tables: Tables, balance: pd.DataFrame) -> dict[str, object]:
    final = tables["design_effects"].set_index(["stage", "source"]).loc["blend"]
    differences = balance["smd_blended"].abs()
    return {
        "method": method,
        "design_effect": final.loc["all", "design_effect"],
        "effective_size": final.loc["all", "effective_size"],
        "largest_weight_over_mean": final.loc["all", "maximum"] / final.loc["all", "mean"],
        "opt_in_share": final.loc["nonprobability", "total"] / final.loc["all", "total"],
        "mean_smd": differences.mean(),
        "largest_smd": differences.max(),
    }
