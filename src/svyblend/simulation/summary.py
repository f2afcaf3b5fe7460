"""The trials' results, and their summary as tables."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from svyblend.core.tables import PROBABILITY
from svyblend.methods.arrays import Floats
from svyblend.simulation.estimands import VALUES
from svyblend.simulation.measures import Errors
from svyblend.simulation.settings import Design
from svyblend.simulation.trial import Record

RUN = ["setting", "method"]
AVERAGE = "(average)"
DIAGNOSTICS = ["cv", "balance", "opt_in_share"]
MULROW = ["bias_reduction", "paper_bias_reduction", "error_coverage", "coverage"]
_QUANTILES = {"q025": 0.025, "q25": 0.25, "median": 0.5, "q75": 0.75, "q975": 0.975}


@dataclass(frozen=True, repr=False)
class Trials:
    design: Design
    truths: Mapping[str, pd.DataFrame]
    """Each setting's estimands."""
    runs: pd.DataFrame
    """One row a setting, method and trial: its failure or its diagnostics, and its CPU seconds."""
    values: Mapping[tuple[str, str], Floats]
    """For each setting and method: trial × estimand × `VALUES`, in the order of `runs`; NaN if it failed."""

    @classmethod
    def of(cls, design: Design, truths: Mapping[str, pd.DataFrame], records: Iterable[Record]) -> "Trials":
        grouped: dict[tuple[str, str], list[Record]] = {
            (setting, method): [] for setting in truths for method in (PROBABILITY, *design.methods)
        }
        for record in sorted(records, key=lambda record: record["trial"]):
            grouped[record["setting"], record["method"]].append(record)
        values = {}
        for (setting, method), found in grouped.items():
            stacked = np.full((len(found), len(truths[setting]) * len(VALUES)), np.nan)
            for row, record in zip(stacked, found, strict=True):
                if record.get("values") is not None:
                    row[:] = record["values"]
            if found:
                values[setting, method] = stacked.reshape(len(found), -1, len(VALUES))
        types = {"trial": "int64", "failure": "str", "message": "str"} | dict.fromkeys(
            [*DIAGNOSTICS, "seconds"], "float64"
        )
        runs = pd.DataFrame(
            [record for found in grouped.values() for record in found], columns=[*RUN, *types]
        )
        return cls(design, truths, runs.astype(types), values)

    @property
    def estimates(self) -> pd.DataFrame:
        """Every estimate of every trial, beside its true value."""
        parts = []
        for (setting, method), runs in self.runs.groupby(RUN, sort=False):
            truth = self.truths[setting].drop(columns=["known_bias", "unit"])
            part = truth.iloc[np.tile(np.arange(len(truth)), len(runs))].reset_index(drop=True)
            part[VALUES] = self.values[setting, method].reshape(-1, len(VALUES))
            parts.append(
                _led_by(
                    part, setting=setting, method=method, trial=runs["trial"].to_numpy().repeat(len(truth))
                )
            )
        return pd.concat(parts, ignore_index=True)

    def summary(self) -> dict[str, pd.DataFrame]:
        """The tables by name. A column that ends in `_mc` is the Monte Carlo error of the one before it."""
        overall, estimands, waves = [], [], []
        for setting, method, errors in self._errors():
            truth, estimates = self.truths[setting], pd.DataFrame(self.values[setting, method][:, :, 0])
            spread = estimates.quantile(list(_QUANTILES.values())).set_axis(list(_QUANTILES)).T
            measures = truth.drop(columns="unit").assign(
                trials=errors.count[0].astype(int), **errors.by_estimand()
            )
            estimands.append(_led_by(measures.join(spread), setting=setting, method=method))
            for scope in truth["scope"].unique():
                chosen = (truth["scope"] == scope).to_numpy()
                pooled = {name: float(value) for name, value in errors.pooled(chosen).items()}
                overall.append({"setting": setting, "method": method, "scope": scope, **pooled})
            if "wave" in truth:
                led = {"setting": setting, "method": method}
                waves += [led | row for row in _by_wave(truth, errors, self.values[setting, method])]
        tables = {
            "summary": pd.DataFrame(overall).merge(self._diagnostics(), on=RUN),
            "estimands": pd.concat(estimands, ignore_index=True),
            "failures": self._failures(),
        } | ({"waves": pd.DataFrame(waves)} if waves else {})
        averages = _averages(tables["summary"])
        return tables | {
            "averages": averages,
            "questionnaire": _questionnaire(tables["estimands"]),
            "median_reductions": _median_reductions(tables["estimands"]),
            "reference": _beside_reference(tables["summary"], averages, self.design),
        }

    def _errors(self) -> Iterator[tuple[str, str, Errors]]:
        numbers = {run: found["trial"].to_numpy() for run, found in self.runs.groupby(RUN, sort=False)}
        for (setting, method), values in self.values.items():
            same_trials = np.searchsorted(numbers[setting, PROBABILITY], numbers[setting, method])
            alone = self.values[setting, PROBABILITY][same_trials, :, 0]
            truth = self.truths[setting]
            yield (
                setting,
                method,
                Errors(values, alone, *(truth[name].to_numpy() for name in ("truth", "known_bias", "unit"))),
            )

    def _diagnostics(self) -> pd.DataFrame:
        columns = {"trials": ("trial", "size"), "failed": ("failure", "count")}
        for name in DIAGNOSTICS:
            columns |= {name: (name, "mean"), f"{name}_mc": (name, "sem")}
        return self.runs.groupby(RUN, sort=False).agg(**columns, seconds=("seconds", "median")).reset_index()

    def _failures(self) -> pd.DataFrame:
        causes = self.runs.groupby([*RUN, "failure"], sort=False)
        return causes.agg(
            trials=("trial", "size"), first_trial=("trial", "min"), message=("message", "first")
        ).reset_index()


def _led_by(table: pd.DataFrame, **first: object) -> pd.DataFrame:
    return table.assign(**first)[[*first, *table.columns]]


def _by_wave(truth: pd.DataFrame, errors: Errors, values: Floats) -> Iterator[dict]:
    """`margin` is the intervals' mean half-width, on the scale of a share of a half."""
    margins = pd.DataFrame((values[..., 3] - values[..., 2]) / 2).mean().to_numpy() / errors.unit
    for (wave, scope), rows in truth.groupby(["wave", "scope"], sort=False).indices.items():
        pooled = errors.pooled(np.isin(np.arange(len(truth)), rows))
        names = [name + end for name in ("bias", "mse_ratio", "coverage") for end in ("", "_mc")]
        yield {"wave": wave, "scope": scope, "margin": margins[rows].mean()} | {
            name: float(pooled[name]) for name in names
        }


def _averages(summary: pd.DataFrame) -> pd.DataFrame:
    """Over the settings, whose trials are independent. Biases lose their signs, as in Kern's Table 4."""
    keys = [summary["method"], summary["scope"]]
    columns = {}
    for name in ("relative_bias", "mse", "mse_ratio", "coverage", "cv", "balance"):
        columns[name] = summary[name].abs().groupby(keys, sort=False).mean(skipna=False)
        squares = (summary[f"{name}_mc"] ** 2).groupby(keys, sort=False)
        columns[f"{name}_mc"] = np.sqrt(squares.sum(skipna=False)) / squares.size()
    return pd.DataFrame(columns).reset_index()


def _questionnaire(estimands: pd.DataFrame) -> pd.DataFrame:
    """Means and extremes over every answer, declared or not. A group's coverage is its mean over the answers."""
    rows = []
    estimands = estimands[~estimands["scope"].str.endswith("changes")]
    for (setting, method), own in estimands.replace(np.inf, np.nan).groupby(RUN, sort=False):
        whole, groups = own[own["by"].isna()], own[own["by"].notna()]
        by_group = groups.groupby(["by", "group"])[["mse_ratio", "coverage"]].mean()
        rows.append(
            {
                "setting": setting,
                "method": method,
                "ratio": whole["mse_ratio"].mean(),
                "worst_answer_ratio": whole["mse_ratio"].max(),
                "coverage": whole["coverage"].mean(),
                "worst_answer_coverage": whole["coverage"].min(),
                "groups_ratio": groups["mse_ratio"].mean(),
                "worst_group_ratio": by_group["mse_ratio"].max(),
                "groups_coverage": groups["coverage"].mean(),
                "worst_group_coverage": by_group["coverage"].min(),
            }
        )
    return pd.DataFrame(rows)


def _median_reductions(estimands: pd.DataFrame) -> pd.DataFrame:
    """Mulrow's headline: medians over the declared outcomes, for the whole population."""
    return (
        estimands[estimands["scope"] == "population"].groupby(RUN, sort=False)[MULROW].median().reset_index()
    )


def _beside_reference(summary: pd.DataFrame, averages: pd.DataFrame, design: Design) -> pd.DataFrame:
    """The whole population's measures beside the published ones. The average is over the settings that ran."""
    settings = summary["setting"].unique()
    ours = pd.concat([summary, averages.assign(setting=AVERAGE)] if len(settings) > 1 else [summary])
    rows = []
    for measure, published in design.reference.model_dump(exclude={"source"}).items():
        for row in ours[ours["scope"] == "population"].to_dict("records") if published else ():
            theirs = {setting: published.get(setting, {}).get(row["method"], np.nan) for setting in settings}
            value = theirs.get(row["setting"], np.abs([*theirs.values()]).mean())
            rows.append((measure, row["setting"], row["method"], row[measure], row[f"{measure}_mc"], value))
    table = pd.DataFrame(rows, columns=["measure", *RUN, "value", "value_mc", "published"])
    table = table.astype(
        dict.fromkeys(["measure", *RUN], "str") | dict.fromkeys(table.columns[3:], "float64")
    )
    return table.assign(difference=table["value"] - table["published"])
