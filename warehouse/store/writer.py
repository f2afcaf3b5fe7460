"""Writing a warehouse: one transaction for each stage or chunk."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import duckdb
import pandas as pd

from svyblend.warehouse.store.database import CATALOGUE, connect, limit_memory, quoted
from svyblend.warehouse.store.formats import FORMAT
from svyblend.warehouse.store.frames import layout_of, sql_names, table_hash, to_arrow
from svyblend.warehouse.store.reader import read_table


class Warehouse:
    """A new warehouse file, open for writing."""

    def __init__(self, path: Path) -> None:
        self._connection = connect(path, read_only=False)
        # These save little on weights and ids, and double the time to read them.
        self._connection.execute("SET disabled_compression_methods = 'alp,alprd,chimp,patas,fsst'")
        with self._transaction():
            self._connection.execute(
                f"CREATE SCHEMA IF NOT EXISTS svyblend; CREATE TABLE IF NOT EXISTS {CATALOGUE} "
                "(name VARCHAR, stage VARCHAR, sha256 VARCHAR, layout VARCHAR, format INTEGER)"
            )

    def write(self, stage: str, tables: Mapping[str, pd.DataFrame]) -> dict[str, str]:
        """Store all of these tables or none, and give their hashes."""
        hashes = {name: table_hash(frame) for name, frame in tables.items()}
        layouts = [json.dumps(layout_of(frame)) for frame in tables.values()]
        limit_memory(self._connection, sum(len(frame.columns) for frame in tables.values()))
        with self._transaction():
            for name, frame in tables.items():
                self._create(name, frame)
            self._connection.execute(f"DELETE FROM {CATALOGUE} WHERE list_contains(?, name)", [list(tables)])
            self._connection.execute(
                f"INSERT INTO {CATALOGUE} SELECT unnest(?), ?, unnest(?), unnest(?), ?",
                [list(tables), stage, list(hashes.values()), layouts, FORMAT],
            )
        return hashes

    def _create(self, name: str, frame: pd.DataFrame) -> None:
        columns = ", ".join(f"c{index} AS {quoted(each)}" for index, each in enumerate(sql_names(frame)))
        self._connection.register("_incoming", to_arrow(frame))
        self._connection.execute(f"CREATE OR REPLACE TABLE {quoted(name)} AS SELECT {columns} FROM _incoming")
        self._connection.unregister("_incoming")

    def read(self, name: str) -> pd.DataFrame:
        with self._connection.cursor() as cursor:
            return read_table(cursor, name)

    def join_chunks(self, view: str, chunks: Sequence[str], key: Sequence[str]) -> None:
        """A view of chunks side by side. They have the same rows in the same order."""
        columns = [f"{quoted(chunks[0])}.*"]
        columns += [f"{quoted(chunk)}.* EXCLUDE ({', '.join(map(quoted, key))})" for chunk in chunks[1:]]
        source = " POSITIONAL JOIN ".join(map(quoted, chunks))
        self._connection.execute(
            f"CREATE OR REPLACE VIEW {quoted(view)} AS SELECT {', '.join(columns)} FROM {source}"
        )

    def checkpoint(self) -> None:
        """Closing does this too, but says nothing if it fails."""
        self._connection.execute("CHECKPOINT")

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._connection.begin()
        try:
            yield
            self._connection.commit()
        except BaseException:
            with suppress(duckdb.Error):  # After a failed commit there is nothing to roll back.
                self._connection.rollback()
            raise

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
