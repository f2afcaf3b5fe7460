"""Which columns the weights protect from the opt-in sample's bias, and what is known of the rest."""

from collections.abc import Iterator

import numpy as np

from svyblend.analysis.bias import LEFT_OUT
from svyblend.core.stage import Tables
from svyblend.core.tables import NONPROBABILITY
from svyblend.core.tables.frames import measure_values
from svyblend.report.blocks import Block, Column, Paragraph, Section, column, listing, text
from svyblend.report.estimates import OUTCOME, in_units
from svyblend.report.formats import counted, fixed, percent, series
from svyblend.study.schema import Study

MAX_LISTED = 1500


def protection_section(study: Study, tables: Tables) -> Section | None:
    blocks = [*_column_blocks(tables), *_overturning_blocks(tables)]
    lead = "A protected question is steered towards the probability sample as far as its gap suggests bias."
    if "tracked_vendors" in tables:
        lead = "A protected question is steered to an estimate that is net of its learned bias."
    return Section("Shared questions", lead * ("protection" in tables), blocks) if blocks else None


def assumption_sentences(tables: Tables) -> Iterator[str]:
    """For the methods statement: the opt-in share, the outcome targets, and the checks on the assumptions."""
    blend = measure_values(tables["blend"])
    yield f"Opt-in respondents carry {percent(blend['opt_in_share'], 0)} of the final weight."
    if "outcome_shares" in tables and "protection" in tables and "tracked_vendors" not in tables:
        gaps = tables["outcome_shares"]
        yield (
            f"The weighted samples were compared on {counted(gaps['outcome'].nunique(), 'shared question')}, "
            "overall, within groups and in pairs; they differed by over three standard errors on "
            f"{gaps.loc[gaps['z'].abs() > 3, 'outcome'].nunique():,}. The final weights were calibrated to an "
            "outcome target for each answer: the probability sample's estimate, moved towards the opt-in sample's "
            "by a share that falls as their gap grows. That assumes that the probability sample is unbiased and "
            "that a question means the same in both samples; neither can be checked from these data."
        )
    if "estimate_quality" in tables:
        for score in tables["estimate_quality"].query("measure == 'departure'")["value"]:
            yield (
                "As a check, the blend was compared with the probability sample alone on every shared question; "
                f"its largest departure, adjusted for their number, has a z score of {fixed(score, 1)}."
            )


def opt_in_only_sentences(tables: Tables) -> Iterator[str]:
    estimates = tables["estimates"]
    alone = estimates[(estimates["sample"] == NONPROBABILITY) & estimates["by"].isna()]
    left_out = alone.get("bias", LEFT_OUT) == np.full(len(alone), LEFT_OUT)
    if len(names := alone.loc[~left_out, "outcome"].unique()) and "blend" in tables:
        yield (
            f"The estimates of {series(names)} rest on the opt-in sample alone. It was balanced on the "
            "shared questions, and the "
            f"intervals allow for a bias of {fixed(tables['protection']['bias_sd'].max())} standard deviations, "
            "which is what those show when each is left out in turn."
        )
    if len(names := alone.loc[left_out, "outcome"].unique()):
        yield f"The estimates of {series(names)} rest on the opt-in sample alone, and their intervals leave bias out."


def _column_blocks(tables: Tables) -> Iterator[Block]:
    if "protection" not in tables:
        return
    table = tables["protection"].merge(tables["column_roles"][["variable", "role"]], on="variable")
    columns = [text("Column", "variable"), text("Role", "role"), text("Why", "reason")]
    for protected, rows in table.groupby("protected"):
        title = f"{'Protected' if protected else 'Not protected'}: {counted(len(rows), 'column')}"
        note = "" if protected else "[questions] protect and ignore change these choices."
        yield listing(
            rows, columns, most=MAX_LISTED, title=title, note=note, folded=protected or len(rows) > 15
        )
    if len(skipped := tables["skipped_groups"]):
        columns = [
            text("Question", "variable"),
            text("Not asked by", "source"),
            text("Of", "by"),
            text("Group", "group"),
        ]
        note = "Estimates that reach into these groups come from the other sample alone."
        yield listing(skipped, columns, title="Groups that one sample skipped", note=note)
    if sentences := " ".join(opt_in_only_sentences(tables)):
        yield Paragraph(sentences, "Asked of the opt-in sample only")


def _overturning_blocks(tables: Tables) -> Iterator[Block]:
    """A bias as large as the margin of error leaves an even chance that the interval misses."""
    if "estimates" not in tables or "bias" not in (estimates := tables["estimates"]):
        return
    alone = (estimates["sample"] == NONPROBABILITY) & (estimates["bias"] == LEFT_OUT)
    rows = estimates[alone & estimates["by"].isna() & (estimates["se"] > 0)]
    if len(rows):
        margins = (rows["upper"] - rows["lower"]) / 2
        rows = rows.assign(margin=margins, standard=margins / rows["se"] / np.sqrt(rows["effective_size"]))
        columns = [
            *OUTCOME,
            Column("Estimate", lambda row: in_units(row, "estimate", unit="%")),
            Column("Overturned by a bias of", lambda row: in_units(row, "margin"), "key"),
            column("In standard deviations", "standard", fixed),
        ]
        note = (
            "These intervals leave bias out. With a bias of this size, in percentage points for a share, an interval "
            "misses the truth half of the time. In real opt-in panels, half of the answers have been off by over "
            "0.13 standard deviations after weighting."
        )
        yield listing(rows, columns, title="How large a bias would overturn an interval", note=note)
