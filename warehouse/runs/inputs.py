"""A study's source files: their dates, their hashes, and the copies that a run holds until it has read them."""

import os
import shutil
from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import Path
from typing import Any

from svyblend.errors import InputError, Problem
from svyblend.readers.ingest import study_files
from svyblend.readers.limits import MAX_BYTES
from svyblend.study.inputs import DATE, FILE_KEYS, change_paths
from svyblend.study.schema import Study
from svyblend.warehouse.runs.finding import INCOMING
from svyblend.warehouse.store.disk import file_hash

Inputs = dict[str, dict[str, Any]]


def with_files(study: Study, files: Mapping[str, Path]) -> Study:
    """The study with these paths, by the inputs' names, in place of its own."""
    for role, (section, key) in FILE_KEYS.items():
        if (keys := getattr(study, section)) is not None:
            paths = change_paths(role, getattr(keys, key), files.get)
            study = study.model_copy(update={section: keys.model_copy(update={key: paths})})
    return study


def on_date(study: Study, day: date) -> Study:
    """The study with `{date}` and the likes of `{date:%Y-%m}` in its paths filled in."""

    def filled(path: Path) -> Path:
        return Path(DATE.sub(lambda found: day.strftime(found[1] or "%Y-%m-%d"), str(path)))

    return with_files(study, {name: filled(path) for name, path in study_files(study).items()})


def describe_inputs(study: Study, copy_to: Path | None = None) -> Inputs:
    """A file that is unreadable or too large is left out, for ingest to report with the other problems.

    With `copy_to`, a run's folder, the hashes are those of copies, which no one else can change.
    """
    inputs = {}
    for name, path in study_files(study).items():
        if path.is_file() and os.access(path, os.R_OK) and path.stat().st_size <= MAX_BYTES:
            held = path
            if copy_to:
                held = copy_to / INCOMING / name / path.name
                held.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, held)
            inputs[name] = {"path": str(path), "sha256": file_hash(held), "bytes": held.stat().st_size}
    return inputs


def input_hashes(inputs: Inputs) -> dict[str, str]:
    return {f"the {name} file": entry["sha256"] for name, entry in inputs.items()}


def held_files(inputs: Inputs, run_directories: Iterable[Path]) -> dict[str, Path]:
    """For each input, a file that still has its hash: some run's copy, or else the original."""
    directories, files = list(run_directories), {}
    for name, entry in inputs.items():
        original = Path(entry["path"])
        places = [*(directory / INCOMING / name / original.name for directory in directories), original]
        found = next((path for path in places if path.is_file() and file_hash(path) == entry["sha256"]), None)
        if found is None:
            message = "It has changed since the run began, and no sound copy of it is stored."
            raise InputError(Problem("input-lost", message, "Use `svyblend run`.", file=str(original)))
        files[name] = found
    return files


def drop_copies(run_directory: Path) -> None:
    shutil.rmtree(run_directory / INCOMING, ignore_errors=True)
