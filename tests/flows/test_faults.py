"""Whatever ends a run, `resume` gives a clean run's weights and repeats no finished work."""

import resource
import signal
import socket
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pandas as pd
from commands import (
    computed,
    eventually,
    fail,
    kill_server,
    manifests,
    on_moving,
    on_storing,
    send,
    small_study,
    statuses,
)

from svyblend.warehouse.runs.finding import PUBLISHED, find_run

FIRST_TABLES = {
    "ingest": "raw_probability",
    "validate": "covariates",
    "rake": "raked_weights",
    "select": "feature_ranking",
    "outcome_models": "predictions",
    "pseudo_weights": "pseudo_weights",
    "composite": "weights",
    "replicates": "replicate_weights_002",
    "diagnose": "quality",
    "estimate": "estimates",
}
STAGES = [*FIRST_TABLES, "publish"]


def assert_recovered(finished, folder, server, clean_files):
    """Also that, over all the runs in the folder, no stage was computed twice."""
    directory = Path(finished["directory"])
    assert {name: (directory / name).read_bytes() for name in clean_files} == clean_files
    *ended, last = manifests(folder)
    assert [name for run in (*ended, last) for name in computed(run)] == STAGES
    assert last["status"] == "completed"
    assert not [run["run_id"] for run in ended if run["status"] in ("running", "completed")]
    assert [path.parent for name in PUBLISHED for path in folder.glob(f"runs/*/{name}")] == [directory] * 3
    eventually(lambda: not server.still_running(), 20)


def test_sigkill_in_every_stage(command, tmp_path, server, clean_files):
    arguments = ["run", small_study(tmp_path)]
    for stage in STAGES:
        place = (on_storing, FIRST_TABLES[stage]) if stage in FIRST_TABLES else (on_moving, "estimates.csv")
        command(*arguments, "--workers", 1, before=(*place, send, signal.SIGKILL)).wait(-signal.SIGKILL)
        killed = find_run("latest", tmp_path / "runs").manifest
        assert (killed.status, killed.stage_list()[-1]) == ("crashed", {"name": stage, "status": "failed"})
        for source in tmp_path.glob("*.*"):
            source.write_text("changed since")
        arguments = ["resume", "latest"]
    finished = command(*arguments, "--json").wait(0).json
    assert_recovered(finished, tmp_path, server, clean_files)
    [replicates] = [
        stage
        for run in manifests(tmp_path)
        for stage in run["stage_records"]
        if (stage["name"], stage["status"]) == ("replicates", "computed")
    ]
    assert replicates["reused_chunks"] == ["001"]


def test_sigterm_ctrl_c_and_a_full_disk(command, tmp_path, server, clean_files):
    # Past this limit the system refuses a write, as it does on a full disk.
    no_space = (resource.setrlimit, resource.RLIMIT_FSIZE, (100_000, resource.RLIM_INFINITY))
    faults = [
        ("covariates", (send, signal.SIGTERM), 143, "interrupted by SIGTERM"),
        ("replicate_weights_001", (send, signal.SIGINT), 130, "interrupted by Ctrl-C"),
        ("quality", no_space, 1, "lack of space"),
    ]
    arguments = ["run", small_study(tmp_path)]
    for table, action, exit_status, message in faults:
        ended = command(*arguments, "--json", before=(on_storing, table, *action)).wait(exit_status)
        assert message in ended.err and "svyblend resume" in ended.err and "Traceback" not in ended.err
        assert ended.json["status"] == manifests(tmp_path)[-1]["status"] != "running"
        eventually(lambda: not server.still_running(), 20)
        arguments = ["resume", "latest"]
    assert_recovered(command(*arguments, "--json").wait(0).json, tmp_path, server, clean_files)


def test_a_private_server_dies_with_the_run_and_a_run_outlives_its_server(
    command, tmp_path, server, clean_files
):
    killed = (on_storing, "weights", send, signal.SIGKILL)
    command("run", small_study(tmp_path), private=True, before=killed).wait(-signal.SIGKILL)
    assert server.still_running()  # The private servers share the standing one's database.
    alone = command("resume", "latest", "--json", private=True, before=(on_storing, "quality", kill_server))
    assert "The Prefect server stopped answering" in alone.wait(0).err and "Traceback" not in alone.err
    command("resume", alone.json["directory"]).wait(0)
    assert computed(manifests(tmp_path)[-1]) == ["publish"]
    assert (Path(alone.json["directory"]) / "weights.csv").read_bytes() == clean_files["weights.csv"]
    eventually(lambda: not server.still_running(), 20)


def test_only_an_io_error_is_retried(command, earlier, tmp_path):
    attempts = tmp_path / "attempts"
    command(
        "run", "study.toml", before=(on_storing, "weights", fail, OSError(5, "I/O error"), attempts)
    ).wait(0)
    assert attempts.read_text() == ".."


def test_a_failed_last_stage_is_resumed_and_then_an_edited_cell_reruns_what_depends_on_it(command, tmp_path):
    study, attempts = small_study(tmp_path, method="kw-main"), tmp_path / "attempts"
    failed = command("run", study, "--json", before=(on_moving, "report.html", fail, KeyError("x"), attempts))
    assert statuses(failed.wait(1).json)["publish"] == "failed" and attempts.read_text() == "."
    assert "unexpected KeyError" in failed.err and not list(tmp_path.glob("runs/*/*.csv"))
    assert computed(command("resume", "latest", "--json").wait(0).json) == ["publish"]

    answers = pd.read_csv(tmp_path / "opt_in.csv", dtype=str)
    answers.loc[0, "hours_online"] = "1.2345"
    answers.to_csv(tmp_path / "opt_in.csv", index=False)
    rerun = command("run", study, "--json").wait(0).json
    assert [name for name, status in statuses(rerun).items() if status == "reused"] == ["rake"]


def test_a_configured_server_that_is_down_is_named(command, tmp_path):
    with socket.socket() as deaf:  # Bound, so the port is ours, but not listening.
        deaf.bind(("127.0.0.1", 0))
        down = {"PREFECT_API_URL": f"http://127.0.0.1:{deaf.getsockname()[1]}/api"}
        failed = command("run", small_study(tmp_path), environment=down).wait(1)
    assert "does not answer" in failed.err and "Traceback" not in failed.err


def test_a_busy_database_delays_a_request_and_does_not_fail_it(server):
    flow = server.post("/flows/", name="busy")["id"]
    with closing(sqlite3.connect(server.home / "svyblend" / "prefect.db", timeout=60)) as other_run:
        other_run.execute("BEGIN IMMEDIATE")
        with ThreadPoolExecutor() as threads:
            created = threads.submit(server.post, "/flow_runs/", flow_id=flow, state={"type": "COMPLETED"})
            time.sleep(1)
            other_run.rollback()
    assert created.result()["flow_id"] == flow
