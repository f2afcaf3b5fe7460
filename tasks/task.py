"""The Prefect task that runs any stage, and the screen between a run's errors and Prefect."""

from collections.abc import Callable
from typing import Any

from prefect import get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.states import State

from svyblend.readers.ingest import with_file_names
from svyblend.tasks.failures import Transient, explain, for_prefect
from svyblend.tasks.job import Job


class RunFailed(Exception):
    """All that Prefect learns of a failure, for it stores an exception's text."""


class WorthRetrying(RunFailed):
    pass


def _worth_retrying(_task: Any, _task_run: Any, state: State) -> bool:
    return isinstance(state.result(raise_on_failure=False), WorthRetrying)


# Prefect's own cache ignores the code that a task calls, so fingerprints decide instead.
@task(
    cache_policy=NO_CACHE,
    persist_result=False,
    log_prints=False,
    retries=2,
    retry_delay_seconds=[1, 10],
    retry_condition_fn=_worth_retrying,
)
def _stage_task(job: Job, name: str, work: Callable[[], None]) -> None:
    job.failure = None
    try:
        work()
    except Exception as error:
        job.failure = failure = explain(error, job.recorder.directory)
        failure.problems = tuple(with_file_names(failure.problems, job.study))
    else:
        record = job.manifest.stages[-1]
        reasons = ", ".join(dict.fromkeys(reason["name"] for reason in record.reasons))
        why = f"from run {record.origin}" if record.status == "reused" else reasons or "always"
        get_run_logger().info("%s: %s (%s)", name, record.status, why)
        return
    # Raised out here, so that it has no tie to the original.
    raise (WorthRetrying if isinstance(failure, Transient) else RunFailed)(
        for_prefect(failure, job.manifest.run_id)
    )


def run_task(job: Job, name: str, work: Callable[[], None]) -> None:
    _stage_task.with_options(name=name, task_run_name=name)(job, name, work)
