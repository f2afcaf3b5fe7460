"""What changed between two runs or releases, in data, settings, weights and estimates."""

import glob
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from svyblend.core.dispositions import EXCLUDED
from svyblend.core.drafts import draft_folder
from svyblend.errors import CheckError, InputError, Problem
from svyblend.study.inputs import input_name
from svyblend.warehouse.audit.diff_estimates import KEYS, EstimateRow, estimate_changes
from svyblend.warehouse.audit.sql import connected, literal, records
from svyblend.warehouse.releases.record import RESTRICTED, STUDY, Release, without_folders
from svyblend.warehouse.runs.finding import Run
from svyblend.warehouse.store.database import quoted
from svyblend.warehouse.store.disk import file_hash

SAMPLES = ("probability", "nonprobability")


@dataclass(frozen=True)
class Side:
    """A run or a release, by what the two have in common."""

    name: str
    directory: Path
    hashes: Mapping[str, str]
    inputs: Mapping[str, Mapping[str, Any]]
    versions: Mapping[str, str]
    source: Run | Release

    @property
    def run(self) -> Run | None:
        return self.source if isinstance(self.source, Run) else None

    @classmethod
    def of(cls, source: Run | Release) -> "Side":
        if isinstance(source, Run):
            manifest = source.manifest
            return cls(
                source.id, source.directory, manifest.outputs, manifest.inputs, manifest.versions, source
            )
        record = source.record
        return cls(
            record.name, source.directory, record.files, record.run["inputs"], record.run["versions"], source
        )

    def file(self, name: str) -> Path:
        if isinstance(self.source, Release):
            return self.source.file(name)
        path = self.directory / name
        if not path.is_file() or file_hash(path) != self.hashes[name]:
            message = "It is missing or has changed since it was written."
            raise CheckError(Problem("file-changed", message, "Restore it from a copy.", file=str(path)))
        return path

    def study(self) -> dict[str, Any]:
        return (
            without_folders(self.run.manifest.study)
            if self.run
            else json.loads(self.file(STUDY).read_bytes())
        )

    def id_columns(self) -> dict[str, str]:
        """The id column of each of the samples' files, by the input's name."""
        study, columns = self.study(), {}
        for role in SAMPLES:
            section = study.get(role) or {}
            if isinstance(files := section.get("file"), dict):
                for label in files:
                    columns[input_name(role, label)] = (
                        section["by_file"].get(label, {}).get("id") or section["id"]
                    )
            elif files:
                columns[role] = section["id"]
        return columns

    def raw_table(self, role: str, scratch: Path) -> Path | None:
        """The input as a Parquet file, if it was kept."""
        table = f"raw_{role}"
        if self.run is None:
            name = f"{RESTRICTED}/{table}.parquet"
            return self.file(name) if (self.directory / name).exists() else None
        if table not in self.run.manifest.table_hashes:
            return None
        with connected(self.run) as connection:
            connection.execute(f"COPY {quoted(table)} TO {literal(scratch)} (FORMAT parquet)")
        return scratch


def compare(first: Run | Release, second: Run | Release) -> dict[str, Any]:
    """`weights` and `estimates` are None unless both sides have them."""
    old, new = Side.of(first), Side.of(second)
    with draft_folder() as scratch:
        settings: dict = {"temp_directory": str(scratch), "autoinstall_known_extensions": False}
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET enable_progress_bar = false")
            published = all("weights.csv" in side.hashes for side in (old, new))
            return {
                "before": old.name,
                "after": new.name,
                "data": list(_data(connection, old, new, scratch)),
                "settings": list(_changes(old.study(), new.study())),
                "versions": list(_changes(old.versions, new.versions)),
                "weights": _weights(connection, old, new) if published else None,
                "estimates": _estimates(connection, old, new) if published else None,
            }


def _changes(old: Mapping[str, Any], new: Mapping[str, Any], within: str = "") -> Iterator[dict[str, Any]]:
    for key in {**old, **new}:
        before, after = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(after, dict):
            yield from _changes(before, after, f"{within}{key}.")
        elif before != after:
            yield {"key": within + key, "before": before, "after": after}


def _load(connection: duckdb.DuckDBPyConnection, view: str, path: Path) -> list[str]:
    """The file as a view; gives its columns. No name is a pattern, and no CSV cell's kind is guessed."""
    file = f"{literal(glob.escape(str(path)))}, hive_partitioning = false"
    csv = f"""read_csv({file}, all_varchar = true, header = true, delim = ',', quote = '"', escape = '"')"""
    connection.execute(
        f"CREATE OR REPLACE VIEW {view} AS FROM {csv if path.suffix == '.csv' else f'read_parquet({file})'}"
    )
    return connection.table(view).columns


def _data(connection: duckdb.DuckDBPyConnection, old: Side, new: Side, scratch: Path) -> Iterator[dict]:
    for role in {**old.inputs, **new.inputs}:
        before, after = (side.inputs.get(role, {}).get("sha256") for side in (old, new))
        change = {"input": role, "changed": before != after, "sha256_before": before, "sha256_after": after}
        if before != after:
            files = [
                side.raw_table(role, scratch / f"{role}{at}.parquet") for at, side in enumerate((old, new))
            ]
            if files[0] and files[1]:
                ids = [side.id_columns().get(role) for side in (old, new)]
                change |= _cells(
                    connection, _load(connection, "a", files[0]), _load(connection, "b", files[1]), ids
                )
        yield change


def _cells(
    connection: duckdb.DuckDBPyConnection, old: list[str], new: list[str], ids: list
) -> dict[str, Any]:
    """Rows and columns; and, where rows can be paired by id, how many cells changed in each column."""
    [change] = records(
        connection, "SELECT (SELECT count(*) FROM a) AS rows_before, (SELECT count(*) FROM b) AS rows_after"
    )
    change["columns_added"] = [name for name in new if name not in old]
    change["columns_removed"] = [name for name in old if name not in new]
    keys = [
        next((name for name in names if name.strip().casefold() == str(key).casefold()), None)
        for names, key in zip((old, new), ids, strict=True)
    ]
    shared = [name for name in old if name in new]
    if keys[0] and keys[1] and shared:
        counts = ", ".join(
            f"count(*) FILTER (a.{name}::VARCHAR IS DISTINCT FROM b.{name}::VARCHAR)"
            for name in map(quoted, shared)
        )
        paired = f"a JOIN b ON a.{quoted(keys[0])}::VARCHAR = b.{quoted(keys[1])}::VARCHAR"
        [row] = connection.execute(f"SELECT {counts} FROM {paired}").fetchall()
        change["cells_changed"] = {name: cells for name, cells in zip(shared, row, strict=True) if cells}
    return change


def _weights(connection: duckdb.DuckDBPyConnection, old: Side, new: Side) -> list[dict[str, Any]]:
    was_out, is_out = (
        f"{EXCLUDED} IS NOT NULL"
        if EXCLUDED in _load(connection, view, side.file("weights.csv"))
        else "false"
        for view, side in (("a", old), ("b", new))
    )
    return records(
        connection,
        f"""SELECT source, count(old) AS rows_before, count(new) AS rows_after,
                count(*) FILTER (old IS NULL) AS added, count(*) FILTER (new IS NULL) AS removed,
                count(*) FILTER (old <> new) AS changed,
                count(*) FILTER (is_out AND NOT was_out) AS newly_excluded,
                count(*) FILTER (was_out AND NOT is_out) AS no_longer_excluded,
                fsum(old) AS total_before, fsum(new) AS total_after,
                max(abs(new - old)) AS largest_change,
                first(id ORDER BY abs(new - old) DESC, id) FILTER (old <> new) AS largest_change_id
            FROM (SELECT source, id, weight::DOUBLE AS old, {was_out} AS was_out FROM a)
            FULL JOIN (SELECT source, id, weight::DOUBLE AS new, {is_out} AS is_out FROM b) USING (source, id)
            GROUP BY source ORDER BY source DESC""",
    )


def _estimates(connection: duckdb.DuckDBPyConnection, old: Side, new: Side) -> dict[str, Any]:
    sides, columns = [], [*map(quoted, KEYS), *(f"{name}::DOUBLE" for name in EstimateRow._fields)]
    for side in (old, new):
        _load(connection, "a", side.file("estimates.csv"))
        rows = connection.execute(f"SELECT {', '.join(columns)} FROM a").fetchall()
        sides.append({row[: len(KEYS)]: EstimateRow(*row[len(KEYS) :]) for row in rows})
    before, after = (_degrees_of_freedom(connection, side) for side in (old, new))
    # Equal hashes mean the very same respondents. Equal ids may not: many files number their rows from 1.
    files = [{side.inputs[name]["sha256"] for name in side.id_columns()} for side in (old, new)]
    new_samples = files[0].isdisjoint(files[1])
    if not (new_samples and before and after):
        return estimate_changes(sides[0], sides[1], None)
    return estimate_changes(sides[0], sides[1], (before, after), _paired_errors(old, new))


def _paired_errors(old: Side, new: Side) -> dict[tuple, tuple[float, float]]:
    """Empty if a side's replicates are not to be had, as in a release of version 0.1.0 without its data."""
    from svyblend.analysis.trend import paired_errors  # Slow to import, and most differences need no test.
    from svyblend.warehouse.releases.aggregates import shown_aggregates, wave_estimates

    try:
        return paired_errors(*(wave_estimates(shown_aggregates(side.source)) for side in (old, new)))
    except InputError:
        return {}


def _degrees_of_freedom(connection: duckdb.DuckDBPyConnection, side: Side) -> float | None:
    """None without replicates."""
    query = "SELECT min(degrees_of_freedom::DOUBLE) FROM replicate_scales"
    if side.run and "replicate_scales" in side.run.manifest.table_hashes:
        with connected(side.run) as warehouse:
            return warehouse.execute(query).fetchall()[0][0]
    if "replicate_scales.csv" in side.hashes:
        _load(connection, "replicate_scales", side.file("replicate_scales.csv"))
        return connection.execute(query).fetchall()[0][0]
    return None
