"""The choices that the composite of `auto` makes on the full sample and holds in the replicates."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from svyblend.core.ledger import Weights
from svyblend.core.stage import Outputs, Tables
from svyblend.core.tables.frames import measures
from svyblend.core.variables import keyed
from svyblend.methods.answers import Item
from svyblend.methods.arrays import Floats
from svyblend.methods.bias_posterior import joint_shares
from svyblend.methods.steering import PartLimits
from svyblend.methods.unseen_bias import bias_deviation
from svyblend.methods.weighted import effective_size
from svyblend.stages.composite.comparison import Comparison
from svyblend.stages.composite.evidence import AnswerEvidence, Judge

MIN_ROW_SHARE = 1e-4
"""No respondent's weight is ever zero."""
MIN_SWING = 0.55
"""With at least a half, a statistic's interval covers any bias that its own gap makes plain."""
MAX_CELLS, ROWS_PER_CELL = 40, 25


def plan_blend(
    tables: Tables,
    comparison: Comparison,
    weights: Weights,
    groupings: Sequence[Item],
    limits: PartLimits,
    *,
    leave_out: bool,
) -> Outputs:
    """With `leave_out`, also gauge the bias of the questions that only the opt-in sample was asked."""
    judge, own = Judge(comparison, weights, groupings, limits), comparison.own_weights(weights)
    by_answer, trusts, fulls, cells, left_out, balanced = [], [], [], [], [], np.zeros(len(own))
    for vendor, sides in enumerate(comparison.sides(weights.raked, own)):
        by_answer.append(judge.answers(vendor, *sides))
        found = judge.rows(vendor, *sides, by_answer[-1], leave_out=leave_out)
        balanced += found.balanced
        trusts.append(found.trust)
        fulls.append(found.full)
        cells += found.cells
        left_out.append(found.left_out_gaps)
    full = np.array(fulls)
    shares = joint_shares(np.array(trusts) * full, full)
    shares = _within_limits(shares, comparison, weights, limits)
    totals, full_totals = (
        each[:, : comparison.count] @ weights.raked for each in (shares, joint_shares(full, full))
    )
    # The share s lets in a squared bias of s² τ², and (1 - u) of the squared gap is an estimate of τ².
    settings = {"swing": max(np.sqrt(max(1 - totals.sum() / (full_totals.sum() or 1), 0)), MIN_SWING)}
    if leave_out:
        is_evidence = np.arange(len(comparison.answers.items)) < len(comparison.questions)
        gaps = np.average(np.array(left_out), axis=0, weights=totals + 1e-300)
        settings["opt_in_only_bias"] = bias_deviation(comparison.answers, gaps, is_evidence)
    steered = _cell_table(cells, min(MAX_CELLS, comparison.count // ROWS_PER_CELL))
    return {
        "blend_rows": _row_table(tables, comparison, shares, balanced / own),
        "blend_plan": measures(
            **settings, question_cuts=len(tables["question_cuts"]), steered_cells=len(steered)
        ),
        "outcome_shares": _share_table(comparison, weights, by_answer),
        "steered_cells": steered,
    }


def plan_by_size(tables: Tables, comparison: Comparison, weights: Weights, limits: PartLimits) -> Outputs:
    """With no shared question nothing shows bias, so each sample's share is that of its effective size."""
    own = comparison.own_weights(weights)
    sizes = [
        effective_size(alone) / effective_size(reference)
        for reference, alone in comparison.sides(weights.raked, own)
    ]
    densities = np.array(sizes)[:, None] * comparison.reaches
    shares = _within_limits(densities / (1 + densities.sum(axis=0)), comparison, weights, limits)
    return {
        "blend_rows": _row_table(tables, comparison, shares, np.ones(len(own))),
        "blend_plan": measures(swing=0, question_cuts=len(tables["question_cuts"])),
    }


def _within_limits(shares: Floats, comparison: Comparison, weights: Weights, limits: PartLimits) -> Floats:
    shares = np.maximum(shares, MIN_ROW_SHARE * comparison.reaches)
    sizes = np.array([len(rows) for rows in comparison.vendors.values()])
    return shares * limits.vendor_cuts(shares[:, : comparison.count] @ weights.raked, sizes)[:, None]


def _row_table(tables: Tables, comparison: Comparison, shares: Floats, tilts: Floats) -> pd.DataFrame:
    count, total = comparison.count, shares.sum(axis=0)
    own = total.copy()
    for vendor, rows in enumerate(comparison.vendors.values()):
        own[count + rows] = np.maximum(shares[vendor, count + rows], MIN_ROW_SHARE)
        total[count + rows] += own[count + rows] - shares[vendor, count + rows]
    return keyed(tables, slice(None), opt_in_share=total, vendor_share=own, tilt=np.r_[np.ones(count), tilts])


def _share_table(comparison: Comparison, weights: Weights, vendors: Sequence[AnswerEvidence]) -> pd.DataFrame:
    gaps, errors, trust, full, slopes, reached = (
        np.array([getattr(vendor, name) for vendor in vendors])
        for name in ("gaps", "errors", "trust", "full", "slopes", "reached")
    )
    reaches = comparison.reaches[:, : comparison.count]
    together = (reaches * weights.raked) @ reaches.T
    # A vendor gives way to the others only as far as they reach the same people.
    alone = np.maximum(trust, 1e-9) * full
    shares = reached * np.array(
        [
            joint_shares(alone * overlap[:, None], full * overlap[:, None])[vendor]
            for vendor, overlap in enumerate(together / np.diagonal(together)[:, None])
        ]
    )
    means = comparison.answers.means(weights.raked)[0][comparison.evidence, 0]
    names = comparison.answers.names[comparison.evidence] * len(vendors)
    return pd.DataFrame(names, columns=["outcome", "level"], dtype="str").assign(
        vendor=pd.array(np.repeat(np.array(list(comparison.vendors), object), len(means)), "str"),
        gap=gaps.ravel(),
        se=errors.ravel(),
        z=(gaps / errors).ravel(),
        opt_in_share=shares.ravel(),
        slope=(slopes * shares / np.maximum(alone, 1e-300)).ravel(),
        target=np.tile(means + (shares * gaps).sum(axis=0), len(vendors)),
    )


def _cell_table(cells: Sequence[tuple[float, str, str, str]], most: int) -> pd.DataFrame:
    clearest = list(dict.fromkeys(cell[1:] for cell in sorted(cells, reverse=True)))[:most]
    return pd.DataFrame(clearest, columns=["question", "by", "group"], dtype="str")
