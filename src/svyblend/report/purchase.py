"""What the opt-in cases bought, in plain words."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from svyblend.core.stage import Tables
from svyblend.core.tables.frames import measure_values
from svyblend.report.formats import count, counted, percent, quoted, series
from svyblend.report.gaps import CLEAR_GAP, clear_gaps, ranked_gaps

NO_GAIN = 0.03
"""Margins of error that narrow by less than this count as unchanged."""
MAX_NAMED = 4


def purchase(tables: Tables) -> dict[str, float]:
    """The table `purchase`. Runs in format 1 have only the declared outcomes' gains to go by."""
    if "purchase" in tables:
        return measure_values(tables["purchase"])
    gains = tables["gains"].dropna(subset="gain") if "gains" in tables else pd.DataFrame()
    if gains.empty:
        return {}
    ratio = np.sqrt((gains["probability_effective_size"] / gains["effective_size"]).mean())
    return {"questions": gains["outcome"].nunique(), "margin_ratio": ratio}


def purchase_sentences(tables: Tables, probability: int, opt_in: int) -> Iterator[str]:
    found, cases = purchase(tables), f"The {counted(opt_in, 'opt-in case')}"
    if not found.get("questions"):
        yield "No question was asked in both samples, so the opt-in sample's bias and gain cannot be measured."
        return
    questions = counted(int(found["questions"]), "shared question")
    if "replicate_scales" not in tables:
        yield "Without standard errors, what the opt-in sample added cannot be measured."
    elif "margin_ratio" not in found:
        yield "No question varies enough in the probability sample to measure what the opt-in sample added."
    elif (ratio := found["margin_ratio"]) > 1 - NO_GAIN:
        yield f"{cases} bought nothing for the whole population:"
        yield f"on {questions}, margins of error are no narrower than from the probability sample alone."
    else:
        yield f"{cases} narrowed the whole population's margins of error by {percent(1 - ratio, 0)},"
        yield f"on average over {questions}."
        worth = float(f"{probability / ratio**2 - probability:.2g}")
        yield f"That is worth about {count(worth)} more probability cases."
    yield from _group_sentences(tables)
    yield from _bias_sentences(tables, questions)


def _group_sentences(tables: Tables) -> Iterator[str]:
    estimates = tables["estimates"]
    groups = estimates[
        estimates["by"].notna() & (estimates["sample"] == "both") & (estimates["probability_se"] > 1e-9)
    ]
    squares = (groups["se"] / groups["probability_se"]) ** 2
    narrowing = 1 - np.sqrt(squares.groupby([groups["by"], groups["group"]], observed=True).median().dropna())
    if len(narrowing) and narrowing.max() > NO_GAIN:
        by, group = narrowing.idxmax()
        usual, most = percent(narrowing.median(), 0), percent(narrowing.max(), 0)
        parts = [f"by {usual} in the typical group"] if narrowing.median() > NO_GAIN else []
        parts += [] if parts and most == usual else [f"most for {quoted(f'{by}: {group}')}, by {most}"]
        yield f"Groups' margins narrowed {', and '.join(parts)}."


def _bias_sentences(tables: Tables, questions: str) -> Iterator[str]:
    share = percent(measure_values(tables["blend"])["opt_in_share"], 0)
    if "protection" not in tables:
        gains = tables["gains"]
        if len(apart := gains.loc[gains["gap"].abs() > CLEAR_GAP * gains["gap_se"], "outcome"].unique()):
            yield f"Once weighted, the samples differ by over three standard errors on {_named(apart)}."
        yield f"The opt-in cases carry {share} of the weight, and the margins leave out their bias."
        return
    if "outcome_shares" in tables:
        gaps = ranked_gaps(tables)
        if len(apart := clear_gaps(gaps)["outcome"].unique()):
            yield f"The samples clearly differ on {len(apart):,} of {questions} ({_named(apart)}),"
            tracked = "tracked_vendors" in tables
            yield f"where the blend {'takes the bias out' if tracked else 'keeps close to the probability sample'}."
        elif (usual := gaps.groupby(["outcome", "level"], dropna=False)["opt_in_share"].sum().mean()) > 1 / 3:
            yield "No question shows clear bias. If there is none, the real errors are smaller than the margins"
            yield f"suggest: about {percent(1 - np.sqrt(1 - min(usual, 1)), 0)} below the probability sample's."
    yield f"The opt-in cases carry {share} of the weight, and the margins allow for their bias."
    roles = tables["column_roles"]
    if len(left := roles.loc[roles["role"].isin(["incomparable", "ignored"]), "variable"]):
        yield f"The weights do not protect {_named(left)}; the report's section “Shared questions” says why."


def _named(names: np.ndarray | pd.Series) -> str:
    return series(map(quoted, names), MAX_NAMED)
