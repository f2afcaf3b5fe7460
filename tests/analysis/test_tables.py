import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from markers import marked_demo, markers_in
from pairs import weigh
from typer.testing import CliRunner

import svyblend
from svyblend import InputError
from svyblend.cli.app import app
from svyblend.flows.dry_run import plan_run
from svyblend.methods.multiple_tests import rejected
from svyblend.readers.worded_scales import worded_order
from svyblend.study.schema import load_study

AGREE = {
    1: "Strongly disagree",
    2: "Disagree",
    3: "Neither",
    4: "Agree",
    5: "Strongly agree",
    8: "Don't know",
}
AWKWARD = ["=1+1", "<b>bold</b> & co", "<r><t>rich</t></r>"]
STEM = "Do you trust the following? "


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    """One labelled file. Nobody strongly agrees with `trust_b`."""
    generator, size = np.random.default_rng(5), 900
    frame = pd.DataFrame({"id": np.arange(size), "w": generator.uniform(1, 3, size)})
    frame["sex"], frame["age"] = generator.integers(1, 3, size), generator.integers(18, 90, size)
    frame["trust_a"] = generator.choice([1, 2, 3, 4, 5, 8, -9], size)
    frame["trust_b"] = np.where(
        frame["sex"] == 1, generator.choice([1, 2, 3], size), generator.choice([2, 3, 4], size)
    )
    frame["tv"], frame["radio"] = (
        np.where(generator.random(size) < share, "Ticked", "") for share in (0.6, 0.3)
    )
    frame["first"], frame["second"] = (generator.choice(["Jobs", "Crime", "Health"], size) for _ in range(2))
    frame["odd"] = generator.choice(AWKWARD, size)
    frame["comment"] = [f"remark {number}" for number in range(size)]
    path = tmp_path_factory.mktemp("survey") / "survey.sav"
    scale = AGREE | {-9: "Refused"}
    pyreadstat.write_sav(
        frame,
        path,
        column_labels={"trust_a": STEM + "Banks", "trust_b": STEM + "Courts", "sex": "Sex", "odd": "=2+2"},
        variable_value_labels={"trust_a": scale, "trust_b": scale, "sex": {1: "Woman", 2: "Man"}},
    )
    study = {
        "probability": {"file": path, "weight": "w"},
        "estimates": {"by": "sex"},
        "variance": {"replicates": 60},
    }
    return frame, weigh(None, None, study)


def share(frame, holds, among=True):
    return np.average(holds, weights=frame["w"] * among)


def test_with_no_settings_the_book_has_every_question_with_its_wording_and_order(survey):
    book = survey[1].book()
    assert [table.name for table in book.tables][:4] == ["sex", "age", "trust_a", "trust_b"]
    assert {"id", "w", "comment", "tv"} <= book.left_out.keys()
    assert (book["trust_a"].title, book["trust_a"].labels) == (STEM + "Banks", list(AGREE.values()))
    assert [head.label for head in book["age"].heads] == ["Total", "Woman", "Man"]
    assert book["trust_a"].bases.iloc[0, 0] == (survey[0]["trust_a"] > 0).sum()


def test_boxes_nets_and_means_leave_the_off_scale_answers_out(survey):
    frame, result = survey
    answers, nets = frame["trust_a"], {"Cool": ["Disagree", 3], "Warm": [3, 4]}
    found = result.crosstab("trust_a", top=2, nets=nets, mean=True, median=True).estimates.iloc[-5:, 0]
    expected = [share(frame, answers.isin(codes), answers > 0) for codes in ([2, 3], [3, 4], [4, 5])]
    assert found.index[2] == "Top 2 (Agree, Strongly agree)"
    assert found.tolist() == pytest.approx([*expected, share(frame, answers, answers.between(1, 5)), 3])


def test_a_box_counts_a_point_that_nobody_chose(survey):
    frame, result = survey
    assert result.crosstab("trust_b", top=2).estimates.iloc[-1, 0] == pytest.approx(
        share(frame, frame["trust_b"] == 4)
    )


def test_sets_mentions_and_grids(survey):
    frame, result = survey
    questions = {
        "media": {"set": ["tv", "radio"], "nets": {"Either": ["tv", "radio"]}},
        "worries": {"mentions": ["first", "second"]},
        "trust": {"grid": "trust_*", "top": 2},
    }
    book = result.book(
        {"questions": questions, "include": list(questions), "where": "age >= 30", "base": "Over 30"}
    )
    tv, radio, older = frame["tv"] != "", frame["radio"] != "", frame["age"] >= 30
    assert book["media"].estimates.iloc[:, 0].tolist() == pytest.approx(
        [share(frame, each, older) for each in (tv, radio, tv | radio)]
    )
    jobs = (frame[["first", "second"]] == "Jobs").any(axis=1)
    assert book["worries"].estimates.loc["Jobs"].iloc[0] == pytest.approx(share(frame, jobs, older))
    assert (book["media"].base, book["trust"].labels) == ("Over 30", ["Banks", "Courts"])
    assert book["trust"].estimates.iloc[1].tolist() == pytest.approx(
        book["trust_b"].estimates.iloc[-1].tolist(), rel=1e-14
    )
    assert book.topline()[-1][1].estimates.shape == (2, 8)


def test_letters_mark_real_differences_within_a_heading_only(survey):
    ages = {"title": "Age", "columns": {"Under 60": "age < 60", "Under 40": "age < 40", "Few": "age == 50"}}
    table = survey[1].book({"include": "trust_b", "banner": ["sex", ages, "sex:tv"]}).tables[0]
    assert table.letters.loc["Strongly disagree"].tolist()[:3] == ["", "B", ""]
    assert set(table.letters["Age"].to_numpy().ravel()) <= {"", "C", "D"}
    assert table.letters.loc["Agree"].tolist()[:3] == ["", "", "A"]
    assert table.sizes.small.tolist()[3:6] == [False, False, True]
    assert table.tests["by"].tolist() == ["Sex"]
    assert [head.title for head in table.heads[-2:]] == ["Woman · Tv", "Man · Tv"]


def test_holm_steps_down_and_stops_at_the_first_failure():
    chances = np.array([[0.04, 0.01, np.nan, 0.02], [0.03, 0.04, 0.001, np.nan]])
    assert rejected(chances, 0.05, "holm").tolist() == [
        [True, True, False, True],
        [False, False, True, False],
    ]
    assert rejected(chances, 0.05, "bonferroni")[0].tolist() == [False, True, False, False]


@pytest.mark.parametrize(
    "scale",
    [
        [
            "Strongly disagree",
            "Somewhat disagree",
            "Neither agree nor disagree",
            "Somewhat agree",
            "Strongly agree",
        ],
        ["Not at all likely", "Not too likely", "Somewhat likely", "Very likely"],
        ["Strongly oppose", "Oppose", "Favor", "Strongly favor"],
        ["Never", "Rarely", "Sometimes", "Often", "Always"],
    ],
)
def test_a_scale_in_words_gets_its_order(scale):
    levels = sorted(scale)
    assert [levels[place] for place in worded_order(levels)] == scale
    assert worded_order([*levels, "Banana split"]) is None


def test_the_workbook_has_real_numbers_and_users_text_stays_text(survey, tmp_path):
    book = survey[1].book({"include": ["odd", "trust_b"], "banner": ["odd", "sex"], "title": "A & B"})
    file = openpyxl.load_workbook(book.write(tmp_path / "tables.xlsx"))
    assert file.sheetnames == ["Contents", "Topline", "Banner", "Standard errors", "Notes"]
    assert not [cell for sheet in file for row in sheet for cell in row if cell.data_type == "f"]
    banner = file["Banner"]
    assert (banner.freeze_panes, banner.print_title_rows, banner.print_title_cols) == ("C6", "$1:$5", "$A:$B")
    assert {cell.value.strip() for cell in banner[4][2:5]} == set(AWKWARD)
    assert next(row[1:] for row in banner.values if row[0] == "Agree") == pytest.approx(
        book["trust_b"].estimates.loc["Agree"].tolist()
    )
    link = file["Contents"]["E5"].hyperlink.location
    assert banner[link.partition("!")[2]].value == f"2. {STEM}Courts"
    page = book.write(tmp_path / "tables.html").read_text()
    assert "&lt;b&gt;bold" in page and "<b>bold" not in page
    with pytest.raises(InputError, match="exists"):
        book.write(tmp_path / "tables.html")


def test_a_book_shows_no_individual_but_the_owner_sees_all(tmp_path):
    result = weigh(*marked_demo("ipsw-main"))
    two_bases = {"most": {"column": "wage", "where": "club != 'Zugspitze'", "base": "Most"}}
    book = result.book({"banner": ["club", "job", "club:sex"], "questions": two_bases})
    cells = [
        cell
        for sheet in openpyxl.load_workbook(book.write(tmp_path / "a.xlsx"))
        for row in sheet.values
        for cell in row
    ]
    assert not markers_in(" ".join(map(str, cells)) + book.write(tmp_path / "a.html").read_text())
    assert {"contact", "ip"} <= book.left_out.keys()
    # The total less the clubs shown, or less everyone else, would give the lone member's wage.
    counts = book["wage"].bases.iloc[0]
    assert not 0 < counts.iloc[0] - counts["Club"].sum() < 5
    assert book["most"].estimates.iloc[:, 0].isna().all()
    assert "Zugspitze" in repr(result.crosstab("wage", "club"))


def test_a_few_refusals_of_a_banner_question_cost_no_column(survey):
    frame = survey[0].assign(sex=survey[0]["sex"].mask(survey[0].index < 2))
    result = weigh(
        frame,
        None,
        {"probability": {"weight": "w"}, "estimates": {"by": "sex"}, "variance": {"replicates": 9}},
    )
    table = result.book({"include": "age"}).tables[0]
    smaller = frame["sex"].value_counts().idxmin()
    expected = [share(frame, frame["age"], frame["sex"].fillna(smaller) == sex) for sex in (1, 2)]
    assert table.estimates.iloc[0, 1:].tolist() == pytest.approx(expected)
    assert table.bases.iloc[0, 1:].sum() == len(frame)
    assert "fewer than 5" in table.notes[0]


def test_check_finds_every_slip_in_the_studys_tables(survey, tmp_path):
    tables = {"banner": "sexx", "questions": {"trust_a": {"nets": {"Net": "Agre"}}, "first": {"top": 1}}}
    with pytest.raises(InputError) as caught:
        plan_run(load_study(survey[1].study.model_dump() | {"tables": tables}), tmp_path)
    assert [problem.column for problem in caught.value.problems] == ["sexx", "trust_a", "first"]


def test_the_command_tabulates_a_release_by_the_first_version(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).parents[1] / "audit/stored/run-1-release-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    shutil.rmtree("runs")
    assert "Estimates" in svyblend.open("kw-main")._repr_html_()
    Path("spec.toml").write_text('[tables]\ninclude = ["smoker", "health"]\n')
    arguments = ["tables", "kw-main", "out.xlsx", "--spec", "spec.toml", "--by", "sex", "--json"]
    found = json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)
    assert (found["tables"], found["columns"]) == (2, 3)
    assert CliRunner().invoke(app, arguments).exit_code == 2
