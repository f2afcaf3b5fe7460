"""Running one process, and measuring its time and memory."""

import os
import re
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

import psutil

from benchmarks.results import Cost

SECONDS_BETWEEN_SAMPLES = 0.05
SAMPLES_BETWEEN_SEARCHES = 10
"""Finding descendants reads every process on the machine, which would take time from the job."""


class Failed(Exception):
    pass


class Watcher(threading.Thread):
    """Samples a process tree's memory, and kills the tree when its time is up."""

    def __init__(self, pid: int, timeout: float) -> None:
        super().__init__(daemon=True)
        self.process, self.deadline = psutil.Process(pid), time.monotonic() + timeout
        self.main = self.tree = 0
        self.timed_out = False
        self.finished = threading.Event()

    def run(self) -> None:
        samples, descendants = 0, []
        with suppress(psutil.NoSuchProcess):
            while not self.finished.wait(SECONDS_BETWEEN_SAMPLES):
                if samples % SAMPLES_BETWEEN_SEARCHES == 0:
                    descendants = self.process.children(recursive=True)
                samples += 1
                own, others = _resident(self.process), sum(map(_resident, descendants))
                if (peak := max(own, self._high_water_mark())) > self.main:
                    own = self.main = peak
                self.tree = max(self.tree, own + others)
                if time.monotonic() > self.deadline:
                    self.timed_out = True
                    self.kill()

    def kill(self) -> None:
        with suppress(psutil.NoSuchProcess):
            for process in [self.process, *self.process.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()

    def _high_water_mark(self) -> int:
        """Linux keeps the peaks that fall between samples."""
        with suppress(OSError):
            if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text()):
                return int(found[1]) * 1024
        return 0


def _resident(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.NoSuchProcess:
        return 0


def measure(
    command: Sequence[object],
    folder: Path,
    environment: Mapping[str, str],
    timeout: float,
    *,
    until_output: bool = False,
) -> tuple[Cost, str]:
    """The cost and the standard output. With `until_output`, a service is stopped at its first line."""
    with TemporaryFile("w+", errors="replace") as errors:
        before, start = os.times(), time.perf_counter()
        with subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
        ) as process:
            assert process.stdout
            (watcher := Watcher(process.pid, timeout)).start()
            try:
                printed = process.stdout.readline() if until_output else process.communicate()[0]
                seconds = time.perf_counter() - start
                if until_output:
                    process.terminate()
                    process.communicate()
            finally:
                watcher.finished.set()
                watcher.kill()
        watcher.join()
        if watcher.timed_out:
            raise Failed(f"Killed after {timeout:g} s, at {watcher.tree / 1e6:,.0f} MB.")
        if process.returncode and not (until_output and printed):
            errors.seek(0)
            raise Failed(f"Exit status {process.returncode}: {errors.read().strip()[-1200:]}")
    cpu_seconds = sum(os.times()[2:4]) - sum(before[2:4])
    return Cost(seconds, cpu_seconds, watcher.main, watcher.tree), printed
