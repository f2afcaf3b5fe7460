"""The flow of a deployment. Its entry point is `svyblend.flows.schedule.weigh_study`."""

from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from prefect import flow, get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext
from prefect.states import Completed, Failed, State

from svyblend.errors import SvyblendError
from svyblend.flows.late_files import WAIT_HOURS, wait_for_files
from svyblend.flows.lifecycle import see_through
from svyblend.flows.server.records import SCHEDULED_FLOW, last_attempt, mend_records
from svyblend.flows.starts import dated_study, resumption
from svyblend.readers.ingest import study_files
from svyblend.study.schema import Study, load_study
from svyblend.tasks.failures import for_prefect, interruption
from svyblend.warehouse.runs.finding import Run, runs_folder, runs_of
from svyblend.warehouse.runs.fingerprint import NUMERICAL_LIBRARIES, describe_changes, installed_versions
from svyblend.warehouse.runs.inputs import describe_inputs, on_date
from svyblend.warehouse.runs.recorder import Recorder, run_code
from svyblend.warehouse.store.disk import file_hash, permissions

if TYPE_CHECKING:
    from svyblend.tasks.job import Job


@flow(name=SCHEDULED_FLOW, persist_result=False, log_prints=False)
def weigh_study(
    study: str,
    runs: str | None = None,
    timezone: str = "UTC",
    workers: int | None = None,
    shared: bool = False,
    wait_hours: float = WAIT_HOURS,
) -> State:
    """Weight the study whose file is at `study`, unless nothing has changed since its last run.

    `{date}` in its paths is the scheduled date in `timezone`. A missing file is waited for until `wait_hours`
    after the scheduled time.
    """
    context = FlowRunContext.get()
    assert context and context.flow_run
    study_file = Path(study).absolute()
    folder = runs_folder(runs, study_file)
    with permissions(shared):
        try:
            start = _start(context.flow_run, study_file, folder, timezone, shared, wait_hours)
        except SvyblendError as error:
            return Failed(message=str(error))
        if isinstance(start, Run):
            message = f"Nothing has changed since run {start.id}, so nothing was computed."
            get_run_logger().info(message)
            create_markdown_artifact(message, description="Unchanged")
            return Completed(name="Unchanged", message=message)
        outcome = see_through(start, folder, _perform, workers)
    if outcome.raised and interruption(outcome.raised):
        raise outcome.raised
    if outcome.failure:
        return Failed(message=for_prefect(outcome.failure, outcome.run.id))
    return Completed(message=f"Run {outcome.run.id} is in {outcome.run.directory}")


def _start(
    flow_run: FlowRun, study_file: Path, folder: Path, timezone: str, shared: bool, wait_hours: float
) -> Recorder | Run:
    """A new run, or the earlier one that it would only repeat."""
    facts: dict[str, Any] = {"flow_run_id": str(flow_run.id), "attempt": flow_run.run_count, "shared": shared}
    earlier = last_attempt(folder, str(flow_run.id))
    # A retry resumes, unless the files were at fault: then they, or the study, have been mended.
    if earlier and earlier.manifest.status in ("failed", "interrupted", "crashed"):
        return resumption(earlier, **facts)
    when = (flow_run.expected_start_time or datetime.now()).astimezone(ZoneInfo(timezone))
    if earlier and earlier.manifest.scheduled:
        when = datetime.fromisoformat(earlier.manifest.scheduled)
    files = study_files(on_date(load_study(study_file), when.date())).values()
    wait_for_files(files, when + timedelta(hours=wait_hours), get_run_logger().info)
    study = dated_study(study_file, when.date())
    scheduled = when.isoformat(timespec="seconds")
    completed = [run for run in runs_of(study_file, folder) if run.manifest.status == "completed"]
    alike = [*completed[:1], *(run for run in completed[1:] if run.manifest.scheduled == scheduled)]
    same = next((run for run in alike if _would_repeat(run, study)), None)
    return same or Recorder(folder, study, study_file, scheduled=scheduled, **facts)


def _would_repeat(run: Run, study: Study) -> bool:
    """Whether the run had these settings, files, code and libraries, and its own files are sound."""
    manifest = run.manifest
    return (
        not any(describe_changes(manifest.study, study.model_dump(mode="json")))
        and manifest.code == run_code()
        and installed_versions(NUMERICAL_LIBRARIES).items() <= manifest.versions.items()
        and manifest.inputs == describe_inputs(study)
        and run.warehouse.is_file()
        and all(
            (path := run.directory / name).is_file() and file_hash(path) == digest
            for name, digest in manifest.outputs.items()
        )
    )


def _perform(job: "Job") -> None:
    from svyblend.flows.weighting import weigh  # A tick that finds nothing changed does without it.

    mend_records(private=False)
    weigh(job)
