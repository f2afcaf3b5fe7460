"""Describe the weights: balance, design effects, margins, and the measures that the checks judge."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from svyblend.core.samples import Samples
from svyblend.core.settings import Settings
from svyblend.core.stage import Outputs, Stage, Tables
from svyblend.core.tables import NONPROBABILITY, PROBABILITY, REFERENCE
from svyblend.core.tables.frames import measure_values, table_of_rows
from svyblend.core.variables import SampleWeights, Variable, variables
from svyblend.methods.arrays import Floats
from svyblend.methods.balance import Balance
from svyblend.methods.weighted import design_effect, effective_size
from svyblend.stages.nonresponse import NONRESPONSE
from svyblend.stages.rake import margins_of
from svyblend.stages.reference.stand_ins import beside_stand_ins

WEIGHT_EDGES = np.r_[0, 2.0 ** np.arange(-5, 5.25, 0.5), np.inf]
OVERLAP_BINS = 25
Stages = list[tuple[str, str, Floats]]
"""Each stage's name, sample and weights."""


class Diagnose(Stage[Settings]):
    name = "diagnose"
    inputs = (
        *("weights", "blend", "coverage", "propensities", "margins", "targets"),
        *("covariates", "covariate_levels", "outcomes", "outcome_levels"),
        *("respondents", "reference_cells", "reference_levels", "reference_rows"),
        *("reference_fit_coverage", "reference_fit_propensities", "vendor_reach", NONRESPONSE.table_name),
    )

    def compute(self, tables: Tables) -> Outputs:
        weights = SampleWeights.of(tables)
        stages = _stages(tables, weights)
        outputs = {
            "design_effects": _design_effects(stages),
            "margin_fit": _margin_fit(tables, weights),
            "weight_distribution": _weight_distribution(stages),
        }
        quality = list(_quality(tables, weights))
        # The opt-in sample is compared with the probability sample, or else with the reference.
        yardstick, prefix = PROBABILITY, ""
        if "reference_rows" in tables:
            stand_ins, yardstick, prefix = (
                tables["reference_rows"]["weight"].to_numpy(),
                REFERENCE,
                "reference_fit_",
            )
            weights = replace(weights, raked=stand_ins, final=np.r_[np.zeros(len(stand_ins)), weights.final])
            tables = beside_stand_ins(tables)
        if len(weights.raked) and len(weights.pseudo):
            outputs["balance"] = _balance(variables(tables, "covariate"), weights)
            uncovered = tables[f"{prefix}coverage"]["uncovered"].to_numpy(bool)
            if "vendor_reach" in tables:
                # An oversample is not meant to cover the rest, who keep their probability weights.
                uncovered = uncovered & tables["coverage"]["represented"].to_numpy(bool)
            quality += _imbalance(tables, outputs["balance"], blended=not prefix)
            quality.append(
                ("uncovered_share", yardstick, weights.raked[uncovered].sum() / weights.raked.sum())
            )
        if f"{prefix}propensities" in tables:
            outputs["overlap"] = _overlap(tables[f"{prefix}propensities"]["propensity"].to_numpy(), weights)
        return outputs | {"quality": table_of_rows("quality", quality)}


def _after_nonresponse(tables: Tables) -> Floats:
    if NONRESPONSE.table_name not in tables:
        return np.empty(0)
    return tables[NONRESPONSE.table_name][NONRESPONSE.column_name].to_numpy(np.float64)


def _stages(tables: Tables, weights: SampleWeights) -> Stages:
    """The delivered weights are called `blend` in every design."""
    count = len(weights.raked)
    stages = [
        ("base", PROBABILITY, weights.base),
        ("nonresponse", PROBABILITY, _after_nonresponse(tables)),
        ("raked", PROBABILITY, weights.raked),
        ("pseudo", NONPROBABILITY, weights.pseudo),
        ("blend", PROBABILITY, weights.final[:count]),
        ("blend", NONPROBABILITY, weights.final[count:]),
        ("blend", "all", weights.final),
    ]
    return [stage for stage in stages if len(stage[2])]


def _design_effects(stages: Stages) -> pd.DataFrame:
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
            "design_effect": design_effect(values),
            "effective_size": effective_size(values),
        }
        for stage, source, values in stages
    )


def _weight_distribution(stages: Stages) -> pd.DataFrame:
    bins = len(WEIGHT_EDGES) - 1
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

    # An opt-in sample alone starts from equal weights, and is itself the sample that is raked.
    alone = np.full(len(weights.final), weights.final.mean()), weights.final
    start = adjusted if len(adjusted := _after_nonresponse(tables)) else weights.base
    base, raked = (start, weights.raked) if len(weights.raked) else alone
    fit = {"base": totals(base), "raked": totals(raked), "blended": totals(weights.final)}
    errors = {
        f"{name}_error": np.abs(fit[name] - targets) / np.where(targets > 0, targets, 1)
        for name in ("raked", "blended")
    }
    required = "blend" not in tables or bool(measure_values(tables["blend"])["meets_margins"])
    keys = {name: tables["targets"][name].array for name in ("margin", "level")}
    return pd.DataFrame(
        {**keys, "target": targets, **fit, **errors, "required": np.full(len(targets), required)}
    )


def _quality(tables: Tables, weights: SampleWeights) -> Iterator[tuple[str, str, float]]:
    samples, covariates = Samples.of(tables), variables(tables, "covariate")
    for sample in samples:
        designed = design_effect(weights.base) if sample.role == PROBABILITY else 1
        yield "design_effect", sample.role, design_effect(weights.final[sample.rows]) / designed
    subject = "blend" if samples.blended else next(iter(samples)).role
    yield "extreme_weight", subject, weights.final.max() / weights.final.sum()
    missing = np.array([variable.column.isna().to_numpy() for variable in covariates])
    for sample in samples if covariates else ():
        shares = missing[:, sample.rows].mean(axis=1)
        yield "missing_share", f"{sample.role}, {covariates[shares.argmax()].name}", shares.max()


def _imbalance(tables: Tables, balance: pd.DataFrame, blended: bool) -> Iterator[tuple[str, str, float]]:
    judged = {"smd_blended": "blend"} if blended else {}
    # In a blend, the pseudo-weights are delivered on their own only for outcomes that the probability sample lacks.
    alone = not all(outcome.in_probability for outcome in variables(tables, "outcome"))
    oversample = "vendor_reach" in tables and not tables["coverage"]["represented"].all()
    if not blended or (alone and not oversample):
        judged["smd_after"] = NONPROBABILITY
    for column, subject in judged.items():
        sizes = np.abs(balance[column].to_numpy())
        yield "balance", f"{subject}, {balance['variable'].iloc[sizes.argmax()]}", sizes.max()
