"""Unfinished files hold respondents' data, so they must not outlast the process that was writing them."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

DRAFT_PREFIX = ".svyblend-draft-"
DETACHED: dict[str, Any] = {
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
}
"""For a child process that Ctrl-C must not reach, on any system."""

# However the parent ends, its end of the pipe closes.
_WATCHER = """
import os, shutil, sys
os.read(0, 1)
for path in sys.argv[1:]:
    shutil.rmtree(path, ignore_errors=True)
    if os.path.isfile(path):
        os.unlink(path)
"""


@contextmanager
def removed_if_killed(*paths: Path) -> Iterator[None]:
    """These files and folders go if this process dies inside the block, even by SIGKILL."""
    command = [sys.executable, "-I", "-S", "-c", _WATCHER, *(str(path.absolute()) for path in paths)]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, **DETACHED) as watcher:
        try:
            yield
        finally:
            watcher.kill()


@contextmanager
def draft_folder(parent: Path | None = None) -> Iterator[Path]:
    """A private folder, in `parent` or among the system's temporary files, that is gone afterwards."""
    parent = parent or Path(tempfile.gettempdir())
    remove_abandoned_drafts(parent)
    folder = Path(tempfile.mkdtemp(prefix=f"{DRAFT_PREFIX}{_machine()}-{os.getpid()}-", dir=parent))
    with removed_if_killed(folder):
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def remove_abandoned_drafts(parent: Path) -> None:
    """Those that a power cut left, or a kill that took the watcher too."""
    for path in parent.glob(f"{DRAFT_PREFIX}{_machine()}-*"):
        import psutil

        if (owner := re.search(rf"{_machine()}-(\d+)-", path.name)) and not psutil.pid_exists(int(owner[1])):
            shutil.rmtree(path, ignore_errors=True)


def _machine() -> str:
    return f"{zlib.crc32(socket.gethostname().encode()):08x}"
