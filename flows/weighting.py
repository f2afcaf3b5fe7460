"""The weighting flow: one task a stage."""

import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from prefect import flow
from prefect.artifacts import create_markdown_artifact
from prefect.runtime import flow_run

from svyblend.errors import CheckError
from svyblend.flows.server.records import RUN_FLOW
from svyblend.flows.summary import run_summary
from svyblend.tasks.failures import record_failure
from svyblend.tasks.job import Job
from svyblend.tasks.publish import publish
from svyblend.tasks.stage import do_stage
from svyblend.tasks.steps import PUBLISH
from svyblend.tasks.task import run_task


def weigh(job: Job, server_answers: Callable[[], bool] = lambda: True) -> None:
    """The body of the flow. It needs the server only to be seen there, so it outlives the server."""
    try:
        for stage in job.stages:
            run_task(job, stage.name, partial(do_stage, job, stage))
        if job.trial:
            _end_trial(job)
        else:
            run_task(job, PUBLISH, partial(publish, job))
    except BaseException as error:
        with suppress(Exception):  # Whatever failed may fail again, and must not hide the first error.
            if isinstance(job.failure, CheckError):
                job.store_checks()
            job.close()
        job.failure = record_failure(job.recorder, job.failure or error)
        raise
    finally:
        with suppress(Exception):
            if server_answers():
                create_markdown_artifact(
                    run_summary(job.recorder.run, job.failure), description=f"Run {job.manifest.run_id}"
                )


def _end_trial(job: Job) -> None:
    job.store_checks()
    job.warehouse.checkpoint()
    job.close()
    job.manifest.status = "stopped" if job.manifest.check_counts.get("failed") else "completed"
    job.recorder.save()


def run_flow(job: Job, server_answers: Callable[[], bool]) -> None:
    """Prefect stores a flow's parameters, so they only say where the run is."""

    @flow(name=RUN_FLOW, flow_run_name=job.manifest.run_id, persist_result=False, log_prints=False, retries=0)
    def weighting(run: str, host: str) -> None:
        """Weight a study, from the command line."""
        job.manifest.flow_run_id = flow_run.get_id()
        weigh(job, server_answers)

    weighting(str(job.recorder.directory), socket.gethostname())
