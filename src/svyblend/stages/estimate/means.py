"""Shares, means and totals for one grouping, and the differences between its groups."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from svyblend.core.variables import Variable
from svyblend.methods.arrays import Flags, Floats, Ints
from svyblend.methods.inference import Inference
from svyblend.stages.estimate.sums import OWN_PROBABILITY, SAMPLE_NAMES, Grouping, Statistics

Columns = dict[str, np.ndarray]
MAX_PAIRED_GROUPS = 60
"""With more groups than this, each is compared with the first alone."""
WIDEST_INTERVAL, WIDEST_RELATIVE_INTERVAL, NARROW_INTERVAL = 0.3, 1.3, 0.05


class Measures:
    """What is estimated: each level's share and each number's mean."""

    def __init__(self, outcomes: Sequence[Variable]) -> None:
        self.statistics, self.outcomes = Statistics(), outcomes
        owners: list[int] = []
        levels: list[str | None] = []
        places: list[int] = []
        centres: list[float] = []
        for owner, outcome in enumerate(outcomes):
            first, own = len(self.statistics), outcome.levels or (None,)
            if outcome.kind == "numeric":
                values = outcome.numbers()
                centres.append(float(np.nanmean(values)))
                self.statistics.add_means(values, (values - centres[-1]) ** 2)
            else:
                self.statistics.add_levels(outcome.codes(), len(own))
                centres += [0.0] * len(own)
            owners += [owner] * len(own)
            levels += own
            places += range(first, first + len(own))
        self.owners: Ints = np.array(owners)
        self.places: Ints = np.array(places)
        self.centres: Floats = np.array(centres)
        self.is_share: Flags = np.array([level is not None for level in levels])
        self.names = np.array([outcome.name for outcome in outcomes], dtype=object)[self.owners]
        self.levels = np.array(levels, dtype=object)


@dataclass(frozen=True)
class Means:
    """Arrays are measures × groups, with a last axis for the full sample and its replicates where needed."""

    measures: Measures
    grouping: Grouping
    samples: Ints
    """Which weights estimate each measure; -1 where none can."""
    by_sample: Floats
    """The means under the blend and under each sample's own weights, on a first axis."""
    totals: Floats
    variances: Floats
    """Of the answers, for turning standard errors into effective sizes."""
    counts: Floats
    kish_sizes: Floats

    @classmethod
    def of(cls, measures: Measures, grouping: Grouping, sums: Floats, moments: Floats) -> "Means":
        """`moments` are the full sample's sums under its weights to the powers 0, 1 and 2."""
        chosen = [grouping.sample(outcome) for outcome in measures.outcomes]
        samples = np.array([-1 if sample is None else sample for sample in chosen], int)[measures.owners]
        places = measures.places
        numerators, denominators = measures.statistics.split(sums)
        counts, weight, squares = np.moveaxis(
            measures.statistics.split(moments)[1][samples, :, places], -1, 0
        )
        ratios = numerators / denominators
        means = ratios[samples, :, places, 0]
        about_centre = ratios[samples, :, np.where(measures.is_share, places, places + 1), 0]
        return cls(
            measures,
            grouping,
            samples,
            ratios[:, :, places].swapaxes(1, 2),
            numerators[samples, :, places],
            np.maximum(about_centre - (means - measures.centres[:, None]) ** 2, 0),
            np.where(samples[:, None] < 0, 0, counts),
            weight**2 / squares,
        )

    @property
    def values(self) -> Floats:
        return self.by_sample[self.samples, np.arange(len(self.samples))]

    def keys(self, measure: Ints, group: Ints) -> Columns:
        return {
            "outcome": self.measures.names[measure],
            "level": self.measures.levels[measure],
            "by": np.full(len(measure), self.grouping.name, object),
            "group": np.array(self.grouping.labels, object)[group],
        }

    def effective_sizes(self, errors: Floats) -> Floats:
        """The simple random sample that is as precise. Where all answers agree, Kish's size stands in."""
        return np.where(
            (self.variances > 1e-14) & ~np.isnan(errors), self.variances / errors**2, self.kish_sizes
        )

    def errors(self, statistics: Floats, inference: Inference) -> Floats:
        """One respondent shows no variation, which is not the same as none."""
        return np.where(self.counts > 1, inference.errors(statistics), np.nan)

    def estimates(self, inference: Inference, least_size: float) -> Columns:
        values, alone = self.values, self.by_sample[OWN_PROBABILITY]
        errors, is_share = self.errors(values, inference), self.measures.is_share[:, None]
        sizes = self.effective_sizes(errors)
        columns: Columns = inference.interval(values[..., 0], errors)
        bounds = inference.share_interval(np.clip(values[..., 0], 0, 1), sizes)
        for name, bound in zip(("lower", "upper"), bounds, strict=True):
            columns[name] = np.where(is_share & (len(inference.scales) > 0), bound, columns[name])
        columns["estimate"] = np.where(is_share, np.clip(values[..., 0], 0, 1), values[..., 0])
        unreliable = ~(np.minimum(sizes, self.counts) >= least_size) | (
            is_share & _too_wide(values[..., 0], *bounds)
        )
        columns |= {
            "probability_estimate": alone[..., 0],
            "probability_se": self.errors(alone, inference),
            "sample": np.broadcast_to(SAMPLE_NAMES[self.samples, None], errors.shape),
            "effective_size": sizes,
            "unreliable": unreliable | (np.isnan(errors) & (len(inference.scales) > 0)),
        }
        return self._rows(columns)

    def total_rows(self, inference: Inference) -> Columns:
        columns = inference.interval(self.totals[..., 0], self.errors(self.totals, inference))
        columns["lower"] = np.where(
            self.measures.is_share[:, None], columns["lower"].clip(0), columns["lower"]
        )
        return self._rows(columns)

    def differences(self, inference: Inference) -> Columns:
        values, groups = self.values, len(self.grouping.labels)
        if groups <= MAX_PAIRED_GROUPS:
            group, other = np.triu_indices(groups, 1)
            errors = inference.contrast_errors(values)[:, group, other]
        else:
            group, other = np.arange(1, groups), np.zeros(groups - 1, int)
            errors = inference.errors(values[:, 1:] - values[:, :1])
        fewest = np.minimum(self.counts[:, group], self.counts[:, other])
        measure, pair = np.nonzero(fewest)
        gaps = (values[:, group, 0] - values[:, other, 0])[measure, pair]
        columns = inference.interval(gaps, np.where(fewest > 1, errors, np.nan)[measure, pair])
        for name in ("lower", "upper"):
            columns[name] = np.where(
                self.measures.is_share[measure], columns[name].clip(-1, 1), columns[name]
            )
        others = {"other_group": np.array(self.grouping.labels, object)[other[pair]]}
        p_values = {"p_value": inference.p_values(gaps / columns["se"])}
        return self.keys(measure, group[pair]) | others | columns | p_values

    def _rows(self, columns: Columns) -> Columns:
        measure, group = np.nonzero(self.counts)
        columns = {"n": self.counts.astype(np.int64), **columns}
        return self.keys(measure, group) | {name: values[measure, group] for name, values in columns.items()}


def _too_wide(shares: Floats, lower: Floats, upper: Floats) -> Flags:
    """The interval rules of the US National Center for Health Statistics' standards for proportions."""
    width = upper - lower
    relative = width > WIDEST_RELATIVE_INTERVAL * np.minimum(shares, 1 - shares)
    return (width >= WIDEST_INTERVAL) | ((width > NARROW_INTERVAL) & relative)
