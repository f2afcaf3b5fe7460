"""A run's record, `manifest.json`. Reading it takes the standard library alone."""

import json
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from svyblend.errors import InputError, Problem
from svyblend.warehouse.store.disk import write_atomically
from svyblend.warehouse.store.formats import FORMAT, refuse_newer

MANIFEST = "manifest.json"

RunStatus = Literal["running", "completed", "refused", "stopped", "failed", "interrupted", "crashed"]
"""`refused` is bad input, `stopped` a check, `interrupted` a signal, and `crashed` a lost process."""
StageStatus = Literal["running", "computed", "reused", "failed"]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@dataclass
class StageRecord:
    name: str
    status: StageStatus = "running"
    fingerprint: str = ""
    parts: dict[str, Any] = field(default_factory=dict)
    """What the fingerprint covers: `settings`, `inputs`, `seed`, `code` and `libraries`."""
    reasons: list[dict[str, str]] = field(default_factory=list)
    """Why it was computed, each with a `name` and a `detail`."""
    origin: str = ""
    """The run that computed the tables."""
    started: str = field(default_factory=now)
    seconds: float = 0.0
    tables: dict[str, str] = field(default_factory=dict)
    """Each stored table's content hash, with those of the chunks."""
    chunks: dict[str, list[str]] = field(default_factory=dict)
    """The tables of each finished chunk."""
    planned_chunks: int = 0
    reused_chunks: list[str] = field(default_factory=list)

    @property
    def finished(self) -> bool:
        return self.status in ("computed", "reused")


@dataclass
class Manifest:
    run_id: str
    study: dict[str, Any]
    """The resolved study, with every default and absolute paths; `load_study` takes it."""
    study_file: str
    user: str
    host: str
    status: RunStatus = "running"
    started: str = field(default_factory=now)
    finished: str | None = None
    study_place: str | None = None
    """The study file's path from the folder of runs, which still holds when both are copied or moved."""
    scheduled: str | None = None
    """The time that a schedule set for this run, in the schedule's zone."""
    resumed_from: str | None = None
    force_from: str | None = None
    forced_by: str | None = None
    """The run that was told to recompute from the stage `force_from`: this one, or one that it resumes."""
    flow_run_id: str | None = None
    attempt: int = 1
    """Each retry of a flow run is a run of its own."""
    shared: bool = False
    versions: dict[str, str] = field(default_factory=dict)
    code: str = ""
    """The hash of all the source that a run can use."""
    environment: dict[str, str] = field(default_factory=dict)
    """Every installed package's version, and `svyblend`'s repository and commit if it came from one."""
    inputs: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For `probability`, `nonprobability` and `targets`: the file's `path`, `sha256` and `bytes`."""
    outputs: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each published file, by its name."""
    stages: list[StageRecord] = field(default_factory=list)
    checks: list[dict[str, Any]] = field(default_factory=list)
    """The rows of the table `checks`, less the schema and weight checks that passed."""
    check_counts: dict[str, int] = field(default_factory=dict)
    """How many rows of the table `checks` have each status."""
    checks_hash: str | None = None
    """The content hash of the table `checks`, which a stopped run has too."""
    problems: list[str] = field(default_factory=list)
    """Why the run did not complete."""

    @property
    def study_name(self) -> str:
        return self.study["study"]["name"]

    @property
    def method(self) -> str:
        return self.study["study"]["method"]

    @property
    def table_hashes(self) -> dict[str, str]:
        hashes = {name: digest for stage in self.stages for name, digest in stage.tables.items()}
        return hashes | {"checks": self.checks_hash} if self.checks_hash else hashes

    def stage(self, name: str) -> StageRecord | None:
        return next((stage for stage in self.stages if stage.name == name), None)

    def stage_list(self) -> list[dict[str, str]]:
        return [
            {"name": each.name, "status": each.status} for each in self.stages if each.status != "running"
        ]

    def end(self, status: RunStatus, problems: list[str]) -> None:
        self.status, self.problems = status, problems
        for stage in self.stages:
            if stage.status == "running":
                stage.status = "failed"

    def as_json(self) -> dict[str, Any]:
        records = [dict(vars(stage)) for stage in self.stages]
        return {"format": FORMAT, **vars(self), "stages": self.stage_list(), "stage_records": records}

    @classmethod
    def from_json(cls, keys: dict[str, Any]) -> "Manifest":
        stages = [StageRecord(**_known(StageRecord, record)) for record in keys["stage_records"]]
        return cls(**_known(cls, keys | {"stages": stages}))


def _known(record: type, keys: dict[str, Any]) -> dict[str, Any]:
    """Keys may be added within a format, so those that this version does not know are passed over."""
    return {each.name: keys[each.name] for each in fields(record) if each.name in keys}


def read_manifest(directory: Path) -> Manifest:
    path = directory / MANIFEST
    try:
        keys = json.loads(path.read_text(encoding="utf-8"))
        refuse_newer(keys["format"], path)
        return Manifest.from_json(keys)
    except OSError as error:
        message = f"It cannot be read: {error.strerror}."
    except (ValueError, KeyError, TypeError):
        message = "It is damaged, or is not a run's manifest."
    raise InputError(Problem("manifest-unreadable", message, "Choose another run.", file=str(path)))


def write_manifest(directory: Path, manifest: Manifest) -> None:
    indent = None if manifest.status == "running" else 1  # Indenting is slow, and a run saves often.
    write_atomically(
        directory / MANIFEST, json.dumps(manifest.as_json(), indent=indent, allow_nan=False) + "\n"
    )
