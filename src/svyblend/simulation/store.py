"""Finished trials on disk, so that no trial is run twice."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq

from svyblend.simulation.engine import Simulation
from svyblend.simulation.summary import DIAGNOSTICS
from svyblend.simulation.trial import Record

_AFTER_THE_TRIALS = ("measures", "summary")
_SCHEMA = pa.schema(
    {"key": pa.string(), "trial": pa.int64(), "failure": pa.string(), "message": pa.string()}
    | dict.fromkeys([*DIAGNOSTICS, "seconds"], pa.float64())
    | {"values": pa.list_(pa.float64())}
)


class TrialStore:
    """A folder a setting and a file a chunk. The keys hold all that decides a result, and nothing else:
    not the number of trials, the other settings or methods, or the population file's name.

    `origin` stands for the weighting code and the population file's contents.
    """

    def __init__(self, folder: Path, simulation: Simulation, origin: object) -> None:
        design = simulation.design
        self._simulation = simulation
        shared = design.model_dump(
            mode="json",
            include={"simulation", "population", "probability", "undeclared"},
            exclude={"simulation": {"name", "about", "trials", "replicates"}, "population": {"file"}},
        )
        sources = sorted(
            path for path in Path(__file__).parent.glob("*.py") if path.stem not in _AFTER_THE_TRIALS
        )
        origin = origin, [path.read_text(encoding="utf-8") for path in sources]
        self._folders, self._keys = {}, {}
        for name, scenario in simulation.scenarios.items():
            self._folders[name] = folder / _key(
                origin, shared, name, design.settings[name].model_dump(mode="json")
            )
            for method, study in scenario.studies.items():
                keys = study.model_dump(mode="json", exclude={"study": {"name"}})
                self._keys[name, method] = _key(method, keys)

    def add(self, setting: str, records: Sequence[Record]) -> None:
        folder = self._folders[setting]
        folder.mkdir(parents=True, exist_ok=True)
        rows = [record | {"key": self._keys[setting, record["method"]]} for record in records]
        draft = folder / f"{uuid4().hex}.draft"
        try:
            pq.write_table(pa.Table.from_pylist(rows, _SCHEMA), draft, write_page_checksum=True)
            draft.replace(draft.with_suffix(".parquet"))
        finally:
            draft.unlink(missing_ok=True)

    def finished(self) -> dict[tuple[str, str, int], Record]:
        """The records that this design asks for, by setting, method and trial."""
        wanted = {
            (chunk.setting, method, trial)
            for chunk in self._simulation.chunks()
            for trial, methods in chunk.trials
            for method in methods
        }
        found = {}
        for setting, folder in self._folders.items():
            methods = {self._keys[setting, method]: method for method in self._simulation.methods}
            for record in _records(folder):
                if (run := (setting, methods.get(record.pop("key"), ""), record["trial"])) in wanted:
                    found[run] = record | {"setting": setting, "method": run[1]}
        return found


def _key(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def _records(folder: Path) -> Iterator[Record]:
    for path in sorted(folder.glob("*.parquet")):
        try:
            with pq.ParquetFile(path, page_checksum_verification=True) as file:
                table = file.read(use_threads=False)
        except (OSError, pa.ArrowException):
            continue  # A damaged chunk is run again.
        for record, values in zip(table.drop_columns("values").to_pylist(), table["values"], strict=True):
            yield record | {
                "values": values.values.to_numpy(zero_copy_only=False) if values.is_valid else None
            }
