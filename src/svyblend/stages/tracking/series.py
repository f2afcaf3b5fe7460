"""The earlier waves' gaps, lined up with this wave's cells."""

import datetime
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from svyblend.core.stage import Tables
from svyblend.errors import InputError, Problem
from svyblend.methods.arrays import Flags, Floats
from svyblend.methods.tracking.correction import VendorWaves
from svyblend.stages.tracking.cells import TrackedCells
from svyblend.stages.tracking.measuring import VendorGaps
from svyblend.study.tracker import Break, LearningSettings

HISTORY = "raw_history"
DAYS_A_MONTH = 365.25 / 12
_MEASURES = ["gap", "probability_variance", "opt_in_variance"]


class Series:
    """The waves that are learned from, and then this one."""

    def __init__(self, tables: Tables, settings: LearningSettings) -> None:
        history, self._breaks = tables[HISTORY], settings.breaks
        self.number = len(history) + 1
        self._dates = [datetime.date.fromisoformat(day) if pd.notna(day) else None for day in history["date"]]
        self._dates.append(settings.date)
        self._tables, learned = tables, history[history["replicates"] > 0]
        self._replicates, self.numbers = (
            learned["replicates"].tolist(),
            [*learned["wave"].tolist(), self.number],
        )
        steps = [(new - old).days / DAYS_A_MONTH if old and new else 1 for old, new in pairwise(self._dates)]
        self.months: Floats = np.cumsum([0.0, *steps])[np.array(self.numbers) - 1]

    def cuts(self) -> dict[str, Floats]:
        """The questions of the earlier waves, each with the points at which it was cut if it is a number."""
        if not self._replicates:
            return {}
        cuts = self._tables[f"{HISTORY}_questions"]
        return {str(name): own.dropna().to_numpy() for name, own in cuts["cut"].groupby(cuts["question"])}

    def declared_breaks(self) -> Iterator[tuple[int, Break]]:
        """Each break so far, with the first wave after it."""
        for each in self._breaks:
            if each.date and not self._dates[-1]:
                message, hint = (
                    "A break has a date, but this wave has none.",
                    "Set tracker.date, or give the break's wave.",
                )
                raise InputError(Problem("study-invalid", message, hint, file="study"))
            after = (
                wave for wave, day in enumerate(self._dates, 1) if day and each.date and day >= each.date
            )
            if (first := each.wave or next(after, self.number + 1)) <= self.number:
                yield first, each

    def of(self, vendor: VendorGaps, cells: TrackedCells) -> VendorWaves:
        """The waves in which the vendor was compared since its last declared break."""
        hashes, firsts = cells.hashes(vendor.name), self._first_waves(vendor.name, cells)
        measures, errors, places = [], [], []
        for place, (known, gaps, replicates) in enumerate(self._earlier):
            rows = known.get_indexer(hashes)
            found: Flags = (rows >= 0) & (self.numbers[place] >= firsts)
            if found.any():
                measures.append(np.where(found, gaps[:, rows], np.nan))
                own = _resized(replicates[rows], vendor.errors.shape[2])
                own[~found] = 0
                errors.append(own.reshape(vendor.errors.shape))
                places.append(place)
        measures.append(
            np.reshape([vendor.gaps, vendor.probability_variances, vendor.opt_in_variances], (3, -1))
        )
        gaps, own, theirs = np.moveaxis(np.array(measures), 0, -1).reshape(3, *cells.shape, -1)
        months = self.months[[*places, -1]]
        numbers = [self.numbers[place] for place in [*places, -1]]
        elapsed = np.diff(months, prepend=months[0])
        return VendorWaves(gaps, own, theirs, [*errors, vendor.errors], numbers, elapsed, vendor.reach)

    @cached_property
    def _earlier(self) -> list[tuple[pd.Index, Floats, Floats]]:
        """For each wave: its cells, their three measures, and their errors by replicate."""
        if not self._replicates:
            return []
        gaps, errors = self._tables[f"{HISTORY}_gaps"], self._tables[f"{HISTORY}_errors"]["error"].to_numpy()
        edges = np.searchsorted(gaps["wave"], self.numbers)
        cells, measures = gaps["cell"].to_numpy(), gaps[_MEASURES].to_numpy().T
        parts = np.split(errors, np.cumsum(np.diff(edges) * self._replicates)[:-1])
        return [
            (pd.Index(cells[start:stop]), measures[:, start:stop], part.reshape(stop - start, -1))
            for (start, stop), part in zip(pairwise(edges), parts, strict=True)
        ]

    def _first_waves(self, vendor: str | None, cells: TrackedCells) -> np.ndarray:
        """For each cell, the first wave after its last declared break."""
        firsts = np.ones(len(cells.items), int)
        for first, each in self.declared_breaks():
            if not each.vendors or vendor in each.vendors:
                broken = [not each.questions or item.name in each.questions for item in cells.items]
                firsts[broken] = np.maximum(firsts[broken], first)
        return np.repeat(firsts[cells.answers.owners], cells.shape[1])


def _resized(errors: Floats, replicates: int) -> Floats:
    """A wave's errors for another number of replicates. Each keeps its place, and the variances stay."""
    if errors.shape[1] == replicates:
        return errors
    return errors.take(np.arange(replicates), axis=1, mode="wrap") * (errors.shape[1] / replicates) ** 0.5
