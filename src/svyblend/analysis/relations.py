"""Ratios and correlations of two numbers, among those who gave both."""

import numpy as np
import pandas as pd

from svyblend.analysis.bias import BIAS_MARKS
from svyblend.analysis.engine import WEIGHTINGS, Engine
from svyblend.analysis.means import Means, quietly
from svyblend.analysis.questions import Banner, Question
from svyblend.methods.arrays import Floats


@quietly
def ratios(engine: Engine, numerator: Question, denominator: Question, banner: Banner) -> pd.DataFrame:
    """Σ w y / Σ w x."""
    means = Means(
        engine, [numerator.among(denominator.answered), denominator.among(numerator.answered)], banner
    )
    values, inference = (
        means.values[0] / means.values[1],
        means.inference.on(means.bases.degrees_of_freedom[0]),
    )
    return _table(means, inference.interval(values[:, 0], _errors(means, values)))


@quietly
def correlations(engine: Engine, first: Question, second: Question, banner: Banner) -> pd.DataFrame:
    """Pearson's, with its interval and its test on the scale of Fisher's z."""
    both = first.answered & second.answered
    x, y = (
        np.where(both, each.values - each.values[both].sum() / both.sum(), np.nan) for each in (first, second)
    )
    names = [first.name, second.name, first.name, second.name, first.name]
    moments = [
        Question(name, values) for name, values in zip(names, (x, y, x * x, y * y, x * y), strict=True)
    ]
    means = Means(engine, moments, banner)
    x, y, xx, yy, xy = means.values
    values = np.clip((xy - x * y) / np.sqrt((xx - x**2) * (yy - y**2)), -1, 1)
    values[(means.variances[:2] == 0).any(axis=0)] = np.nan
    inference, errors = means.inference.on(means.bases.degrees_of_freedom[0]), _errors(means, values)
    fisher = inference.interval(np.arctanh(values[:, 0]), errors / (1 - values[:, 0] ** 2))
    columns = {
        "estimate": values[:, 0],
        "se": errors,
        **{end: np.tanh(fisher[end]) for end in ("lower", "upper")},
    }
    return _table(means, columns | {"p": inference.p_values(fisher["estimate"] / fisher["se"])})


def _errors(means: Means, values: Floats) -> Floats:
    return np.where(means.bases.varies[0], means.inference.errors(values), np.nan)


def _table(means: Means, columns: dict[str, Floats]) -> pd.DataFrame:
    """A column whose two numbers need different weights has no estimate."""
    keys = {"by": pd.array(means.banner.by, "str"), "group": pd.array(means.banner.labels, "str")}
    marks = {
        "sample": np.array(WEIGHTINGS)[means.samples[0]],
        "bias": [max(cell, key=BIAS_MARKS.index) for cell in means.bias.T],
    }
    table = pd.DataFrame(keys | {"n": means.counts[0].astype(np.int64)} | columns | marks)
    table.loc[means.samples[0] != means.samples[1], list(columns)] = np.nan
    return table[table["n"] > 0].reset_index(drop=True)
