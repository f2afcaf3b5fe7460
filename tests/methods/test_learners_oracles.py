"""The learners beside R's, and beside the definitions that they take short cuts to."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from svyblend.methods.learners.breakpoint import Rows, best_cut, fit_halves
from svyblend.methods.learners.cbps import CBPSLearner
from svyblend.methods.learners.crf import CRFLearner
from svyblend.methods.learners.ctree import ConditionalTree
from svyblend.methods.learners.gbm import GBMLearner
from svyblend.methods.learners.instability import log_sup_lm_tail
from svyblend.methods.learners.logistic import LogisticLearner
from svyblend.methods.learners.mboost import MBoostLearner
from svyblend.methods.learners.mob import MOBLearner
from svyblend.methods.learners.splits import log_chi_square_tail
from svyblend.methods.model_matrix import Block, ModelMatrix, intercept

ORACLES = Path(__file__).parents[1] / "oracles"
NAMES = [f"x{number}" for number in range(1, 8)]
STACKED = pd.concat(
    pd.read_csv(ORACLES / f"numeric_{source}.csv") for source in ("probability", "nonprobability")
).merge(pd.read_csv(ORACLES / "expected_propensities.csv"), on="id")
STACKED = STACKED.merge(pd.read_csv(ORACLES / "expected_mboost_kern.csv"), on="id")
COVARIATES, MEMBER = STACKED[NAMES].to_numpy(), STACKED["id"].str.startswith("N").to_numpy(float)


def fitted(learner, covariates=COVARIATES, member=MEMBER, weights=None):
    return learner.fit(covariates, member, weights).predict_proba(covariates)[:, 1]


@pytest.mark.parametrize(
    ("column", "learner", "tolerance"),
    [
        ("logit_main", LogisticLearner(), 1e-7),
        ("cbps_exact", CBPSLearner(), 1e-3),
        ("mob_depth2", MOBLearner(depth=2), 1e-4),
        ("mob_depth3", MOBLearner(depth=3), 1e-4),
        ("ctree", ConditionalTree(), 1e-12),
        ("mboost_linear", MBoostLearner(step_size=0.1, base_learners=("linear",)), 1e-10),
        ("mboost_splines", MBoostLearner(step_size=0.1, base_learners=("spline",)), 1e-6),
        ("steps_50", MBoostLearner(steps=50), 1e-6),
        ("steps_500", MBoostLearner(steps=500), 1e-6),
    ],
)
def test_equals_r(column, learner, tolerance):
    assert_allclose(fitted(learner), STACKED[column], atol=tolerance, rtol=0)


@pytest.mark.parametrize(
    ("column", "learner"),
    [("cforest_seed1", CRFLearner()), ("cforest_seed2", CRFLearner()), ("gbm_depth3_trees250", GBMLearner())],
)
def test_follows_r(column, learner):
    propensities = fitted(learner)
    assert np.corrcoef(propensities, STACKED[column])[0, 1] > 0.99
    # The spread of R's own forest moves by 4% from seed to seed.
    assert propensities.std() == pytest.approx(STACKED[column].std(), rel=0.04)


def test_mob_splits_on_the_variables_that_r_does():
    terms = [term for term, _ in MOBLearner().fit(COVARIATES, MEMBER).parameters(NAMES) if "p-value" in term]
    assert [term.split()[3] for term in terms] == ["x4", "x2", "x2"]


def test_exact_cbps_balances_the_covariates():
    propensities = fitted(CBPSLearner())
    signed = MEMBER / propensities - (1 - MEMBER) / (1 - propensities)
    assert_allclose(signed @ COVARIATES / len(signed), 0, atol=1e-6)


def test_over_identified_cbps_minimises_its_criterion():
    design = np.column_stack([np.ones(len(MEMBER)), COVARIATES])
    likeliest = fitted(LogisticLearner())
    variance = likeliest * (1 - likeliest)
    stacked = np.hstack([design * variance[:, None] ** 0.5, design / variance[:, None] ** 0.5])
    weighting = np.linalg.inv(stacked.T @ stacked)

    def criterion(log_odds):
        p = expit(log_odds)
        moments = np.r_[(MEMBER - p) @ design, (MEMBER - p) / (p * (1 - p)) @ design]
        return moments @ weighting @ moments

    found = fitted(CBPSLearner(identification="over"))
    log_odds = np.log(found / (1 - found))
    nearby = [criterion(log_odds + nudge * column) for column in design.T for nudge in (-1e-3, 1e-3)]
    assert criterion(log_odds) < min(nearby)


@pytest.mark.parametrize("seed", range(3))
def test_the_cut_search_finds_what_refitting_at_every_cut_finds(seed):
    rows = np.random.default_rng(seed).choice(len(MEMBER), 400, replace=False)
    rows = rows[np.argsort(COVARIATES[rows, 3])]
    design = ModelMatrix.of([intercept(400), *map(Block.of_numbers, COVARIATES[rows].T)])
    node, ends = Rows(design, MEMBER[rows], np.ones(400)), np.arange(80, 321)
    start = node.fit(None)
    assert best_cut(node, ends, start)[1] == min(ends, key=lambda end: fit_halves(node, end, [start] * 2)[0])


@pytest.mark.parametrize("terms", [1, 8])
def test_the_sup_lm_tail_matches_simulated_bridges(terms):
    walks = np.random.default_rng(0).standard_normal((1500, terms, 1000), np.float32).cumsum(axis=2)
    time = np.arange(1, 1001, dtype=np.float32)[99:900] / 1000
    squares = ((walks[:, :, 99:900] - time * walks[:, :, -1:]) ** 2).sum(axis=1) / 1000
    critical = np.quantile((squares / (time * (1 - time))).max(axis=1), 0.95)
    assert np.exp(log_sup_lm_tail(float(critical), terms, 0.1)) == pytest.approx(0.05, abs=0.025)


def test_tails_too_small_for_a_float_keep_their_order():
    assert_allclose(log_chi_square_tail(np.array([10.0, 5000, 9000]), np.full(3, 2)), [-5, -2500, -4500])


@pytest.mark.parametrize("kind", ["numeric", "nominal"])
@pytest.mark.parametrize("learner", [MOBLearner, ConditionalTree])
def test_trees_seldom_split_on_noise(learner, kind):
    generator, splits = np.random.default_rng(0), 0
    for _ in range(100):
        covariates = (
            generator.normal(size=(400, 3)) if kind == "numeric" else generator.integers(0, 4, (400, 3))
        )
        terms = learner([kind] * 3).fit(covariates, np.arange(400) < 200).parameters("abc")
        splits += "p-value" in terms[0][0]
    assert splits <= 10


@pytest.mark.parametrize(("rare", "isolated"), [(9, False), (10, True)])
def test_a_gbm_leaf_counts_rows_however_rare_a_class_is(rare, isolated):
    covariates = (np.arange(5000) < rare).astype(float)[:, None]
    member = np.arange(5000) >= 5
    assert (np.ptp(fitted(GBMLearner(trees=20), covariates, member)) > 0) == isolated


def test_gbm_does_not_depend_on_the_scale_of_the_weights():
    scaled = fitted(GBMLearner(trees=50, min_leaf=10 * 1024), weights=np.full(len(MEMBER), 1024))
    assert_allclose(scaled, fitted(GBMLearner(trees=50)), atol=1e-12)


def test_gains_rank_whole_variables():
    generator = np.random.default_rng(0)
    covariates = np.column_stack(
        [generator.normal(size=3000), generator.integers(0, 30, 3000), np.ones(3000)]
    )
    member = generator.random(3000) < 0.3 + 0.4 * (covariates[:, 1] % 2)
    noise, levels, constant = (
        GBMLearner(["numeric", "nominal", "numeric"], trees=20).fit(covariates, member).gains()
    )
    assert levels > 10 * noise
    assert constant == 0
