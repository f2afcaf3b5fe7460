"""Model-based estimates for small areas, from a run's tables."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from svyblend.analysis.bias import BIAS_INPUTS
from svyblend.analysis.engine import ENGINE_INPUTS, Engine
from svyblend.analysis.estimates import Columns
from svyblend.analysis.means import Means
from svyblend.analysis.questions import Banner, Question
from svyblend.core.stage import Outputs, Tables
from svyblend.core.tables.frames import measures, table_of_parts
from svyblend.core.variables import SampleWeights, Variable, level_codes, variables
from svyblend.errors import InputError, Problem
from svyblend.methods.areas.estimates import Benchmark, estimate_areas
from svyblend.methods.areas.layout import Factor, Layout, crossing
from svyblend.methods.arrays import Floats, Ints, Kind
from svyblend.methods.cell_tables import collapse
from svyblend.readers.cells import name_key

AREA_INPUTS = (
    *ENGINE_INPUTS,
    *BIAS_INPUTS,
    "area_variables",
    "area_variable_levels",
    "area_cells",
    "area_predictors",
)
MAX_ANSWERS, MAX_ESTIMATES = 30, 200_000
MAX_SEPARATE_PREDICTORS = 5
"""More predictors than this share one variance, since the areas cannot say how much each one matters."""


class Areas:
    """The groups that the variables `by` cross to, ready for any question."""

    def __init__(self, tables: Tables, engine: Engine, by: Sequence[str], seed: int) -> None:
        self._engine, self._seed = engine, seed
        known = {each.name: each for each in variables(tables, "area_variable")}
        cells, totals = _cells(tables, engine, list(known.values()))
        factors = {name: _factor(each, cells[name]) for name, each in known.items()}
        crossed = [factors.pop(name) for name in by]
        groups = crossing(crossed)
        self._layout = layout = Layout(crossed, groups, list(factors.values()), {}, *_design(engine), totals)
        predictors = _predictors(
            tables["area_predictors"], known[layout.areas.name].levels, layout.areas.size
        )
        self._layout = replace(layout, predictors=predictors)

        # Respondents and cells that lack a variable count towards the whole, but are no group to report.
        units = np.empty(groups.size, np.int64)
        units[groups.codes] = np.arange(len(groups.codes))
        parts = [np.array([*known[each.name].levels, None], object)[each.codes[units]] for each in crossed]
        self._reported = np.flatnonzero((layout.group_totals(totals) > 0) & pd.notna(parts).all(axis=0))
        labels = tuple(map(":".join, zip(*(part[self._reported] for part in parts), strict=True)))
        places = np.full(groups.size, -1, np.int32)
        places[self._reported] = np.arange(len(labels))
        self._grouping = Question(groups.name, places[groups.codes[: layout.count]], labels)
        if len(labels) < 2:
            raise InputError(
                Problem("no-areas", "It makes fewer than two areas.", "Check it.", column=groups.name)
            )

    def tables(self, questions: Sequence[Question]) -> Outputs:
        found = [self._estimate(question) for question in questions]
        names = ("area_estimates", "area_components", "area_quality")
        summary = measures(outcomes=len(found), cross_validated=sum(bool(quality) for *_, quality in found))
        return {"area_summary": summary} | {
            name: table_of_parts(name, *(each[k] for each in found if each[k]))
            for k, name in enumerate(names)
        }

    def _estimate(self, question: Question) -> tuple[Columns, Columns, Columns]:
        self._refuse(question)
        engine, grouping = self._engine, self._grouping
        answers = np.where(question.answered, question.values, np.nan)
        kind: Kind = "ordinal" if question.ordered else "nominal" if question.levels else "numeric"
        direct = Means(engine, [question], Banner([None, grouping], engine.samples.size))
        (lower, upper), confidence = direct.interval(), engine.inference.confidence
        # From the interval, which also holds the degrees of freedom and any allowance for bias.
        errors = (upper[:, 0] - lower[:, 0]) / (2 * ndtri((1 + confidence) / 2))
        benchmark, seed = Benchmark(direct.estimates[:, 0], errors), [self._seed, *question.name.encode()]
        layout = self._layout.without(question.name)
        model = estimate_areas(layout, answers, kind, benchmark, confidence, np.random.default_rng(seed))

        levels = np.array(question.levels or [None], object)
        columns = {
            "outcome": question.name,
            "level": levels[:, None],
            "by": grouping.name,
            "group": np.array(grouping.levels, object),
            "n": np.bincount(grouping.values[question.answered] + 1, minlength=len(grouping.levels) + 1)[1:],
            **{name: values[:, self._reported] for name, values in model.columns.items()},
            "population": model.population[self._reported],
            "direct_estimate": direct.estimates[:, 1:],
            "direct_lower": lower[:, 1:],
            "direct_upper": upper[:, 1:],
        }
        components = {
            "outcome": question.name,
            "level": [None if each.level is None else levels[each.level] for each in model.components],
            "term": [each.term for each in model.components],
            "sd": [each.sd for each in model.components],
        }
        quality = {"measure": "area_error", "subject": question.name, "value": model.error_ratio}
        return _flat(columns), _flat(components), {} if np.isnan(model.error_ratio) else _flat(quality)

    def _refuse(self, question: Question) -> None:
        if name_key(question.name) in [name_key(each.name) for each in self._layout.by]:
            hint = "Leave it out of the outcomes for the areas."
            raise InputError(
                Problem("study-invalid", "It cannot be estimated by itself.", hint, column=question.name)
            )
        estimates = max(len(question.levels), 1) * self._layout.groups.size
        for found, most, unit in (
            (len(question.levels), MAX_ANSWERS, "answers"),
            (estimates, MAX_ESTIMATES, "estimates"),
        ):
            if found > most:
                message = f"The area model would have {found:,} {unit}; the limit is {most:,}."
                hint = "Merge answers or groups, or declare a quantity numeric."
                raise InputError(Problem("too-large", message, hint, column=question.name))


def _flat(columns: dict) -> Columns:
    return dict(zip(columns, (each.ravel() for each in np.broadcast_arrays(*columns.values())), strict=True))


def _cells(tables: Tables, engine: Engine, known: Sequence[Variable]) -> tuple[dict[str, Ints], Floats]:
    """The reference's cells, or else the respondents' under the delivered weights."""
    if "area_cells" in tables:
        table = tables["area_cells"]
        codes = {each.name: level_codes(table[each.name], each.levels) for each in known}
        return codes, table["cell_total"].to_numpy(np.float64)
    cells, examples = collapse([each.codes() for each in known], engine.samples.size)
    totals = np.bincount(cells, engine.delivered)
    # An area whose respondents all have a weight of 0 still has people.
    return {each.name: each.codes()[examples] for each in known}, totals.clip(1e-9 * totals.mean())


def _factor(variable: Variable, cells: Ints) -> Factor:
    """No answer is a level of its own, the last."""
    codes, size = np.concatenate([variable.codes(), cells], dtype=np.int32), len(variable.levels)
    return Factor(variable.name, np.where(codes < 0, size, codes), size + int(codes.min() < 0))


def _design(engine: Engine) -> tuple[Ints, Ints, Floats]:
    """Each respondent's vendor, cluster and weight."""
    samples, weights = engine.samples, SampleWeights.of(engine.tables)
    vendors, clusters = np.full(samples.size, -1), np.arange(samples.size)
    for number, places in enumerate(samples.opt_in.vendors().values() if samples.opt_in else ()):
        vendors[samples.opt_in.rows][places] = number
    if samples.probability and engine.tables["respondents"]["psu"].notna().any():
        clusters[samples.probability.rows] = samples.probability.clusters().psus
    return vendors, clusters, np.concatenate([weights.raked, weights.pseudo])


def _predictors(table: pd.DataFrame, areas: Sequence[str], size: int) -> dict[str, Floats]:
    """The table lists each number for every area in order. Those who lack an area get the average."""
    values = table["value"].to_numpy(np.float64).reshape(-1, len(areas)).T
    values = np.vstack([values, values.mean(axis=0)])[:size]
    names = table["predictor"].to_numpy(object)[:: len(areas)]
    if len(set(names)) > MAX_SEPARATE_PREDICTORS:
        return {"(predictors)": values}
    return {f"({name})": values[:, names == name] for name in dict.fromkeys(names)}
