import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pairs import mixed_study, pair, weigh

import svyblend
from svyblend import InputError


@pytest.fixture(scope="module")
def untidy():
    """Integer ids out of order, a column called weight, and questions that one sample lacks."""
    probability, opt_in = (frame.sample(frac=1, random_state=1) for frame in pair("mixed"))
    probability = probability.rename(columns={"base_weight": "weight"}).assign(id=np.arange(600, 0, -1))
    probability["own"] = probability["hours_online"]
    opt_in = opt_in.assign(id=np.arange(900), theirs=opt_in["hours_online"])
    for frame in (probability, opt_in):
        frame["trust"] = np.where(frame["household_size"] > 2, "high", "low")
    probability.loc[probability["age_group"] == "65+", "trust"] = None
    study = mixed_study("ipsw-main", 30, probability={"weight": "weight"})
    return probability, opt_in, weigh(probability, opt_in, study)


def test_data_is_the_users_own_rows_with_their_weights(untidy):
    probability, opt_in, result = untidy
    data = result.data
    assert data["id"].tolist() == [*probability["id"], *opt_in["id"]]
    assert data["id"].dtype == np.int64
    assert data["weight_original"][:600].tolist() == probability["weight"].tolist()
    delivered = result.weights.astype({"id": int, "source": str})
    assert data.merge(delivered, on=["source", "id"]).eval("weight_x == weight_y").sum() == 1500


def test_declared_outcomes_get_the_runs_own_estimates(result):
    pd.testing.assert_frame_equal(result.estimate(["smoker", "hours_online"], by="sex"), result.estimates)


def test_a_question_that_one_sample_lacks_gets_the_others_own_weights(untidy):
    result = untidy[2]
    found = result.estimate(["own", "theirs"]).set_index("outcome")
    assert found[["sample", "bias"]].to_numpy().tolist() == [
        ["probability", "none"],
        ["nonprobability", "left out"],
    ]
    for name, sample in found["sample"].items():
        with pytest.raises(svyblend.InputError, match=f"only the {sample} sample has"):
            result.replicate(lambda data, weights, name=name: (data[name] * weights).sum())
        own = result.replicate(
            lambda data, weights, name=name: np.average(data[name], weights=weights), sample
        )
        assert (own.estimate, own.se) == pytest.approx(tuple(found.loc[name, ["estimate", "se"]]))
        fit = result.regress(f"{name} ~ 1").iloc[0]
        assert (fit["estimate"], fit["se"], fit["sample"]) == (
            pytest.approx(own.estimate),
            pytest.approx(own.se),
            sample,
        )


def test_a_group_that_one_sample_skipped_rests_on_the_other(untidy):
    found = untidy[2].estimate("trust", by="age_group").query("level == 'high'").set_index("group")["sample"]
    assert (found["65+"], found["50-64"]) == ("nonprobability", "both")


def test_only_the_default_method_marks_a_shared_question_as_protected(result):
    assert set(result.estimate("hours_online")["bias"]) == {"left out"}
    probability, opt_in = (frame.rename(columns={"hours_online": "undeclared"}) for frame in pair("mixed"))
    study = mixed_study() | {"outcomes": {}}
    assert set(weigh(probability, opt_in, study).estimate("undeclared")["bias"]) == {"protected"}


def test_the_probability_samples_own_fit_stands_beside_the_blends(result):
    beside = result.regress("smoker ~ age", "logistic")[["probability_estimate", "probability_se"]]
    alone = result.regress("I(smoker == 1) ~ age", "binomial", where="source == 'probability'")
    np.testing.assert_allclose(beside, alone[["estimate", "se"]], rtol=1e-7)


def test_a_function_that_reads_the_weight_column_still_varies(result):
    assert result.replicate(lambda data, _: data["weight"] @ data["age"]).se > 0


def test_a_term_that_repeats_another_is_left_empty(result):
    found = result.regress("hours_online ~ age + I(age * 2) + sex")
    assert found["estimate"].isna().tolist() == [False, False, True, False]


@pytest.mark.parametrize(
    ("formula", "family", "words"),
    [
        ("smoker ~ agee", "binomial", "Did you mean 'age'"),
        ("smoker ~ I(age.sum())", "gaussian", "uses age.sum"),
        ("smoker ~ print(age)", "gaussian", "uses print"),
        ("region ~ age", "binomial", "one response"),
        ("age ~ sex", "binomial", "cannot fit"),
        ("I(age > 50) ~ age", "binomial", "no finite fit"),
        ("I(age > 50) ~ age_group", "binomial", "level of age_group"),
        ("age ~ log(smoker - 1)", "gaussian", "formula"),
        ("age", "gaussian", "cannot be read"),
        ("age ~ sex", "gamma", "no family"),
    ],
)
def test_a_model_that_cannot_be_fitted_says_why(result, formula, family, words):
    with pytest.raises(InputError, match=words):
        result.regress(formula, family)


def test_every_slip_is_reported_at_once(result):
    with pytest.raises(InputError) as caught:
        result.estimate(["smokr", "age"], by="regoin", where="sex == 'femal'")
    assert len(caught.value.problems) == 3
    assert "'female'" in str(caught.value)


def test_a_release_by_the_first_version_opens_for_any_analysis(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).parents[1] / "audit/stored/run-1-release-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    stored = svyblend.open("kw-main")
    again = stored.estimate(list(stored.study.outcomes), by=stored.study.estimates.by)
    np.testing.assert_allclose(again["estimate"], stored.estimates["estimate"])
    assert stored.data["weight"].sum() == pytest.approx(60_000)
    assert stored.data[stored.study.probability.id].dtype == "Int64"
    assert "Estimates" in stored.report("report.html").read_text()
