"""How much each respondent counts in the likelihood, given the sample's weights and clusters."""

import numpy as np

from svyblend.methods.areas.layout import Factor, Layout, crossing, divide
from svyblend.methods.arrays import Floats

BACKFITTING_PASSES = 3


def likelihood_weights(layout: Layout) -> Floats:
    """1 for an opt-in row. A probability row has its weight, scaled so that each area sums to its effective size.

    The part of the log weight that the model's factors explain is taken out first, since it would add noise and
    remove no bias (Pfeffermann and Sverchkov 1999).
    """
    weights = (layout.vendors >= 0).astype(float)
    rows = np.flatnonzero((layout.vendors < 0) & (layout.weights > 0))
    logs = np.log(layout.weights[rows])
    for factor in [*layout.variables, *layout.by] * BACKFITTING_PASSES:
        codes = factor.codes[rows]
        logs -= divide(np.bincount(codes, logs), np.bincount(codes))[codes]
    rest, areas = np.exp(logs), layout.areas.codes[rows]
    weights[rows] = rest * divide(np.bincount(areas, rest), np.bincount(areas, rest**2))[areas]
    return weights


def design_effects(layout: Layout, scores: Floats, information: Floats) -> Floats:
    """For each respondent, 1 + τ² × the information in the other rows of its PSU and area.

    The scores s and information v come from a fit without the areas' effects, so two rows have covariance
    vᵢvⱼ(ω² + τ²) in one PSU, and vᵢvⱼω² in one area otherwise. Pairs of opt-in rows, which share a bias, are not used.
    """
    if np.bincount(layout.clusters).max() == 1:
        return np.ones(layout.count)
    areas = Factor("", layout.areas.codes[: layout.count], layout.areas.size)
    clusters = crossing([areas, Factor("", layout.clusters, layout.clusters.max() + 1)]).codes
    opt_in = layout.vendors >= 0

    def pair_sums(values: Floats) -> Floats:
        by_cluster, by_area = (np.bincount(codes, values * ~opt_in) for codes in (clusters, areas.codes))
        own = values * ~opt_in
        across = by_area @ (by_area + 2 * np.bincount(areas.codes, values * opt_in))
        return np.array([by_cluster @ by_cluster - own @ own, across - by_cluster @ by_cluster])

    scales = pair_sums(information)
    if scales.min() <= 1e-9 * information.sum() ** 2 / layout.count:
        return np.ones(layout.count)
    within, between = pair_sums(scores) / scales
    return 1 + max(within - max(between, 0), 0) * (np.bincount(clusters, information)[clusters] - information)
