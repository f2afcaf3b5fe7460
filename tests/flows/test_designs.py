"""One sample alone, through every command."""

import json
import math
import re

import pandas as pd
import pytest
import tomlkit
from commands import Command, edit
from pairs import pair
from typer.testing import CliRunner

from svyblend.cli.app import app
from svyblend.errors import InputError
from svyblend.flows import comparison
from svyblend.study.schema import load_study

COMMON = {
    "reference": {"file": "reference.parquet", "weight": "base_weight", "where": "age >= 20"},
    "outcomes": {"smoker": "nominal", "hours_online": "numeric"},
    "rake": {"margins": ["region", "sex:education"]},
    "estimates": {"by": ["sex"]},
    "variance": {"replicates": 6},
}
DESIGNS = {
    "probability": (
        {"probability": {"file": "sample.csv", "weight": "base_weight"}, "trim": {"design_effect": 1.15}},
        ["base", "rake", "trim"],
        ["A probability sample alone", "trimmed at", "Its sampling error is part"],
        ["opt-in", "blend"],
    ),
    "nonprobability": (
        {"nonprobability": {"file": "sample.csv"}, "covariates": {"age": "numeric", "race": "nominal"}},
        ["pseudo_weights", "rake"],
        ["An opt-in sample alone", "leave bias out", "from the weighted reference"],
        ["probability only", "blend ", "both samples"],
    ),
}


def cli(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.mark.parametrize("role", DESIGNS)
def test_one_sample_goes_from_check_to_a_verified_release(role, server, tmp_path, monkeypatch):
    sections, steps, said, unsaid = DESIGNS[role]
    probability, opt_in = pair("mixed")
    sample = probability.iloc[::2] if role == "probability" else opt_in
    sample.to_csv(tmp_path / "sample.csv", index=False)
    probability.to_parquet(tmp_path / "reference.parquet")
    (study := tmp_path / "study.toml").write_text(tomlkit.dumps(COMMON | sections))
    monkeypatch.chdir(tmp_path)
    assert cli("check", study)["status"] == "passed"
    assert "Estimate" in Command(server, tmp_path, "run", study).wait(0).out

    [directory] = tmp_path.glob("runs/*/report.html")
    page = re.sub(r"<(style|svg).*?</\1>|<[^>]+>", " ", directory.read_text(), flags=re.S)
    page = " ".join(page.replace("svyblend", "").split())
    assert [words for words in said if words not in page] == []
    assert [words for words in unsaid if words in page.lower()] == []

    [trace] = cli("trace", "latest", sample["id"].iloc[3])["traces"]
    assert [step["step"] for step in trace["steps"]] == steps
    assert math.prod(step["factor"] for step in trace["steps"]) == pytest.approx(trace["weight"])

    cli("export", "latest", "out.csv")
    exported = pd.read_csv("out.csv")
    assert len(exported) == len(sample) and "own_weight" not in exported
    assert exported["weight"].sum() == pytest.approx(probability.query("age >= 20")["base_weight"].sum())

    cli("release", "latest", "--name", "one", "--by", "The tests")
    cli("verify", "one", "--recompute")
    edit(study, "age >= 20", "age >= 21")
    Command(server, tmp_path, "run", study).wait(0)
    changes = cli("diff", "one", "latest")
    assert [change["key"] for change in changes["settings"]] == ["reference.where"]
    assert [(row["source"], row["changed"] > 0) for row in changes["weights"]] == [(role, True)]


def test_methods_are_compared_as_far_as_the_design_allows():
    with pytest.raises(InputError, match="this study has none"):
        comparison._variants(load_study(COMMON | DESIGNS["probability"][0]), ["auto"])
    study = load_study(COMMON | DESIGNS["nonprobability"][0])
    assert list(comparison._variants(study, comparison._usual_methods(study))) == [
        "auto",
        "kw-main",
        "ipsw-main",
    ]
