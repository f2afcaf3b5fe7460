"""Which columns count as questions, and who was asked them."""

import numpy as np
import pandas as pd
import pytest
from questionnaires import blend, people

from svyblend.errors import InputError
from svyblend.stages.validate.non_questions import by_name

SIZES = 600, 1500


def with_junk(frame, is_opt_in):
    generator, size = np.random.default_rng(is_opt_in), len(frame)
    when = pd.Timestamp("2025-03-01") + pd.to_timedelta(generator.integers(0, 10**6, size), "s")
    skewed = generator.choice([1, 2, 3, 4, 5], size, p=[0.4, 0.3, 0.15, 0.1, 0.05])
    return frame.assign(
        finished_on=when,
        day=when.strftime("%d/%m/%Y"),
        **{"Duration (in seconds)": generator.lognormal(6 - 0.3 * is_opt_in, 0.5, size)},
        how_long=generator.lognormal(7 - 2 * is_opt_in, 0.5, size),
        via="web" if is_opt_in else "phone",
        surveyMode=generator.choice(["web", "phone"], size, p=[0.9, 0.1] if is_opt_in else [0.5, 0.5]),
        comments=[f"comment {number}" for number in generator.integers(10**9, size=size)],
        token=generator.permutation(10**6)[:size],
        V5=generator.integers(1, 8 if is_opt_in else 6, size),
        V6=generator.choice(["Agree", "Disagree"] if is_opt_in else [1, 2], size),
        V7=6 - skewed if is_opt_in else skewed,
        V8=generator.integers(0, 2, size) + is_opt_in,
        wild=np.r_[generator.normal(size=size - 1), 1.23e12 * is_opt_in],
        empty=np.nan,
        lists=[[1]] * size,
        Twice=generator.integers(0, 2, size),
        twice=generator.integers(0, 2, size),
    )


def roles(result):
    return result.tables["column_roles"].set_index("variable")["role"]


@pytest.fixture(scope="module")
def samples():
    return people(1, SIZES[0]), people(2, SIZES[1])


@pytest.fixture(scope="module")
def junk(samples):
    return [with_junk(frame, place) for place, frame in enumerate(samples)]


def test_columns_that_are_no_questions_change_no_weight_and_are_listed(samples, junk):
    result = blend(*junk)
    np.testing.assert_array_equal(result.weights["weight"], blend(*samples).weights["weight"])
    added = junk[1].columns.difference(samples[1].columns).drop("twice")
    assert set(roles(result)[["V5", "V6", "V7", "V8", "how_long"]]) == {"incomparable"}
    listed = result.tables["protection"].set_index("variable")
    assert not listed["protected"][added].any()
    assert listed["protected"]["q7"]


def test_the_export_and_the_report_list_what_is_protected(junk, tmp_path):
    result = blend(*(frame.drop(columns="lists") for frame in junk), ["q1"], replicates=10)
    result.export(tmp_path / "out.csv")
    listed = pd.read_csv(tmp_path / "out.csv.protection.csv").set_index("variable")
    assert listed["protected"][["q4", "V5"]].tolist() == [True, False]
    result.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert listed["reason"]["V5"] in page
    assert "calibrated to an outcome target" in page


def test_the_study_overrides_each_choice(junk):
    found = roles(blend(*junk, questions={"protect": ["V5", "survey*"], "ignore": ["q1?"]}))
    assert found[["V5", "surveyMode", "q10", "q11", "q1"]].tolist() == [
        *["question"] * 2,
        *["ignored"] * 2,
        "question",
    ]
    mended = {"V8": {"nonprobability": {"recode": {"0": [1], "1": [2]}}}}
    assert roles(blend(*junk, prepare=mended))["V8"] == "question"
    with pytest.raises(InputError, match="which is no column"):
        blend(*junk, questions={"ignore": ["Q55"]})


def test_an_answer_that_only_an_interviewer_records_leaves_the_question_protected(samples):
    probability, opt_in = (frame.assign(scale=np.arange(len(frame)) % 5 + 1) for frame in samples)
    probability.loc[::7, ["q0", "scale"]] = "Don't know", 9
    assert set(roles(blend(probability, opt_in))[["q0", "scale"]]) == {"question"}


@pytest.mark.parametrize(
    ("name", "is_paradata"),
    [("StartDate", True), ("resp_id", True), ("Q3_Page Submit", True), ("LOI", True), ("Q4_DO_1", True),
     ("sleep_duration", False), ("travel_mode", False), ("party_id", False), ("what_to_do", False), ("Q1", False)],
)  # fmt: skip
def test_only_whole_names_mark_paradata(name, is_paradata):
    assert bool(by_name(name)) == is_paradata


@pytest.mark.parametrize("by", ["age_group", "age", "q1"])
def test_groups_that_one_sample_skipped_are_marked_and_not_steered(by):
    probability, opt_in = people(1, 1000), people(2, 3000)
    for seed, frame in enumerate((probability, opt_in)):
        generator = np.random.default_rng(seed)
        frame["age"] = frame["age_group"].str[:2].astype(int) + generator.integers(0, 15, len(frame))
        frame["skipped"] = {
            "age_group": frame["age"] < 50,
            "age": frame["age"] < 45,
            "q1": frame["q1"] == "a",
        }[by]
        frame["pain"] = np.where(
            generator.random(len(frame)) < np.where(frame["skipped"], 0.2, 0.6), "yes", "no"
        )
    probability.loc[probability["skipped"], "pain"] = None
    skipped = opt_in.pop("skipped").to_numpy()
    result = blend(probability.drop(columns="skipped"), opt_in, ["pain"], 20, estimates={"by": ["age_group"]})
    assert set(result.tables["skipped_groups"]["by"]) == {by}
    assert roles(result)["pain"] == "partly asked"
    weights = result.weights["weight"].to_numpy()[1000:]
    assert np.average(opt_in["pain"][skipped] == "yes", weights=weights[skipped]) == pytest.approx(
        0.2, abs=0.03
    )
    whole = result.estimates.query("level == 'yes' and by.isna()").iloc[0]
    assert (whole["sample"], whole["bias"]) == ("nonprobability", "allowed for")
    assert whole["estimate"] == pytest.approx((opt_in["pain"] == "yes").mean(), abs=0.03)


def test_item_nonresponse_and_split_ballots_are_no_skips(samples):
    probability, opt_in = (frame.copy() for frame in samples)
    generator = np.random.default_rng(4)
    probability["q1"] = probability["q1"].mask(generator.random(SIZES[0]) < 0.7)
    probability["q2"] = probability["q2"].mask(
        generator.random(SIZES[0]) < np.where(probability["sex"] == "f", 0.5, 0.1)
    )
    for frame in (probability, opt_in):
        frame["q4"] = frame["q4"].mask(frame["age_group"] == "65+")
    assert blend(probability, opt_in).tables["skipped_groups"].empty
