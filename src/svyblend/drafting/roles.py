"""Which of a draft's variables are covariates, margins, outcomes and groups, and their sections of the study."""

from collections.abc import Sequence
from pathlib import Path

from svyblend.core.tables import NONPROBABILITY, PROBABILITY
from svyblend.drafting.demographics import demographics
from svyblend.drafting.entry import Entry
from svyblend.drafting.population import Reference, Targets, impute_if_needed
from svyblend.drafting.toml_lines import comment, header, line, relative
from svyblend.stages.validate.sample import RawSample

MAX_EMPTY = 0.3
MIN_DEMOGRAPHICS, MAX_PLAIN_COVARIATES = 3, 12
MAX_GROUPS = 12
_KINDS = (
    'A kind is "nominal", "numeric", "ordinal" (in the order of its codes) or { ordinal = ["Low", "High"] }.'
)
_TARGETS = "a file with the columns variable, level and total"


class Roles:
    """The covariates are the demographics and the targets' variables."""

    def __init__(
        self,
        entries: Sequence[Entry],
        files: Sequence[RawSample],
        targets: Path | None,
        reference: Path | None,
    ) -> None:
        self._entries, self._files, self._sources = entries, files, {file.source for file in files}
        shared = [
            each
            for each in entries
            if each.asked_everywhere and not each.left_out and each.empty_share <= MAX_EMPTY
        ]
        topics = demographics(shared)
        self._targets = Targets(targets, entries, topics, files) if targets else None
        self._reference = Reference(reference) if reference else None
        self._raked = self._targets.entries if self._targets else []
        # A column that the targets know by another name goes by that name.
        renamed = {
            each.rule["column"] for each in self._raked if "column" in each.rule and "bands" not in each.rule
        }
        chosen = [*(each for each in topics if each.name not in renamed), *self._raked]
        self._in_doubt = len(set(chosen)) < MIN_DEMOGRAPHICS and len(self._sources) == 2
        if self._in_doubt and (len(shared) <= MAX_PLAIN_COVARIATES or not chosen):
            chosen += [each for each in shared[:MAX_PLAIN_COVARIATES] if each.name not in renamed]
        chosen = [each for each in dict.fromkeys(chosen) if each.asked_everywhere]
        known = [each for each in chosen if self._reference and self._reference.has(each)]
        self._margins = [each for each in known if each.levels and each not in self._raked]
        for entry in self._margins:
            impute_if_needed(entry)
        self._covariates = known if self._reference and self._sources == {NONPROBABILITY} else chosen
        taken = {*self._covariates, *self._raked}
        self._outcomes = [each for each in entries if each not in taken and each.name not in renamed]

    def lines(self, folder: Path) -> list[str]:
        lines = self._reference.lines(folder, self._files[0].settings.missing) if self._reference else []
        about = "Asked in both samples, and used to make the opt-in sample resemble the probability sample."
        lines += ["", comment(about if len(self._sources) == 2 else "The demographics."), comment(_KINDS)]
        if self._in_doubt:
            lines.append("# EDIT: few columns look like demographics, so choose the covariates yourself.")
        lines += [
            "[covariates]",
            *map(_entry_line, self._covariates),
            "",
            "# What to estimate.",
            "[outcomes]",
        ]
        lines += map(_entry_line, sorted(self._outcomes, key=lambda entry: bool(entry.left_out)))
        for entry in dict.fromkeys([*self._covariates, *self._raked, *self._entries]):
            lines += _prepare_lines(entry)
        groups = [each.name for each in self._covariates if 1 < len(each.levels) <= MAX_GROUPS]
        return [*lines, "", *self._rake_lines(folder), "", "[estimates]", line("by", groups[:2])]

    def _rake_lines(self, folder: Path) -> list[str]:
        lines = []
        if self._targets:
            lines.append(line("targets", relative(self._targets.path, folder)))
            lines += [comment(f"EDIT: {doubt}") for doubt in self._targets.doubts]
        if self._reference:
            note = (
                "from the reference"
                if self._margins or self._targets
                else "EDIT: name some of the reference's columns"
            )
            lines.append(line("margins", [entry.name for entry in self._margins], note))
        if not lines and PROBABILITY in self._sources:
            example = line("targets", "margins.csv", _TARGETS)
            return ["# Without targets the base weights are final.", "# [rake]", f"# {example}"]
        note = f"EDIT: an opt-in sample alone needs {_TARGETS}, or a [reference]"
        return ["[rake]", *(lines or [line("targets", "margins.csv", note)])]


def _entry_line(entry: Entry) -> str:
    if entry.left_out:
        return "# " + line(entry.name, entry.declaration, f"left out: it {entry.left_out}")
    return line(entry.name, entry.declaration, "; ".join(filter(None, entry.notes)))


def _prepare_lines(entry: Entry) -> list[str]:
    if entry.left_out or not (entry.rule or entry.rule_comments):
        return []
    keys = [line(key, value, entry.rule_notes[key]) for key, value in entry.rule.items()]
    return ["", *([header("prepare", entry.name)] if keys else []), *keys, *entry.rule_comments]
