"""Folders that were copied, shared, swapped or left by a killed command."""

import json
import shutil
import signal

import pytest
from commands import Command, edit, eventually, manifests, on_moving, send, small_study

from svyblend.core import drafts


def codes(outcome):
    return [problem["code"] for problem in outcome["problems"]]


def as_another_study(run, study_file):
    """The run as if this study file, of the same name, had made it in the shared folder."""
    study_file.parent.mkdir(exist_ok=True)
    study_file.touch()
    keys = json.loads((run / "manifest.json").read_text())
    place = {"study_file": str(study_file), "study_place": f"../{study_file.parent.name}/study.toml"}
    (run / "manifest.json").write_text(json.dumps(keys | place))


def test_latest_and_prune_keep_two_studies_of_one_name_apart(cli, home, ids, monkeypatch):
    as_another_study(home / "runs" / ids.waived, home / "other" / "study.toml")
    assert cli("show", "latest")["run_id"] == cli("show", "study.toml")["run_id"] == ids.stopped
    assert cli("show", "other/study.toml", "--runs", "runs")["run_id"] == ids.waived
    assert cli("prune", "--keep", "1")["removed"] == []
    monkeypatch.chdir(home.parent)
    assert codes(cli("show", "latest", "--runs", home / "runs", status=2)) == ["run-ambiguous"]


def test_a_refused_run_resumes_on_the_copys_own_files(server, tmp_path):
    study = small_study(tmp_path / "original", method="kw-main", replicates=0)
    edit(study.with_name("opt_in.csv"), "hours_online", "hours")
    Command(server, study.parent, "run", study).wait(2)
    copy = shutil.copytree(study.parent, tmp_path / "copy")
    edit(copy / "opt_in.csv", ",hours,", ",hours_online,")
    Command(server, copy, "resume", "latest").wait(0)
    resumed = manifests(copy)[-1]
    assert resumed["study_file"] == str(copy / "study.toml")
    assert all(entry["path"].startswith(str(copy)) for entry in resumed["inputs"].values())


def test_an_export_never_replaces_what_is_sealed_or_was_read(cli, home, ids):
    (home / "link.csv").symlink_to(home / "releases" / "one" / "weights.csv")
    shutil.copy(home / "opt_in.csv", home / "last_wave.csv")
    before = {path: path.read_bytes() for path in home.rglob("*.csv")}
    targets = {
        "releases/one/weights.csv": "file-sealed",
        "releases/two/restricted/new.csv": "file-sealed",
        "link.csv": "file-sealed",
        "opt_in.csv": "file-exists",
        "margins.csv": "file-exists",
        "last_wave.csv": "file-exists",
        f"runs/{ids.first}/estimates.csv": "file-exists",
    }
    for target, code in targets.items():
        assert codes(cli("export", "latest", target, "--force", status=2))[0] == code
    assert {path: path.read_bytes() for path in home.rglob("*.csv")} == before
    cli("export", "one", "mine.csv")
    cli("export", "two", "mine.csv", "--force")


def test_swapped_releases_fail(cli, home):
    releases = home / "releases"
    for old, new in (("one", "aside"), ("two", "one"), ("aside", "two")):
        (releases / old).rename(releases / new)
    for name in ("one", "two"):
        assert "release-misplaced" in codes(cli("verify", name, status=3))


@pytest.mark.parametrize(("lost", "copied"), [("one", "two"), ("two", "one")])
def test_a_release_replaced_by_a_copy_of_another_fails(cli, home, lost, copied):
    shutil.rmtree(home / "releases" / lost)
    shutil.copytree(home / "releases" / copied, home / "releases" / lost)
    assert "release-misplaced" in codes(cli("verify", lost, status=3))


@pytest.mark.parametrize("name", ["two", "their two"])
def test_an_intact_copy_passes_beside_another_studys_releases(cli, home, ids, tmp_path, name):
    edit(home / "runs" / ids.first / "manifest.json", '"name": "community-health"', '"name": "another"')
    theirs = tmp_path / "client" / "releases"
    cli("release", ids.first, "--name", "one", "--by", "Someone", "--releases", theirs)
    shutil.copytree(home / "releases" / "two", theirs / name)
    (theirs / name / ".DS_Store").touch()
    assert cli("verify", name, "--releases", theirs)["chain"] == {"linked": [], "unchecked": "one"}
    cli("verify", "one", "--releases", theirs)


def test_a_release_needs_no_run(cli, home):
    shutil.rmtree(home / "runs")
    assert cli("sql", "two", "SELECT count(*) FROM weights")["rows"] == [[320]]
    assert cli("trace", "two", "7")["traces"]
    cli("export", "two", "blend.csv")


def test_prune_removes_a_failed_run_and_what_killed_commands_left(cli, home, ids):
    failed = home / "runs" / ids.stopped
    (failed / "error.txt").write_text("It may quote the data.")
    (failed / "incoming").mkdir()
    left = [
        place / f"{drafts.DRAFT_PREFIX}{drafts._machine()}-99999999-x" for place in (home, home / "releases")
    ]
    for folder in left:
        folder.mkdir()
    assert ids.stopped in cli("prune", "--keep", "1")["removed"]
    assert not [path for path in (failed, *left) if path.exists()]


def test_a_killed_export_leaves_nothing(server, home):
    before = set(home.rglob("*"))
    kill = (on_moving, "blend.csv.py", send, signal.SIGKILL)
    Command(server, home, "export", "latest", "blend.csv", before=kill).wait(-signal.SIGKILL)
    eventually(lambda: set(home.rglob("*")) == before, 20)


def test_a_run_killed_as_it_publishes_leaves_no_results(server, home):
    before = set(home.glob("runs/*/"))
    kill = (on_moving, "weights.csv", send, signal.SIGKILL)
    Command(server, home, "run", "study.toml", before=kill).wait(-signal.SIGKILL)
    [killed] = set(home.glob("runs/*/")) - before
    eventually(
        lambda: {path.name for path in killed.iterdir()} == {".lock", "manifest.json", "warehouse.duckdb"}, 20
    )
