"""The checks of one run, gathered as its stages finish."""

import pandas as pd

from svyblend.core.stage import Tables
from svyblend.data_contracts.schema import check_columns, check_values
from svyblend.data_contracts.thresholds import check_thresholds
from svyblend.data_contracts.validation import Row, Validator
from svyblend.data_contracts.weights import check_replicates, check_weights, replicate_ends
from svyblend.errors import CheckError, Problem
from svyblend.study.schema import Study
from svyblend.study.thresholds import MEASURE_TABLES


class Inspection:
    def __init__(self, study: Study) -> None:
        self._study, self._validator = study, Validator()
        self._rows: dict[str, list[Row]] = {}
        self._ends: list[float] = []

    def inspect(self, made: Tables, tables: Tables) -> None:
        """Check the tables that a stage made. `tables` holds them and all that came before."""
        study, validator = self._study, self._validator
        for name, frame in sorted(made.items()):
            self._rows[name] = check_columns(validator, study, name, frame)
        if any(row["status"] == "failed" for name in made for row in self._rows[name]):
            return
        for name, frame in made.items():
            self._rows[name] += check_values(validator, study, name, tables)
            self._rows[name] += check_weights(validator, name, tables)
            if name in MEASURE_TABLES:
                self._rows[name] += check_thresholds(validator, study.checks, name, frame)

    def note_chunk(self, made: Tables) -> None:
        """Note what `inspect_chunks` will judge for all the chunks at once."""
        self._ends += [end for frame in made.values() for end in replicate_ends(frame)]

    def inspect_chunks(self) -> None:
        self._rows["chunks"] = check_replicates(self._validator, self._ends)

    def rows(self) -> list[Row]:
        return [row for rows in self._rows.values() for row in rows]

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows())

    def enforce(self, *, thresholds: bool = True) -> None:
        failed = [row for row in self.rows() if row["status"] == "failed"]
        if problems := [_problem(row) for row in failed if thresholds or row["kind"] != "threshold"]:
            raise CheckError(*problems)


def _problem(row: Row) -> Problem:
    if row["kind"] == "threshold":
        hint = f'To go on regardless, put {row["check"]} = {{ waiver = "your reason" }} under [checks].'
        return Problem("threshold-crossed", row["message"], hint)
    hint = "An invariant cannot be waived. The table is kept in the run's warehouse; please report this."
    return Problem("invariant-broken", f"In the table {row['table']}, {row['message']}", hint)
