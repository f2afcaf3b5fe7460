"""A commented study file, drafted from two data files."""

import os
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import tomlkit

from svyblend.core.tables import NONPROBABILITY, PROBABILITY, ROW_KEY
from svyblend.drafting import guess
from svyblend.drafting.guess import Profile
from svyblend.errors import InputError, Problem, raise_problems
from svyblend.readers.cells import cell_text, match_key, name_key, number_in
from svyblend.readers.codebook import codebook_tables
from svyblend.readers.read import read_file
from svyblend.stages.validate.coding import NO_ANSWER
from svyblend.stages.validate.findings import Findings
from svyblend.stages.validate.sample import Sample
from svyblend.stages.validate.variables import Column, Variables
from svyblend.study.data import (
    NonprobabilityColumns,
    Preparation,
    ProbabilityColumns,
    SampleColumns,
    TargetSettings,
    ValidateSettings,
)

MAX_LEVELS, MAX_OUTCOMES, MAX_EMPTY, FEWEST_DEMOGRAPHICS = 60, 100, 0.3, 3


@dataclass
class Entry:
    """One variable of the draft."""

    name: str
    profiles: list[Profile]
    declaration: Any = "nominal"
    missing: list[Any] = field(default_factory=list)
    outlying: list[int] = field(default_factory=list)
    note: str = ""
    left_out: str = ""
    empty_share: float = 0.0
    own_levels: list[list[str]] = field(default_factory=list)
    must_recode: bool = False


def draft_study(probability: Path, nonprobability: Path, folder: Path, targets: Path | None = None) -> str:
    """`folder` is where the study will lie."""
    paths = {PROBABILITY: probability, NONPROBABILITY: nonprobability}
    samples = _read(paths)
    profiles = [[Profile(sample, place) for place in range(len(sample.names))] for sample in samples]
    lines = [
        "# A draft: check each guess, then run `svyblend check` on this file.",
        "",
        "[study]",
        _line("name", folder.resolve().name or "study"),
        _line("seed", 1),
        _line("method", "auto"),
    ]
    design: set[str] = set()
    for sample, own, other in zip(samples, profiles, profiles[::-1], strict=True):
        codes = [_value(code) for code in guess.file_wide_missing(own)]
        rename, sample.settings = sample.settings.rename, SampleColumns(missing=codes)
        lines += ["", f"[{sample.source}]", _line("file", _relative(paths[sample.source], folder))]
        lines += _design_lines(sample.source, own, design)
        lines += [_line("missing", codes, "codes that the file labels as no answer")] if codes else []
        lines += _rename_lines(own, other, rename) if sample.source == NONPROBABILITY else []
    entries = _entries(samples, profiles, design)
    covariates, outcomes = _roles(entries)
    lines += [
        "",
        "# Asked in both samples, and used to make the opt-in sample resemble the probability sample.",
    ]
    lines += ['# A kind is "nominal", "numeric" or { ordinal = ["Low", "High"] }.', "[covariates]"]
    lines += map(_entry_line, covariates)
    lines += [
        "",
        "# What to estimate; asked in one sample or both.",
        "[outcomes]",
        *map(_entry_line, outcomes),
    ]
    for entry in covariates + outcomes:
        lines += _prepare_lines(entry)
    groups = [entry.name for entry in covariates if not entry.left_out and entry.declaration != "numeric"][:2]
    if targets:
        lines += ["", "[rake]", _line("targets", _relative(targets, folder))]
    else:
        lines += ["", "# Without targets the base weights are final.", "# [rake]"]
        lines += ["# " + _line("targets", "margins.csv", "with the columns variable, level and total")]
    lines += ["", "[estimates]", _line("by", groups), "", "[variance]", _line("replicates", 200), ""]
    return "\n".join(lines)


def _read(paths: dict[str, Path]) -> list[Sample]:
    samples: list[Sample] = []
    problems: list[Problem] = []
    for source, path in paths.items():
        try:
            frame, book = read_file(path)
        except InputError as error:
            problems += error.problems
            continue
        tables = {f"raw_{source}": frame} | codebook_tables({source: book})
        samples.append(Sample(source, tables, SampleColumns(), findings := Findings()))
        if len(samples) == 2 and (rename := _synonyms(*samples)):
            samples[1] = Sample(source, tables, SampleColumns(rename=rename), findings)
        problems += [replace(each, file=path.name) for each in findings.problems if each.code == "no-rows"]
    raise_problems(problems)
    samples[1].findings = samples[0].findings
    return samples


def _synonyms(first: Sample, second: Sample) -> dict[str, str]:
    """Sex and gender, where each file has just one of them."""
    theirs, own = (
        [name for name in each.names if name_key(name) in ("sex", "gender")] for each in (first, second)
    )
    return {own[0]: theirs[0]} if len(own) == len(theirs) == 1 and second.find(theirs[0]) is None else {}


def _design_lines(source: str, profiles: list[Profile], design: set[str]) -> list[str]:
    """The guessed columns join `design`, so that they become no variables."""
    stem = guess.replicate_stem(profiles)
    replicates = [each for each in profiles if stem and each.name.rstrip("0123456789") == stem != each.name]
    design |= {name_key(each.name) for each in replicates}
    rest = [each for each in profiles if each not in replicates]
    found = {"id": guess.likely_ids(rest)}
    if source == PROBABILITY:
        found["weight"] = guess.likely_weights(rest)
        found["strata"] = [each for each in rest if each.says(guess.STRATUM)]
        found["psu"] = [each for each in rest if each.says(guess.PSU)]
    else:
        found["vendor"] = [each for each in rest if each.says(guess.VENDOR)]
    lines = []
    for key, candidates in found.items():
        design |= {name_key(each.name) for each in candidates[: 1 if key == "id" else None]}
        if candidates:
            others = f"or {_some([each.name for each in candidates[1:]])}" if candidates[1:] else ""
            lines.append(
                _line(key, candidates[0].name, "; ".join(filter(None, [candidates[0].label, others])))
            )
        elif key in ("id", "weight"):
            lines.append(_line(key, key, f"EDIT: no column looks like the {key}"))
    if stem and source == PROBABILITY:
        lines.append(
            "# " + _line("replicate_weights", f"{stem}*", "needs [variance] scale, in place of replicates")
        )
    return lines


def _rename_lines(own: list[Profile], other: list[Profile], made: dict[str, str]) -> list[str]:
    """Columns under different names that have one label, or the same answers."""

    def marks(mine: list[Profile], theirs: list[Profile]) -> dict[Any, str | None]:
        taken = {name_key(each.name) for each in theirs}
        found: dict[Any, str | None] = {}
        for each in mine:
            if name_key(each.name) not in taken:
                words = each.sample.labels(each.place).values() or (
                    each.texts if each.numbers is None else []
                )
                answers = frozenset(match_key(cell_text(word)) for word in words)
                for mark in filter(None, [match_key(each.label), 1 < len(answers) <= MAX_LEVELS and answers]):
                    found[mark] = None if mark in found else each.name
        return found

    theirs = marks(other, own)
    pairs = {name: theirs[mark] for mark, name in marks(own, other).items() if name and theirs.get(mark)}
    lines = [_line("rename", made, "EDIT: if they are the same question")] if made else []
    return lines + (
        ["# " + _line("rename", made | pairs, "these look like the same questions")] if pairs else []
    )


def _entries(samples: list[Sample], profiles: list[list[Profile]], design: set[str]) -> list[Entry]:
    by_key: dict[str, Entry] = {}
    for each in profiles[0] + profiles[1]:
        if (key := name_key(each.name)) not in design:
            by_key.setdefault(key, Entry(each.name, [])).profiles.append(each)
    for entry in by_key.values():
        first = entry.profiles[0]
        if entry.name in ROW_KEY or len({each.sample.source for each in entry.profiles}) < len(
            entry.profiles
        ):
            entry.left_out = "needs another name"
        elif any(each.says(guess.PARADATA, by_label=False) for each in entry.profiles):
            entry.left_out = "seems to describe the interview"
        elif any(each.is_quantity for each in entry.profiles) and all(
            each.numbers is not None for each in entry.profiles
        ):
            entry.declaration = "numeric"
            codes = {code for each in entry.profiles for code in each.no_answer_codes()}
            entry.missing = [
                code for code in map(_value, sorted(codes)) if code not in first.sample.settings.missing
            ]
        elif max(each.size for each in entry.profiles) > MAX_LEVELS:
            entry.left_out = f"has more than {MAX_LEVELS} levels"
        elif len(first.order) > 1:
            entry.declaration = {"ordinal": first.order}
        entry.outlying = sorted({int(code) for each in entry.profiles for code in each.outlying_codes()})
    entries = [entry for entry in by_key.values() if not entry.left_out]
    settings = ValidateSettings(
        probability=ProbabilityColumns(weight=""),
        nonprobability=NonprobabilityColumns(),
        groups=[],
        targets=TargetSettings(),
        covariates={},
        outcomes={
            entry.name: "numeric" if entry.declaration == "numeric" else "nominal" for entry in entries
        },
        prepare={entry.name: Preparation(missing=entry.missing + entry.outlying) for entry in entries},
    )
    variables = Variables(samples, settings, 0)
    for entry in entries:
        _describe(entry, variables.answered(entry.name), variables.findings)
    return list(by_key.values())


def _describe(entry: Entry, column: Column, findings: Findings) -> None:
    """What validation will make of the variable."""
    asked = [index for index in (0, 1) if column.asked(index)]
    entry.profiles = [
        each for each in entry.profiles if (each.sample.source == NONPROBABILITY) in asked
    ] or entry.profiles
    entry.empty_share = max((column.missing(index).mean() for index in asked), default=1.0)
    notes = [entry.profiles[0].label, _some(list(column.levels), 4)]
    notes += [f"{entry.profiles[0].sample.source} file only"] if len(entry.profiles) == 1 else []
    notes += [f"up to {entry.empty_share:.0%} missing"] if entry.empty_share >= 0.05 else []
    problems = [] if column.sound else [each for each in findings.problems if each.column == entry.name]
    entry.must_recode = any(each.code == "levels-differ" for each in problems)
    notes += [f"EDIT: {each.message}" for each in problems[:1]]
    entry.note = "; ".join(filter(None, notes))
    if not asked or len(column.levels) == 1:
        entry.left_out = "has one value" if asked else "is empty"
    elif len(asked) == 2 and column.levels:
        seen = [set(part[part >= 0].tolist()) for part in column.parts]
        entry.own_levels = [
            [column.levels[code] for code in sorted(mine - theirs)] for mine, theirs in (seen, seen[::-1])
        ]
        # As a level of one sample only, a refusal would look like a difference between the samples.
        refusals = [level for own in entry.own_levels for level in own if NO_ANSWER.match(level)]
        entry.missing += refusals
        entry.own_levels = [[level for level in own if level not in refusals] for own in entry.own_levels]


def _roles(entries: list[Entry]) -> tuple[list[Entry], list[Entry]]:
    shared = [
        entry
        for entry in entries
        if len(entry.profiles) == 2 and not entry.left_out and entry.empty_share <= MAX_EMPTY
    ]
    demographic = [entry for entry in shared if any(each.says(guess.DEMOGRAPHIC) for each in entry.profiles)]
    covariates = demographic if len(demographic) >= FEWEST_DEMOGRAPHICS else shared
    chosen = {entry.name for entry in covariates}
    outcomes = [entry for entry in entries if entry.name not in chosen]
    for entry in [entry for entry in outcomes if not entry.left_out][MAX_OUTCOMES:]:
        entry.left_out = f"comes after the first {MAX_OUTCOMES}"
    return covariates, sorted(outcomes, key=lambda entry: bool(entry.left_out))


def _entry_line(entry: Entry) -> str:
    if entry.left_out:
        return "# " + _line(entry.name, entry.declaration, f"left out: it {entry.left_out}")
    return _line(entry.name, entry.declaration, entry.note)


def _prepare_lines(entry: Entry) -> list[str]:
    missing = entry.missing + entry.outlying
    if entry.left_out or not (missing or any(entry.own_levels)):
        return []
    header = f"[prepare.{tomlkit.key(entry.name).as_string()}]"
    note = "EDIT: these only look like missing codes" if entry.outlying else "labelled as no answer"
    lines = ["", header, _line("missing", missing, note)] if missing else [""]
    for source, levels in zip((PROBABILITY, NONPROBABILITY), entry.own_levels, strict=False):
        lines += [_comment(f"{entry.name}, only in the {source} file: {_some(levels, 20)}")] if levels else []
    first, second = entry.own_levels or ([], [])
    if not (first and second):
        return lines
    recode: dict[str, list[str]] = {level: [] for level in first}
    for level in second:
        start = {"0": "no", "1": "yes"}.get(level, level.casefold())
        starting = [name for name in first if name.casefold().startswith(start)]
        for name in starting if len(starting) == 1 else get_close_matches(level, first, n=1):
            recode[name].append(level)
    note = "EDIT: say which are the same answer" if entry.must_recode else "if some are the same answer"
    return [*lines, *([] if missing else [f"# {header}"]), "# " + _line("recode", recode, note)]


def _line(key: str, value: Any, note: str = "") -> str:
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update(value)
        value = table
    text = f"{tomlkit.key(key).as_string()} = {tomlkit.item(value).as_string()}"
    return f"{text:<32}  {_comment(note)}" if note else text


def _comment(text: str) -> str:
    return "# " + "".join(character if character.isprintable() else " " for character in text)


def _some(texts: list[str], most: int = 6) -> str:
    shown = [text if len(text) <= 30 else f"{text[:27]}..." for text in texts[:most]]
    return ", ".join(shown) + (f" and {len(texts) - most} more" if len(texts) > most else "")


def _value(code: str) -> str | int | float:
    number = number_in(code)
    return code if number is None else int(number) if number.is_integer() else number


def _relative(path: Path, folder: Path) -> str:
    near = (
        Path(os.path.relpath(path, folder.resolve()))
        if path.absolute().anchor == folder.resolve().anchor
        else path
    )
    return (near if near.parts.count("..") <= 2 else path.absolute()).as_posix()
