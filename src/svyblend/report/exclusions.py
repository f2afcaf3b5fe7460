"""The report's sections on who responded and who was screened out."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from svyblend.core.dispositions import TITLES
from svyblend.core.stage import Tables
from svyblend.disclosure.public import PublicTables
from svyblend.disclosure.suppression import withheld_counts
from svyblend.report.blocks import Block, Column, Paragraph, Section, column, listing, text
from svyblend.report.designs import SAMPLE_NAMES
from svyblend.report.estimates import OUTCOME, Row, in_units
from svyblend.report.exclusion_sentences import whom
from svyblend.report.formats import count, fixed, percent, plain, quoted
from svyblend.study.schema import Study

_STEP = column(
    "Step", "step", {"eligibility": "Unknown eligibility", "nonresponse": "Nonresponse"}.__getitem__, "text"
)


def response_section(study: Study, tables: Tables) -> Section | None:
    if "dispositions" not in tables:
        return None
    public = PublicTables(study, tables)
    cases = tables["dispositions"].query("cases > 0")
    rates = [
        column("Unweighted", "unweighted", percent, "key"),
        column("By base weight", "weighted", percent),
    ]
    blocks: list[Block] = [
        listing(
            cases.assign(share=cases["cases"] / cases["cases"].sum()),
            [
                column("Disposition", "disposition", TITLES.__getitem__, "text"),
                column("Cases", "cases", count, "key"),
                column("Share", "share", percent),
            ],
        ),
        listing(
            tables["response_rates"],
            [text("Rate", "rate"), *rates],
            title="AAPOR's outcome rates",
            note="e, the eligible share of the unknown cases, is taken to be that of the known cases.",
        ),
        *_adjustment_blocks(public),
    ]
    lead = (
        "The respondents take on the weight of the eligible cases who gave no interview, before any raking."
    )
    return Section("Response", lead, blocks)


def _adjustment_blocks(public: PublicTables) -> Iterator[Block]:
    """Classes and levels are named by frame values, so small ones are left out."""
    tables = public.private
    if "response_balance" in tables:
        balance = tables["response_balance"]
        small = balance.groupby("variable")["n"].transform(
            lambda n: withheld_counts(n.to_numpy(), public.fewest)
        )
        balance = balance[~small.astype(bool) & (balance["n"] >= public.fewest)]
        titles = {"eligible": "Eligible cases", "respondents": "Respondents", "adjusted": "Adjusted"}
        figures = [Column(title, partial(_share_or_mean, name)) for name, title in titles.items()]
        columns = [text("Variable", "variable"), text("Level", "level"), *figures]
        yield listing(balance, columns, title="The frame's variables, before and after the adjustment")
    if "response_classes" in tables:
        classes = tables["response_classes"].sort_values("factor", ascending=False, kind="stable")
        shown = classes[classes["kept"] >= public.fewest]
        columns = [
            *(_STEP, text("Class", "class"), column("Cases", "cases", count), column("Kept", "kept", count)),
            *(column("Weighted rate", "rate", percent), column("Factor", "factor", fixed, "key")),
        ]
        note = f"Classes that keep fewer than {public.fewest} cases are not shown." * (
            len(shown) < len(classes)
        )
        yield listing(shown, columns, title="Weighting classes", order="heaviest", note=note, folded=True)
    if "response_model" in tables:
        terms = tables["response_model"]
        shown = balance["variable"].str.cat(balance["level"], sep=": ").fillna(balance["variable"])
        terms = terms[terms["term"].isin(["Intercept", *shown])]
        columns = [
            _STEP,
            text("Term", "term"),
            column("Coefficient", "value", lambda value: fixed(value, 3, "+")),
        ]
        note = "On the logit scale. A number's is per standard deviation. Small levels are not shown."
        yield listing(terms, columns, title="Response models", note=note, folded=True)


def _share_or_mean(name: str, row: Row) -> str:
    return plain(row[name]) if pd.isna(row["level"]) else percent(row[name])


def screening_section(study: Study, tables: Tables) -> Section | None:
    if "screening" not in tables:
        return None
    counts = PublicTables(study, tables)["screening"]
    columns = [
        text("Rule", "rule"),
        Column(
            "Sample",
            lambda row: (
                plain(row["vendor"]) if pd.notna(row["vendor"]) else SAMPLE_NAMES[row["source"]].capitalize()
            ),
            "text",
        ),
        *(column(name.capitalize(), name, count) for name in ("screened", "flagged")),
        column("Excluded", "excluded", count, "key"),
        Column("Share", lambda row: percent(row["excluded"] / row["screened"])),
    ]
    note = "A respondent whom several rules flag is excluded under the first."
    blocks = [listing(counts, columns, note=note), *_effect_blocks(study, tables)]
    lead = " ".join(
        f"{quoted(name)} excludes respondents {whom(study, tables, name)}." for name in study.screen
    )
    return Section("Screening", lead, blocks)


def _effect_blocks(study: Study, tables: Tables) -> Iterator[Block]:
    title, public = "The effect on the estimates", PublicTables(study, tables)
    if not (tables["screening"]["excluded"].any() and study.outcomes):
        return
    if (unscreened := public.private["unscreened_estimates"]).empty:
        yield Paragraph(
            "The samples cannot be weighted with the excluded rows in, so it is not known.", title
        )
        return
    estimates = public["estimates"]
    both = estimates[estimates["by"].isna()].merge(unscreened, on=["outcome", "level"], suffixes=("", "_all"))
    # The difference rests on the excluded who answered, and would give a few of them away.
    both = both[both["estimate"].notna() & ~(both["n_all"] - both["n"]).between(1, public.fewest - 1)]
    if both.empty:
        yield Paragraph(
            f"It rests on fewer than {public.fewest} excluded respondents, and is withheld.", title
        )
        return
    both = both.assign(change=both["estimate"] - both["estimate_all"])
    both = both.assign(z=both["change"] / both["se"]).sort_values(
        "z", key=abs, ascending=False, kind="stable"
    )
    columns = [
        *OUTCOME,
        Column("With everyone", lambda row: in_units(row, "estimate_all")),
        Column("Screened", lambda row: in_units(row, "estimate")),
        Column("Change", lambda row: in_units(row, "change", sign="+"), "key"),
        column("In standard errors", "z", lambda z: fixed(z, 1, "+")),
    ]
    note = "The whole weighting was repeated with nobody screened out. Shares are in percentage points."
    yield listing(both, columns, title=title, order="largest", note=note)
