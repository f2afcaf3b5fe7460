"""Running expectations on a frame, and their results as rows of the table `checks`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import great_expectations as gx
import pandas as pd
from great_expectations.core import ExpectationValidationResult
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from great_expectations.expectations import Expectation

from svyblend.core.tables import definition

Row = dict[str, Any]


@dataclass(frozen=True)
class Invariant:
    check: str
    kind: Literal["schema", "weights"]
    subject: str
    promise: str
    """What must hold, such as `be finite and not negative`."""
    expectation: Expectation


class Validator:
    """It has an ephemeral context of its own, and is not to be shared between threads."""

    def __init__(self) -> None:
        config = DataContextConfig(
            store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
            progress_bars=ProgressBarsConfig(globally=False),
            analytics_enabled=False,
        )
        context = gx.get_context(config, mode="ephemeral")
        asset = context.data_sources.add_pandas("svyblend").add_dataframe_asset("tables")
        self._batches = asset.add_batch_definition_whole_dataframe("whole")

    def results(
        self, frame: pd.DataFrame, expectations: Sequence[Expectation], *, with_rows: bool = False
    ) -> list[ExpectationValidationResult]:
        """In the expectations' order. They hold no cell's value, unless `with_rows` asks for the failing rows."""
        for place, expectation in enumerate(expectations):
            expectation.meta = {"place": place}
        suite = gx.ExpectationSuite(name="svyblend", expectations=list(expectations))
        detail = {"result_format": "COMPLETE" if with_rows else "BASIC", "partial_unexpected_count": 0}
        outcome = self._batches.get_batch({"dataframe": frame}).validate(suite, result_format=detail)
        results = sorted(outcome.results, key=lambda result: result["expectation_config"].meta["place"])
        for expectation, result in zip(expectations, results, strict=True):
            # An error inside Great Expectations would otherwise look like an ordinary failure.
            errors = result.exception_info or {}
            if errors.get("raised_exception", bool(errors)):
                raise RuntimeError(f"{type(expectation).__name__} could not be evaluated: {errors}")
        return results

    def rows(self, table: str, frame: pd.DataFrame, invariants: Sequence[Invariant]) -> list[Row]:
        """Give only the columns that are needed, for Great Expectations hashes the whole frame."""
        if not invariants:
            return []
        known, rows = definition(table), []
        results = self.results(frame, [each.expectation for each in invariants])
        for invariant, result in zip(invariants, results, strict=True):
            count = result.result.get("unexpected_count")
            found = "" if result.success else f" It fails in {count:,} rows." if count else " It fails."
            rows.append(
                {
                    "stage": known.stage if known else None,
                    "table": table,
                    "check": invariant.check,
                    "kind": invariant.kind,
                    "subject": invariant.subject,
                    "status": "passed" if result.success else "failed",
                    "value": math.nan if count is None else float(count),
                    "warn": math.nan,
                    "stop": math.nan,
                    "message": f"{invariant.subject} must {invariant.promise}.{found}",
                }
            )
        return rows
