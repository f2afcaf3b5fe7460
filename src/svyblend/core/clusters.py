"""The two samples' strata and PSUs."""

from typing import Literal

import numpy as np

from svyblend.core.stage import Tables
from svyblend.core.variables import probability_count
from svyblend.errors import InputError, Problem
from svyblend.methods.arrays import Floats, Ints
from svyblend.methods.replication import Clusters


def probability_clusters(tables: Tables, single_psu: Literal["error", "merge", "certainty"]) -> Clusters:
    count = probability_count(tables)
    stratum, psu = (tables["respondents"][name].astype("category").cat for name in ("stratum", "psu"))
    strata, psus = stratum.codes.to_numpy(np.int64)[:count], psu.codes.to_numpy()[:count]
    clusters = Clusters.of(strata, psus if (psus >= 0).any() else None)
    alone = clusters.sizes[clusters.strata[clusters.psus]] == 1
    if alone.any() and (single_psu == "error" or len(clusters.strata) == 1):
        names = [str(stratum.categories[code]) for code in np.unique(strata[alone])[:10] if code >= 0]
        raise InputError(
            Problem(
                "single-psu",
                f"A stratum with a single PSU gives no variance. Such strata: {np.count_nonzero(clusters.sizes == 1)}.",
                'Merge them with similar strata, or set single_psu = "merge" or "certainty" under [variance].',
                file="probability",
                count=int(alone.sum()),
                examples=tuple(names),
            )
        )
    if single_psu == "merge" and alone.any():
        return Clusters.of(_merged(strata, clusters.psus), clusters.psus)
    return clusters


def _merged(strata: Ints, psus: Ints) -> Ints:
    """Strata joined in their order, until each has two PSUs."""
    counts = np.bincount(strata[np.unique(psus, return_index=True)[1]])
    merged, number, held = np.empty(len(counts), np.int64), 0, 0
    for stratum, count in enumerate(counts):
        merged[stratum], held = number, held + count
        if held >= 2:
            number, held = number + 1, 0
    return np.minimum(merged, number - 1)[strata]


def vendor_rows(tables: Tables) -> dict[str | None, Ints]:
    """Each vendor's places among the opt-in rows. Without vendors, all are under None."""
    vendor = tables["respondents"]["vendor"].astype("category").cat
    codes = vendor.codes.to_numpy()[probability_count(tables) :]
    names = [*map(str, vendor.categories), None]
    return {names[code]: np.flatnonzero(codes == code) for code in np.unique(codes)}


def opt_in_clusters(tables: Tables) -> Clusters:
    """Each vendor is a stratum of independent rows."""
    vendors = tables["respondents"]["vendor"].astype("category").cat.codes
    return Clusters.of(vendors.to_numpy(np.int64)[probability_count(tables) :])


def cluster_effects(tables: Tables, deviations: Floats) -> Floats:
    """How much the PSUs inflate the variance of each row's total of weighted deviations; never below 1.

    With few PSUs each figure is noisy, so it is drawn towards their average.
    """
    if not len(deviations) or tables["respondents"]["psu"].isna().all():
        return np.ones(len(deviations))
    clusters = probability_clusters(tables, "certainty")
    peers, effects = clusters.sizes[clusters.strata], []
    for row in deviations:
        totals = np.bincount(clusters.psus, row)
        centred = totals - np.bincount(clusters.strata, totals)[clusters.strata] / peers
        effects.append(centred**2 @ (peers / np.maximum(peers - 1, 1)) / (row @ row or 1))
    trust = clusters.degrees_of_freedom / (clusters.degrees_of_freedom + 20)
    return np.maximum(trust * np.array(effects) + (1 - trust) * np.mean(effects), 1)
