"""What a trial estimates, and the true values."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from svyblend.methods.arrays import Floats
from svyblend.readers.cells import match_key
from svyblend.simulation.settings import Design

KEY = ["outcome", "level", "by", "group"]
VALUES = ["estimate", "se", "lower", "upper"]


def true_values(design: Design, people: pd.DataFrame, opt_in_chances: Floats) -> pd.DataFrame:
    """One row an estimand. `known_bias` is that of the unweighted opt-in sample.

    `unit` puts a numeric outcome on the scale of a 50% share, so that it cannot swamp a sum of errors.
    """
    groupings: dict = {None: pd.Categorical.from_codes(np.zeros(len(people), np.int8), [""])}
    groupings |= {by: pd.Categorical(people[by]) for by in design.estimates.by}
    rows = []
    for outcome, level, values in _scored_columns(design, people):
        answered = ~np.isnan(values)
        unit = 1.0 if level is not None else 2 * float(values[answered].std()) or 1.0
        for by, groups in groupings.items():
            if by == outcome:
                continue
            kept = answered & (groups.codes >= 0)
            codes, size = groups.codes[kept], len(groups.categories)
            with np.errstate(invalid="ignore"):
                truth, opt_in = (
                    np.bincount(codes, weights * values[kept], size) / np.bincount(codes, weights, size)
                    for weights in (np.ones(len(codes)), opt_in_chances[kept])
                )
            scopes = (
                ("undeclared", "undeclared groups")
                if outcome in design.undeclared
                else ("population", "groups")
            )
            rows += [
                (outcome, level, by, by and group, scopes[by is not None], true, expected - true, unit)
                for group, true, expected in zip(groups.categories, truth, opt_in, strict=True)
                if not np.isnan(true)
            ]
    truths = pd.DataFrame(rows, columns=[*KEY, "scope", "truth", "known_bias", "unit"])
    return truths.astype(dict.fromkeys(KEY, "str"))


def keys_of(table: pd.DataFrame) -> list[tuple]:
    """Levels and groups are compared in any spelling, as the validate stage compares them."""
    rows = zip(*(table[name].to_numpy(object, na_value="") for name in KEY), strict=True)
    return [(outcome, match_key(level), by, match_key(group)) for outcome, level, by, group in rows]


def aligned(estimates: pd.DataFrame, keys: list[tuple]) -> Floats:
    """The `VALUES` of each estimand. A level that the samples lack is 0; a group that they lack is NaN."""
    places = {key: place for place, key in enumerate(keys_of(estimates))}
    values = np.column_stack([estimates[name].to_numpy(np.float64, na_value=np.nan) for name in VALUES])
    estimated = {(key[0], *key[2:]) for key, place in places.items() if not np.isnan(values[place, 0])}
    absent = [0.0, *[np.nan if np.isnan(values[:, 1]).all() else 0.0] * 3]
    values = np.vstack([values, absent, np.full(len(VALUES), np.nan)])
    return values[[places.get(key, -2 if (key[0], *key[2:]) in estimated else -1) for key in keys]]


def _scored_columns(design: Design, people: pd.DataFrame) -> Iterator[tuple[str, str | None, Floats]]:
    for outcome, kind in design.scored.items():
        if kind == "numeric":
            yield outcome, None, people[outcome].to_numpy(np.float64)
            continue
        codes, levels = people[outcome].cat.codes.to_numpy(), list(people[outcome].cat.categories)
        # The two levels of a yes/no outcome have the same error, so only the last counts.
        for code in range(len(levels) == 2, len(levels)):
            yield outcome, levels[code], np.where(codes < 0, np.nan, codes == code)
