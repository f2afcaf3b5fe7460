"""Who can end up in an opt-in sample, and how likely each is."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from svyblend.errors import InputError
from svyblend.methods.arrays import Floats, Ints
from svyblend.simulation.design import design_problem
from svyblend.simulation.formula import FormulaError, as_numbers, is_among
from svyblend.simulation.population import Population, at, generator_for
from svyblend.simulation.settings import MulrowFrame, OptInSample, RandomSlopes, Selection


def size_measures(selection: Selection, population: Population, place: str) -> Floats:
    """What each row is drawn in proportion to."""
    exponent = np.zeros(len(population))
    for name, term in selection.coefficients.items():
        values = population.column(name, f"{place}.coefficients")
        with at(f"{place}.coefficients.{name}"):
            if isinstance(term, dict):
                exponent += sum(
                    coefficient * is_among(values, [level]) for level, coefficient in term.items()
                )
            elif np.isfinite(as_numbers(values)).all():
                exponent += term * values
            else:
                raise FormulaError("The column has gaps. List it under population.complete.")
    sizes = np.exp(exponent - exponent.max()) * population.numbers(
        selection.selection or "1", f"{place}.selection"
    )
    if (sizes < 0).any():
        raise InputError(
            design_problem(f"{place}.selection is negative.", "Use exp().", count=int((sizes < 0).sum()))
        )
    return sizes


def row_chances(formula: str, population: Population, place: str) -> Floats:
    chances = population.numbers(formula, place)
    if ((chances < 0) | (chances > 1)).any():
        raise InputError(design_problem(f"{place} must be from 0 to 1.", "Write 35% as 0.35."))
    return chances


def opt_in_measures(
    sample: OptInSample, population: Population, place: str, yes_no: Sequence[str] = ()
) -> Floats:
    """The size measures, with 0 for the rows that are off the frame. `yes_no` names the outcomes with two levels."""
    sizes, generator = (
        size_measures(sample, population, place),
        generator_for(population.seed, place, "frame"),
    )
    if sample.random_slopes:
        sizes *= _random_pull(sample.random_slopes, population, yes_no, f"{place}.random_slopes")
    if sample.remove:
        sizes[generator.random(len(sizes)) < row_chances(sample.remove, population, f"{place}.remove")] = 0
    if sample.mulrow:
        sizes[_mulrow_removals(sample.mulrow, population, generator, f"{place}.mulrow")] = 0
    if (reach := np.count_nonzero(sizes)) < (sample.size or 0):
        raise InputError(
            design_problem(f"{place}.size is above the {reach:,} rows that can be drawn.", "Lower it.")
        )
    return sizes


def draw_successive(sizes: Floats, count: int, generator: np.random.Generator) -> Ints:
    """One by one without replacement: the first to ring of clocks whose rates are the sizes."""
    with np.errstate(divide="ignore", over="ignore"):
        times = generator.standard_exponential(len(sizes)) / sizes
    return np.sort(np.argpartition(times, count - 1)[:count])


def successive_chances(sizes: Floats, count: int) -> Floats:
    """Each row's chance under `draw_successive`, by Rosén's approximation."""
    time = count / sizes.sum()
    for _ in range(100):
        chances = -np.expm1(-time * sizes)
        if (short := count - chances.sum()) < 1e-6:
            break
        time += short / (sizes @ (1 - chances))
    return chances


def _random_pull(slopes: RandomSlopes, population: Population, yes_no: Sequence[str], place: str) -> Floats:
    generator, exponent = generator_for(population.seed, place), np.zeros(len(population))
    groupings = [population.levels(name, f"{place}.by") for name in slopes.by]
    for name in yes_no:
        yes = population.levels(name, place).codes == 1
        own = sum(generator.normal(0, slopes.by_sd, len(by.categories) + 1)[by.codes] for by in groupings)
        exponent += (yes - yes.mean()) * (generator.normal(0, slopes.sd) + own)
    return np.exp(exponent - exponent.max())


def _mulrow_removals(
    frame: MulrowFrame, population: Population, generator: np.random.Generator, place: str
) -> Ints:
    """The rows of the sorted file whose numbers come up in as many binomial draws as it has rows.

    The binomial is so narrow that these are one block of under 2% of the rows, not the paper's 9%. `share`
    keeps the block's centre and its ragged edges, and widens it.
    """
    rows = len(population)
    keys = []
    for key in frame.sort_by:
        ranks = pd.factorize(population.column(key.removeprefix("-"), f"{place}.sort_by"), sort=True)[0]
        keys.append(-ranks if key.startswith("-") else ranks)
    order = np.lexsort([generator.random(rows), *reversed(keys)])
    numbers = generator.binomial(rows - 1, frame.p, rows)
    if frame.share is None:
        return order[np.unique(numbers)]
    centre = (rows - 1) * frame.p
    offsets = numbers + generator.uniform(-0.5, 0.5, rows) - centre
    low, high = 0.0, rows / offsets.std() / 4
    for _ in range(40):
        stretch = (low + high) / 2
        removed = np.unique(np.rint(centre + stretch * offsets).clip(0, rows - 1).astype(int))
        low, high = (stretch, high) if len(removed) < frame.share * rows else (low, stretch)
    return order[removed]
