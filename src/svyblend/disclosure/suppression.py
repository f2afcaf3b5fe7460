"""Which groups' figures to withhold, so that none rests on too few people or follows from the others.

A published total or mean is a sum over a group's members, so published figures can be added and subtracted.
Small groups are withheld first (primary suppression). More are then withheld (complementary suppression)
until none of these leaves a sum over 1 to `fewest` − 1 people:

- the whole less the published groups of one variable;
- any combination of the whole and the published groups of two variables;
- for a variable that crosses others, any combination of its published cells with their margins.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from svyblend.methods.arrays import Flags, Floats, Ints

MAX_DOMINANCE = 0.95
"""A weighted figure rests on its heaviest people alone once they carry this share of its weight."""


def withheld_counts(counts: Ints, fewest: int, others: int = 0) -> Flags:
    """For groups that share nobody, published beside their total, which also covers `others` people."""
    withheld = (counts > 0) & (counts < fewest)
    shown = np.flatnonzero(counts >= fewest)
    if 0 < counts[withheld].sum() + others < fewest and len(shown):
        withheld[shown[counts[shown].argmin()]] = True
    return withheld


class Suppression:
    """For figures by several groupings of the same rows, published beside the figure for all rows.

    A grouping is each row's group, or -1 for none, with the number of groups. Give columns that overlap, such
    as nets and filters, a grouping each.
    """

    def __init__(
        self, groupings: Sequence[tuple[Ints, int]], fewest: int, weights: Floats | None = None
    ) -> None:
        self._fewest, self._weights = fewest, weights
        self._sizes = [size for _, size in groupings]
        # Rows that agree on every grouping form one cell, so that a question costs one pass over the rows.
        self._cell_of_row: Ints = np.zeros(len(groupings[0][0]) if groupings else 0, np.int64)
        for codes, size in groupings:
            self._cell_of_row = pd.factorize(self._cell_of_row * (size + 1) + codes + 1)[0]
        self._cells = self._cell_of_row.max(initial=-1) + 1
        a_row = np.empty(self._cells, np.int64)
        a_row[self._cell_of_row] = np.arange(len(self._cell_of_row))
        self._groups = [
            np.where(codes[a_row] < 0, size, codes[a_row].astype(np.int64)) for codes, size in groupings
        ]
        """Each cell's group, with the rows of no group in an extra last one."""
        self._coarser = [self._coarser_than(index) for index in range(len(groupings))]
        self._known: dict[bytes, list[Flags]] = {}

    def withheld(self, answered: Flags) -> list[Flags]:
        """For each grouping, the groups to withhold of a question that these rows answered."""
        if not self._groups:
            return []
        if (key := np.packbits(answered).tobytes()) not in self._known:
            people = np.bincount(self._cell_of_row[answered], minlength=self._cells)
            self._known[key] = self._suppress(people - self._outweighed(answered, people))
        return self._known[key]

    def _totals(self, index: int, by_cell: np.ndarray) -> np.ndarray:
        return np.bincount(self._groups[index], by_cell, self._sizes[index] + 1)

    def _outweighed(self, answered: Flags, people: Ints) -> Ints:
        """How many in each cell add next to nothing to a group that too few people dominate."""
        light = np.zeros(len(answered), bool)
        if self._weights is not None and self._fewest > 1:
            weights, most = self._weights * answered, self._fewest - 1
            masses = (np.bincount(self._cell_of_row, power, self._cells) for power in (weights, weights**2))
            mass, squares = masses
            for index, groups in enumerate(self._groups):
                total = self._totals(index, mass)
                # By Cauchy-Schwarz, the `most` heaviest weigh at most sqrt(most × the sum of squares).
                suspect = most * self._totals(index, squares) > (MAX_DOMINANCE * total) ** 2
                for group in np.flatnonzero((suspect & (self._totals(index, people) > most))[:-1]):
                    members = np.flatnonzero(answered & (groups == group)[self._cell_of_row])
                    members = members[np.argsort(-weights[members], kind="stable")]
                    if weights[members[:most]].sum() > MAX_DOMINANCE * total[group]:
                        light[members[most:]] = True
        return np.bincount(self._cell_of_row[light], minlength=self._cells)

    def _suppress(self, people: Ints) -> list[Flags]:
        counts = [self._totals(index, people) for index in range(len(self._groups))]
        withheld = [withheld_counts(own[:-1], self._fewest, own[-1]) for own in counts]
        if ((people > 0) & (people < self._fewest)).any():
            # Withholding more never reveals more, so what is safe stays safe.
            for pair in combinations(range(len(counts)), 2):
                self._protect_pair(pair, people, counts, withheld)
            for index, coarser in enumerate(self._coarser):
                if len(coarser) > 1:
                    self._protect_crossing(index, people, counts[index][:-1], withheld)
        return withheld

    def _published(self, index: int, withheld: list[Flags]) -> Ints:
        """Each cell's group. The withheld join the last one, whose sum the whole gives away."""
        size, groups = self._sizes[index], self._groups[index]
        return np.where(np.append(withheld[index], True)[groups], size, groups)

    def _protect_pair(
        self, pair: tuple[int, int], people: Ints, counts: list[Floats], withheld: list[Flags]
    ) -> None:
        """Take the groups as a graph's nodes, joined by the people whom they share. One grouping's sums over a
        set of nodes, less the other's, leave just the people on the edges that are cut."""
        height, width = (self._sizes[index] + 1 for index in pair)
        while True:
            rows, columns = (self._published(index, withheld) for index in pair)
            shared = np.bincount(rows * width + columns, people, height * width).reshape(height, width)
            if (cut := _small_cut(shared, self._fewest)) is None:
                return
            # A group that joins the withheld ones across the cut closes it.
            choices = [
                (counts[index][group], index, group)
                for index, side in zip(pair, np.split(cut, [height]), strict=True)
                for group in np.flatnonzero(
                    (side[:-1] != side[-1]) & ~withheld[index] & (counts[index][:-1] > 0)
                )
            ]
            if not choices:
                return
            _, index, group = min(choices)
            withheld[index][group] = True

    def _coarser_than(self, index: int) -> list[int]:
        """The other groupings whose groups are unions of this one's."""
        grouped = self._groups[index] < self._sizes[index]
        own = self._groups[index][grouped]
        return [
            other
            for other, groups in enumerate(self._groups)
            if other != index
            and self._sizes[other] > 1
            and len(pd.unique(own * (self._sizes[other] + 1) + groups[grouped])) == len(pd.unique(own))
        ]

    def _protect_crossing(self, index: int, people: Ints, counts: Floats, withheld: list[Flags]) -> None:
        """The margins are equations in the withheld cells. They fix a cell whose leverage among them is 1."""
        margins = []
        for other in self._coarser[index]:
            member = np.zeros((self._sizes[index] + 1, self._sizes[other] + 1))
            member[self._groups[index], self._published(other, withheld)] = 1
            margins.append(member[:-1])
        equations, hidden = np.hstack(margins), withheld[index]
        while (small := counts[hidden] < self._fewest).any():
            unknowns = equations[hidden]
            fixed = small & (np.einsum("ij,ji->i", unknowns, np.linalg.pinv(unknowns)) > 1 - 1e-9)
            shown = np.flatnonzero(~hidden & (counts > 0))
            if not (fixed.any() and len(shown)):
                return
            # A cell all of whose margins already hold withheld cells closes a cycle, which no equation sees.
            fresh = equations[shown] @ ~unknowns.any(axis=0)
            hidden[shown[np.lexsort((counts[shown], fresh))[0]]] = True


def _small_cut(shared: np.ndarray, fewest: int) -> Flags | None:
    """A set of rows and columns that shares 1 to `fewest` − 1 people with the others, if there is one."""
    if not ((shared > 0) & (shared < fewest)).any():
        return None
    # Whatever shares `fewest` people with a set cannot be cut from it. That usually joins everything at once.
    columns = np.arange(shared.shape[1]) == shared.sum(axis=0).argmax()
    rows = shared @ columns >= fewest
    while ((joining := rows @ shared >= fewest) & ~columns).any():
        columns |= joining
        rows = shared @ columns >= fewest
    joined = np.concatenate([rows, columns])
    loose = np.flatnonzero(~joined & (np.concatenate([shared.sum(axis=1), shared.sum(axis=0)]) > 0))
    if not len(loose):
        return None
    nodes = np.vstack([np.arange(len(joined)) == loose[:, None], joined])
    edges = nodes[:, : len(rows)] @ shared @ nodes[:, len(rows) :].T
    return _light_node(edges + edges.T, nodes, fewest)


def _light_node(edges: Floats, nodes: Flags, fewest: int) -> Flags | None:
    """Nagamochi and Ibaraki's contraction: visit next the node most attached to those visited. If it is attached
    by `fewest` or more, no smaller cut parts it from the node before, so the two merge."""
    while True:
        np.fill_diagonal(edges, 0)
        degrees = edges.sum(axis=1)
        if (light := (degrees > 0) & (degrees < fewest)).any():
            return nodes[light.argmax()]
        if not degrees.any():
            return None
        attached, merged, last = np.zeros(len(edges)), np.empty(len(edges), np.int64), -1
        for _ in range(len(edges)):
            node = attached.argmax()
            merged[node] = last = last + (attached[node] < fewest)
            attached += edges[node]
            attached[node] = -np.inf
        member = np.arange(last + 1)[:, None] == merged
        edges, nodes = member @ edges @ member.T, member @ nodes
