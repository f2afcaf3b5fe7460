"""Serving a study on a cron schedule."""

import contextvars
import hashlib
import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, cast
from zoneinfo import ZoneInfo, available_timezones

from filelock import FileLock, Timeout

from svyblend.errors import InputError, Problem, raise_problems, suggest
from svyblend.flows.launch import unwinding_on_sigterm
from svyblend.flows.server.connection import Server, prefect_server
from svyblend.flows.server.private import prefect_home
from svyblend.warehouse.store.disk import permissions

if TYPE_CHECKING:
    from uuid import UUID

    from prefect.deployments.runner import RunnerDeployment

    from svyblend.flows.ticks import Keeper
    from svyblend.study.schema import Study

SCHEDULES = ".schedules"
"""A folder among the runs, with each served study's `Ticks`."""
SECONDS_BETWEEN_NOTES = 10


@dataclass(frozen=True)
class Service:
    study_file: Path
    cron: str
    timezone: str
    runs: Path
    workers: int | None
    shared: bool
    wait_hours: float
    catch_up: bool


def serve_study(
    service: Service,
    port: int | None,
    announce: Callable[[str, Server], None],
    tell_missed: Callable[[list[datetime]], None],
) -> None:
    """Until Ctrl-C or SIGTERM. `announce` is given the deployment's name once it exists."""
    with suppress(KeyboardInterrupt), unwinding_on_sigterm(), prefect_server(ui=True, port=port) as server:
        from prefect import serve

        from svyblend.flows.server.records import mend_records
        from svyblend.flows.ticks import Keeper, Ticks
        from svyblend.study.schema import load_study

        study = load_study(service.study_file)
        _refuse_bad_schedule(service.cron, service.timezone)
        with _sole_server(service) as memory:
            server.connect()
            mend_records(private=server.private is not None)
            before = Ticks.read(memory) or Ticks(service.cron, service.timezone)
            if not service.catch_up:
                before = replace(before, through=datetime.now(UTC).isoformat())
            ticks = replace(before, cron=service.cron, timezone=service.timezone)
            with permissions(service.shared):
                before.write(memory)
            # Two studies that start at once must not both find a name free.
            with FileLock(prefect_home() / "svyblend-deploy.lock"):
                deployment = _deployment(service, study.study.name, ticks.token)
                keeper = Keeper(
                    cast("UUID", deployment.apply()), ticks, memory, _waves(study, service.timezone)
                )
            announce(deployment.full_name, server)
            tell_missed(keeper.catch_up(before, datetime.now(UTC)))
            with _keeping(keeper, tell_missed):
                # A tick that overlaps another waits its turn.
                serve(deployment, limit=1, print_starting_message=False)


@contextmanager
def _sole_server(service: Service) -> Iterator[Path]:
    """The file of the study's `Ticks`, which no other `serve` may have meanwhile."""
    place = service.study_file.resolve()
    with suppress(ValueError):  # No path leads from one Windows drive to another.
        place = Path(os.path.relpath(place, service.runs.resolve()))
    memory = service.runs / SCHEDULES / f"{_short_hash(place.as_posix())}.json"
    lock = FileLock(memory.with_suffix(".lock"), blocking=False)
    try:
        with permissions(service.shared):
            memory.parent.mkdir(parents=True, exist_ok=True)
            lock.acquire()
    except Timeout:
        message, hint = "It is being served already.", "Stop the other `svyblend serve` first."
        raise InputError(Problem("study-served", message, hint, file=str(service.study_file))) from None
    try:
        yield memory
    finally:
        lock.release()


def _deployment(service: Service, study_name: str, token: str) -> "RunnerDeployment":
    """It has the study's name, with a suffix if another study's deployment has that already."""
    from prefect import get_client
    from prefect.exceptions import ObjectNotFound
    from prefect.schedules import Cron
    from prefect.types.entrypoint import EntrypointType

    from svyblend.flows.schedule import weigh_study

    study_file = str(service.study_file)
    name, mark = re.sub(r"[^\w-]+", "-", study_name), _short_hash(f"{service.study_file.resolve()} {token}")
    with get_client(sync_client=True) as client, suppress(ObjectNotFound):
        found = client.read_deployment_by_name(f"{weigh_study.name}/{name}")
        unmarked = not any(tag.startswith("study:") for tag in found.tags)  # Version 0.1.0 made it.
        if f"study:{mark}" not in found.tags and not (
            unmarked and found.parameters.get("study") == study_file
        ):
            name = f"{name}-{mark}"
    return weigh_study.to_deployment(  # type: ignore[return-value]  # It is awaitable only in async code.
        name,
        schedule=Cron(service.cron, timezone=service.timezone),
        parameters={
            "study": study_file,
            "runs": str(service.runs),
            "timezone": service.timezone,
            "workers": service.workers,
            "shared": service.shared,
            "wait_hours": service.wait_hours,
        },
        tags=[f"study:{mark}"],
        entrypoint_type=EntrypointType.MODULE_PATH,
    )


def _waves(study: "Study", timezone: str) -> Callable[[datetime], tuple[Path, ...]]:
    """The files that a tick reads."""
    from svyblend.readers.ingest import study_files
    from svyblend.warehouse.runs.inputs import on_date

    files_on = cache(lambda day: tuple(study_files(on_date(study, day)).values()))
    return lambda tick: files_on(tick.astimezone(ZoneInfo(timezone)).date())


@contextmanager
def _keeping(keeper: "Keeper", tell_missed: Callable[[list[datetime]], None]) -> Iterator[None]:
    stop = threading.Event()

    def keep() -> None:
        while not stop.wait(SECONDS_BETWEEN_NOTES):
            with suppress(Exception):  # While the server is away, no tick counts as done.
                tell_missed(keeper.note_progress())

    # Prefect's settings are context variables.
    threading.Thread(target=contextvars.copy_context().run, args=[keep], daemon=True).start()
    try:
        yield
    finally:
        stop.set()


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _refuse_bad_schedule(cron: str, timezone: str) -> None:
    from prefect.client.schemas.schedules import CronSchedule

    problems = []
    try:
        CronSchedule(cron=cron)
    except ValueError:
        hint = "Give five fields in quotes, such as '0 6 * * MON' for Mondays at six."
        problems.append(Problem("cron-invalid", f"{cron!r} is no cron expression.", hint))
    if timezone not in (zones := available_timezones()):
        problems.append(
            Problem("zone-unknown", f"There is no time zone {timezone!r}.", suggest(timezone, sorted(zones)))
        )
    raise_problems(problems)
