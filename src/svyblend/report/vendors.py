"""Each vendor's measured bias, and the weight that it was given."""

from collections.abc import Iterator

import pandas as pd

from svyblend.core.stage import Tables
from svyblend.report.blocks import Column, Section, column, listing, text
from svyblend.report.estimates import OUTCOME, Row, in_units
from svyblend.report.formats import count, fixed, percent, quoted, series
from svyblend.report.gaps import clear_gaps, ranked_gaps
from svyblend.study.schema import Study

MAX_NAMED = 4


def _gaps(tables: Tables) -> pd.DataFrame:
    """The clearest bias first."""
    gaps = ranked_gaps(tables).merge(tables["vendors"], on="vendor")
    return gaps.assign(se=gaps.get("se", gaps["gap"] / gaps["z"]), estimate=gaps["target"])


def vendor_summary(tables: Tables) -> pd.DataFrame:
    """A row a vendor, with the outcome on which its bias is clearest. Empty unless vendors were judged."""
    if "vendors" not in tables or "outcome_shares" not in tables:
        return pd.DataFrame()
    return _gaps(tables).drop_duplicates("vendor").sort_values("vendor")


def _clearest(row: Row) -> str:
    return row["outcome"] if pd.isna(row["level"]) else f"{row['outcome']}: {row['level']}"


_GAP = [
    Column("Gap", lambda row: in_units(row, "gap", sign="+"), "key"),
    Column("SE", lambda row: in_units(row, "se")),
]
VENDOR_COLUMNS = [
    text("Vendor", "vendor"),
    Column("Clearest gap", _clearest, "text"),
    *_GAP,
    column("Rows", "n", count),
    column("Share of the blend", "share", lambda share: percent(share, 0)),
]


def vendor_sentences(tables: Tables) -> Iterator[str]:
    if (vendors := vendor_summary(tables)).empty:
        return
    biased = clear_gaps(_gaps(tables)).groupby("vendor", sort=False)["outcome"].unique()
    shares = vendors.set_index("vendor")["share"]
    for vendor, outcomes in biased.head(MAX_NAMED).items():
        yield (
            f"The vendor {quoted(str(vendor))} is biased on {series(map(quoted, outcomes), MAX_NAMED)}, "
            f"and its share of the blend is {percent(shares[vendor], 0)}."
        )
    if len(biased) > MAX_NAMED:
        yield f"Bias shows in {len(biased) - MAX_NAMED:,} more of the vendors."


def vendors_section(study: Study, tables: Tables) -> Section | None:
    if (vendors := vendor_summary(tables)).empty:
        return None
    lead = (
        "Each vendor is weighted to the population on its own. A gap is its estimate less the probability "
        "sample's, beyond what the covariates explain; for shares it is in percentage points."
    )
    columns = [
        *OUTCOME,
        text("Vendor", "vendor"),
        *_GAP,
        column("z", "z", lambda z: fixed(z, 1, "+")),
        column("Share for this outcome", "opt_in_share", lambda share: percent(share, 0)),
    ]
    blocks = [
        listing(vendors, VENDOR_COLUMNS, note="The share is the vendor's part of the delivered weight."),
        listing(_gaps(tables), columns, order="clearest", title="Every gap, the clearest first"),
    ]
    return Section("Vendors", lead, blocks)
