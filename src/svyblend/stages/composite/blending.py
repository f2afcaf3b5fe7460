"""The weighing of `auto`'s composite, for the full sample and for each replicate."""

from dataclasses import replace

import numpy as np
import pandas as pd

from svyblend.core.ledger import Weights
from svyblend.core.samples import Samples
from svyblend.core.stage import Outputs, Tables
from svyblend.core.tables.families.questions import REMAINDER
from svyblend.core.tables.frames import measure_values
from svyblend.core.variables import Variable, variables
from svyblend.methods.answers import Answers, Item
from svyblend.methods.arrays import Floats
from svyblend.methods.raking import Raker, Rules
from svyblend.methods.steering import Steering
from svyblend.methods.unseen_bias import BiasTilt
from svyblend.methods.weighted import effective_size
from svyblend.stages.composite.base import blend_notes
from svyblend.stages.composite.comparison import Comparison
from svyblend.stages.composite.items import items_of, limits_of
from svyblend.stages.rake import margins_of

MAX_REPLICATE_SHARE = 0.98
MAX_OPT_IN_ONLY_ANSWERS = 300


class Balancing:
    """The opt-in sample's own weights, balanced on the shared questions, for the questions that it alone was asked."""

    def __init__(self, tables: Tables, comparison: Comparison, weights: Weights) -> None:
        rows, plan = (
            tables["blend_rows"][comparison.count :],
            measure_values(tables["blend_plan"]),
        )
        self._comparison, self._bias_tilt = comparison, None
        self._tilts = (rows["tilt"] * rows["vendor_share"] / rows["opt_in_share"]).to_numpy()
        if "opt_in_only_bias" in plan:
            items = [item.rows(comparison.samples.opt_in.rows) for item in opt_in_only_items(tables)]
            self._bias_tilt = BiasTilt(Answers(items), self(weights), plan["opt_in_only_bias"])

    def __call__(self, weights: Weights) -> Floats:
        pseudo = self._comparison.own_weights(weights) * self._tilts
        pseudo *= weights.raked @ weights.represented / pseudo.sum()
        if not self._bias_tilt:
            return pseudo
        rows = np.resize(max(self._comparison.vendors.values(), key=len), self._bias_tilt.draws)
        return self._bias_tilt(pseudo, weights.opt_in_factors[rows] - 1)


class Blending:
    """Mixes the samples by the held shares, rakes, and steers the answers to their targets.

    Resampling shows no bias, so a replicate allows for it in three ways. Its targets follow its gaps by the held
    slopes. It scales the shares by 1 + c ε, which adds c² (blend - P)² to the variance of any statistic without a
    target. And it tilts the pseudo-weights along the opt-in-only answers. Each draw ε is one opt-in row's factor
    less 1, so it is 0 in the full sample and has a variance of 1 under any replication scheme.
    """

    def __init__(self, tables: Tables, weights: Weights, rules: Rules) -> None:
        self._comparison = comparison = Comparison(tables)
        self._raker = Raker(margins_of(tables), Rules(), comparison.samples.size)
        self._draw_rows = max(comparison.vendors.values(), key=len)
        rows, plan = tables["blend_rows"], measure_values(tables["blend_plan"])
        self._totals, self._shares = rows["opt_in_share"].to_numpy(), rows["vendor_share"].to_numpy()
        self._tilts, self._swing = rows["tilt"].to_numpy()[comparison.count :], plan["swing"]
        self._shifts, self._slopes = np.zeros((2, len(comparison.vendors), len(comparison.answers.names)))
        if comparison.questions:
            held = tables["outcome_shares"]
            gaps, shares, slopes = (
                held[name].to_numpy().reshape(len(comparison.vendors), -1)
                for name in ("gap", "opt_in_share", "slope")
            )
            self._shifts[:, comparison.evidence], self._slopes[:, comparison.evidence] = (
                (shares - slopes) * gaps,
                slopes,
            )
        self._cell_shifts = comparison.cell_shifts(weights.raked, comparison.own_weights(weights))
        self._steering = Steering(comparison.answers, limits_of(tables, rules), *self._start(weights))
        self._balancing = Balancing(tables, comparison, weights)

    def __call__(self, weights: Weights, notes: Outputs | None) -> Weights:
        start, targets = self._start(weights)
        final = self._steering(start, weights.factors, targets)
        weights = replace(weights, pseudo=self._balancing(weights), final=final)
        if notes is not None:
            notes |= delivered_notes(weights, len(self._comparison.questions))
        return weights

    def _start(self, weights: Weights) -> tuple[Floats, Floats]:
        """The raked mix, and the answers' targets."""
        comparison, count = self._comparison, self._comparison.count
        own = comparison.own_weights(weights)
        means, gaps = comparison.gaps(weights.raked, own)
        targets = means + (self._shifts + self._slopes * gaps).sum(axis=0)
        draw = weights.opt_in_factors[self._draw_rows[0]] - 1
        targets += self._cell_shifts * (1 + draw)
        swing = 1 + self._swing * draw
        swings = np.minimum(
            max(swing, 1e-3), np.maximum(MAX_REPLICATE_SHARE / np.maximum(self._totals, 1e-9), 1)
        )
        shares, balanced = self._shares * swings, own * self._tilts
        mixed = np.concatenate([weights.raked * (1 - shares[:count]), balanced * shares[count:]])
        start = self._raker.aiming_at(weights.margin_totals)(
            mixed * (weights.raked.sum() / mixed.sum()), weights.factors
        )
        return start, targets[:, None]


def opt_in_only(tables: Tables) -> list[Variable]:
    """The key outcomes come first."""
    declared = set(tables["outcome_levels"]["variable"])
    found = [variable for variable in variables(tables, "question") if not variable.in_probability]
    return sorted(found, key=lambda variable: variable.name.removesuffix(REMAINDER) not in declared)


def opt_in_only_items(tables: Tables) -> list[Item]:
    """As many as one tilt can move."""
    items = items_of(tables, opt_in_only(tables), tables["question_cuts"])
    sizes = np.cumsum([len(item.labels) - 1 for item in items])
    return items[: max(int(np.count_nonzero(sizes <= MAX_OPT_IN_ONLY_ANSWERS)), 1)]


def delivered_notes(weights: Weights, questions: int) -> Outputs:
    """The tables `blend` and `vendors`, with the shares that the delivered weights have."""
    samples: Samples = weights.samples
    final, vendors = weights.final[samples.opt_in.rows] / weights.final.sum(), samples.opt_in.vendors()
    notes = blend_notes(weights, 1 - final.sum(), meets_margins=True, outcomes_compared=questions)
    if len(vendors) > 1:
        notes["vendors"] = pd.DataFrame(
            [
                (name, len(rows), effective_size(final[rows]), final[rows].sum())
                for name, rows in vendors.items()
            ],
            columns=["vendor", "n", "effective_size", "share"],
        )
    return notes
