"""The probability sample beside each vendor, on every answer that the composite of `auto` steers."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from svyblend.core.ledger import Weights
from svyblend.core.samples import Samples
from svyblend.core.stage import Tables
from svyblend.core.variables import Variable, variables
from svyblend.methods.answers import Item
from svyblend.methods.arrays import Flags, Floats
from svyblend.methods.reach import vendor_mix
from svyblend.stages.composite.items import answers_of, items_of, number_item
from svyblend.stages.outcome_models import modelled
from svyblend.stages.pseudo_weights.calibrated_kernel import vendor_reaches
from svyblend.stages.rake import margins_of


def shared_questions(tables: Tables) -> list[Variable]:
    return [variable for variable in variables(tables, "question") if variable.in_both]


class Comparison:
    """The items are the shared questions, which are the evidence, and then those that simply keep the
    probability sample's means: the covariates, the margins, predictions, and any `steered_cells`.

    Rows that no vendor reaches count as giving no answer, so nothing moves their weights.
    """

    def __init__(self, tables: Tables) -> None:
        self.samples = samples = Samples.of(tables)
        self.count, self.vendors = len(samples.probability), samples.opt_in.vendors()
        self.reaches = vendor_reaches(tables)
        self._mix = vendor_mix(self.reaches, list(self.vendors.values()), self.count)
        reached = self.reaches.max(axis=0)
        self._reaches_all = [(own == reached).all() for own in self.reaches]

        cuts = tables["question_cuts"]
        self.questions, self.covariates = (
            [_within(item, reached) for item in items]
            for items in (
                items_of(tables, shared_questions(tables), cuts),
                items_of(tables, variables(tables, "covariate"), cuts) + _other_margins(tables),
            )
        )
        items = [
            *self.questions,
            *self.covariates,
            *(_within(item, reached) for item in _predictions(tables)),
        ]
        self._first_cell = len(items)
        if "steered_cells" in tables:
            named = {item.name: item for item in self.questions + self.covariates}
            for question, by, group in tables["steered_cells"].itertuples(index=False):
                inside = named[by].codes == named[by].levels.index(group)
                items.append(_within(named[question], inside))
        self.answers = answers_of(tables, items if self.questions else [])
        self.evidence = slice(sum(len(item.labels) for item in self.questions))
        """The answers of the shared questions."""

    def own_weights(self, weights: Weights) -> Floats:
        """The pseudo-weights, with each vendor standing for all of the population that it reaches."""
        own = weights.pseudo / self._mix
        for reached, rows in zip(self.reaches, self.vendors.values(), strict=True):
            own[rows] *= weights.raked @ reached[: self.count] / own[rows].sum()
        return own

    def sides(self, raked: Floats, own: Floats) -> Iterator[tuple[Floats, Floats]]:
        """For each vendor: the probability rows' weights within its reach, and its own among the opt-in rows."""
        for reached, rows in zip(self.reaches, self.vendors.values(), strict=True):
            alone = np.zeros(len(own))
            alone[rows] = own[rows]
            yield raked * reached[: self.count], alone

    def gaps(self, raked: Floats, own: Floats) -> tuple[Floats, Floats]:
        """The probability sample's means, and each vendor's gaps; 0 where either side has no answers."""
        whole, gaps = self.answers.means(raked), []
        for reaches_all, (reference, alone) in zip(self._reaches_all, self.sides(raked, own), strict=True):
            first, first_weight = whole if reaches_all else self.answers.means(reference)
            second, second_weight = self.answers.means(alone, self.count)
            gaps.append(np.where(first_weight * second_weight > 0, second - first, 0)[:, 0])
        return whole[0][:, 0], np.array(gaps)

    def cell_shifts(self, raked: Floats, own: Floats) -> Floats:
        """Moves each steered cell towards the opt-in sample, by half of a probability respondent at the most.

        An answer that no probability respondent of the group gave would otherwise be 0, with an error of 0.
        """
        owners, gaps = self.answers.owners.astype(int), self.gaps(raked, own)[1].mean(axis=0)
        largest = np.full(len(self.answers.items), 1e-12)
        np.maximum.at(largest, owners, np.abs(gaps) * ~self.answers.is_mean)
        rows = np.maximum(self.answers.means(raked)[1][:, 0] / raked.mean(), 1)
        return gaps * np.minimum(0.5 / rows / largest[owners], 0.5) * (owners >= self._first_cell)


def _within(item: Item, inside: Flags) -> Item:
    return (
        item
        if inside.all()
        else replace(item, codes=np.where(inside, item.codes, -1).astype(item.codes.dtype))
    )


def _other_margins(tables: Tables) -> list[Item]:
    covariates = set(tables["covariate_levels"]["variable"])
    return [
        Item(margin.name, tuple(margin.levels), margin.codes.astype(np.int32))
        for margin in margins_of(tables)
        if margin.name not in covariates
    ]


def _predictions(tables: Tables) -> list[Item]:
    """Of the outcomes that only the opt-in sample was asked, whose balance the pseudo-weights must keep."""
    rows = Samples.of(tables).probability.rows
    return [
        number_item(column.column, column.predictions(tables), rows)
        for column in modelled(tables)
        if not column.outcome.in_probability
    ]
