import html
import re
from datetime import date

import pandas as pd
import pytest

from svyblend.analysis.comparison import side_by_side
from svyblend.report.comparison import render_comparison_report
from svyblend.report.run import render_run_report


def page(result, **tables):
    return render_run_report(result.study, {**result.tables, **tables}, {"run": "run-17"})


def words(markup):
    visible = re.sub(r"<(style|svg).*?</\1>", "", markup, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", visible)).split())


def headings(markup):
    return re.findall(r"<h2>(.*?)</h2>", markup)


def test_sections_follow_the_tables(auto, matching):
    shared = {
        "Estimates",
        "What the opt-in sample bought",
        "Balance",
        "Weights",
        "Margins",
        "Checks",
        "Provenance",
    }
    own = {"Overlap", "Coverage"}, {"Matching and coverage", "Feature ranking"}
    for result, present, missing in ((auto, *own), (matching, *own[::-1])):
        found = headings(page(result))
        assert shared | present <= set(found) and not missing & set(found)
        assert "release" in found[0] and found[-1] == "Methods statement"


def test_the_numbers_are_the_tables(auto):
    row = auto.estimates.query("outcome == 'smoker' and level == 'Yes' and by.isna()").iloc[0]
    numbers = 100 * row[["estimate", "lower", "upper", "se", "probability_estimate", "probability_se"]]
    assert "smoker Yes {:.1f}% {:.1f} to {:.1f} {:.1f} {:.1f}% {:.1f}".format(*numbers) in words(page(auto))


@pytest.mark.parametrize(
    ("status", "headline"),
    [
        ("passed", "The weights are fit to release"),
        ("warning", "The weights can be released, with 1 warning"),
        ("waived", "The weights can be released only under 1 waiver"),
        ("failed", "The weights are not fit to release: 1 check failed"),
    ],
)
def test_the_worst_check_gives_the_verdict(auto, status, headline):
    checks = auto.checks.assign(status="passed")
    checks.loc[3, ["status", "message"]] = [status, "The reason."]
    markup = page(auto, checks=checks)
    assert headings(markup)[0] == headline
    assert ("The reason." in markup) == (status != "passed")


def test_no_table_of_respondents_is_shown(matching):
    tables = dict(matching.tables)
    tables["own_rows"] = pd.DataFrame({"id": ["secret-1"], "value": [1.0]})
    tables["own_summary"] = pd.DataFrame({"domain": ["North by north"], "value": [0.25]})
    text = words(render_run_report(matching.study, tables, {}))
    assert "secret-1" not in text and "North by north 0.250" in text


def test_the_statement_says_what_is_missing(auto, blend):
    text = words(page(auto))
    assert "300 respondents come from a stratified, clustered probability sample" in text
    assert "10 replicates from the bootstrap" in text and "model-based measures of precision" in text
    assert "probability.response_rate" in text.split("Not stated.")[1]

    sample = {"recruitment": "by post", "mode": "web", "field_dates": [date(2027, 3, 1), date(2027, 3, 21)]}
    keys = ["sponsor", "conducted_by", "population", "questionnaire", "target_source", "data_quality"]
    given = {key: f"the {key}" for key in keys}
    given |= {"probability": sample | {"response_rate": "31% (RR3)"}, "nonprobability": sample}
    prepare = {"income": {"impute": True}}
    text = words(page(blend("kw-main", disclosure=given, variance={"replicates": 0}, prepare=prepare)))
    assert "Missing answers to income were imputed." in text
    assert "Not stated" not in text and "No standard errors were computed" in text
    assert all(
        part in text for part in ["2027-03-01 to 2027-03-21", "31% (RR3)", *(f"the {k}" for k in keys)]
    )


def test_small_areas_are_listed(blend):
    result = blend("small-area", composite={"domains": ["sex", "age_group"], "outcomes": ["smoker"]})
    row, text = result.tables["small_area_estimates"].iloc[0], words(page(result))
    assert (
        f"{row['domain']} {row['probability_n']:.0f} {row['nonprobability_n']:.0f} {row['eblup']:.1%}" in text
    )


def test_a_study_without_outcomes_or_targets(blend):
    text = words(page(blend("kw-main", outcomes={}, estimates={}, rake={})))
    assert "shared questions" in text and "not adjusted to population totals" in text


def test_long_tables_show_the_worst_and_say_so(auto):
    balance = pd.concat([auto.tables["balance"].iloc[:1]] * 3000, ignore_index=True)
    balance["level"] = [f"level {number}" for number in range(3000)]
    balance.loc[2500, "smd_after"] = -0.9
    text = words(page(auto, balance=balance))
    assert "The worst 26 of 3,000 rows are shown." in text and "level 2500 " in text


def test_a_result_displays_in_a_notebook(auto):
    assert "smoker" in html.unescape(auto._repr_html_()) and auto._repr_html_().startswith("<iframe")


def test_methods_stand_side_by_side(auto, matching):
    results = {"auto": auto, "matching": matching}
    compared = side_by_side({method: result.tables for method, result in results.items()})
    for method, result in results.items():
        assert compared["estimates"][method].equals(result.estimates["estimate"])
        assert compared["standard_errors"][method].equals(result.estimates["se"])
        assert compared["balance"][method].equals(result.tables["balance"]["smd_blended"])
        weights = result.weights["weight"]
        kish = len(weights) * (weights**2).sum() / weights.sum() ** 2
        assert compared["design_effects"].set_index("method").loc[method, "design_effect"] == pytest.approx(
            kish
        )
    text = words(render_comparison_report(auto.study, {"auto": auto.tables, "matching": matching.tables}))
    first = matching.estimates.iloc[0]
    assert f"{100 * first['estimate']:.1f}% ({100 * first['se']:.1f})" in text
