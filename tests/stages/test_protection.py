"""The default's promises for a whole questionnaire, judged by the delivered weights and replicates."""

import numpy as np
import pandas as pd
import pytest
from pairs import measure, overall
from questionnaires import QUESTIONS, blend, errors, people, truth

BIASES = np.r_[0, 0, np.random.default_rng(1).normal(0, 0.3, len(QUESTIONS) - 2)]
"""The first two questions, which the tests declare, look harmless."""


def ratio_and_coverage(trials):
    alone, blended, half_widths = np.stack(trials, axis=1)
    return (blended**2).mean() / (alone**2).mean(), (np.abs(blended) <= half_widths).mean()


def test_undeclared_questions_and_groups_keep_their_error_and_coverage():
    truths, whole, young = (truth(), truth("18-34")), [], []
    for seed in range(15):
        probability, opt_in = people(seed, 600), people(100 + seed, 1800, BIASES)
        result = blend(probability, opt_in, QUESTIONS[:2], replicates=20)
        whole.append(errors(probability, opt_in, result, truths[0]))
        young.append(errors(probability, opt_in, result, truths[1], "18-34"))
    (ratio, coverage), (young_ratio, young_coverage) = map(ratio_and_coverage, (whole, young))
    assert ratio < 1.05
    assert young_ratio < 0.95
    assert min(coverage, young_coverage) > 0.9


def test_a_clean_sample_halves_the_error():
    wanted, trials = truth(), []
    for seed in range(12):
        probability, opt_in = people(seed, 600), people(100 + seed, 1800)
        trials.append(errors(probability, opt_in, blend(probability, opt_in), wanted))
    assert ratio_and_coverage(trials)[0] < 0.6


def test_one_biased_cell_keeps_the_probability_samples_answer():
    probability, opt_in = people(1, 1200), people(2, 3600)
    opt_in.loc[(opt_in["age_group"] == "18-34") & (opt_in.index % 2 == 0), "q1"] = "b"
    result = blend(probability, opt_in)
    assert ("q1", "age_group", "18-34") in set(result.tables["steered_cells"].itertuples(index=False))
    alone, blended, _ = errors(probability, opt_in, result, 0, "18-34")
    assert blended[1] == pytest.approx(alone[1], abs=0.01)


def test_a_number_is_protected_in_its_spread_as_well_as_its_mean():
    generator = np.random.default_rng(3)
    probability = people(1, 1000).assign(score=generator.normal(0, 1, 1000))
    opt_in = people(2, 3000).assign(score=generator.normal(0, 1.6, 3000))
    weights, scores = blend(probability, opt_in).weights, np.r_[probability["score"], opt_in["score"]]
    alone, blended = (
        np.average(np.abs(scores) > 1.28, weights=weights[name].fillna(0))
        for name in ("raked_weight", "weight")
    )
    assert blended == pytest.approx(alone, abs=0.012)


def test_an_answer_that_no_weight_can_put_right_sets_the_opt_in_sample_aside():
    probability = people(1, 1000).assign(panelist=np.where(np.arange(1000) % 25, "no", "yes"))
    result = blend(probability, people(2, 3000).assign(panelist="yes"), ["panelist"])
    found = overall(result, "panelist", "yes")
    assert found["estimate"] == pytest.approx(found["probability_estimate"], abs=0.005)


@pytest.mark.parametrize("variance", [{"replicates": 60}, {"method": "jackknife", "replicates": 200}])
def test_an_opt_in_only_question_allows_for_the_bias_of_the_shared_ones(variance):
    probability = people(1, 150 if "method" in variance else 600).drop(columns="q4")
    result = blend(probability, people(2, 1800, BIASES), ["q4"], variance=variance)
    found, bias = (
        overall(result, "q4", "a"),
        result.tables["protection"].set_index("variable")["bias_sd"]["q4"],
    )
    assert 0.1 < bias < 0.35
    assert found["se"] == pytest.approx(bias * np.sqrt(found["estimate"] * (1 - found["estimate"])), rel=0.2)
    assert found["bias"] == "allowed for"


def test_an_opt_in_only_question_is_predicted_from_the_shared_ones():
    probability, opt_in = people(1, 2000), people(2, 4000, np.eye(len(QUESTIONS))[1] * 0.6)
    opt_in["echo"] = opt_in["q1"].where(np.arange(4000) % 10 > 0, "a")
    expected = 0.1 + 0.9 * (probability["q1"] == "a").mean()
    assert abs((opt_in["echo"] == "a").mean() - expected) > 0.12
    assert overall(blend(probability, opt_in, ["echo"]), "echo", "a")["estimate"] == pytest.approx(
        expected, abs=0.03
    )


def test_limits_force_no_weight_onto_a_biased_sample_and_shares_are_as_delivered():
    probability = people(1, 600)
    opt_in = people(2, 3000, 2 * BIASES).assign(vendor=lambda frame: frame.index % 2)
    free, limited = (
        blend(probability, opt_in, nonprobability={"vendor": "vendor"}, rake=limits)
        for limits in ({}, {"cap": 3, "floor": 0.3})
    )
    assert (
        measure(limited.tables["blend"], "opt_in_share")
        < measure(free.tables["blend"], "opt_in_share") + 0.03
    )
    weights = limited.weights["weight"].to_numpy()
    delivered = pd.Series(weights[600:]).groupby(opt_in["vendor"]).sum() / weights.sum()
    np.testing.assert_allclose(limited.tables["vendors"]["share"], delivered)
    for own in (weights[:600], weights[600:]):
        assert 0.3 - 1e-6 < own.min() / own.mean() < own.max() / own.mean() < 3 + 1e-6


@pytest.mark.parametrize("beside_another", [False, True])
def test_an_oversample_helps_its_group(beside_another):
    truths, young, old = (truth("18-34"), truth("65+")), [], []
    for seed in range(8):
        probability, opt_in = (
            people(seed, 600),
            people(100 + seed, 800, ages=["18-34"]).assign(vendor="young"),
        )
        if beside_another:
            other = people(200 + seed, 800, 2 * BIASES).assign(
                vendor="panel", id=lambda frame: "x" + frame["id"]
            )
            opt_in = pd.concat([opt_in, other], ignore_index=True)
        result = blend(probability, opt_in, nonprobability={"vendor": "vendor"})
        assert set(result.checks["status"]) <= {"passed", "warning"}
        young.append(errors(probability, opt_in, result, truths[0], "18-34"))
        old.append(errors(probability, opt_in, result, truths[1], "65+"))
    assert ratio_and_coverage(young)[0] < 0.65
    assert ratio_and_coverage(old)[0] < 1.05


def test_declaring_a_recode_moves_no_weight():
    probability, opt_in = people(1, 600), people(2, 1800, BIASES)
    plain = blend(probability, opt_in).weights["weight"]
    prepare = {"top": {"column": "q3", "recode": {"low": ["a", "b"], "high": ["c", "d"]}}}
    result = blend(probability, opt_in, ["top"], prepare=prepare)
    np.testing.assert_allclose(result.weights["weight"], plain, rtol=1e-9)
    assert result.tables["column_roles"].set_index("variable")["role"]["top"] == "recode"


def test_zeros_and_ones_do_as_well_declared_numeric():
    probability, opt_in = (
        frame.assign(q1=(frame["q1"] == "b").astype(int))
        for frame in (people(1, 600), people(2, 1800, BIASES))
    )
    nominal, numeric = (
        blend(probability, opt_in, {"q1": kind}).weights["weight"] for kind in ("nominal", "numeric")
    )
    np.testing.assert_allclose(numeric, nominal, rtol=0.02)


def test_a_published_method_is_checked_on_the_undeclared_questions():
    result = blend(people(1, 600), people(2, 1800, BIASES), QUESTIONS[:2], 20, "kw-main")
    check = result.checks.set_index("check").loc["departure"]
    assert check["status"] == "warning"
    assert check["subject"] in QUESTIONS[2:]
    assert "protection" not in result.tables


@pytest.mark.parametrize("sizes", [(30, 8), (40, 3000), (2000, 12)])
def test_tiny_samples_and_vendors_get_weights(sizes):
    opt_in = people(2, sizes[1], BIASES).assign(
        vendor=lambda frame: frame.index < 3, extra=lambda frame: frame["q0"]
    )
    opt_in.loc[:2, "q2"] = None
    result = blend(people(1, sizes[0]), opt_in, ["q0", "q2"], 10, nonprobability={"vendor": "vendor"})
    assert (result.weights["weight"] > 0).all()
    assert result.estimates["se"].notna().all()
