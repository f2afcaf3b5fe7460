"""The tracker's statistics, on simulated gaps."""

import numpy as np
import pytest

from svyblend.methods.tracking import bias
from svyblend.methods.tracking.bias import Questions
from svyblend.methods.tracking.correction import VendorWaves, correct

OWN, THEIRS, REPLICATES = 1 / 500, 1 / 1600, 40
GAP_SE = (OWN + THEIRS) ** 0.5


def tracked(generator, biases, *, returning=0.0, unwatched=0):
    """The last wave's errors and their spreads, over the probability sample's. Biases are vendors × answers × waves."""
    _, answers, waves = biases.shape
    own = generator.normal(0, OWN**0.5, (answers, waves, 1 + REPLICATES))
    for wave in range(1, waves):
        own[:, wave] = returning * own[:, wave - 1] + (1 - returning**2) ** 0.5 * own[:, wave]
    elapsed, variances = np.r_[0.0, np.ones(waves - 1)], np.full((answers, 1, waves), OWN)
    if unwatched:
        own[:, -1], variances[..., -1], elapsed[-1] = 0, np.inf, unwatched
    series = []
    for each in biases:
        errors = generator.normal(0, THEIRS**0.5, own.shape) - own
        replicates = [errors[:, None, wave, 1:] / REPLICATES**0.5 for wave in range(waves)]
        gaps, theirs = (each + errors[..., 0])[:, None], np.full(variances.shape, THEIRS)
        series.append(
            VendorWaves(gaps, variances, theirs, replicates, range(waves), elapsed, np.ones((answers, 1)))
        )
    signs = generator.choice([-1.0, 1.0], (answers, REPLICATES))
    found = correct(series, np.ones(answers), Questions(np.arange(answers), np.ones(answers)), signs)
    spreads = np.linalg.norm(own[:, -1, 1:] / REPLICATES**0.5 + found.errors[:, 0], axis=1)
    return (own[:, -1, 0] + found.shifts[:, 0]) / OWN**0.5, spreads / OWN**0.5, found


def steady(generator, answers, waves, vendors=1, drift=0.0):
    steps = generator.normal(0, drift, (vendors, answers, waves))
    return generator.normal(0, 0.18, (vendors, answers, 1)) + steps.cumsum(axis=2)


def covered(errors, spreads):
    return np.mean(np.abs(errors) < 2.02 * spreads)


def test_without_drift_or_hedging_it_is_the_gap_less_the_mean_gap(monkeypatch):
    for name, value in (("DRIFTS", 0 * bias.DRIFTS), ("JUMP_ODDS", 0), ("QUESTION_BREAK_Z", np.inf)):
        monkeypatch.setattr(bias, name, value)
    generator = np.random.default_rng(0)
    *_, found = tracked(generator, 100 * steady(generator, 2000, 6))
    gaps = found.lessons[0].everyone.values
    expected = OWN / (OWN + THEIRS) * (gaps[:, -1] - gaps.mean(axis=1))
    assert np.abs(found.shifts[:, 0] - expected).max() < 0.1 * GAP_SE


@pytest.mark.parametrize(
    ("options", "most"),
    [({}, 0.45), ({"drift": 0.01}, 0.5), ({"drift": 0.025}, 0.65), ({"vendors": 3}, 0.35)],
)
def test_earlier_waves_cut_the_error_and_intervals_hold(options, most):
    generator = np.random.default_rng(1)
    errors, spreads, found = tracked(generator, steady(generator, 2000, 9, **options))
    assert np.mean(errors**2) < most and 0.93 < covered(errors, spreads) < 0.985
    assert found.lessons[0].bias.drift ** 0.5 == pytest.approx(options.get("drift", 0), abs=0.007)


def test_returning_respondents_errors_do_not_pass_for_bias():
    generator = np.random.default_rng(2)
    errors, spreads, found = tracked(generator, steady(generator, 2000, 9), returning=0.7)
    assert np.mean(errors**2) < 0.7 and covered(errors, spreads) > 0.94
    assert found.lessons[0].bias.drift < 0.007**2


@pytest.mark.parametrize("size", [1.5, 3, 12])
def test_one_questions_jump_does_bounded_harm(size):
    ratios = []
    for waves_since in (1, 3):
        generator = np.random.default_rng(3)
        biases = steady(generator, 6000, 7 + waves_since)
        biases[0, :400, 7:] += size * GAP_SE
        errors, spreads, _ = tracked(generator, biases)
        ratios.append(np.mean(errors[:400] ** 2))
        assert covered(errors[:400], spreads[:400]) > 0.84
    assert ratios[0] < 2.1 and ratios[1] < 1


def test_a_swapped_vendor_is_one_break_and_is_learned_anew():
    generator = np.random.default_rng(4)
    biases = np.concatenate([steady(generator, 1000, 7), steady(generator, 1000, 3)], axis=2)
    for waves, most in ((8, 1.1), (10, 0.7)):
        errors, spreads, found = tracked(generator, biases[..., :waves])
        assert np.mean(errors**2) < most and covered(errors, spreads) > 0.92
        assert np.flatnonzero(found.lessons[0].bias.vendor_breaks).tolist() == [7]


@pytest.mark.parametrize("vendors", [1, 2])
def test_without_a_probability_sample_intervals_widen_with_time(vendors):
    widths = []
    for months in (1, 12):
        generator = np.random.default_rng(5)
        biases = steady(generator, 1000, 7 + months, vendors, drift=0.01)[..., [*range(7), -1]]
        errors, spreads, found = tracked(generator, biases, unwatched=months)
        assert covered(errors, spreads) > 0.94
        assert found.shares.sum(axis=0) == pytest.approx(1, abs=1e-3)
        widths.append(spreads.mean())
    assert widths[1] > 1.1 * widths[0]
