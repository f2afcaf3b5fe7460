"""Quantiles, with Woodruff's intervals from the replicates of the distribution function."""

from collections.abc import Sequence

import numpy as np

from svyblend.analysis.bases import Bases
from svyblend.analysis.engine import WEIGHTINGS, Engine
from svyblend.analysis.estimates import Columns
from svyblend.analysis.measures import Measures
from svyblend.analysis.questions import Banner, Question
from svyblend.methods.arrays import Flags, Floats
from svyblend.methods.weighted import quantiles_of_weights


class Quantiles:
    """Of numeric questions across a banner. Arrays are questions × columns × shares.

    The interval of F(q), the share at or below a quantile q, is mapped back through the distribution (Woodruff,
    1952). As in R's `svyquantile`, it is centred on the estimate of F(q), which ties lift above the share asked
    for. Where q is the greatest value, F(q) cannot vary, so the error is that of the share below q.
    """

    def __init__(
        self, engine: Engine, questions: Sequence[Question], banner: Banner, shares: Sequence[float]
    ) -> None:
        self._engine, self._questions, self._banner, self._shares = (
            engine,
            questions,
            banner,
            np.array(shares),
        )
        self.bases = Bases.of(engine, questions, banner)
        self.cells = self._sorted_cells()
        self.estimates, self.lower, self.upper = np.full(
            (3, len(questions), len(banner), len(shares)), np.nan
        )
        highest = np.full(self.estimates.shape, np.nan)
        for cell, (values, masses) in self.cells.items():
            self.estimates[cell], highest[cell] = (
                quantiles_of_weights(values, masses, self._shares),
                values[-1],
            )
        inference = engine.inference.on(self.bases.degrees_of_freedom[..., None])
        if engine.has_replicates:
            at_top = self.estimates == highest
            below = self._shares_up_to(np.where(at_top, np.nextafter(highest, -np.inf), self.estimates))
            centres, margins = (
                np.where(at_top, self._shares, below[..., 0]),
                inference.critical * inference.errors(below),
            )
            for cell, sample in self.cells.items():
                ends = centres[cell] + np.outer([-1, 1], margins[cell] if self.bases.varies[cell] else np.nan)
                self.lower[cell], self.upper[cell] = np.where(
                    np.isnan(ends), np.nan, quantiles_of_weights(*sample, ends)
                )
        self.errors = (self.upper - self.lower) / (2 * inference.critical)

    def rows(self) -> Columns:
        counts, banner = self.bases.counts, self._banner
        question, column, share = np.nonzero(np.repeat(counts[..., None], len(self._shares), axis=2))
        order = np.argsort(banner.owners[column], kind="stable")
        question, column, share = cell = question[order], column[order], share[order]
        return {
            "outcome": np.array([each.name for each in self._questions], object)[question],
            "quantile": self._shares[share],
            "by": banner.by[column],
            "group": banner.labels[column],
            "n": counts[question, column],
            "estimate": self.estimates[cell],
            "se": self.errors[cell],
            "lower": self.lower[cell],
            "upper": self.upper[cell],
        }

    def _sorted_cells(self) -> dict[tuple[int, int], tuple[Floats, Floats]]:
        """Each question's values in each column, in order, with their weights."""
        weights = np.zeros((len(WEIGHTINGS), self._engine.samples.size))
        for sample, _ in self.bases.weightings():
            weights[WEIGHTINGS.index(sample), self._engine.rows(sample)] = self._engine.weights(sample)
        cells = {}
        for place, question in enumerate(self._questions):
            ordered = np.argsort(question.values)[: np.count_nonzero(question.answered)]
            for columns in self._banner.columns:
                rows = ordered[columns[ordered] >= 0]
                rows = rows[np.argsort(columns[rows], kind="stable")]
                for members in (
                    np.split(rows, np.flatnonzero(np.diff(columns[rows])) + 1) if len(rows) else ()
                ):
                    cell = place, int(columns[members[0]])
                    masses = weights[self.bases.samples[cell], members]
                    if (used := masses > 0).any():
                        cells[cell] = question.values[members[used]], masses[used]
        return cells

    def _shares_up_to(self, points: Floats) -> Floats:
        """The share of each column at or below each of its points, with the replicates on a last axis."""
        engine, parts = self._engine, []
        for grouping, columns in zip(self._banner.groupings, self._banner.columns, strict=True):
            # Level k holds the values above exactly k points, so the shares wanted are running sums of levels.
            bands = [
                Question(
                    "",
                    np.where(each.answered, (each.values[:, None] > own[columns]).sum(axis=1), -1),
                    ("",) * (len(self._shares) + 1),
                )
                for each, own in zip(self._questions, points, strict=True)
            ]
            parts.append((Measures(bands), Banner([grouping], len(columns))))

        def compute(sample: str, wanted: Flags) -> Floats:
            rows = engine.rows(sample)
            return engine.replicate(
                lambda weights: np.concatenate(
                    [each.ratios(weights, rows, own, wanted) for each, own in parts], axis=1
                ),
                sample,
            )

        shares = self.bases.chosen(compute, parts[0][0].owners, 1 + len(engine.inference.scales))
        running = shares.reshape(len(points), -1, *shares.shape[1:]).cumsum(axis=1).swapaxes(1, 2)
        ranks = (points[..., None, :] < points[..., :, None]).sum(axis=-1)
        return np.take_along_axis(running, ranks[..., None], axis=2)
