"""The report on one run."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd
from markupsafe import Markup

from svyblend.core.stage import Tables
from svyblend.disclosure.public import PublicTables
from svyblend.report import diagnostics
from svyblend.report.areas import areas_section
from svyblend.report.blocks import Block, Facts, Section, column, listing, text
from svyblend.report.designs import subtitle
from svyblend.report.estimates import domains_section, estimates_section, gains_section
from svyblend.report.exclusions import response_section, screening_section
from svyblend.report.formats import as_set, heading, plain
from svyblend.report.page import render_page
from svyblend.report.protection import protection_section
from svyblend.report.statement import statement_section
from svyblend.report.tracker import tracker_section
from svyblend.report.vendors import vendors_section
from svyblend.report.verdict import run_verdict, worst_first
from svyblend.study.schema import Study


def render_run_report(study: Study, tables: Tables, provenance: Mapping[str, Any]) -> str:
    """One HTML file. `tables` includes `checks`. Every section sees them under disclosure control.

    `provenance` is shown as it is given: a value as a fact, a mapping as a group of facts, and a list of
    mappings as a table.
    """
    tables = PublicTables(study, tables)
    builders = (
        estimates_section,
        areas_section,
        tracker_section,
        gains_section,
        protection_section,
        vendors_section,
        domains_section,
        response_section,
        screening_section,
        diagnostics.balance_section,
        diagnostics.overlap_section,
        diagnostics.weights_section,
        diagnostics.margins_section,
        diagnostics.coverage_section,
        diagnostics.ranking_section,
        diagnostics.models_section,
        diagnostics.own_tables_section,
        _checks_section,
    )
    sections = [
        *(build(study, tables) for build in builders),
        Section("Provenance", "", list(_provenance_blocks(study, tables, provenance))),
        statement_section(study, tables),
    ]
    return _page(study, tables, sections)


def render_notebook_summary(study: Study, tables: Tables) -> str:
    """The verdict and the estimates, in a frame that keeps their style apart from the notebook's."""
    tables = PublicTables(study, tables)
    page = _page(study, tables, [estimates_section(study, tables)])
    frame = '<iframe title="{}" sandbox srcdoc="{}" style="width: 100%; height: 720px; border: 0"></iframe>'
    return str(Markup(frame).format(study.study.name, page))


def _page(study: Study, tables: Tables, sections: list[Section | None]) -> str:
    return render_page("Weighting report", study.study.name, subtitle(study), sections, run_verdict(tables))


def _checks_section(study: Study, tables: Tables) -> Section:
    checks = worst_first(tables["checks"])
    judged = (checks["kind"] == "threshold") | (checks["status"] != "passed")
    labels = [column("Check", "check", heading, "text"), text("Of", "subject")]
    status = column("Result", "status", style="status")
    levels = [
        column("Value", "value", style="key"),
        column("Warns above", "warn", as_set),
        column("Stops above", "stop", as_set),
    ]
    blocks = [listing(checks[judged], [*labels, *levels, status], order="worst")]
    if len(rest := checks[~judged]):
        title = f"{len(rest):,} checks of the schema and the invariants passed"
        counts = rest.groupby(["kind", "check"], observed=True).size().reset_index(name="passed")
        columns = [column("Suite", "kind", heading, "text"), labels[0], column("Passed", "passed")]
        blocks.append(listing(counts, columns, title=title, folded=True))
    lead = "Thresholds are the statistician's and can be waived with a reason. Invariants cannot."
    return Section("Checks", lead, blocks)


def _provenance_blocks(study: Study, tables: Tables, provenance: Mapping[str, Any]) -> Iterator[Block]:
    facts = {"Method": study.study.method, "Seed": str(study.study.seed)}
    groups: list[Block] = []
    for name, value in provenance.items():
        if isinstance(value, Mapping):
            groups.append(Facts({str(key): plain(item) for key, item in value.items()}, heading(name)))
        elif isinstance(value, list):
            groups.append(listing(pd.DataFrame(value), title=heading(name)))
        else:
            facts[heading(name)] = str(value)
    yield Facts(facts)
    yield from groups
    if "preparation" in tables and len(tables["preparation"]):
        yield listing(tables["preparation"], title="Changes made to the data", folded=True)
