"""What a wave has learned of each vendor, as tables for people to read."""

import numpy as np

from svyblend.core.stage import Outputs
from svyblend.core.tables.frames import table_of_rows
from svyblend.methods.tracking.correction import Correction
from svyblend.stages.tracking.cells import TrackedCells
from svyblend.stages.tracking.measuring import Wave
from svyblend.stages.tracking.series import Series

_ALL: list[str | None] = [None]


def findings(cells: TrackedCells, wave: Wave, series: Series, correction: Correction) -> Outputs:
    answers, vendors = [], []
    breaks: list[tuple] = [
        (first, vendor, question, "declared", each.reason or None)
        for first, each in series.declared_breaks()
        for vendor in [*each.vendors] or _ALL
        for question in [*each.questions] or _ALL
    ]
    for vendor, lesson, shares in zip(wave.vendors, correction.lessons, correction.shares, strict=True):
        bias, gaps, units, numbers = lesson.bias, lesson.everyone, lesson.units, lesson.waves.numbers
        now = np.where(gaps.observed[:, -1], units, np.nan)
        latest, errors = bias.latest(gaps)
        figures = zip(
            units,
            gaps.values[:, -1] * now,
            gaps.variances[:, -1] ** 0.5 * now,
            latest * units,
            errors * units,
            shares,
            strict=True,
        )
        asked = ~np.isnan(vendor.gaps[:, 0])
        answers += [
            (vendor.name, *name, *row)
            for name, row, kept in zip(cells.answers.names, figures, asked, strict=True)
            if kept
        ]
        compared = np.flatnonzero(gaps.observed.any(axis=0))
        since = lesson.waves.elapsed[compared[-1] + 1 :].sum() if len(compared) else np.nan
        size, share = (np.mean(each[asked]) if asked.any() else 0 for each in (latest**2, shares))
        detected: list[tuple] = [
            (numbers[place], vendor.name, None, "detected", None)
            for place in np.flatnonzero(bias.vendor_breaks).tolist()
        ]
        detected += [
            (numbers[place], vendor.name, cells.items[item].name, "detected", None)
            for item, place in np.argwhere(bias.question_breaks & ~bias.vendor_breaks)
        ]
        vendors.append((vendor.name, len(compared), since, size**0.5, bias.drift**0.5, share, len(detected)))
        breaks += detected
    breaks.sort(key=lambda row: row[0])
    return {
        name: table_of_rows(name, rows)
        for name, rows in (("vendor_bias", answers), ("tracked_vendors", vendors), ("bias_breaks", breaks))
    }
