"""Plain SQL on a run, without pandas."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import duckdb

from svyblend.errors import CheckError, InputError, Problem
from svyblend.warehouse.runs.finding import Run
from svyblend.warehouse.store.database import reading

_SEALED = "SET temp_directory = ''; SET enable_external_access = false; SET lock_configuration = true"


@dataclass(frozen=True)
class Answer:
    columns: list[str]
    rows: list[tuple]
    truncated: bool


def literal(text: object) -> str:
    """Text as an SQL constant. Bound parameters would make DuckDB import pandas."""
    return "'" + str(text).replace("'", "''") + "'"


def records(connection: duckdb.DuckDBPyConnection, query: str) -> list[dict[str, Any]]:
    names = [column[0] for column in connection.execute(query).description]
    return [dict(zip(names, row, strict=True)) for row in connection.fetchall()]


@contextmanager
def connected(run: Run) -> Iterator[duckdb.DuckDBPyConnection]:
    with ExitStack() as stack:
        try:
            connection = stack.enter_context(reading(run.warehouse))
        except duckdb.Error as error:
            hint = "Run the study again."
            problem = Problem("table-damaged", "It is missing or damaged.", hint, file=str(run.warehouse))
            raise CheckError(problem) from error
        yield connection


def run_query(run: Run, text: str, limit: int | None = None) -> Answer:
    """One query, which can change nothing and reach no other file and no network."""
    with connected(run) as connection:
        connection.execute(_SEALED)
        try:
            # A read-only connection would still COPY over its own file, so other statements are refused.
            kinds = [statement.type for statement in connection.extract_statements(text)]
            if kinds != [duckdb.StatementType.SELECT]:
                hint = "Give one SELECT, DESCRIBE, SUMMARIZE or SHOW statement."
                raise InputError(Problem("sql-refused", "A run can only be read, one query at a time.", hint))
            columns = [column[0] for column in connection.execute(text).description]
            rows = connection.fetchall() if limit is None else connection.fetchmany(limit + 1)
        except duckdb.Error as error:
            raise InputError(Problem("sql-failed", str(error), "SHOW TABLES lists the tables.")) from None
    return Answer(columns, rows[:limit], limit is not None and len(rows) > limit)
