"""Probability designs: simple random, proportional to size, stratified and clustered."""

import numpy as np
import pandas as pd

from svyblend.errors import InputError
from svyblend.methods.arrays import Floats, Ints
from svyblend.simulation.design import design_problem
from svyblend.simulation.opt_in import draw_successive, size_measures
from svyblend.simulation.population import Population
from svyblend.simulation.settings import ProbabilityDesign


class ProbabilitySampler:
    """Draws units within strata. A unit is a cluster if the design has clusters, and else a row."""

    def __init__(self, design: ProbabilityDesign, population: Population, place: str) -> None:
        self.design = design
        self.strata = _codes(population, design.strata, f"{place}.strata")
        self.members: list[Ints] = []
        if design.clusters:
            self.members = _rows_by(_clusters(design, population, self.strata, place))
            self.units = _rows_by(self.strata[[rows[0] for rows in self.members]])
            sizes = np.ones(len(self.members))
        else:
            self.units = _rows_by(self.strata)
            sizes = size_measures(design, population, place)
            if not sizes.all():
                hint = "In a probability sample every row has a chance."
                raise InputError(
                    design_problem(f"{place}.selection is 0.", hint, count=int((sizes == 0).sum()))
                )
        available = np.array([len(units) for units in self.units])
        wanted, unit = design.clusters or design.size or 0, "clusters" if design.clusters else "rows"
        if wanted > available.sum():
            raise InputError(
                design_problem(
                    f"{place} asks for {wanted:,} of {available.sum():,} {unit}.", "Ask for fewer."
                )
            )
        if wanted < 2 * len(available) or available.min() < 2:
            message = f"{place} cannot draw two {unit} from each of its {len(available):,} strata."
            raise InputError(design_problem(message, "Ask for more, or merge the small strata."))
        self.counts = _allocate(wanted, available)
        self.chances = [
            count * sizes[units] / sizes[units].sum()
            if design.scheme == "successive"
            else _capped_chances(sizes[units], count)
            for units, count in zip(self.units, self.counts, strict=True)
        ]

    def draw(self, generator: np.random.Generator) -> tuple[Ints, dict[str, np.ndarray]]:
        """The rows drawn, and their base weight, stratum and PSU where the design has them."""
        choose = draw_successive if self.design.scheme == "successive" else _draw_systematic
        drawn, weighed = [], []
        for units, chances, count in zip(self.units, self.chances, self.counts, strict=True):
            chosen = choose(chances, count, generator)
            drawn.append(units[chosen])
            weighed.append(1 / chances[chosen])
        rows, columns = np.concatenate(drawn), {"weight": np.concatenate(weighed)}
        if self.design.clusters:
            clusters = [self.members[cluster] for cluster in rows]
            whole = taken = np.array([len(members) for members in clusters])
            if self.design.psu and self.design.size:
                taken = np.minimum(whole, round(self.design.size / self.design.clusters))
            columns = {"weight": (columns["weight"] * whole / taken).repeat(taken), "psu": rows.repeat(taken)}
            rows = np.concatenate(
                [generator.choice(*pair, replace=False) for pair in zip(clusters, taken, strict=True)]
            )
        return rows, columns | ({"stratum": self.strata[rows]} if self.design.strata else {})


def _codes(population: Population, name: str | None, place: str) -> Ints:
    if name is None:
        return np.zeros(len(population), np.int64)
    codes = population.levels(name, place).codes.astype(np.int64)
    if gaps := int((codes < 0).sum()):
        raise InputError(
            design_problem(f"{place} has gaps.", "List it under complete.", column=name, count=gaps)
        )
    return codes


def _rows_by(codes: Ints) -> list[Ints]:
    order = np.argsort(codes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)


def _clusters(design: ProbabilityDesign, population: Population, strata: Ints, place: str) -> Ints:
    if design.alike and design.size and design.clusters:
        scores = pd.Series(population.numbers(design.alike, f"{place}.alike")).groupby(strata)
        rows = scores.transform("size").to_numpy()
        clusters = np.maximum(1, rows * design.clusters // design.size)
        within = (scores.rank(method="first").to_numpy(np.int64) - 1) * clusters // rows
    else:
        within = _codes(population, design.psu, f"{place}.psu")
    return strata * len(population) + within


def _allocate(wanted: int, available: Ints) -> Ints:
    """In proportion, with at least two a stratum; each further unit goes to the stratum furthest short."""
    quota = wanted * available / available.sum()
    counts = np.maximum(2, quota.astype(int))
    while counts.sum() > wanted:
        counts[np.argmax(np.where(counts > 2, counts - quota, -np.inf))] -= 1
    while counts.sum() < wanted:
        counts[np.argmax(quota - counts)] += 1
    return counts


def _capped_chances(sizes: Floats, count: int) -> Floats:
    """In proportion to the sizes, with the rows that would pass 1 taken for certain."""
    chances = count * sizes / sizes.sum()
    while (chances > 1).any():
        free = chances < 1
        chances[~free] = 1
        chances[free] = (count - (~free).sum()) * sizes[free] / sizes[free].sum()
    return chances


def _draw_systematic(chances: Floats, count: int, generator: np.random.Generator) -> Ints:
    """From a shuffled list, which gives each unit its chance exactly; equal chances make it simple random."""
    if chances.min() == chances.max():
        return np.sort(generator.choice(len(chances), count, replace=False))
    order = generator.permutation(len(chances))
    hits = np.searchsorted(np.cumsum(chances[order]), generator.random() + np.arange(count), side="right")
    return np.sort(order[hits.clip(max=len(order) - 1)])
