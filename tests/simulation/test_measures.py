import numpy as np
import pytest

from svyblend.simulation.measures import Errors

TRIALS = 400


def errors_of(seed, trials=TRIALS):
    """Estimates of 0.5 with bias 0.01 and spread 0.02, and standard errors that are a quarter too large."""
    generator = np.random.default_rng(seed)
    alone = 0.5 + generator.normal(0, 0.04, (trials, 2))
    estimate = 0.51 + (alone - 0.5) / 4 + generator.normal(0, 0.02 * np.sqrt(0.75), (trials, 2))
    values = np.stack([estimate, np.full_like(estimate, 0.025), estimate - 0.04, estimate + 0.04], axis=-1)
    return values, alone, np.full(2, 0.5), np.array([0.04, -0.04]), np.ones(2)


def test_measures_equal_their_definitions_and_skip_failed_trials():
    values, alone, *rest = errors_of(0)
    values[:10] = np.nan
    found, error = Errors(values, alone, *rest).by_estimand(), values[10:, :, 0] - 0.5
    bias, mse = error.mean(axis=0), (error**2).mean(axis=0)
    expected = {
        "bias": bias,
        "relative_bias": bias / 0.5,
        "variance": error.var(axis=0, ddof=1),
        "mse": mse,
        "mse_ratio": mse / ((alone[10:] - 0.5) ** 2).mean(axis=0),
        "coverage": (abs(error) <= 0.04).mean(axis=0),
        "se_ratio": 0.025 / error.std(axis=0, ddof=1),
        "error_coverage": (abs(error) <= 1.96 * np.sqrt(mse)).mean(axis=0),
        "bias_reduction": 1 - bias / 0.04,
        # The second overshoots, which the paper's formula rewards.
        "paper_bias_reduction": 1 + np.array([-1, 1]) * bias / 0.04,
    }
    for name, value in expected.items():
        assert found[name] == pytest.approx(value), name
    assert found["bias_mc"] == pytest.approx(error.std(axis=0, ddof=1) / np.sqrt(len(error)), rel=0.001)


@pytest.mark.parametrize("trials", [TRIALS, 1200])
def test_monte_carlo_errors_match_the_spread_of_repeated_studies(trials):
    studies = [Errors(*errors_of(seed, trials)).pooled(np.ones(2, bool)) for seed in range(150)]
    for name, truth in {
        "bias": 0.01,
        "variance": 4e-4,
        "mse": 5e-4,
        "mse_ratio": 5 / 16,
        "se_ratio": 1.25,
    }.items():
        found = [study[name] for study in studies]
        assert np.mean(found) == pytest.approx(truth, rel=0.02)
        assert np.mean([study[f"{name}_mc"] for study in studies]) == pytest.approx(np.std(found), rel=0.2)
