"""Running a study from this process. The server starts first, and everything heavy is imported meanwhile."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from svyblend.flows.lifecycle import Outcome, see_through
from svyblend.flows.server.connection import Server, prefect_server
from svyblend.tasks.failures import Terminated
from svyblend.warehouse.runs.finding import Run, runs_folder
from svyblend.warehouse.store.disk import permissions

if TYPE_CHECKING:
    from svyblend.parallel.workers import Workers
    from svyblend.tasks.job import Job, Progress
    from svyblend.warehouse.runs.recorder import Recorder


def run_study(
    study_file: Path,
    *,
    runs: Path | None = None,
    workers: "Workers | int | None" = None,
    force_from: str | None = None,
    day: date | None = None,
    shared: bool = False,
    progress: "Progress | None" = None,
) -> Outcome:
    """A bad study file raises. Once there is a run, whatever ends it is in the outcome."""
    study_file = study_file.absolute()
    folder = runs_folder(runs, study_file)
    with launching(shared) as server:
        from svyblend.flows.starts import dated_study
        from svyblend.warehouse.runs.recorder import Recorder

        study = dated_study(study_file, day)
        if force_from:
            from svyblend.tasks.steps import forced_stages

            forced_stages(study, force_from)
        recorder = Recorder(folder, study, study_file, shared=shared, force_from=force_from)
        return carry_out(recorder, server, folder, workers, progress)


def resume_run(
    earlier: Run, *, workers: "Workers | int | None" = None, progress: "Progress | None" = None
) -> Outcome:
    with launching(earlier.manifest.shared) as server:
        from svyblend.flows.starts import resumption

        return carry_out(resumption(earlier), server, earlier.directory.parent, workers, progress)


@contextmanager
def launching(shared: bool) -> Iterator[Server]:
    with unwinding_on_sigterm(), prefect_server() as server, permissions(shared):
        yield server


@contextmanager
def unwinding_on_sigterm() -> Iterator[None]:
    def terminate(*_: object) -> None:
        raise Terminated

    in_main_thread = threading.current_thread() is threading.main_thread()
    before = signal.signal(signal.SIGTERM, terminate) if in_main_thread else None
    try:
        yield
    finally:
        if in_main_thread:
            signal.signal(signal.SIGTERM, before)


def carry_out(
    recorder: "Recorder",
    server: Server,
    runs: Path,
    workers: "Workers | int | None",
    progress: "Progress | None",
    *,
    trial: bool = False,
) -> Outcome:
    """The run as a flow of its own, on this server."""

    def perform(job: "Job") -> None:
        from svyblend.flows.server.records import mend_records
        from svyblend.flows.weighting import run_flow
        from svyblend.methods.arrays import start_compiler

        server.connect()
        # The flow's start is spent waiting for the server.
        threading.Thread(target=start_compiler).start()
        mend_records(private=server.private is not None)
        run_flow(job, server.answers)

    outcome = see_through(recorder, runs, perform, workers, progress, trial=trial)
    return replace(outcome, server_lost=server.connected and not server.answers())
