"""The population's columns, and the formulas that a design applies to them."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import pandas as pd

from svyblend.errors import InputError, Problem, raise_problems
from svyblend.readers.cells import cell_text, key_of, natural_order
from svyblend.simulation.design import design_problem
from svyblend.simulation.formula import FormulaError, as_numbers, column_named, evaluate, is_among
from svyblend.simulation.kern import kern_population
from svyblend.simulation.population_file import one_spelling, read_population
from svyblend.simulation.settings import Design


def generator_for(seed: int, *names: object) -> np.random.Generator:
    """A stream that depends on the seed and these names, and on nothing that was drawn before."""
    return np.random.default_rng(int.from_bytes(hashlib.sha256(repr((seed, *names)).encode()).digest()))


@contextmanager
def at(place: str) -> Iterator[None]:
    """Report a bad formula or column under this key of the design."""
    try:
        yield
    except FormulaError as error:
        raise InputError(design_problem(f"{place}: {error}")) from None


@contextmanager
def collecting(problems: dict[Problem, None]) -> Iterator[None]:
    """Go on after bad input, so that every problem is told at once."""
    try:
        yield
    except InputError as error:
        problems.update(dict.fromkeys(error.problems))


class Population:
    def __init__(self, columns: Mapping[str, np.ndarray], seed: int) -> None:
        self.columns, self.seed = dict(columns), seed

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def column(self, name: str, place: str) -> np.ndarray:
        with at(place):
            return column_named(self.columns, name)

    def numbers(self, formula: str, place: str) -> np.ndarray:
        with at(place):
            values = as_numbers(evaluate(formula, self.columns, generator_for(self.seed, place)))
            if not np.isfinite(values).all():
                raise FormulaError(f"It is missing or infinite for {(~np.isfinite(values)).sum():,} rows.")
            return values

    def levels(self, name: str, place: str) -> pd.Categorical:
        """A column as text levels: numbers in their order, text in alphabetical order."""
        values = self.column(name, place)
        if values.dtype == bool:
            return pd.Categorical.from_codes(values.astype(np.int8), ["No", "Yes"])
        codes, distinct = pd.factorize(values)
        texts = one_spelling([*map(cell_text, distinct)], np.bincount(codes[codes >= 0]).tolist())
        levels = sorted(set(filter(None, texts)), key=lambda text: natural_order(key_of(text)))
        return pd.Categorical.from_codes(
            np.append(pd.Index(levels, dtype="str").get_indexer(texts), -1)[codes], levels
        )

    def deriving(self, formulas: Mapping[str, str], section: str) -> "Population":
        derived = Population(self.columns, self.seed)
        for name, formula in formulas.items():
            with at(place := f"{section}.derive.{name}"):
                derived.columns[name] = evaluate(formula, derived.columns, generator_for(self.seed, place))
        return derived

    def only(self, kept: np.ndarray) -> "Population":
        if not kept.any():
            raise InputError(design_problem("No row of the population is left.", "Check complete and keep."))
        return Population(
            {name: values[kept] if len(values) else values for name, values in self.columns.items()},
            self.seed,
        )


def build_population(design: Design, frame: pd.DataFrame | None = None) -> Population:
    """Read or make the rows, drop the incomplete, recode, derive, and keep those that `keep` names."""
    section, seed = design.population, design.simulation.seed
    if section.built_in:
        population = Population(kern_population(section.size, generator_for(seed, "population")), seed)
    else:
        population = Population(read_population(design, frame), seed)

    problems: dict[Problem, None] = {}
    complete = np.ones(len(population), bool)
    for name in section.complete:
        with collecting(problems):
            complete &= pd.notna(population.column(name, "population.complete"))
    for name, renamed in section.recode.items():
        with collecting(problems), at(place := f"population.recode.{name}"):
            text = population.levels(name, place).to_numpy(object, na_value=None)
            population.columns[name] = text.copy()
            for old, new in renamed.items():
                population.columns[name][is_among(text, [old])] = new
    raise_problems(problems)
    population = population.only(complete).deriving(section.derive, "population")
    return (
        population.only(population.numbers(section.keep, "population.keep") != 0)
        if section.keep
        else population
    )
