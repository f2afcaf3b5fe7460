"""The weights suite: finite, not negative, totals conserved and margins met."""

from collections.abc import Iterator

import great_expectations.expectations as gxe
import numpy as np
import pandas as pd

from svyblend.core.stage import Tables
from svyblend.core.tables import PROBABILITY, ROW_KEY
from svyblend.data_contracts.schema import LARGEST
from svyblend.data_contracts.validation import Invariant, Row, Validator

TOLERANCE = 1e-6
WEIGHT_COLUMNS = {"raked_weights": "raked_weight", "pseudo_weights": "pseudo_weight", "weights": "weight"}


def check_weights(validator: Validator, name: str, tables: Tables) -> list[Row]:
    if name == "margin_fit":
        return _check_margins(validator, tables[name])
    if name not in WEIGHT_COLUMNS:
        return []
    column = WEIGHT_COLUMNS[name]
    invariants = list(_sound(column, column))
    if name != "pseudo_weights":  # Inverse propensities, as published, need not sum to the population.
        low, high = (float(_population(name, tables) * (1 + side * TOLERANCE)) for side in (-1, 1))
        summed = gxe.ExpectColumnSumToBeBetween(column=column, min_value=low, max_value=high)
        invariants.append(Invariant("total", "weights", column, "sum to the population", summed))
    return validator.rows(name, tables[name][[column]], invariants)


def _population(name: str, tables: Tables) -> float:
    if name == "weights":
        return tables["raked_weights"]["raked_weight"].sum()
    if "targets" in tables and len(targets := tables["targets"]):
        return targets["total"][targets["margin"] == targets["margin"].iloc[0]].sum()
    respondents = tables["respondents"]
    return respondents["base_weight"][respondents["source"] == PROBABILITY].sum()


def _sound(column: str, subject: str) -> Iterator[Invariant]:
    """NaN counts as between, so it takes two expectations."""
    yield Invariant(
        "not_missing", "weights", subject, "not be missing", gxe.ExpectColumnValuesToNotBeNull(column=column)
    )
    between = gxe.ExpectColumnValuesToBeBetween(column=column, min_value=0, max_value=LARGEST)
    yield Invariant("finite", "weights", subject, "be finite and not negative", between)


def _check_margins(validator: Validator, fit: pd.DataFrame) -> list[Row]:
    errors = pd.DataFrame(
        {
            "raked_weight": fit["raked_error"].fillna(np.inf),
            "weight": fit["blended_error"].fillna(np.inf).where(fit["required"].astype(bool), 0.0),
        }
    )
    invariants = [
        Invariant(
            "margins",
            "weights",
            column,
            "meet the margins",
            gxe.ExpectColumnValuesToBeBetween(column=column, min_value=-TOLERANCE, max_value=TOLERANCE),
        )
        for column in errors
    ]
    return validator.rows("margin_fit", errors, invariants if len(errors) else [])


def replicate_ends(chunk: pd.DataFrame) -> list[float]:
    """Each replicate's least and greatest weight stand for the rest: one NaN among them makes both NaN."""
    columns = [values.to_numpy() for column, values in chunk.items() if column not in ROW_KEY]
    return [end for values in columns for end in (values.min(), values.max())]


def check_replicates(validator: Validator, ends: list[float]) -> list[Row]:
    invariants = list(_sound("ends", "every replicate weight"))
    return validator.rows("replicate_weights_*", pd.DataFrame({"ends": ends}), invariants)
