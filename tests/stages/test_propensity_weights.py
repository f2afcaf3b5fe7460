import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pairs import SCALARS, measure, mixed_study, numeric_study, oracle, pair, weigh
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from svyblend import CheckError
from svyblend.methods.kernel import KernelWeigher

KERNEL = SCALARS["kernel_weighting"]


def pseudo(result):
    return result.tables["pseudo_weights"]["pseudo_weight"].to_numpy()


@pytest.mark.parametrize(
    ("column", "method", "keys"),
    [
        ("kw_main_triangular", "kw-main", {}),
        ("kw_main_gaussian", "kw-main", {"kernel": "gaussian"}),
        ("kw_pairwise_triangular", "kw-pairwise", {}),
    ],
)
def test_kernel_weights_match_r(column, method, keys):
    result = weigh(*pair("numeric"), numeric_study(method, pseudo_weights=keys))
    np.testing.assert_allclose(pseudo(result), oracle("expected_kernel_weights")[column], rtol=1e-5)


def test_inverse_odds_match_r():
    result = weigh(*pair("numeric"), numeric_study("ipsw-main"))
    np.testing.assert_allclose(pseudo(result), oracle("expected_kernel_weights")["ipsw_main"], rtol=1e-5)


@pytest.mark.parametrize("kernel", ["triangular", "gaussian"])
def test_bandwidths_match_r(kernel):
    result = weigh(*pair("numeric"), numeric_study("kw-main", pseudo_weights={"kernel": kernel}))
    summary = result.tables["pseudo_weight_summary"]
    assert measure(summary, "bandwidth") == pytest.approx(KERNEL[f"bandwidth_{kernel}"], rel=1e-6)
    assert measure(summary, "uncovered_rows") == KERNEL["probability_units_outside_every_kernel"]


def test_standardised_differences_match_r():
    balance = weigh(*pair("numeric"), numeric_study("kw-main")).tables["balance"].set_index("variable")
    assert balance["smd_after"].to_dict() == pytest.approx(KERNEL["smd_after_kw_main_triangular"], rel=1e-5)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.sampled_from(["triangular", "gaussian"]), st.floats(-3.5, 0))
def test_running_sums_equal_the_matrix(seed, shape, log_bandwidth):
    generator, bandwidth = np.random.default_rng(seed), 10**log_bandwidth
    donors, scores = generator.beta(1, 3, 150), generator.beta(4, 2, 200).round(2 + seed % 5)
    raked, factors = generator.lognormal(size=150), generator.integers(0, 3, 200).astype(float)
    distances = np.abs(donors[:, None] - scores) / bandwidth
    if shape == "gaussian":
        least = np.where(factors > 0, distances, np.inf).min(axis=1, keepdims=True)
        kernel = np.exp(np.minimum(least**2 - distances**2, 0) / 2) * (least < 38.6)
    else:
        kernel = np.maximum(1 - distances / 3, 0)
    uncovered = kernel @ factors == 0
    kernel = np.where(uncovered[:, None], 1, kernel) * factors
    found = KernelWeigher(donors, scores, shape)(raked, factors, bandwidth)
    np.testing.assert_allclose(
        found.weights, raked @ (kernel / kernel.sum(axis=1, keepdims=True)), 1e-6, 1e-7
    )
    assert found.uncovered.tolist() == uncovered.tolist()


def test_a_factor_of_two_is_two_rows():
    generator = np.random.default_rng(3)
    donors, scores, factors = generator.random(50), generator.random(80), generator.integers(1, 4, 80)
    once = KernelWeigher(donors, scores)(np.ones(50), factors.astype(float))
    copied = KernelWeigher(donors, scores.repeat(factors))(np.ones(50), np.ones(factors.sum()))
    np.testing.assert_allclose(
        once.weights, np.bincount(np.arange(80).repeat(factors), copied.weights), atol=1e-12
    )


def test_subclasses_share_each_class_equally():
    result = weigh(*pair("numeric"), numeric_study("psas"))
    scores, raked = (
        result.tables["propensities"]["propensity"].to_numpy(),
        result.weights["raked_weight"][:1000],
    )
    classes = np.searchsorted(np.quantile(scores, [0.2, 0.4, 0.6, 0.8]), scores)
    expected = np.bincount(classes[:1000], raked) / np.bincount(classes[1000:])
    np.testing.assert_allclose(pseudo(result), expected[classes[1000:]])


def test_propensity_inverts_the_cross_validated_model():
    result = weigh(*pair("numeric"), numeric_study("propensity"))
    products = pseudo(result) * result.tables["propensities"]["propensity"][1000:]
    np.testing.assert_allclose(products, products.iloc[0])
    tuning = result.tables["tuning"]
    assert tuning["chosen"].idxmax() == tuning["score"].idxmin() > 0


def test_gbm_is_tuned_on_balance_over_the_papers_grid():
    result = weigh(*pair("numeric"), numeric_study("kw-gbm"))
    tuning = result.tables["tuning"]
    tried = {(setting["splits"], setting["trees"]) for setting in map(json.loads, tuning["setting"])}
    assert tried == {(splits, trees) for splits in range(1, 6) for trees in (100, 250, 500, 1000, 2000)}
    assert tuning["score"][tuning["chosen"]].item() == tuning["score"].min()
    assert result.tables["balance"]["smd_after"].abs().mean() == pytest.approx(
        tuning["score"].min(), rel=1e-4
    )


def test_a_users_classifier_takes_the_models_place():
    own = make_pipeline(StandardScaler(), LogisticRegression(C=1e9, tol=1e-10))
    result = weigh(*pair("numeric"), numeric_study("kw-main", pseudo_weights={"classifier": own}))
    np.testing.assert_allclose(
        pseudo(result), oracle("expected_kernel_weights")["kw_main_triangular"], rtol=1e-3
    )
    keys = {"classifier": DecisionTreeClassifier(), "grid": {"max_depth": [2, 4]}}
    result = weigh(*pair("mixed"), mixed_study("kw-main", 4, pseudo_weights=keys))
    assert len(result.tables["tuning"]) == 2
    assert (result.estimates["se"] > 0).all()
    assert weigh(*pair("mixed"), result.study).estimates.equals(result.estimates)


@pytest.mark.parametrize("method", ["auto", "matching", "kw-main", "kw-gbm"])
def test_a_covariate_that_gives_away_the_sample_is_named(method):
    probability, opt_in = pair("mixed")
    study = mixed_study(method, covariates={"mode": "nominal"})
    with pytest.raises(CheckError, match=r"'mode'.*gives away"):
        weigh(probability.assign(mode="phone"), opt_in.assign(mode="web"), study)


@pytest.mark.parametrize("method", ["auto", "kw-main", "ipsw-main"])
def test_covariates_that_together_give_it_away_get_no_weights(method):
    probability, opt_in = pair("numeric")
    with pytest.raises(CheckError, match="apart perfectly"):
        weigh(
            probability.assign(x7=probability["x1"]),
            opt_in.assign(x7=opt_in["x1"] + 1.5),
            numeric_study(method),
        )
