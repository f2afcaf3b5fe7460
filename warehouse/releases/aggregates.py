"""The aggregates that a release keeps for later waves and for trends, which then need no respondent's answers."""

from collections.abc import Collection, Iterator
from pathlib import Path

import pandas as pd

from svyblend.analysis.trend import WaveEstimates
from svyblend.core.stage import Outputs, Tables
from svyblend.disclosure.public import PublicTables
from svyblend.history import LEARNED_TABLES
from svyblend.study.schema import Study, load_study
from svyblend.warehouse.releases.record import Release
from svyblend.warehouse.releases.tables import read_parquet, write_parquet
from svyblend.warehouse.runs.finding import Run

AGGREGATES = "aggregates"
ESTIMATE_TABLES = ("estimates", "estimate_errors")
FINDINGS = ("vendor_bias", "tracked_vendors", "bias_breaks")


def write_aggregates(study: Study, tables: Tables, release_folder: Path) -> None:
    (folder := release_folder / AGGREGATES).mkdir()
    learned = {name: tables[name] for name in LEARNED_TABLES if name in tables}
    for name, frame in (learned | dict(_shown(study, tables))).items():
        write_parquet(frame, folder / f"{name}.parquet")


def sealed_aggregates(release: Release, names: Collection[str]) -> Outputs:
    """Those of these tables that it was sealed with, checked against their hashes."""
    files = {name: f"{AGGREGATES}/{name}.parquet" for name in names}
    return {
        name: read_parquet(release.file(file)) for name, file in files.items() if file in release.record.files
    }


def shown_aggregates(source: Run | Release) -> Outputs:
    """The `ESTIMATE_TABLES`, and a tracker's `FINDINGS`, as others may see them."""
    if isinstance(source, Release) and (sealed := sealed_aggregates(source, ESTIMATE_TABLES + FINDINGS)):
        return sealed
    with source.tables() as tables:
        return dict(_shown(load_study(source.study), tables))


def wave_estimates(aggregates: Tables) -> WaveEstimates:
    estimates, errors = (aggregates[name] for name in ESTIMATE_TABLES)
    shape = len(estimates), len(errors) // max(len(estimates), 1)
    return WaveEstimates(estimates, errors["error"].to_numpy().reshape(shape))


def _shown(study: Study, tables: Tables) -> Iterator[tuple[str, pd.DataFrame]]:
    public = PublicTables(study, tables)
    wave = WaveEstimates.stored(tables, public["estimates"])
    yield from zip(
        ESTIMATE_TABLES, (wave.estimates, pd.DataFrame({"error": wave.errors.ravel()})), strict=True
    )
    yield from ((name, public[name]) for name in FINDINGS if name in tables)
