"""A sample in several files gives what the files give when stacked by hand."""

from datetime import date

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from files.survey_files import changes, people, problems, samples, study, validated
from pairs import weigh

from svyblend.readers.ingest import ingest, study_files, with_file_names
from svyblend.stages.validate.findings import Findings
from svyblend.stages.validate.samples import open_sample
from svyblend.study.schema import load_study
from svyblend.warehouse.runs.inputs import on_date

TYPED = ("respondents", "covariates", "outcomes", "covariate_levels", "outcome_levels")


@pytest.fixture
def vendors():
    opt_in = people(180, 2)
    return {name: opt_in[at::3].reset_index(drop=True) for at, name in enumerate(["alder", "birch", "cedar"])}


def save_sav(frame, path, sexes):
    coded = frame.assign(sex=frame["sex"].map({label: code for code, label in sexes.items()}))
    pyreadstat.write_sav(
        coded.astype({"smoker": object}).fillna({"smoker": ""}), path, variable_value_labels={"sex": sexes}
    )


def test_formats_and_codings_give_the_hand_stacked_file(tmp_path, vendors):
    alder, birch, cedar = vendors.values()
    german = alder.assign(sex=alder["sex"].str[0], age=alder["age"].where(alder.index > 0, 999))
    german.rename(columns={"id": "Nr", "age": "Alter"}).to_csv(
        tmp_path / "alder.csv", sep=";", decimal=",", index=False
    )
    save_sav(birch, tmp_path / "birch.sav", {1: "Female", 2: "Male"})
    save_sav(cedar, tmp_path / "cedar.sav", {1: "Male", 2: "Female"})
    own = {"id": "Nr", "rename": {"Alter": "age"}, "missing": [999]}
    keys = study(
        nonprobability={"file": sorted(tmp_path.iterdir()), "by_file": {"alder": own}},
        prepare={"sex": {"by_file": {"alder": {"recode": {"Female": "F", "Male": "M"}}}}},
    )
    tables = validated(keys, samples()[0])

    alder["age"] = alder["age"].where(alder.index > 0)
    stacked = pd.concat([frame.assign(vendor=name) for name, frame in vendors.items()])
    by_hand = study(study={"method": "auto"}, nonprobability={"vendor": "vendor"})
    expected = validated(by_hand, samples()[0], stacked)
    for name in TYPED:
        pd.testing.assert_frame_equal(tables[name], expected[name])
    assert changes(tables, "recode")["nonprobability", "sex", "F to Female (alder)"] == sum(
        german["sex"] == "F"
    )

    loaded = load_study(keys)
    sample = open_sample("nonprobability", ingest(loaded, samples()[0]), loaded.nonprobability, Findings())
    assert sample.frame["sex"].tolist() == [*german["sex"], *birch["sex"], *cedar["sex"]]
    np.testing.assert_array_equal(sample.frame["income"], stacked["income"])
    assert sample.frame["vendor"].tolist() == stacked["vendor"].tolist()


@pytest.mark.parametrize("method", ["auto", "kw-main", "matching"])
def test_each_method_runs_on_several_vendors_in_any_order(vendors, method):
    keys = study(study={"method": method}, variance={"replicates": 4}, estimates={"by": ["vendor"]})
    first, second = (
        weigh(samples()[0], frames, keys) for frames in (vendors, dict(reversed(vendors.items())))
    )
    assert set(first.tables["respondents"]["vendor"].dropna()) == set(vendors)
    pd.testing.assert_frame_equal(first.replicate_weights, second.replicate_weights)


def test_vendors_may_number_their_own_rows():
    tables = validated(study(), samples()[0], {"alder": people(40, 4), "birch": people(50, 5)})
    assert {"alder:1", "birch:1", "birch:50"} < set(tables["respondents"]["id"])


def test_an_id_in_two_files_of_one_sample_or_vendor_is_refused_unless_numbered_by_file():
    probability, opt_in = samples()
    halves = [probability[:50].assign(psu=np.arange(50) % 5), probability[40:].assign(psu=np.arange(50) % 5)]
    [problem] = problems(study(probability={"psu": "psu"}), halves, opt_in)
    assert (problem.code, problem.count) == ("id-repeated", 10)
    tables = validated(study(probability={"psu": "psu", "numbering": "by-file"}), halves, opt_in)
    assert tables["respondents"]["psu"].nunique() == 10

    batches = [opt_in[:70].assign(firm="Alder"), opt_in[60:].assign(firm="Alder")]
    keys = study(study={"method": "auto"}, nonprobability={"vendor": "firm"})
    assert [problem.code for problem in problems(keys, probability, batches)] == ["id-repeated"]


def test_each_problem_names_its_own_file(tmp_path, vendors):
    vendors["alder"].drop(columns="region").to_csv(tmp_path / "alder.csv", index=False)
    vendors["birch"].replace({"Female": "F", "Male": "M"}).to_csv(tmp_path / "birch.csv", index=False)
    vendors["cedar"].to_parquet(tmp_path / "cedar.parquet")
    keys = study(nonprobability={"file": sorted(tmp_path.iterdir()), "by_file": {"ceder": {"id": "x"}}})
    found = with_file_names(problems(keys, samples()[0]), load_study(keys))
    assert {(each.code, each.file, each.column) for each in found} >= {
        ("column-absent", "alder.csv", "region"),
        ("levels-differ", "birch.csv", "sex"),
        ("study-invalid", "study", None),
    }


def test_one_file_given_twice_is_refused():
    probability, opt_in = samples()
    assert "file-repeated" in [problem.code for problem in problems(study(), probability, [opt_in, opt_in])]


@pytest.mark.parametrize(
    ("files", "labels"),
    [
        (["alder_{date}.csv", "Birch {date:%Y.%m}.sav"], ["alder", "Birch"]),
        (["alder/data.csv", "birch/data.csv"], ["alder", "birch"]),
        (["alder/{date}.csv", "birch/{date}.csv"], ["alder", "birch"]),
        (["web.csv", "web.sav"], ["web.csv", "web.sav"]),
    ],
)
def test_a_file_keeps_its_name_from_wave_to_wave(files, labels):
    dated = on_date(load_study(study(nonprobability={"file": files})), date(2027, 3, 1))
    assert list(dated.nonprobability.file) == labels
    assert not any("{" in str(path) for path in study_files(dated).values())
    assert load_study(dated.model_dump(mode="json")) == dated


def test_the_data_keep_numbers_as_numbers_and_files_without_ids_are_numbered_apart(tmp_path):
    probability, opt_in = samples()
    probability = probability.drop(columns="id").assign(income=probability["age"] / 7, zip="02134")
    probability[:40].to_csv(tmp_path / "web.csv", index=False, sep=";", decimal=",")
    probability[40:].to_parquet(tmp_path / "phone.parquet")
    keys = study(probability={"file": [tmp_path / "web.csv", tmp_path / "phone.parquet"]})
    result = weigh(None, opt_in, keys)
    assert {"web:1", "phone:1"} < set(result.weights["id"])
    data = result.data[: len(probability)]
    np.testing.assert_allclose(data["income"], probability["income"], 1e-15)
    assert set(data["zip"]) == {"02134"}
