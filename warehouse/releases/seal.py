"""Sealing a run as a release."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from svyblend.errors import CheckError, InputError, Problem, raise_problems
from svyblend.stages.replicates import joined_replicates
from svyblend.warehouse.releases.record import (
    CHECKSUMS,
    REPLICATES,
    RESTRICTED,
    STUDY,
    Release,
    ReleaseRecord,
    file_name,
    open_release,
    release_directories,
    without_folders,
)
from svyblend.warehouse.releases.tables import write_parquet
from svyblend.warehouse.runs.finding import PUBLISHED, Run
from svyblend.warehouse.runs.manifest import MANIFEST, now
from svyblend.warehouse.store.csv_files import write_csv
from svyblend.warehouse.store.disk import file_hash, permissions
from svyblend.warehouse.store.reader import StoredTables

_NAME = re.compile(r"\w([\w. -]{0,58}\w)?")
_DRAFT = ".svyblend-draft"


def default_releases_folder(run: Run) -> Path:
    """Beside the study file, which may have been moved together with its runs."""
    study_file, beside_runs = Path(run.manifest.study_file), run.directory.parent.parent
    moved = (beside_runs / study_file.name).is_file() or not study_file.is_file()
    return (beside_runs if moved else study_file.parent) / "releases"


def make_release(run: Run, folder: Path, name: str, by: str, note: str = "", shared: bool = False) -> Release:
    """The release appears whole or not at all, and never in another's place."""
    raise_problems(_bad_arguments(name, by))
    _require_completed(run)
    with permissions(shared), run.tables() as tables:
        checks = tables["checks"]
        waivers = recorded_waivers(run, checks)
        folder.mkdir(parents=True, exist_ok=True)
        # One release at a time, or two could claim one name or one place in the chain.
        with FileLock(folder / ".svyblend-lock"):
            _require_unused(folder, name)
            last = _last_release(folder, run.manifest.study_name)
            draft = folder / _DRAFT
            shutil.rmtree(draft, ignore_errors=True)  # Left by a release that was killed.
            try:
                draft.mkdir()
                _write_files(run, tables, draft)
                record = ReleaseRecord(
                    name=name,
                    by=by.strip(),
                    note=note,
                    released=now(),
                    study_name=run.manifest.study_name,
                    number=last.record.number + 1 if last else 1,
                    previous={"name": last.record.name, "seal": last.seal} if last else None,
                    run_id=run.id,
                    run=_public_record(run),
                    stages=run.manifest.stage_list(),
                    warnings=checks.loc[checks["status"] == "warning", "message"].tolist(),
                    waivers=waivers,
                    files={path.relative_to(draft).as_posix(): file_hash(path) for path in _files(draft)},
                )
                _seal(draft, record)
                draft.rename(folder / name)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    return open_release(folder / name)


def _bad_arguments(name: str, by: str) -> Iterator[Problem]:
    if not _NAME.fullmatch(name) or name == "latest":
        hint = "Use up to 60 letters, digits, dots, dashes and spaces, such as wave-3."
        yield Problem("release-name", f"{name!r} cannot name a release.", hint)
    if not by.strip():
        yield Problem("release-by", "A release needs a person.", "Give a name with --by.")


def _require_completed(run: Run) -> None:
    if (status := run.manifest.status) == "stopped":
        hint = "Mend the cause, or give the threshold a waiver under [checks]; then run the study again."
        message = f"A check stopped run {run.id}. {' '.join(run.manifest.problems)}"
        raise CheckError(Problem("release-checks", message, hint))
    if status != "completed":
        hint = "Wait for it." if status == "running" else f"See `svyblend show {run.id}`."
        raise InputError(Problem("release-unfinished", f"Run {run.id} is not complete ({status}).", hint))


def recorded_waivers(run: Run, checks: pd.DataFrame) -> list[dict[str, str]]:
    """Raises unless every check passed, warned, or is a threshold with a recorded reason."""
    waivers, problems = [], []
    for row in checks[~checks["status"].isin(["passed", "warning"])].to_dict("records"):
        reason = run.manifest.study["checks"].get(row["check"], {}).get("waiver")
        if row["status"] == "waived" and row["kind"] == "threshold" and reason and reason.strip():
            waivers.append({"check": row["check"], "message": row["message"], "reason": reason})
        else:
            hint = "A threshold needs a reason under [checks]; an invariant cannot be waived."
            problems.append(Problem("release-checks", row["message"], hint))
    if problems:
        raise CheckError(*problems)
    return waivers


def _require_unused(folder: Path, name: str) -> None:
    # Letter case is ignored, so that the folder can be copied to any file system.
    for path in folder.iterdir():
        if path.name.casefold() == name.casefold():
            message = "It exists, and a release never replaces anything."
            raise InputError(Problem("release-exists", message, "Choose another name.", file=str(path)))


def _last_release(folder: Path, study_name: str) -> Release | None:
    releases = [open_release(path) for path in release_directories(folder)]
    chain = [release for release in releases if release.record.study_name == study_name]
    last = max(chain, key=lambda release: release.record.number, default=None)
    if last and not last.manifest_is_intact():
        message = f"The study's last release, {last.directory.name}, has changed since it was sealed."
        raise CheckError(
            Problem("chain-broken", message, "Restore it from a copy before adding to its chain.")
        )
    return last


def _write_files(run: Run, tables: StoredTables, draft: Path) -> None:
    for name in PUBLISHED:
        source = run.directory / name
        if (
            not source.is_file()
            or file_hash(shutil.copyfile(source, draft / name)) != run.manifest.outputs[name]
        ):
            message = "It is missing or has changed since the run wrote it."
            raise CheckError(Problem("run-changed", message, "Run the study again.", file=str(source)))
    for name in ("checks", "replicate_scales"):
        if name in tables:
            write_csv(tables[name], draft / f"{name}.csv")
    if "replicate_scales" in tables:
        write_parquet(joined_replicates(tables, "replicate_weights"), draft / REPLICATES)
    _write_json(draft / STUDY, without_folders(run.manifest.study))
    with permissions():
        (draft / RESTRICTED).mkdir()
        _write_json(draft / RESTRICTED / "run.json", run.manifest.as_json())
        for name in tables:
            if name.startswith("raw_"):
                write_parquet(tables[name], draft / RESTRICTED / f"{name}.parquet")


def _public_record(run: Run) -> dict[str, Any]:
    manifest = run.manifest
    inputs = {role: file | {"path": file_name(file["path"])} for role, file in manifest.inputs.items()}
    keys = ("user", "started", "finished", "versions", "check_counts")
    return {key: getattr(manifest, key) for key in keys} | {"inputs": inputs}


def _seal(draft: Path, record: ReleaseRecord) -> None:
    _write_json(draft / MANIFEST, record.as_json())
    (draft / CHECKSUMS).write_bytes(open_release(draft).checksums())
    for path in _files(draft):
        with path.open("rb+") as file:
            os.fsync(file.fileno())


def _files(directory: Path) -> list[Path]:
    return sorted(path for path in directory.rglob("*") if path.is_file())


def _write_json(path: Path, keys: dict[str, Any]) -> None:
    path.write_text(json.dumps(keys, indent=1, allow_nan=False) + "\n", encoding="utf-8")
