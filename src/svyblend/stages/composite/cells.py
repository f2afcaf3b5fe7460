"""The means that the adaptive composite steers: each outcome, overall and within groups."""

from collections.abc import Sequence

import numpy as np

from svyblend.methods.arrays import Floats
from svyblend.methods.design import Block, Design, intercept
from svyblend.stages.outcome_models import Modelled
from svyblend.stages.samples import Variable

LEAST_VARIANCE = 0.05
"""A cell's variance counts as at least this part of its outcome's, since a few answers can agree by chance."""


class Cells:
    """A cell is one modelled column in one group, or in everyone. Arrays are columns × groups; group 0 is all.

    `blocks` hold each answer less its cell's centre, so that a total of zero is a mean at the centre.
    """

    def __init__(self, columns: Sequence[Modelled], groupings: Sequence[Variable], rows: int) -> None:
        groups = [intercept(rows), *(Block(variable.codes(), len(variable.levels)) for variable in groupings)]
        self.shape = len(columns), sum(group.width for group in groups)
        self.grouping_count = len(groupings)
        self.blocks: list[Block] = []
        gaps, centres, variances = [], [], []
        for column in columns:
            values = column.values()
            missing, overall = np.isnan(values), np.nanvar(values) or 1.0
            for group in groups:
                codes = np.where(missing, -1, group.codes).astype(np.int16)
                answers = np.maximum(np.bincount(codes + 1, minlength=group.width + 1), 1)
                centre = np.bincount(codes + 1, np.where(missing, 0, values), group.width + 1) / answers
                centred = np.where(missing, 0, values - centre[codes + 1])
                variance = np.bincount(codes + 1, centred**2, group.width + 1) / answers
                self.blocks.append(Block(codes, group.width, centred))
                gaps.append(Block(np.where(missing, group.codes, -1).astype(np.int16), group.width))
                centres.append(centre[1:])
                variances.append(np.maximum(variance[1:], LEAST_VARIANCE * overall))
        self.centres = np.concatenate(centres).reshape(self.shape)
        self.variances = np.concatenate(variances).reshape(self.shape)
        self._members = Design.of([*groups, *gaps])

    def answered(self, weights: Floats, first_row: int) -> Floats:
        """The weight of the rows with an answer in each cell."""
        totals = self._members.slice(first_row, first_row + len(weights)).totals(weights)
        members, lacking = totals[: self.shape[1]], totals[self.shape[1] :].reshape(self.shape)
        return np.where(members - lacking > 1e-12 * members, members - lacking, 0)
