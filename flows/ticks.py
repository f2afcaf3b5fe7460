"""Making sure that every tick of a served schedule gets its run, though `serve` was down when it came."""

import asyncio
import json
from collections.abc import Callable, Hashable
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import UUID, uuid4

from prefect import get_client
from prefect.client.schemas import filters
from prefect.client.schemas.objects import FlowRun, StateType
from prefect.client.schemas.sorting import FlowRunSort
from prefect.server.schemas.schedules import CronSchedule
from prefect.states import Scheduled

from svyblend.warehouse.store.disk import write_atomically

MARGIN = timedelta(seconds=30)
"""Longer than Prefect takes to schedule a new deployment's runs, or a stopping runner to end one."""
_DONE = (StateType.COMPLETED, StateType.FAILED)
_PAGE = 200


@dataclass(frozen=True)
class Ticks:
    """What a study's folder remembers of its schedule. Prefect forgets the ticks of a paused one."""

    cron: str
    timezone: str
    through: str = field(default_factory=lambda: datetime.now(UTC).isoformat())
    """Every tick up to this time has had its run."""
    token: str = field(default_factory=lambda: uuid4().hex)
    """Tells this study from one at the same path on another machine."""

    @classmethod
    def read(cls, path: Path) -> "Ticks | None":
        try:
            return cls(**json.loads(path.read_bytes()))
        except FileNotFoundError:
            return None

    def write(self, path: Path) -> None:
        write_atomically(path, json.dumps(asdict(self)))

    def until(self, end: datetime) -> list[datetime]:
        """The ticks after `through`."""
        schedule, ticks = (
            CronSchedule(cron=self.cron, timezone=self.timezone),
            [datetime.fromisoformat(self.through)],
        )
        while more := [
            tick
            for tick in asyncio.run(schedule.get_dates(_PAGE, ticks[-1], end))
            if tick.timestamp() > ticks[-1].timestamp()
        ]:
            ticks += more
        return [tick.astimezone(UTC) for tick in ticks[1:]]


class Keeper:
    """Runs the ticks that a deployment has missed, and notes how far it has got."""

    def __init__(
        self, deployment: UUID, ticks: Ticks, path: Path, wave_of: Callable[[datetime], Hashable]
    ) -> None:
        self._deployment, self._ticks, self._path, self._wave_of = deployment, ticks, path, wave_of
        self._started = datetime.now(UTC)
        self._caught_up = False

    def catch_up(self, ticks: Ticks, end: datetime) -> list[datetime]:
        """Ask for a run for each wave that these ticks missed. Ticks that read the same files are one wave."""
        covered = {run.expected_start_time for run in self._runs(end) if self._counts(run)}
        last_ticks = {self._wave_of(tick): tick for tick in ticks.until(end)}
        missed = sorted(set(last_ticks.values()) - covered)
        with get_client(sync_client=True) as client:
            for tick in missed:
                client.create_flow_run_from_deployment(
                    self._deployment, state=Scheduled(scheduled_time=tick), tags=["missed"]
                )
        return missed

    def note_progress(self) -> list[datetime]:
        """Call it every few seconds. It returns any ticks that fell just as the schedule began, and were missed."""
        now, missed = datetime.now(UTC), list[datetime]()
        if not self._caught_up:
            if now < self._started + 2 * MARGIN:
                return missed
            missed = self.catch_up(
                replace(self._ticks, through=self._started.isoformat()), self._started + MARGIN
            )
            self._caught_up = True
        waiting = [
            run.expected_start_time
            for run in self._runs(now)
            if run.expected_start_time and self._counts(run) and not self._is_over(run, now)
        ]
        through = max(
            min([now - MARGIN, *waiting]) - timedelta(seconds=1), datetime.fromisoformat(self._ticks.through)
        )
        self._ticks = replace(self._ticks, through=through.isoformat())
        self._ticks.write(self._path)
        return missed

    def _counts(self, run: FlowRun) -> bool:
        """A run that an earlier `serve` left unfinished does not."""
        return bool(
            run.state
            and (run.state.type in (*_DONE, StateType.SCHEDULED) or run.state.timestamp > self._started)
        )

    @staticmethod
    def _is_over(run: FlowRun, now: datetime) -> bool:
        """One that was cancelled or crashed only just now may have been ended by `serve` as it stops."""
        state = run.state
        return bool(state and (state.type in _DONE or (state.is_final() and now - state.timestamp > MARGIN)))

    def _runs(self, end: datetime) -> list[FlowRun]:
        due = filters.FlowRunFilterExpectedStartTime(after_=self._ticks.through, before_=end)
        runs: list[FlowRun] = []
        with get_client(sync_client=True) as client:
            while page := client.read_flow_runs(
                deployment_filter=filters.DeploymentFilter(
                    id=filters.DeploymentFilterId(any_=[self._deployment])
                ),
                flow_run_filter=filters.FlowRunFilter(expected_start_time=due),
                sort=FlowRunSort.EXPECTED_START_TIME_ASC,
                limit=_PAGE,
                offset=len(runs),
            ):
                runs += page
        return runs
