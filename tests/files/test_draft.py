import tomllib

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from files.social_survey import AGREE, LIKE_ME, SocialSurvey
from files.survey_files import TARGETS, people, problems, samples, validated

import svyblend
from svyblend.drafting.draft import draft_study
from svyblend.study.schema import load_study

pytestmark = pytest.mark.filterwarnings("ignore::svyblend.errors.ThresholdWarning")


def draft_of(folder, frames, **options):
    """The study's keys and its lines marked EDIT. It is saved as study.toml."""
    for name, frame in frames.items():
        if frame is not None:
            frame.to_csv(folder / name, index=False)
    text = draft_study([folder / name for name in frames], folder, **options)
    (folder / "study.toml").write_text(text.replace("replicates = 200", "replicates = 0"), encoding="utf-8")
    return tomllib.loads(text), [line for line in text.splitlines() if "EDIT" in line]


def drafted(folder, probability, opt_in, **labels):
    pyreadstat.write_dta(probability, folder / "p.dta", **labels)
    opt_in.to_csv(folder / "n.csv", index=False)
    text = draft_study([folder / "p.dta", folder / "n.csv"], folder)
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


@pytest.mark.parametrize(
    ("columns", "expected", "marked"),
    [
        ("ipsuces stratify psu cellweight weight", ("weight", "stratify", "psu"), ["weight"]),
        ("strategy upsurge SDMVSTRA SDMVPSU WTINT2YR", ("WTINT2YR", "SDMVSTRA", "SDMVPSU"), []),
        ("psu_old psu body_weight_kg final_wt base_weight", ("base_weight", None, "psu"), ["weight", "psu"]),
    ],
)
def test_whole_names_win_and_a_guess_with_a_rival_is_marked(columns, expected, marked, tmp_path):
    frame = people(90, 1).assign(
        **{name: np.arange(90) % (k + 7) + 1 for k, name in enumerate(columns.split())}
    )
    if "cellweight" in frame:
        frame.loc[:40, "cellweight"] = None
    keys, edits = draft_of(tmp_path, {"p.csv": frame})
    assert tuple(map(keys["probability"].get, ("weight", "strata", "psu"))) == expected
    assert [edit.split()[0] for edit in edits if "single_psu" not in edit] == marked


def test_a_social_survey_of_600_columns_goes_from_its_draft_to_a_run(tmp_path):
    survey = SocialSurvey(800, 600)
    for half, name in zip(survey.halves(), ("p.sav", "n.sav"), strict=True):
        pyreadstat.write_sav(half, tmp_path / name, **survey.about())
    targets = {"gndr": {"Male": 49, "Female": 51}, "age_group": {"Under 35": 30, "35-64": 45, "65+": 25}}
    rows = [(name, *pair) for name, levels in targets.items() for pair in levels.items()]
    pd.DataFrame(rows, columns=["variable", "level", "share"]).to_csv(tmp_path / "t.csv", index=False)
    keys, edits = draft_of(tmp_path, {"p.sav": None, "n.sav": None}, targets=tmp_path / "t.csv")
    assert [edit.split()[:3] for edit in edits] == [["weight", "=", '"dweight"']]
    assert [keys["probability"][key] for key in ("id", "strata", "psu")] == ["idno", "stratum", "psu"]
    assert keys["questions"]["ignore"] == ["pspwght", "pweight", "inwdds"]
    assert list(keys["covariates"]) == ["gndr", "agea", "eisced", "region", "hinctnta", "age_group"]
    assert [keys["outcomes"][f"item{k}"] for k in range(596, 600)] == [
        "numeric",
        "ordinal",
        "ordinal",
        "nominal",
    ]

    result = svyblend.weight(None, None, load_study(tmp_path / "study.toml").with_method("ipsw-main"))
    estimates = result.estimates[result.estimates["by"].isna()]
    assert estimates["outcome"].nunique() > 575
    assert not estimates["level"].isin(survey.no_answers.values()).any()
    levels = estimates.groupby("outcome")["level"].agg(list)
    assert (levels["gincdif"], levels["ipsuces"]) == (AGREE, LIKE_ME)
    means = estimates[estimates["level"].isna() & estimates["outcome"].str.startswith("item")]["estimate"]
    assert len(means) > 140 and means.between(1, 9).all()


@pytest.mark.parametrize("labelled", [True, False])
def test_codes_for_no_answer_are_treated_alike_in_any_language_or_none(labelled, tmp_path):
    survey = SocialSurvey(
        600, 50, no_answers={6: "Nie dotyczy", 7: "Odmowa", 8: "Trudno powiedzieć", 9: "Brak"}
    )
    first, second = survey.halves()
    pyreadstat.write_sav(first, tmp_path / "p.sav", **(survey.about() if labelled else {}))
    _, edits = draft_of(tmp_path, {"p.sav": None, "n.csv": second})
    outcomes = validated(tmp_path / "study.toml")["outcomes"]
    assert len(edits) <= 3
    for name in outcomes.filter(regex="^item|^wkhtot"):
        codes = [code for code, label in survey.labels[name].items() if label in survey.no_answers.values()]
        if labelled or 77 in codes:
            assert outcomes[name].isna().sum() == survey.frame[name].isin(codes).sum()


def test_answers_that_only_begin_like_a_refusal_stay(tmp_path):
    frame = samples()[0].assign(
        care=np.resize(["Refused treatment", "Treated", "Don't know / Refused"], 90),
        born=np.resize(["DK", "SE"], 90),
    )
    assert draft_of(tmp_path, {"p.csv": frame})[0]["prepare"] == {
        "care": {"missing": ["Don't know / Refused"]}
    }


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
        ["Not at all likely", "Not very likely", "Somewhat likely", "Very likely"],
        ["Never", "Rarely", "Sometimes", "Often", "Always"],
        ["Under $25,000", "$25,000 to $99,999", "$100,000 or more"],
    ],
)
def test_a_scale_in_words_is_drafted_in_order(scale, tmp_path):
    keys, _ = draft_of(tmp_path, {"p.csv": samples()[0].assign(view=np.resize(scale, 90))})
    assert keys["outcomes"]["view"] == {"ordinal": scale}


@pytest.mark.parametrize(
    ("other", "no"), [(["Ticked", "", "", ""], "No"), (["Ticked", *["Unticked"] * 3], "Unticked")]
)
def test_a_tick_box_is_drafted_with_its_recode(other, no, tmp_path):
    probability, opt_in = samples()
    frames = {
        "p.csv": probability[:88].assign(pet=np.resize(other, 88)),
        "n.csv": opt_in.assign(pet=np.resize(["Ticked", "", "", ""], 120)),
    }
    assert draft_of(tmp_path, frames)[0]["prepare"]["pet"] == {"recode": {no: [""]}}
    assert (validated(tmp_path / "study.toml")["outcomes"]["pet"].dropna() == "Ticked").mean() == 0.25


def test_one_file_is_a_probability_sample_if_it_has_a_weight(tmp_path):
    probability, opt_in = samples()
    keys, edits = draft_of(tmp_path, {"p.csv": probability.drop(columns="id")})
    assert ("nonprobability" in keys, edits) == (False, [])
    assert len(svyblend.weight(None, None, tmp_path / "study.toml").weights) == 90
    keys, edits = draft_of(tmp_path, {"n.csv": opt_in})
    assert ("probability" in keys, [edit.split()[0] for edit in edits]) == (False, ["targets"])
    TARGETS.to_csv(tmp_path / "t.csv", index=False)
    people(900, 5).assign(count=200).to_csv(tmp_path / "r.csv", index=False)
    for options, total in (
        ({"targets": tmp_path / "t.csv"}, 200_000),
        ({"reference": tmp_path / "r.csv"}, 180_000),
    ):
        keys, edits = draft_of(tmp_path, {"p.csv": probability}, opt_in=True, **options)
        assert (edits, "weight" in keys["outcomes"]) == ([], False)
        assert svyblend.weight(None, None, tmp_path / "study.toml").weights["weight"].sum() == pytest.approx(
            total
        )


def test_several_opt_in_files_are_vendors_with_their_own_ids(tmp_path):
    probability, opt_in = samples()
    frames = {
        "p.csv": probability,
        "alder.csv": opt_in.rename(columns={"id": "ResponseId"}),
        "birch.csv": people(100, 7).drop(columns="id").rename(columns={"sex": "gender"}),
    }
    keys, _ = draft_of(tmp_path, frames)
    assert keys["nonprobability"]["file"] == ["alder.csv", "birch.csv"]
    vendors = validated(tmp_path / "study.toml")["respondents"]["vendor"]
    assert vendors.value_counts().to_dict() == {"alder": 120, "birch": 100}


def test_a_file_of_everyone_drawn_gets_its_nonresponse_section(tmp_path):
    drawn = people(600, 1).assign(weight=50, disposition=np.resize(["Complete", "Complete", "Refusal"], 600))
    drawn.loc[drawn["disposition"] == "Refusal", ["educ", "children", "age", "income", "smoker"]] = None
    keys, _ = draft_of(tmp_path, {"p.csv": drawn, "n.csv": people(300, 2)})
    assert (keys["nonresponse"]["disposition"], "age" in keys["covariates"]) == ("disposition", True)
    assert len(validated(tmp_path / "study.toml")["respondents"]) == 700


@pytest.mark.parametrize("name", ["disposition", "status_1", None])
def test_a_question_that_only_respondents_answered_is_no_disposition(tmp_path, name):
    drawn = people(600, 1).assign(weight=50, marital_status=np.resize(["Married", "Single", None], 600))
    drawn.loc[drawn["marital_status"].isna(), ["educ", "children", "age", "income", "smoker"]] = None
    if name:
        drawn[name] = np.resize([1, 1, 2], 600)
    keys, _ = draft_of(tmp_path, {"p.csv": drawn})
    assert keys.get("nonresponse", {}).get("disposition") == name


def test_negative_codes_and_numbered_labels_in_the_style_of_the_election_studies(tmp_path):
    gaps = {
        -9: "-9. Refused",
        -6: "-6. No post-election interview",
        -5: "-5. Breakoff (partial IW)",
        -1: "-1. Inapplicable",
    }
    labels = {
        "V1": gaps | {1: "1. Voted", 2: "2. Did not vote"},
        "V2": gaps | {k: f"{k}. ${k}0,000-{k}9,999" for k in range(1, 21)},
        "V3": {-9: "-9. Refused", -1: "-1. Worse", 0: "0. The same", 1: "1. Better"},
    }
    frame = samples()[0].assign(**{name: np.resize(list(codes), 90) for name, codes in labels.items()})
    pyreadstat.write_dta(frame, tmp_path / "p.dta", variable_value_labels=labels)
    assert draft_of(tmp_path, {"p.dta": None})[1] == []
    outcomes = validated(tmp_path / "study.toml")["outcomes"]
    for name, first in (("V1", 4), ("V2", 4), ("V3", 1)):
        assert outcomes[name].cat.categories.tolist() == list(labels[name].values())[first:]


def test_coded_dispositions_are_found_by_their_empty_answers_but_a_filter_question_is_not(tmp_path):
    drawn = people(600, 1).assign(weight=50, status=np.resize([1, 1, 2, 3], 600))
    drawn.loc[drawn["status"] > 1, ["income", "smoker"]] = None
    keys, _ = draft_of(tmp_path, {"p.csv": drawn})
    assert (keys["nonresponse"]["complete"], keys["nonresponse"]["nonrespondent"]) == (["1"], ["2", "3"])
    keys, _ = draft_of(tmp_path, {"p.csv": drawn.rename(columns={"status": "work_status"})})
    assert "nonresponse" not in keys
