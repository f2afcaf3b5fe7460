"""The schema suite: columns, kinds, levels, unique ids and missing values."""

from collections.abc import Iterator

import great_expectations.expectations as gxe
import pandas as pd

from svyblend.core.stage import Tables
from svyblend.core.tables import NONPROBABILITY, PROBABILITY, ROW_KEY, definition
from svyblend.data_contracts.validation import Invariant, Row, Validator
from svyblend.study.schema import Study

LARGEST = 1e308
"""Without an upper bound, infinity counts as between."""


def check_columns(validator: Validator, study: Study, name: str, frame: pd.DataFrame) -> list[Row]:
    known = definition(name)
    columns = [*(known.columns if known else ()), *_declared(study, name)]
    if not columns:
        return []
    expectation = gxe.ExpectTableColumnsToMatchSet(column_set=list(dict.fromkeys(columns)), exact_match=False)
    invariant = Invariant("columns", "schema", name, "have its defined columns", expectation)
    return validator.rows(name, frame.iloc[:0], [invariant])


def check_values(validator: Validator, study: Study, name: str, tables: Tables) -> list[Row]:
    if name == "respondents":
        return validator.rows(name, tables[name][list(ROW_KEY)], list(_keys()))
    if declared := _declared(study, name):
        invariants = _variables(declared, tables[f"{name.removesuffix('s')}_levels"])
        return validator.rows(name, tables[name][list(declared)], list(invariants))
    return []


def _declared(study: Study, table: str) -> dict:
    return {"covariates": study.covariates, "outcomes": study.outcomes}.get(table, {})


def _keys() -> Iterator[Invariant]:
    unique = gxe.ExpectCompoundColumnsToBeUnique(column_list=list(ROW_KEY))
    yield Invariant("unique_ids", "schema", "id", "be unique within each sample", unique)
    yield Invariant(
        "not_missing", "schema", "id", "not be missing", gxe.ExpectColumnValuesToNotBeNull(column="id")
    )
    both = gxe.ExpectColumnDistinctValuesToEqualSet(column="source", value_set=[PROBABILITY, NONPROBABILITY])
    yield Invariant("both_samples", "schema", "source", "hold both samples and nothing else", both)


def _variables(declared: dict, dictionary: pd.DataFrame) -> Iterator[Invariant]:
    levels: dict[str, list[str]] = {}
    for variable, level in zip(dictionary["variable"].tolist(), dictionary["level"].tolist(), strict=True):
        levels.setdefault(variable, []).append(level)
    for name, kind in declared.items():
        if kind == "numeric":
            numbers = gxe.ExpectColumnValuesToBeBetween(column=name, min_value=-LARGEST, max_value=LARGEST)
            yield Invariant("kind", "schema", name, "hold finite numbers", numbers)
        else:
            known = gxe.ExpectColumnValuesToBeInSet(column=name, value_set=levels.get(name, []))
            yield Invariant("levels", "schema", name, "hold its recorded levels only", known)
