import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

from svyblend.errors import InputError
from svyblend.methods.fay_herriot import direct_estimates, fit_fay_herriot

ORACLES = Path(__file__).parents[1] / "oracles"


@pytest.fixture
def domains():
    table = pd.read_csv(ORACLES / "domains.csv")
    estimates, variances = (np.array(table[[f"{name}_p", f"{name}_np"]]) for name in ("y", "var"))
    return estimates, variances, np.column_stack([np.ones(len(table)), table["x"]])


def draw(generator, variances, predictors, variance_domain, variance_bias):
    count = len(variances)
    truth = predictors @ [0.3, 0.05] + generator.normal(0, variance_domain**0.5, count)
    estimates = truth[:, None] + generator.normal(0, variances**0.5)
    estimates[:, 1] += generator.normal(0.08, variance_bias**0.5, count)
    return truth, estimates


def dense_deviance(components, estimates, variances, predictors):
    domain, sample = np.nonzero(~np.isnan(estimates))
    fixed, values = np.column_stack([predictors[domain], sample]), estimates[domain, sample]
    own = np.diag(variances[domain, sample] + components[1] * sample)
    inverse = np.linalg.inv(components[0] * (domain == domain[:, None]) + own)
    information = fixed.T @ inverse @ fixed
    residuals = values - fixed @ np.linalg.solve(information, fixed.T @ inverse @ values)
    return np.linalg.slogdet(information)[1] - np.linalg.slogdet(inverse)[1] + residuals @ inverse @ residuals


def test_agrees_with_metafor(domains):
    fit = fit_fay_herriot(*domains)
    expected = json.loads((ORACLES / "expected_scalars.json").read_text())["fay_herriot"]
    assert_allclose(
        [*fit.coefficients, fit.bias, fit.variance_domain, fit.variance_bias],
        [expected[name] for name in ("intercept", "x", "b", "variance_domain", "variance_bias")],
        rtol=1e-4,
    )
    assert_allclose(fit.eblups, pd.read_csv(ORACLES / "expected_eblup.csv")["eblup"], rtol=1e-4)


@pytest.mark.parametrize("components", [(0, 0), (0.003, 0), (0, 0.003), (0.5, 0.001)])
def test_maximises_the_dense_likelihood_with_gaps_and_at_the_boundary(domains, components):
    _, variances, predictors = domains
    _, estimates = draw(np.random.default_rng(1), variances, predictors, *components)
    estimates[:6, 0] = estimates[4:12, 1] = np.nan
    fit, data = fit_fay_herriot(estimates, variances, predictors), (estimates, variances, predictors)
    search = optimize.minimize(dense_deviance, [0.01, 0.01], data, "Nelder-Mead", bounds=[(0, None)] * 2)
    assert min(fit.variance_domain, fit.variance_bias) >= 0
    assert dense_deviance([fit.variance_domain, fit.variance_bias], *data) <= search.fun + 1e-8


def test_estimated_errors_match_real_errors(domains):
    _, variances, predictors = domains
    generator, real, estimated = np.random.default_rng(2), [], []
    for _ in range(300):
        truth, estimates = draw(generator, variances, predictors, 0.0025, 0.001)
        estimates[:8, 0] = np.nan
        fit = fit_fay_herriot(estimates, variances, predictors)
        real.append((fit.eblups - truth) ** 2)
        estimated.append(fit.mean_squared_errors)
    for part in (slice(8), slice(8, None)):
        assert np.mean(estimated, 0)[part].mean() == pytest.approx(np.mean(real, 0)[part].mean(), rel=0.08)


def test_a_domain_without_data_gets_the_regression(domains):
    estimates, variances, predictors = domains
    estimates[0] = variances[0] = np.nan
    fit = fit_fay_herriot(estimates, variances, predictors)
    assert fit.eblups[0] == pytest.approx(predictors[0] @ fit.coefficients)
    assert fit.mean_squared_errors[0] > fit.variance_domain
    assert_allclose(fit.eblups[1:], fit_fay_herriot(estimates[1:], variances[1:], predictors[1:]).eblups)


def test_units_and_repeated_predictors_change_nothing(domains):
    estimates, variances, predictors = domains
    moved = fit_fay_herriot(1e6 * estimates + 1e9, 1e12 * variances, predictors[:, [0, 1, 1]])
    assert_allclose((moved.eblups - 1e9) / 1e6, fit_fay_herriot(*domains).eblups, rtol=1e-7)


def test_refuses_what_cannot_be_fitted(domains):
    estimates, variances, predictors = domains
    with pytest.raises(InputError, match="too few domains"):
        fit_fay_herriot(estimates[:1], variances[:1], predictors[:1, :1])
    with pytest.raises(InputError, match="too few domains"):
        fit_fay_herriot(estimates * [1, np.nan], variances, predictors)
    with pytest.raises(ValueError, match="smooth"):
        fit_fay_herriot(estimates, variances * [0, 1], predictors)


def test_smoothing_never_takes_a_variance_of_zero_for_certainty():
    values, cells = np.array([0.0, 0, 0, 0, 1, 0, 1, 1, 0]), np.array([0, 0, 0, 0, 1, 1, 2, 5, 5])
    direct = direct_estimates(values, cells, 3, np.ones(9), np.ones(9))
    assert_allclose(direct.means, [[0, 0.5], [1, np.nan], [np.nan, 0.5]])
    assert_allclose(direct.direct_variances[:2, 0], 0)
    assert direct.variances[1, 0] == pytest.approx(4 * direct.variances[0, 0])
    assert direct.variances[0, 0] > 0


def test_a_factor_counts_as_copies():
    generator = np.random.default_rng(3)
    values, weights = generator.random((2, 60))
    cells, factors = generator.integers(0, 20, 60), generator.integers(0, 3, 60)
    rows = np.repeat(np.arange(60), factors)
    weighted = direct_estimates(values, cells, 10, weights * factors, factors.astype(float))
    copied = direct_estimates(values[rows], cells[rows], 10, weights[rows], np.ones(len(rows)))
    assert_allclose(weighted.means, copied.means)
    assert_allclose(weighted.variances, copied.variances)
