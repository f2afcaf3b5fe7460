"""The means that the adaptive composite steers: each outcome, overall and within groups."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from svyblend.core.stage import Tables
from svyblend.core.variables import Variable, variables
from svyblend.methods.arrays import Floats
from svyblend.methods.model_matrix import Block, ModelMatrix, intercept
from svyblend.stages.outcome_models import Modelled

MIN_VARIANCE = 0.05
"""A cell's variance counts as at least this part of its outcome's, since a few answers can agree by chance."""


def cell_moments(columns: Sequence[Modelled], groupings: Sequence[Variable], rows: int) -> pd.DataFrame:
    """A cell is one modelled column in everyone, or in one group."""
    groups, means, variances = _groups(groupings, rows), [np.empty(0)], [np.empty(0)]
    for column in columns:
        values = column.values()
        answered, least = ~np.isnan(values), MIN_VARIANCE * (np.nanvar(values) or 1.0)
        for group in groups:
            inside = answered & (group.codes >= 0)
            codes, own = group.codes[inside], values[inside]
            answers = np.maximum(np.bincount(codes, minlength=group.width), 1)
            means.append(np.bincount(codes, own, group.width) / answers)
            squares = np.bincount(codes, (own - means[-1][codes]) ** 2, group.width)
            variances.append(np.maximum(squares / answers, least))
    labels = [(None, None), *((variable.name, level) for variable in groupings for level in variable.levels)]
    keys = [(column.outcome.name, column.level, *label) for column in columns for label in labels]
    table = pd.DataFrame(keys, columns=["outcome", "level", "by", "group"], dtype="str")
    return table.assign(mean=np.concatenate(means), variance=np.concatenate(variances))


def _groups(groupings: Sequence[Variable], rows: int) -> list[Block]:
    return [intercept(rows), *(Block(variable.codes(), len(variable.levels)) for variable in groupings)]


class Cells:
    """The cells of the table `cell_moments`. Arrays are columns × groups, and group 0 is everyone."""

    def __init__(self, tables: Tables, columns: Sequence[Modelled]) -> None:
        moments, covariates = tables["cell_moments"], {v.name: v for v in variables(tables, "covariate")}
        groupings = [covariates[name] for name in moments["by"].dropna().unique()]
        groups = _groups(groupings, len(tables["respondents"]))
        self.shape = len(columns), sum(group.width for group in groups)
        self.centres, self.variances = (
            moments[name].to_numpy().reshape(self.shape) for name in ("mean", "variance")
        )
        self._blocks: list[Block] = []
        gaps, edges = [], np.cumsum([group.width for group in groups])
        for column, centres in zip(columns, self.centres, strict=True):
            values = column.values()
            missing = np.isnan(values)
            for group, centre in zip(groups, np.split(centres, edges[:-1]), strict=True):
                self._blocks.append(
                    Block(np.where(missing, -1, group.codes), group.width, values - centre[group.codes])
                )
                gaps.append(Block(np.where(missing, group.codes, -1), group.width))
        self._members = ModelMatrix.of([*groups, *gaps])

    def take_blocks(self) -> list[Block]:
        """Each answer less its cell's centre, so that a total of zero is a mean at the centre. They are
        large, so they are handed over and not kept."""
        blocks, self._blocks = self._blocks, []
        return blocks

    def answered(self, weights: Floats, first_row: int) -> Floats:
        """The weight of the rows with an answer in each cell."""
        totals = self._members.slice(first_row, first_row + len(weights)).totals(weights)
        members, lacking = totals[: self.shape[1]], totals[self.shape[1] :].reshape(self.shape)
        return np.where(members - lacking > 1e-12 * members, members - lacking, 0)
