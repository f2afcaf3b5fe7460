"""Rebuilding a release's numbers from its own study and inputs."""

import json
import tempfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv

from svyblend.disclosure.public import PublicTables
from svyblend.errors import Problem
from svyblend.parallel.workers import Workers
from svyblend.recipe import build_recipe, run_stages
from svyblend.stages.replicates import joined_replicates
from svyblend.study.schema import load_study
from svyblend.warehouse.releases.record import REPLICATES, RESTRICTED, STUDY, Release
from svyblend.warehouse.releases.tables import read_parquet
from svyblend.warehouse.store.csv_files import write_csv

TOLERANCE = 1e-8
"""Other processors and library versions round differently."""


def rebuilt_differences(release: Release, workers: Workers) -> dict[str, float]:
    """For each file of numbers, its largest relative difference from the rebuilt ones."""
    directory = release.directory
    study = load_study(json.loads((directory / STUDY).read_text(encoding="utf-8")))
    inputs = {path.stem: read_parquet(path) for path in (directory / RESTRICTED).glob("raw_*.parquet")}
    tables = run_stages(build_recipe(study), inputs, workers)
    tables["estimates"] = PublicTables(study, tables)["estimates"]
    differences = {
        f"{name}.csv": _csv_difference(directory / f"{name}.csv", tables[name])
        for name in ("weights", "estimates", "replicate_scales")
        if name in tables
    }
    if "replicate_scales" in tables:
        rebuilt = joined_replicates(tables, "replicate_weights")
        differences[REPLICATES] = _parquet_difference(directory / REPLICATES, rebuilt)
    return differences


def recompute_problems(release: Release, differences: dict[str, float]) -> Iterator[Problem]:
    made_by = release.record.run["versions"].get("svyblend")
    hint = f"It was made by svyblend {made_by}, and this is {version('svyblend')}; the manifest lists all versions."
    for name, difference in differences.items():
        if difference > TOLERANCE:
            how = f"by up to {difference:.3g} of their size" if difference < np.inf else "in their rows"
            yield Problem("recompute-differs", f"The rebuilt numbers differ {how}.", hint, file=name)


def _csv_difference(released: Path, rebuilt: pd.DataFrame) -> float:
    """The rebuilt table goes through a file too, where text is guarded against spreadsheets."""
    kinds = {
        name: pa.float64() if dtype.kind in "iuf" else pa.string() for name, dtype in rebuilt.dtypes.items()
    }
    options = {
        "parse_options": csv.ParseOptions(newlines_in_values=True),
        "convert_options": csv.ConvertOptions(column_types=kinds),
    }
    with tempfile.TemporaryDirectory(prefix="svyblend-") as scratch:
        write_csv(rebuilt, again := Path(scratch, released.name))
        try:
            return _largest_difference(
                *(csv.read_csv(path, **options).to_pandas() for path in (released, again))
            )
        except pa.ArrowInvalid:
            return np.inf


def _parquet_difference(released: Path, rebuilt: pd.DataFrame) -> float:
    """A column at a time, since the replicates may fill the memory once already."""
    with released.open("rb") as file:
        table = pq.ParquetFile(file)
        if (names := table.schema_arrow.names) != rebuilt.columns.tolist():
            return np.inf
        return max(_largest_difference(table.read([name]).to_pandas(), rebuilt) for name in names)


def _largest_difference(released: pd.DataFrame, rebuilt: pd.DataFrame) -> float:
    """Infinite where rows, labels or gaps differ. Columns that a later version adds are passed over."""
    if len(released) != len(rebuilt) or not released.columns.isin(rebuilt.columns).all():
        return np.inf
    largest = 0.0
    for name in released.columns:
        if rebuilt[name].dtype.kind in "iuf":
            old, new = (frame[name].astype(float).to_numpy() for frame in (released, rebuilt))
            if (np.isnan(old) != np.isnan(new)).any():
                return np.inf
            differs = (old != new) & ~np.isnan(old)
            old, new = old[differs], new[differs]
            # The floor keeps rounding around zero, as in the error of a constant, from counting.
            sizes = np.maximum(np.maximum(np.abs(old), np.abs(new)), 1e-6)
            largest = max(largest, float(np.max(np.abs(old - new) / sizes, initial=0)))
        elif not _labels(released[name]).equals(_labels(rebuilt[name])):
            return np.inf
    return largest


def _labels(column: pd.Series) -> pd.Series:
    return column.astype("str").fillna("").reset_index(drop=True)
