"""Rebuilding a release's numbers from its own study and inputs."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook

from svyblend.core.replicate_tables import joined_replicates
from svyblend.disclosure.public import PublicTables
from svyblend.errors import Problem
from svyblend.methods.arrays import Flags, Floats
from svyblend.parallel.workers import Workers
from svyblend.recipe import build_recipe, run_stages
from svyblend.study.schema import load_study
from svyblend.tabulation.book import make_book
from svyblend.tabulation.workbook import write_workbook
from svyblend.warehouse.releases.rebuilt_tables import raw_tables
from svyblend.warehouse.releases.record import REPLICATES, STUDY, Release
from svyblend.warehouse.runs.finding import WORKBOOK
from svyblend.warehouse.runs.outputs import csv_outputs
from svyblend.warehouse.store.csv_files import read_csv

TOLERANCE = 1e-8
"""Other processors round differently."""
MIN_ERROR = 1e-6
"""A standard error below this share of its estimate's size is rounding noise, as for a constant."""
_IN_UNITS = re.compile(r"(.*_)?(estimate|se|lower|upper)")


def rebuilt_differences(release: Release, workers: Workers) -> dict[str, float]:
    """For each file of numbers, its largest relative difference from the rebuilt ones."""
    study = load_study(json.loads(release.file(STUDY).read_bytes()))
    tables = run_stages(
        build_recipe(study), raw_tables(release.directory / name for name in release.record.files), workers
    )
    rebuilt = csv_outputs(PublicTables(study, tables))
    if "replicate_scales" in tables:
        rebuilt["replicate_scales.csv"] = tables["replicate_scales"]
    differences = {name: _csv_difference(release.directory / name, frame) for name, frame in rebuilt.items()}
    if "replicate_scales" in tables:
        replicates = joined_replicates(tables, "replicate_weights")
        differences[REPLICATES] = _parquet_difference(release.directory / REPLICATES, replicates)
    if study.tables is not None:
        with TemporaryDirectory() as folder:
            write_workbook(make_book(study, tables, study.tables), workbook := Path(folder) / WORKBOOK)
            differences[WORKBOOK] = _workbook_difference(release.directory / WORKBOOK, workbook)
    return differences


def recompute_problems(differences: dict[str, float]) -> Iterator[Problem]:
    for name, difference in differences.items():
        if difference > TOLERANCE:
            how = f"by up to {difference:.3g} of their size" if difference < np.inf else "in their rows"
            hint = "They do not follow from the sealed study and data. Restore the release from a copy."
            yield Problem("recompute-differs", f"The rebuilt numbers differ {how}.", hint, file=name)


def _csv_difference(released: Path, rebuilt: pd.DataFrame) -> float:
    try:
        texts = [name for name, dtype in rebuilt.dtypes.items() if dtype.kind not in "iufb"]
        return largest_difference(read_csv(released, texts), rebuilt)
    except (pa.ArrowInvalid, FileNotFoundError, ValueError):
        return np.inf


def _parquet_difference(released: Path, rebuilt: pd.DataFrame) -> float:
    """A column at a time, since the replicates may fill the memory once already."""
    with released.open("rb") as file:
        table = pq.ParquetFile(file)
        if (names := table.schema_arrow.names) != rebuilt.columns.tolist():
            return np.inf
        return max(largest_difference(table.read([name]).to_pandas(), rebuilt[[name]]) for name in names)


def _workbook_difference(released: Path, rebuilt: Path) -> float:
    try:
        (old_texts, old), (new_texts, new) = _workbook_cells(released), _workbook_cells(rebuilt)
    except (CalamineError, OSError):
        return np.inf
    if old_texts != new_texts:
        return np.inf
    return float((np.abs(old - new) / np.abs([old, new]).max(axis=0, initial=1)).max(initial=0))


def _workbook_cells(path: Path) -> tuple[list, Floats]:
    """Every cell's text, with None for a number, and the numbers."""
    with CalamineWorkbook.from_path(path) as book:
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
        rows = [row for sheet in sheets for row in sheet.to_python()]
    texts = [[None if isinstance(cell, float) else cell for cell in row] for row in rows]
    return texts, np.array([cell for row in rows for cell in row if isinstance(cell, float)])


def largest_difference(released: pd.DataFrame, rebuilt: pd.DataFrame) -> float:
    """Relative to each figure's natural size. Infinite where rows, labels or gaps differ."""
    if len(released) != len(rebuilt) or not released.columns.isin(rebuilt.columns).all():
        return np.inf
    units, noisy = _units(rebuilt)
    largest = 0.0
    for name in released.columns:
        if rebuilt[name].dtype.kind not in "iufb":
            if not _labels(released[name]).equals(_labels(rebuilt[name])):
                return np.inf
            continue
        old, new = (frame[name].to_numpy(np.float64, na_value=np.nan) for frame in (released, rebuilt))
        differs = (old != new) & ~(np.isnan(old) & np.isnan(new))
        if units is not None and _IN_UNITS.fullmatch(name):
            floor = units
        else:
            sound = np.abs(new[np.isfinite(new) & ~noisy])
            floor = np.full(len(new), sound.mean() if len(sound) else 0.0)
            # An effective size or a flag that is worked out from noise is noise too.
            differs &= ~noisy | (name == "n")
        with np.errstate(invalid="ignore"):
            gaps = np.abs(old - new)[differs] / np.fmax(np.maximum(np.abs(old), np.abs(new)), floor)[differs]
        largest = max(largest, float(np.nan_to_num(gaps, nan=np.inf, posinf=np.inf).max(initial=0)))
    return largest


def _units(frame: pd.DataFrame) -> tuple[Floats | None, Flags]:
    """For a table of estimates: the size of each row's outcome, and the rows whose error is mere noise."""
    if not {"outcome", "estimate", "se"} <= set(frame):
        return None, np.zeros(len(frame), bool)
    sizes = frame[["estimate", "se"]].abs().max(axis=1)
    units = sizes.groupby(frame["outcome"], observed=True).transform("max").to_numpy(np.float64)
    return units, frame["se"].to_numpy(np.float64) < MIN_ERROR * units


def _labels(column: pd.Series) -> pd.Series:
    return column.astype("str").fillna("").str.lstrip("'").reset_index(drop=True)
