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

from svyblend.core.drafts import draft_folder
from svyblend.core.replicate_tables import joined_replicates
from svyblend.disclosure.public import PublicTables
from svyblend.errors import CheckError, InputError, Problem, raise_problems
from svyblend.study.schema import load_study
from svyblend.warehouse.releases.aggregates import write_aggregates
from svyblend.warehouse.releases.record import (
    CHECKSUMS,
    REPLICATES,
    REQUIREMENTS,
    RESTRICTED,
    RUN_RECORD,
    SEALED_WAREHOUSE,
    STUDY,
    Release,
    ReleaseRecord,
    file_name,
    open_release,
    release_directories,
    without_folders,
)
from svyblend.warehouse.releases.requirements import requirements_text
from svyblend.warehouse.releases.tables import write_parquet
from svyblend.warehouse.runs.finding import WEIGHTS, Run
from svyblend.warehouse.runs.manifest import MANIFEST, now
from svyblend.warehouse.store.csv_files import write_csv
from svyblend.warehouse.store.disk import file_hash, permissions

_NAME = re.compile(r"\w([\w. -]{0,58}\w)?")


def default_releases_folder(run: Run) -> Path:
    """Beside the study file or, if that is gone, beside the folder of runs."""
    return (run.study_file if run.study_file.is_file() else run.directory.parent).with_name("releases")


def make_release(run: Run, folder: Path, name: str, by: str, note: str = "", shared: bool = False) -> Release:
    """The release appears whole or not at all, and never in another's place."""
    raise_problems(_bad_arguments(name, by))
    _require_completed(run)
    with permissions(shared):
        folder.mkdir(parents=True, exist_ok=True)
        # One release at a time, or two could claim one name or one place in the chain.
        with FileLock(folder / ".svyblend-lock"), draft_folder(folder) as scratch:
            _require_unused(folder, name)
            last = _last_release(folder, run.manifest.study_name)
            (draft := scratch / name).mkdir()
            checks = _write_files(run, draft)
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
                waivers=recorded_waivers(run, checks),
                files={path.relative_to(draft).as_posix(): file_hash(path) for path in _files(draft)},
                public=_public_files(run),
            )
            _seal(draft, record)
            draft.rename(folder / name)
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


def _write_files(run: Run, draft: Path) -> pd.DataFrame:
    """Returns the checks, as others may see them."""
    for name, digest in run.manifest.outputs.items():
        source = run.directory / name
        if not source.is_file() or file_hash(shutil.copyfile(source, draft / name)) != digest:
            message = "It is missing or has changed since the run wrote it."
            raise CheckError(Problem("run-changed", message, "Run the study again.", file=str(source)))
    _write_json(draft / STUDY, without_folders(run.manifest.study))
    (draft / REQUIREMENTS).write_text(requirements_text(run.manifest), encoding="utf-8", newline="")
    with run.tables() as tables:
        checks = PublicTables(load_study(run.manifest.study), tables)["checks"]
        write_csv(checks, draft / "checks.csv")
        write_aggregates(load_study(run.manifest.study), tables, draft)
        if "replicate_scales" in tables:
            write_csv(tables["replicate_scales"], draft / "replicate_scales.csv")
            write_parquet(joined_replicates(tables, "replicate_weights"), draft / REPLICATES)
        with permissions():
            (draft / RESTRICTED).mkdir()
            _write_json(draft / RUN_RECORD, run.manifest.as_json())
            for name, frame in tables.items():  # Reading a table checks it.
                if name.startswith("raw_"):
                    write_parquet(frame, draft / RESTRICTED / f"{name}.parquet")
    with permissions():
        shutil.copyfile(run.warehouse, draft / SEALED_WAREHOUSE)
    return checks


def _public_files(run: Run) -> list[str]:
    """Weights give away who shares a PSU, and a study's rules can quote single answers."""
    if "min_respondents" not in run.manifest.study["disclosure"]:  # Its files had no disclosure control.
        return []
    return sorted({*run.manifest.outputs, "checks.csv", REQUIREMENTS} - {WEIGHTS})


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
