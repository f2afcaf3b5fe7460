"""The area model's variables, for the respondents and for the population's cells."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from svyblend.core.stage import Outputs, Tables
from svyblend.core.tables import REFERENCE
from svyblend.methods.cell_tables import collapse
from svyblend.readers.cells import name_key
from svyblend.stages.validate.area_predictors import predictor_table
from svyblend.stages.validate.frames import categorical, level_frame
from svyblend.stages.validate.reference import Reference
from svyblend.stages.validate.variables import Column, Variables
from svyblend.study.areas import AreaColumns

BANDS = 6
"""A number enters the model as so many bands of equal size."""
MAX_VARIABLE_LEVELS = 100


class AreaVariables:
    """What is wrong with them goes into the findings of `variables`."""

    def __init__(
        self, tables: Tables, variables: Variables, settings: AreaColumns, margins: Iterable[str]
    ) -> None:
        self.variables, self.settings, self.findings = variables, settings, variables.findings
        section = variables.settings.reference if settings.population == REFERENCE else None
        self.reference = Reference(tables, section, variables) if section else None
        by = [self._area_column(name) for name in settings.by]
        if not self.findings.problems:
            self.columns = [*by, *self._model_variables(by, margins)]
            areas = max(by, key=lambda each: len(each.levels))
            self.predictors = predictor_table(tables, areas, settings.decimal, self.findings)

    def tables(self, keys: dict[str, Any]) -> Outputs:
        """`keys` are the respondents' sources and ids."""
        answers = {each.name: categorical(self._answers(each), each.levels) for each in self.columns}
        sources = {sample.source: place for place, sample in enumerate(self.variables.samples)}
        outputs = {
            "area_variables": pd.DataFrame(keys | answers, copy=False),
            "area_variable_levels": level_frame(self.columns, sources),
            "area_predictors": self.predictors,
        }
        if self.reference:
            cells = self.reference.cells(self.columns)
            levels = {
                each.name: categorical(each.parts[-1][cells.examples], each.levels) for each in self.columns
            }
            outputs["area_cells"] = pd.DataFrame({"cell_total": cells.totals} | levels, copy=False)
        return outputs

    def _answers(self, column: Column) -> np.ndarray:
        return np.concatenate(column.parts[: len(self.variables.samples)])

    def _area_column(self, name: str) -> Column:
        column = replace(self._column(name, levelled=True), name=name)
        if self.reference and column.sound and not self.findings.problems:
            respondents, people = (
                np.bincount(codes + 1, minlength=len(column.levels) + 1)[1:]
                for codes in (self._answers(column), column.parts[-1])
            )
            stray = respondents * (people == 0)
            if stray.any():
                message = (
                    f"The reference has nobody in {np.count_nonzero(stray):,} of the respondents' areas."
                )
                hint = f"Give an area one name everywhere with [prepare.{name}] recode, or list it under missing."
                examples = np.array(column.levels, object)[stray > 0]
                self.findings.problem("area-unknown", message, hint, REFERENCE, name, stray.sum(), examples)
        return column

    def _model_variables(self, by: list[Column], margins: Iterable[str]) -> list[Column]:
        """Without a reference, only a variable that the areas imply can be poststratified, as a region is."""
        named, reference = self.settings.variables, self.reference
        usual = [*self.variables.settings.covariates, *(part for name in margins for part in name.split(":"))]
        names = {name_key(name): name for name in (usual if named is None else named)}
        for column in by:
            names.pop(name_key(column.name), None)
        groups = collapse([*map(self._answers, by)], len(self._answers(by[0])))[0]
        found = []
        for name in names.values():
            if named is None and reference and not reference.has(name):
                continue
            column = self._banded(self._column(name))
            if len(column.levels) > MAX_VARIABLE_LEVELS:
                reason = f"It has over {MAX_VARIABLE_LEVELS} levels.", "Recode it into fewer."
            elif not reference and not _implies(groups, self._answers(column)):
                reason = "Only a reference can say how it is spread within each area.", "Add [reference]."
            else:
                found.append(column)
                continue
            if named is not None:
                self.findings.problem("study-invalid", *reason, "study", name)
        return found

    def _column(self, name: str, levelled: bool = False) -> Column:
        name = self.variables.spelling(name)
        self.variables.require_anywhere(name, "variable of the area model")
        if self.reference and not self.reference.has(name):
            message = "The reference lacks this variable of the area model."
            hint = 'Name its column with [reference] rename, or count the weighted file with population = "weights".'
            self.findings.problem("column-absent", message, hint, REFERENCE, name)
        elif self.reference:
            return self.reference.column(name, "variable of the area model", levelled=levelled)
        return self.variables.answered(name, levelled)

    def _banded(self, column: Column) -> Column:
        if column.kind != "numeric":
            return column
        values = self._answers(column)
        known = values[~np.isnan(values)] if column.sound else np.zeros(1)
        edges = np.unique(np.quantile(known, np.arange(1, BANDS) / BANDS, method="lower"))
        parts = [np.where(np.isnan(part), -1, np.searchsorted(edges, part)) for part in column.parts]
        return Column(column.name, "ordinal", parts, tuple(f"band {k + 1}" for k in range(len(edges) + 1)))


def _implies(groups: np.ndarray, codes: np.ndarray) -> bool:
    """Whether each group has one level, and the levels are few enough to group the groups."""
    pairs = collapse([groups, codes], len(codes))[1]
    return len(pairs) == groups.max() + 1 and codes.max() < len(pairs) / 2
