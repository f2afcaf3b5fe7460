"""Describe the weights: balance, design effects, margins, and the measures that the checks judge."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from svyblend.core.settings import Settings
from svyblend.core.stage import Outputs, Stage, Tables
from svyblend.core.tables import NONPROBABILITY, PROBABILITY
from svyblend.core.variables import SampleWeights, Variable, variables
from svyblend.methods.arrays import Floats
from svyblend.methods.balance import Balance
from svyblend.methods.weighted import effective_size
from svyblend.stages.rake import margins_of

WEIGHT_EDGES = np.r_[0, 2.0 ** np.arange(-5, 5.25, 0.5), np.inf]
OVERLAP_BINS = 25


class Diagnose(Stage[Settings]):
    name = "diagnose"
    inputs = (
        *("weights", "blend", "coverage", "propensities", "margins", "targets"),
        *("covariates", "covariate_levels", "outcomes", "outcome_levels"),
    )

    def compute(self, tables: Tables) -> Outputs:
        weights, covariates = SampleWeights.of(tables), variables(tables, "covariate")
        balance, effects = _balance(covariates, weights), _design_effects(weights)
        outputs = {
            "balance": balance,
            "design_effects": effects,
            "margin_fit": _margin_fit(tables, weights),
            "weight_distribution": _weight_distribution(weights),
            "quality": pd.DataFrame(
                _quality(tables, weights, balance, covariates), columns=["measure", "subject", "value"]
            ),
        }
        if "propensities" in tables:
            outputs["overlap"] = _overlap(tables["propensities"]["propensity"].to_numpy(), weights)
        return outputs


def _stages(weights: SampleWeights) -> list[tuple[str, str, Floats]]:
    count = len(weights.raked)
    return [
        ("base", PROBABILITY, weights.base),
        ("raked", PROBABILITY, weights.raked),
        ("pseudo", NONPROBABILITY, weights.pseudo),
        ("blend", PROBABILITY, weights.final[:count]),
        ("blend", NONPROBABILITY, weights.final[count:]),
        ("blend", "all", weights.final),
    ]


def _design_effect(values: Floats) -> float:
    return len(values) / (effective_size(values) or len(values))


def _design_effects(weights: SampleWeights) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "stage": stage,
            "source": source,
            "n": len(values),
            "total": values.sum(),
            "minimum": values.min(),
            "median": np.median(values),
            "mean": values.mean(),
            "maximum": values.max(),
            "cv": values.std() / (values.mean() or 1),
            "design_effect": _design_effect(values),
            "effective_size": effective_size(values),
        }
        for stage, source, values in _stages(weights)
    )


def _weight_distribution(weights: SampleWeights) -> pd.DataFrame:
    stages, bins = _stages(weights), len(WEIGHT_EDGES) - 1
    # The nudge keeps equal weights in one bin, whichever way their mean was rounded.
    counts = [
        np.histogram(values / (values.mean() or 1) * (1 + 1e-9), WEIGHT_EDGES)[0] for _, _, values in stages
    ]
    return pd.DataFrame(
        {
            "stage": np.repeat([stage for stage, _, _ in stages], bins),
            "source": np.repeat([source for _, source, _ in stages], bins),
            "lower": np.tile(WEIGHT_EDGES[:-1], len(stages)),
            "upper": np.tile(WEIGHT_EDGES[1:], len(stages)),
            "rows": np.concatenate(counts),
        }
    )


def _overlap(scores: Floats, weights: SampleWeights) -> pd.DataFrame:
    count = len(weights.raked)
    edges = np.linspace(scores.min() - 1e-9, scores.max() + 1e-9, OVERLAP_BINS + 1)
    shares = {
        name: np.histogram(own, edges, weights=mass / mass.sum())[0]
        for name, own, mass in (
            ("probability", scores[:count], weights.raked),
            ("unweighted", scores[count:], np.ones(len(weights.pseudo))),
            ("pseudo_weighted", scores[count:], weights.pseudo),
        )
    }
    return pd.DataFrame({"lower": edges[:-1], "upper": edges[1:], **shares})


def _balance(covariates: list[Variable], weights: SampleWeights) -> pd.DataFrame:
    count = len(weights.raked)
    balance = Balance((v.numbers() for v in covariates), [v.kind for v in covariates], count)
    means = {
        "probability": balance.means(weights.raked),
        "unweighted": balance.means(np.ones(len(weights.pseudo)), count),
        "pseudo_weighted": balance.means(weights.pseudo, count),
        "blended": balance.means(weights.final),
    }
    differences = {
        f"smd_{name}": balance.differences(means[column], means["probability"])
        for name, column in (("before", "unweighted"), ("after", "pseudo_weighted"), ("blended", "blended"))
    }
    levels = [
        None if code is None else "(missing)" if code < 0 else covariates[index].levels[code]
        for index, code in balance.terms
    ]
    names = [covariates[index].name for index, _ in balance.terms]
    return pd.DataFrame({"variable": names, "level": pd.array(levels, "str"), **means, **differences})


def _margin_fit(tables: Tables, weights: SampleWeights) -> pd.DataFrame:
    """Totals are scaled up for the rows that lack the variable, as the raking does."""
    margins, targets = margins_of(tables), tables["targets"]["total"].to_numpy(np.float64)

    def totals(values: Floats) -> Floats:
        parts = [np.bincount(m.codes[: len(values)] + 1, values, len(m.totals) + 1)[1:] for m in margins]
        return np.concatenate([[], *(part * (values.sum() / (part.sum() or 1)) for part in parts)])

    fit = {"base": totals(weights.base), "raked": totals(weights.raked), "blended": totals(weights.final)}
    errors = {
        f"{name}_error": np.abs(fit[name] - targets) / np.where(targets > 0, targets, 1)
        for name in ("raked", "blended")
    }
    blend = tables["blend"]
    required = bool(blend["value"].to_numpy()[blend["measure"].to_numpy() == "meets_margins"].any())
    keys = {name: tables["targets"][name].array for name in ("margin", "level")}
    return pd.DataFrame(
        {**keys, "target": targets, **fit, **errors, "required": np.full(len(targets), required)}
    )


def _quality(
    tables: Tables, weights: SampleWeights, balance: pd.DataFrame, covariates: list[Variable]
) -> Iterator[tuple[str, str, float]]:
    count = len(weights.raked)
    samples = {PROBABILITY: slice(count), NONPROBABILITY: slice(count, None)}
    yield "design_effect", PROBABILITY, _design_effect(weights.final[:count]) / _design_effect(weights.base)
    yield "design_effect", NONPROBABILITY, _design_effect(weights.final[count:])
    yield "extreme_weight", "blend", weights.final.max() / weights.final.sum()

    # The pseudo-weights are delivered on their own only for outcomes that the probability sample lacks.
    judged = {"smd_blended": "blend"}
    if not all(outcome.in_probability for outcome in variables(tables, "outcome")):
        judged["smd_after"] = NONPROBABILITY
    for column, subject in judged.items():
        sizes = np.abs(balance[column].to_numpy())
        yield "balance", f"{subject}, {balance['variable'].iloc[sizes.argmax()]}", sizes.max()

    uncovered = tables["coverage"]["uncovered"].to_numpy(bool)
    yield "uncovered_share", PROBABILITY, weights.raked[uncovered].sum() / weights.raked.sum()
    missing = np.array([variable.column.isna().to_numpy() for variable in covariates])
    for source, rows in samples.items():
        shares = missing[:, rows].mean(axis=1)
        yield "missing_share", f"{source}, {covariates[shares.argmax()].name}", shares.max()
