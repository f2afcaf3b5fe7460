"""A tracker's history from its releases."""

import json
import shutil
import tarfile
from pathlib import Path

import pandas as pd
import pytest
from commands import Command, edit
from typer.testing import CliRunner

import svyblend
from svyblend.cli.app import app
from svyblend.demo.survey import make_demo
from svyblend.flows.starts import dated_study
from svyblend.warehouse.releases.series import released_history

STORED = Path(__file__).parents[1] / "audit" / "stored" / "run-1-release-1.tar.xz"


def cli(*arguments, status=0):
    result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout)


@pytest.fixture(scope="module")
def released(server, tmp_path_factory):
    """Two editions of a wave released by version 0.1.0, and then two waves of a tracker."""
    folder = tmp_path_factory.mktemp("tracker")
    with tarfile.open(STORED) as archive:
        archive.extractall(folder / "old", filter="data")
    (folder / "old" / "releases").rename(folder / "releases")
    for month in (2, 3, 4):
        study = make_demo(120, 200, seed=month).write(folder / f"2027-0{month}")
    shutil.copy(study.with_name("margins.csv"), folder)
    study = Path(shutil.copy(study, folder))
    edit(study, "replicates = 200", "replicates = 12")
    for name in ("probability.csv", "opt_in.csv"):
        edit(study, f'"{name}"', f'"{{date:%Y-%m}}/{name}"')
    study.write_text(study.read_text() + "\n[tracker]\n")
    for month in (2, 3):
        run = Command(server, folder, "run", study, "--date", f"2027-0{month}-15", "--json").wait(0).json
        cli("release", folder / "runs" / run["run_id"], "--name", f"wave-{month}", "--by", "The tests")
    return folder


@pytest.fixture
def home(released, tmp_path, monkeypatch):
    folder = shutil.copytree(released, tmp_path / "copy", ignore=shutil.ignore_patterns("runs"))
    monkeypatch.chdir(folder)
    return folder


def history_on(home, day):
    return dated_study(home / "study.toml", pd.Timestamp(day).date())


def test_each_wave_learns_from_the_last_editions_of_those_before(home):
    names = [
        [wave.release for wave in history_on(home, day).tracker.history]
        for day in ("2027-02-27", "2027-04-01")
    ]
    assert names == [["kw-main"], ["kw-main", "wave-2", "wave-3"]]
    history = svyblend.open("wave-3").tables["raw_history"]
    assert history["seal"].iloc[-1] == cli("verify", "wave-2")["seal"] and history["replicates"].all()


def test_a_release_recomputes_without_the_others(home, tmp_path):
    alone = shutil.copytree(home / "releases" / "wave-3", tmp_path / "alone" / "wave-3")
    shutil.rmtree(home / "releases")
    assert cli("verify", alone, "--recompute")["status"] == "verified"


def test_history_trend_and_diff_need_no_old_answers(home):
    expected = svyblend.trend([svyblend.open(f"wave-{month}") for month in (2, 3)]).query("wave == 2").iloc[0]
    for month in (2, 3):
        shutil.rmtree(home / "releases" / f"wave-{month}" / "restricted")
    assert released_history(history_on(home, "2027-04-15"))["raw_history"]["replicates"].all()
    found = cli("trend")
    assert [wave["date"] for wave in found["waves"]] == [None, "2027-02-01", "2027-03-01"]
    assert "Vendors&#39; bias" in (home / "trend" / "report.html").read_text(encoding="utf-8")
    last = [row for row in found["trend"] if row["wave"] == 3]
    for rows, key in (
        (last, "change_se"),
        (cli("diff", "wave-2", "wave-3")["estimates"]["changes"], "se_change"),
    ):
        row = next(
            row
            for row in rows
            if (row["outcome"], row["level"], row["by"]) == (*expected[["outcome", "level"]], None)
        )
        assert row[key] == pytest.approx(expected["change_se"])


@pytest.mark.parametrize("file", ["aggregates/gaps.parquet", "estimates.csv", "manifest.json", "."])
def test_a_damaged_history_stops_the_run(home, file):
    if (path := home / "releases" / "wave-2" / file).is_dir():
        shutil.rmtree(path)
    else:
        path.write_bytes(path.read_bytes() + b" ")
    with pytest.raises(svyblend.CheckError, match="wave-2"):
        history_on(home, "2027-04-15")


def test_an_earlier_waves_sample_is_refused(home):
    shutil.copy(home / "2027-03" / "probability.csv", home / "2027-04")
    with pytest.raises(svyblend.InputError, match="earlier wave wave-3"):
        history_on(home, "2027-04-15")


def test_the_plan_has_its_advice_and_its_chart(home):
    found = cli(
        "plan", "wave-3", "--probability-cost", 50, "--opt-in-cost", 4, "--budget", 30_000, "--group", "area"
    )
    assert found["advice"][0]["group"] is None and len(found["advice"]) == 4
    assert all(row["cost"] <= 30_000 for row in found["options"])
    assert (home / "plan.html").read_text(encoding="utf-8").count("<svg") == 4
