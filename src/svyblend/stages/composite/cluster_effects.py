"""The design effect of the probability sample's PSUs."""

import numpy as np

from svyblend.core.samples import Samples
from svyblend.core.stage import Tables
from svyblend.methods.arrays import Floats


def cluster_effects(tables: Tables, deviations: Floats) -> Floats:
    """How much the PSUs inflate the variance of each row's total of weighted deviations; never below 1.

    With few PSUs each figure is noisy, so it is drawn towards their average.
    """
    if not len(deviations) or tables["respondents"]["psu"].isna().all():
        return np.ones(len(deviations))
    clusters = Samples.of(tables).probability.clusters()
    peers, effects = clusters.sizes[clusters.strata], []
    for row in deviations:
        totals = np.bincount(clusters.psus, row)
        centred = totals - np.bincount(clusters.strata, totals)[clusters.strata] / peers
        effects.append(centred**2 @ (peers / np.maximum(peers - 1, 1)) / (row @ row or 1))
    trust = clusters.degrees_of_freedom / (clusters.degrees_of_freedom + 20)
    return np.maximum(trust * np.array(effects) + (1 - trust) * np.mean(effects), 1)
