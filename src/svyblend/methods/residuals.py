"""How much the answers vary once the covariates are balanced, and how much the clusters add."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from svyblend.methods.answers import Item
from svyblend.methods.arrays import Floats, Ints
from svyblend.methods.replication import Clusters

MAX_TERMS, ROWS_PER_TERM = 300, 10
ITEMS_AT_ONCE = 16


class Spreads(NamedTuple):
    variances: Floats
    """Parts × answers, in each answer's own units."""
    unexplained: Floats
    """1 - R², from a linear regression on the covariates within the parts."""
    cluster_effects: Floats


def spreads(
    questions: Sequence[Item],
    covariates: Sequence[Item],
    parts: Sequence[Ints],
    raked: Floats,
    clusters: Clusters | None,
) -> Spreads:
    """`parts` are the rows to use: all of the probability sample's, and then some of each vendor's."""
    rows, edges = np.concatenate(parts), np.cumsum([0, *map(len, parts)])
    terms = np.hstack([_centred(item.columns(rows), edges)[0] for item in covariates[:MAX_TERMS]])
    terms = terms[:, : min(MAX_TERMS, len(rows) // ROWS_PER_TERM)]
    sizes, axes = np.linalg.eigh(terms.T @ terms)
    basis = terms @ (axes[:, sizes > 1e-6] / np.sqrt(sizes[sizes > 1e-6]))
    variances, unexplained, effects = [], [], []
    for first in range(0, len(questions), ITEMS_AT_ONCE):
        items = questions[first : first + ITEMS_AT_ONCE]
        values, own = _centred(np.hstack([item.columns(rows) for item in items]), edges)
        scales = np.array([1 if label is not None else item.scale for item in items for label in item.labels])
        variances.append(own * scales**2)
        fitted, total = basis.T @ values, np.einsum("ij,ij->j", values, values) + 1e-300
        unexplained.append((1 - (fitted**2).sum(axis=0) / total) * len(rows) / (len(rows) - len(fitted)))
        if clusters is not None:
            residuals = values[: len(raked)] - basis[: len(raked)] @ fitted
            effects += [_cluster_effect(clusters, raked * column) for column in residuals.T]
    found = Spreads(np.hstack(variances), np.clip(np.concatenate(unexplained), 0.01, 1), np.ones(0))
    if clusters is None:
        return found._replace(cluster_effects=np.ones(len(found.unexplained)))
    # With few PSUs each figure is noisy, so it is drawn towards their average.
    trust = clusters.degrees_of_freedom / (clusters.degrees_of_freedom + 20)
    return found._replace(
        cluster_effects=np.maximum(trust * np.array(effects) + (1 - trust) * np.mean(effects), 1)
    )


def _centred(values: Floats, edges: Ints) -> tuple[Floats, Floats]:
    """In place and within each part, with 0 for no answer; and each part's variances."""
    variances = []
    for part in np.split(values, edges[1:-1]):
        missing = np.isnan(part)
        part[missing] = 0
        answered = np.maximum(len(part) - missing.sum(axis=0), 1)
        part -= part.sum(axis=0) / answered
        part[missing] = 0
        variances.append(np.einsum("ij,ij->j", part, part) / answered)
    return values, np.array(variances)


def _cluster_effect(clusters: Clusters, deviations: Floats) -> float:
    totals, peers = np.bincount(clusters.psus, deviations), clusters.sizes[clusters.strata]
    centred = totals - np.bincount(clusters.strata, totals)[clusters.strata] / peers
    return centred**2 @ (peers / np.maximum(peers - 1, 1)) / (deviations @ deviations or 1)
