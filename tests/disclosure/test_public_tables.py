import html

import numpy as np
import pandas as pd
import pytest
from markers import GROUP, PAIR_WAGE, WAGE, WRITE_IN, marked_demo, markers_in
from pairs import weigh

from svyblend.disclosure.public import PublicTables, holds_records
from svyblend.report.comparison import render_comparison_report
from svyblend.report.run import render_run_report


@pytest.fixture(scope="module")
def marked():
    return weigh(*marked_demo("kw-main"))


@pytest.fixture(scope="module")
def public(marked):
    return PublicTables(marked.study, marked.tables)


def wages(table):
    return table.query("outcome == 'wage' and by == 'club'").set_index("group")


def test_the_owner_sees_everything(marked):
    assert wages(marked.estimates).loc[GROUP, "estimate"] == pytest.approx(WAGE)
    assert wages(marked.estimates).loc["Mixed", "probability_estimate"] == pytest.approx(PAIR_WAGE)
    assert WRITE_IN in set(marked.estimates["level"])


@pytest.mark.parametrize("method", ["auto", "kw-main", "matching", "small-area"])
def test_no_table_or_page_holds_a_marker(method):
    result = weigh(*marked_demo(method))
    public = PublicTables(result.study, result.tables)
    shown = {name: public[name].to_csv() for name in public if not holds_records(name, public[name])}
    shown["report"] = render_run_report(result.study, result.tables, {})
    shown["comparison"] = render_comparison_report(result.study, {method: result.tables})
    shown["notebook"] = html.unescape(result._repr_html_())
    assert {name: found for name, text in shown.items() if (found := markers_in(text))} == {}


def test_a_group_of_one_takes_a_complement_with_it(public):
    for table in ("estimates", "totals"):
        shown = wages(public[table])
        assert shown["estimate"].notna().to_dict() == {"Big": True, "Mixed": True, "Small": False}
        assert shown.loc["Small", ["n", "se", "lower", "upper"]].isna().all()
    differences = wages(public["differences"]).dropna(subset="estimate")
    assert list(zip(differences.index, differences["other_group"], strict=True)) == [("Big", "Mixed")]


def test_two_probability_respondents_in_a_blend_keep_their_mean(marked, public):
    shown = wages(public["estimates"]).loc["Mixed"]
    assert shown["estimate"] == wages(marked.estimates).loc["Mixed", "estimate"]
    assert np.isnan(shown["probability_estimate"]) and np.isnan(shown["probability_se"])


def test_large_groups_are_untouched(marked, public):
    before, after = (
        table.query("by == 'sex' and outcome == 'wage'") for table in (marked.estimates, public["estimates"])
    )
    assert len(after) == 2 and np.array_equal(before["estimate"], after["estimate"])


def test_a_quantile_near_the_end_is_withheld(public):
    overall = public["quantiles"].query("outcome == 'wage' and by.isna()").set_index("quantile")["estimate"]
    assert pd.notna(overall[0.5]) and pd.isna(overall[0.999])


def test_a_rare_answer_is_shown_once_the_study_names_it():
    probability, nonprobability, study = marked_demo("kw-main")
    study["prepare"] = study.get("prepare", {}) | {"job": {"recode": {"Inventor": [WRITE_IN]}}}
    result = weigh(probability, nonprobability, study)
    assert "Inventor" in set(PublicTables(result.study, result.tables)["estimates"]["level"])
    assert not markers_in(render_run_report(result.study, result.tables, {}))


def test_the_threshold_is_a_setting(marked):
    def shown(fewest):
        settings = marked.study.disclosure.model_copy(update={"min_respondents": fewest})
        return PublicTables(marked.study.model_copy(update={"disclosure": settings}), marked.tables)[
            "estimates"
        ]

    assert shown(1).equals(marked.estimates)
    assert wages(shown(50))["estimate"].dropna().index.tolist() == ["Big"]
