"""A release's folder and its `manifest.json`. Reading them takes the standard library alone."""

import hashlib
import json
from dataclasses import asdict, dataclass, fields
from pathlib import Path, PureWindowsPath
from typing import Any

from svyblend.errors import CheckError, InputError, Problem, suggest
from svyblend.study.inputs import with_paths
from svyblend.warehouse.runs.finding import Run, find_run
from svyblend.warehouse.runs.manifest import MANIFEST, refuse_newer

RELEASE_FORMAT = 1
CHECKSUMS = "SHA256SUMS"
"""Every other file's hash, the manifest's too, as `sha256sum --check` reads them."""
STUDY = "study.json"
REPLICATES = "replicate_weights.parquet"
RESTRICTED = "restricted"
"""The folder that is not for publication: the respondents' data, and the run's whole record."""


@dataclass(frozen=True)
class ReleaseRecord:
    name: str
    by: str
    note: str
    released: str
    study_name: str
    number: int
    """Its place in the study's chain, from 1."""
    previous: dict[str, str] | None
    """The `name` and `seal` of the study's release before this one."""
    run_id: str
    run: dict[str, Any]
    """Who ran it and when, with its versions and its inputs' hashes."""
    stages: list[dict[str, str]]
    warnings: list[str]
    waivers: list[dict[str, str]]
    files: dict[str, str]
    """The SHA-256 of each file, by its path within the release."""

    def as_json(self) -> dict[str, Any]:
        return {"release_format": RELEASE_FORMAT, **asdict(self)}


@dataclass(frozen=True)
class Release:
    directory: Path
    record: ReleaseRecord
    seal: str
    """The SHA-256 of the manifest, and so of the whole release and the chain before it."""

    def checksums(self) -> bytes:
        hashes = {MANIFEST: self.seal, **self.record.files}
        return "".join(f"{digest}  {name}\n" for name, digest in hashes.items()).encode()

    def manifest_is_intact(self) -> bool:
        path = self.directory / CHECKSUMS
        return path.is_file() and path.read_bytes() == self.checksums()


def file_name(path: str) -> str:
    """The last part of a path from any system."""
    return PureWindowsPath(path).name


def without_folders(study: dict[str, Any]) -> dict[str, Any]:
    """The study with its files' names alone, since folders say nothing of the data and much of the user."""
    return with_paths(study, lambda name, path: file_name(path))


def is_release(directory: Path) -> bool:
    """True of a damaged release too."""
    return any((directory / name).exists() for name in (CHECKSUMS, STUDY, RESTRICTED))


def open_release(directory: Path) -> Release:
    path = directory / MANIFEST
    try:
        content = path.read_bytes()
        keys = json.loads(content)
        refuse_newer(keys["release_format"], path, RELEASE_FORMAT)
        record = ReleaseRecord(**{each.name: keys[each.name] for each in fields(ReleaseRecord)})
        if _well_formed(record):
            return Release(directory.absolute(), record, hashlib.sha256(content).hexdigest())
    except (FileNotFoundError, IsADirectoryError, ValueError, KeyError, TypeError):
        pass
    hint = "Restore it from a copy of the release."
    raise CheckError(Problem("release-damaged", "It is missing or damaged.", hint, file=str(path)))


def _well_formed(record: ReleaseRecord) -> bool:
    link = [] if record.previous is None else [record.previous["name"], record.previous["seal"]]
    return (
        isinstance(record.number, int)
        and isinstance(record.files, dict)
        and all(isinstance(text, str) for text in (record.name, record.study_name, *link))
    )


def release_directories(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*/") if is_release(path))


def releases_folder(given: Path | None) -> Path:
    return given.expanduser().absolute() if given else Path.cwd() / "releases"


def locate_release(name: str, releases: Path | None) -> Path | None:
    return next((path for path in (releases_folder(releases) / name, Path(name)) if is_release(path)), None)


def find_release(name: str, releases: Path | None = None) -> Release:
    """The release that a name or a folder names."""
    if directory := locate_release(name, releases):
        return open_release(directory.resolve())
    folder = releases_folder(releases)
    names = [path.name for path in release_directories(folder)]
    hint = "Go to the study's folder, give the release's folder, or use --releases."
    message = f"There is no release {name!r} in {folder}."
    raise InputError(Problem("release-unknown", message, suggest(name, names) if names else hint))


def find_run_or_released(name: str, runs: Path | None, releases: Path | None) -> Run:
    """A run, or the run that a release was made from."""
    if name == "latest" or not locate_release(name, releases):
        return find_run(name, runs)
    run_id = find_release(name, releases).record.run_id
    try:
        return find_run(run_id, runs)
    except InputError as error:
        message = f"The release {name!r} was made from the run {run_id}, which is needed. {error.problems[0].message}"
        raise InputError(Problem("run-unknown", message, "Restore the run, or use --runs.")) from None
