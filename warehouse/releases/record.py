"""A release's folder and its `manifest.json`. Reading them takes the standard library alone."""

import hashlib
import json
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any

from svyblend.errors import CheckError, InputError, Problem, suggest
from svyblend.study.inputs import with_paths
from svyblend.warehouse.runs.finding import Run, find_run, open_run, runs_folder
from svyblend.warehouse.runs.manifest import MANIFEST, Manifest
from svyblend.warehouse.store.disk import file_hash
from svyblend.warehouse.store.formats import refuse_newer

if TYPE_CHECKING:
    from svyblend.core.stage import Tables

RELEASE_FORMAT = 1
CHECKSUMS = "SHA256SUMS"
"""Every other file's hash, the manifest's too, as `sha256sum --check` reads them."""
STUDY = "study.json"
REPLICATES = "replicate_weights.parquet"
RESTRICTED = "restricted"
"""The folder that holds the respondents' data, and the run's whole record."""
RUN_RECORD = f"{RESTRICTED}/run.json"
SEALED_WAREHOUSE = f"{RESTRICTED}/warehouse.db"
REQUIREMENTS = "requirements.txt"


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
    public: list[str] = field(default_factory=list)
    """The files of the copy for the public. Version 0.1.0 had none."""

    def as_json(self) -> dict[str, Any]:
        return {"release_format": RELEASE_FORMAT, **asdict(self)}


@dataclass(frozen=True)
class Release:
    directory: Path
    record: ReleaseRecord
    seal: str
    """The SHA-256 of the manifest, and so of the whole release and the chain before it."""
    runs: Path | None = None
    """Where to look for its run, if not beside the folder of releases."""

    @property
    def id(self) -> str:
        """Its run's."""
        return self.record.run_id

    @property
    def made_by(self) -> str:
        """The version of svyblend."""
        return self.record.run["versions"]["svyblend"]

    def checksums(self, *, public: bool = False) -> bytes:
        names = self.record.public if public else self.record.files
        hashes = {MANIFEST: self.seal} | {name: self.record.files[name] for name in names}
        return "".join(f"{digest}  {name}\n" for name, digest in hashes.items()).encode()

    def _lists(self, *, public: bool) -> bool:
        path = self.directory / CHECKSUMS
        return path.is_file() and path.read_bytes() == self.checksums(public=public)

    def is_public_copy(self) -> bool:
        return bool(self.record.public) and self._lists(public=True)

    def manifest_is_intact(self) -> bool:
        return self._lists(public=False) or self.is_public_copy()

    def file(self, name: str) -> Path:
        """One of its files, checked against the manifest."""
        path = self.directory / name
        if not path.exists() and (self.is_public_copy() or not (self.directory / RESTRICTED).exists()):
            message = f"This copy of {self.record.name} holds no respondents' data."
            raise InputError(Problem("release-public", message, "Use the whole release.", file=str(path)))
        if not path.is_file() or file_hash(path) != self.record.files.get(name):
            message = "It is missing or has changed since it was sealed."
            raise CheckError(Problem("file-changed", message, "Restore it from a copy.", file=str(path)))
        return path

    def _sealed_run(self) -> Run:
        return Run(
            self.directory,
            Manifest.from_json(json.loads(self.file(RUN_RECORD).read_bytes())),
            SEALED_WAREHOUSE,
        )

    def run(self) -> Run | None:
        """Its run: the one that it holds, or else the original if that is still there."""
        if SEALED_WAREHOUSE in self.record.files and (self.directory / SEALED_WAREHOUSE).exists():
            return self._sealed_run()
        for folder in (runs_folder(self.runs), self.directory.parent.with_name("runs")):
            if (folder / self.id / MANIFEST).is_file():
                return open_run(folder / self.id)
        return None

    @property
    def study(self) -> dict[str, Any]:
        """The resolved study, with its files where they are now. `load_study` takes it."""
        return (self.run() or self._sealed_run()).study

    def tables(self) -> AbstractContextManager["Tables"]:
        """Its run's tables, checked against their hashes. Use it in `with`."""
        if run := self.run():
            return run.tables()
        from svyblend.warehouse.releases.rebuilt_tables import rebuilt_tables

        return nullcontext(rebuilt_tables(self.study, [*map(self.file, self.record.files)]))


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
        record = ReleaseRecord(
            **{each.name: keys[each.name] for each in fields(ReleaseRecord) if each.name in keys}
        )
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
        and all(name in record.files and name == file_name(name) for name in record.public)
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


def find_stored(name: str, runs: Path | None = None, releases: Path | None = None) -> Run | Release:
    """A completed run or a release. Each has `id`, `study` and `tables()`."""
    if name != "latest" and locate_release(name, releases):
        return replace(find_release(name, releases), runs=runs)
    run = find_run(name, runs)
    if run.manifest.status != "completed":
        message = f"The run {run.id} is {run.manifest.status}, so it has no results."
        raise InputError(Problem("run-incomplete", message, "Choose a completed run from `svyblend runs`."))
    return run


def find_run_or_released(name: str, runs: Path | None, releases: Path | None) -> Run:
    """A run, or the run that a release was made from."""
    if name == "latest" or not locate_release(name, releases):
        return find_run(name, runs)
    release = replace(find_release(name, releases), runs=runs)
    if run := release.run():
        return run
    message = f"The release {name!r} was made from the run {release.id}, which is not in {runs_folder(runs)}."
    raise InputError(Problem("run-unknown", message, "Restore the run, or use --runs."))
