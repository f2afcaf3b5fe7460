"""The groups' estimates of one question, made to add up to the survey's own."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit, ndtri

from svyblend.methods.areas.cross_validation import FOLDS, Folds
from svyblend.methods.areas.design_weights import likelihood_weights
from svyblend.methods.areas.layout import Layout
from svyblend.methods.areas.regression import NEARLY_NONE, Observations, Regression
from svyblend.methods.arrays import Flags, Floats, Ints, Kind

DRAWS, MIN_DRAWS, MAX_DRAWN_VALUES = 1000, 200, 20_000_000
VARIANCE_POINTS = 48
FILTERED = 0.25
"""A question that more than this share lack was put to a part of the population, and is estimated for that part."""


@dataclass(frozen=True)
class Benchmark:
    """The survey's estimate of each level's share, or of the mean. The errors are NaN where it has none."""

    estimates: Floats
    errors: Floats


class Component(NamedTuple):
    level: int | None
    """The level whose model it is in, if each has its own."""
    term: str
    sd: float


@dataclass(frozen=True)
class AreaEstimates:
    columns: dict[str, Floats]
    """estimate, se, lower and upper, each levels × groups."""
    population: Floats
    components: list[Component]
    error_ratio: float
    """The cross-validated squared error over that of the direct estimates."""


def estimate_areas(
    layout: Layout,
    answers: Floats,
    kind: Kind,
    benchmark: Benchmark,
    confidence: float,
    generator: np.random.Generator,
) -> AreaEstimates:
    """`answers` holds each respondent's number or level, or NaN."""
    answered = ~np.isnan(answers)
    totals = _totals_asked(layout, answered)
    layout, answers, population = layout.among(answered), answers[answered], layout.group_totals(totals)
    # The data say nothing of where an answer that all gave, or none, is more or less common.
    shape = len(benchmark.estimates), len(population)
    columns = {name: np.full(shape, np.nan) for name in ("estimate", "se", "lower", "upper")}
    columns["estimate"][:] = benchmark.estimates[:, None]
    if not np.ptp(answers):
        return AreaEstimates(columns, population, [], np.nan)

    centre, scale = (answers.mean(), answers.std()) if kind == "numeric" else (0.0, 1.0)
    levels, values = (
        (np.zeros(1, int), (answers - centre) / scale) if kind == "numeric" else _ranked(answers, kind)
    )
    count = int(np.clip(MAX_DRAWN_VALUES / np.prod(shape), MIN_DRAWS, DRAWS))
    folds, weights = Folds.of(layout, generator), likelihood_weights(layout)
    drawn, refitted, components = [], [], []
    for place, observations in enumerate(_observations(values, kind, len(levels))):
        regression = Regression(layout, observations, weights)
        steps, totals = regression.poststratify(totals)
        fit, held_out = regression.fit, folds.numbers[observations.respondents]
        drawn += regression.moved(steps, fit.draws(count, VARIANCE_POINTS, generator))
        refits = [fit.without(held_out == fold) for fold in range(FOLDS)]
        refitted += regression.moved(steps, np.column_stack(refits))
        level = int(levels[place]) if kind == "nominal" and len(levels) > 2 else None
        terms = zip(regression.terms, scale * fit.sds, strict=True)
        components += [Component(level, term.name, sd) for term, sd in terms if term.prior.spread]

    shares, critical = population / population.sum(), ndtri((1 + confidence) / 2)
    benchmark = Benchmark(benchmark.estimates[levels], benchmark.errors[levels])
    if kind == "numeric":
        found = _means(centre + scale * drawn[0], shares, benchmark, critical)
        found["lower"] = found["lower"].clip(np.minimum(answers.min(), found["estimate"]), None)
        found["upper"] = found["upper"].clip(None, np.maximum(answers.max(), found["estimate"]))
        ratio = folds.error_ratio(values[None], np.array(refitted))
    else:
        found = _shares(drawn, shares, benchmark, critical)
        ratio = folds.error_ratio(values == np.arange(len(levels))[:, None], _level_shares(refitted))
    for name, column in columns.items():
        column[levels] = found[name]
    return AreaEstimates(columns, population, components, ratio)


def _ranked(answers: Floats, kind: Kind) -> tuple[Ints, Ints]:
    """The levels that were given, in the order of their steps, and each answer's place among them.

    Unordered levels go from the commonest down, so that their names change nothing.
    """
    levels, first, places, counts = np.unique(
        answers, return_index=True, return_inverse=True, return_counts=True
    )
    order = np.lexsort([first, -counts]) if kind == "nominal" else np.arange(len(levels))
    return levels[order].astype(int), np.argsort(order)[places]


def _observations(values: np.ndarray, kind: Kind, levels: int) -> Iterator[Observations]:
    """One set for each regression: the steps of unordered levels share nothing."""
    if kind == "numeric":
        yield Observations.of_numbers(values)
    elif kind == "ordinal":
        yield Observations.of_levels(values, np.arange(len(values)), levels - 1)
    else:
        for step in range(levels - 1):
            yield Observations.of_levels(values - step, np.flatnonzero(values >= step), 1)


def _totals_asked(layout: Layout, answered: Flags) -> Floats:
    """The cells' populations; for a filtered question, the parts of them that would be asked."""
    asked = np.isin(layout.vendors, np.unique(layout.vendors[answered]))
    if (~answered[asked]).mean() <= FILTERED:
        return layout.totals
    layout = layout.among(asked)
    observations = Observations.of_levels(answered[asked].astype(int), np.arange(layout.count), 1)
    return Regression(layout, observations, likelihood_weights(layout)).poststratify(layout.totals)[1]


def _level_shares(logits: list[Floats]) -> Floats:
    shares, left = np.empty((len(logits) + 1, *logits[0].shape)), 1.0
    for step, values in enumerate(logits):
        shares[step] = left * expit(values)
        left = left - shares[step]
    shares[-1] = left
    return shares


def _stretch(overall: Floats, errors: Floats) -> float:
    """How much the model's uncertainty of the whole population must grow to equal the survey's."""
    return 0.0 if np.isnan(errors).any() else np.sqrt(errors @ errors / overall.var(axis=-1).sum()) - 1


def _means(draws: Floats, shares: Floats, benchmark: Benchmark, critical: float) -> dict[str, Floats]:
    overall = shares @ draws
    stretch = _stretch(overall, benchmark.errors)
    draws = draws + stretch * (overall - overall.mean()) + benchmark.estimates[0] - overall.mean()
    means, errors = draws.mean(axis=1)[None], draws.std(axis=1)[None]
    return {
        "estimate": means,
        "se": errors,
        "lower": means - critical * errors,
        "upper": means + critical * errors,
    }


def _shares(logits: list[Floats], shares: Floats, benchmark: Benchmark, critical: float) -> dict[str, Floats]:
    """Each step's logits are shifted alike, until the level's posterior means add up to the benchmark."""
    stretch = _stretch(shares @ _level_shares(logits), benchmark.errors)
    targets = benchmark.estimates.clip(1e-9) / benchmark.estimates.clip(1e-9).sum()
    left = np.ones(logits[0].shape)
    for values, target in zip(logits, targets, strict=False):
        chances = expit(values.mean(axis=1))
        influence = shares * left.mean(axis=1) * chances * (1 - chances)
        overall = influence @ values / influence.sum()
        values += stretch * (overall - overall.mean())
        against = np.exp(-values)
        shift = brentq(_excess, -80, 80, (against, shares[:, None] * left, target), xtol=1e-12)
        values += shift
        left *= 1 - 1 / (1 + against * np.exp(-shift))
    draws = _level_shares(logits).clip(NEARLY_NONE, 1 - NEARLY_NONE)
    means, on_logits = draws.mean(axis=2), logit(draws)
    centres, margins = on_logits.mean(axis=2), critical * on_logits.std(axis=2)
    return {
        "estimate": means,
        "se": draws.std(axis=2),
        "lower": np.minimum(expit(centres - margins), means),
        "upper": np.maximum(expit(centres + margins), means),
    }


def _excess(shift: float, odds_against: Floats, reaching: Floats, target: float) -> float:
    return np.log((reaching / (1 + odds_against * np.exp(-shift))).sum(axis=0).mean() / target)
