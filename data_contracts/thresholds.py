"""The thresholds suite: the statistician's warning and stopping levels."""

import great_expectations.expectations as gxe
import pandas as pd

from svyblend.data_contracts.validation import Row, Validator
from svyblend.study.thresholds import CheckSettings, verdict


def check_thresholds(
    validator: Validator, settings: CheckSettings, name: str, measures: pd.DataFrame
) -> list[Row]:
    limits = {measure: getattr(settings, measure) for measure in measures["measure"]}
    by_measure = pd.DataFrame({each: measures["value"].where(measures["measure"] == each) for each in limits})
    levels = {
        (measure, level): gxe.ExpectColumnValuesToBeBetween(column=measure, max_value=getattr(limit, level))
        for measure, limit in limits.items()
        for level in ("warn", "stop")
        if getattr(limit, level) is not False
    }
    results = validator.results(by_measure, list(levels.values()), with_rows=True) if levels else []
    above = {
        (level, row)
        for (_, level), result in zip(levels, results, strict=True)
        for row in result.result["unexpected_index_list"]
    }
    rows = []
    for row, measure, subject, value in measures[["measure", "subject", "value"]].itertuples():
        status = limits[measure].status(("warn", row) in above, ("stop", row) in above)
        rows.append(verdict(name, measure, subject, value, limits[measure], status))
    return rows
