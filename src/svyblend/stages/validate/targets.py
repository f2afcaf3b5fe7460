"""The raking targets, as totals that agree from margin to margin."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from statistics import median_low
from typing import NamedTuple

import numpy as np
import pandas as pd

from svyblend.readers.cells import TOTAL_ROWS, cell_text, match_key, name_key
from svyblend.readers.codebook import stored_codebook
from svyblend.readers.numbers import Notation, parse_numbers
from svyblend.stages.validate.findings import Findings
from svyblend.stages.validate.sample import Distinct, distinct, is_numeric
from svyblend.study.data import TARGET_COLUMNS, TargetSettings

TARGETS = "targets"
MAX_ROUNDING_OF_SHARES = Decimal("0.03")
MAX_ROUNDING_OF_TOTALS = Decimal("0.005")
MIN_ROUNDING = Decimal("0.0001")


@dataclass
class TargetMargin:
    """Decimals, so that 48.3% and 0.483 give the very same total."""

    name: str
    values: dict[str, Decimal] = field(default_factory=dict)
    says_shares: bool = False
    sound: bool = True
    file: str = TARGETS

    @property
    def total(self) -> Decimal:
        return sum(self.values.values(), Decimal())

    def rounding(self, most: Decimal) -> Decimal:
        """How far the sum can be off if each value was rounded to its last digit."""
        last_digit = min(
            int(value.normalize().as_tuple().exponent) for value in self.values.values() if value
        )
        error = len(self.values) * Decimal(10) ** last_digit / 2
        return min(max(error, MIN_ROUNDING * self.total), most * self.total)

    def sums_to(self, whole: int) -> bool:
        return abs(self.total - whole) <= self.rounding(MAX_ROUNDING_OF_SHARES)


class TargetRow(NamedTuple):
    margin: str
    level: str
    value: float
    is_share: bool = False
    domain: str = ""


def read_targets(
    tables: Mapping[str, pd.DataFrame], settings: TargetSettings, base_total: float, findings: Findings
) -> list[TargetMargin]:
    margins = grouped(target_rows(tables, settings, settings.population or base_total, findings), findings)
    reconcile([margin for margin in margins if margin.sound], settings.population, base_total, findings)
    return margins


def target_rows(
    tables: Mapping[str, pd.DataFrame], settings: TargetSettings, population: float, findings: Findings
) -> list[TargetRow]:
    if not isinstance(settings.targets, dict):
        return _file_rows(tables, settings, population, findings) if "raw_targets" in tables else []
    rows = []
    for name, entries in settings.targets.items():
        for key, entry in entries.items() or [("", np.nan)]:
            if isinstance(entry, dict):
                rows += [
                    TargetRow(key, cell_text(level), value, domain=name) for level, value in entry.items()
                ]
            else:
                rows.append(TargetRow(name, cell_text(key), entry))
    return rows


def _file_rows(
    tables: Mapping[str, pd.DataFrame], settings: TargetSettings, population: float, findings: Findings
) -> list[TargetRow]:
    frame = tables["raw_targets"]
    by_key = {name_key(str(name)): name for name in frame.columns}
    named = {
        role: next((by_key[key] for key in keys if key in by_key), None)
        for role, keys in TARGET_COLUMNS.items()
    }
    amount = named["total"] or named["share"]
    if not (named["variable"] and named["level"] and amount and len(frame)):
        message = f"It needs rows under the columns variable, level and total (or share); it has {', '.join(by_key)}."
        findings.problem("column-absent", message, "Write one row a level, as in sex,Female,130000.", TARGETS)
        return []
    names, levels, written = (
        [cell_text(cell) for cell in frame[name].tolist()]
        for name in (named["variable"], named["level"], amount)
    )
    if is_numeric(frame[amount]):
        values = frame[amount].to_numpy(np.float64, na_value=np.nan)
    else:
        found, notation = distinct(frame[amount]), stored_codebook(tables, TARGETS, settings.decimal).notation
        margins = len({name_key(name) for name in names if name}) or 1
        notation = notation if notation.declared else _by_size(found, margins, population) or notation
        parsed = parse_numbers(found.values, notation)
        if parsed.doubtful:
            message = (
                f"It is unclear whether the point or the comma is the decimal mark in {parsed.doubtful[0]}."
            )
            hint = 'Set [rake] decimal = "." or ",".'
            findings.problem("number-ambiguous", message, hint, TARGETS, amount, len(frame))
            return []
        values = found.spread(parsed.values, np.nan)
    column = by_key.get(name_key(settings.within)) if settings.within else None
    domains = [""] * len(frame) if column is None else map(cell_text, frame[column].tolist())
    rows, name, domain = [], "", ""
    for given, level, value, text, where in zip(
        names, levels, values.tolist(), written, domains, strict=True
    ):
        name, domain = given or name, where or domain  # People name each only on its first row.
        if not level and match_key(given) in TOTAL_ROWS:
            findings.change(TARGETS, given, "drop", "a row of totals", 1)
        elif level or text:
            rows.append(TargetRow(name, level, value, amount != named["total"] or "%" in text, domain))
    return rows


def _by_size(found: Distinct, margins: int, population: float) -> Notation | None:
    """The two readings of 35.500 are a thousand times apart, so at most one is near the population."""
    fitting = []
    for notation in (Notation(mark, declared=True) for mark in ".,"):
        size = found.spread(parse_numbers(found.values, notation).values, 0).sum() / margins
        if 0.2 < size / population < 5 or abs(size - 100) < 3:
            fitting.append(notation)
    return fitting[0] if len(fitting) == 1 else None


def grouped(rows: list[TargetRow], findings: Findings, where: str = "") -> list[TargetMargin]:
    margins: dict[str, TargetMargin] = {}
    seen = set()
    for name, level, value, is_share, _ in rows:
        margin = margins.setdefault(name_key(name), TargetMargin(name))
        margin.says_shares |= is_share
        if not (name and level):
            message, hint = "A row lacks its variable or its level.", "Fill it in, or remove the row."
        elif not 0 <= value < np.inf:
            message, hint = f"The target for {level!r}{where} is not a number of 0 or more.", "Correct it."
        elif (name_key(name), match_key(level)) in seen:
            message, hint = f"The level {level!r}{where} has two targets.", "Keep one."
        else:
            seen.add((name_key(name), match_key(level)))
            margin.values[level] = Decimal(repr(value))
            continue
        findings.problem("target-invalid", message, hint, TARGETS, name or None, 1)
        margin.sound = False
    for margin in margins.values():
        if margin.sound and not margin.total:
            findings.problem(
                "target-invalid", "All its targets are 0.", "Correct them.", TARGETS, margin.name
            )
            margin.sound = False
        elif margin.sound:
            _drop_total_row(margin, findings)
    return [margins[key] for key in sorted(margins)]


def _drop_total_row(margin: TargetMargin, findings: Findings) -> None:
    for level, value in list(margin.values.items()):
        if match_key(level) in TOTAL_ROWS and abs(margin.total - 2 * value) <= value * MAX_ROUNDING_OF_SHARES:
            del margin.values[level]
            findings.change(TARGETS, margin.name, "drop", "the row of its total", 1)


def reconcile(
    margins: list[TargetMargin],
    population: float | None,
    base_total: float,
    findings: Findings,
    where: str = "",
) -> None:
    """Turn shares into totals, and take up rounding so that all margins have one sum."""
    # Totals of 100 are percentages only where the population is plainly larger.
    large = population is not None or base_total > 1000 or any(margin.total > 1000 for margin in margins)
    totals = []
    for margin in margins:
        if margin.sums_to(1) or (margin.sums_to(100) and (margin.says_shares or large)):
            margin.says_shares = True
        elif margin.says_shares or margin.total < 1:
            message = f"Its shares{where} add up to {margin.total.normalize():f}, not to 1 or 100%."
            findings.problem(
                "targets-disagree", message, "Look for a missing or mistyped level.", TARGETS, margin.name
            )
            margin.sound = False
        else:
            totals.append(margin)
    sums = [margin.total for margin in totals]
    common = median_low(sums) if sums and not population else Decimal(repr(population or base_total))
    slack = max((margin.rounding(MAX_ROUNDING_OF_TOTALS) for margin in totals), default=0)
    if any(abs(total - common) > slack for total in sums):
        listed = [f"{margin.name} {margin.total.normalize():,f}" for margin in totals]
        listed += [f"[rake] population {common.normalize():,f}"] if population else []
        message = f"The margins{where} add up to different totals: {'; '.join(listed)}."
        findings.problem("targets-disagree", message, "Correct them, or give the targets as shares.", TARGETS)
    for margin in margins:
        total = margin.total
        if margin.sound and total != common:
            if margin.says_shares or abs(total / common - 1) > 1e-12:
                detail = f"{'shares' if margin.says_shares else 'totals'} adding to {total:,.10g}, to {common:,.10g}"
                findings.change(TARGETS, margin.name, "rescale", detail, len(margin.values))
            margin.values = {level: value / total * common for level, value in margin.values.items()}
