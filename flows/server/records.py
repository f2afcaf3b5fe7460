"""Keeping Prefect's records true when a process or the server dies before it can write them."""

import socket
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import psutil
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas import filters
from prefect.client.schemas.objects import FlowRun, StateType, TaskRun
from prefect.states import Completed, Crashed, Failed, State

from svyblend.errors import InputError
from svyblend.warehouse.runs.finding import Run, is_alive, open_run, readable_runs, runs_folder
from svyblend.warehouse.runs.manifest import Manifest

RUN_FLOW = "svyblend-run"
"""The flow of `run`, `resume` and `compare`. Its parameters are `run`, a folder, and `host`."""
SCHEDULED_FLOW = "svyblend"
"""The flow of deployments."""

_OPEN = [StateType.PENDING, StateType.RUNNING]
_ENDED = [StateType.COMPLETED, StateType.FAILED, StateType.CRASHED, StateType.CANCELLED]
_OURS = filters.FlowFilter(name=filters.FlowFilterName(like_="svyblend"))


def _flows_in(states: list[StateType], **more: Any) -> filters.FlowRunFilter:
    state = filters.FlowRunFilterState(type=filters.FlowRunFilterStateType(any_=states))
    return filters.FlowRunFilter(state=state, **more)


def _open_tasks(client: SyncPrefectClient, flows: filters.FlowRunFilter) -> list[TaskRun]:
    state = filters.TaskRunFilterState(type=filters.TaskRunFilterStateType(any_=_OPEN))
    return client.read_task_runs(
        flow_filter=_OURS, flow_run_filter=flows, task_run_filter=filters.TaskRunFilter(state=state)
    )


def await_task_records(since: datetime, seconds: float) -> None:
    """Until the flows that began after `since`, and have ended, show no task as running."""
    flows = _flows_in(_ENDED, start_time=filters.FlowRunFilterStartTime(after_=since))
    deadline = time.monotonic() + seconds
    with get_client(sync_client=True) as client:
        while _open_tasks(client, flows) and time.monotonic() < deadline:
            time.sleep(0.02)


def last_attempt(runs: Path, flow_run_id: str) -> Run | None:
    return next((run for run in readable_runs(runs) if run.manifest.flow_run_id == flow_run_id), None)


def mend_records(*, private: bool) -> None:
    """End each flow run of ours that Prefect has as running though its process is gone, and its tasks."""
    # Old records must never cost a new run.
    with suppress(Exception), get_client(sync_client=True) as client:
        mended = set()
        for flow_run in client.read_flow_runs(flow_filter=_OURS, flow_run_filter=_flows_in(_OPEN)):
            if state := _true_state(flow_run, private):
                client.set_flow_run_state(flow_run.id, state, force=True)
                mended.add(flow_run.id)
        for task_run in _open_tasks(client, _flows_in(_ENDED)):
            if task_run.flow_run_id in mended or _silent(client, task_run):
                state = Crashed(message="Its end was never reported.")
                client.set_task_run_state(task_run.id, state, force=True)


def _silent(client: SyncPrefectClient, task_run: TaskRun) -> bool:
    """The last task records of a flow that has only just ended in good order may still be on their way."""
    assert task_run.flow_run_id
    state = client.read_flow_run(task_run.flow_run_id).state
    return not state or state.is_crashed() or datetime.now(UTC) - state.timestamp > timedelta(minutes=1)


def _true_state(flow_run: FlowRun, private: bool) -> State | None:
    """None while the run is alive, or if it belongs to another machine or user."""
    parameters = flow_run.parameters
    if process := parameters.get("process"):  # A simulation, which has no manifest.
        gone = process[0] == socket.gethostname() and not psutil.pid_exists(process[1])
        return Crashed(message="Its process ended without a word.") if gone else None
    if flow_run.deployment_id and "study" in parameters:
        run = last_attempt(runs_folder(parameters.get("runs"), Path(parameters["study"])), str(flow_run.id))
        # A retry that has not yet made its own run must not be judged by the attempt before it.
        current = run and run.manifest.attempt == flow_run.run_count and run.manifest.status == "crashed"
        return (
            _state_of(run.manifest) if run and current and run.manifest.host == socket.gethostname() else None
        )
    if parameters.get("host") != socket.gethostname() or "run" not in parameters:
        return None
    directory = Path(parameters["run"])
    try:
        return None if is_alive(directory) else _state_of(open_run(directory).manifest)
    except InputError:
        return Crashed(message="Its folder is gone.") if private else None


def _state_of(manifest: Manifest) -> State | None:
    message = f"See `svyblend show {manifest.run_id}`."
    if manifest.status in ("crashed", "interrupted"):
        return Crashed(message=message)
    return {"running": None, "completed": Completed()}.get(manifest.status, Failed(message=message))
