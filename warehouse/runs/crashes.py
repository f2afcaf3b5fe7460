"""Tidying up after a run that did not complete."""

import shutil
from contextlib import suppress
from pathlib import Path

from svyblend.warehouse.runs.finding import DRAFTS, LOCK, PUBLISHED, Run, readable_runs
from svyblend.warehouse.runs.manifest import read_manifest, write_manifest


def record_unfinished(run: Run) -> None:
    """A run that did not complete has no published files, however far it got."""
    shutil.rmtree(run.directory / DRAFTS, ignore_errors=True)
    for name in {*PUBLISHED, *run.manifest.outputs}:
        (run.directory / Path(name).name).unlink(missing_ok=True)
    run.manifest.outputs = {}
    write_manifest(run.directory, run.manifest)


def record_crashes(folder: Path) -> None:
    """Write `crashed` into the manifest of each run whose process has vanished."""
    for run in readable_runs(folder):
        if run.manifest.status == "crashed":
            with suppress(OSError):
                if read_manifest(run.directory).status == "running":
                    record_unfinished(run)
                    (run.directory / LOCK).unlink(missing_ok=True)
