"""Each row's level of each raking margin."""

from dataclasses import dataclass, field
from decimal import Decimal
from itertools import combinations, islice, pairwise

import numpy as np

from svyblend.core.tables import REFERENCE
from svyblend.methods.arrays import Ints
from svyblend.methods.cell_tables import collapse
from svyblend.readers.cells import cell_text, match_key
from svyblend.stages.validate.targets import TargetMargin
from svyblend.stages.validate.variables import Column, Variables


@dataclass
class Cell:
    name: str
    total: Decimal
    rows: int
    """In the sample that is raked."""
    members: list[int]
    """The observed combinations of levels that it holds."""
    given: list[str] = field(default_factory=list)
    """The targets' levels that it holds."""


@dataclass(frozen=True)
class Raking:
    name: str
    codes: Ints
    levels: tuple[str, ...]
    totals: list[float]
    places: dict[str, int]
    """Each of the targets' levels, with its place among `levels`."""


def margin_variables(name: str, variables: Variables) -> list[str]:
    whole = variables.spelling(name)
    crossed = ":" in name and not variables.exists(whole)
    return [variables.spelling(part) for part in name.split(":")] if crossed else [whole]


def join_margin(margin: TargetMargin, variables: Variables) -> Raking | None:
    """None where a problem has been reported."""
    names, settings = margin_variables(margin.name, variables), variables.settings.targets
    source = variables.samples[0].source
    columns = [variables.required(name, "raking variable", samples=1, levelled=True) for name in names]
    if not (margin.sound and all(column.sound for column in columns)):
        return None
    name, findings, size = ":".join(names), variables.findings, len(variables.samples[0])
    observed, combination = _combinations(columns)
    counts = [np.bincount(part + 1, minlength=len(observed) + 1) for part in np.split(combination, [size])][
        : len(variables.samples)
    ]
    if counts[0][0] and settings.missing == "error":
        hint = 'Impute it under [prepare], or set [rake] missing = "keep-share".'
        findings.problem(
            "margin-missing", "The raking variable is missing.", hint, source, name, counts[0][0]
        )
    findings.change(source, name, "keep-share", "rows that lack the raking variable", counts[0][0])

    found = _cells(margin, columns, observed, counts[0][1:])
    if settings.pool_below:
        _pool(found, settings.pool_below, len(names) == 1 and columns[0].kind == "ordinal", name, variables)
    empty = [cell.name for cell in found if cell.total and not cell.rows]
    hint = (
        f"Check its spelling, or merge it with another: [prepare.{names[-1]}] recode, or [rake] pool_below."
    )
    for level in empty:
        # A level of microdata may be one person's answer, so those are only examples.
        subject, examples = ("A level", empty) if margin.file == REFERENCE else (f"The level {level!r}", [])
        message = f"{subject} has a target, but nobody in the {source} sample."
        findings.problem("target-empty", message, hint, margin.file, name, examples=examples)
    found = [cell for cell in found if cell.total]
    places = np.full(len(observed) + 1, -1, np.int32)
    for place, cell in enumerate(found):
        places[cell.members] = place
    for sample, by_combination in zip(variables.samples, counts, strict=True):
        if len(lacking := np.flatnonzero((places[:-1] < 0) & (by_combination[1:] > 0))):
            unmet = (_name(columns, observed[index]) for index in lacking)
            hint = f"Give it a target, or list it under [prepare.{names[-1]}] recode or missing."
            count = by_combination[1:][lacking].sum()
            findings.problem(
                "target-absent",
                "The level has no target above 0.",
                hint,
                sample.source,
                name,
                count,
                unmet,
            )
    levels, totals = tuple(cell.name for cell in found), [float(cell.total) for cell in found]
    given = {level: place for place, cell in enumerate(found) for level in cell.given}
    return Raking(name, places[combination], levels, totals, given)


def _combinations(columns: list[Column]) -> tuple[list[tuple[int, ...]], Ints]:
    """The combinations of levels, and each row's place among them; -1 where any part is missing."""
    codes = [np.concatenate(column.parts) for column in columns]
    if len(columns) == 1:
        return [(place,) for place in range(len(columns[0].levels))], codes[0]
    complete = np.all([part >= 0 for part in codes], axis=0)
    codes = [part[complete] for part in codes]
    place, first = collapse(codes, len(codes[0]))
    combination = np.full(len(complete), -1)
    combination[complete] = place
    return list(zip(*(part[first].tolist() for part in codes), strict=True)), combination


def _name(columns: list[Column], places: tuple[int, ...]) -> str:
    return ":".join(column.levels[place] for column, place in zip(columns, places, strict=True))


def _cells(
    margin: TargetMargin, columns: list[Column], observed: list[tuple[int, ...]], rows: Ints
) -> list[Cell]:
    """The targets in the levels' order, with those of merged levels added up."""
    parts = zip(*(_split(level, columns) for level in margin.values), strict=True)
    found = [
        column.vocabulary.find(texts)
        for column, texts in zip(columns, parts, strict=True)
        if column.vocabulary
    ]
    index_of = {places: index for index, places in enumerate(observed)}
    known: dict[tuple, Cell] = {}
    unknown = []
    for (level, total), places in zip(margin.values.items(), zip(*found, strict=True), strict=True):
        if None in places:
            unknown.append(Cell(level, total, 0, [], [level]))
        else:
            members = [index_of[places]] if places in index_of else []
            cell = Cell(_name(columns, places), Decimal(), int(rows[members].sum()), members)
            known.setdefault(places, cell).total += total
            known[places].given.append(level)
    return [known[places] for places in sorted(known)] + sorted(unknown, key=lambda cell: cell.name)


def _split(level: str, columns: list[Column]) -> list[str]:
    """A crossed level's parts. A part may hold colons of its own."""
    if len(columns) == 1:
        return [level]
    colons = [place for place, character in enumerate(level) if character == ":"]
    splits = [
        [cell_text(level[start + 1 : end]) for start, end in pairwise((-1, *cuts, len(level)))]
        for cuts in islice(combinations(colons, len(columns) - 1), 100)
    ]

    def known(parts: list[str]) -> int:
        pairs = zip(columns, parts, strict=True)
        return sum(
            column.vocabulary is not None and match_key(part) in column.vocabulary.places
            for column, part in pairs
        )

    return max(splits, key=known, default=[""] * len(columns))


def _pool(found: list[Cell], least: int, ordered: bool, name: str, variables: Variables) -> None:
    while len(found) > 1:
        small = min(range(len(found)), key=lambda place: found[place].rows)
        if found[small].rows >= least:
            break
        others = (small - 1, small + 1) if ordered else range(len(found))
        other = min(
            (place for place in others if place != small and 0 <= place < len(found)),
            key=lambda place: found[place].rows,
        )
        first, second = found[min(small, other)], found.pop(max(small, other))
        first.name += f" + {second.name}"
        first.total += second.total
        first.rows += second.rows
        first.members += second.members
        first.given += second.given
        variables.findings.change(variables.samples[0].source, name, "pool", first.name, first.rows)
