import tomllib

import numpy as np
import pyreadstat
from files.survey_files import problems, samples, validated

from svyblend.drafting.draft import draft_study


def drafted(folder, probability, opt_in, **labels):
    pyreadstat.write_dta(probability, folder / "p.dta", **labels)
    opt_in.to_csv(folder / "n.csv", index=False)
    text = draft_study(folder / "p.dta", folder / "n.csv", folder)
    (folder / "study.toml").write_text(text, encoding="utf-8")
    return text, tomllib.loads(text)


def test_the_draft_finds_the_design_the_kinds_and_the_missing_codes(tmp_path):
    probability, opt_in = samples()
    probability = probability.rename(columns={"id": "V1", "weight": "V2"}).assign(stratum=np.arange(90) % 3)
    probability.loc[:1, "age"], opt_in.loc[0, "age"] = -9, 999
    opt_in = opt_in.rename(columns={"id": "ResponseId"}).assign(
        **{"Duration (in seconds)": 61, 'a"; b\n[x]': np.resize(["=1+1", "<b>\nx</b>"], 120)}
    )
    labels = {
        "column_labels": {"V1": "Case ID", "V2": "Base weight"},
        "variable_value_labels": {"age": {-9: "Refused"}},
    }
    _, keys = drafted(tmp_path, probability, opt_in, **labels)
    assert keys["probability"] == {
        "file": "p.dta",
        "id": "V1",
        "weight": "V2",
        "strata": "stratum",
        "missing": [-9],
    }
    assert keys["nonprobability"] == {"file": "n.csv", "id": "ResponseId"}
    assert (keys["covariates"]["sex"], keys["covariates"]["age"]) == ("nominal", "numeric")
    assert list(keys["outcomes"]) == ["children", "smoker", 'a"; b\n[x]']
    assert validated(tmp_path / "study.toml")["covariates"]["age"].isna().sum() == 3


def test_levels_that_differ_come_with_a_recode_to_switch_on(tmp_path):
    probability, opt_in = samples()
    text, _ = drafted(
        tmp_path, probability, opt_in.assign(sex=opt_in["sex"].str[0]).rename(columns={"educ": "Q7"})
    )
    assert "only in the nonprobability file: F, M" in text
    assert '# rename = {Q7 = "educ"}' in text
    assert problems(tmp_path / "study.toml")[0].code == "levels-differ"
    mended = text.replace("# [prepare.sex]\n# ", "[prepare.sex]\n")
    (tmp_path / "study.toml").write_text(mended, encoding="utf-8")
    assert validated(tmp_path / "study.toml")["covariates"]["sex"].cat.categories.tolist() == [
        "Female",
        "Male",
    ]


def test_the_draft_pairs_gender_with_sex_and_knows_refusals_and_zero_for_no(tmp_path):
    probability, opt_in = samples()
    opt_in = opt_in.rename(columns={"sex": "Gender"}).assign(smoker=np.arange(120) % 2)
    opt_in.loc[:2, "educ"], opt_in.loc[3, "age"] = "Prefer not to say", -99
    text, keys = drafted(tmp_path, probability, opt_in)
    assert keys["nonprobability"]["rename"] == {"Gender": "sex"} and "sex" in keys["covariates"]
    assert keys["prepare"] == {"educ": {"missing": ["Prefer not to say"]}, "age": {"missing": [-99]}}
    assert '# recode = {No = ["0"], Yes = ["1"]}' in text
