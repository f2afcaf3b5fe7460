"""A run in progress: its folder, its lock and its manifest."""

import getpass
import os
import platform
import shutil
import socket
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from svyblend.study.schema import Study
from svyblend.warehouse.runs.crashes import record_unfinished
from svyblend.warehouse.runs.environment import installed_packages
from svyblend.warehouse.runs.finding import LOCK, Run
from svyblend.warehouse.runs.fingerprint import NUMERICAL_LIBRARIES, OTHER_LIBRARIES, installed_versions
from svyblend.warehouse.runs.inputs import describe_inputs, drop_copies
from svyblend.warehouse.runs.manifest import Manifest, RunStatus, now, read_manifest, write_manifest
from svyblend.warehouse.runs.source import source_hash


def new_directory(folder: Path) -> Path:
    """A folder named for this moment in UTC, to the microsecond."""
    folder.mkdir(parents=True, exist_ok=True)
    while True:
        with suppress(FileExistsError):
            (directory := folder / datetime.now(UTC).strftime("%Y%m%d-%H%M%S-%f")).mkdir()
            return directory


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"


def run_code() -> str:
    return source_hash(["svyblend.tasks"])


def _place(study_file: Path, runs: Path) -> str | None:
    with suppress(ValueError):  # No path leads from one Windows drive to another.
        return Path(os.path.relpath(study_file, runs)).as_posix()
    return None


class Recorder:
    """Makes the run's folder and holds its lock until `close`. `facts` are fields of the manifest."""

    def __init__(self, folder: Path, study: Study, study_file: Path, **facts: Any) -> None:
        self.study = study
        self.directory = new_directory(folder)
        libraries = installed_versions(f"{OTHER_LIBRARIES} {NUMERICAL_LIBRARIES}")
        self.manifest = Manifest(
            self.directory.name,
            study.model_dump(mode="json"),
            str(study_file),
            _user(),
            socket.gethostname(),
            versions=libraries
            | {"python": platform.python_version(), "system": platform.platform(terse=True)},
            study_place=_place(study_file, folder),
            code=run_code(),
            environment=installed_packages(),
            **facts,
        )
        if self.manifest.force_from:
            self.manifest.forced_by = self.manifest.forced_by or self.manifest.run_id
        self._lock = FileLock(self.directory / LOCK)
        try:
            self._lock.acquire()
            self.save()
        except BaseException:
            self._lock.release()
            shutil.rmtree(self.directory, ignore_errors=True)
            raise

    @property
    def run(self) -> Run:
        return Run(self.directory, self.manifest)

    def take_inputs(self) -> None:
        """Copy the source files, unless the run was given another's inputs."""
        if not self.manifest.inputs:
            self.manifest.inputs = describe_inputs(self.study, copy_to=self.directory)
            self.save()

    def save(self) -> None:
        self.manifest.finished = None if self.manifest.status == "running" else now()
        write_manifest(self.directory, self.manifest)

    def ended(self) -> bool:
        return read_manifest(self.directory).status != "running"

    def fail(self, status: RunStatus, problems: list[str]) -> None:
        """The first ending that reaches the disk stands."""
        if self.ended():
            return
        self.manifest.end(status, problems)
        self.manifest.finished = now()
        if status == "refused":
            drop_copies(self.directory)
        with suppress(OSError):  # On a full disk the free lock must tell the story: the run reads as crashed.
            record_unfinished(self.run)

    def close(self) -> None:
        self._lock.release()
        (self.directory / LOCK).unlink(missing_ok=True)
