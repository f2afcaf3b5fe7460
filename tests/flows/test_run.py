import json
import sqlite3
import stat
from contextlib import closing

import duckdb
import pandas as pd
import pytest
from commands import computed, edit, eventually, manifests, on_storing, small_study, statuses

import svyblend
from svyblend.core.replicate_tables import joined_replicates
from svyblend.warehouse.runs.finding import PUBLISHED, find_run
from svyblend.warehouse.store.disk import file_hash

MARKER = "zq7marker"


@pytest.mark.filterwarnings("ignore::svyblend.ThresholdWarning")
def test_the_flow_equals_the_python_call_on_shuffled_frames(clean):
    folder, printed = clean
    frames = [
        pd.read_csv(folder / name).sample(frac=1, random_state=1)
        for name in ("probability.csv", "opt_in.csv")
    ]
    assert all(frame["income"].isna().any() for frame in frames)
    result = svyblend.weight(*frames, folder / "study.toml")
    run = find_run(printed["run_id"], folder / "runs")
    published = pd.read_csv(run.directory / "weights.csv", dtype={"id": str}, converters={"weight": float})
    assert published["id"].tolist() == result.weights["id"].tolist()
    assert published["weight"].tolist() == result.weights["weight"].tolist()
    with run.tables() as tables:
        for name in ("weights", "estimates", "balance"):
            pd.testing.assert_frame_equal(tables[name], result.tables[name], check_exact=True)
        pd.testing.assert_frame_equal(
            joined_replicates(tables, "replicate_weights"), result.replicate_weights, check_exact=True
        )
        view = tables.connection.sql("FROM replicate_weights").df()
        judged = tables["checks"].query("kind == 'threshold'")
    assert view.to_numpy().tolist() == result.replicate_weights.to_numpy().tolist()
    assert sorted(judged["message"]) == sorted(result.checks["message"])


def test_the_record_of_a_run(clean, server):
    folder, printed = clean
    [manifest] = manifests(folder)
    directory = folder / "runs" / manifest["run_id"]
    assert manifest["stages"] == printed["stages"] and set(statuses(manifest).values()) == {"computed"}
    assert manifest["inputs"]["targets"]["sha256"] == file_hash(folder / "margins.csv")
    assert manifest["outputs"] == {name: file_hash(directory / name) for name in PUBLISHED}
    assert manifest["user"] and manifest["started"] <= manifest["finished"] and manifest["versions"]["numpy"]
    assert manifest["study"]["composite"]["kind"] == "adaptive"
    assert {path.name for path in directory.iterdir()} == {*PUBLISHED, "manifest.json", "warehouse.duckdb"}
    for path in (directory.parent, directory, *directory.iterdir()):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0

    own = {"id": {"any_": [manifest["flow_run_id"]]}}
    eventually(lambda: not server.still_running())
    assert sorted(task["name"] for task in server.post("/task_runs/filter", flow_runs=own)) == sorted(
        statuses(manifest)
    )
    [summary] = server.post("/artifacts/filter", flow_runs=own)
    assert "completed" in summary["data"] and "| composite | computed |" in summary["data"]


def test_new_estimates_rerun_no_weighting_stage_as_check_foretold(command, earlier, tmp_path):
    edit(tmp_path / "study.toml", 'by = ["sex", "age_group"]', 'by = ["region"]\nconfidence = 0.9')
    foretold = {
        stage["name"]: stage["action"]
        for stage in command("check", "study.toml", "--json").wait(0).json["stages"]
    }
    run = command("run", "study.toml", "--shared").wait(0)
    [_, manifest] = manifests(tmp_path)
    assert computed(manifest) == ["validate", "estimate", "publish"]
    assert computed(manifest) == [name for name, action in foretold.items() if action != "reuse"]
    assert "confidence changed from 0.95 to 0.9" in run.err
    assert "Probability only" in run.out and manifest["run_id"] in run.out
    assert stat.S_IMODE((tmp_path / "runs" / manifest["run_id"] / "weights.csv").stat().st_mode) == 0o644


def test_forcing_from_a_stage(command, earlier, tmp_path):
    assert "Did you mean 'diagnose'" in command("run", "study.toml", "--force-from", "diagnos").wait(2).err
    forced = command("run", "study.toml", "--force-from", "diagnose", "--json").wait(0).json
    assert computed(forced) == ["diagnose", "estimate", "publish"] and len(manifests(tmp_path)) == 2


def test_a_damaged_table_is_not_reused_and_an_analyst_blocks_nothing(command, earlier, clean_files, tmp_path):
    with duckdb.connect(earlier / "warehouse.duckdb") as analyst:
        analyst.execute("UPDATE pseudo_weights SET pseudo_weight = pseudo_weight + 1e-9 WHERE rowid = 7")
        analyst.execute("DROP TABLE replicate_weights_002")
        run = command("run", "study.toml", "--json").wait(0)
    assert computed(run.json) == ["pseudo_weights", "replicates", "publish"]
    assert "damaged" in run.err and "1 of its 2 chunks" in run.err
    assert (tmp_path / "runs" / run.json["run_id"] / "weights.csv").read_bytes() == clean_files["weights.csv"]


def test_four_runs_at_once(command, tmp_path, clean_files):
    study = small_study(tmp_path)
    for each in [command("run", study, "--json") for _ in range(4)]:
        each.wait(0)
    assert [path.read_bytes() for path in tmp_path.glob("runs/*/weights.csv")] == [
        clean_files["weights.csv"]
    ] * 4


def test_a_threshold_stops_reused_tables_too_until_it_is_waived(command, earlier, tmp_path):
    with (tmp_path / "study.toml").open("a") as study:
        study.write("[checks]\ndesign_effect = { stop = 1.01 }\n")
    stopped = command("run", "study.toml", "--json").wait(3)
    assert stopped.json["status"] == "stopped" and statuses(stopped.json)["diagnose"] == "failed"
    run = find_run("latest", tmp_path / "runs")
    assert not any((run.directory / name).exists() for name in PUBLISHED)
    with run.tables() as tables:
        assert set(tables["checks"].query("status == 'failed'")["check"]) == {"design_effect"}
        assert len(tables["quality"]) and len(tables["weights"])

    edit(tmp_path / "study.toml", "stop = 1.01", 'stop = 1.01, waiver = "An oversample."')
    waived = command("run", "study.toml", "--json").wait(0).json
    assert computed(waived) == ["publish"]
    assert "Waived: An oversample." in json.dumps(manifests(tmp_path)[-1]["checks"])


def test_respondents_values_reach_neither_prefect_nor_logs(command, server, tmp_path):
    study = small_study(tmp_path, replicates=0)
    answers = pd.read_csv(tmp_path / "opt_in.csv", dtype=str)
    answers["respondent_id"] = f"={MARKER}" + answers["respondent_id"]
    answers.loc[:40, "telehealth"] = f"{MARKER}-answer"
    answers.to_csv(tmp_path / "opt_in.csv", index=False)
    runs = [command("run", study, "--json").wait(0)]
    weights = pd.read_csv(tmp_path / "runs" / runs[0].json["run_id"] / "weights.csv")
    assert weights["id"].iloc[-1].startswith(f"'={MARKER}")
    fail_quoting_data = (
        on_storing,
        "covariates",
        {}.pop,
        f"{MARKER}-unexpected",
    )  # A KeyError with the text.
    runs.append(command("run", study, "--json", before=fail_quoting_data).wait(1))

    answers.loc[1, ["respondent_id", "hours_online"]] = answers.loc[0, "respondent_id"], f"{MARKER}-number"
    answers.to_csv(tmp_path / "opt_in.csv", index=False)
    runs.append(refused := command("run", study, "--json").wait(2))
    assert [problem["file"] for problem in refused.json["problems"]] == ["opt_in.csv"] * 2
    assert f"{MARKER}-number" in command("check", study).wait(2).err

    eventually(lambda: not server.still_running())
    with closing(sqlite3.connect(server.home / "svyblend" / "prefect.db")) as database:
        stored = "\n".join(database.iterdump())
    assert all(run.json["run_id"] in stored for run in runs) and "hours_online" in stored
    logs = [(server.home / "svyblend" / "server.log").read_text(), *(run.out + run.err for run in runs)]
    assert MARKER not in stored + "".join(logs) + json.dumps(manifests(tmp_path))


def test_compare_shares_stages_and_leaves_latest_alone(command, earlier, tmp_path):
    compared = (
        command("compare", "study.toml", "--method", "auto,ipsw-main", "--method", "kw-main", "--json")
        .wait(0)
        .json
    )
    auto, ipsw, kernel = compared["methods"]
    assert computed(auto) == [] and computed(ipsw)[0] == "select" and computed(kernel)[0] == "pseudo_weights"
    estimates = pd.read_csv(f"{compared['directory']}/estimates.csv")
    assert estimates["auto"].tolist() == pd.read_csv(earlier / "estimates.csv")["estimate"].tolist()
    assert not estimates["kw-main"].equals(estimates["auto"])
    assert find_run("latest", tmp_path / "runs").directory == earlier
    shown = command("compare", "study.toml", "--method", "auto", "--method", "kw-main").wait(0)
    assert "Design effect" in shown.out and "computed" not in shown.err


def test_a_ruined_file_or_a_newer_format_is_never_reused(command, earlier):
    def foretold():
        return command("check", "study.toml", "--json").wait(0).json["stages"][0]["reasons"][0]["name"]

    sound = (earlier / "warehouse.duckdb").read_bytes()
    for ruined in (sound[:20_000], sound[:12_288] + bytes(len(sound) - 12_288), b"text"):
        (earlier / "warehouse.duckdb").write_bytes(ruined)
        assert foretold() == "damaged"
    edit(earlier / "manifest.json", '"format": 1', '"format": 2')
    assert foretold() == "new"
    assert "Upgrade svyblend" in command("resume", "latest").wait(2).err
