"""The reference file: the population's rows, read by the study's rules and collapsed into cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from svyblend.analysis.conditions import Condition
from svyblend.analysis.operands import Operand
from svyblend.core.stage import Tables
from svyblend.core.tables import REFERENCE
from svyblend.errors import InputError
from svyblend.methods.arrays import Floats, Ints
from svyblend.methods.cell_tables import collapse, is_table_of_cells
from svyblend.readers.cells import TOTAL_ROWS, cell_text, match_key
from svyblend.stages.validate.coding import Source
from svyblend.stages.validate.numeric import read_numbers
from svyblend.stages.validate.sample import RawSample, distinct, missing_codes
from svyblend.stages.validate.targets import TargetMargin
from svyblend.stages.validate.variables import Column, Variables
from svyblend.study.data import ReferenceColumns, SampleColumns

MAX_MISSING_SHARE = 0.1
"""More than this suggests rows outside the population, such as children with no education."""
ROWS_TO_JUDGE_BY = 20_000


class ReferenceFile(RawSample):
    """Its rows need no ids and no order, as only their cells are kept."""

    def _order_by_id(self) -> None:
        pass

    def keep(self, kept: np.ndarray) -> None:
        self.rows = self.rows[kept]

    def operand(self, name: str) -> Operand:
        if (place := self.require(name, "column of the condition")) is None:
            return Operand.of_numbers(np.full(len(self.frame), np.nan))
        missing = self.declared_missing(place) | missing_codes(self.settings.missing)
        return Operand.of_column(self.column(place), self.labels(place), missing, self.codebook.notation)


@dataclass(frozen=True)
class ReferenceCells:
    of_row: Ints
    examples: Ints
    """One row of each cell."""
    totals: Floats


class Reference:
    """Its variables are read beside the samples', so they share labels, recodes, levels and guards."""

    def __init__(self, tables: Tables, settings: ReferenceColumns, variables: Variables) -> None:
        self.settings, self.findings = settings, variables.findings
        columns = SampleColumns(**settings.model_dump(include={"rename", "missing", "decimal"}))
        self.file = ReferenceFile(REFERENCE, tables, columns, self.findings)
        if settings.where and len(self.file):
            self._filter(settings.where)
        self.weights = self._weights()
        self.variables = Variables([*variables.samples, self.file], variables.settings, variables.seed)

    @property
    def population(self) -> float | None:
        """None where the weights only say how the rows compare, as when they average 1."""
        total = float(self.weights.sum())
        return None if len(self.weights) / 2 < total < len(self.weights) * 2 else total

    def has(self, name: str) -> bool:
        return self.variables.place(name, self.file) is not None

    def column(self, name: str, role: str, *, levelled: bool = False) -> Column:
        """Its last part is the reference's. It has the levels of the samples and of the reference."""
        if not self.has(name):
            self.file.require(name, role)
        column = self.variables.answered(name, levelled)
        if self.has(name) and column.sound and not column.asked(-1):
            self.findings.problem("column-empty", "It is empty.", "Check its missing codes.", REFERENCE, name)
        return column

    def cells(self, columns: Sequence[Column]) -> ReferenceCells:
        of_row, examples = collapse([column.parts[-1] for column in columns], len(self.weights))
        # Added from least to greatest, the weights give the same totals in any order of rows.
        order = slice(None) if (self.weights == self.weights.round()).all() else np.argsort(self.weights)
        totals = np.bincount(of_row[order], self.weights[order]).astype(np.float64)
        return ReferenceCells(of_row, examples, totals)

    def margin(
        self, name: str, columns: Sequence[Column], cells: ReferenceCells, keep_share: bool
    ) -> tuple[TargetMargin, list[str | None], Ints]:
        """The margin's totals, the name of each combination of levels, and each cell's combination."""
        codes = [column.parts[-1][cells.examples] for column in columns]
        combination, examples = collapse(codes, len(cells.totals))
        totals = np.bincount(combination, cells.totals)
        names = [
            None
            if any(part[cell] < 0 for part in codes)
            else ":".join(column.levels[part[cell]] for column, part in zip(columns, codes, strict=True))
            for cell in examples
        ]
        values = {level: Decimal(float(total)) for level, total in zip(names, totals, strict=True) if level}
        margin = TargetMargin(name, values, file=REFERENCE)
        lacking = np.array([level is None for level in names])[combination]
        rows = lacking[cells.of_row].sum() if lacking.any() else 0
        self.findings.change(REFERENCE, name, "keep-share", "rows that lack the raking variable", rows)
        if (share := cells.totals[lacking].sum() / cells.totals.sum()) > (
            1 if keep_share else MAX_MISSING_SHARE
        ):
            message = f"The raking variable is missing for {share:.0%} of the reference."
            hint = 'Keep to the population with [reference] where, or set [rake] missing = "keep-share".'
            self.findings.problem("margin-missing", message, hint, REFERENCE, name, rows)
        return margin, names, combination

    def is_sampled(self, used: Sequence[Column]) -> bool:
        settings, file = self.settings, self.file
        if settings.sampled is not None:
            return settings.sampled
        if settings.weight is None or settings.psu or settings.strata or settings.replicate_weights:
            return True
        rows, first = file.rows[:ROWS_TO_JUDGE_BY], [file.find(column.name) for column in used]
        places = set(range(len(file.names))) - {file.find(settings.weight)}
        ordered = sorted(places, key=lambda place: (place not in first, place))
        return not is_table_of_cells([distinct(file.column(place).iloc[rows]).codes for place in ordered])

    def _filter(self, where: str) -> None:
        before = len(self.findings.problems)
        try:
            kept = Condition(where, place="study").holds(self.file.operand)
        except InputError as error:
            self.findings.add(error.problems)
            return
        if kept.any():
            self.findings.change(REFERENCE, "where", "drop", where, (~kept).sum())
            self.file.keep(kept)
        elif len(self.findings.problems) == before:
            self.findings.problem(
                "no-rows", "No row meets the condition.", "Check [reference] where.", REFERENCE
            )

    def _weights(self) -> Floats:
        name, file = self.settings.weight, self.file
        if name is None or (place := file.require(name, "weight column")) is None:
            self._drop(_empty_rows(file, np.ones(len(file), bool)), "empty rows")
            return np.ones(len(file))
        source = Source(name, file, place, missing=file.declared_missing(place))
        weights = read_numbers(source)
        if len(weights) > 2 and abs(weights[-1] / (np.nansum(weights[:-1]) or 1) - 1) < 0.005:
            last = file.frame.iloc[file.rows[-1]].tolist()
            if any(match_key(cell_text(cell)).rstrip(":") in TOTAL_ROWS for cell in last):
                weights = weights[
                    self._drop(np.arange(len(weights)) == len(weights) - 1, "the row of totals")
                ]
        weights = weights[self._drop(_empty_rows(file, np.isnan(weights)), "empty rows")]
        if (bad := ~(weights >= 0) | (not weights.any())).any():
            hint = "Correct it, or leave such rows out with [reference] where."
            source.problem("bad-weight", "The weight is empty or negative, or all are 0.", hint, bad.sum())
            return np.ones(len(file))
        return weights[self._drop(weights == 0, "rows of weight 0")]

    def _drop(self, rows: np.ndarray, detail: str) -> np.ndarray | slice:
        if not rows.any():
            return slice(None)
        self.findings.change(REFERENCE, self.settings.weight or "rows", "drop", detail, rows.sum())
        self.file.keep(~rows)
        return ~rows


def _empty_rows(file: RawSample, suspects: np.ndarray) -> np.ndarray:
    for place in range(len(file.names)):
        if suspects.any():
            cells = file.column(place).iloc[file.rows[suspects]]
            suspects[suspects] = (cells.isna() | cells.isin([""])).to_numpy()
    return suspects
