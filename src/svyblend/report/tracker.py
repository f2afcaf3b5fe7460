"""What a run's report and summary say of its tracker."""

from typing import Any

import pandas as pd

from svyblend.core.stage import Tables
from svyblend.report.blocks import Block, Listing, Section, column, listing, text
from svyblend.report.formats import absent, count, counted, fixed, percent, quoted, series
from svyblend.study.schema import Study


def vendor_label(name: Any) -> str:
    return "The opt-in sample" if absent(name) else name


def breaks_listing(breaks: pd.DataFrame, title: str = "") -> Listing:
    columns = [
        column("From wave", "wave"),
        *(
            column(head, name, lambda value: "all" if absent(value) else value, "text")
            for head, name in (("Vendor", "vendor"), ("Question", "question"))
        ),
        text("How known", "kind"),
        text("Reason", "reason"),
    ]
    return listing(breaks, columns, title=title)


def tracker_sentences(tables: Tables) -> list[str]:
    """Nothing for a run that tracked no vendor."""
    if "tracked_vendors" not in tables:
        return []
    history, breaks = tables["raw_history"], tables["bias_breaks"]
    number, learned = len(history) + 1, int((history["replicates"] > 0).sum())
    sentences = [
        f"This is wave {number} of a tracker, and it learned the opt-in bias from {counted(learned, 'earlier wave')}."
        if learned
        else f"This is wave {number} of a tracker, and no earlier release had measured the opt-in bias."
    ]
    if "gaps" not in tables:
        months = tables["tracked_vendors"]["months_since"].min()
        age = "" if absent(months) else f" in the {fixed(months, 1)} months since it was measured"
        sentences.append(
            f"It has no probability sample, so its intervals allow for drift{age}, but not for a break."
        )
    new = breaks[(breaks["wave"] == number) & (breaks["kind"] == "detected")]
    for vendor in new["vendor"][new["question"].isna()]:
        whose = "the opt-in sample" if absent(vendor) else quoted(vendor)
        sentences.append(f"The bias of {whose} broke in this wave, and is being learned anew.")
    if len(jumped := new["question"].dropna().unique()):
        sentences.append(
            f"The bias jumped in {series(map(quoted, jumped))}; look for a change of wording or coding."
        )
    return sentences


def tracker_method(tables: Tables) -> str:
    """For the methods statement."""
    waves = counted(int((tables["raw_history"]["replicates"] > 0).sum()), "earlier wave")
    compared = "this wave and " if "gaps" in tables else ""
    return (
        "Each opt-in source was raked to the margins on its own. "
        "Its bias in each question, overall and within groups, was estimated from its differences "
        f"from the probability sample in {compared}{waves}, as a random walk with occasional breaks. The weights were "
        "calibrated to estimates net of that bias. True values were not averaged across waves. This assumes that the "
        "probability sample is unbiased, which these data cannot check."
    )


def tracker_section(study: Study, tables: Tables) -> Section | None:
    if not (sentences := tracker_sentences(tables)):
        return None
    columns = [
        column("Vendor", "vendor", vendor_label, "text"),
        column("Waves compared", "comparisons", count),
        column("Typical bias", "bias_sd", fixed, "key"),
        column("Drift a month", "drift_sd", lambda value: fixed(value, 3)),
        column("Weight in the targets", "opt_in_share", lambda share: percent(share, 0)),
    ]
    note = "Bias and drift are in the answers' standard deviations."
    blocks: list[Block] = [listing(tables["tracked_vendors"], columns, note=note)]
    if len(tables["bias_breaks"]):
        blocks.append(breaks_listing(tables["bias_breaks"], "Breaks"))
    if len(history := tables["raw_history"]):
        columns = [
            column("Wave", "wave"),
            text("Release", "release"),
            text("Date", "date"),
            text("Seal", "seal"),
        ]
        blocks.append(listing(history[::-1], columns, order="latest", title="Earlier waves", folded=True))
    return Section("Tracker", " ".join(sentences), blocks)
