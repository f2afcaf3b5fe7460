import json
import math
import subprocess
import sys

import pandas as pd
import pytest
from commands import edit
from filelock import FileLock

from svyblend.warehouse.store.disk import file_hash

HOSTILE_ID = "=1+1 'a\"; b"


def weights(directory):
    table = pd.read_csv(directory / "weights.csv", dtype={"id": str})
    return table.set_index(["source", "id"])


def test_runs_and_show_read_the_record(cli, home, ids):
    (home / "runs" / "0-damaged").mkdir()
    (home / "runs" / "0-damaged" / "manifest.json").write_text("{")
    listed = {run["run_id"]: run["status"] for run in cli("runs")["runs"]}
    assert list(listed) == [ids.waived, ids.stopped, ids.first, "0-damaged"]
    assert list(listed.values()) == ["completed", "stopped", "completed", "unreadable"]
    assert ids.first in cli("runs", as_json=False)

    assert cli("show", "latest")["inputs"]["nonprobability"]["sha256"] == file_hash(home / "opt_in.csv")
    text = cli("show", "latest", as_json=False)
    assert file_hash(home / "runs" / ids.waived / "weights.csv") in text and "Agreed with the client" in text
    assert "stopping level" in cli("show", ids.stopped, as_json=False)
    assert cli("show", "nothing", status=2)["problems"][0]["code"] == "run-unknown"


def test_a_trace_multiplies_to_the_weight_in_each_sample(cli, home, ids):
    delivered = weights(home / "runs" / ids.first)
    traces = cli("trace", ids.first, "7")["traces"]
    assert [trace["source"] for trace in traces] == ["probability", "nonprobability"]
    for trace in traces:
        weight = delivered.loc[(trace["source"], "7"), "weight"]
        assert math.prod(step["factor"] for step in trace["steps"]) == pytest.approx(weight, rel=1e-12)
        assert trace["rank"] == 1 + (delivered["weight"] > weight).sum()

    [donor] = traces[1]["donors"]
    assert donor["raked_weight"] / donor["recipients"] == pytest.approx(traces[1]["pseudo_weight"])
    [back] = cli("trace", ids.first, donor["donor_id"], "--source", "probability")["traces"]
    assert "7" in back["recipients"] and back["recipient_count"] == donor["recipients"]
    assert f"Donor {donor['donor_id']}:" in cli("trace", ids.first, "7", as_json=False)


def test_an_id_is_text(cli, home):
    assert cli("trace", "latest", HOSTILE_ID)["traces"][0]["id"] == HOSTILE_ID
    assert cli("trace", "latest", "' OR ''='", status=2)["problems"][0]["code"] == "id-unknown"


@pytest.mark.parametrize("releases", [(), ("one",), ("one", "two")])
def test_diff_finds_what_changed(cli, home, ids, releases):
    sides = [*releases, *[ids.first, ids.waived][len(releases) :]]
    changes = cli("diff", *sides)
    data = {change["input"]: change for change in changes["data"]}
    assert [name for name in data if data[name]["changed"]] == ["nonprobability"]
    assert data["nonprobability"]["cells_changed"] == {"sex": 1}
    assert {"key": "checks.design_effect.stop", "before": 50, "after": 1.01} in changes["settings"]
    assert all(change["key"].startswith("checks.design_effect.") for change in changes["settings"])

    old, new = (weights(home / "runs" / run)["weight"]["nonprobability"] for run in (ids.first, ids.waived))
    moved, opt_in = (new - old).dropna().abs(), changes["weights"][1]
    assert (opt_in["added"], opt_in["removed"], opt_in["changed"]) == (1, 1, (moved > 0).sum())
    assert pytest.approx(opt_in["largest_change"]) == moved.max() == moved[opt_in["largest_change_id"]]
    first = changes["estimates"]["changes"][0]
    assert first["by"] is None and first["change"] == first["after"] - first["before"] != 0
    assert "cells changed for the same id: sex (1)" in cli("diff", *sides, as_json=False)


def test_diff_of_a_run_with_its_release_and_with_a_stopped_run(cli, home, ids):
    same = cli("diff", "one", ids.first)
    assert not same["settings"] and not same["estimates"]["changes"]
    assert not any(each["changed"] for each in same["data"] + same["weights"])
    assert "cannot be compared" in cli("diff", ids.first, ids.stopped, as_json=False)


def test_sql_reads(cli, home):
    answer = cli("sql", "latest", "SELECT source, count(*) AS n FROM weights GROUP BY ALL ORDER BY n;")
    assert answer == {
        "columns": ["source", "n"],
        "rows": [["probability", 120], ["nonprobability", 200]],
        "truncated": False,
    }
    assert cli("sql", "latest", "FROM weights", "--limit", "3")["truncated"]
    assert "[bold]x" in cli("sql", "latest", "SELECT '[bold]x'", as_json=False)


@pytest.mark.parametrize(
    "query",
    [
        "DROP TABLE weights",
        "SELECT 1; DELETE FROM weights",
        "COPY weights TO 'copy.csv'",
        "ATTACH 'other.duckdb'",
        "SET enable_external_access = true",
        "FROM read_csv('margins.csv')",
        "FROM glob('*')",
        "SELEC",
    ],
)
def test_sql_does_nothing_else(cli, home, ids, query):
    before = sorted(home.rglob("*")), file_hash(home / "runs" / ids.waived / "warehouse.duckdb")
    assert cli("sql", "latest", query, status=2)["problems"]
    assert (sorted(home.rglob("*")), file_hash(home / "runs" / ids.waived / "warehouse.duckdb")) == before


def test_prune_removes_only_what_it_is_told_to(cli, home, ids):
    cli("prune", status=2)
    assert cli("prune", "--older-than", "1")["removed"] == []
    assert cli("prune", "--keep", "1", "--dry-run")["removed"] == [ids.stopped, ids.first]
    assert len(cli("runs")["runs"]) == 3
    assert "Removed 3 runs" in cli("prune", "--keep", "0", as_json=False)
    assert not list((home / "runs").iterdir())
    assert cli("verify", "one", "--recompute")["status"] == "verified"


def test_prune_spares_live_runs_their_sources_and_users_files(cli, home, ids):
    live = home / "runs" / ids.waived
    manifest = json.loads((live / "manifest.json").read_text())
    (live / "manifest.json").write_text(
        json.dumps(manifest | {"status": "running", "resumed_from": ids.stopped})
    )
    (home / "runs" / ids.first / "export.sav").write_text("mine")
    with FileLock(live / ".lock"):
        assert cli("prune", "--keep", "0")["removed"] == []
    assert cli("prune", "--keep", "0")["removed"] == [ids.waived, ids.stopped]


def test_prune_keeps_the_last_completed_run(cli, home, ids):
    edit(home / "runs" / ids.waived / "manifest.json", '"status": "completed"', '"status": "failed"')
    assert cli("prune", "--keep", "1")["removed"] == [ids.stopped]


def test_reading_records_imports_nothing_heavy(home):
    script = """
import sys
from svyblend.cli.app import app
for words in ["runs", "show latest", "trace latest 7", "diff one latest", "sql latest SELECT(1)",
              "prune --keep 9", "verify two"]:
    assert not app(words.split(), standalone_mode=False)
assert not {"pandas", "numpy", "prefect", "numba", "matplotlib"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
