"""A warehouse's tables, read-only and on demand."""

import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import duckdb
import pandas as pd
import pyarrow as pa

from svyblend.errors import CheckError, Problem
from svyblend.warehouse.store.database import CATALOGUE, limit_memory, quoted, reading
from svyblend.warehouse.store.formats import refuse_newer
from svyblend.warehouse.store.frames import from_arrow, table_hash


class DamagedTable(CheckError):
    """What is stored is not what was written."""


def read_table(connection: duckdb.DuckDBPyConnection, name: str) -> pd.DataFrame:
    [(text,)] = connection.execute(f"SELECT layout FROM {CATALOGUE} WHERE name = ?", [name]).fetchall()
    layout = json.loads(text)
    limit_memory(connection, len(layout["columns"]))
    return from_arrow(pa.table(connection.sql(f"FROM main.{quoted(name)}")), layout)


class StoredTables(Mapping[str, pd.DataFrame]):
    """Each look-up reads the table afresh, and raises DamagedTable unless it has its recorded hash.

    `hashes` names the tables; without it they are those in the file's own catalogue.
    """

    def __init__(self, path: Path, hashes: Mapping[str, str] | None = None) -> None:
        self.path = path
        self._open = ExitStack()
        self._connection: duckdb.DuckDBPyConnection | None = None
        if hashes is None:
            hashes = dict(self.connection.execute(f"SELECT name, sha256 FROM {CATALOGUE}").fetchall())
        self.hashes = dict(hashes)

    @property
    def connection(self) -> duckdb.DuckDBPyConnection:
        """For SQL. It is read-only."""
        if self._connection is None:
            try:
                connection = self._open.enter_context(reading(self.path))
                [(found,)] = connection.execute(f"SELECT max(format) FROM {CATALOGUE}").fetchall()
            except duckdb.Error as error:
                raise self._damaged("It is missing or damaged.") from error
            refuse_newer(found or 0, self.path)
            self._connection = connection
        return self._connection

    def __getitem__(self, name: str) -> pd.DataFrame:
        expected = self.hashes[name]
        try:
            frame = read_table(self.connection, name)
        except (duckdb.Error, pa.ArrowException, OSError, ValueError, TypeError, KeyError) as error:
            raise self._damaged(f"The table {name} cannot be read.") from error
        if table_hash(frame) != expected:
            raise self._damaged(f"The table {name} has changed since it was stored.")
        return frame

    def _damaged(self, message: str) -> DamagedTable:
        hint = "Run the study again; a damaged table is never reused."
        return DamagedTable(Problem("table-damaged", message, hint, file=str(self.path)))

    def __contains__(self, name: object) -> bool:
        return name in self.hashes

    def __iter__(self) -> Iterator[str]:
        return iter(self.hashes)

    def __len__(self) -> int:
        return len(self.hashes)

    def close(self) -> None:
        self._connection = None
        self._open.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
