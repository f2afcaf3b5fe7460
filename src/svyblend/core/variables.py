"""The validated tables as arrays. Rows stand in one order everywhere: probability first, then by id."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from svyblend.core.samples import Samples
from svyblend.methods.arrays import Floats, Ints, Kind


@dataclass(frozen=True)
class Variable:
    name: str
    kind: Kind
    levels: tuple[str, ...]
    in_probability: bool
    in_nonprobability: bool
    column: pd.Series

    @property
    def in_both(self) -> bool:
        return self.in_probability and self.in_nonprobability

    def codes(self) -> Ints:
        """Each row's place among the levels; -1 where it is missing."""
        return level_codes(self.column, self.levels)

    def numbers(self) -> Floats:
        """The values or the codes; NaN where missing."""
        if self.kind == "numeric":
            return self.column.to_numpy(np.float64, na_value=np.nan, copy=True)
        codes = self.codes()
        return np.where(codes < 0, np.nan, codes)

    def common_first(self) -> Ints:
        """The codes from the most to the least common level, in an order that their names cannot change."""
        codes = self.codes()
        seen = pd.unique(codes[codes >= 0])
        return seen[np.argsort(-np.bincount(codes[codes >= 0])[seen], kind="stable")]

    def model_numbers(self) -> Floats:
        """As `numbers`, but a nominal variable is coded by `common_first`."""
        if self.kind != "nominal":
            return self.numbers()
        order = self.common_first()
        recoded = np.full(len(self.levels) + 1, np.nan)
        recoded[order] = np.arange(len(order))
        return recoded[self.codes()]


def level_codes(column: pd.Series, levels: Sequence[str]) -> Ints:
    values = column.array if isinstance(column.dtype, pd.CategoricalDtype) else pd.Categorical(column)
    if tuple(values.categories.tolist()) == tuple(levels):
        return values.codes
    return np.append(pd.Index(levels).get_indexer(values.categories), -1)[values.codes]


def variables(tables: Mapping[str, pd.DataFrame], role: str) -> list[Variable]:
    """The variables of one role (covariate, outcome or group), in the study's order."""
    values, dictionary = dict(tables[f"{role}s"].items()), tables[f"{role}_levels"]
    names = ("variable", "kind", "level", "in_probability", "in_nonprobability")
    entries: dict[str, list[tuple]] = {}
    for row in zip(*(dictionary[name].tolist() for name in names), strict=True):
        entries.setdefault(row[0], []).append(row)
    return [
        Variable(
            name,
            rows[0][1],
            () if rows[0][1] == "numeric" else tuple(row[2] for row in rows),
            rows[0][3],
            rows[0][4],
            values[name],
        )
        for name, rows in entries.items()
    ]


def selected_covariates(tables: Mapping[str, pd.DataFrame]) -> list[Variable]:
    ranking = tables["feature_ranking"]
    kept = set(ranking["variable"].to_numpy()[ranking["selected"].to_numpy()])
    return [variable for variable in variables(tables, "covariate") if variable.name in kept]


def covariate_matrix(covariates: Sequence[Variable]) -> tuple[Floats, tuple[Kind, ...]]:
    """The matrix that the learners take, and its columns' kinds."""
    matrix = np.empty((len(covariates[0].column), len(covariates)), order="F")
    for index, variable in enumerate(covariates):
        matrix[:, index] = variable.model_numbers()
    return matrix, tuple(variable.kind for variable in covariates)


def keyed(tables: Mapping[str, pd.DataFrame], rows: slice, **columns: object) -> pd.DataFrame:
    """A table of these respondents, with their source and id."""
    respondents = tables["respondents"]
    keys = {name: respondents[name].array[rows] for name in ("source", "id")}
    return pd.DataFrame(keys | columns, copy=False)


def uniform_by_id(tables: Mapping[str, pd.DataFrame], rows: slice, seed: int) -> Floats:
    """A number in [0, 1) for each of these respondents, from the seed and its id alone."""
    ids = tables["respondents"]["id"].array[rows].to_numpy(object)
    hashes = pd.util.hash_array(ids, hash_key=f"{seed:016x}", categorize=False)
    return (hashes >> np.uint64(11)) / 2.0**53


@dataclass(frozen=True)
class SampleWeights:
    """The table `weights`, each column cut to the rows that have it."""

    base: Floats
    raked: Floats
    pseudo: Floats
    final: Floats

    @classmethod
    def of(cls, tables: Mapping[str, pd.DataFrame]) -> "SampleWeights":
        table, samples = tables["weights"], Samples.of(tables)
        probability, opt_in = samples.probability.rows, samples.opt_in.rows
        names = ("base_weight", "raked_weight", "pseudo_weight", "weight")
        base, raked, pseudo, final = (table[name].to_numpy(np.float64, copy=True) for name in names)
        return cls(base[probability], raked[probability], pseudo[opt_in], final)
