"""The report of a simulation, from the tables of its summary."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from typing import Any

import pandas as pd

from svyblend.core.tables import PROBABILITY
from svyblend.report import simulation_charts as charts
from svyblend.report.blocks import Block, Column, Facts, Listing, Section, Verdict, column, listing, text
from svyblend.report.charts import MAX_CHART_ROWS
from svyblend.report.formats import ABSENT, absent, count, counted, digits_for, fixed, percent
from svyblend.report.page import render_page

Tables = Mapping[str, pd.DataFrame]
MAX_OUTCOMES = 8
MAX_ROWS = 300
_RUN = [text("Setting", "setting"), text("Method", "method")]


def simulation_report(
    name: str, about: str, tables: Tables, facts: Mapping[str, str], framed: Collection[str], source: str
) -> str:
    """`framed` names the settings whose opt-in frame lacks rows; `source` is that of the published values."""
    colours = charts.method_colours(tables["summary"]["method"].unique())
    estimands = tables["estimands"]
    whole = estimands[estimands["by"].isna()].assign(
        label=lambda rows: rows["outcome"] + (": " + rows["level"]).fillna("")
    )
    sections = [
        _accuracy(tables["summary"], colours),
        _published(tables, source),
        *(_bias_reduction(setting, whole, tables["median_reductions"], colours) for setting in framed),
        _waves(tables["waves"]) if "waves" in tables else _estimates(whole, colours),
        _coverage(tables["summary"]),
        _weights(tables["summary"]),
        _failures(tables["failures"]),
        Section("Design", "", [Facts(facts)]),
    ]
    return render_page("Simulation", name, about, sections, _verdict(tables))


def with_error(row: Mapping[Any, Any], name: str, show: Callable[[Any], str] = fixed) -> str:
    """A measure and its Monte Carlo error."""
    value, error = row.get(name), row.get(f"{name}_mc")
    return show(value) if absent(value) or absent(error) or not error else f"{show(value)} ± {show(error)}"


def by_scope(summary: pd.DataFrame) -> pd.DataFrame:
    """One row a setting and method, with columns such as `mse_ratio` and `groups mse_ratio`."""
    scopes = {str(scope): rows.set_index(["setting", "method"]) for scope, rows in summary.groupby("scope")}
    wide = scopes.pop("population")
    return wide.join(
        [rows.add_prefix(f"{scope} ") for scope, rows in scopes.items()] or pd.DataFrame(index=wide.index)
    ).reset_index()


def _measure(title: str, name: str, show: Callable[[Any], str] = fixed, style: str = "number") -> Column:
    return Column(title, partial(with_error, name=name, show=show), style)


def _scoped(wide: pd.DataFrame, title: str, name: str, show: Callable[[Any], str]) -> Iterator[Column]:
    for scope in ("population", "groups", "undeclared", "changes"):
        if (key := f"{scope} {name}".removeprefix("population ")) in wide:
            yield (
                _measure(title, key, show, "key") if key == name else _measure(f"{title}, {scope}", key, show)
            )


def _squares(values: pd.Series) -> tuple[str, Callable[[Any], str]]:
    """How to title and show squared errors: times 10⁴ if they are those of shares."""
    if values.max() < 0.1:
        return " × 10⁴", lambda value: ABSENT if absent(value) else fixed(1e4 * value)
    return "", partial(fixed, digits=digits_for(values.median()))


def _verdict(tables: Tables) -> Verdict:
    averages, failed = tables["averages"], int(tables["failures"]["trials"].sum())
    methods = averages[(averages["scope"] == "population") & (averages["method"] != PROBABILITY)]
    ranked = methods.dropna(subset="mse_ratio").sort_values("mse_ratio").to_dict("records")
    cautions = (
        [f"{counted(failed, 'run')} of a method failed; the measures leave those out."] if failed else []
    )
    if not ranked:
        return Verdict("failed", "No method gave estimates in every setting", cautions=cautions)
    best, settings = ranked[0], tables["summary"]["setting"].nunique()
    helped = best["mse_ratio"] < 1
    headline = f"{best['method']} had the least error"
    sentence = (
        f"{f'Averaged over {settings} settings, the' if settings > 1 else 'The'} mean squared error of "
        f"{best['method']} was {with_error(best, 'mse_ratio')} times that of the probability sample alone. "
        "Every ± in this report is one Monte Carlo standard error."
    )
    return Verdict(
        "passed" if helped and not failed else "warning",
        headline if helped else "No method beat the probability sample alone",
        [sentence],
        cautions,
        [(fixed(row["mse_ratio"]), f"MSE ratio of {row['method']}") for row in ranked[:5]],
    )


def _waves(waves: pd.DataFrame) -> Section:
    columns = [
        *_RUN,
        column("Wave", "wave"),
        text("Scope", "scope"),
        _measure("Ratio", "mse_ratio", fixed, "key"),
        _measure("Coverage", "coverage", percent),
        column("Margin", "margin", percent),
    ]
    lead = "The margin is the intervals' mean half-width, on the scale of a share of 50%."
    return Section(
        "Wave by wave", lead, [listing(waves[waves["method"] != PROBABILITY], columns, most=MAX_ROWS)]
    )


def _accuracy(summary: pd.DataFrame, colours: Mapping[str, str]) -> Section:
    wide = by_scope(summary)
    times, square = _squares(wide["mse"])
    columns = [*_RUN, _measure(f"MSE{times}", "mse", square), *_scoped(wide, "Ratio", "mse_ratio", fixed)]
    step = min(MAX_CHART_ROWS, max(1, MAX_CHART_ROWS // len(colours)) * len(colours))
    pages = (wide[start : start + step] for start in range(0, min(len(wide), MAX_ROWS), step))
    return Section(
        "Accuracy",
        "Mean squared error, and its ratio to that of the probability sample alone on the same samples, "
        "summed over the outcomes. Below 1, the opt-in sample helped.",
        [listing(page, columns, chart=charts.ratios(page, wide["mse_ratio"], colours)) for page in pages],
    )


def _published(tables: Tables, source: str) -> Section | None:
    reference = tables["reference"]
    if reference.empty:
        return None
    times, square = _squares(reference[reference["measure"] == "mse"]["value"])
    shown: dict[str, tuple[str, Callable[[Any], str]]] = {
        "mse": (f"Mean squared error{times}", square),
        "relative_bias": ("Relative bias", percent),
        "cv": ("Coefficient of variation of the pseudo-weights", fixed),
    }
    blocks = []
    for measure, found in reference.groupby("measure", sort=False):
        title, show = shown[str(measure)]
        rows = []
        for method, cells in found.dropna(subset="value").groupby("method", sort=False):
            cells = cells.set_index("setting").reindex(found["setting"].unique())
            rows.append([str(method), "ours", *map(show, cells["value"])])
            if cells["published"].notna().any():
                rows.append([str(method), "published", *map(show, cells["published"])])
        settings = [column(setting, setting) for setting in found["setting"].unique()]
        blocks.append(Listing([text("Method", ""), text("", ""), *settings], rows, title))
    return Section(
        "Beside the published values", f"{source}. Averages leave out the signs.".lstrip(". "), blocks
    )


def _estimates(whole: pd.DataFrame, colours: Mapping[str, str]) -> Section:
    outcomes = list(whole.groupby("label", sort=False))
    blocks: list[Block] = []
    for label, rows in outcomes[:MAX_OUTCOMES]:
        times, square = _squares(rows["mse"])
        columns = [
            *_RUN,
            column("Truth", "truth"),
            _measure("Bias", "bias", partial(fixed, digits=digits_for(rows["truth"].abs().max(), 4))),
            _measure("Relative bias", "relative_bias", percent),
            _measure(f"Variance{times}", "variance", square),
            _measure(f"MSE{times}", "mse", square, "key"),
        ]
        blocks += charts.box_plots(str(label), rows, colours)
        blocks.append(
            listing(rows, columns, most=MAX_ROWS, title=f"Bias and variance of {label}", folded=True)
        )
    lead = "Boxes hold half of the trials' estimates and whiskers 95%. The dashed line is the true value."
    if len(outcomes) > MAX_OUTCOMES:
        lead += f" The first {MAX_OUTCOMES} of {len(outcomes):,} are shown; estimands.csv has them all."
    return Section("Estimates", lead, blocks)


def _bias_reduction(
    setting: str, whole: pd.DataFrame, medians: pd.DataFrame, colours: Mapping[str, str]
) -> Section:
    rows = whole[(whole["setting"] == setting) & (whole["scope"] == "population")]
    known = rows.drop_duplicates("label").sort_values("known_bias", key=abs, ascending=False)[:MAX_CHART_ROWS]
    medians = medians[medians["setting"] == setting][:MAX_CHART_ROWS]
    show = partial(fixed, digits=digits_for(known["truth"].abs().max(), 4))
    columns = [
        text("Outcome", "label"),
        column("Truth", "truth", show),
        column("B", "known_bias", show, "key"),
    ]
    blocks = [listing(known, columns, title="Known bias", chart=charts.known_bias(known))]
    for name, title, ideal, note in (
        ("bias_reduction", "Bias reduction, 1 − |b| / |B|", 1.0, ""),
        (
            "paper_bias_reduction",
            "Bias reduction as Mulrow et al. define it, |B − b| / |B|",
            1.0,
            "It rewards overshooting.",
        ),
        (
            "error_coverage",
            "Coverage of the estimate ± 1.96 × the simulation's root MSE",
            0.95,
            "No real survey can form this interval.",
        ),
        ("coverage", "Coverage of each trial's own 95% interval", 0.95, ""),
    ):
        if rows[name].notna().any():
            chart = charts.by_outcome(rows, medians, name, ideal, colours)
            columns = [text("Method", "method"), column("Median", name, percent, "key")]
            blocks.append(listing(medians, columns, title=title, note=note, chart=chart))
    lead = (
        "B is the bias of the unweighted opt-in sample, and b what a method leaves. "
        "Each dot is an outcome, an arrowhead one that is off the scale, and each bar the median."
    )
    return Section(f"Bias reduction: {setting}", lead, blocks)


def _coverage(summary: pd.DataFrame) -> Section | None:
    wide = by_scope(summary).dropna(subset="coverage")
    if wide.empty:
        return None
    columns = [
        *_RUN,
        *_scoped(wide, "Coverage", "coverage", percent),
        _measure("SE over true spread", "se_ratio"),
    ]
    lead = "How often the 95% intervals held the true value, and whether the standard errors were right."
    return Section("Coverage", lead, [listing(wide, columns, most=MAX_ROWS)])


def _weights(summary: pd.DataFrame) -> Section:
    columns = [
        *_RUN,
        _measure("CV", "cv", partial(fixed, digits=3)),
        _measure("Balance", "balance", partial(fixed, digits=4)),
        column("Opt-in share", "opt_in_share", percent),
        column("Trials", "trials", count),
        column("CPU seconds a trial", "seconds", partial(fixed, digits=3)),
    ]
    rows = summary[(summary["scope"] == "population") & (summary["method"] != PROBABILITY)]
    lead = "The pseudo-weights' coefficient of variation, and their mean absolute standardised difference."
    return Section("Weights", lead, [listing(rows, columns, most=MAX_ROWS)])


def _failures(failures: pd.DataFrame) -> Section | None:
    if failures.empty:
        return None
    columns = [
        *_RUN,
        column("Trials", "trials", count),
        column("First", "first_trial", count),
        text("Cause", "message"),
    ]
    return Section(
        "Failed trials", "These are left out of that method's measures.", [listing(failures, columns)]
    )
