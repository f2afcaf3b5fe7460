"""Unknown eligibility and nonresponse, against R and by identities."""

import numpy as np
import pandas as pd
import pytest
from pairs import oracle, overall, weigh, with_sections

from svyblend.errors import InputError
from svyblend.methods.nonresponse import WeightingClasses, pool_classes
from svyblend.methods.response_rates import outcome_rates
from svyblend.report.run import render_run_report

MODEL = {"region": "nominal", "urban": "nominal", "age": "numeric"}
WAYS = {
    "classes": {"classes": ["region", "urban"]},
    "model": {"model": MODEL},
    "propensity_classes": {"model": MODEL, "propensity_classes": 5, "eligibility_classes": ["region"]},
}
TARGETS = {"sex": {"Female": 34000, "Male": 32000}, "region": {"East": 20000, "North": 22000, "West": 24000}}


@pytest.fixture
def drawn():
    return oracle("drawn")


def study(nonresponse=WAYS["classes"], **sections):
    keys = {
        "probability": {"weight": "weight", "strata": "stratum", "psu": "psu"},
        "nonresponse": {"disposition": "status", **nonresponse},
        "outcomes": {"hours": "numeric"},
        "variance": {"replicates": 0},
    }
    return with_sections(keys, sections)


def by_id(table, column):
    return table.set_index(table["id"].astype(int))[column].sort_index()


def refusal(drawn, keys):
    with pytest.raises(InputError) as caught:
        weigh(drawn, None, keys)
    return caught.value.problems


@pytest.mark.parametrize("way", WAYS)
def test_weights_and_jackknife_errors_are_those_of_r(drawn, way):
    variance = {"method": "jackknife", "replicates": 200}
    result = weigh(drawn, None, study(WAYS[way], rake={"targets": TARGETS}, variance=variance))
    expected, estimates = oracle("expected_nonresponse"), oracle("expected_nonresponse_estimates")
    np.testing.assert_allclose(
        by_id(result.tables["nonresponse_weights"], "nonresponse_weight"), expected[way], 1e-8
    )
    np.testing.assert_allclose(by_id(result.tables["weights"], "weight"), expected[f"{way}_raked"], 1e-8)
    found = overall(result, "hours")[["estimate", "se"]].astype(float)
    np.testing.assert_allclose(found, estimates.set_index("way").loc[way], 1e-6)


def test_supplied_replicates_of_everyone_drawn_are_adjusted_too(drawn):
    for psu in range(1, 25):
        same_stratum = drawn["stratum"] == (psu + 3) // 4
        drawn[f"rep{psu}"] = drawn["weight"] * np.where(
            drawn["psu"] == psu, 0, np.where(same_stratum, 4 / 3, 1)
        )
    keys = study(rake={"targets": TARGETS}, probability={"replicate_weights": "rep*"}) | {
        "variance": {"scale": 0.75}
    }
    expected = oracle("expected_nonresponse_estimates").set_index("way").loc["classes", "se"]
    assert overall(weigh(drawn, None, keys), "hours")["se"] == pytest.approx(expected, 1e-6)


def test_everyone_drawn_keeps_a_row_and_only_respondents_have_weight(drawn):
    result = weigh(drawn, None, study(variance={"replicates": 5}))
    responded = drawn["status"].isin(["complete", "partial"]).to_numpy()
    np.testing.assert_array_equal(by_id(result.weights, "weight") > 0, responded)
    np.testing.assert_array_equal(by_id(result.replicate_weights, "replicate_5") > 0, responded)
    np.testing.assert_array_equal(by_id(result.weights, "base_weight"), drawn["weight"])
    assert by_id(result.weights, "excluded")[~responded].tolist() == drawn["status"][~responded].tolist()


def test_shares_are_scaled_to_the_eligible_population(drawn):
    result = weigh(drawn, None, study(rake={"targets": {"sex": {"Female": 0.5, "Male": 0.5}}}))
    assert result.weights["weight"].sum() == pytest.approx(oracle("expected_nonresponse")["classes"].sum())


@pytest.mark.parametrize("method", ["auto", "kw-main", "matching"])
def test_a_blend_starts_from_the_adjusted_weights(drawn, method):
    respondents = drawn.dropna(subset="hours").assign(
        weight=oracle("expected_nonresponse")["classes"].to_numpy()
    )
    opt_in = respondents.sample(400, replace=True, random_state=1).assign(id=range(400))[
        ["id", "sex", "age", "hours"]
    ]
    opt_in["hours"] += np.random.default_rng(1).normal(size=400)
    keys = study(
        study={"method": method}, covariates={"sex": "nominal", "age": "numeric"}, variance={"replicates": 4}
    )
    result = weigh(drawn, opt_in, keys)
    del keys["nonresponse"]
    expected = weigh(respondents, opt_in, keys)
    np.testing.assert_allclose(result.tables["weights"]["weight"], expected.weights["weight"], 1e-6)


def test_dispositions_are_read_by_list_range_or_aapor_code(drawn):
    codes = {"complete": 1.1, "partial": 1.2, "refusal": 2.112, "noncontact": 2.21, "other": 2.33}
    coded = drawn["status"].map(codes | {"unknown": 3.19, "ineligible": 4.5}).astype("float32")
    lists = {kind: [code] for kind, code in codes.items()} | {"unknown": [""], "ineligible": {"min": 4}}
    expected = weigh(drawn, None, study()).tables["drawn"]
    for status, keys in ((coded, {"aapor_codes": True}), (coded.mask(drawn["status"] == "unknown"), lists)):
        found = weigh(drawn.assign(status=status), None, study(WAYS["classes"] | keys)).tables["drawn"]
        pd.testing.assert_frame_equal(found, expected)
    [problem] = refusal(drawn.assign(status=coded), study({"complete": [1.1]}))
    assert (problem.code, problem.count) == ("disposition-unclear", (drawn["status"] != "complete").sum())


@pytest.mark.parametrize("keys", [{"classes": ["sex"]}, {"model": ["sex"]}])
def test_a_variable_known_only_for_respondents_is_refused(drawn, keys):
    drawn.loc[drawn["hours"].dropna().index[:5], "sex"] = None
    [problem] = refusal(drawn, study(keys, prepare={"sex": {"impute": True}}, rake={"targets": TARGETS}))
    assert (problem.code, problem.column) == ("nonresponse-unadjustable", "sex")


def test_a_class_without_respondents_is_refused_or_pooled(drawn):
    drawn.loc[drawn.index[drawn["status"] == "refusal"][:3], "urban"] = "Remote"
    for keys in (WAYS["classes"], WAYS["model"]):
        [problem] = refusal(drawn, study(keys))
        assert problem.count == 3 and "Remote" in problem.examples[0]
    result = weigh(drawn, None, study(WAYS["classes"] | {"pool_below": 20}))
    classes = result.tables["response_classes"]
    assert classes["kept"].min() >= 20 and classes["class"].str.contains("Remote").any()


def test_a_small_class_joins_the_nearest_rate_among_those_that_share_its_leading_level():
    levels = np.array([[0, 0], [0, 1], [0, 2], [1, 0]], float)
    pools = pool_classes(levels, np.array([10, 100, 100, 100]), np.array([3, 80, 40, 30]), least=5)
    assert pools.tolist() == [1, 0, 1, 2]


def test_a_replicate_that_drops_a_classs_only_respondent_keeps_the_total():
    adjust = WeightingClasses(np.array([0, 0, 1, 1]), np.array([True, False, True, False]))
    assert adjust(np.array([0.0, 2, 3, 1]), np.array([0, 2])).tolist() == [0, 6]


def test_outcome_rates_by_hand():
    counts = {"complete": 400, "partial": 50, "refusal": 200, "noncontact": 120, "other": 30}
    rates = outcome_rates(**counts, nonrespondent=0, unknown=250, ineligible=200)
    assert rates == pytest.approx(
        {
            "RR1": 400 / 1050,
            "RR2": 450 / 1050,
            "RR3": 0.4,
            "RR4": 0.45,
            "RR5": 0.5,
            "RR6": 450 / 800,
            "e": 0.8,
        }
        | {"COOP1": 400 / 680, "COOP2": 450 / 680, "COOP3": 400 / 650, "COOP4": 450 / 650}
        | {"REF1": 200 / 1050, "REF2": 0.2, "REF3": 0.25, "CON1": 680 / 1050, "CON2": 0.68, "CON3": 0.85}
    )
    assert "COOP1" not in outcome_rates(**counts, nonrespondent=1, unknown=0, ineligible=0)


@pytest.mark.parametrize("way", ["classes", "model"])
def test_the_statement_has_the_rate_and_the_report_no_small_class(drawn, way):
    drawn.loc[drawn["hours"].dropna().index[:2], "urban"] = "Lighthouse"
    result = weigh(drawn, None, study(WAYS[way]))
    page = render_run_report(result.study, result.tables, {})
    rate = result.tables["response_rates"].set_index("rate").loc["RR4", "unweighted"]
    assert f"The response rate was {100 * rate:.1f}% (AAPOR RR4" in page
    assert "Lighthouse" not in page and "response_rate" not in page


def test_nonrespondents_cannot_be_dropped_for_want_of_a_weight(drawn):
    keys = study(probability={"bad_weights": "drop"})
    [problem] = refusal(drawn.assign(weight=drawn["weight"].where(drawn["hours"].notna())), keys)
    assert problem.code == "bad-weight" and "nonrespondents" in problem.message
    result = weigh(drawn.assign(weight=drawn["weight"].mask(drawn["id"] == 2)), None, keys)
    assert len(result.weights) == len(drawn) - 1


def test_a_fault_of_the_frame_and_one_of_the_answers_come_together(drawn):
    drawn["hours"] = drawn["hours"].astype("str").mask(drawn["id"] == 1, "many")
    found = refusal(drawn, study({"classes": ["sex"]}))
    assert {problem.code for problem in found} == {"not-a-number", "nonresponse-unadjustable"}


@pytest.mark.parametrize("more", [{}, {"propensity_classes": 5}])
def test_a_number_that_separates_the_nonrespondents_is_refused(drawn, more):
    drawn["calls"] = np.where(drawn["hours"].notna(), 1, 8) + drawn["age"] / 100
    [problem] = refusal(drawn, study({"model": {"calls": "numeric"}} | more))
    assert "unlike any case" in problem.message
