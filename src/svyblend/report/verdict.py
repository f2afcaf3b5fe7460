"""The two answers that open a run's report: are the weights fit to release, and what did opt-in cases buy?"""

from collections.abc import Iterator

import pandas as pd

from svyblend.core.stage import Tables
from svyblend.core.tables import NONPROBABILITY, PROBABILITY
from svyblend.report.blocks import Verdict
from svyblend.report.designs import SAMPLE_NAMES, one_sample_sentences
from svyblend.report.formats import count, counted, quoted, series
from svyblend.report.vendors import vendor_sentences

WORST_FIRST = ("failed", "waived", "warning", "passed")
MAX_CAUTIONS = 6


def worst_first(checks: pd.DataFrame) -> pd.DataFrame:
    return checks.sort_values("status", key=lambda status: status.map(WORST_FIRST.index), kind="stable")


def sample_sizes(tables: Tables) -> tuple[int, int]:
    sizes = tables["design_effects"].groupby("source", observed=True)["n"].max()
    return int(sizes.get(PROBABILITY, 0)), int(sizes.get(NONPROBABILITY, 0))


def run_verdict(tables: Tables) -> Verdict:
    checks = worst_first(tables["checks"])
    raised = checks[checks["status"] != "passed"]
    status = checks["status"].iloc[0]
    how_many = int((checks["status"] == status).sum())
    headline = {
        "passed": "The weights are fit to release",
        "warning": f"The weights can be released, with {counted(how_many, 'warning')}",
        "waived": f"The weights can be released only under {counted(how_many, 'waiver')}",
        "failed": f"The weights are not fit to release: {counted(how_many, 'check')} failed",
    }[status]
    cautions = raised["message"].head(MAX_CAUTIONS).tolist()
    if len(raised) > MAX_CAUTIONS:
        cautions.append(f"{len(raised) - MAX_CAUTIONS:,} more are under Checks.")
    sizes = {source: size for source, size in zip(SAMPLE_NAMES, sample_sizes(tables), strict=True) if size}
    figures = [(count(size), f"{SAMPLE_NAMES[source]} respondents") for source, size in sizes.items()]
    figures.append((f"{len(checks) - len(raised):,} of {len(checks):,}", "checks passed"))
    if len(sizes) == 1:
        return Verdict(status, headline, [" ".join(one_sample_sentences(tables, *sizes))], cautions, figures)
    gains = _measured_gains(tables)
    if len(gains):
        ends = dict.fromkeys(f"{ratio:.1f}" for ratio in gains["ratio"].iloc[[0, -1]])
        figures.append(("–".join(ends) + "×", "the effective size of the probability sample alone"))
    bought = _bought(tables, gains, departs="departure" in set(raised["check"]))
    sentences = " ".join([*bought, *vendor_sentences(tables)])
    return Verdict(status, headline, [sentences], cautions, figures)


def _measured_gains(tables: Tables) -> pd.DataFrame:
    """The rows of `gains` that have effective sizes, from the least gain to the most."""
    if "gains" not in tables:
        return pd.DataFrame()
    gains = tables["gains"].dropna(subset="gain")
    ratios = gains["effective_size"] / gains["probability_effective_size"]
    return gains.assign(ratio=ratios).sort_values("ratio", kind="stable")


def _bought(tables: Tables, gains: pd.DataFrame, *, departs: bool) -> Iterator[str]:
    if "gains" not in tables or tables["gains"].empty:
        yield "No outcome was asked in both samples, so the opt-in sample's bias and gain cannot be measured."
    elif tables["gains"]["se"].isna().all():
        yield "Without standard errors, what the opt-in sample added cannot be measured."
    elif gains.empty:
        yield "No outcome varies enough in the probability sample to measure what the opt-in sample added."
    else:

        def change(row: pd.Series) -> str:
            before, after = count(row["probability_effective_size"]), count(row["effective_size"])
            return f"from {before} to {after} for {quoted(row['outcome'])}"

        least, most = gains.iloc[0], gains.iloc[-1]
        if least["outcome"] == most["outcome"]:
            yield f"The opt-in sample took the effective sample size {change(most)}."
        else:
            helped = gains.groupby("outcome")["gain"].min() > 0
            yield f"The opt-in sample narrowed the interval for {helped.sum():,} of {len(helped):,} outcomes."
            yield f"At best it took the effective sample size {change(most)};"
            yield f"at worst, {change(least)}."
        apart = gains.loc[gains["gap"].abs() > 3 * gains["gap_se"], "outcome"].unique()
        if len(apart):
            yield f"Once weighted, the samples differ by over three standard errors on {series(map(quoted, apart), 4)}."
    if departs:
        yield "The blend is further from the probability sample than chance allows,"
        yield "so its bias may outweigh any gain."
