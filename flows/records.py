"""Keeping Prefect's records true when a process or the server dies before it can write them."""

import socket
from pathlib import Path

import psutil
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas import filters
from prefect.client.schemas.objects import FlowRun, StateType, TaskRun
from prefect.states import Completed, Crashed, Failed, State

from svyblend.errors import InputError
from svyblend.warehouse.manifest import Manifest
from svyblend.warehouse.runs import Run, is_alive, open_run, readable_runs, runs_folder

RUN_FLOW = "svyblend-run"
"""The flow of `run`, `resume` and `compare`. Its parameters are `run`, a folder, and `host`."""
SCHEDULED_FLOW = "svyblend"
"""The flow of deployments."""

_OPEN = [StateType.PENDING, StateType.RUNNING]
_ENDED = [StateType.COMPLETED, StateType.FAILED, StateType.CRASHED, StateType.CANCELLED]


def _flows_in(states: list[StateType]) -> filters.FlowRunFilter:
    return filters.FlowRunFilter(
        state=filters.FlowRunFilterState(type=filters.FlowRunFilterStateType(any_=states))
    )


def _our_flows() -> filters.FlowFilter:
    return filters.FlowFilter(name=filters.FlowFilterName(like_="svyblend"))


def _open_tasks(client: SyncPrefectClient) -> list[TaskRun]:
    state = filters.TaskRunFilterState(type=filters.TaskRunFilterStateType(any_=_OPEN))
    return client.read_task_runs(
        flow_filter=_our_flows(),
        flow_run_filter=_flows_in(_ENDED),
        task_run_filter=filters.TaskRunFilter(state=state),
    )


def open_tasks_of_ended_flows() -> list[TaskRun]:
    with get_client(sync_client=True) as client:
        return _open_tasks(client)


def last_attempt(runs: Path, flow_run_id: str) -> Run | None:
    return next((run for run in readable_runs(runs) if run.manifest.flow_run_id == flow_run_id), None)


def mend_records(*, private: bool) -> None:
    """End each flow run of ours that Prefect has as running though its process is gone, and its tasks."""
    with get_client(sync_client=True) as client:
        for flow_run in client.read_flow_runs(flow_filter=_our_flows(), flow_run_filter=_flows_in(_OPEN)):
            if state := _true_state(flow_run, private):
                client.set_flow_run_state(flow_run.id, state, force=True)
        for task_run in _open_tasks(client):
            client.set_task_run_state(task_run.id, Crashed(message="Its end was never reported."), force=True)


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
