import json
import os
import shutil
import subprocess
from pathlib import Path

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import pytest
from commands import Command, edit, small_study

from svyblend import CheckError
from svyblend.warehouse.releases import seal as releasing
from svyblend.warehouse.releases.record import open_release
from svyblend.warehouse.runs.finding import find_run
from svyblend.warehouse.store.disk import file_hash


def faults(outcome):
    return [(problem["code"], problem["file"]) for problem in outcome["problems"]]


def names(folder):
    return sorted(path.name for path in folder.iterdir() if path.name != ".svyblend-lock")


def reseal(directory):
    """What someone who can write the folder can do: make the hashes fit again."""
    manifest = json.loads((directory / "manifest.json").read_text())
    manifest["files"] = {name: file_hash(directory / name) for name in manifest["files"]}
    (directory / "manifest.json").write_text(json.dumps(manifest))
    (directory / "SHA256SUMS").write_bytes(open_release(directory).checksums())


def test_a_release_stands_alone(cli, home, tmp_path, ids):
    made = cli("release", "latest", "--name", "three", "--by", "Someone")
    assert made["directory"] == str(home / "releases" / "three") and made["number"] == 3
    assert made["previous"] == {"name": "two", "seal": file_hash(home / "releases/two/manifest.json")}
    assert made["warnings"] and {each["reason"] for each in made["waivers"]} == {"Agreed with the client"}

    copy = shutil.copytree(made["directory"], tmp_path / "handed" / "over")
    os.chdir(tmp_path)
    shutil.rmtree(home)
    outcome = cli("verify", copy, "--recompute", "--seal", made["seal"])
    assert outcome["chain"] == {"linked": [], "unchecked": "two"}
    assert len(outcome["recomputed"]) == 4 and not any(outcome["recomputed"].values())
    assert "Its chain was not checked" in cli("verify", copy, as_json=False)
    if shutil.which("sha256sum"):
        subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=copy, check=True)


def test_its_replicates_and_scales_give_its_standard_errors(home):
    release = home / "releases" / "two"
    files = {"probability": "case_id", "nonprobability": "respondent_id"}
    answers = pd.concat(
        pd.read_parquet(release / "restricted" / f"raw_{source}.parquet")
        .rename(columns={key: "id"})
        .assign(source=source)[["source", "id", "smoker"]]
        .astype(str)
        for source, key in files.items()
    )
    replicates = pd.read_parquet(release / "replicate_weights.parquet").astype({"source": str})
    smokes = (replicates.merge(answers, how="left")["smoker"] == "Yes").to_numpy()
    weights = replicates.drop(columns=["source", "id"]).to_numpy()
    row = pd.read_csv(release / "estimates.csv").query("outcome == 'smoker' and level == 'Yes'").iloc[0]
    deviations = smokes @ weights / weights.sum(axis=0) - row["estimate"]
    scales = pd.read_csv(release / "replicate_scales.csv")["scale"]
    assert np.sqrt(scales @ deviations**2) == pytest.approx(row["se"])


def test_what_is_for_publication_is_kept_apart(cli, home, recorded):
    release = home / "releases" / "one"
    assert all(path.stat().st_mode & 0o077 == 0 for path in [release, *release.rglob("*")])
    shutil.rmtree(release / "restricted")
    files = [path for path in release.rglob("*") if path.is_file()]
    assert not [path for path in files if str(recorded[0]).encode() in path.read_bytes()]
    assert "--published-only" in cli("verify", "one", status=3)["problems"][0]["hint"]
    assert cli("verify", "one", "--published-only")["status"] == "verified"


def test_verify_finds_any_changed_missing_or_added_file(cli, home):
    release = home / "releases" / "two"
    for path in [path for path in release.rglob("*") if path.is_file()]:
        name, content = path.relative_to(release).as_posix(), path.read_bytes()
        path.write_bytes(content + b" ")
        assert faults(cli("verify", "two", status=3)) == [
            ("file-changed", name.replace("SHA256SUMS", "manifest.json"))
        ]
        path.unlink()
        assert faults(cli("verify", "two", status=3))[0][1].endswith(name)
        path.write_bytes(content)
    cli("verify", "two")
    for name in (".hidden", "restricted/manifest.json"):
        (release / name).write_text("")
    assert faults(cli("verify", "two", status=3)) == [
        ("file-added", ".hidden"),
        ("file-added", "restricted/manifest.json"),
    ]


def test_a_forgery_with_fitting_hashes_fails_the_chain_the_seal_and_the_recomputation(cli, home):
    release, seal = home / "releases" / "one", cli("verify", "one")["seal"]
    lines = (release / "weights.csv").read_text().splitlines()
    start, weight = lines[1].rsplit(",", 1)
    edit(release / "weights.csv", lines[1], f"{start},{float(weight) * 1.000001}")
    reseal(release)
    assert faults(cli("verify", "two", status=3)) == [("chain-broken", None)]
    assert faults(cli("verify", "one", "--recompute", "--seal", seal, status=3)) == [
        ("recompute-differs", "weights.csv"),
        ("chain-broken", None),
        ("seal-differs", None),
    ]


def test_client_tables_are_recomputed_too(cli, server, tmp_path):
    study = small_study(tmp_path, method="matching", replicates=4, more='[tables]\nbanner = ["sex"]')
    Command(server, tmp_path, "run", study).wait(0)
    made = cli("release", "latest", "--runs", tmp_path / "runs", "--name", "wave", "--by", "Someone")
    release = Path(made["directory"])
    assert cli("verify", release, "--recompute")["recomputed"]["tables.xlsx"] == 0
    book = openpyxl.load_workbook(release / "tables.xlsx")
    next(cell for row in book["Banner"] for cell in row if isinstance(cell.value, float)).value += 1e-4
    book.save(release / "tables.xlsx")
    reseal(release)
    assert faults(cli("verify", release, "--recompute", status=3)) == [("recompute-differs", "tables.xlsx")]


def test_a_removed_release_breaks_the_chain(cli, home):
    assert cli("verify", "two")["chain"]["linked"] == ["one"]
    shutil.rmtree(home / "releases" / "one")
    assert "one, which comes before two, is missing" in cli("verify", "two", status=3, as_json=False)


def test_each_study_has_its_own_chain(cli, home, ids):
    edit(home / "runs" / ids.first / "manifest.json", '"name": "community-health"', '"name": "another"')
    made = cli("release", ids.first, "--name", "apart", "--by", "Someone")
    assert (made["number"], made["previous"]) == (1, None)


@pytest.mark.parametrize("name", ["one", "ONE", "empty", "../out", ".hidden", "", "latest"])
def test_a_name_is_plain_and_never_used_twice(cli, home, name):
    (home / "releases" / "empty").mkdir()
    cli("release", "latest", "--name", name, "--by", "Someone", status=2)
    assert names(home / "releases") == ["empty", "one", "two"] and not (home / "out").exists()
    cli("verify", "one")


def test_only_a_sound_completed_run_is_released(cli, home, ids):
    def refusal(run, status):
        return faults(cli("release", run, "--name", "new", "--by", "Someone", status=status))[0][0]

    assert refusal(ids.stopped, 3) == "release-checks"
    edit(home / "runs" / ids.first / "weights.csv", "probability", "Probability")
    assert refusal(ids.first, 3) == "run-changed"
    edit(home / "runs" / ids.first / "manifest.json", '"status": "completed"', '"status": "running"')
    assert refusal(ids.first, 2) == "release-unfinished"

    warehouse = home / "runs" / ids.waived / "warehouse.duckdb"
    shutil.copyfile(warehouse, home / "own").replace(warehouse)  # It was a link to the shared one.
    with duckdb.connect(warehouse) as connection:
        connection.execute("UPDATE checks SET status = 'passed'")
    assert refusal(ids.waived, 3) == "table-damaged"
    assert names(home / "releases") == ["one", "two"]


@pytest.mark.parametrize(("kind", "check"), [("weights", "design_effect"), ("threshold", "balance")])
def test_an_invariant_or_a_threshold_without_a_reason_is_not_waived(home, kind, check):
    checks = pd.DataFrame([{"status": "waived", "kind": kind, "check": check, "message": "Too far."}])
    with pytest.raises(CheckError, match="Too far"):
        releasing.recorded_waivers(find_run("latest"), checks)


def test_a_failed_write_leaves_nothing(cli, home, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(releasing, "write_parquet", full_disk)
    cli("release", "latest", "--name", "new", "--by", "Someone", status=1)
    assert names(home / "releases") == ["one", "two"]


def test_releases_at_once_form_one_chain(cli, home, server):
    started = [
        Command(server, home, "release", "latest", "--name", name, "--by", "Someone", "--json")
        for name in "aab"
    ]
    made = [command.json for command in started if command.wait().process.exitcode == 0]
    assert sorted(each["number"] for each in made) == [3, 4]
    assert len(cli("verify", max(made, key=lambda each: each["number"])["name"])["chain"]["linked"]) == 3


@pytest.mark.parametrize(
    ("key", "folder", "words"),
    [("release_format", "releases/two", ["verify", "two"]), ("format", "runs/{}", ["show", "latest"])],
)
def test_a_newer_format_is_refused(cli, home, ids, key, folder, words):
    edit(home / folder.format(ids.waived) / "manifest.json", f'"{key}": 1', f'"{key}": 99')
    assert "Upgrade svyblend" in cli(*words, status=2, as_json=False)
