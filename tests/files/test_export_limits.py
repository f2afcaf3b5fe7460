"""What a format cannot hold is kept some other way."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from files.survey_files import people, samples, study

import svyblend
from svyblend.export.write import export_respondents

ESSAY = "é word " * 9000 + "end"
WORDING = "How much do you trust each of these, " * 5 + "the police?"
LONG_LABEL = "A very long answer, " * 8 + "at last"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    probability, opt_in = samples()
    probability = probability.assign(
        party=np.resize([1, 2], 90),
        worth=np.r_[9_999_999_999, 0.5, np.arange(88)],
        took=108_600.0,
        day=np.r_[0, np.full(89, 13_797_216_000.0)],
    )
    pyreadstat.write_sav(
        probability,
        folder / "p.sav",
        column_labels={"party": WORDING, "age": "Age"},
        variable_value_labels={
            "party": {1: "Left", 2: "Right"},
            "worth": {9_999_999_999: "Top", 0.5: "Half"},
        },
        variable_format={"took": "TIME8", "day": "ADATE10"},
        missing_ranges={"day": [{"lo": 0, "hi": 1e6}]},
    )
    opt_in = opt_in.assign(
        essay=[ESSAY, "a\0b", *["short"] * 118],
        huge=[np.inf, 1e308, *[1.5] * 118],
        view=np.resize([LONG_LABEL, "Other"], 120),
    )
    keys = study(probability={"file": folder / "p.sav"}, outcomes={"view": "nominal"})
    result = svyblend.weight(None, opt_in, keys)
    for ending in (".sav", ".dta", ".xlsx"):
        export_respondents(result.study, result.tables, folder / f"out{ending}")
    return folder


@pytest.mark.parametrize("ending", [".sav", ".dta", ".xlsx"])
def test_every_value_is_kept(ending, folder):
    path = folder / f"out{ending}"
    data = (
        pd.read_excel(path, engine="openpyxl")
        if ending == ".xlsx"
        else getattr(pyreadstat, f"read_{ending[1:]}")(path)[0]
    )
    first, second = (
        data[data["source"] == "nonprobability"].set_index("id").rename(str).loc[key] for key in "12"
    )
    assert "".join(first.filter(regex="^essay")) == ESSAY
    assert second["essay"] == ("a_x0000_b" if ending == ".xlsx" else "a␀b")
    assert (float(first["huge"]), float(second["huge"])) == (np.inf, 1e308)
    assert {9_999_999_999, 0.5, 87} <= set(data["worth"])
    assert (data["took"][0], data["day"][1], data["day_missing"][0]) == (
        "30:10:00",
        "2020-01-01",
        "1582-10-14",
    )


def test_labels_that_do_not_fit_are_written_beside_the_file(folder):
    in_full = {
        ending: pd.read_csv(folder / f"out.{ending}.labels.csv")["label"].tolist()
        for ending in ("sav", "dta")
    }
    assert in_full == {"sav": [LONG_LABEL], "dta": [WORDING, "Top", "Half"]}
    label = pyreadstat.read_dta(folder / "out.dta")[1].column_names_to_labels["party"]
    assert (label[:8], label[-7:], len(label) <= 80) == ("How much", "police?", True)


def test_stata_gets_format_118_and_spss_its_measures(folder):
    assert b"<release>118</release>" in (folder / "out.dta").read_bytes()[:60]
    measures = pyreadstat.read_sav(folder / "out.sav", metadataonly=True)[1].variable_measure
    assert {measures[name] for name in ("weight", "base_weight", "age", "worth")} == {"scale"}
    assert {measures[name] for name in ("sex", "party", "essay")} == {"nominal"}


def test_the_lines_for_r_keep_every_variables_labels(folder):
    code = """
    if (!all(nzchar(sapply(c("survey", "haven"), function(name) system.file(package = name))))) quit(status = 9)
    for (script in c("out.sav.R", "out.dta.R")) {
      suppressMessages(source(script))
      cat(levels(haven::as_factor(design$variables$party)), attr(data$age, "label"), nchar(levels(data$view)[1]),
        nrow(svyby(~age, ~party, design, svymean)), round(coef(svymean(~party, design, na.rm = TRUE))), "")
    }
    """
    done = shutil.which("Rscript") and subprocess.run(
        ["Rscript", "-e", code], cwd=folder, capture_output=True, text=True
    )
    if not done or done.returncode == 9:
        pytest.skip("Rscript with survey and haven is not on PATH.")
    assert (
        done.stdout.split()[:5]
        == done.stdout.split()[6:11]
        == ["Left", "Right", "Age", str(len(LONG_LABEL)), "2"]
    ), done.stderr


@pytest.mark.parametrize("asked", [0, 5])
def test_stata_takes_a_column_that_starts_with_missing_codes(asked, tmp_path):
    probability = people(150, 1).assign(weight=9.0)
    probability["hours"] = np.where(probability["id"].between(100 - asked, 99), 1.5, -1)
    pyreadstat.write_sav(probability, path := tmp_path / "p.sav", missing_ranges={"hours": [-1]})
    result = svyblend.weight(None, samples()[1], study(probability={"file": path}))
    export_respondents(result.study, result.tables, tmp_path / "out.dta")
    hours = pyreadstat.read_dta(tmp_path / "out.dta", user_missing=True)[0]["hours"]
    assert ((hours == 1.5).sum(), (hours == "a").sum()) == (asked, 150 - asked)
