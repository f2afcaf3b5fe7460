"""The two answers that open a run's report: are the weights fit to release, and what did opt-in cases buy?"""

import pandas as pd

from svyblend.core.samples import Samples
from svyblend.core.stage import Tables
from svyblend.report.blocks import Verdict
from svyblend.report.designs import SAMPLE_NAMES, one_sample_sentences
from svyblend.report.formats import count, counted
from svyblend.report.purchase import purchase, purchase_sentences
from svyblend.report.tracker import tracker_sentences
from svyblend.report.vendors import vendor_sentences

WORST_FIRST = ("failed", "waived", "warning", "passed")
MAX_CAUTIONS = 6


def worst_first(checks: pd.DataFrame) -> pd.DataFrame:
    return checks.sort_values("status", key=lambda status: status.map(WORST_FIRST.index), kind="stable")


def sample_sizes(tables: Tables) -> tuple[int, int]:
    samples = Samples.of(tables)
    return len(samples.probability), len(samples.opt_in)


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
    sentences = tracker_sentences(tables)
    if len(sizes) == 1:
        sentences = sentences or list(one_sample_sentences(tables, *sizes))
        return Verdict(status, headline, [" ".join(sentences)], cautions, figures)
    if ratio := purchase(tables).get("margin_ratio"):
        figures.append((f"{ratio**-2:.1f}×", "the effective size of the probability sample alone"))
    sentences = [*purchase_sentences(tables, *sizes.values()), *sentences]
    if "departure" in set(raised["check"]):
        sentences.append(
            "The blend is further from the probability sample than chance allows, so its bias may outweigh any gain."
        )
    return Verdict(status, headline, [" ".join([*sentences, *vendor_sentences(tables)])], cautions, figures)
