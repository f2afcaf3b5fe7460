"""How many cases of each kind to buy, from a run's measured variances and biases."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from svyblend.core.samples import Samples
from svyblend.core.stage import Outputs, Tables
from svyblend.methods.arrays import Floats
from svyblend.methods.inference import t_quantiles
from svyblend.methods.tracking.bias import DRIFT_PRIOR, DRIFTS
from svyblend.methods.tracking.correction import DEPARTURE_STEPS, MIN_DEPARTURE_VARIANCE
from svyblend.methods.tracking.forecast import Measured, forecast
from svyblend.methods.tracking.gaps import mean_square

SPENDING = np.arange(0, 0.81, 0.05)
"""The parts of a wave's budget that might go on opt-in cases."""
MIN_CASES, ROUNDING = 100, 10
"""Fewer of a kind cannot be raked."""
MIN_GAIN = 0.03
"""Opt-in cases are advised only if they narrow the margin by this much, since a forecast is no finer."""
STEERED = 0.55
"""The part of a group's own correction that the weights deliver, given the ridge on its target."""
MAX_ANSWERS = 120
Group = tuple[str | None, str | None]
EVERYONE: Group = (None, None)


@dataclass(frozen=True)
class Goal:
    probability_cost: float
    opt_in_costs: Mapping[str | None, float]
    """For each vendor that may be bought from."""
    waves: int
    budget: float | None = None
    """For one wave."""
    margin: float | None = None
    """In place of a budget: for a share of a half, on average over the waves."""
    months_apart: float = 1.0
    confidence: float = 0.95


class Planner:
    """`tables` holds the track stage's. Unless the run `is_tracker`, the coming waves start with no history."""

    def __init__(self, tables: Tables, is_tracker: bool, degrees_of_freedom: float) -> None:
        self._tables, self._is_tracker, self._freedom = tables, is_tracker, degrees_of_freedom
        samples = Samples.of(tables)
        self._size, self._vendor_sizes = (
            len(samples.probability),
            {name: len(rows) for name, rows in samples.opt_in.vendors().items()},
        )

    def plan(self, goal: Goal, groups: Sequence[Group]) -> Outputs:
        """The table `options` has each way to split the budget for each group, and `advice` the best of them."""
        options = pd.concat(
            [part for group in [EVERYONE, *groups] for part in self._options(goal, group)], ignore_index=True
        )
        score = options["margin" if goal.budget else "cost"] ** (1 if goal.budget else 0.5)
        score = score / np.where(options["opt_in_cases"] > 0, 1 - MIN_GAIN, 1)
        keys = [options["by"].fillna(""), options["group"].fillna("")]
        alone = options[options["opt_in_cases"] == 0].drop_duplicates(["by", "group"])
        alone = (
            alone[["by", "group", "probability_cases", "cost", "margin"]]
            .set_index(["by", "group"])
            .add_suffix("_alone")
        )
        advice = options.loc[score.groupby(keys, sort=False).idxmin()].merge(
            alone.reset_index(), on=["by", "group"]
        )
        return {
            "advice": advice.assign(vendor=advice["vendor"].mask(advice["opt_in_cases"] == 0)),
            "options": options,
        }

    def margins(
        self, vendor: str | None, group: Group, sizes: tuple[Floats, Floats], goal: Goal
    ) -> tuple[Floats, Floats] | None:
        """Designs × waves: the reported margins, and those that the true errors would give. None if the vendor
        was not measured in the group."""
        if (measured := self._measured(vendor, group, goal.months_apart)) is None:
            return None
        found = forecast(measured, *sizes, goal.waves, STEERED)
        critical = float(t_quantiles(self._freedom, (1 + goal.confidence) / 2)) / 2
        return critical * found.standard_errors, critical * found.errors

    def _options(self, goal: Goal, group: Group) -> Iterator[pd.DataFrame]:
        for vendor, cost in goal.opt_in_costs.items():
            costs = np.array([[goal.probability_cost], [cost]])
            budgets = np.full(len(SPENDING), goal.budget or self._size * goal.probability_cost, float)
            parts = np.array([1 - SPENDING, SPENDING]) / costs
            if (found := self.margins(vendor, group, tuple(parts * budgets), goal)) is None:
                continue
            # A margin falls nearly as the root of the budget, so a few corrections find the budget for it.
            for _ in range(6 if goal.margin else 0):
                budgets *= (found[0].mean(axis=1) / goal.margin) ** 2
                found = self.margins(vendor, group, tuple(parts * budgets), goal) or found
            rounded = np.ceil if goal.margin else np.floor
            sizes = rounded(parts * budgets / ROUNDING + (-1e-9 if goal.margin else 1e-9)) * ROUNDING
            sizes[0] = sizes[0].clip(MIN_CASES if goal.margin else 1)
            margins, errors = self.margins(vendor, group, tuple(sizes), goal) or found
            table = pd.DataFrame(
                {
                    **{
                        key: pd.Series([name] * len(SPENDING), dtype="str")
                        for key, name in zip(("by", "group", "vendor"), (*group, vendor), strict=True)
                    },
                    "opt_in_spending": SPENDING.round(2),
                    "probability_cases": sizes[0].astype(int),
                    "opt_in_cases": sizes[1].astype(int),
                    "cost": (sizes * costs).sum(axis=0),
                    "margin": margins.mean(axis=1),
                    "first_margin": margins[:, 0],
                    "last_margin": margins[:, -1],
                    "true_margin": errors.mean(axis=1),
                }
            )
            yield table[(SPENDING == 0) | (sizes >= MIN_CASES).all(axis=0)]

    def _measured(self, vendor: str | None, group: Group, months: float) -> Measured | None:
        gaps, bias, vendors = (
            table[table["vendor"].fillna("") == (vendor or "")]
            for table in (self._tables[name] for name in ("gaps", "vendor_bias", "tracked_vendors"))
        )
        bias = bias[bias["question"].isin(self._tables["question_levels"]["variable"])]
        whole = gaps[gaps["by"].isna()].merge(bias[["question", "level", "sd", "bias", "bias_se"]])
        own = (
            gaps[(gaps["by"] == group[0]) & (gaps["group"] == group[1])]
            if group[0]
            else gaps[gaps["by"].isna()]
        )
        rows = whole.merge(own, on=["question", "level"], suffixes=("", "_own"))
        if rows.empty:
            return None
        answers = rows.groupby("question")["question"].transform("size").to_numpy()
        counts, freedom = np.maximum(answers - 1, 1) / answers, np.maximum(answers - 1.0, 1)
        squares = rows["sd"].to_numpy() ** 2
        (first, first_own), (second, second_own) = (
            rows[[name, f"{name}_own"]].to_numpy().T / squares
            for name in ("probability_variance", "opt_in_variance")
        )
        least = MIN_DEPARTURE_VARIANCE if group[0] else 0
        compared, opt_in = (
            np.array([each, np.maximum(its - each, least * its) + 1e-12])
            for each, its in ((first, first_own), (second, second_own))
        )
        levels = np.array([rows["gap"], rows["gap_own"] - rows["gap"]]) / squares**0.5
        size, apart = (
            mean_square(level, noise, counts) for level, noise in zip(levels, compared + opt_in, strict=True)
        )
        drift = vendors["drift_sd"].iloc[0] ** 2 if self._is_tracker else DRIFTS @ DRIFT_PRIOR
        drifts = drift * months * np.array([1, np.clip(apart / size, *DEPARTURE_STEPS)])
        unknown = np.array([[size], [apart]]) + 0 * compared
        if self._is_tracker:
            unknown[0] = rows["bias_se"] ** 2 / squares
            unknown[1] = 1 / (1 / apart + vendors["comparisons"].iloc[0] / (compared[1] + opt_in[1]))
            unknown += drifts[:, None]
        reach, kept = rows["reach_own"].to_numpy(), slice(None, None, len(rows) // MAX_ANSWERS + 1)
        return Measured(
            (first_own * reach * self._size)[kept],
            compared[:, kept] * self._size,
            opt_in[:, kept] * self._vendor_sizes[vendor],
            unknown[:, kept],
            drifts,
            reach[kept],
            freedom[kept],
        )
