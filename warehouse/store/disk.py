"""Private files, whole files and their hashes."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4


@contextmanager
def permissions(shared: bool = False) -> Iterator[None]:
    """Files and folders made inside are their owner's alone, unless `shared` leaves that to the umask.

    The umask is the only way to reach the files that DuckDB makes for itself.
    """
    before = os.umask(0o077)
    if shared:
        os.umask(before)
    try:
        yield
    finally:
        os.umask(before)


def write_atomically(path: Path, text: str) -> None:
    """A reader sees the old file or the new one, whenever this process dies."""
    draft = path.with_name(f".{path.name}.{uuid4().hex[:8]}")
    try:
        with draft.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def file_hash(path: Path) -> str:
    """Never call this on a warehouse that this process has open: closing the file drops DuckDB's lock."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
