"""Targets given within domains, such as countries, as margins crossed with the domains."""

from decimal import Decimal

import numpy as np

from svyblend.core.stage import Tables
from svyblend.methods.arrays import Floats
from svyblend.readers.cells import match_key, name_key
from svyblend.stages.validate.targets import TARGETS, TargetMargin, TargetRow, grouped, reconcile, target_rows
from svyblend.stages.validate.variables import Variables


def read_domain_targets(tables: Tables, variables: Variables, start: Floats) -> list[TargetMargin]:
    """A domain's size is its own target, or else the sum of its margins, or else its share of `start`."""
    settings, findings = variables.settings.targets, variables.findings
    within = variables.spelling(settings.within or "")
    column = variables.required(within, "domain variable", samples=1, levelled=True)
    population = settings.population or float(start.sum())
    rows = target_rows(tables, settings, population, findings)
    if not (rows and column.sound and column.vocabulary):
        return []
    overall = grouped([row for row in rows if name_key(row.margin) == name_key(within)], findings)
    reconcile([margin for margin in overall if margin.sound], settings.population, population, findings)
    given = {match_key(level): float(total) for margin in overall for level, total in margin.values.items()}
    by_domain: dict[str, list[TargetRow]] = {}
    for row in rows:
        if name_key(row.margin) != name_key(within):
            by_domain.setdefault(row.domain, []).append(row)
    if "" in by_domain:
        hint = f"Give the targets a column {within}, or a table for each domain."
        findings.problem("target-invalid", "Some targets name no domain.", hint, TARGETS, within)
        return []
    sizes = np.bincount(column.parts[0] + 1, start, len(column.levels) + 1)[1:] * (population / start.sum())
    domains, crossed = TargetMargin(within), dict[str, TargetMargin]()
    having: dict[str, set[str]] = {}
    for (domain, own), place in zip(by_domain.items(), column.vocabulary.find(list(by_domain)), strict=True):
        margins = [margin for margin in grouped(own, findings, f" in {domain}") if margin.sound]
        size = 1.0 if place is None else float(sizes[place]) or 1.0
        reconcile(margins, given.get(match_key(domain)), size, findings, f" in {domain}")
        for margin in margins:
            whole = crossed.setdefault(name_key(margin.name), TargetMargin(f"{within}:{margin.name}"))
            whole.values |= {f"{domain}:{level}": total for level, total in margin.values.items()}
            domains.values[domain] = margin.total
            having.setdefault(name_key(margin.name), set()).add(domain)
    for key, margin in crossed.items():
        if lacking := sorted(by_domain.keys() - having[key]):
            message = f"It has no targets for {', '.join(lacking[:8])}."
            findings.problem(
                "target-absent", message, "Give every domain every margin.", TARGETS, margin.name
            )
            margin.sound = False
    if settings.population and abs(domains.total / Decimal(settings.population) - 1) > Decimal("0.005"):
        message = f"The domains add up to {domains.total:,.0f}, not to [rake] population."
        findings.problem("targets-disagree", message, "Correct them, or give the targets as shares.", TARGETS)
    return [domains, *(crossed[key] for key in sorted(crossed))]
