import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import duckdb
import pandas as pd
import psutil
import pytest
import tomlkit

from svyblend.simulation import Simulation, load_design

COMMAND = [str(Path(sys.executable).with_name("svyblend")), "simulate"]
SETTING = "<b>x</b> $a$"


def test_a_killed_study_resumes_and_equals_an_unbroken_one(design, people, tmp_path):
    people.to_parquet(tmp_path / "people.parquet")
    design["population"]["file"] = "people.parquet"
    design["settings"] = {SETTING: design["settings"]["web"] | {"remove": "0.4 * (ill == 'Yes')"}}
    design["methods"] = {"matching": {"replicates": 10}}
    (file := tmp_path / "design.toml").write_text(tomlkit.dumps(design))
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    environment["PREFECT_HOME"] = str(tmp_path / "prefect")
    command = [*COMMAND, str(file), "--workers", "1", "--json"]

    with subprocess.Popen(
        [*command, "--trials", "5000"], env=environment, stderr=subprocess.DEVNULL
    ) as killed:
        while not list(tmp_path.glob("simulations/trials/*/*.parquet")):
            assert killed.poll() is None
            time.sleep(0.02)
        children = psutil.Process(killed.pid).children(recursive=True)
        killed.send_signal(signal.SIGKILL)
    assert [path.name for path in (tmp_path / "simulations").iterdir()] == ["trials"]

    more = ["--trials", "5", "--method", "matching", "--method", "psas"]
    resumed = subprocess.run([*command, *more], env=environment, capture_output=True, check=True)
    answer = json.loads(resumed.stdout)
    assert (answer["reused"], answer["computed"]) == (10, 5)
    assert not [child for child in children if child.is_running() and child.status() != psutil.STATUS_ZOMBIE]
    with closing(sqlite3.connect(tmp_path / "prefect" / "svyblend" / "prefect.db")) as records:
        states = records.execute("SELECT state_type FROM flow_run ORDER BY created").fetchall()
    assert states == [("CRASHED",), ("COMPLETED",)]

    directory = Path(answer["directory"])
    unbroken = Simulation(load_design(file, trials=5, methods=["matching", "psas"])).run(workers=1)
    with duckdb.connect(directory / "simulation.duckdb", read_only=True) as database:
        assert database.sql("FROM estimates").df()["estimate"].equals(unbroken.estimates["estimate"])
    expected = unbroken.summary()["summary"]["mse_ratio"].tolist()
    assert [row["mse_ratio"] for row in answer["summary"]] == expected
    assert pd.read_csv(directory / "summary.csv")["mse_ratio"].tolist() == pytest.approx(expected)
    assert directory.stat().st_mode & 0o077 == 0
    report = (directory / "report.html").read_text()
    assert "Known bias" in report
    assert "&lt;b&gt;x&lt;/b&gt; $a$" in report
    assert "<b>" not in report


def test_an_unknown_design_is_bad_input(tmp_path):
    environment = os.environ | {"PREFECT_HOME": str(tmp_path)}
    refused = subprocess.run(
        [*COMMAND, "kren"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert refused.returncode == 2
    assert "Did you mean 'kern'?" in refused.stderr
    assert not (tmp_path / "simulations").exists()
