"""The validate stage: raw tables in, typed tables out, or every problem at once."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from math import fsum
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from svyblend.core.stage import Outputs, Stage, Tables
from svyblend.core.tables import NONPROBABILITY, PROBABILITY
from svyblend.errors import raise_problems
from svyblend.methods.arrays import Ints
from svyblend.stages.validate.design import base_weights, design_column, supplied_replicates, vendor_column
from svyblend.stages.validate.findings import Findings
from svyblend.stages.validate.margins import join_margin
from svyblend.stages.validate.samples import open_sample
from svyblend.stages.validate.targets import read_targets
from svyblend.stages.validate.variables import Column, Variables
from svyblend.study.data import ValidateSettings

_TEXT = pd.StringDtype("pyarrow", na_value=np.nan)


class Validate(Stage[ValidateSettings]):
    name = "validate"
    inputs = ("raw_*",)
    quick = True

    def compute(self, tables: Tables) -> Outputs:
        settings, findings = self.settings, Findings()
        probability = open_sample(PROBABILITY, tables, settings.probability, findings)
        opt_in = open_sample(NONPROBABILITY, tables, settings.nonprobability, findings)
        if not (len(probability) and len(opt_in)):
            raise_problems(findings.problems)
        weights = base_weights(probability, settings.probability)
        stratum, strata = design_column(probability, settings.probability.strata, "stratum")
        psu, psus = design_column(probability, settings.probability.psu, "PSU")
        vendor, vendors = vendor_column(opt_in, settings.nonprobability.vendor)
        replicates = supplied_replicates(probability, settings.probability)

        variables = Variables([probability, opt_in], settings, self.seed)
        roles = {
            "covariate": [variables.required(name, "covariate", samples=2) for name in settings.covariates],
            "outcome": [_in_either(name, "outcome", variables) for name in settings.outcomes],
            "group": [_in_either(name, "group", variables) for name in dict.fromkeys(settings.groups)],
        }
        margins = read_targets(tables, settings.targets, fsum(weights.tolist()), findings)
        rakings = [
            raking for margin in margins if (raking := join_margin(margin, variables, settings.targets))
        ]
        if not findings.problems:
            variables.refuse_unused_rules()
        raise_problems(findings.problems)

        sizes = len(probability), len(opt_in)
        keys = {
            "source": _categorical(
                np.repeat(np.array([0, 1], np.int8), sizes), (PROBABILITY, NONPROBABILITY)
            ),
            "id": _text(pa.concat_arrays([probability.ids, opt_in.ids])),
        }
        design = {
            "base_weight": np.concatenate([weights, np.full(sizes[1], np.nan)]),
            "stratum": _categorical(np.concatenate([stratum, np.full(sizes[1], -1)]), strata),
            "psu": _categorical(np.concatenate([psu, np.full(sizes[1], -1)]), psus),
            "vendor": _categorical(np.concatenate([np.full(sizes[0], -1), vendor]), vendors),
        }
        outputs = {"respondents": keys | design}
        for role, columns in roles.items():
            outputs[f"{role}s"] = keys | {column.name: _stacked(column) for column in columns}
            outputs[f"{role}_levels"] = _level_table(columns)
        outputs["margins"] = keys | {
            raking.name: _categorical(raking.codes, raking.levels) for raking in rakings
        }
        targets = [
            (raking.name, *pair)
            for raking in rakings
            for pair in zip(raking.levels, raking.totals, strict=True)
        ]
        outputs["targets"] = _columns(targets, {"margin": str, "level": str, "total": float})
        if replicates:
            outputs["supplied_replicates"] = {
                name: key[: sizes[0]] for name, key in keys.items()
            } | replicates
        outputs["preparation"] = _columns(
            sorted(findings.changes),
            {"source": str, "variable": str, "action": str, "detail": str, "rows": int},
        )
        return {name: pd.DataFrame(columns, copy=False) for name, columns in outputs.items()}


def _in_either(name: str, role: str, variables: Variables) -> Column:
    variables.require_anywhere(name, role)
    column = variables.answered(name, levelled=role == "group")
    if column.sound and not (column.asked(0) or column.asked(1)) and variables.exists(name):
        message, hint = f"The {role} is empty in both files.", "Check its missing codes, or leave it out."
        variables.findings.problem("column-empty", message, hint, "study", name)
    return column


def _stacked(column: Column) -> Any:
    values = np.concatenate(column.parts)
    return values if column.kind == "numeric" else _categorical(values, column.levels)


def _level_table(columns: Sequence[Column]) -> dict[str, Any]:
    rows = []
    for column in columns:
        asked = column.asked(0), column.asked(1)
        rows += [(column.name, column.kind, level, *asked) for level in column.levels or [None]]
    return _columns(
        rows, {"variable": str, "kind": str, "level": str, "in_probability": bool, "in_nonprobability": bool}
    )


def _columns(rows: Sequence[tuple], kinds: Mapping[str, type]) -> dict[str, Any]:
    columns = {name: [row[place] for row in rows] for place, name in enumerate(kinds)}
    return {
        name: _text(pa.array(values, pa.large_string()))
        if kinds[name] is str
        else np.array(values, kinds[name])
        for name, values in columns.items()
    }


def _text(values: pa.Array) -> Any:
    return pd.arrays.ArrowStringArray(values, dtype=_TEXT)


def _categorical(codes: Ints, levels: tuple[str, ...]) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, dtype=_dtype(levels), validate=False)


@lru_cache(maxsize=1024)
def _dtype(levels: tuple[str, ...]) -> pd.CategoricalDtype:
    return pd.CategoricalDtype(pd.Index(levels, dtype=_TEXT))
