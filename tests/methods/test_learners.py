"""One suite for every learner."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from svyblend.errors import InputError
from svyblend.methods.learners.cbps import CBPSLearner
from svyblend.methods.learners.crf import CRFLearner
from svyblend.methods.learners.ctree import ConditionalTree
from svyblend.methods.learners.gbm import GBMLearner
from svyblend.methods.learners.logistic import LogisticLearner
from svyblend.methods.learners.mboost import MBoostLearner
from svyblend.methods.learners.mob import MOBLearner

KINDS = ("numeric", "numeric", "nominal", "ordinal", "nominal", "numeric")
LEARNERS = [
    LogisticLearner(ridge=0.1),
    CBPSLearner(),
    CBPSLearner(identification="over"),
    MOBLearner(),
    ConditionalTree(),
    CRFLearner(trees=10),
    GBMLearner(trees=40),
    MBoostLearner(steps=100),
]
FLEXIBLE = [MOBLearner(), ConditionalTree(), CRFLearner(trees=30), GBMLearner(), MBoostLearner(steps=500)]


@pytest.fixture(params=LEARNERS, ids=repr)
def learner(request):
    return clone(request.param).set_params(kinds=KINDS)


@pytest.fixture
def mixed():
    """Every kind of covariate, with gaps, a constant column and interactions."""
    generator, rows = np.random.default_rng(0), 1500
    levels = generator.integers(0, [7, 4, 2], (rows, 3))
    covariates = np.column_stack([generator.normal(size=(rows, 2)), levels, np.full(rows, 3.0)])
    log_odds = covariates[:, 0] * (2 * (levels[:, 0] % 2) - 0.5) + covariates[:, 1] ** 2 - 0.5 * levels[:, 1]
    covariates[:, :4][generator.random((rows, 4)) < 0.08] = np.nan
    return covariates, (generator.random(rows) < expit(log_odds)).astype(float)


def fitted(learner, covariates, member, weights=None, at=None):
    return (
        clone(learner).fit(covariates, member, weights).predict_proba(covariates if at is None else at)[:, 1]
    )


@parametrize_with_checks(LEARNERS)
def test_follows_scikit_learn(estimator, check):
    check(estimator)


def test_a_weight_counts_as_copies(learner, mixed):
    covariates, member = mixed
    copies = np.random.default_rng(1).integers(0, 4, len(member))
    rows = np.random.default_rng(2).permutation(np.repeat(np.arange(len(member)), copies))
    copied = fitted(learner, covariates[rows], member[rows], at=covariates)
    assert_allclose(fitted(learner, covariates, member, copies), copied, atol=1e-6)


def test_units_change_nothing(learner, mixed):
    covariates, member = mixed
    weights = np.random.default_rng(1).exponential(size=len(member))
    moved = covariates * [1e-9, 1e7, 1, 1, 1, 5] + [0, 1e10, 0, 0, 0, 0]
    assert_allclose(fitted(learner, moved, member, weights), fitted(learner, *mixed, weights), atol=1e-6)


def test_parameters_name_the_covariates(learner, mixed):
    terms, values = zip(*learner.fit(*mixed).parameters(["age", *"bcdef"]), strict=True)
    assert len(set(terms)) == len(terms)
    assert any("age" in term for term in terms)
    assert np.isfinite(values).all()


def test_a_level_that_one_sample_lacks_and_an_empty_column_are_fitted(learner, mixed):
    covariates, member = mixed
    covariates[np.flatnonzero(member)[:15], 2] = 7
    covariates[np.flatnonzero(member == 0)[0], 4] = 2
    covariates[:, 5] = np.nan
    propensities = fitted(learner, covariates, member)
    assert roc_auc_score(member, propensities) > 0.6


def test_exact_cbps_sets_aside_a_level_that_cannot_be_balanced(mixed):
    covariates, member = mixed
    alone = np.flatnonzero(member)[:15]
    covariates[alone, 2] = 7
    assert_allclose(fitted(CBPSLearner(KINDS), covariates, member)[alone], 1)


def test_predicts_for_levels_and_gaps_that_the_fit_never_saw(learner, mixed):
    strange = np.array([[1e6, -1e6, 50, 9, np.nan, np.nan], [np.nan] * 6])
    propensities = fitted(learner, *mixed, at=strange)
    assert ((propensities >= 0) & (propensities <= 1)).all()


@pytest.mark.parametrize("flexible", FLEXIBLE, ids=repr)
def test_finds_an_interaction_of_levels_with_missing_values(flexible):
    generator = np.random.default_rng(0)
    level, number, missing = (
        generator.integers(0, 8, 6000),
        generator.normal(size=6000),
        generator.random(6000) < 0.4,
    )
    truth = expit(-1 + 3 * (level % 2) * missing)
    covariates = np.column_stack([level, np.where(missing, np.nan, number)])
    flexible = clone(flexible).set_params(kinds=("nominal", "numeric"))
    assert np.corrcoef(fitted(flexible, covariates, generator.random(6000) < truth), truth)[0, 1] > 0.95


@pytest.mark.parametrize("least_weight", [0, 0.5])
@pytest.mark.parametrize(
    ("tuned", "grid"),
    [
        (GBMLearner(KINDS), {"trees": (20, 5), "splits": (1, 4)}),
        (GBMLearner(KINDS, trees=5), {"splits": (1, 2)}),
        (MOBLearner(KINDS), {"depth": (1, 2, 4), "alpha": (0.05, 0.9)}),
        (CRFLearner(KINDS, trees=5), {"mincriterion": (0.999, 0.5, 0.9)}),
        (MBoostLearner(KINDS), {"steps": (10, 40)}),
        (CBPSLearner(KINDS), {"identification": ("exact", "over")}),
    ],
)
def test_candidates_equal_separate_fits(tuned, grid, least_weight, mixed):
    weights = np.resize([least_weight, 1.0, 2.5], len(mixed[1]))
    found = list(tuned.candidates(*mixed, weights, grid))
    assert sorted(tuple(setting[key] for key in grid) for setting, _ in found) == sorted(
        product(*grid.values())
    )
    for setting, propensities in found:
        assert_allclose(propensities, fitted(clone(tuned).set_params(**setting), *mixed, weights), atol=1e-12)


@pytest.mark.parametrize("least_weight", [0, 0.5])
def test_a_refit_equals_a_fit(learner, least_weight, mixed):
    weights = np.resize([least_weight, 1.0, 2.5], len(mixed[1]))
    model, propensities = learner.refitter(*mixed)(weights)
    assert_allclose(propensities, fitted(learner, *mixed, weights), atol=1e-9)
    assert model.parameters("abcdef")


def test_threads_change_nothing(mixed):
    grid, weights = {"splits": (1, 2, 3), "trees": (30,)}, np.ones(len(mixed[1]))
    one, three = (
        [scores for _, scores in GBMLearner(KINDS, threads=threads).candidates(*mixed, weights, grid)]
        for threads in (1, 3)
    )
    assert_array_equal(one, three)


def test_the_seed_decides_the_forest(mixed):
    first, again, other = (
        fitted(CRFLearner(KINDS, trees=5, random_state=seed), *mixed) for seed in (1, 1, 2)
    )
    assert_array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize("wide", [CBPSLearner(), MOBLearner(), MBoostLearner()], ids=repr)
def test_too_many_terms_are_refused_with_a_hint(wide):
    covariates = np.random.default_rng(0).integers(0, 3000, (500, 2))
    with pytest.raises(InputError, match="Merge levels"):
        clone(wide).set_params(kinds=("nominal", "nominal")).fit(covariates, np.arange(500) % 2)


def test_cbps_for_the_treated_weights_the_others_to_their_means():
    generator = np.random.default_rng(8)
    covariates = generator.normal(size=(600, 3))
    member = generator.random(600) < 1 / (1 + np.exp(-covariates[:, 0] - covariates[:, 1] ** 2 / 3))
    against, odds = CBPSLearner(effect="treated").fit(covariates, member).predict_proba(covariates[~member]).T
    weighted = np.average(covariates[~member], axis=0, weights=odds / against)
    np.testing.assert_allclose(weighted, covariates[member].mean(axis=0), atol=1e-5)
