"""What the tasks of one run share. Prefect sees none of it."""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import pandas as pd

from svyblend.core.stage import Outputs, Tables
from svyblend.data_contracts.inspection import Inspection
from svyblend.errors import SvyblendError
from svyblend.parallel.workers import Workers
from svyblend.tasks.steps import PUBLISH, forced_stages, stages_of
from svyblend.warehouse.runs.crashes import record_crashes
from svyblend.warehouse.runs.history import History
from svyblend.warehouse.runs.inputs import held_files
from svyblend.warehouse.runs.manifest import Manifest, StageRecord
from svyblend.warehouse.runs.recorder import Recorder
from svyblend.warehouse.store.writer import Warehouse

Progress = Callable[[StageRecord], None]
"""Called as a stage begins, after each of its chunks, and as it ends."""


class RunTables(Tables):
    """The tables so far: from memory where they are kept, or else from the warehouse."""

    def __init__(self, manifest: Manifest, read: Callable[[str], pd.DataFrame]) -> None:
        self._manifest, self._read = manifest, read
        self.kept: Outputs = {}

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name in self.kept:
            return self.kept[name].copy(deep=False)
        if name not in self:
            raise KeyError(name)
        return self._read(name)

    def __contains__(self, name: object) -> bool:
        return name in self.kept or name in self._manifest.table_hashes

    def __iter__(self) -> Iterator[str]:
        return iter({**self._manifest.table_hashes, **self.kept})

    def __len__(self) -> int:
        return sum(1 for _ in self)


class Job:
    """A `trial`, as in a comparison, goes on past thresholds and publishes no files."""

    def __init__(
        self,
        recorder: Recorder,
        runs: Path,
        workers: Workers,
        progress: Progress | None,
        *,
        trial: bool = False,
    ) -> None:
        self.recorder, self.workers, self.trial = recorder, workers, trial
        self.study, self.manifest = recorder.study, recorder.manifest
        record_crashes(runs)
        self.history = History(runs, self.manifest.study_name)
        self.stages = stages_of(self.study, self._locate_files)
        self.forced = forced_stages(self.study, self.manifest.force_from)
        self.inspection = Inspection(self.study)
        self.tables = RunTables(self.manifest, lambda name: self.warehouse.read(name))
        self.failure: SvyblendError | None = None
        """What a task met, with the examples that Prefect must not see."""
        self._progress = progress

    @cached_property
    def warehouse(self) -> Warehouse:
        return Warehouse(self.recorder.run.warehouse)

    def _locate_files(self) -> dict[str, Path]:
        return held_files(
            self.manifest.inputs, [self.recorder.directory, *(run.directory for run in self.history.runs)]
        )

    @contextmanager
    def recording(self, name: str) -> Iterator[StageRecord]:
        """The stage's record, timed. A task that is retried gets the same one again."""
        if (record := self.manifest.stage(name)) is None:
            self.manifest.stages.append(record := StageRecord(name, origin=self.manifest.run_id))
        start = time.perf_counter()
        try:
            self.save(record)
            yield record
        finally:
            record.seconds = round(record.seconds + time.perf_counter() - start, 3)

    def save(self, record: StageRecord) -> None:
        self.recorder.save()
        if self._progress:
            self._progress(record)

    def store_checks(self) -> None:
        checks = self.tables.kept["checks"] = self.inspection.table()
        notable = checks[(checks["kind"] == "threshold") | (checks["status"] != "passed")]
        self.manifest.checks = json.loads(notable.to_json(orient="records", double_precision=15))
        self.manifest.check_counts = dict(Counter(checks["status"]))
        self.manifest.checks_hash = self.warehouse.write(PUBLISH, {"checks": checks})["checks"]

    def close(self) -> None:
        self.history.close()
        if warehouse := vars(self).pop("warehouse", None):
            warehouse.close()
