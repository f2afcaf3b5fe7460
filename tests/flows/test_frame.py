"""Everyone drawn, two vendors' files and screening, through every command."""

import math

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from commands import Command, edit
from flows.test_designs import cli
from pairs import oracle, weigh

STUDY = """
[probability]
file = "drawn.csv"
weight = "weight"
strata = "stratum"
psu = "psu"

[nonprobability]
file = ["alder/export.csv", "birch/export.sav"]
by_file.birch.id = "number"

[nonresponse]
disposition = "status"
classes = ["region", "urban"]

[screen.speeders]
speed = "seconds"
below = 110

[covariates]
sex = "nominal"
age = "numeric"

[outcomes]
hours = "numeric"

[rake.targets]
sex = { Female = 34000, Male = 32000 }

[variance]
replicates = 6
"""


def write_files(folder):
    generator, drawn = np.random.default_rng(1), oracle("drawn")
    drawn.to_csv(folder / "drawn.csv", index=False)
    for vendor in ("alder", "birch"):
        (folder / vendor).mkdir()
        age, sex = generator.integers(18, 86, 120), generator.integers(1, 3, 120)
        rows = pd.DataFrame({"id": range(1, 121), "sex": sex, "age": age, "seconds": range(100, 220)})
        rows["hours"] = 30 - 0.2 * age + generator.normal(0, 4, 120)
        if vendor == "alder":
            rows.replace({"sex": {1: "Male", 2: "Female"}}).to_csv(folder / "alder/export.csv", index=False)
    labels = {"sex": {1: "Female", 2: "Male"}}
    pyreadstat.write_sav(
        rows.rename(columns={"id": "number"}), folder / "birch/export.sav", variable_value_labels=labels
    )
    (folder / "study.toml").write_text(STUDY)
    return drawn, folder / "study.toml"


def test_from_check_to_a_verified_release(server, tmp_path, monkeypatch):
    drawn, study = write_files(tmp_path)
    monkeypatch.chdir(tmp_path)
    assert [row["excluded"] for row in cli("check", study)["screening"]] == [10, 10]
    said = " ".join(Command(server, tmp_path, "run", study).wait(0).out.split())
    assert "AAPOR RR4" in said and "Screening excluded 20 opt-in respondents" in said

    [delivered] = tmp_path.glob("runs/*/weights.csv")
    weights = pd.read_csv(delivered)
    assert len(weights) == len(drawn) + 240
    np.testing.assert_allclose(weights["weight"], weigh(None, None, study).weights["weight"], 1e-12)

    first = drawn.groupby("status")["id"].first()
    [trace] = cli("trace", "latest", first["complete"], "--source", "probability")["traces"]
    assert [step["step"] for step in trace["steps"]][:4] == ["base", "eligibility", "nonresponse", "rake"]
    assert math.prod(step["factor"] for step in trace["steps"]) == pytest.approx(trace["weight"])
    [trace] = cli("trace", "latest", first["refusal"], "--source", "probability")["traces"]
    assert (trace["weight"], trace["excluded"], trace["steps"][-1]["factor"]) == (0, "refusal", 0)
    traces = cli("trace", "latest", 3, "--source", "nonprobability")["traces"]
    assert [(each["id"], each["excluded"]) for each in traces] == [
        ("alder:3", "speeders"),
        ("birch:3", "speeders"),
    ]

    cli("export", "latest", "out.csv")
    exported = pd.read_csv("out.csv")
    pd.testing.assert_frame_equal(
        exported[["id", "weight", "excluded"]], weights[["id", "weight", "excluded"]]
    )
    assert exported["vendor"].value_counts().to_dict() == {"alder": 120, "birch": 120}

    cli("release", "latest", "--name", "one", "--by", "The tests")
    cli("verify", "one", "--recompute")
    edit(tmp_path / "alder/export.csv", ",100,", ",400,")
    Command(server, tmp_path, "run", study).wait(0)
    changes = cli("diff", "one", "latest")
    changed = {each["input"]: each["cells_changed"] for each in changes["data"] if each["changed"]}
    assert changed == {"nonprobability_alder": {"seconds": 1}}
    assert [row["no_longer_excluded"] for row in changes["weights"]] == [0, 1]
