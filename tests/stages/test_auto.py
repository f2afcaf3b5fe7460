import numpy as np
import pandas as pd
import pytest
from pairs import measure, mixed_study, overall, pair, rows, small_study, weigh
from scipy.special import expit

COVARIATES = {"a": "numeric", "b": "numeric", "sex": "nominal"}


def sample(seed, size, shift=0.0, outcomes=4, biases=()):
    generator = np.random.default_rng(seed)
    a, b = generator.normal(shift, size=(2, size))
    answers = {f"y{k}": a + generator.normal(size=size) + dict(biases).get(k, 0) for k in range(outcomes)}
    return rows(a=a, b=b, sex=generator.choice(["f", "m"], size), w=10.0, **answers)


def blend(probability, opt_in, **sections):
    outcomes = {name: "numeric" for name in opt_in if name.startswith("y")}
    return weigh(probability, opt_in, small_study(COVARIATES, "auto", outcomes=outcomes, **sections))


def test_a_good_opt_in_sample_buys_precision():
    result = blend(
        sample(1, 500, outcomes=20), sample(2, 2000, 0.3, outcomes=20), variance={"replicates": 100}
    )
    gains = result.tables["gains"]
    assert gains["opt_in_share"].mean() > 0.5
    assert (gains["effective_size"] / gains["probability_effective_size"]).mean() > 1


def test_a_bad_opt_in_sample_is_set_aside():
    result = blend(sample(1, 500), sample(2, 2000, 0.3, biases=[(k, 0.6) for k in range(4)]))
    assert measure(result.tables["blend"], "opt_in_share") < 0.15
    assert (result.estimates["estimate"] - result.estimates["probability_estimate"]).abs().max() < 0.015


def test_one_biased_outcome_does_not_spoil_the_rest():
    result = blend(sample(1, 500, outcomes=8), sample(2, 2000, outcomes=8, biases=[(0, 0.6)]))
    gains = result.tables["gains"].set_index("outcome")
    assert gains["opt_in_share"]["y0"] < 0.03
    assert abs(gains["estimate"]["y0"] - gains["probability_estimate"]["y0"]) < 0.025
    assert gains["opt_in_share"].drop("y0").mean() > 0.45


def test_each_vendor_is_judged_apart():
    vendors = [
        sample(2, 800).assign(vendor="good"),
        sample(3, 800, biases=[(k, 0.6) for k in range(4)]).assign(vendor="bad"),
    ]
    opt_in = pd.concat(vendors, ignore_index=True).assign(id=range(1600))
    result = blend(sample(1, 500), opt_in, nonprobability={"vendor": "vendor"}, variance={"replicates": 10})
    shares = result.tables["vendors"].set_index("vendor")["share"]
    assert shares["good"] > 0.25
    assert shares["bad"] < 0.2 * shares["good"]


def test_the_outcome_models_find_steps_and_interactions():
    probability, opt_in = sample(1, 3000, outcomes=0), sample(2, 12_000, 0.5, outcomes=1)
    chance = expit(3 * (opt_in["a"] > 0) * (opt_in["b"] > 0) - 3 * (opt_in["a"] > 1.2) - 1)
    opt_in["y1"] = (np.random.default_rng(3).random(12_000) < chance).astype(float)
    result = blend(probability, opt_in)
    models = result.tables["outcome_models"].set_index("outcome")
    assert models["trees"]["y0"] < 5 < models["trees"]["y1"]
    assert models["r_squared"]["y1"] > 0.3
    truth = expit(
        3 * (probability["a"] > 0) * (probability["b"] > 0) - 3 * (probability["a"] > 1.2) - 1
    ).mean()
    checks = result.tables["cross_checks"].query("outcome == 'y1'")["estimate"]
    np.testing.assert_allclose([overall(result, "y1")["estimate"], *checks], truth, atol=0.025)


def test_without_a_shared_outcome_it_uses_effective_sizes_and_says_so():
    result = blend(sample(1, 500, outcomes=0), sample(2, 1000))
    table = result.tables["blend"]
    own, theirs = (measure(table, f"{name}_effective_size") for name in ("probability", "nonprobability"))
    assert measure(table, "lambda") == pytest.approx(own / (own + theirs))
    assert measure(table, "outcomes_compared") == 0
    assert set(result.estimates["sample"]) == {"nonprobability"}


def test_two_hundred_outcomes_with_gaps():
    probability, opt_in = sample(1, 400, outcomes=200), sample(2, 800, outcomes=200)
    for frame in (probability, opt_in):
        answers = frame.filter(like="y")
        frame[answers.columns] = answers.mask(np.random.default_rng(len(frame)).random(answers.shape) < 0.1)
    result = blend(probability, opt_in)
    errors = ((result.estimates[["estimate", "probability_estimate"]] - probability["a"].mean()) ** 2).mean()
    assert errors["estimate"] < 0.6 * errors["probability_estimate"]
    assert result.tables["design_effects"]["design_effect"].iloc[-1] < 1.4


def test_units_level_names_and_the_scale_of_base_weights_change_nothing():
    def restated(frame):
        return frame.assign(
            income=frame["income"] / 1000 - 7,
            hours_online=frame["hours_online"] * 60 + 5,
            smoker=frame["smoker"].map({0: "z", 1: "a"}),
            region=frame["region"].str[::-1],
            internet=frame["internet"].map({"yes": "0", "no": "1"}),
        )

    probability, opt_in = pair("mixed")
    study = mixed_study("auto", 4, outcomes={"region": "nominal"})
    study["covariates"] = {name: kind for name, kind in study["covariates"].items() if name != "region"}
    usual = weigh(probability, opt_in, study)
    other = weigh(restated(probability).eval("base_weight = base_weight * 37"), restated(opt_in), study)
    np.testing.assert_allclose(other.weights["weight"], usual.weights["weight"], rtol=1e-6)
    np.testing.assert_allclose(
        other.replicate_weights.iloc[:, 2:], usual.replicate_weights.iloc[:, 2:], rtol=1e-6
    )


def test_an_outcome_may_be_a_covariate_or_a_constant():
    probability, opt_in = (frame.assign(same="yes", zero=0) for frame in pair("mixed"))
    outcomes = {"sex": "nominal", "age": "numeric", "same": "nominal", "zero": "numeric"}
    result = weigh(probability, opt_in, mixed_study("auto", 10, outcomes=outcomes))
    assert overall(result, "sex", "female")["estimate"] == pytest.approx(31126 / 60000)
    assert (overall(result, "same")["estimate"], overall(result, "zero")["estimate"]) == (1, 0)


def test_wild_opt_in_numbers_do_not_drag_the_blend():
    probability, opt_in = sample(1, 500), sample(2, 1000)
    opt_in.loc[:14, "y0"] += np.linspace(20, 60, 15)
    found = overall(blend(probability, opt_in, variance={"replicates": 20}), "y0")
    assert abs(found["estimate"] - found["probability_estimate"]) < 0.5 * found["probability_se"]


@pytest.mark.parametrize("unit", [30, 1000])
def test_a_declared_number_in_other_units_leaves_the_probability_samples_estimate(unit):
    probability, opt_in = pair("mixed")
    result = weigh(
        probability, opt_in.assign(hours_online=opt_in["hours_online"] * unit), mixed_study(replicates=10)
    )
    row = overall(result, "hours_online")
    assert abs(row["estimate"] - row["probability_estimate"]) < 0.5 * row["probability_se"]
