"""A stage's rules as a Great Expectations suite.

An expectation costs about 4 ms however few rows it reads, and a run has some 300 rules. So the rules that
share a range share an expectation, and its unexpected rows say which of them are broken.
"""

from collections.abc import Sequence
from math import isfinite

import great_expectations as gx
import great_expectations.expectations as gxe
import pandas as pd
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)

from svyblend.core.tables.rules import Observation, Rule

_WITH_ROWS = {"result_format": "COMPLETE", "partial_unexpected_count": 0}


class Validator:
    """It has an ephemeral context of its own, and is not to be shared between threads."""

    def __init__(self) -> None:
        config = DataContextConfig(
            store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
            progress_bars=ProgressBarsConfig(globally=False),
            analytics_enabled=False,
        )
        context = gx.get_context(config, mode="ephemeral")
        asset = context.data_sources.add_pandas("svyblend").add_dataframe_asset("observations")
        self._batches = asset.add_batch_definition_whole_dataframe("whole")

    def outside(self, rules: Sequence[Rule]) -> list[list[Observation]]:
        """For each rule, the observations that break it."""
        found: list[list[Observation]] = [[] for _ in rules]
        if not rules:
            return found
        observations = [(place, each) for place, rule in enumerate(rules) for each in rule.observed]
        suite, frame = suite_for(rules)
        outcome = self._batches.get_batch({"dataframe": frame}).validate(suite, result_format=_WITH_ROWS)
        for result in outcome.results:
            # An error inside Great Expectations would otherwise look like an ordinary failure.
            errors = result.exception_info or {}
            if errors.get("raised_exception", bool(errors)):
                raise RuntimeError(f"An expectation could not be evaluated: {errors}")
            for row in result.result["unexpected_index_list"]:
                place, observation = observations[row]
                found[place].append(observation)
        return found


def suite_for(rules: Sequence[Rule]) -> tuple[gx.ExpectationSuite, pd.DataFrame]:
    """The suite and the frame that it reads: a row an observation, in the column of its range."""
    columns = {(rule.low, rule.high): f"from {rule.low!r} to {rule.high!r}" for rule in rules}
    frame = pd.DataFrame(
        [{columns[rule.low, rule.high]: value} for rule in rules for _, value in rule.observed], dtype=float
    )
    expectations = [
        gxe.ExpectColumnValuesToBeBetween(
            column=column,
            min_value=low if isfinite(low) else None,
            max_value=high if isfinite(high) else None,
        )
        for (low, high), column in columns.items()
    ]
    return gx.ExpectationSuite(name="svyblend", expectations=expectations), frame
