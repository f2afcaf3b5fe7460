"""Waiting for a wave's files."""

import time
from collections.abc import Callable, Collection
from datetime import datetime
from pathlib import Path

WAIT_HOURS = 12.0
SECONDS_BETWEEN_LOOKS = 2
QUIET_SECONDS = 10
"""A file that has changed more recently may still be arriving."""


def wait_for_files(files: Collection[Path], deadline: datetime, tell: Callable[[str], None]) -> None:
    """Until all are there and at rest, or until the deadline. The run then refuses any that is missing."""
    told: list[str] = []
    while (
        late := [path.name for path in files if not _has_arrived(path)]
    ) and time.time() < deadline.timestamp():
        if late != told:
            tell(f"Waiting until {deadline:%Y-%m-%d %H:%M %Z} for {', '.join(told := late)}.")
        time.sleep(SECONDS_BETWEEN_LOOKS)


def _has_arrived(path: Path) -> bool:
    try:
        status = path.stat()
    except OSError:
        return False
    return status.st_size > 0 and abs(time.time() - status.st_mtime) > QUIET_SECONDS
