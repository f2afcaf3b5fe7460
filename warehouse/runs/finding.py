"""Finding runs. Nothing heavy is imported until their tables are asked for."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from svyblend.errors import InputError, Problem, suggest
from svyblend.warehouse.runs.manifest import MANIFEST, Manifest, read_manifest

if TYPE_CHECKING:
    from svyblend.warehouse.store.reader import StoredTables

WAREHOUSE = "warehouse.duckdb"
PUBLISHED = ("weights.csv", "estimates.csv", "report.html")
DRAFTS = ".publishing"
INCOMING = "incoming"
"""Copies of the source files, held until they are in the warehouse."""
ERROR_FILE = "error.txt"
COMPARISONS = "comparisons"
"""A folder among the runs. Each comparison keeps its own runs there, so that none becomes `latest`."""
LOCK = ".lock"
"""Held by the run's process, so that the system itself says whether the run is alive."""


@dataclass(frozen=True)
class Run:
    directory: Path
    manifest: Manifest

    @property
    def id(self) -> str:
        return self.manifest.run_id

    @property
    def warehouse(self) -> Path:
        return self.directory / WAREHOUSE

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
    """The run that an id, a folder or `latest` names. The start or the end of an id is enough."""
    name, folder = str(name), runs_folder(runs)
    if name != "latest" and (Path(name) / MANIFEST).is_file():
        return open_run(Path(name))
    directories = run_directories(folder)
    if not directories:
        hint = "Go to the study's folder, give the run's folder, or use --runs."
        raise InputError(Problem("run-unknown", f"There is no run {name!r}: {folder} holds no runs.", hint))
    if name == "latest":
        return open_run(directories[0])
    found = [path for path in directories if path.name.startswith(name) or path.name.endswith(name)]
    if len(found) == 1:
        return open_run(found[0])
    message = f"{len(found)} runs match {name!r}." if found else f"There is no run {name!r} in {folder}."
    raise InputError(
        Problem(
            "run-unknown", message, suggest(name, ["latest", *(path.name for path in found or directories)])
        )
    )
