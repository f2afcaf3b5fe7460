import runpy
from pathlib import Path

import numpy as np
import pytest

from svyblend.methods.answers import Answers, Item
from svyblend.methods.bias_posterior import PRIOR, joint_shares, replicate_slopes
from svyblend.methods.model_matrix import Block, intercept
from svyblend.methods.unseen_bias import left_out_gaps


def test_the_worst_case_is_bounded_at_every_bias():
    curves = runpy.run_path(str(Path(__file__).parents[2] / "scripts/derive_auto.py"))["curves"]
    ratio, coverage, width = curves(PRIOR)
    assert ratio[0] < 0.5
    assert ratio.max() < 1.42
    assert coverage.min() > 0.91
    assert width[0] < 0.95


@pytest.mark.parametrize("allowed", [0, 0.3, 1, 1.6])
def test_a_replicates_slope_gives_the_posterior_variance(allowed):
    own, theirs = 2.0, 1.0
    slope = replicate_slopes(np.array(own / (own + theirs)), np.array(allowed))
    wanted = (own * theirs + own**2 * allowed) / (own + theirs)
    assert (1 - slope) ** 2 * own + slope**2 * theirs == pytest.approx(wanted)


def test_vendors_average_out_their_sampling_error_but_not_their_bias():
    assert joint_shares(np.array([0.3]), np.array([0.6])) == pytest.approx(0.3)
    assert joint_shares(np.full(2, 0.5), np.full(2, 0.5)).sum() == pytest.approx(2 / 3)
    assert joint_shares(np.full(5, 0.1), np.full(5, 0.999)).sum() == pytest.approx(0.1, rel=0.01)


def test_the_designs_totals_give_every_mean_in_every_group():
    generator = np.random.default_rng(0)
    weights, numbers, groups = (
        generator.random(200),
        generator.normal(5, 2, 200),
        generator.integers(-1, 3, 200),
    )
    mostly_missing = np.where(generator.random(200) < 0.7, -1, generator.integers(0, 2, 200))
    items = [
        Item("a", ("x", "y", "z"), generator.integers(-1, 3, 200)),
        Item("b", ("low", "high"), mostly_missing, numbers, 4.0, 3.0),
    ]
    answers = Answers(items, [Block(groups, 3)], [intercept(200)])
    values = np.hstack([item.columns(np.arange(200)) for item in items]) * answers.scales + answers.centres
    inside = np.column_stack([np.ones(200), groups[:, None] == np.arange(3)]) * weights[:, None]
    means = answers.means(weights)[0]
    np.testing.assert_allclose(means, np.nan_to_num(values).T @ inside / (~np.isnan(values).T @ inside))
    np.testing.assert_allclose(answers.means_by(Block(groups, 3), weights)[0], means[:, 1:])
    np.testing.assert_allclose(answers.totals_for(means, answers.totals(weights)), answers.totals(weights))


def test_a_left_out_gap_is_the_regression_estimators_residual():
    generator = np.random.default_rng(1)
    values = (generator.normal(size=(500, 1)) + generator.normal(size=(500, 3)) > 0.5).astype(np.int8)
    answers = Answers([Item(str(number), ("no", "yes"), column) for number, column in enumerate(values.T)])
    targets = np.array([0.3, 0.45, 0.4])
    found = left_out_gaps(answers, np.ones(500), 0, 500 * np.r_[1, targets], 1e-12)
    fit = np.linalg.lstsq(np.c_[np.ones(500), values[:, 1:]], values[:, 0])[0]
    share = max(values[:, 0].mean(), targets[0])
    assert found[0] == pytest.approx(
        (fit @ np.r_[1, targets[1:]] - targets[0]) / np.sqrt(share * (1 - share))
    )
