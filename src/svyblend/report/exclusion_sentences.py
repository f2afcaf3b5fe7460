"""Nonresponse and screening in words, for the methods statement and the terminal."""

import re
from collections.abc import Iterator

from svyblend.analysis.conditions import Condition
from svyblend.core.stage import Tables
from svyblend.disclosure.public import PublicTables
from svyblend.report.designs import SAMPLE_NAMES
from svyblend.report.formats import counted, percent, series
from svyblend.study.nonresponse import ResponseAdjustment
from svyblend.study.schema import Study

_CONSTANT = re.compile(r"""\b\d[\d.]*|['"\u2018“][^'"’”]*['"’”]""")


def response_rate_sentences(tables: Tables) -> Iterator[str]:
    if "dispositions" not in tables:
        return
    cases = tables["dispositions"].set_index("disposition")["cases"]
    rates = tables["response_rates"].set_index("rate")
    yield (
        f"Of {counted(cases.sum(), 'case')} drawn, {cases['ineligible']:,} were not eligible and "
        f"{cases['unknown']:,} were of unknown eligibility."
    )
    by_count, by_weight = (rates[name].map(percent) for name in ("unweighted", "weighted"))
    lowest, usual = ("RR2", "RR4") if cases["partial"] else ("RR1", "RR3")
    estimated = f", taking {by_count['e']} of the unknown cases to be eligible" if cases["unknown"] else ""
    least = f"; {lowest} was {by_count[lowest]}" if cases["unknown"] else ""
    yield (
        f"The response rate was {by_count[usual]} (AAPOR {usual}{estimated}), "
        f"or {by_weight[usual]} by base weight{least}."
    )
    if cases["partial"]:
        yield f"Without the {counted(cases['partial'], 'partial interview')}, RR3 was {by_count['RR3']}."


def nonresponse_sentences(study: Study, tables: Tables) -> Iterator[str]:
    if not (settings := study.nonresponse):
        return
    if tables["dispositions"].set_index("disposition").loc["unknown", "cases"]:
        own = settings.eligibility_classes
        how = _how(settings if own is None else ResponseAdjustment(classes=own))
        yield f"The base weights of cases of unknown eligibility were shared among the other cases {how}."
    yield f"The weights of eligible nonrespondents were shared among the respondents {_how(settings)}."


def _how(settings: ResponseAdjustment) -> str:
    if settings.model:
        model = f"a logistic model on {series(list(settings.model), 30)}"
        return (
            f"within up to {settings.propensity_classes} classes of the propensities from {model}"
            if settings.propensity_classes
            else f"by the inverse of the propensities from {model}"
        )
    pooled = f", pooled to at least {settings.pool_below} cases" if settings.pool_below else ""
    return f"within classes of {series(settings.classes, 30)}{pooled}" if settings.classes else "as one class"


def screening_sentences(study: Study, tables: Tables) -> Iterator[str]:
    if "screening" not in tables:
        return
    counts = PublicTables(study, tables).private["screening"]
    for source, own in counts.groupby("source", sort=False):
        lost = own.groupby("rule", sort=False)["excluded"].sum()
        total, lost = counted(lost.sum(), f"{SAMPLE_NAMES[source]} respondent"), lost[lost > 0]
        if len(lost) > 1:
            parts = (f"{number:,} {whom(study, tables, name)}" for name, number in lost.items())
            yield f"Screening excluded {total}: {'; '.join(parts)}."
        else:
            yield (
                " ".join([f"Screening excluded {total}", *(whom(study, tables, name) for name in lost.index)])
                + "."
            )


def whom(study: Study, tables: Tables, name: str) -> str:
    """The rule in words. A condition that lists single people, as by id or address, shows only its columns."""
    rule, public = study.screen[name], PublicTables(study, tables)
    if rule.where:
        counts = public.private["screening"]
        flagged = counts.loc[counts["rule"] == name, "flagged"].sum()
        if flagged < public.fewest * len(_CONSTANT.findall(rule.where)):
            return f"by a condition on {series(Condition(rule.where).names)}"
    return rule.describe()
