"""Screening excludes whom its rules name, and gives the weights that deleting their rows would."""

import numpy as np
import pandas as pd
import pytest
from files.survey_files import people, problems, samples, study, validated
from pairs import oracle, weigh

from svyblend.errors import InputError
from svyblend.export.write import export_respondents
from svyblend.methods.near_copies import earlier_near_copies
from svyblend.report.run import render_run_report
from svyblend.study.schema import load_study

GRID = [f"q{number}" for number in range(1, 31)]
RULES = {
    "copies": {"near_copies": 0.9, "only": "nonprobability"},
    "attention": {"where": "attention != 'Blue'"},
    "speeders": {"speed": "seconds", "below_median": 0.3},
    "flat": {"straight_lining": "q*"},
    "twice": {"repeated": "email"},
}
PLANTED = {"attention": [1, 2, 3], "speeders": [4, 5], "flat": [6], "twice": [10], "copies": [100]}


@pytest.fixture
def opt_in():
    generator = np.random.default_rng(5)
    frame = people(160, 2).assign(attention="Blue", seconds=generator.integers(400, 900, 160))
    frame[GRID] = generator.integers(1, 6, (160, len(GRID)))
    frame = frame.assign(email=[f"p{n}@example.org" for n in frame["id"]]).set_index("id", drop=False)
    frame.loc[[1, 2, 3], "attention"] = "Red"
    frame.loc[[3, 4, 5], "seconds"] = 60
    frame.loc[6, GRID] = 3
    frame.loc[[10, 11, 20, 21], "email"] = [" P9@example.org", "p1@example.org", None, None]
    frame.loc[100] = frame.loc[99].to_dict() | {"id": 100, "email": "new@example.org", "q1": 0}
    return frame.reset_index(drop=True)


def screened(rules, **sections):
    return study(**sections) | {"screen": rules}


def excluded(tables):
    table = tables.get("exclusions", pd.DataFrame(columns=["rule", "id"]))
    return {rule: sorted(map(int, ids)) for rule, ids in table.groupby("rule")["id"]}


def test_each_rule_excludes_those_planted_and_nothing_is_excluded_by_default(opt_in):
    tables = validated(screened(RULES), samples()[0], opt_in)
    assert excluded(tables) == PLANTED
    counts = tables["screening"].set_index("rule")
    assert counts.loc["speeders", ["screened", "flagged", "excluded"]].tolist() == [160, 3, 2]
    assert excluded(validated(study(), samples()[0], opt_in)) == {}


@pytest.mark.parametrize("method", ["auto", "kw-main", "matching"])
def test_excluding_is_deleting_but_the_rows_stay_at_weight_0(opt_in, method):
    probability = samples()[0]
    opt_in["age"] = opt_in["age"].astype(str).mask(opt_in["id"] == 1, "asdf")
    opt_in.loc[opt_in["id"] % 10 == 0, "region"] = None
    keys = study(study={"method": method}, variance={"replicates": 5}, prepare={"region": {"impute": True}})
    result = weigh(probability, opt_in, keys | {"screen": RULES})
    gone = opt_in["id"].isin([each for ids in PLANTED.values() for each in ids])
    expected = weigh(probability, opt_in[~gone], keys)

    kept = result.weights["excluded"].isna()
    assert len(kept) == len(probability) + len(opt_in)
    for name in ("weights", "replicate_weights"):
        found, wanted = getattr(result, name), getattr(expected, name)
        pd.testing.assert_frame_equal(
            found.loc[kept, wanted.columns].reset_index(drop=True), wanted, check_exact=True
        )
    assert (result.weights.loc[~kept, "weight"] == 0).all() and (
        result.replicate_weights.loc[~kept, "replicate_1"] == 0
    ).all()
    pd.testing.assert_frame_equal(result.estimates, expected.estimates)
    assert "cannot be weighted with the excluded rows in" in render_run_report(
        result.study, result.tables, {}
    )


def test_the_effect_is_that_of_weighting_everyone_and_is_withheld_for_a_few(opt_in):
    probability = samples()[0]
    result = weigh(probability, opt_in, screened(RULES))
    everyone = weigh(probability, opt_in, study()).estimates
    np.testing.assert_array_equal(result.tables["unscreened_estimates"]["estimate"], everyone["estimate"])
    assert "With everyone" in render_run_report(result.study, result.tables, {})
    few = weigh(probability, opt_in, screened({"attention": RULES["attention"]}))
    page = render_run_report(few.study, few.tables, {})
    assert "With everyone" not in page and "Screening excluded 3 opt-in respondents" in page


def test_vendors_are_screened_by_their_own_median_and_counted_apart(opt_in):
    alder, birch = opt_in[:80], opt_in[80:]
    clock = birch.assign(
        seconds=[f"{each // 10}:{each % 60:02}:00" for each in birch["seconds"].mask(birch["id"] == 90, 50)]
    )
    tables = validated(
        screened({"speeders": RULES["speeders"]}), samples()[0], {"alder": alder, "birch": clock}
    )
    assert excluded(tables) == {"speeders": [3, 4, 5, 90]}
    assert dict(zip(tables["screening"]["vendor"], tables["screening"]["excluded"], strict=True)) == {
        "alder": 3,
        "birch": 1,
    }

    vendors = {"alder": alder, "birch": birch.drop(columns="attention")}
    [problem] = problems(screened({"attention": RULES["attention"]}), samples()[0], vendors)
    assert (problem.code, problem.file) == ("column-absent", "nonprobability_birch")
    only = {"attention": RULES["attention"] | {"only": "alder"}}
    assert excluded(validated(screened(only), samples()[0], vendors)) == {"attention": [1, 2, 3]}


def test_a_condition_sees_a_variable_as_the_study_prepares_it(opt_in):
    prepare = {"generation": {"column": "age", "bands": {"Young": 0, "Old": 85}}}
    rules = {"old": {"where": "generation == 'Old'", "only": "nonprobability"}}
    tables = validated(screened(rules, prepare=prepare), samples()[0], opt_in)
    assert excluded(tables) == {"old": opt_in["id"][opt_in["age"] >= 85].tolist()}


def test_repeated_ids_can_be_screened_out_and_a_rule_can_keep_none(opt_in):
    twice = pd.concat([opt_in, opt_in[opt_in["id"] == 7].assign(age=40)])
    tables = validated(screened({"again": {"repeated": "id", "only": "nonprobability"}}), samples()[0], twice)
    assert tables["exclusions"]["id"].tolist() == ["7 (2)"]
    rules = {"twice": {"repeated": "email", "keep": "none"}}
    assert excluded(validated(screened(rules), samples()[0], opt_in)) == {"twice": [1, 9, 10, 11]}


def test_every_rules_fault_is_given_at_once(opt_in):
    rules = {
        "column": {"where": "atention == 'Red'"},
        "answer": {"where": "attention == 'Redd'"},
        "syntax": {"where": "attention =="},
        "scope": {"repeated": "email", "only": "alder"},
        "grid": {"straight_lining": ["q1", "q2"]},
        "chance": {"near_copies": 0.9, "columns": ["sex", "region"]},
    }
    found = problems(
        screened(rules | {"none failed": {"where": "attention == 'Green'"}}), samples()[0], opt_in
    )
    assert sorted(problem.file for problem in found) == sorted(f"screen.{name}" for name in rules)
    with pytest.raises(InputError, match="exactly one"):
        load_study(screened({"two": {"where": "age < 18", "repeated": "email"}}))


@pytest.mark.parametrize(("counts_as", "status"), [("nonrespondent", "other"), ("ineligible", "ineligible")])
def test_a_screened_probability_respondent_is_adjusted_for(counts_as, status):
    drawn = oracle("drawn")
    keys = {
        "probability": {"weight": "weight"},
        "nonresponse": {"disposition": "status", "classes": ["region"]},
        "variance": {"replicates": 3},
    }
    result = weigh(drawn, None, keys | {"screen": {"long": {"where": "hours > 28", "counts_as": counts_as}}})
    expected = weigh(drawn.assign(status=drawn["status"].mask(drawn["hours"] > 28, status)), None, keys)
    pd.testing.assert_frame_equal(result.replicate_weights, expected.replicate_weights)


def test_replicate_factors_are_no_answers_to_compare():
    generator, probability = np.random.default_rng(0), people(200, 1).assign(w=1.0)
    probability[GRID[:15]] = generator.integers(1, 6, (200, 15))
    factors = generator.choice([0.5, 1.5], (200, 200))
    factors[1] = factors[0]  # These two share a PSU, and nothing else.
    probability = probability.join(pd.DataFrame(factors, probability.index).add_prefix("rep"))
    keys = {
        "probability": {"weight": "w", "replicate_weights": "rep*", "replicate_factors": True},
        "variance": {"replicates": 0},
        "screen": {"copies": {"near_copies": 0.9}},
    }
    assert weigh(probability, None, keys).tables["screening"]["excluded"].tolist() == [0]


@pytest.mark.parametrize("seed", range(5))
def test_near_copies_are_those_that_comparing_all_pairs_finds(seed):
    generator = np.random.default_rng(seed)
    answers = generator.integers(-1, 4, (60, 40))[generator.integers(0, 60, 150)]
    answers = np.where(
        generator.random(answers.shape) < 0.07, generator.integers(-1, 4, answers.shape), answers
    )
    either = ((answers[:, None] >= 0) | (answers >= 0)).sum(axis=2)
    near = np.tril((answers[:, None] != answers).sum(axis=2) <= 0.15 * either + 1e-9, -1)
    found = earlier_near_copies(answers, 0.85)
    np.testing.assert_array_equal(found >= 0, near.any(axis=1))
    assert near[found >= 0, found[found >= 0]].all() and (found >= 0).sum() > 20


@pytest.mark.parametrize("ending", [".csv", ".sav"])
def test_the_export_keeps_the_excluded_with_their_own_answers(opt_in, tmp_path, ending):
    opt_in.loc[opt_in["id"] == 1, "sex"] = "Robot"
    result = weigh(samples()[0], opt_in, screened(RULES, variance={"replicates": 3}))
    export_respondents(result.study, result.tables, path := tmp_path / f"out{ending}")
    data = pd.read_csv(path) if ending == ".csv" else pd.read_spss(path)
    np.testing.assert_allclose(data["weight"], result.weights["weight"])
    np.testing.assert_allclose(data["replicate_3"], result.replicate_weights["replicate_3"])
    [row] = data[(data["source"] == "nonprobability") & (data["id"].astype(int) == 1)].to_dict("records")
    assert (row["excluded"], row["sex"], row["age"]) == ("attention", "Robot", opt_in["age"][0])


def test_a_condition_that_lists_people_is_not_printed(opt_in):
    prepare = {"generation": {"column": "age", "bands": {"Young": 0, "Old": 80}}}
    rules = {
        "known": {"where": "email in ['p7@example.org', 'p8@example.org']"},
        "old": {"where": "generation == 'Old'"},
    }
    result = weigh(samples()[0], opt_in, screened(rules, prepare=prepare))
    page = render_run_report(result.study, result.tables, {})
    assert "example.org" not in page and "by a condition on email" in page
    assert "for whom generation ==" in page and "With everyone" in page
