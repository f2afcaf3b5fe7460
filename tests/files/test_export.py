import ast
import shutil
import stat
import subprocess

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from files.survey_files import samples, study

import svyblend
from svyblend.errors import InputError
from svyblend.export import write
from svyblend.export.write import export_respondents
from svyblend.tabulation.estimates_workbook import export_estimates

pytestmark = pytest.mark.filterwarnings("ignore::svyblend.errors.ThresholdWarning")
AWKWARD = ["<b>x</b>", "=1+1", 'a"; b', "\\ Zürich `$x'"]
TRUST = {1: "None", 2: "Some", 3: "Some", 4: "Some", 5: "Full", 9: "Refused"}
ENDINGS = [".csv", ".parquet", ".xlsx", ".sav", ".dta"]

CHECK_IN_R = """
wanted <- read.csv("wanted.csv", na.strings = "", encoding = "UTF-8", colClasses = "character")
for (script in commandArgs(TRUE)) {
  suppressMessages(source(script))
  designs <- list(both = design, probability = probability_design, nonprobability = nonprobability_design)
  found <- t(sapply(seq_len(nrow(wanted)), function(i) with(wanted[i, ], {
    chosen <- designs[[sample]]
    y <- chosen$variables[[outcome]]
    rows <- !is.na(y) & (if (is.na(by)) TRUE else chosen$variables[[by]] %in% group)
    y <- as.matrix(as.numeric(if (is.na(level)) y else y == level)[rows])
    mean <- svymean(y, chosen[rows, ])
    total <- svytotal(y, chosen[rows, ])
    c(coef(mean), SE(mean), coef(total), SE(total))
  })))
  write.csv(found, paste0(script, ".found"), row.names = FALSE)
}
"""


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """A coded SPSS file and a CSV file of labels, with an outcome of its own in each."""
    folder = tmp_path_factory.mktemp("inputs")
    probability, opt_in = (
        frame.assign(trust=frame["id"] % 5 + 1, odd=np.resize(AWKWARD, len(frame))) for frame in samples()
    )
    probability.loc[:2, "age"], probability.loc[3:4, "trust"] = [97, 98, 99], 9
    probability["smoker"], probability["sex"] = (
        probability["smoker"].fillna("X"),
        1 + (probability["sex"] == "Female"),
    )
    pyreadstat.write_sav(
        probability.assign(
            hours=probability["id"] % 7, stratum=probability["id"] % 3 // 2, psu=probability["id"] % 11
        ),
        folder / "p.sav",
        column_labels={"trust": "=Trust in <b>science</b>"},
        variable_value_labels={"trust": TRUST, "sex": {1: "Male", 2: "Female"}},
        missing_ranges={"age": [{"lo": 97, "hi": 99}], "smoker": ["X"], "trust": [9]},
    )
    extra = {"online": np.resize(["Daily", "Less", "Less"], 120), "zip code": "02139", "in": 1}
    opt_in.assign(**extra).to_csv(folder / "n.csv", index=False)
    return study(
        probability={"file": folder / "p.sav", "strata": "stratum", "psu": "psu"},
        nonprobability={"file": folder / "n.csv"},
        outcomes={"trust": "nominal", "odd": "nominal", "hours": "numeric", "online": "nominal"},
        prepare={"children": {"recode": {"Some": [1, 2]}}},
        estimates={"by": ["children"]},
        variance={"replicates": 12},
    )


@pytest.fixture(scope="module")
def result(keys):
    return svyblend.weight(None, None, keys)


@pytest.fixture(scope="module")
def folder(result, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    for ending in ENDINGS:
        export_respondents(result.study, result.tables, folder / f"out{ending}")
    return folder


def read(path):
    if path.suffix == ".sav":
        return pyreadstat.read_sav(path)[0]
    if path.suffix == ".dta":
        return pyreadstat.read_dta(path)[0]
    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    options = {"dtype": {"id": str, "zip code": str}, "keep_default_na": False, "na_values": [""]}
    return (
        pd.read_csv(path, **options)
        if path.suffix == ".csv"
        else pd.read_excel(path, engine="openpyxl", **options)
    )


@pytest.mark.parametrize("ending", ENDINGS)
def test_each_format_holds_the_full_data_and_the_weights(ending, folder, result):
    data = read(folder / f"out{ending}")
    assert data["id"].tolist() == result.weights["id"].tolist()
    np.testing.assert_allclose(data["weight"], result.weights["weight"], rtol=1e-14)
    np.testing.assert_allclose(
        data.filter(regex="^replicate_"), result.replicate_weights.iloc[:, 2:], rtol=1e-14
    )
    np.testing.assert_array_equal(data["age"], result.tables["covariates"]["age"])
    np.testing.assert_array_equal(data["weight_original"], data["base_weight"])
    assert data.filter(regex="^zip.code$").iloc[-1].tolist() == ["02139"]
    assert (data["children"].nunique(), data["children_original"].nunique(), data["trust"].nunique()) == (
        2,
        3,
        5,
    )


def test_spss_keeps_codes_labels_and_missing_codes(folder):
    data, about = pyreadstat.read_sav(folder / "out.sav", user_missing=True)
    assert about.variable_value_labels["trust"] == TRUST
    assert about.column_names_to_labels["trust"] == "=Trust in <b>science</b>"
    assert about.missing_ranges["age"] == [{"lo": 97, "hi": 99}]
    assert about.missing_ranges["smoker"] == [{"lo": "X", "hi": "X"}]
    assert {97, 98, 99} <= set(data["age"])
    assert "X" in set(data["smoker"])
    assert set(data["sex"]) == {1, 2}


def test_stata_keeps_missing_codes_as_labelled_letters(folder, tmp_path):
    data, about = pyreadstat.read_dta(folder / "out.dta", user_missing=True)
    assert about.variable_value_labels["age"] == {"a": "97", "b": "98", "c": "99"}
    assert about.variable_value_labels["smoker"]["a"] == "X"
    assert (data["trust"] == "a").sum() == 2
    opt_in = samples()[1].assign(age=lambda frame: frame["age"] + 0.5)
    data = data[data["source"] == "probability"][["id", "age", "base_weight"]]
    labels = {"variable_value_labels": {"age": {"a": "Refused"}}, "missing_user_values": {"age": list("abc")}}
    pyreadstat.write_dta(data, tmp_path / "p.dta", **labels)
    again = study(probability={"file": tmp_path / "p.dta", "weight": "base_weight"})
    second = svyblend.weight(None, opt_in, again | {"covariates": {"age": "numeric"}})
    for ending in (".dta", ".sav", ".csv"):
        export_respondents(second.study, second.tables, tmp_path / f"again{ending}", replicates=False)
        assert read(tmp_path / f"again{ending}")["age"].isna().sum() == 3
    assert {"a", "b", "c"} <= set(pyreadstat.read_dta(tmp_path / "again.dta", user_missing=True)[0]["age"])


@pytest.mark.parametrize("ending", [".csv", ".parquet", ".xlsx"])
def test_plain_formats_hold_labels_and_the_reasons_for_gaps(ending, folder):
    data = read(folder / f"out{ending}")
    assert set(data["trust"].dropna()) == {"None", "Some (2)", "Some (3)", "Some (4)", "Full"}
    assert data["trust_missing"].dropna().tolist() == ["9 Refused"] * 2
    assert set(data["smoker_missing"].dropna()) == {"X"}
    assert set(data["odd"]) == {
        f"'{text}" if (ending, text[0]) == (".csv", "=") else text for text in AWKWARD
    }


def test_crosstabs_hold_the_estimates_and_no_workbook_has_a_formula(folder, result):
    export_estimates(result.study, result.tables, folder / "tabs.xlsx")
    books = [openpyxl.load_workbook(folder / name) for name in ("tabs.xlsx", "out.xlsx")]
    assert not [
        cell for book in books for sheet in book for row in sheet for cell in row if cell.data_type == "f"
    ]
    expected = result.estimates.query("level == '=1+1'")
    for sheet, column in (("Estimates", "estimate"), ("Standard errors", "se")):
        rows = list(books[0][sheet].values)
        assert rows[3][1:] == ("Total", "0", "Some")
        assert next(row[1:] for row in rows if row[0] == "=1+1") == pytest.approx(expected[column].tolist())


def test_lines_for_stata_and_svy_carry_the_scales(folder, result):
    scale = repr(float(result.tables["replicate_scales"]["scale"][0]))
    assert f"jkrweight(replicate_1-replicate_12, multiplier({scale}))" in (folder / "out.dta.do").read_text()
    assert "replace age = . if inrange(age, 97.0, 99.0)" in (folder / "out.sav.do").read_text()
    assert f"scales = {scale}" in ast.unparse(ast.parse((folder / "out.csv.py").read_text()))


def test_r_survey_reproduces_the_estimates_and_standard_errors(folder, keys, result):
    packages = (
        "for (name in c('survey', 'haven', 'readxl', 'arrow')) cat(nzchar(system.file(package = name)), '')"
    )
    found = (
        shutil.which("Rscript") and subprocess.check_output(["Rscript", "-e", packages], text=True).split()
    )
    if not found or found[0] != "TRUE":
        pytest.skip("Rscript with survey is not on PATH.")
    jackknife = svyblend.weight(None, None, keys | {"variance": {"method": "jackknife"}})
    export_respondents(jackknife.study, jackknife.tables, folder / "jackknife.csv")
    runs = {"out.csv.R": result, "jackknife.csv.R": jackknife}
    for present, endings in zip(found[1:], ([".sav", ".dta"], [".xlsx"], [".parquet"]), strict=True):
        runs |= {f"out{ending}.R": result for ending in endings if present == "TRUE"}
    result.estimates.to_csv(folder / "wanted.csv", index=False)
    (folder / "check.R").write_text(CHECK_IN_R)
    subprocess.run(["Rscript", "check.R", *runs], cwd=folder, check=True)
    assert set(result.estimates["sample"]) == {"both", "probability", "nonprobability"}
    for script, run in runs.items():
        ours = np.hstack([run.tables[name][["estimate", "se"]] for name in ("estimates", "totals")])
        np.testing.assert_allclose(pd.read_csv(folder / f"{script}.found"), ours, rtol=1e-8)


def test_nothing_is_overwritten_or_left_half_written(result, keys, tmp_path, monkeypatch):
    (tmp_path / "out.csv.R").write_text("mine")
    for path, overwrite in ((tmp_path / "out.csv", False), (keys["nonprobability"]["file"], True)):
        with pytest.raises(InputError, match="Choose another name"):
            export_respondents(result.study, result.tables, path, overwrite=overwrite)
    monkeypatch.setitem(write.DECLARATIONS, ".py", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        export_respondents(result.study, result.tables, tmp_path / "out.csv", overwrite=True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.csv.R", "mine")]


def test_two_files_go_through_init_check_run_and_export(command, keys, tmp_path):
    files = keys["probability"]["file"], keys["nonprobability"]["file"]
    command("init", *files).wait(0)
    draft = (tmp_path / "study.toml").read_text().replace("replicates = 200", "replicates = 10")
    (tmp_path / "study.toml").write_text(draft)
    command("init", *files).wait(2)
    assert (tmp_path / "study.toml").read_text() == draft
    command("check", "study.toml").wait(0)
    command("run", "study.toml").wait(0)
    assert len(command("export", "latest", "out.sav", "--json").wait(0).json["files"]) == 5
    assert stat.S_IMODE((tmp_path / "out.sav").stat().st_mode) == 0o600
    in_memory = svyblend.weight(None, None, tmp_path / "study.toml")
    assert read(tmp_path / "out.sav")["weight"].tolist() == in_memory.weights["weight"].tolist()


def test_a_recoded_variable_keeps_the_labelled_files_codes(keys, tmp_path):
    opt_in = pd.read_csv(keys["nonprobability"]["file"])
    opt_in.assign(sex=opt_in["sex"].str[0]).to_csv(tmp_path / "n.csv", index=False)
    keys = keys | {
        "nonprobability": {"file": tmp_path / "n.csv"},
        "prepare": {"sex": {"recode": {"Female": "F", "Male": "M"}}},
        "variance": {"replicates": 0},
    }
    result = svyblend.weight(None, None, keys)
    export_respondents(result.study, result.tables, tmp_path / "out.sav")
    data, about = pyreadstat.read_sav(tmp_path / "out.sav")
    assert about.variable_value_labels["sex"] == {1: "Male", 2: "Female"}
    assert (data["sex"] == 2).tolist() == (result.tables["covariates"]["sex"] == "Female").tolist()
