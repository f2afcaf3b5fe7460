"""Where replicates and simulation trials run. The choice changes no result."""

import os
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Literal, TypeVar

import joblib
from joblib.externals import loky

from svyblend.errors import InputError, Problem, SvyblendError, suggest
from svyblend.parallel.thread_limits import one_thread
from svyblend.parallel.worker_process import MAX_ATTEMPTS, ONE_THREAD, WORKERS_KEEP_DYING, follow_parent

Shared = TypeVar("Shared")
Prepared = TypeVar("Prepared")
Job = TypeVar("Job")
Done = TypeVar("Done")
Kind = Literal["threads", "processes", "dask"]

MAX_WORKERS = 256


@dataclass(frozen=True)
class Workers:
    """`count` workers, or one a core.

    Without a `kind`, replicates run on threads and trials on processes. Dask starts a cluster on loopback,
    unless `address` names a scheduler whose workers have the same version of svyblend.
    """

    count: int | None = None
    kind: Kind | None = None
    address: str | None = None

    def __post_init__(self) -> None:
        kinds = ("threads", "processes", "dask")
        if self.count is not None and not 1 <= self.count <= MAX_WORKERS:
            message, hint = f"There can be 1 to {MAX_WORKERS} workers.", "For more, use a Dask scheduler."
        elif self.kind not in (None, *kinds):
            message, hint = f"There are no workers of the kind {self.kind!r}.", suggest(str(self.kind), kinds)
        elif self.address and (self.count or self.kind not in (None, "dask")):
            message, hint = "A Dask scheduler brings its own workers.", "Give its address alone."
        else:
            return
        raise InputError(Problem("workers-invalid", message, hint))

    def preferring(self, kind: Kind) -> "Workers":
        """These workers, of this kind unless the user chose one or wants just one worker."""
        return self if self.kind or self.address or self.count == 1 else replace(self, kind=kind)

    def map(
        self,
        prepare: Callable[[Shared], Prepared],
        shared: Shared,
        work: Callable[[Prepared, Job], Done],
        jobs: Sequence[Job],
    ) -> Generator[tuple[Job, Done], None, None]:
        """Each job with `work(prepare(shared), job)`, in any order. A process calls `prepare` once.

        Only a few jobs run ahead of the caller. The job of a worker that dies is run again.
        """
        if not jobs:
            return
        count = min(self.count or joblib.cpu_count(), len(jobs))
        if self.address or self.kind == "dask":
            yield from _dask_map()(prepare, shared, work, jobs, count, self.address)
        elif self.kind == "processes":
            yield from _on_processes(prepare, shared, work, jobs, count)
        elif count > 1:
            yield from _on_threads(prepare(shared), work, jobs, count)
        else:
            prepared = prepare(shared)
            yield from ((job, work(prepared, job)) for job in jobs)


def _dask_map() -> Callable[..., Generator]:
    try:
        from svyblend.parallel.on_dask import on_dask
    except ModuleNotFoundError:
        raise InputError(
            Problem("dask-missing", "Dask is not installed.", "Install svyblend[dask].")
        ) from None
    return on_dask


def _on_threads(prepared: Any, work: Callable, jobs: Sequence, count: int) -> Generator:
    waiting, running = iter(jobs), dict[Future, Any]()
    with one_thread("blas"), ThreadPoolExecutor(count, initializer=one_thread, initargs=("openmp",)) as pool:
        finished: list[tuple[Any, Any]] = []
        while True:
            running |= {
                pool.submit(work, prepared, job): job for job in islice(waiting, count - len(running))
            }
            yield from finished
            if not running:
                return
            finished = [
                (running.pop(done), done.result()) for done in wait(running, None, FIRST_COMPLETED).done
            ]


_in_process: dict[str, Any] = {}


def _work_in_process(work: Callable, job: Any, setup: tuple[Callable, Any] | None) -> Any:
    if setup:
        _in_process["prepared"] = setup[0](setup[1])
    return work(_in_process["prepared"], job)


def _on_processes(prepare: Callable, shared: Any, work: Callable, jobs: Sequence, count: int) -> Generator:
    """A pool loses every job when one of its processes dies, so each process is a pool of its own."""
    waiting = deque((job, 1) for job in jobs)
    pools: list[Any] = []
    idle: list[Any] = []
    running: dict[Future, tuple[Any, Any, int]] = {}

    def start(job: Any, attempt: int) -> None:
        if fresh := not idle:
            pools.append(
                loky.ProcessPoolExecutor(
                    1, initializer=follow_parent, initargs=(os.getpid(),), env=ONE_THREAD
                )
            )
        pool = pools[-1] if fresh else idle.pop()
        try:
            future = pool.submit(_work_in_process, work, job, (prepare, shared) if fresh else None)
        except loky.BrokenProcessPool as error:
            (future := Future()).set_exception(error)
        running[future] = pool, job, attempt

    try:
        finished: list[tuple[Any, Any]] = []
        while True:
            while waiting and len(running) < count:
                start(*waiting.popleft())
            yield from finished
            if not running:
                return
            finished = []
            for future in wait(running, None, FIRST_COMPLETED).done:
                pool, job, attempt = running.pop(future)
                if not isinstance(future.exception(), loky.BrokenProcessPool):
                    idle.append(pool)
                    finished.append((job, future.result()))
                elif attempt < MAX_ATTEMPTS:
                    waiting.appendleft((job, attempt + 1))
                else:
                    raise SvyblendError(WORKERS_KEEP_DYING)
    finally:
        for pool in pools:
            pool.shutdown(kill_workers=True)
