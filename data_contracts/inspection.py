"""The checks of one run, gathered as its stages finish."""

from collections import ChainMap
from collections.abc import Sequence
from math import nan
from typing import Any

import pandas as pd

from svyblend.core.stage import Outputs, Tables
from svyblend.core.tables import definition
from svyblend.core.tables.rules import Observation, Rule, broken_invariant, rules_for
from svyblend.data_contracts.suites import Validator
from svyblend.errors import CheckError, Problem
from svyblend.study.schema import Study
from svyblend.study.thresholds import MEASURE_TABLES, judge

Row = dict[str, Any]


class Inspection:
    def __init__(self, study: Study) -> None:
        self._study, self._validator = study, Validator()
        self._rows: dict[str, list[Row]] = {}
        """By table, so that a stage that is tried again replaces its rows."""
        self._chunk_rules: dict[tuple, Rule] = {}

    def inspect(self, made: Tables, tables: Tables) -> None:
        """Check the tables that a stage made. `tables` holds them and all that came before."""
        self._validate(rules_for(sorted(made), tables))
        for name in MEASURE_TABLES:
            if name in made and all(row["status"] == "passed" for row in self._rows[name]):
                self._rows[name] += judge(name, made[name], self._study.checks)

    def note_chunk(self, made: Outputs, tables: Tables) -> None:
        """Keep a chunk's observations, for `inspect_chunks` to judge with those of all the others."""
        for rule in rules_for(sorted(made), ChainMap(made, tables)):  # type: ignore[arg-type]
            family = known.name if (known := definition(rule.table)) else rule.table
            key = family, rule.check, rule.promise
            earlier = self._chunk_rules[key].observed if key in self._chunk_rules else []
            self._chunk_rules[key] = rule._replace(table=family, observed=sorted({*earlier, *rule.observed}))

    def inspect_chunks(self) -> None:
        self._validate(list(self._chunk_rules.values()))

    def _validate(self, rules: Sequence[Rule]) -> None:
        rows: dict[str, list[Row]] = {}
        for rule, outside in zip(rules, self._validator.outside(rules), strict=True):
            rows.setdefault(rule.table, []).append(_row(rule, outside))
        self._rows |= rows

    def rows(self) -> list[Row]:
        return [row for rows in self._rows.values() for row in rows]

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows())

    def enforce(self, *, thresholds: bool = True) -> None:
        failed = [row for row in self.rows() if row["status"] == "failed"]
        if problems := [_problem(row) for row in failed if thresholds or row["kind"] != "threshold"]:
            raise CheckError(*problems)


def _row(rule: Rule, outside: Sequence[Observation]) -> Row:
    known = definition(rule.table)
    return {
        "stage": known.stage if known else None,
        "table": rule.table,
        "check": rule.check,
        "kind": "weights" if "weights" in rule.table or rule.check == "margins" else "schema",
        "subject": rule.subject(outside),
        "status": "failed" if outside else "passed",
        "value": rule.fault_count(outside),
        "warn": nan,
        "stop": nan,
        "message": rule.message(outside),
    }


def _problem(row: Row) -> Problem:
    if row["kind"] == "threshold":
        hint = f'To go on regardless, put {row["check"]} = {{ waiver = "your reason" }} under [checks].'
        return Problem("threshold-crossed", row["message"], hint)
    return broken_invariant(row["table"], row["message"])
