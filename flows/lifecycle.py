"""A run from its new folder to its end, whether a command or a schedule began it."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from svyblend.errors import SvyblendError
from svyblend.tasks.failures import record_failure
from svyblend.warehouse.runs.finding import Run

if TYPE_CHECKING:
    from svyblend.parallel.workers import Workers
    from svyblend.tasks.job import Job, Progress
    from svyblend.warehouse.runs.recorder import Recorder


@dataclass(frozen=True)
class Outcome:
    run: Run
    failure: SvyblendError | None = None
    raised: BaseException | None = None
    """The exception behind the failure."""
    server_lost: bool = False


def see_through(
    recorder: "Recorder",
    runs: Path,
    perform: Callable[["Job"], None],
    workers: "Workers | int | None" = None,
    progress: "Progress | None" = None,
    *,
    trial: bool = False,
) -> Outcome:
    """Take the inputs, have `perform` do the stages, and record whatever ends the run. Nothing is raised."""
    job = None
    with closing(recorder):
        try:
            recorder.take_inputs()
            # Only now the heavy imports: from here on, a killed run can be resumed.
            from svyblend.parallel.workers import Workers
            from svyblend.tasks.job import Job

            pool = workers if isinstance(workers, Workers) else Workers(workers)
            with closing(job := Job(recorder, runs, pool, progress, trial=trial)):
                perform(job)
        except BaseException as error:
            # A signal or a lost server takes nothing from a run that has reached its end.
            if not recorder.ended() or recorder.manifest.problems:
                return Outcome(recorder.run, record_failure(recorder, (job and job.failure) or error), error)
    return Outcome(recorder.run)
