"""The domains and the key outcomes of the small-area composite."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from svyblend.core.samples import Samples
from svyblend.core.stage import Tables
from svyblend.core.variables import Variable, variables
from svyblend.errors import InputError, Problem, raise_problems
from svyblend.methods.arrays import Floats, Ints

MAX_DEFAULT_DOMAINS = 48
PROBABILITY_ROWS_A_DEFAULT_DOMAIN = 8
# Main effects must leave this many domains over, or nothing is left to measure how domains differ.
SPARE_DOMAINS = 3


@dataclass(frozen=True)
class Factor:
    """A covariate as classes: its levels, or a number's quartiles, and then missing."""

    name: str
    labels: Sequence[str]
    codes: Ints

    @classmethod
    def of(cls, variable: Variable) -> "Factor":
        values, labels = variable.numbers(), list(variable.levels)
        missing = np.isnan(values)
        if variable.kind == "numeric" and not missing.all():
            cuts = np.unique(np.quantile(values[~missing], [0.25, 0.5, 0.75], method="inverted_cdf"))
            labels = [*(f"up to {cut:g}" for cut in cuts), f"over {cuts[-1]:g}"]
            values = np.searchsorted(cuts, values).astype(np.float64)
        return cls(
            variable.name, [*labels, "(missing)"], np.where(missing, len(labels), values).astype(np.int64)
        )


@dataclass(frozen=True)
class Domains:
    """The occupied cells of a cross-table, and the model's predictors for each."""

    of_row: Ints
    labels: list[str]
    terms: list[str]
    predictors: Floats

    @classmethod
    def of(cls, tables: Tables, names: Sequence[str]) -> "Domains":
        covariates = {variable.name: variable for variable in variables(tables, "covariate")}
        factors = [Factor.of(covariates[name]) for name in dict.fromkeys(names)] or _default_factors(
            list(covariates.values()), len(Samples.of(tables).probability)
        )
        examples, of_row = _cross(factors)
        labels = [", ".join(f"{f.name} = {f.labels[f.codes[row]]}" for f in factors) for row in examples]
        effects = [(factor, code) for factor in factors for code in np.unique(factor.codes[examples])[1:]]
        if len(examples) < 1 + len(effects) + SPARE_DOMAINS:
            effects = []
        terms = ["intercept", *(f"{factor.name} = {factor.labels[code]}" for factor, code in effects)]
        dummies = [factor.codes[examples] == code for factor, code in effects]
        return cls(of_row, labels, terms, np.column_stack([np.ones(len(examples)), *dummies]))

    def __len__(self) -> int:
        return len(self.labels)

    def totals(self, values: Floats, rows: slice = slice(None)) -> Floats:
        """The sums by domain of one value for each of these rows."""
        return np.asarray(np.bincount(self.of_row[rows], values, len(self)), np.float64)


@dataclass(frozen=True)
class KeyColumn:
    """A numeric outcome, or the indicator of one level; NaN where there is no answer."""

    outcome: str
    level: str | None
    values: Floats


def key_columns(tables: Tables, names: Sequence[str]) -> list[KeyColumn]:
    """An outcome's commonest level is left out, since the others imply it."""
    outcomes = variables(tables, "outcome")
    keys = [outcome for outcome in outcomes if (outcome.name in names if names else outcome.in_both)]
    hint = "Ask it in both samples, or choose another method."
    if not keys:
        raise InputError(
            Problem("no-key-outcome", "The small-area model needs an outcome in both samples.", hint)
        )
    raise_problems(
        Problem("no-key-outcome", "A key outcome must be in both samples.", hint, column=key.name)
        for key in keys
        if not key.in_both
    )
    columns = []
    for key in keys:
        values = key.numbers()
        if key.kind == "numeric":
            columns.append(KeyColumn(key.name, None, values))
        else:
            for code in np.sort(key.common_first()[1:]):
                columns.append(
                    KeyColumn(key.name, key.levels[code], np.where(np.isnan(values), np.nan, values == code))
                )
    return columns


def _cross(factors: Sequence[Factor]) -> tuple[Ints, Ints]:
    """One row from each occupied cell, and each row's cell."""
    cells = np.zeros(len(factors[0].codes), np.int64)
    for factor in factors:
        _, examples, cells = np.unique(
            cells * len(factor.labels) + factor.codes, return_index=True, return_inverse=True
        )
    return examples, cells


def _default_factors(covariates: Sequence[Variable], probability_rows: int) -> list[Factor]:
    """The covariates in the study's order, those with levels first, while the domains stay few enough."""
    most = min(MAX_DEFAULT_DOMAINS, max(4, probability_rows // PROBABILITY_ROWS_A_DEFAULT_DOMAIN))
    chosen: list[Factor] = []
    count = 1
    for covariate in sorted(covariates, key=lambda variable: variable.kind == "numeric"):
        factor = Factor.of(covariate)
        if count < (crossed := len(_cross([*chosen, factor])[0])) <= most:
            chosen, count = [*chosen, factor], crossed
        if 2 * count > most:
            break
    if not chosen:
        raise InputError(
            Problem(
                "too-few-domains",
                f"No covariate divides the samples into 2 to {most} domains.",
                "Name the covariates to cross with domains under [composite].",
            )
        )
    return chosen
