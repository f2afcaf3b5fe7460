"""Runs and releases that an earlier version wrote. `store_format.py` makes them."""

import shutil
import tarfile
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import pytest
from commands import edit

import svyblend
from svyblend.parallel.workers import Workers
from svyblend.study.schema import load_study
from svyblend.warehouse.releases.recompute import TOLERANCE, rebuilt_differences
from svyblend.warehouse.releases.record import RELEASE_FORMAT, find_release
from svyblend.warehouse.runs.finding import readable_runs
from svyblend.warehouse.store.formats import FORMAT

STORED = Path(__file__).parent / "stored"


@pytest.fixture(params=sorted(path.name for path in STORED.glob("*.tar.xz")))
def stored(request, tmp_path, monkeypatch):
    with tarfile.open(STORED / request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return list(readable_runs(tmp_path / "runs"))


def test_todays_formats_are_stored():
    assert (STORED / f"run-{FORMAT}-release-{RELEASE_FORMAT}.tar.xz").is_file()


def test_stored_runs_open_whole(cli, stored):
    assert [run.manifest.method for run in stored] == ["kw-main", "matching"]
    for run in stored:
        assert load_study(run.manifest.study).study.name == "community-health"
        with run.tables() as tables:
            rows = {name: len(table) for name, table in tables.items()}  # Each is checked against its hash.
        assert rows["weights"] == 96 + 150
        assert "completed" in cli("show", run.id, as_json=False)
    assert cli("trace", stored[1].id, "1", "--source", "nonprobability")["traces"][0]["donors"]
    assert cli("sql", "latest", "SELECT round(sum(weight)) FROM weights")["rows"] == [[60_000]]


def test_stored_releases_verify_and_their_chain_goes_on(cli, stored):
    assert cli("verify", "matching")["status"] == "verified"
    assert {"key": "study.method", "before": "matching", "after": "kw-main"} in cli(
        "diff", "matching", "kw-main"
    )["settings"]
    # The published method's weights must never move, though replicates may be drawn in a new way.
    assert rebuilt_differences(find_release("kw-main"), Workers(1))["weights.csv"] < TOLERANCE
    cli("release", "latest", "--name", "again", "--by", "Someone")
    assert cli("verify", "again")["chain"]["linked"] == ["kw-main", "matching"]


@pytest.mark.parametrize("run_is_gone", [False, True])
def test_a_stored_release_exports_its_own_weights(cli, stored, tmp_path, run_is_gone):
    if run_is_gone:
        shutil.rmtree(tmp_path / "runs")
    cli("export", "matching", "blend.csv")
    exported, release = pd.read_csv("blend.csv", dtype={"id": str}), tmp_path / "releases" / "matching"
    weights = pd.read_csv(release / "weights.csv", dtype={"id": str})
    replicates = pd.read_parquet(release / "replicate_weights.parquet").astype({"source": str})
    for released in (weights, replicates):
        pd.testing.assert_frame_equal(released[["source", "id"]].merge(exported)[released.columns], released)
    assert len(svyblend.open("matching").estimate("smoker")) == 2


def test_another_versions_release_is_not_taken_for_a_forgery(cli, stored, tmp_path):
    outcome = cli("verify", "kw-main", "--recompute", status=4)
    assert (outcome["status"], outcome["made_by"], outcome["problems"]) == ("other-version", "0.1.0", [])
    assert "svyblend==0.1.0" in outcome["command"] and outcome["command"].endswith("kw-main --recompute")
    assert "single respondents" in cli("publish", "kw-main", "public", status=2, as_json=False)
    edit(tmp_path / "releases" / "kw-main" / "weights.csv", "probability", "Probability")
    assert cli("verify", "kw-main", "--recompute", status=3)["status"] == "failed"


def test_a_stored_release_compares_with_a_new_run_and_heads_its_chain(cli, stored, recorded, tmp_path):
    new = recorded[0] / "runs" / recorded[1].first
    changes = cli("diff", "matching", new)
    assert {"key": "svyblend", "before": "0.1.0", "after": version("svyblend")} in changes["versions"]
    assert changes["weights"] and changes["estimates"]
    cli("release", new, "--name", "new", "--by", "Someone", "--releases", tmp_path / "releases")
    assert cli("verify", "new")["chain"]["linked"] == ["kw-main", "matching"]
