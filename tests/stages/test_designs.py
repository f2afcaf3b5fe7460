"""One sample alone, references, domains and trimming."""

import numpy as np
import pandas as pd
import pytest
from pairs import MIXED_COVARIATES, measure, mixed_study, oracle, overall, pair, weigh

from svyblend import InputError

MARGINS = oracle("mixed_margins")


def without(study, *sections):
    return {name: keys for name, keys in study.items() if name not in sections}


def probability_study(*arguments, **sections):
    return without(mixed_study(*arguments, **sections), "nonprobability")


def opt_in_study(method="auto", replicates=0, **sections):
    return without(mixed_study(method, replicates, **sections), "probability")


def people(rows, seed=0):
    generator = np.random.default_rng(seed)
    sex, region = (
        generator.choice(["F", "M"], rows),
        generator.choice(list("NESW"), rows, p=[0.4, 0.3, 0.2, 0.1]),
    )
    age = generator.integers(0, 90, rows)
    vote = np.where(generator.random(rows) < 0.2 + 0.6 * (sex == "F"), "yes", "no")
    return pd.DataFrame({"id": np.arange(rows), "sex": sex, "region": region, "age": age, "vote": vote})


def adults(rows, seed=1):
    return people(rows, seed).query("age >= 18").reset_index(drop=True)


def shares(frame, weights, by):
    return pd.Series(np.asarray(weights)).groupby([frame[name].to_numpy() for name in by]).sum() / np.sum(
        weights
    )


def delivered(result, frame):
    return result.tables["weights"].set_index("id")["weight"].loc[frame["id"].astype(str)].to_numpy()


def test_a_probability_sample_alone_has_rs_weights_and_jackknife_errors():
    probability = pair("mixed")[0]
    result = weigh(probability, None, probability_study(replicates=200, variance={"method": "jackknife"}))
    np.testing.assert_allclose(
        delivered(result, probability), oracle("expected_calibration")["raked"], rtol=1e-6
    )
    expected = oracle("expected_estimates")
    expected = expected.set_index(expected.columns[0]).iloc[:, :2]
    for name, row in {
        "mean_smoker": overall(result, "smoker", "1"),
        "mean_hours_online": overall(result, "hours_online"),
        "total_smoker": result.tables["totals"].query("level == '1'").iloc[0],
    }.items():
        np.testing.assert_allclose([row["estimate"], row["se"]], expected.loc[f"raked_jkn_{name}"], rtol=1e-6)


def test_a_probability_sample_alone_needs_no_covariates_or_targets():
    probability = pair("mixed")[0]
    result = weigh(probability, None, without(probability_study(replicates=4), "covariates", "rake"))
    np.testing.assert_allclose(delivered(result, probability), probability["base_weight"])
    assert overall(result, "hours_online")["se"] > 0


@pytest.mark.parametrize("with_reference", [False, True])
def test_an_opt_in_sample_alone_meets_its_margins_and_cap_exactly(with_reference):
    probability, opt_in = pair("mixed")
    study = opt_in_study(replicates=4, rake={"cap": 4})
    study |= {"reference": {"weight": "base_weight"}} if with_reference else {}
    result = weigh(None, opt_in, study, reference=probability if with_reference else None)
    weights = delivered(result, opt_in)
    assert len(result.weights) == len(opt_in)
    assert weights.max() / weights.mean() == pytest.approx(4)
    for variable, level, total in MARGINS.itertuples(index=False):
        assert weights[opt_in[variable] == level].sum() == pytest.approx(total, rel=1e-8)


@pytest.mark.parametrize("method", ["kw-main", "ipsw-main", "psas"])
def test_a_reference_gives_the_pseudo_weights_that_it_would_as_a_probability_sample(method):
    probability, opt_in = pair("mixed")
    study = without(mixed_study(method), "rake")
    blend = weigh(probability, opt_in, study).tables["pseudo_weights"]["pseudo_weight"]
    study = without(study, "probability") | {"reference": {"weight": "base_weight"}}
    alone = weigh(None, opt_in, study, reference=probability).weights["weight"]
    np.testing.assert_allclose(alone / alone.sum(), blend / blend.sum(), rtol=1e-5)


def test_a_large_reference_is_met_through_its_stand_ins():
    reference, opt_in = people(40_000), adults(3000)
    reference["income"] = np.random.default_rng(2).gamma(2, 10, len(reference))
    opt_in["income"] = np.random.default_rng(3).gamma(2, 9, len(opt_in))
    covariates = {"sex": "nominal", "region": "nominal", "age": "numeric", "income": "numeric"}
    study = {"covariates": covariates, "reference": {"where": "age >= 18"}, "variance": {"replicates": 2}}
    balance = weigh(None, opt_in, study, reference=reference).tables["balance"].set_index("variable")
    means = reference.query("age >= 18")[["age", "income"]].mean()
    np.testing.assert_allclose(balance["probability"][["age", "income"]], means, rtol=1e-6)
    assert balance["smd_after"].abs().max() < 0.01


def margin_study(**reference):
    return {
        "reference": reference,
        "prepare": {"band": {"column": "age", "bands": {"young": 18, "old": 50}}},
        "rake": {"margins": ["region", "sex:band"]},
        "outcomes": {"vote": "nominal"},
        "variance": {"replicates": 200},
    }


def test_targets_come_from_microdata_with_the_studys_recodes_and_filter():
    reference, opt_in = people(5000).assign(w=lambda f: 50.0 + f["age"]), adults(600)
    result = weigh(None, opt_in, margin_study(weight="w", where="age >= 18"), reference=reference)
    grown = reference.query("age >= 18").assign(old=lambda f: f["age"] >= 50)
    weights = delivered(result, opt_in)
    assert weights.sum() == pytest.approx(grown["w"].sum())
    for by in (["region"], ["sex", "old"]):
        found = shares(opt_in.assign(old=opt_in["age"] >= 50), weights, by)
        np.testing.assert_allclose(found, shares(grown, grown["w"], by), rtol=1e-8)
    shuffled = weigh(None, opt_in, result.study, reference=reference.sample(frac=1, random_state=1))
    pd.testing.assert_frame_equal(shuffled.replicate_weights, result.replicate_weights, check_exact=True)


def test_cell_counts_give_the_microdatas_weights_and_add_no_variance():
    reference, opt_in = adults(800, seed=5).assign(w=100.0), adults(5000)
    cells = reference.groupby(["sex", "region", "age"])["w"].sum().reset_index()
    total = pd.DataFrame({"sex": ["Total"], "w": [cells["w"].sum()]})
    survey = weigh(None, opt_in, margin_study(weight="w"), reference=reference)
    census = weigh(None, opt_in, margin_study(weight="w", sampled=False), reference=reference)
    counted = weigh(None, opt_in, margin_study(weight="w"), reference=pd.concat([cells, total]))
    for result in (survey, counted):
        np.testing.assert_allclose(result.weights["weight"], census.weights["weight"], rtol=1e-9)
    errors = [overall(result, "vote", "yes")["se"] for result in (survey, census, counted)]
    assert errors[2] == pytest.approx(errors[1])
    # The answer follows sex with a slope of 0.6, and the reference's share of women has variance 0.25 / n.
    assert errors[0] ** 2 - errors[1] ** 2 == pytest.approx(0.6**2 * 0.25 / len(reference), rel=0.2)


@pytest.mark.parametrize("design", ["psu", "replicates"])
def test_a_reference_surveys_own_design_counts(design):
    clusters = adults(100, seed=6).assign(w=10.0, psu=lambda f: f["id"])
    reference, opt_in = pd.concat([clusters] * 10, ignore_index=True), adults(5000)
    keys = {"psu": "psu"}
    if design == "replicates":
        size, keys = len(clusters), {"replicate_weights": "rep*", "replicate_scale": 1 - 1 / len(clusters)}
        left_out = {
            f"rep{psu}": (reference["psu"] != psu) * 10 * size / (size - 1) for psu in clusters["psu"]
        }
        reference = pd.concat([reference, pd.DataFrame(left_out)], axis=1)
    result = weigh(None, opt_in, margin_study(weight="w", **keys), reference=reference)
    assert overall(result, "vote", "yes")["se"] == pytest.approx(0.3 / np.sqrt(len(clusters)), rel=0.15)


def test_a_reference_with_rows_outside_the_population_is_refused():
    reference = people(2000).assign(region=lambda f: f["region"].where(f["age"] >= 18))
    study = {"reference": {}, "rake": {"margins": ["region"]}}
    with pytest.raises(InputError, match=r"missing for \d+% of the reference.*where"):
        weigh(None, adults(300), study, reference=reference)


def test_margins_and_caps_hold_within_domains(tmp_path):
    sample = adults(900).assign(country=lambda f: np.where(f["id"] % 3, "Big", "Small"))
    sample["w"] = np.where(sample["country"] == "Big", 1000.0, 10.0) * (1 + sample["age"] / 20)
    (tmp_path / "t.csv").write_text(
        "Country,variable,level,percent\nBig,sex,F,60\n,,M,40\nSmall,sex,F,45\n,,M,55\n"
    )
    inline = {"Big": {"sex": {"F": 0.6, "M": 0.4}}, "Small": {"sex": {"F": 0.45, "M": 0.55}}}
    for targets in (tmp_path / "t.csv", inline):
        rake = {"targets": targets, "within": "country", "cap": 1.4}
        weights = delivered(weigh(sample, None, {"probability": {"weight": "w"}, "rake": rake}), sample)
        for country, women in (("Big", 0.6), ("Small", 0.45)):
            own = sample["country"] == country
            assert weights[own].sum() == pytest.approx(sample["w"][own].sum())
            assert np.average(sample["sex"][own] == "F", weights=weights[own]) == pytest.approx(women)
            assert weights[own].max() / weights[own].mean() == pytest.approx(1.4)


def test_trimming_reaches_the_stated_design_effect_and_keeps_the_margins():
    opt_in = pair("mixed")[1]
    study = opt_in_study(replicates=4)
    before = weigh(None, opt_in, study).tables["design_effects"]["design_effect"].iloc[-1]
    limit = before - 0.01
    result = weigh(None, opt_in, study | {"trim": {"design_effect": limit}})
    weights = delivered(result, opt_in)
    assert limit - 1e-4 < len(weights) * (weights @ weights) / weights.sum() ** 2 <= limit
    assert measure(result.tables["trimming_nonprobability"], "rows_trimmed") > 0
    for variable, level, total in MARGINS.itertuples(index=False):
        assert weights[opt_in[variable] == level].sum() == pytest.approx(total, rel=1e-8)
    with pytest.raises(InputError, match="cannot bring the design effect below"):
        weigh(None, opt_in, study | {"trim": {"design_effect": 1.001}})


@pytest.mark.parametrize(
    ("given", "study", "reason"),
    [
        ("", {}, "no sample"),
        ("p", probability_study("kw-main"), "kw-main needs an opt-in sample"),
        ("p", probability_study(composite={"cap": 3}), r"\[composite\] would be ignored"),
        ("p", mixed_study(), "names no file"),
        ("p", probability_study(rake={"margins": ["sex"]}), "the study has none"),
        ("n", {"covariates": MIXED_COVARIATES}, "needs something to be weighted to"),
        ("n", opt_in_study("kw-main"), "needs a reference with covariates"),
        ("nr", opt_in_study("matching"), "would keep their weight"),
        ("nr", opt_in_study("small-area"), "compares two samples"),
        ("nr", opt_in_study(rake={"margins": ["sex"]}), "given twice"),
        ("pn", without(mixed_study(), "covariates"), "needs covariates"),
    ],
)
def test_a_design_that_cannot_be_served_says_why(given, study, reason):
    probability, opt_in = pair("mixed")
    frames = [
        frame if key in given else None
        for key, frame in zip("pnr", (probability, opt_in, probability), strict=True)
    ]
    with pytest.raises(InputError, match=reason):
        weigh(frames[0], frames[1], study, reference=frames[2])
