"""Rows that stand in for the reference, so that every pseudo-weight method can take it for a probability sample."""

import numpy as np
import pandas as pd

from svyblend.core.adjustments import RAKE
from svyblend.core.stage import Outputs, Tables
from svyblend.core.tables import NONPROBABILITY, PROBABILITY, ROW_KEY
from svyblend.core.variables import Variable, covariate_matrix, variables
from svyblend.methods.calibration import calibrate
from svyblend.methods.cell_tables import systematic_cells
from svyblend.methods.model_matrix import Encoder, ModelMatrix, intercept

MAX_STAND_INS = 10_000
"""Calibrated to the whole reference, so many rows lose next to nothing, and keep each replicate's fit quick."""
MAX_CALIBRATED_LEVELS = 200
SLACK_ROWS = 0.01


def choose_stand_ins(tables: Tables) -> pd.DataFrame:
    """The table `reference_rows`: small microdata row for row, and anything else as a systematic sample."""
    cells = tables["reference_cells"]
    totals, rows = cells["total"].to_numpy(), cells["rows"].to_numpy()
    if "reference_errors" in tables and rows.sum() <= MAX_STAND_INS:
        drawn = np.repeat(np.arange(len(cells)), rows)
        ends, weights = np.cumsum(1 / rows[drawn]), (totals / rows)[drawn]
    else:
        drawn, ends = systematic_cells(totals, MAX_STAND_INS)
        covariates = [_of_cells(variable, tables) for variable in variables(tables, "covariate")]
        matrix, kinds = covariate_matrix(covariates)
        encoder, each = Encoder.fit(matrix[drawn], kinds, MAX_CALIBRATED_LEVELS), totals.sum() / len(drawn)
        wanted = np.concatenate([[totals.sum()], *(block.totals(totals) for block in encoder.blocks(matrix))])
        terms = ModelMatrix.of([intercept(len(drawn)), *encoder.blocks(matrix[drawn])])
        # A level so rare that no row was drawn from it cannot be met exactly.
        slack = np.r_[0, np.full(terms.width - 1, SLACK_ROWS * each)]
        weights = calibrate(terms, np.full(len(drawn), each), wanted, slack=slack)
    return pd.DataFrame({"cell": drawn, "end": ends, "weight": weights})


def beside_stand_ins(tables: Tables) -> Outputs:
    """The respondents' tables of an opt-in sample alone, with the stand-ins as their probability rows."""
    chosen, opt_in = tables["reference_rows"], len(tables["respondents"])
    drawn, count = chosen["cell"].to_numpy(), len(chosen)
    sources = pd.Categorical.from_codes(np.repeat([0, 1], (count, opt_in)), [PROBABILITY, NONPROBABILITY])
    ids = pd.concat(
        [pd.Series(np.arange(count)).astype("str"), tables["respondents"]["id"]], ignore_index=True
    )
    stacked = dict(tables)
    for name, table in tables.items():
        if tuple(table.columns[:2]) == ROW_KEY and len(table) == opt_in and not name.startswith("reference_"):
            stacked[name] = (
                table.reindex(range(-count, opt_in)).reset_index(drop=True).assign(source=sources, id=ids)
            )
    stacked["respondents"].loc[: count - 1, "base_weight"] = chosen["weight"].to_numpy()
    stacked[RAKE.table_name] = (
        stacked["respondents"].iloc[:count][[*ROW_KEY]].assign(raked_weight=chosen["weight"])
    )
    levels = []
    for own in variables(tables, "covariate"):
        theirs = _of_cells(own, tables)
        column = own.column if own.kind == "numeric" else own.column.astype(theirs.column.dtype)
        stacked["covariates"][own.name] = pd.concat([theirs.column.iloc[drawn], column], ignore_index=True)
        levels += [(own.name, own.kind, level, True, True) for level in theirs.levels or [None]]
    stacked["covariate_levels"] = pd.DataFrame(levels, columns=tables["covariate_levels"].columns)
    return stacked


def _of_cells(variable: Variable, tables: Tables) -> Variable:
    """A covariate in the reference, which may have levels that no respondent has."""
    column = tables["reference_cells"][variable.name]
    if variable.kind == "numeric":
        return Variable(variable.name, variable.kind, (), True, True, column)
    known = tables["reference_levels"]
    levels = tuple(known["level"][known["variable"] == variable.name])
    return Variable(
        variable.name, variable.kind, levels, True, True, column.astype(pd.CategoricalDtype(levels))
    )
