"""What the opt-in sample bought, and whether the blend strayed from the probability sample."""

from collections.abc import Sequence

import numpy as np

from svyblend.core.stage import Tables
from svyblend.core.variables import SampleWeights
from svyblend.methods.arrays import Floats
from svyblend.methods.inference import Inference
from svyblend.stages.estimate.means import Columns, Means
from svyblend.stages.estimate.sums import BLEND, OWN_OPT_IN, OWN_PROBABILITY, Statistics
from svyblend.stages.outcome_models import Modelled


def gains(tables: Tables, whole: Means, weights: SampleWeights, inference: Inference) -> Columns:
    shared = whole.samples == BLEND
    blend, alone, opt_in = whole.by_sample[:, shared, 0]
    names, variances = whole.measures.names[shared], whole.variances[shared, 0]
    errors, errors_alone = inference.errors(blend), inference.errors(alone)
    # An outcome that is also a raking variable has no error, and so no effective size.
    sizes, sizes_alone = (
        np.where(e**2 > 1e-14 * variances, variances / e**2, np.nan) for e in (errors, errors_alone)
    )
    shares = np.full(len(names), weights.final[len(weights.raked) :].sum() / weights.final.sum())
    if "outcome_shares" in tables:
        own = tables["outcome_shares"]
        vendors = own["vendor"].nunique(dropna=False)
        by_outcome = (own["opt_in_share"] * vendors).groupby(own["outcome"]).mean().to_dict()
        shares = np.array([by_outcome.get(name, share) for name, share in zip(names, shares, strict=True)])
    return {
        "outcome": names,
        "level": whole.measures.levels[shared],
        "estimate": blend[:, 0],
        "se": errors,
        "probability_estimate": alone[:, 0],
        "probability_se": errors_alone,
        "nonprobability_estimate": opt_in[:, 0],
        "gap": opt_in[:, 0] - alone[:, 0],
        "gap_se": inference.errors(opt_in - alone),
        "opt_in_share": shares,
        "probability_effective_size": sizes_alone,
        "effective_size": sizes,
        "gain": sizes - sizes_alone,
    }


def departure(whole: Means, weights: SampleWeights, inference: Inference) -> Columns:
    """The largest score of the blend against the probability sample, adjusted for how many were looked at.

    A move within the probability sample's own standard error never counts, however sure it is.
    """
    shared = whole.samples == BLEND
    blend, alone, opt_in = whole.by_sample[:, shared, 0]
    errors, errors_alone = inference.errors(blend - alone), inference.errors(alone)
    spreads = np.sqrt(whole.variances[shared, 0])
    if not len(inference.scales):
        raked = np.concatenate([weights.raked, np.zeros(len(weights.pseudo))]) / weights.raked.sum()
        errors = spreads * np.linalg.norm(weights.final / weights.final.sum() - raked)
        errors_alone = spreads * np.linalg.norm(raked)
    moves = np.abs(blend - alone)[:, 0]
    scores = np.where(moves > np.maximum(errors_alone, 1e-6 * spreads), np.nan_to_num(moves / errors), 0)
    # An adaptive blend barely follows a large gap, so its move can look surer than the gap that caused it.
    scores = np.fmin(scores, np.abs(opt_in - alone)[:, 0] / inference.errors(opt_in - alone))
    names = whole.measures.names[shared]
    comparisons = np.maximum(np.unique(names, return_counts=True)[1] - 1, 1).sum()
    return {
        "measure": np.array(["departure"], object),
        "subject": names[[scores.argmax()]],
        "value": np.array([inference.adjusted_score(scores.max(), comparisons)]),
    }


def model_statistics(tables: Tables, columns: Sequence[Modelled]) -> Statistics:
    """Each modelled column's prediction, then its residual."""
    statistics = Statistics()
    for column in columns:
        statistics.add_means(predictions := column.predictions(tables))
        statistics.add_means(column.values() - predictions)
    return statistics


def cross_checks(
    columns: Sequence[Modelled], statistics: Statistics, sums: Floats, inference: Inference
) -> Columns:
    """The replicates hold the models fixed. That suits the doubly robust estimate, whose residuals answer for
    the models' error, but not mass imputation, which therefore has no standard error."""
    numerators, denominators = statistics.split(sums[:, 0])
    means = numerators / denominators
    imputed = means[OWN_PROBABILITY, 0::2]
    robust = imputed + means[OWN_OPT_IN, 1::2]
    estimates = np.column_stack([imputed[:, 0], robust[:, 0]]).ravel()
    errors = np.column_stack([np.full(len(columns), np.nan), inference.errors(robust)]).ravel()
    rows = inference.interval(estimates, errors)
    is_share = np.repeat([column.level is not None for column in columns], 2)
    return {
        "outcome": np.repeat(np.array([column.outcome.name for column in columns], object), 2),
        "level": np.repeat(np.array([column.level for column in columns], object), 2),
        "estimator": np.tile(np.array(["mass imputation", "doubly robust"], object), len(columns)),
        **{name: np.where(is_share, values.clip(0, 1), values) for name, values in rows.items()},
    }
