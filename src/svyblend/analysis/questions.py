"""What is estimated, and for whom."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from svyblend.core.variables import Variable
from svyblend.methods.arrays import Flags, Ints


@dataclass(frozen=True, eq=False)
class Question:
    """Every respondent's answer, in the order of `respondents`."""

    name: str
    values: np.ndarray
    """Places among the levels with -1 for no answer or, without levels, numbers with NaN."""
    levels: tuple[str, ...] = ()
    ordered: bool = False
    """Whether the levels are a scale, from its low end."""

    @classmethod
    def of(cls, variable: Variable) -> "Question":
        numeric = variable.kind == "numeric"
        return cls(
            variable.name,
            variable.numbers() if numeric else variable.codes(),
            variable.levels,
            variable.kind == "ordinal",
        )

    @property
    def answered(self) -> Flags:
        return self.values >= 0 if self.levels else ~np.isnan(self.values)

    def among(self, kept: Flags) -> "Question":
        """As if only these rows had been asked."""
        return replace(self, values=np.where(kept, self.values, -1 if self.levels else np.nan))

    def with_levels(self, levels: Sequence[str], places: Sequence[int]) -> "Question":
        """`places` has each old level's place among the new ones, or -1 to make it no answer."""
        return replace(self, values=np.array([*places, -1], np.int32)[self.values], levels=tuple(levels))

    def scored(self, scores: Sequence[float | None]) -> "Question":
        """As a number, given each level's; None makes it no answer."""
        return Question(self.name, np.array([*scores, np.nan], float)[self.values])

    def crossed(self, other: "Question") -> "Question":
        """Each of these levels with each of the other's, named as crossed margins are."""
        cells = self.values.astype(np.int32) * len(other.levels) + other.values
        levels = tuple(f"{outer}:{inner}" for outer in self.levels for inner in other.levels)
        return Question(
            f"{self.name}:{other.name}", np.where(self.answered & other.answered, cells, -1), levels
        )


class Banner:
    """Groups side by side. Each grouping's levels are columns, and None is one column of everyone."""

    def __init__(self, groupings: Sequence[Question | None], rows: int) -> None:
        self.groupings = list(groupings)
        widths = [len(each.levels) if each else 1 for each in groupings]
        starts = np.cumsum([0, *widths]).tolist()
        self.spans = [slice(start, start + width) for start, width in zip(starts, widths, strict=False)]
        self.owners: Ints = np.repeat(np.arange(len(widths)), widths)
        """Each column's grouping."""
        self.by = np.array([each and each.name for each in groupings], object)[self.owners]
        self.labels = np.array(
            [label for each in groupings for label in (each.levels if each else [None])], object
        )
        self.columns: Ints = np.empty((len(widths), rows), np.int32)
        """For each grouping, each row's column; -1 for none."""
        for line, each, start in zip(self.columns, groupings, starts, strict=False):
            line[:] = np.where(each.values < 0, -1, each.values + np.int32(start)) if each else start

    def __len__(self) -> int:
        return len(self.owners)
