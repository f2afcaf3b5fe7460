"""The flow of `svyblend simulate`."""

import re
import shutil
import time
from collections.abc import Callable
from contextlib import closing
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from uuid import uuid4

import pandas as pd
from prefect import flow, task
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.cache_policies import NO_CACHE

from svyblend.parallel.workers import Kind, Workers
from svyblend.report.simulation import simulation_report
from svyblend.simulation import Simulation, load_design
from svyblend.simulation.store import TrialStore
from svyblend.warehouse.runs.fingerprint import NUMERICAL_LIBRARIES, installed_versions
from svyblend.warehouse.runs.source import source_hash
from svyblend.warehouse.store.csv_files import write_csv
from svyblend.warehouse.store.disk import file_hash, permissions
from svyblend.warehouse.store.writer import Warehouse

SECONDS_BETWEEN_REPORTS = 10

progress: ContextVar[Callable[[int, int, int], None]] = ContextVar("progress", default=lambda *_: None)
"""Told how many runs of a method are finished, wanted and failed. Not a parameter, which Prefect would store."""

step = task(cache_policy=NO_CACHE, persist_result=False)


class SimulationOutcome:
    """A plain class, so that Prefect does not search its tables."""

    def __init__(self, name: str, directory: Path, tables: dict[str, pd.DataFrame], computed: int) -> None:
        self.name, self.directory, self.tables, self.computed = name, directory, tables, computed
        self.reused = len(tables["runs"]) - computed


class Work:
    def __init__(self, simulation: Simulation, folder: Path) -> None:
        file = simulation.design.population.file
        self.simulation, self.folder = simulation, folder
        self.origin: dict[str, Any] = {
            "code": source_hash(["svyblend.simulation"]),
            "libraries": installed_versions(NUMERICAL_LIBRARIES),
            "population": file and file_hash(file),
        }
        self.store = TrialStore(folder / "trials", simulation, self.origin)
        self.records = self.store.finished()
        self.computed = 0


@flow(name="svyblend-simulate", persist_result=False)
def simulation_flow(
    design: str,
    folder: str = "simulations",
    overrides: dict[str, Any] | None = None,
    workers: int | None = None,
    kind: Kind | None = None,
    scheduler: str | None = None,
    shared: bool = False,
    process: tuple[str, int] | None = None,
) -> SimulationOutcome:
    """Run the trials of a design that `folder` does not hold yet, and write the results into a new folder there.

    `overrides` are the keywords of `load_design`. `process`, a host and a process id, lets a later run
    mark this one as crashed if it is killed.
    """
    pool = Workers(workers, kind or (None if scheduler else "processes"), scheduler)
    with permissions(shared):
        work = prepare(design, overrides or {}, Path(folder).absolute())
        trials(work, pool)
        return publish(work)


@step
def prepare(design: str, overrides: dict[str, Any], folder: Path) -> Work:
    work = Work(Simulation(load_design(design, **overrides)), folder)
    folder.mkdir(parents=True, exist_ok=True)
    return work


@step
def trials(work: Work, workers: Workers) -> None:
    chunks, records = work.simulation.chunks(finished=work.records), work.records
    wanted = len(records) + sum(len(methods) for chunk in chunks for _, methods in chunk.trials)
    failed = sum(bool(record["failure"]) for record in records.values())
    progress.get()(len(records), wanted, failed)
    bar: Any = create_progress_artifact(100 * len(records) / wanted, description="Trials")
    reported = time.monotonic()
    with closing(work.simulation.run_chunks(chunks, workers)) as finishing:
        for chunk, found in finishing:
            work.store.add(chunk.setting, found)
            records |= {(chunk.setting, record["method"], record["trial"]): record for record in found}
            work.computed += len(found)
            failed += sum("failure" in record for record in found)
            progress.get()(len(records), wanted, failed)
            if len(records) == wanted or time.monotonic() > reported + SECONDS_BETWEEN_REPORTS:
                update_progress_artifact(bar, 100 * len(records) / wanted)
                reported = time.monotonic()


@step
def publish(work: Work) -> SimulationOutcome:
    """The folder appears whole or not at all."""
    design, results = work.simulation.design, work.simulation.collect(work.records.values())
    tables, name = results.summary() | {"runs": results.runs}, design.simulation.name
    framed = [label for label, scenario in work.simulation.scenarios.items() if scenario.has_frame]
    report = simulation_report(
        name, design.simulation.about, tables, _facts(work), framed, design.reference.source
    )
    label = re.sub(r"[^\w-]+", "-", name)[:40]
    directory = work.folder / f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{label}-{uuid4().hex[:4]}"
    (draft := directory.with_name(f".{directory.name}")).mkdir()
    try:
        with Warehouse(draft / "simulation.duckdb") as warehouse:
            warehouse.write("simulate", tables | {"estimates": results.estimates})
        for title, table in tables.items():
            write_csv(table, draft / f"{title}.csv")
        (draft / "design.json").write_text(design.model_dump_json(indent=2, exclude_defaults=True), "utf-8")
        (draft / "report.html").write_text(report, "utf-8")
        draft.rename(directory)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return SimulationOutcome(name, directory, tables, work.computed)


def _facts(work: Work) -> dict[str, str]:
    simulation, design = work.simulation, work.simulation.design
    source = design.population.file.name if design.population.file else "Kern, Li and Wang's"
    facts = {
        "Population": f"{source}, {len(simulation.population):,} rows",
        "Trials": f"{design.simulation.trials:,}",
        "Replicates": f"{design.simulation.replicates:,}",
        "Seed": str(design.simulation.seed),
        "Outcomes asked in": design.simulation.outcomes_in,
        "Raked on": ", ".join(design.probability.rake) or "nothing",
        "Numerical code": work.origin["code"][:12],
    }
    for name, scenario in simulation.scenarios.items():
        samples = scenario.draw(0)
        facts[f"Setting {name}"] = (
            f"{len(samples.probability):,} + {len(samples.nonprobability):,} opt-in, "
            f"from {scenario.frame_share:.0%} of the population"
        )
    return facts
