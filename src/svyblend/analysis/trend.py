"""Estimates over a series of waves, with the change from each wave to the next."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from svyblend.analysis.comparison import ESTIMATE_KEY
from svyblend.analysis.engine import Engine
from svyblend.analysis.means import Means
from svyblend.analysis.questions import Banner, Question
from svyblend.core.mirrors import without_mirrors
from svyblend.core.stage import Tables
from svyblend.core.variables import variables
from svyblend.methods.arrays import Floats
from svyblend.methods.inference import Inference
from svyblend.methods.multiple_tests import rejected


class WaveEstimates(NamedTuple):
    estimates: pd.DataFrame
    errors: Floats
    """Its rows × replicates: each replicate's departure from the estimate, times the root of its scale."""

    @classmethod
    def of(cls, estimates: pd.DataFrame, means: Means) -> "WaveEstimates":
        """`means` holds every row of `estimates`. A withheld estimate has no errors either."""
        measures = {
            key: place
            for place, key in enumerate(zip(means.measures.names, means.measures.levels, strict=True))
        }
        columns = {
            key: place for place, key in enumerate(zip(means.banner.by, means.banner.labels, strict=True))
        }
        keys = _keys(estimates)
        places = [measures[key[:2]] for key in keys], [columns[key[2:]] for key in keys]
        values = means.values[places]
        errors = (values[:, 1:] - values[:, :1]) * np.sqrt(means.engine.inference.scales)
        freedom = np.broadcast_to(means.inference.degrees_of_freedom, means.estimates.shape)[places]
        known = estimates["se"].notna().to_numpy()[:, None]
        return cls(estimates.assign(degrees_of_freedom=freedom), np.where(known, np.nan_to_num(errors), 0))

    @classmethod
    def stored(cls, tables: Tables, estimates: pd.DataFrame) -> "WaveEstimates":
        """For rows of a run's own table `estimates`."""
        if estimates.empty:
            return cls(estimates.assign(degrees_of_freedom=np.nan), np.empty((0, 0)))
        engine = Engine(tables, 0.95)
        outcomes, groups = ([*map(Question.of, variables(tables, role))] for role in ("outcome", "group"))
        return cls.of(estimates, Means(engine, outcomes, Banner([None, *groups], engine.samples.size)))


def trend_table(waves: Sequence[WaveEstimates], confidence: float) -> pd.DataFrame:
    """Each wave's estimates, with the change from `since`, the last wave that had the same estimate."""
    last: dict[tuple, tuple[int, int]] = {}
    parts = []
    for number, wave in enumerate(waves, 1):
        keys = _keys(wave.estimates)
        since, rows = np.array([last.get(key, (0, 0)) for key in keys], int).reshape(-1, 2).T
        change, errors, freedom = np.full((3, len(keys)), np.nan)
        for earlier in np.unique(since[since > 0]):
            own = np.flatnonzero(since == earlier)
            change[own], errors[own], freedom[own] = changes(waves[earlier - 1], rows[own], wave, own)
        inference = Inference(np.empty(0), np.nan_to_num(freedom, nan=1), confidence)
        interval = inference.interval(change, errors)
        with np.errstate(divide="ignore", invalid="ignore"):
            tested = inference.p_values(change / errors)
        part = wave.estimates.assign(
            change=change,
            change_se=errors,
            change_lower=interval["lower"],
            change_upper=interval["upper"],
            change_p=tested,
            since=pd.Series(since, wave.estimates.index, "Int64").mask(since == 0),
        )
        part.insert(0, "wave", number)
        parts.append(part)
        last |= {key: (number, row) for row, key in enumerate(keys)}
    return pd.concat(parts, ignore_index=True)


def changes(
    old: WaveEstimates, old_rows: np.ndarray, new: WaveEstimates, new_rows: np.ndarray
) -> tuple[Floats, Floats, Floats]:
    """The changes, their standard errors and their degrees of freedom.

    Var(change) = s₁² + s₂² - 2 r s₁ s₂, where r is the correlation of the two waves' replicates. Their factors
    follow respondents and PSUs, and a tracker's also follow what it has learned.
    """
    (before, first, old_freedom), (after, second, new_freedom) = (
        wave.estimates[["estimate", "se", "degrees_of_freedom"]].to_numpy(np.float64)[rows].T
        for wave, rows in ((old, old_rows), (new, new_rows))
    )
    paired = min(old.errors.shape[1], new.errors.shape[1])
    one, other = old.errors[old_rows, :paired], new.errors[new_rows, :paired]
    lengths = np.sqrt((one**2).sum(axis=1) * (other**2).sum(axis=1))
    correlation = (one * other).sum(axis=1) / np.where(lengths > 0, lengths, 1)
    variances = first**2 + second**2 - 2 * correlation * first * second
    return after - before, np.sqrt(variances.clip(0)), np.minimum(old_freedom, new_freedom)


def paired_errors(old: WaveEstimates, new: WaveEstimates) -> dict[tuple, tuple[float, float]]:
    """The standard error and degrees of freedom of each change, by the estimate's key."""
    before, after = ({key: row for row, key in enumerate(_keys(wave.estimates))} for wave in (old, new))
    keys = [key for key in after if key in before]
    _, errors, freedom = changes(
        old, np.array([before[key] for key in keys], int), new, np.array([after[key] for key in keys], int)
    )
    return dict(zip(keys, zip(errors.tolist(), freedom.tolist(), strict=True), strict=True))


def clear_changes(trend: pd.DataFrame, level: float = 0.05) -> pd.DataFrame:
    """The last wave's overall changes that pass Holm's test, the clearest first."""
    last = trend[trend["by"].isna() & (trend["wave"] == trend["wave"].max())]
    tested = without_mirrors(last).dropna(subset="change_p").sort_values("change_p", kind="stable")
    return tested[rejected(tested["change_p"], level)]


def _keys(estimates: pd.DataFrame) -> list[tuple]:
    return list(zip(*(estimates[name].to_numpy(object, na_value=None) for name in ESTIMATE_KEY), strict=True))
