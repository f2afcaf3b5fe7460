"""A tracker's composite: the samples mixed by their shares, and steered to the targets that the history gives."""

from dataclasses import replace

import numpy as np
import pandas as pd

from svyblend.core.ledger import Weights
from svyblend.core.samples import Samples
from svyblend.core.stage import Outputs, Tables, Weigher
from svyblend.core.tables.frames import measures
from svyblend.methods.arrays import Floats
from svyblend.methods.raking import Raker, Rules
from svyblend.methods.steering import PartLimits, Steering
from svyblend.stages.composite.adaptive import AdaptiveComposite, protection
from svyblend.stages.composite.blending import Balancing, delivered_notes, opt_in_only
from svyblend.stages.composite.comparison import Comparison
from svyblend.stages.composite.items import limits_of
from svyblend.stages.rake import margins_of
from svyblend.stages.tracking.cells import TrackedCells

EVERYONE_RIDGE, GROUP_RIDGE = 0.02, 0.8
"""A target with the ridge r is missed by r / (1 + r) of its gap. Groups have many, and meeting them costs weight."""
UNWATCHED_GROUP_RIDGE = 0.05
"""Without a probability sample, whatever a group's target is missed by is bias that no swing allows for."""
SWING = 1.0
MAX_SHARE = 0.98


class TrackerComposite(AdaptiveComposite):
    """The questions that only the opt-in sample was asked are weighted as under `auto`."""

    inputs = (
        *AdaptiveComposite.inputs,
        "tracked_questions",
        "skipped_groups",
        "tracked_vendors",
        "tracker_*",
        "vendor_bias",
    )

    def choose(self, tables: Tables) -> Outputs:
        if not Samples.of(tables).blended:
            return {"protection": _unwatched_protection(tables)}
        alone = opt_in_only(tables) or len(tables["skipped_groups"])
        held = self.plan(tables) if alone else {"blend_plan": measures(swing=SWING)}
        return held | {"protection": protection({**tables, **held}), "outcome_shares": _share_table(tables)}

    def weigher(self, tables: Tables) -> Weigher:
        cells, full = (
            TrackedCells(tables, tables["tracked_questions"], self.settings.groups),
            self.weights_so_far(tables),
        )
        targets = tables["tracker_targets"]["target"].to_numpy().reshape(cells.shape)
        replicated = tables["tracker_target_replicates"]["target"].to_numpy().reshape(*cells.shape, -1)
        limits = limits_of(tables, self.rules)
        mix = _Mix(tables, limits)
        ridge = np.full(cells.shape[1], GROUP_RIDGE if full.samples.blended else UNWATCHED_GROUP_RIDGE)
        ridge[0] = EVERYONE_RIDGE
        steering = Steering(cells.answers, limits, mix(full), targets, ridge)
        balancing = Balancing(tables, Comparison(tables), full) if "blend_rows" in tables else None

        def weigh(weights: Weights, notes: Outputs | None) -> Weights:
            aims = targets if weights.replicate is None else replicated[..., weights.replicate]
            final = steering(mix(weights), weights.factors, aims)
            if not weights.samples.blended:
                return replace(weights, pseudo=final, final=final)
            weights = replace(
                weights, pseudo=balancing(weights) if balancing else weights.pseudo, final=final
            )
            if notes is not None:
                notes |= delivered_notes(weights, tables["outcome_shares"]["outcome"].nunique())
            return weights

        return weigh


class _Mix:
    """The samples by their shares, raked. As under `auto`, a replicate scales the vendors' shares by 1 + c ε, which
    allows for their bias in whatever has no target."""

    def __init__(self, tables: Tables, limits: PartLimits) -> None:
        samples, rows = Samples.of(tables), tables["tracker_rows"]
        self._raker, shares = Raker(margins_of(tables), Rules(), samples.size), rows["share"].to_numpy()
        self._given_up = 1 - shares[samples.probability.rows]
        self._opt_in = (rows["own_weight"] * shares).to_numpy(copy=True)[samples.opt_in.rows]
        vendors = list(samples.opt_in.vendors().values())
        totals, sizes = (
            np.array([*map(each, vendors)]) for each in (lambda own: self._opt_in[own].sum(), len)
        )
        for own, cut in zip(vendors, limits.vendor_cuts(totals, sizes), strict=True):
            self._opt_in[own] *= cut

    def __call__(self, weights: Weights) -> Floats:
        mixed, population = self._opt_in * weights.opt_in_factors, weights.pseudo.sum()
        if weights.samples.blended:
            most = max(MAX_SHARE / self._given_up.max(), 1)
            swing = np.clip(1 + SWING * (weights.opt_in_factors[0] - 1), 1e-3, most)
            mixed, population = (
                np.r_[weights.raked * (1 - swing * self._given_up), swing * mixed],
                weights.raked.sum(),
            )
        return self._raker.aiming_at(weights.margin_totals)(
            mixed * (population / mixed.sum()), weights.factors
        )


def _share_table(tables: Tables) -> pd.DataFrame:
    """`vendor_bias` in the form of `auto`'s evidence."""
    bias, targets = tables["vendor_bias"], tables["tracker_targets"]
    bias = bias[bias["question"].isin(tables["question_levels"]["variable"])]
    answers = bias[["question", "level", "sd"]].drop_duplicates().merge(targets[targets["by"].isna()])
    table = answers.merge(tables["tracked_vendors"][["vendor"]], how="cross").merge(bias, how="left")
    # A vendor that did not ask a question shows nothing of it.
    table = table.fillna({"gap": 0, "gap_se": table["sd"], "opt_in_share": 0})
    shares = table["opt_in_share"].clip(0, 1)
    table = table.assign(z=table["gap"] / table["gap_se"], opt_in_share=shares, slope=shares)
    columns = ["question", "level", "vendor", "gap", "gap_se", "z", "opt_in_share", "slope", "target"]
    return table[columns].rename(columns={"question": "outcome", "gap_se": "se"})


def _unwatched_protection(tables: Tables) -> pd.DataFrame:
    """With no probability sample, the replicates allow for what is unknown of the tracked questions' bias."""
    bias, roles = tables["vendor_bias"], tables["column_roles"]
    unknown = (
        roles["variable"].map((bias["bias_se"] / bias["sd"]).groupby(bias["question"]).min()).astype(float)
    )
    reasons = roles["reason"].mask(unknown.notna(), "Earlier waves measured its bias.")
    protected = unknown.notna() | (roles["role"] == "covariate")
    return roles[["variable"]].assign(protected=protected, reason=reasons, bias_sd=unknown)
