"""The rules that a table's definition implies, each as observed numbers that must lie in a range.

The flow hands them to Great Expectations; the Python call compares them itself.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from math import inf, isnan, nan
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from svyblend.core.tables import PROBABILITY, ROW_KEY, definition
from svyblend.core.tables.cells import MAX_ROWS_AS_TUPLES, Cells
from svyblend.core.tables.columns import LARGEST, ROUNDING, Column
from svyblend.core.tables.relations import Relation
from svyblend.core.tables.table import Table
from svyblend.errors import CheckError, Problem

MAX_NAMED_SUBJECTS = 6
_NUMPY_KINDS = {"text": "OU", "flag": "b", "integer": "iu", "number": "fiu"}

Observation = tuple[str, float]
"""A subject and a number that is never NaN: a column's least or greatest value, or a count of faults."""


class Rule(NamedTuple):
    table: str
    check: str
    promise: str
    observed: Sequence[Observation]
    low: float = 0
    high: float = 0

    def outside(self) -> list[Observation]:
        return [pair for pair in self.observed if not self.low <= pair[1] <= self.high]

    def subject(self, outside: Sequence[Observation]) -> str:
        """Those at fault, or all if none is."""
        names = list(dict.fromkeys(name for name, _ in outside or self.observed))
        more = len(names) - MAX_NAMED_SUBJECTS
        return ", ".join(names[:MAX_NAMED_SUBJECTS]) + (f" and {more:,} more" if more > 0 else "")

    def fault_count(self, outside: Sequence[Observation]) -> float:
        """NaN for a range, since a column's least or greatest value may be a respondent's."""
        return float(sum(value for _, value in outside)) if self.low == self.high else nan

    def message(self, outside: Sequence[Observation]) -> str:
        count = self.fault_count(outside)
        verdict = f" It fails {count:,.0f} times." if count > 1 else " It fails." if outside else ""
        return f"{self.subject(outside)} must {self.promise}.{verdict}"


def broken_invariant(table: str, message: str) -> Problem:
    hint = "An invariant cannot be waived. This is a fault in svyblend; please report it."
    return Problem("invariant-broken", f"In the table {table}, {message}", hint)


def require_invariants(names: Iterable[str], tables: Mapping[str, pd.DataFrame]) -> None:
    """Raise CheckError if any of the named tables breaks its definition."""
    judged = ((rule, rule.outside()) for rule in rules_for(names, tables))
    if problems := [broken_invariant(rule.table, rule.message(found)) for rule, found in judged if found]:
        raise CheckError(*problems)


def rules_for(names: Iterable[str], tables: Mapping[str, pd.DataFrame]) -> list[Rule]:
    """`tables` holds the named tables and all that came before. A method's own tables have no definition."""
    opened: dict[str, Cells] = {}
    rules: list[Rule] = []
    with np.errstate(all="ignore"):
        for name in names:
            if (table := definition(name)) and (table.columns or table.relations):
                rules += _rules(table, Cells.of(name, tables, opened))
    opened.clear()  # They refer to each other, and would keep a chunk of replicates in memory.
    return [rule for rule in rules if rule.observed]


def _rules(table: Table, cells: Cells) -> Iterator[Rule]:
    """Values are judged only where the columns are there, and of the right types."""
    present = [(name, abs(cells.names.count(name) - 1)) for name in table.columns]
    yield (rule := Rule(table.name, "columns", "be among its columns", present))
    if rule.outside():
        return
    columns = dict(table.columns)
    if table.more and table.more.column:
        columns |= dict.fromkeys(cells.more, table.more.column)
    mistyped = [(name, not _has_type(cells, name, column)) for name, column in columns.items()]
    yield (rule := Rule(table.name, "types", "be of the defined type", mistyped))
    if rule.outside():
        return
    yield from _value_rules(table.name, cells, columns)
    for relation in (*_shape(table), *table.relations):
        if all(name in cells.tables for name in relation.needs):
            yield Rule(
                table.name, relation.check, relation.promise, [(relation.subject, _faults(relation, cells))]
            )


def _has_type(cells: Cells, name: str, column: Column) -> bool:
    """pandas gives a column without values any type."""
    if column.kind == "any" or cells.stored(name).dtype.kind in _NUMPY_KINDS[column.kind]:
        return True
    return bool(cells.null(name).all())


def _value_rules(table: str, cells: Cells, columns: Mapping[str, Column]) -> Iterator[Rule]:
    missing: list[Observation] = []
    ends: dict[tuple[float, float], list[Observation]] = {}
    for name, column in columns.items():
        is_numeric = cells.stored(name).dtype.kind in "fiu" and len(cells) > 0
        least, greatest, nulls = _summary(cells[name]) if is_numeric else (nan, nan, None)
        if not column.nullable:
            missing.append((name, int(np.count_nonzero(cells.null(name))) if nulls is None else nulls))
        if column.values:
            unknown = len(cells.distinct_among(name) - {*column.values, None})
            yield Rule(table, "levels", f"be one of {', '.join(column.values)}", [(name, unknown)])
        if least <= greatest:
            ends.setdefault((column.low, column.high), []).extend([(name, least), (name, greatest)])
    yield Rule(table, "not_missing", "not be missing", missing)
    for (low, high), observed in ends.items():
        if (low, high) != (-inf, inf):
            yield Rule(table, "range", _range_promise(low, high), observed, low, high)


def _summary(values: np.ndarray) -> tuple[float, float, int]:
    """The least and greatest number, and the count of NaN. One NaN makes `min` NaN, which spares most a pass."""
    if not isnan(least := float(values.min())):
        return least, float(values.max()), 0
    return (
        float(np.fmin.reduce(values)),
        float(np.fmax.reduce(values)),
        int(np.count_nonzero(np.isnan(values))),
    )


@cache
def _range_promise(low: float, high: float) -> str:
    limits = ["finite"] if LARGEST in (-low, high) else []
    if low > -LARGEST:
        limits.append("positive" if 0 < low < ROUNDING else f"at least {round(low, 6) + 0:g}")
    if high < LARGEST:
        limits.append(f"at most {high:g}")
    return f"be {' and '.join(limits)}"


def _faults(relation: Relation, cells: Cells) -> float:
    """A relation that cannot be worked out is broken."""
    try:
        holds = np.asarray(relation.holds(cells), bool)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        return 1
    return holds.size - int(np.count_nonzero(holds))


def _shape(table: Table) -> Iterator[Relation]:
    """What the definition says of the table's rows and further columns."""
    if whose := table.respondents:
        promise = f"be those of {whose} respondents, in their order"
        yield Relation("aligned", "source, id", promise, lambda cells: _aligned(cells, whose))
    elif not table.may_be_empty:
        yield Relation("not_empty", "the table", "have rows", len)
    if table.key:
        yield Relation("unique", ", ".join(table.key), "be unique", lambda cells: _unique(cells, table.key))
    if table.more and (names := table.more.names):
        yield Relation("columns", "its columns", f"be {table.more.about}", lambda c: c.more == names(c))


def _aligned(cells: Cells, whose: str) -> bool:
    respondents = cells.table("respondents")
    count = np.count_nonzero(respondents.probability)
    rows: slice | np.ndarray
    if whose == "some":
        keys = [pd.MultiIndex.from_frame(each.frame[list(ROW_KEY)]) for each in (respondents, cells)]
        rows = np.flatnonzero(keys[0].isin(keys[1]))
    else:
        rows = slice(None) if whose == "all" else slice(count) if whose == PROBABILITY else slice(count, None)
    if not np.array_equal(cells.probability, respondents.probability[rows]):
        return False
    ids, theirs = (
        pa.table([each.stored("id")], ["id"])[0].cast(pa.large_string()) for each in (cells, respondents)
    )
    return ids.equals(theirs[rows] if isinstance(rows, slice) else theirs.take(rows))


def _unique(cells: Cells, key: tuple[str, ...]) -> bool:
    if len(cells) > MAX_ROWS_AS_TUPLES:
        return not cells.frame.duplicated(list(key)).any()
    return len(set(cells.rows(*key))) == len(cells)
