"""Finding runs. Nothing heavy is imported until their tables are asked for."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from svyblend.errors import InputError, Problem, suggest
from svyblend.study.inputs import with_paths
from svyblend.warehouse.runs.manifest import MANIFEST, Manifest, read_manifest

if TYPE_CHECKING:
    from svyblend.warehouse.store.reader import StoredTables

WAREHOUSE = "warehouse.duckdb"
WEIGHTS, WORKBOOK = "weights.csv", "tables.xlsx"
PUBLISHED = (WEIGHTS, "estimates.csv", "report.html")
"""What every completed run has. Its manifest's `outputs` may list more."""
DRAFTS = ".publishing"
INCOMING = "incoming"
"""Copies of the source files, held until they are in the warehouse."""
ERROR_FILE = "error.txt"
COMPARISONS = "comparisons"
"""A folder among the runs. Each comparison keeps its own runs there, so that none becomes `latest`."""
FOLDER_VIEWS = (".DS_Store", "Thumbs.db", "desktop.ini")
"""What macOS and Windows put into a folder that someone has looked at."""
LOCK = ".lock"
"""Held by the run's process, so that the system itself says whether the run is alive."""


@dataclass(frozen=True)
class Run:
    directory: Path
    manifest: Manifest
    warehouse_name: str = WAREHOUSE
    """A release holds its run's warehouse in a folder of its own."""

    @property
    def id(self) -> str:
        return self.manifest.run_id

    @property
    def warehouse(self) -> Path:
        return self.directory / self.warehouse_name

    @cached_property
    def study_file(self) -> Path:
        """Where it is now: beside a copied or moved folder of runs, that folder's own."""
        recorded = Path(self.manifest.study_file)
        place = self.manifest.study_place
        if place is None and (not recorded.is_file() or (recorded.parent / "runs" / self.id).is_dir()):
            place = f"../{recorded.name}"  # Version 0.1.0 did not record it.
        beside = Path(os.path.normpath(self.directory.parent / place)) if place else recorded
        return beside if beside.is_file() else recorded

    def relocated(self, path: str) -> str:
        """A path that the run recorded, moved along with the study file."""
        before = Path(self.manifest.study_file).parent
        return (
            str(self.study_file.parent / Path(path).relative_to(before))
            if Path(path).is_relative_to(before)
            else path
        )

    @property
    def study(self) -> dict[str, Any]:
        """The resolved study, with its files where they are now. `load_study` takes it."""
        return with_paths(self.manifest.study, lambda name, path: self.relocated(path))

    def tables(self) -> "StoredTables":
        """The run's tables, each read when asked for and checked against the manifest. Use it in `with`."""
        from svyblend.warehouse.store.reader import StoredTables

        return StoredTables(self.warehouse, self.manifest.table_hashes)


def runs_folder(given: str | PathLike[str] | None = None, study_file: Path | None = None) -> Path:
    """The folder given, or else `runs` beside the study file, or else `runs` in the working folder."""
    if given is not None:
        return Path(given).expanduser().absolute()
    return (study_file.absolute().parent if study_file else Path.cwd()) / "runs"


def is_alive(directory: Path) -> bool:
    if not (directory / LOCK).exists():
        return False
    from filelock import FileLock

    try:
        with FileLock(directory / LOCK, timeout=0.05, poll_interval=0.01):
            return False
    except OSError:  # It is held, or it is another user's.
        return True


def open_run(directory: Path) -> Run:
    """A run whose process has vanished reads as `crashed`, whatever its manifest last said."""
    manifest = read_manifest(directory)
    if manifest.status == "running" and not is_alive(directory):
        manifest = read_manifest(directory)  # It may have ended since the first look.
        if manifest.status == "running":
            manifest.end("crashed", ["Its process ended without a word: killed, or out of memory or space."])
    return Run(directory.absolute(), manifest)


def run_directories(folder: Path) -> list[Path]:
    """Newest first, for a run's id begins with its time."""
    return sorted((path.parent for path in folder.glob(f"[!.]*/{MANIFEST}")), reverse=True)


def readable_runs(folder: Path) -> Iterator[Run]:
    """Newest first, passing over those whose manifest is damaged, newer or another user's."""
    for directory in run_directories(folder):
        with suppress(InputError):
            yield open_run(directory)


def find_run(name: str | PathLike[str], runs: str | PathLike[str] | None = None) -> Run:
    """The run that an id, a folder or `latest` names. The start or the end of an id is enough.

    A study file names that study's latest run.
    """
    name, folder = str(name), runs_folder(runs)
    if name.endswith(".toml") and Path(name).is_file():
        return _latest_of(Path(name), runs_folder(runs, Path(name)))
    if name != "latest" and (Path(name) / MANIFEST).is_file():
        return open_run(Path(name))
    directories = run_directories(folder)
    if not directories:
        hint = "Go to the study's folder, give the run's folder, or use --runs."
        raise InputError(Problem("run-unknown", f"There is no run {name!r}: {folder} holds no runs.", hint))
    if name == "latest":
        return _latest(open_run(directories[0]), folder)
    found = [path for path in directories if path.name.startswith(name) or path.name.endswith(name)]
    if len(found) == 1:
        return open_run(found[0])
    message = f"{len(found)} runs match {name!r}." if found else f"There is no run {name!r} in {folder}."
    raise InputError(
        Problem(
            "run-unknown", message, suggest(name, ["latest", *(path.name for path in found or directories)])
        )
    )


def runs_of(study_file: Path, folder: Path) -> Iterator[Run]:
    """Newest first. A study is known by its file, since two clients' studies may share a name."""
    wanted = study_file.resolve()
    return (run for run in readable_runs(folder) if run.study_file.resolve() == wanted)


def _latest_of(study_file: Path, folder: Path) -> Run:
    if run := next(runs_of(study_file, folder), None):
        return run
    message = f"There is no run of {study_file} in {folder}."
    raise InputError(Problem("run-unknown", message, "Run it first, or use --runs."))


def _latest(newest: Run, folder: Path) -> Run:
    """Where several studies share the folder, the working folder must say which is meant."""
    latest = {run.study_file.resolve(): run for run in reversed(list(readable_runs(folder)))}
    present = {file: run for file, run in latest.items() if file.is_file()}
    candidates = {
        file: run for file, run in present.items() if file.parent == Path.cwd().resolve()
    } or present
    if len({(file.parent, run.manifest.study_name) for file, run in candidates.items()}) > 1:
        message = f"{folder} holds runs of several studies: {', '.join(map(str, sorted(candidates)))}."
        raise InputError(
            Problem("run-ambiguous", message, "Give the study's file in place of 'latest', or a run's id.")
        )
    return newest if candidates == present else max(candidates.values(), key=lambda run: run.id)
