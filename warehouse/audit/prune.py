"""Removing old runs."""

import shutil
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from svyblend.core.drafts import DRAFT_PREFIX, remove_abandoned_drafts
from svyblend.warehouse.runs.crashes import record_crashes
from svyblend.warehouse.runs.finding import (
    DRAFTS,
    ERROR_FILE,
    FOLDER_VIEWS,
    INCOMING,
    LOCK,
    PUBLISHED,
    WAREHOUSE,
    Run,
    is_alive,
    readable_runs,
)
from svyblend.warehouse.runs.manifest import MANIFEST

_OWN_FILES = (MANIFEST, LOCK, INCOMING, DRAFTS, ERROR_FILE, *PUBLISHED, *FOLDER_VIEWS)
_OWN_BEGINNINGS = (WAREHOUSE + ".wal", WAREHOUSE + ".tmp", f".{MANIFEST}.", DRAFT_PREFIX)
_LEAVING = ".pruned-"


def plan_pruning(folder: Path, keep: int, older_than_days: float) -> Iterator[tuple[Run, str | None]]:
    """Each run with the reason to keep it, or None. Runs of one study file and name are counted together."""
    runs = list(readable_runs(folder))
    alive = {run.id for run in runs if run.manifest.status == "running" or is_alive(run.directory)}
    resuming = {run.manifest.resumed_from for run in runs if run.id in alive}
    seen, completed = Counter[tuple](), Counter[tuple]()
    for run in runs:
        study, done = (run.study_file.resolve(), run.manifest.study_name), run.manifest.status == "completed"
        seen[study] += 1
        completed[study] += done
        age = (datetime.now(UTC) - datetime.fromisoformat(run.manifest.started)) / timedelta(days=1)
        reasons = {
            "it is running": run.id in alive,
            "it is being resumed": run.id in resuming,
            "it is recent": seen[study] <= keep or age < older_than_days,
            "it is the study's last completed run": keep > 0 and done and completed[study] == 1,
            "its folder was renamed or is a link": run.directory.name != run.id or run.directory.is_symlink(),
            "its folder holds files that the run did not write": _holds_other_files(run),
        }
        yield run, next((reason for reason, holds in reasons.items() if holds), None)


def _holds_other_files(run: Run) -> bool:
    """Such as an export, notes or a release."""
    names = {path.name for path in run.directory.iterdir()} - {WAREHOUSE, *_OWN_FILES, *run.manifest.outputs}
    return any(not name.startswith(_OWN_BEGINNINGS) for name in names)


def size_on_disk(run: Run) -> int:
    return sum(path.stat().st_size for path in run.directory.rglob("*") if path.is_file())


def remove_runs(folder: Path, runs: list[Run]) -> None:
    """A run is hidden first, so that nobody finds half of one. What killed commands left goes too."""
    for run in runs:
        run.directory.rename(folder / f"{_LEAVING}{run.id}")
    for path in folder.glob(f"{_LEAVING}*"):
        shutil.rmtree(path)
    record_crashes(folder)
    for place in (folder.parent, folder.with_name("releases"), *folder.glob("*/")):
        remove_abandoned_drafts(place)
