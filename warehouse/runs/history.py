"""What earlier runs have stored, and whether a stage can reuse it. `check` and `run` both ask `decide`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from svyblend.errors import InputError
from svyblend.warehouse.runs.finding import COMPARISONS, Run, readable_runs
from svyblend.warehouse.runs.fingerprint import Fingerprint, Reason
from svyblend.warehouse.runs.manifest import StageRecord
from svyblend.warehouse.store.reader import DamagedTable, StoredTables

Frames = dict[str, pd.DataFrame]


@dataclass(frozen=True)
class Lookup:
    """What a stored stage must match to be reused."""

    stage: str
    fingerprint: Fingerprint
    computed_since: str = ""
    """For a forced stage: the id of the run that forced it. Only work done since then counts."""
    whatever: tuple[str, ...] = ()
    """Parts of the fingerprint that need not match."""


@dataclass(frozen=True)
class Decision:
    """Either a record with its verified tables, less any chunks, or the reasons to compute the stage."""

    source: StageRecord | None = None
    tables: Frames = field(default_factory=dict)
    reasons: Sequence[Reason] = ()


class History:
    def __init__(self, runs: Path, study_name: str) -> None:
        folders = [runs, *runs.glob(f"{COMPARISONS}/*/")]
        found = [run for folder in folders for run in readable_runs(folder)]
        # A running run's file is locked and changing, so it is left alone.
        ended = (run for run in found if run.manifest.status != "running")
        self.runs = sorted(ended, key=lambda run: run.id, reverse=True)
        self._own = [run for run in self.runs if run.manifest.study_name == study_name]
        self._own.sort(key=lambda run: run.directory.parent != runs)
        self._open: dict[Path, StoredTables] = {}

    def decide(self, lookup: Lookup) -> Decision:
        damaged = []
        for run, record in self._matches(lookup):
            chunked = {name for names in record.chunks.values() for name in names}
            if tables := self._read(run, [name for name in record.tables if name not in chunked]):
                return Decision(record, tables)
            damaged.append(Reason("damaged", f"its tables in run {run.id} are damaged"))
        return Decision(reasons=damaged[:1] or self.reasons(lookup))

    def stored_chunks(self, lookup: Lookup, chunks: Sequence[str]) -> Iterator[tuple[str, Frames]]:
        """Those of the chunks that are stored and sound, one at a time."""
        matches = list(self._matches(lookup))
        for chunk in chunks:
            for run, record in matches:
                if tables := self._read(run, record.chunks.get(chunk, [])):
                    yield chunk, tables
                    break

    def reasons(self, lookup: Lookup) -> list[Reason]:
        """How the stage differs from its last appearance in this study."""
        if lookup.computed_since:
            return [Reason("forced", "a rerun was asked for")]
        records = (run.manifest.stage(lookup.stage) for run in self._own)
        last = next((record for record in records if record and record.parts), None)
        if last is None:
            return [Reason("new", "no earlier run has it")]
        changes = lookup.fingerprint.changes_since(Fingerprint(**last.parts))
        return changes or [Reason("unfinished", "it did not finish last time")]

    def has_seen(self, lookup: Lookup) -> bool:
        """Whether the stage is stored with these settings and this code, for any inputs."""
        return any(self._matches(replace(lookup, whatever=("inputs",))))

    def _matches(self, lookup: Lookup) -> Iterator[tuple[Run, StageRecord]]:
        wanted, digest = lookup.fingerprint, lookup.fingerprint.digest
        for run in self.runs:
            record = run.manifest.stage(lookup.stage)
            if record and record.tables and record.origin >= lookup.computed_since:
                if lookup.whatever:
                    digest = replace(wanted, **{part: record.parts[part] for part in lookup.whatever}).digest
                if record.fingerprint == digest:
                    yield run, record

    def _read(self, run: Run, names: Sequence[str]) -> Frames:
        """All of the tables, or none if one fails its hash."""
        tables = self._open.setdefault(run.directory, run.tables())
        with suppress(DamagedTable, InputError):
            return {name: tables[name] for name in names}
        return {}

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()
