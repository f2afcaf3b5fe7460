"""Ways to spoil a table, worked out from its definition."""

import numpy as np
import pandas as pd

from svyblend.core.tables.columns import LARGEST
from svyblend.stages.estimate.stage import Estimate


def with_cell(frame, column, value):
    values = frame[column].to_numpy(float if isinstance(value, float) else object, copy=True)
    values[-1] = value
    return frame.assign(**{column: values})


def _of_rows(frame, table):
    yield "emptied", frame.iloc[:0]
    yield "a row repeated", pd.concat([frame, frame.iloc[-1:]], ignore_index=True)
    if len(frame) > 1:
        yield "cut by half", frame.iloc[: len(frame) // 2]
        if table.respondents or "aligned" in [relation.check for relation in table.relations]:
            yield "reversed", frame.iloc[::-1].reset_index(drop=True)


def _of_columns(frame, table):
    columns = dict(table.columns)
    if table.more and table.more.column:
        columns |= dict.fromkeys([name for name in frame if name not in columns][-1:], table.more.column)
    for name, column in columns.items():
        label = name if name in table.columns else "the last column"
        yield f"{label} dropped", frame.drop(columns=name)
        yield f"{label} retyped", frame.assign(**{name: 1.5 if column.kind in ("text", "flag") else "secret"})
        if not column.nullable:
            yield f"{label} null", with_cell(frame, name, np.nan if column.kind == "number" else None)
        if column.values:
            yield f"{label} unknown", with_cell(frame, name, "secret")
        for side, end in ((-1, column.low), (1, column.high)):
            if column.kind in ("integer", "number") and np.isfinite(end):
                beyond = side * np.inf if abs(end) == LARGEST else end + side * 0.01
                yield f"{label} at {beyond:g}", with_cell(frame, name, float(beyond))


def corruptions(frame, table):
    return dict([*_of_rows(frame, table), *_of_columns(frame, table)])


def overstate_an_estimate():
    """Called in the command's process, before it starts."""
    compute = Estimate.compute

    def spoilt(self, tables):
        outputs = compute(self, tables)
        outputs["estimates"].loc[0, ["estimate", "se"]] = 7, -1
        return outputs

    Estimate.compute = spoilt
