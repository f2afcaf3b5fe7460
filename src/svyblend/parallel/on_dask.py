"""`Workers.map` on Dask, which is an optional extra."""

import logging
import os
import threading
import uuid
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import Any

import dask
from distributed import Client, KilledWorker, LocalCluster, Worker, WorkerPlugin, as_completed, get_worker

from svyblend.errors import InputError, Problem, SvyblendError
from svyblend.parallel.thread_limits import one_thread
from svyblend.parallel.worker_process import MAX_ATTEMPTS, ONE_THREAD, WORKERS_KEEP_DYING, follow_parent

LOOPBACK = "127.0.0.1"


class SharedData(WorkerPlugin):
    """The scheduler gives a plugin to each worker once, also to one that joins late or restarts."""

    def __init__(self, prepare: Callable, shared: Any, parent: int | None) -> None:
        self.prepare, self.shared, self.parent = prepare, shared, parent

    def setup(self, worker: Worker) -> None:
        self.lock, self.ready = threading.Lock(), list[Any]()
        self.limits = ExitStack()
        self.limits.enter_context(one_thread("blas"))
        if self.parent:
            follow_parent(self.parent)

    def teardown(self, worker: Worker) -> None:
        self.limits.close()

    def prepared(self) -> Any:
        # Not in `setup`, which would hold up the worker's event loop.
        with self.lock:
            if not self.ready:
                self.ready.append(self.prepare(self.shared))
        return self.ready[0]


def on_dask(
    prepare: Callable, shared: Any, work: Callable, jobs: Sequence, count: int, address: str | None
) -> Generator:
    name, waiting = f"svyblend-{uuid.uuid4().hex}", iter(jobs)
    with _client(count, address) as client:
        client.register_plugin(SharedData(prepare, shared, None if address else os.getpid()), name=name)
        running, finishing = dict[Any, Any](), as_completed(loop=client.loop)

        def top_up() -> None:
            room = 2 * max(1, sum(client.nthreads().values())) - len(running)
            for job in islice(waiting, max(0, room)):
                # In a closure, so that Dask does not search the job for tasks of its own.
                future = client.submit(_task(name, work, job), pure=False)
                running[future] = job
                finishing.add(future)

        try:
            top_up()
            for future in finishing:
                done, failure = future.result()
                if failure:
                    raise failure
                job = running.pop(future)
                top_up()
                yield job, done
        except KilledWorker:
            raise SvyblendError(WORKERS_KEEP_DYING) from None
        finally:
            if address and client.status == "running":
                client.unregister_worker_plugin(name)


def _task(name: str, work: Callable, job: Any) -> Callable[[], tuple[Any, Exception | None]]:
    def svyblend_chunk() -> tuple[Any, Exception | None]:
        plugin: Any = get_worker().plugins[name]
        try:
            prepared = plugin.prepared()
            with one_thread("openmp"):
                return work(prepared, job), None
        except SvyblendError as error:
            # Returned, not raised: Dask would log it with its examples, which are respondents' values.
            return None, error

    return svyblend_chunk


@contextmanager
def _client(count: int, address: str | None) -> Iterator[Client]:
    with ExitStack() as stack:
        if address:
            try:
                client = Client(address, timeout=10, set_as_default=False)
            except (OSError, ValueError):
                hint = "Start one with `dask scheduler`, and give its address as tcp://host:port."
                raise InputError(
                    Problem("dask-unreachable", f"No Dask scheduler answers at {address}.", hint)
                ) from None
        else:
            stack.enter_context(dask.config.set({"distributed.scheduler.allowed-failures": MAX_ATTEMPTS - 1}))
            stack.callback(_restore, {name: os.environ.get(name) for name in ONE_THREAD})
            cluster = LocalCluster(
                n_workers=count,
                threads_per_worker=1,
                host=LOOPBACK,
                dashboard_address=f"{LOOPBACK}:0",
                scheduler_kwargs={"dashboard": False},
                memory_limit=0,
                silence_logs=logging.CRITICAL,
                env=ONE_THREAD,
            )
            client = Client(stack.enter_context(cluster), set_as_default=False)
        yield stack.enter_context(client)


def _restore(environment: dict[str, str | None]) -> None:
    """Dask sets its workers' thread limits in this process's environment, and leaves them there."""
    for name, value in environment.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
