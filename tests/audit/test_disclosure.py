"""Single people's values, planted in the data, are in nothing that is meant for others."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
import tomlkit
from commands import Command, edit
from markers import ADDRESS, EMAIL, GROUP, WRITE_IN, marked_demo, markers_in

from svyblend.warehouse.releases.recompute import TOLERANCE, largest_difference


def text_of(path):
    if path.suffix == ".xlsx":
        with zipfile.ZipFile(path) as book:
            return " ".join(book.read(name).decode(errors="replace") for name in book.namelist())
    return path.read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def marked(server, tmp_path_factory):
    """The study's folder after a run and a release, and what the run printed."""
    folder = tmp_path_factory.mktemp("marked")
    probability, nonprobability, study = marked_demo()
    for role, frame in (("probability", probability), ("nonprobability", nonprobability)):
        frame.assign(fee=98_765.4321).to_csv(folder / f"{role}.csv", index=False)
        study[role]["file"] = f"{role}.csv"
    # Neither has any sampling error.
    study["outcomes"] |= {"fee": "numeric", "sex": "nominal"}
    study |= {
        "tables": {"banner": ["club", "job", "club:sex"]},
        "areas": {"by": "club", "outcomes": ["wage", "job"]},
    }
    (folder / "study.toml").write_text(tomlkit.dumps(study))
    run = Command(server, folder, "run", "study.toml").wait(0)
    Command(server, folder, "release", "latest", "--name", "wave", "--by", "Someone").wait(0)
    return folder, run.out + run.err


@pytest.fixture
def folder(marked, monkeypatch):
    monkeypatch.chdir(marked[0])
    return marked[0]


def test_no_output_for_others_holds_a_marker(cli, server, marked, folder, tmp_path):
    printed = {"run": marked[1]}
    compared = Command(server, folder, "compare", "study.toml", "--method", "auto,ipsw-main", "--json").wait(
        0
    )
    printed["compare"] = compared.out
    commands = [
        ("publish", "wave", tmp_path / "public"),
        ("export", "wave", tmp_path / "estimates.xlsx", "--estimates"),
        ("tables", "wave", tmp_path / "book.xlsx", "--by", "club", "--by", "job"),
        ("tables", "wave", tmp_path / "mixed.html", "--by", "club", "--where", "club != 'Big'"),
        ("trend", "--out", tmp_path / "trend"),
        (
            "plan",
            "wave",
            *["--probability-cost", "50", "--opt-in-cost", "5", "--budget", "9000", "--report"],
            tmp_path / "plan.html",
        ),
    ]
    printed |= {" ".join(map(str, words)): cli(*words, as_json=False) for words in commands}
    [run] = folder.glob("runs/2*/")
    files = [
        *(path for path in tmp_path.rglob("*") if path.is_file()),
        *(run / name for name in json.loads((run / "manifest.json").read_text())["outputs"]),
        *Path(compared.json["directory"]).glob("*.*"),
    ]
    kinds = {"areas.csv", "tables.xlsx", "tables.html", "standard_errors.csv", "manifest.json", "plan.html"}
    assert kinds <= {path.name for path in files} and list(tmp_path.glob("trend/*.html"))
    texts = printed | {str(path): text_of(path) for path in files}
    assert {name: found for name, text in texts.items() if (found := markers_in(text))} == {}
    # The owner does see them.
    owned = str(cli("sql", "wave", "FROM estimates")["rows"])
    assert {GROUP, WRITE_IN} < set(markers_in(owned))


def test_an_export_leaves_out_identifiers_and_says_so(cli, folder, tmp_path):
    said = cli("export", "wave", tmp_path / "blend.csv")
    assert said["left_out"] == {"contact": "e-mail addresses", "ip": "IP addresses"}
    assert not [path for path in tmp_path.iterdir() if {EMAIL, ADDRESS} & set(markers_in(text_of(path)))]
    said = cli("export", "wave", tmp_path / "more.csv", "--keep", "contact", as_json=False)
    assert "ip (IP addresses)" in said and EMAIL in text_of(tmp_path / "more.csv")


def test_the_public_copy_holds_aggregates_alone_and_verifies(cli, folder, tmp_path):
    public = tmp_path / "public"
    made = cli("publish", "wave", public)
    assert {"estimates.csv", "report.html"} <= set(made["files"])
    assert not [path for path in public.iterdir() if "weights" in path.name or path.is_dir()]
    assert not [path for path in public.glob("*.csv") if "id" in pd.read_csv(path)]
    assert cli("verify", public, "--seal", cli("verify", "wave")["seal"])["public_copy"]
    cli("publish", "wave", public, status=2)
    cli("export", public, tmp_path / "blend.csv", "--runs", tmp_path, status=2)
    edit(public / "estimates.csv", "smoker", "Smoker")
    (public / "weights.csv").touch()
    assert len(cli("verify", public, status=3)["problems"]) == 2


def test_a_release_pins_all_that_it_needs_and_nothing_else(folder):
    pins = dict(
        line.split("==") for line in text_of(folder / "releases/wave/requirements.txt").splitlines()[1:]
    )
    assert pins["pandas"] == pd.__version__ and {"svyblend", "llvmlite", "httpx"} <= pins.keys()
    assert "ruff" not in pins


def test_another_processors_rounding_is_no_forgery(folder):
    command = [sys.executable, "-m", "svyblend", "verify", "wave", "--recompute", "--json"]
    done = subprocess.run(command, env=os.environ | {"OPENBLAS_CORETYPE": "Nehalem"}, capture_output=True)
    assert json.loads(done.stdout)["status"] == "verified", done.stderr


def test_noise_in_the_error_of_a_constant_is_told_from_a_changed_error():
    def table(se, size):
        columns = {"estimate": [5e4, 0.3], "se": se, "effective_size": size}
        return pd.DataFrame({"outcome": ["fee", "smoker"], **columns})

    released = table([2e-11, 0.02], [1e9, 500.0])
    assert largest_difference(released, table([7e-11, 0.02], [3e7, 500.0])) < TOLERANCE
    assert largest_difference(released, table([2e-11, 0.020001], [1e9, 500.0])) > TOLERANCE
    assert largest_difference(released, table([2e-11, 0.02], [1e9, 501.0])) > TOLERANCE
