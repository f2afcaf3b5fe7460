import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from svyblend.errors import InputError, Problem, SvyblendError
from svyblend.parallel.workers import Workers

IN_PROCESSES = [Workers(2, "processes"), Workers(2, "dask")]


def logged(folder):
    """A prepare and a work that log their calls. Closures, which workers need not import."""

    def prepare(shared):
        with (folder / "prepared").open("a") as log:
            print(os.getpid(), file=log)
        return shared

    def work(prepared, job):
        import joblib

        with (folder / "started").open("a") as log:
            print(job, file=log)
        if job == 0 and not (folder / "killed").exists():
            (folder / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(0.02)
        return prepared + job, joblib.cpu_count(), os.environ["OMP_NUM_THREADS"]

    return prepare, work


@pytest.mark.parametrize("workers", IN_PROCESSES, ids=lambda workers: workers.kind)
def test_a_killed_worker_costs_only_its_job(workers, tmp_path):
    prepare, work = logged(tmp_path)
    limit_before = os.environ.get("OMP_NUM_THREADS")
    done = dict(workers.map(prepare, 100, work, range(12)))
    assert done == {job: (100 + job, 1, "1") for job in range(12)}
    started = (tmp_path / "started").read_text().split()
    assert started.count("0") == 2
    # Dask may also lose a result that the dead worker had not yet handed over.
    assert len(started) <= (13 if workers.kind == "processes" else 15)
    prepared = (tmp_path / "prepared").read_text().split()
    assert len(prepared) == len(set(prepared)) <= 3
    assert not any(psutil.pid_exists(int(pid)) for pid in prepared)
    assert os.environ.get("OMP_NUM_THREADS") == limit_before


def test_a_job_that_kills_every_worker_stops_the_work():
    with pytest.raises(SvyblendError, match="died 3 times"):
        list(Workers(1, "processes").map(abs, 0, lambda *_: os.kill(os.getpid(), signal.SIGKILL), [1]))


@pytest.mark.parametrize("workers", [Workers(1), Workers(2), Workers(1, "processes")], ids=repr)
def test_an_error_reaches_the_caller_as_itself(workers):
    def work(prepared, job):
        raise InputError(Problem("bad", "It is bad."))

    with pytest.raises(InputError, match="It is bad"):
        list(workers.map(abs, 0, work, range(3)))


def test_threads_run_only_a_few_jobs_ahead_of_the_caller():
    started = []
    results = Workers(2).map(abs, 0, lambda _, job: started.append(job), range(100))
    next(results)
    results.close()
    assert 2 <= len(started) <= 4


@pytest.mark.parametrize("kind", ["processes", "dask"])
def test_workers_end_with_a_killed_parent(kind):
    script = (
        "import os, time; from svyblend.parallel.workers import Workers\n"
        "work = lambda _, job: time.sleep(job) or os.getpid()\n"
        f"for _, pid in Workers(1, {kind!r}).map(abs, 0, work, [0.5] * 200):\n"
        "    print(pid, flush=True)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    for _ in range(300):
        try:
            if worker.status() == psutil.STATUS_ZOMBIE:
                return
        except psutil.NoSuchProcess:
            return
        time.sleep(0.1)
    worker.kill()
    pytest.fail("The worker outlived its parent.")


@pytest.mark.parametrize(
    "keys", [{"count": 0}, {"kind": "thread"}, {"count": 2, "address": "tcp://127.0.0.1:1"}]
)
def test_bad_workers_are_refused(keys):
    with pytest.raises(InputError):
        Workers(**keys)


def test_a_scheduler_is_used_and_left_as_it_was():
    from distributed import LocalCluster

    keys = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=1, threads_per_worker=2, processes=False, protocol="tcp", **keys) as cluster:
        workers = Workers(address=cluster.scheduler_address)
        assert dict(workers.map(abs, -2, pow, range(5))) == {job: 2**job for job in range(5)}
        assert not [name for name in cluster.scheduler.worker_plugins if "svyblend" in name]
