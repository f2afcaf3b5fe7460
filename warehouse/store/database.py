"""Opening a warehouse file."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import duckdb

from svyblend.core.drafts import draft_folder

CATALOGUE = "svyblend.catalogue"
"""One row a table: its stage, hash and layout, and the format."""

_SETTINGS: dict = {
    # Analysts' older clients must be able to open the file.
    "storage_compatibility_version": "v1.0.0",
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def connect(path: Path, *, read_only: bool) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(path, read_only=read_only, config=_SETTINGS)
    connection.execute("SET enable_progress_bar = false")
    return connection


def limit_memory(connection: duckdb.DuckDBPyConnection, columns: int) -> None:
    """DuckDB would keep every block that it meets. It needs only a few for each column on each thread."""
    threads = min(os.cpu_count() or 1, 4)
    connection.execute(f"SET threads = {threads}; SET memory_limit = '{400 + 2 * threads * columns}MB'")


@contextmanager
def reading(path: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    """A read-only connection: to a private copy, if someone holds the file read-write."""
    with ExitStack() as stack:
        try:
            connection = connect(path, read_only=True)
        except (duckdb.IOException, duckdb.ConnectionException):
            # Each system words a busy file in its own way. A damaged one fails again as a copy.
            if not path.is_file():
                raise
            folder = stack.enter_context(draft_folder())
            for file in (path, path.with_name(f"{path.name}.wal")):
                if file.exists():
                    shutil.copyfile(file, folder / file.name)
            connection = connect(folder / path.name, read_only=True)
        yield stack.enter_context(connection)
