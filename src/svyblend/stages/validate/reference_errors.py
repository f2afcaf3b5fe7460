"""A reference survey's sampling error, as the part that each independent unit has in each cell's total."""

import numpy as np
import pandas as pd

from svyblend.core.tables import REFERENCE
from svyblend.methods.arrays import Floats
from svyblend.methods.cell_tables import collapse
from svyblend.methods.replication import Clusters
from svyblend.methods.supplied_replicates import judged_rows, scale_misfit
from svyblend.stages.validate.design import design_column
from svyblend.stages.validate.reference import Reference, ReferenceCells
from svyblend.stages.validate.replicate_weights import replicate_weights

MAX_ERROR_ROWS = 50_000_000


def reference_errors(reference: Reference, cells: ReferenceCells) -> pd.DataFrame:
    """With PSUs, each one's weight in the cell. With replicates, √scale × (the replicate's total − the total).
    For independent rows, √Σw² with each cell as its own unit. Only PSUs have strata; other units have −1."""
    settings, file, count = reference.settings, reference.file, len(cells.totals)
    if settings.replicate_weights:
        columns = replicate_weights(file, settings, reference.weights)
        if len(columns) * count > MAX_ERROR_ROWS:
            message = f"Its {count:,} cells are too many for {len(columns)} replicates."
            reference.findings.problem("too-large", message, "Band the numeric covariates.", REFERENCE)
            columns = {}
        totals = np.array([np.bincount(cells.of_row, each) for each in columns.values()])
        if columns and not reference.findings.problems:
            _refuse_wrong_scale(reference, list(columns.values()))
        unit, cell = np.divmod(np.arange(totals.size), count)
        return _table(
            cell, -1, unit, np.sqrt(settings.replicate_scale or 0) * (totals.ravel() - cells.totals[cell])
        )
    strata = design_column(file, settings.strata, "stratum")[0]
    psus = design_column(file, settings.psu, "PSU")[0] if settings.psu else np.arange(len(file))
    if not (settings.psu or settings.strata):
        cell = np.arange(count)
        order = np.argsort(reference.weights)
        return _table(
            cell, -1, cell, np.sqrt(np.bincount(cells.of_row[order], reference.weights[order] ** 2))
        )
    unit, examples = collapse([strata, psus], len(file))
    clusters = Clusters.of(strata[examples])
    pair, examples = collapse([unit, cells.of_row], len(file))
    unit = unit[examples]
    return _table(cells.of_row[examples], clusters.strata[unit], unit, np.bincount(pair, reference.weights))


def _refuse_wrong_scale(reference: Reference, replicates: list[Floats]) -> None:
    rows, scale = judged_rows(reference.weights), reference.settings.replicate_scale or 0
    factors = np.column_stack([column[rows] for column in replicates]) / reference.weights[rows, None]
    if message := scale_misfit(factors, np.full(len(replicates), scale)):
        hint = "Give replicate_scale as the file's documentation does: 1/(R(1 − rho)²) for Fay's method."
        reference.findings.problem("replicate-scale", message, hint, REFERENCE)


def _table(cell: np.ndarray, stratum: np.ndarray | int, unit: np.ndarray, error: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"cell": cell, "stratum": stratum, "unit": unit, "error": error})
