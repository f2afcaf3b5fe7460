"""What is known of the population: margins from the targets and the reference, and the reference's cells."""

from dataclasses import dataclass, field
from decimal import Decimal
from math import fsum

import numpy as np
import pandas as pd

from svyblend.core.stage import Outputs, Tables
from svyblend.core.tables import PROBABILITY, REFERENCE
from svyblend.core.tables.frames import measures
from svyblend.methods.arrays import Floats
from svyblend.methods.weighted import effective_size
from svyblend.readers.cells import name_key
from svyblend.stages.validate.domain_targets import read_domain_targets
from svyblend.stages.validate.frames import categorical, level_frame, typed
from svyblend.stages.validate.margins import Raking, join_margin, margin_variables
from svyblend.stages.validate.reference import Reference
from svyblend.stages.validate.reference_errors import reference_errors
from svyblend.stages.validate.targets import TargetMargin, read_targets
from svyblend.stages.validate.variables import Variables

CELL_COLUMNS = ("total", "rows")


@dataclass
class Population:
    rakings: list[Raking] = field(default_factory=list)
    tables: Outputs = field(default_factory=dict)
    """The reference's."""


def read_population(tables: Tables, variables: Variables, start: Floats) -> Population:
    """`start` are the weights of the sample that is raked, whose sum is the population's size for want of another."""
    settings, findings = variables.settings, variables.findings
    reference = Reference(tables, settings.reference, variables) if settings.reference else None
    size = (reference and reference.population) or fsum(start.tolist())
    if settings.targets.within:
        margins = read_domain_targets(tables, variables, start * (size / start.sum()))
    else:
        margins = read_targets(tables, settings.targets, size, findings)
    for name in (*(margin.name for margin in margins), *settings.targets.margins):
        variables.margins.update(margin_variables(name, variables))
    found = Population([raking for margin in margins if (raking := join_margin(margin, variables))])
    if reference and len(reference.file):
        sound = [margin.total for margin in margins if margin.sound]
        total = sound[0] if sound else Decimal(settings.targets.population or size)
        # Only an opt-in sample alone is weighted to the reference's covariates, and a tracker's has its own targets.
        alone = variables.samples[0].source != PROBABILITY and "raw_history" not in tables
        _add_reference(found, reference, variables, total, alone)
    return found


def _add_reference(
    found: Population, reference: Reference, variables: Variables, size: Decimal, alone: bool
) -> None:
    settings, findings, before = variables.settings, variables.findings, len(variables.findings.problems)
    margins = {
        ":".join(names): [reference.column(name, "raking variable", levelled=True) for name in names]
        for names in _margin_names(variables, [raking.name for raking in found.rakings])
    }
    covariates = [reference.column(name, "covariate") for name in settings.covariates if alone]
    used = [column for columns in margins.values() for column in columns] + covariates
    for column in used:
        if column.name in CELL_COLUMNS:
            message, hint = f"A variable of the reference cannot be called {column.name!r}.", "Rename it."
            findings.problem("name-reserved", message, hint, REFERENCE, column.name)
    if not used or len(findings.problems) > before:
        return
    cells, slots = reference.cells(used), {}
    for name, columns in margins.items():
        margin, levels, combination = reference.margin(
            name, columns, cells, settings.targets.missing != "error"
        )
        if raking := join_margin(_scaled(margin, size), variables):
            found.rakings.append(raking)
            places = np.array([raking.places.get(level or "", -1) for level in levels])
            slots[raking.name] = categorical(places[combination], raking.levels)
    named = {column.name: column for column in used}
    scale, sampled = float(size) / cells.totals.sum(), reference.is_sampled(used)
    errors = reference_errors(reference, cells) if sampled else None
    found.tables = {
        "reference_cells": pd.DataFrame(
            {name: typed(column, column.parts[-1][cells.examples]) for name, column in named.items()}
            | {"total": cells.totals * scale, "rows": np.bincount(cells.of_row)}
        ),
        "reference_levels": level_frame(list(named.values()), {})[["variable", "kind", "level"]],
        "reference_summary": measures(
            rows=len(reference.weights),
            cells=len(cells.totals),
            population=float(size),
            sampled=sampled,
            effective_size=round(effective_size(reference.weights), 3),
            margins=len(margins),
            error_units=0 if errors is None or errors.empty else errors["unit"].max() + 1,
        ),
    }
    if slots:
        found.tables["reference_margins"] = pd.DataFrame(slots)
    if errors is not None:
        found.tables["reference_errors"] = errors.assign(error=errors["error"] * scale)


def _margin_names(variables: Variables, given: list[str]) -> list[list[str]]:
    """Each margin's variables. Within domains, each margin is crossed with them, and they are a margin too."""
    settings, taken = variables.settings.targets, {frozenset(name_key(name).split(":")) for name in given}
    within = [variables.spelling(settings.within)] if settings.within else []
    margins = (
        [within] if within and settings.margins and frozenset(map(name_key, within)) not in taken else []
    )
    for margin in dict.fromkeys(settings.margins):
        names = list(dict.fromkeys([*within, *margin_variables(margin, variables)]))
        if (key := frozenset(map(name_key, names))) in taken:
            message = f"The margin {margin!r} is given twice."
            hint = "Take it from the targets or from the reference, once."
            variables.findings.problem("study-invalid", message, hint, "study")
        elif names != within:
            margins.append(names)
            taken.add(key)
    return margins


def _scaled(margin: TargetMargin, size: Decimal) -> TargetMargin:
    total = margin.total
    margin.values = {level: value / total * size for level, value in margin.values.items()}
    return margin
