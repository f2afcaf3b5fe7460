"""The figures of a run's own groups that rest on too few people."""

from collections.abc import Sequence

import numpy as np

from svyblend.core.variables import Variable
from svyblend.disclosure.suppression import Suppression
from svyblend.methods.arrays import Flags, Floats


class Groups:
    """The whole population, then every level of the variables in `[estimates] by` and `[areas] by`."""

    def __init__(self, by: Sequence[Variable], weights: Floats, in_probability: Flags, fewest: int) -> None:
        groupings = [(np.zeros(len(weights), np.int8), 1), *((each.codes(), len(each.levels)) for each in by)]
        self._blend, self._alone = Suppression(groupings, fewest, weights), Suppression(groupings, fewest)
        self._in_probability = in_probability
        groups = ((each.name, level) for each in by for level in each.levels)
        self._places = {group: place for place, group in enumerate(groups, 1)}

    def withheld(self, question: Variable, by: np.ndarray, groups: np.ndarray) -> tuple[Flags, Flags]:
        """For each of these groups: whether its figure is withheld, and whether those of one sample are.

        Beside the blend, either sample's figure gives the other's, so both must rest on enough people.
        """
        answered = question.column.notna().to_numpy()
        samples = (answered & self._in_probability, answered & ~self._in_probability)
        either = np.logical_or(*(np.concatenate(self._alone.withheld(own)) for own in samples))
        places = [self._places.get(group, 0) for group in zip(by, groups, strict=True)]
        return np.concatenate(self._blend.withheld(answered))[places], either[places]
