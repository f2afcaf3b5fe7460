"""A tracker's earlier waves: which they are, and their aggregates as the `raw_history` tables."""

import datetime
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, chain, takewhile

import numpy as np
import pandas as pd

from svyblend.core.stage import Outputs, Tables
from svyblend.parallel.workers import Workers
from svyblend.recipe import build_recipe, run_stages
from svyblend.stages.tracking.series import HISTORY
from svyblend.stages.tracking.stage import Track
from svyblend.study.schema import Study
from svyblend.study.stages import VarianceSettings
from svyblend.study.tracker import TrackerSettings

MAX_WAVES = 24
"""Older comparisons are left out. They would add next to nothing, and each release holds a copy of the rest."""
LEARNED_TABLES = ("gaps", "gap_errors", "tracked_questions")
_GAP_COLUMNS = ("cell", "gap", "probability_variance", "opt_in_variance")


@dataclass(frozen=True)
class EarlierWave:
    study: Study
    read: Callable[[], Tables]
    """Its `LEARNED_TABLES` or, if it was run without a tracker, its `raw_` tables."""
    release: str | None = None
    seal: str | None = None


def wave_date(study: Study) -> datetime.date | None:
    return study.tracker.date if study.tracker else None


def series_order(dates: Sequence[datetime.date | None], files: Sequence[set[str]] = ()) -> list[int]:
    """Of waves in the order in which they were made: the places of their last editions, in the order of fieldwork.

    Two are editions of one wave if they have one date or, where a date is lacking, share a sample's file.
    """
    files = files or [set()] * len(dates)
    editions: list[int] = []
    for place, day in enumerate(dates):
        same = (
            slot
            for slot, other in enumerate(editions)
            if (day == dates[other] if day and dates[other] else files[place] & files[other])
        )
        slot = next(same, len(editions))
        editions[slot : slot + 1] = [place]
    # A wave with no date stays behind the one before it.
    days = accumulate(
        (dates[place] for place in editions), lambda last, day: day or last, initial=datetime.date.min
    )
    return [place for _, _, place in sorted(zip(list(days)[1:], range(len(editions)), editions, strict=True))]


def waves_before(dates: Sequence[datetime.date | None], files: Sequence[set[str]] = ()) -> list[int]:
    """The part of `series_order` that comes before the wave made last."""
    return list(takewhile(lambda place: place != len(dates) - 1, series_order(dates, files)))


def history_of(study: Study, results: Sequence[tuple[Study, Tables]]) -> Outputs:
    """From the studies and tables of waves in memory."""
    places = waves_before([*(wave_date(each) for each, _ in results), wave_date(study)])
    waves = [EarlierWave(each, partial(dict, tables)) for each, tables in map(results.__getitem__, places)]
    return history_tables(study, waves)


def history_tables(study: Study, waves: Sequence[EarlierWave]) -> Outputs:
    compared = [place for place, wave in enumerate(waves) if len(wave.study.samples) == 2]
    learned: dict[int, Tables] = {}
    for place in compared[-MAX_WAVES:]:
        if "gaps" not in (tables := waves[place].read()):
            groups = getattr(study.composite, "groups", None)
            tables = tracked(waves[place].study, {**tables, **_as_tables(waves[:place], learned)}, groups)
        if len(tables["gaps"]):
            learned[place] = tables
    return _as_tables(waves, learned)


def tracked(study: Study, tables: Tables, groups: Sequence[str] | None) -> Outputs:
    """What the track stage makes of a run's `raw_` tables, whatever method the run had."""
    study = study.with_method("auto")
    groups = groups and [name for name in groups if study.covariates.get(name, "numeric") != "numeric"]
    variance = (
        VarianceSettings(single_psu=study.variance.single_psu)
        if study.variance.method == "jackknife"
        else study.variance
    )
    composite = study.composite.model_copy(update={"groups": groups})
    changed = {"tracker": study.tracker or TrackerSettings(), "composite": composite, "variance": variance}
    stages = build_recipe(study.model_copy(update=changed))
    last = next(place for place, stage in enumerate(stages) if isinstance(stage, Track))
    raw = {name: tables[name] for name in tables if name.startswith("raw_")}
    return run_stages(stages[: last + 1], _as_tables([], {}) | raw, Workers(1))


def _as_tables(waves: Sequence[EarlierWave], learned: dict[int, Tables]) -> Outputs:
    gaps, errors, cuts = ([tables[name] for tables in learned.values()] for name in LEARNED_TABLES)
    latest = {name: place for place, own in enumerate(cuts) for name in own["question"].tolist()}
    kept = [
        [row for row in own.to_numpy().tolist() if latest[row[0]] == place] for place, own in enumerate(cuts)
    ]
    replicates, question_rows = np.zeros((2, len(waves)), np.int64)
    question_rows[list(learned)] = [*map(len, kept)]
    replicates[list(learned)] = [len(own) // len(rows) for own, rows in zip(errors, gaps, strict=True)]
    labels = [(wave.release, wave.seal, (day := wave_date(wave.study)) and day.isoformat()) for wave in waves]
    listed = pd.DataFrame(labels, columns=["release", "seal", "date"], dtype="str").assign(
        replicates=replicates, question_rows=question_rows
    )
    listed.insert(0, "wave", np.arange(1, len(waves) + 1))
    if not learned:
        return {HISTORY: listed}
    columns = {"wave": np.repeat([place + 1 for place in learned], [*map(len, gaps)])}
    columns |= {name: np.concatenate([own[name].to_numpy() for own in gaps]) for name in _GAP_COLUMNS}
    return {
        HISTORY: listed,
        f"{HISTORY}_gaps": pd.DataFrame(columns, copy=False),
        f"{HISTORY}_errors": pd.concat(errors, ignore_index=True),
        f"{HISTORY}_questions": pd.DataFrame(chain(*kept), columns=cuts[0].columns).astype(
            cuts[0].dtypes.to_dict()
        ),
    }
