"""The flow of a deployment. Its entry point is `svyblend.flows.schedule.weigh_study`."""

from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from prefect import flow, get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext
from prefect.states import Completed, Failed, State

from svyblend.errors import SvyblendError
from svyblend.flows.server.records import SCHEDULED_FLOW, last_attempt, mend_records
from svyblend.flows.starts import dated_study, resumption
from svyblend.study.schema import Study
from svyblend.tasks.failures import for_prefect, interruption, record_failure
from svyblend.warehouse.runs.finding import Run, readable_runs, runs_folder
from svyblend.warehouse.runs.fingerprint import Fingerprint, describe_changes
from svyblend.warehouse.runs.inputs import describe_inputs
from svyblend.warehouse.runs.recorder import Recorder
from svyblend.warehouse.store.disk import file_hash, permissions


@flow(name=SCHEDULED_FLOW, persist_result=False, log_prints=False)
def weigh_study(
    study: str,
    runs: str | None = None,
    timezone: str = "UTC",
    workers: int | None = None,
    shared: bool = False,
) -> State:
    """Weight the study whose file is at `study`, unless nothing has changed since its last run.

    `{date}` in its paths is the scheduled date in `timezone`.
    """
    context = FlowRunContext.get()
    assert context and context.flow_run
    study_file = Path(study).absolute()
    folder = runs_folder(runs, study_file)
    with permissions(shared):
        try:
            start = _start(context.flow_run, study_file, folder, timezone, shared)
        except SvyblendError as error:
            return Failed(message=str(error))
        if isinstance(start, Run):
            message = f"Nothing has changed since run {start.id}, so nothing was computed."
            get_run_logger().info(message)
            create_markdown_artifact(message, description="Unchanged")
            return Completed(name="Unchanged", message=message)
        return _weigh(start, folder, workers)


def _start(flow_run: FlowRun, study_file: Path, folder: Path, timezone: str, shared: bool) -> Recorder | Run:
    """A new run, or the earlier one that it would only repeat."""
    facts: dict[str, Any] = {"flow_run_id": str(flow_run.id), "attempt": flow_run.run_count, "shared": shared}
    earlier = last_attempt(folder, str(flow_run.id))
    # A retry resumes, unless the files were at fault: then they, or the study, have been mended.
    if earlier and earlier.manifest.status in ("failed", "interrupted", "crashed"):
        return resumption(earlier, **facts)
    when = (flow_run.expected_start_time or datetime.now()).astimezone(ZoneInfo(timezone))
    if earlier and earlier.manifest.scheduled:
        when = datetime.fromisoformat(earlier.manifest.scheduled)
    study = dated_study(study_file, when.date())
    scheduled = when.isoformat(timespec="seconds")
    return _same_run(study, folder) or Recorder(folder, study, study_file, scheduled=scheduled, **facts)


def _same_run(study: Study, folder: Path) -> Run | None:
    """The study's last completed run, if it had these settings, files and code, and its own files are sound."""
    completed = (run for run in readable_runs(folder) if run.manifest.status == "completed")
    run = next((run for run in completed if run.manifest.study_name == study.study.name), None)
    if run is None or any(describe_changes(run.manifest.study, study.model_dump(mode="json"))):
        return None
    code, published = Fingerprint.of({}, {}, 0), run.manifest.outputs.items()
    parts = [stage.parts for stage in run.manifest.stages if stage.parts]
    same = (
        all(each["code"] == code.code and each["libraries"] == code.libraries for each in parts)
        and run.manifest.inputs == describe_inputs(study)
        and run.warehouse.is_file()
        and all(
            (path := run.directory / name).is_file() and file_hash(path) == digest
            for name, digest in published
        )
    )
    return run if same else None


def _weigh(recorder: Recorder, folder: Path, workers: int | None) -> State:
    job = None
    with closing(recorder):
        try:
            recorder.take_inputs()
            # Only now the heavy imports, which an unchanged tick does without.
            from svyblend.flows.weighting import weigh
            from svyblend.parallel.workers import Workers
            from svyblend.tasks.job import Job

            with suppress(Exception):
                mend_records(private=False)
            with closing(job := Job(recorder, folder, Workers(workers), None)):
                weigh(job)
        except BaseException as error:
            failure = record_failure(recorder, (job and job.failure) or error)
            if interruption(error):
                raise
            return Failed(message=for_prefect(failure, recorder.run.id))
    return Completed(message=f"Run {recorder.run.id} is in {recorder.directory}")
