"""Runs and releases that an earlier version wrote. `store_format.py` makes them."""

import tarfile
from pathlib import Path

import pytest

from svyblend.parallel.workers import Workers
from svyblend.study.schema import load_study
from svyblend.warehouse.releases.recompute import TOLERANCE, rebuilt_differences
from svyblend.warehouse.releases.record import RELEASE_FORMAT, find_release
from svyblend.warehouse.runs.finding import readable_runs
from svyblend.warehouse.runs.manifest import FORMAT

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
