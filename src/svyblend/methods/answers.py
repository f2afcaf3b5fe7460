"""Many questions' answers as one sparse design, whose totals give every share and mean."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from svyblend.methods.arrays import Floats, Ints, compiled
from svyblend.methods.model_matrix import Block, ModelMatrix, intercept


@dataclass(frozen=True)
class Item:
    """One variable. Its answers are the share of each level and, if it has `numbers`, their mean."""

    name: str
    levels: tuple[str, ...]
    codes: Ints
    """Each row's level; -1 where there is no answer."""
    numbers: Floats | None = None
    """Read only where there is an answer."""
    centre: float = 0.0
    scale: float = 1.0
    binned: bool = False
    """Whether the levels are ranges of the numbers, and so do not fix their mean."""

    @property
    def labels(self) -> list[str | None]:
        return [*self.levels, *[None] * (self.numbers is not None)]

    def rows(self, rows: slice) -> "Item":
        return replace(
            self, codes=self.codes[rows], numbers=None if self.numbers is None else self.numbers[rows]
        )

    def columns(self, rows: Ints) -> Floats:
        """These rows by the answers, with numbers in standard units and NaN where there is no answer."""
        codes = self.codes[rows]
        values = np.empty((len(self.labels), len(rows)))
        values[: len(self.levels)] = codes == np.arange(len(self.levels))[:, None]
        if self.numbers is not None:
            values[-1] = (self.numbers[rows] - self.centre) / self.scale
        values[:, codes < 0] = np.nan
        return values.T


class Answers:
    """The items' answers, in everyone and in each group. Arrays are answers × groups; group 0 is everyone.

    An item's commonest level gets no column, as the others imply it. The `kept` blocks come first in the
    design: they are totals for a calibration to leave as they are.
    """

    def __init__(
        self, items: Sequence[Item], groupings: Sequence[Block] = (), kept: Sequence[Block] = ()
    ) -> None:
        self.items, self.kept = items, kept
        self.names = [(item.name, label) for item in items for label in item.labels]
        self.owners = np.repeat(np.arange(len(items)), [len(item.labels) for item in items])
        """Each answer's item."""
        self.is_mean = np.array([label is None for _, label in self.names], bool)
        self.centres = np.where(self.is_mean, np.array([item.centre for item in items])[self.owners], 0)
        self.scales = np.where(self.is_mean, np.array([item.scale for item in items])[self.owners], 1)
        self.kept_width = sum(block.width for block in kept)

        everyone = intercept(len(kept[0].codes if kept else items[0].codes))
        blocks, self.column_answers, self._sums, self._answered = _layout(items, everyone)
        crossed, places, width = list(kept), [], self.kept_width
        for grouping in (everyone, *groupings):
            own = []
            for block in blocks:
                crossed.append(block if grouping is everyone else grouping.crossed(block))
                own.append(width + np.arange(grouping.width * block.width).reshape(grouping.width, -1).T)
                width += grouping.width * block.width
            places.append(np.vstack(own))
        self.places = np.hstack(places)
        """Where each of everyone's columns lies in the design, for each group."""
        self.design = ModelMatrix.of(crossed)
        self._given = np.flatnonzero(self.column_answers >= 0)
        centres, scales, given = np.zeros(width), np.ones(width), self.column_answers[self._given, None]
        centres[self.places[self._given]], scales[self.places[self._given]] = (
            self.centres[given],
            self.scales[given],
        )
        if self.is_mean.any():
            _standardise(self.design.columns, self.design.values, centres, scales)

    def totals(self, weights: Floats, first_row: int = 0) -> Floats:
        """The design's totals over as many rows from `first_row` on as there are weights."""
        return self.design.slice(first_row, first_row + len(weights)).totals(weights)

    def means(self, weights: Floats, first_row: int = 0) -> tuple[Floats, Floats]:
        """The means, which are 0 where nobody answered, and the weight of those who did."""
        return self.means_of(self.totals(weights, first_row)[self.places])

    def means_by(self, grouping: Block, weights: Floats, first_row: int = 0) -> tuple[Floats, Floats, Floats]:
        """The same within the levels of any grouping, and also the answerers' sums of squared weights."""
        rows = slice(first_row, first_row + len(weights))
        totals = self.design.slice(rows.start, rows.stop).grouped_totals(
            grouping.codes[rows], grouping.width, np.column_stack([weights, weights**2])
        )[:, self.places[:, 0]]
        return *self.means_of(totals[..., 0].T), self._answered_of(totals[..., 1].T)

    def means_of(self, columns: Floats) -> tuple[Floats, Floats]:
        answered = self._answered_of(columns)
        means = np.divide(self._sums @ columns, answered, out=np.zeros(answered.shape), where=answered > 0)
        return self.centres[:, None] + self.scales[:, None] * means, answered

    def totals_for(self, means: Floats, totals: Floats) -> Floats:
        """The design's totals once the answers have these means, and all else is as in `totals`."""
        standard = (means - self.centres[:, None]) / self.scales[:, None]
        sums = standard * self._answered_of(totals[self.places])
        wanted = totals.copy()
        wanted[self.places[self._given]] = sums[self.column_answers[self._given]]
        return wanted

    def squares(self, totals: Floats, wanted: Floats) -> Floats:
        """About each column's weighted sum of squares, which is the unit of a ridge on its target."""
        squares = np.maximum(totals, wanted)
        means = self._given[self.is_mean[self.column_answers[self._given]]]
        squares[self.places[means]] = self._answered_of(totals[self.places])[self.column_answers[means]]
        return np.maximum(squares, 1e-9 * squares.max())

    def _answered_of(self, columns: Floats) -> Floats:
        answered = self._answered @ columns
        # It is a difference of totals, so nobody can come out as rounding noise.
        return np.where(answered > 1e-10 * columns[0], answered, 0)


def _layout(
    items: Sequence[Item], everyone: Block
) -> tuple[list[Block], Ints, sparse.csr_array, sparse.csr_array]:
    """One group's blocks; each column's answer, or -1; and the maps from totals to sums and to answerers."""
    blocks, column_answers = [everyone], [-1]
    sums: list[dict[int, float]] = []
    answered: list[dict[int, float]] = []
    for item in items:
        # Slot 0 is for no answer, and slot k + 1 for level k.
        counts = np.bincount(item.codes + 1, minlength=len(item.levels) + 1)
        implied = int(counts.argmax())
        slots = [slot for slot in range(not counts[0], len(counts)) if slot != implied]
        columns = {slot: len(column_answers) + place for place, slot in enumerate(slots)}
        recoded = np.full(len(counts), -1, item.codes.dtype)
        recoded[slots] = np.arange(len(slots))
        if slots:
            blocks.append(Block(recoded[item.codes + 1], len(slots)))
        column_answers += [len(sums) + slot - 1 if slot else -1 for slot in slots]
        rest = {0: 1.0} | dict.fromkeys(columns.values(), -1.0)
        sums += [rest if slot == implied else {columns[slot]: 1.0} for slot in range(1, len(counts))]
        if item.numbers is not None:
            blocks.append(Block(np.minimum(item.codes, 0), 1, item.numbers))
            sums.append({len(column_answers): 1.0})
            column_answers.append(len(sums) - 1)
        everyone_less_gaps = {0: 1.0} | ({columns[0]: -1.0} if 0 in columns else {})
        answered += [everyone_less_gaps if implied else dict.fromkeys(columns.values(), 1.0)] * len(
            item.labels
        )
    width = len(column_answers)
    return blocks, np.array(column_answers), _matrix(sums, width), _matrix(answered, width)


def _matrix(rows: Sequence[dict[int, float]], width: int) -> sparse.csr_array:
    values = np.array([value for row in rows for value in row.values()], np.float64)
    columns = np.array([column for row in rows for column in row], np.int32)
    return sparse.csr_array((values, columns, np.cumsum([0, *map(len, rows)])), shape=(len(rows), width))


@compiled
def _standardise(columns: Ints, values: Floats, centres: Floats, scales: Floats) -> None:
    """In place, since a copy of a large file's numbers would double the memory."""
    for entry in range(len(values)):
        values[entry] = (values[entry] - centres[columns[entry]]) / scales[columns[entry]]
