"""A draft's targets and reference, and the variables that they need."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from svyblend.core.tables import REFERENCE
from svyblend.drafting.demographics import Topic, topic_of
from svyblend.drafting.design import likely_weights
from svyblend.drafting.entry import Entry
from svyblend.drafting.kinds import lower_ends
from svyblend.drafting.profile import Profile
from svyblend.drafting.questionnaire import try_out, variables_for
from svyblend.drafting.toml_lines import as_value, line, relative, some
from svyblend.readers.cells import cell_text, name_key, number_in
from svyblend.readers.codebook import codebook_tables
from svyblend.readers.read import read_file
from svyblend.stages.validate.findings import Findings
from svyblend.stages.validate.margins import join_margin
from svyblend.stages.validate.reference import ReferenceFile
from svyblend.stages.validate.sample import RawSample
from svyblend.stages.validate.targets import TARGETS, TargetMargin, read_targets
from svyblend.study.data import TARGET_COLUMNS, SampleColumns, TargetSettings


class Targets:
    """`entries` are the raking variables. Those that the files lack are made from a column on the same topic."""

    def __init__(
        self, path: Path, known: Sequence[Entry], topics: dict[Entry, Topic], files: Sequence[RawSample]
    ) -> None:
        frame, book = read_file(path, [name for names in TARGET_COLUMNS.values() for name in names])
        findings, self.path, self._files, self._topics = Findings(), path, files, topics
        tables = {f"raw_{TARGETS}": frame} | codebook_tables({TARGETS: book})
        margins = read_targets(tables, TargetSettings(), len(files[0]), findings)
        self._known = {name_key(entry.name): entry for entry in known}
        self.entries: list[Entry] = []
        self.doubts = [
            f"{each.message} {each.hint}" for each in findings.problems if each.code != "number-ambiguous"
        ]
        for margin in margins:
            names = [margin.name] if name_key(margin.name) in self._known else margin.name.split(":")
            for place, name in enumerate(names):
                parts = (level.split(":") if len(names) > 1 else [level] for level in margin.values)
                self._add(name, list(dict.fromkeys(part[place] for part in parts if len(part) == len(names))))
        if not (self.doubts or any(entry.is_marked for entry in self.entries)):
            self._try_out(margins)

    def _add(self, name: str, levels: list[str]) -> None:
        entry, topic = self._known.get(name_key(name)), topic_of(name)
        if entry in self.entries:
            return
        alike = sorted(
            (each for each, own in self._topics.items() if own is topic),
            key=lambda each: each.declaration != "numeric",
        )
        if entry is None and (source := next(iter(alike), None)):
            entry = self._known[name_key(name)] = Entry(name, source.profiles, source.declaration)
            entry.prepare("column", source.name)
        if entry is None:
            self.doubts.append(f"no file has the column {name}; rename one, or make it under [prepare]")
            return
        ends = lower_ends(levels) if any(number_in(level) is None for level in levels) else None
        if ends and entry.declaration == "numeric":
            least = min(each.row_numbers.min(initial=0) for each in entry.profiles)
            starts = (as_value(cell_text(least if np.isinf(end) else end)) for end in ends)
            entry.prepare("bands", dict(zip(levels, starts, strict=True)), "as in the targets")
            entry.declaration = "ordinal"
        entry.left_out, entry.rule_comments = "", []
        try_out(entry, self._files)
        impute_if_needed(entry)
        self.entries.append(entry)

    def _try_out(self, margins: Sequence[TargetMargin]) -> None:
        sources = [
            self._known[name_key(entry.rule["column"])] for entry in self.entries if "column" in entry.rule
        ]
        variables = variables_for([*sources, *self.entries], self._files)
        for entry in self.entries:
            variables.answered(entry.name)
        variables.findings.problems.clear()
        for margin in margins:
            join_margin(margin, variables)
        self.doubts += [f"{each.column}: {each.message} {each.hint}" for each in variables.findings.problems][
            :3
        ]


def impute_if_needed(entry: Entry) -> None:
    if entry.empty_share:
        entry.prepare(
            "impute", True, f"raking needs a value in every row; up to {entry.empty_share:.1%} lack one"
        )


class Reference:
    def __init__(self, path: Path) -> None:
        frame, book = read_file(path)
        tables = {f"raw_{REFERENCE}": frame} | codebook_tables({REFERENCE: book})
        self.path, self.file = path, ReferenceFile(REFERENCE, tables, SampleColumns(), Findings())

    def has(self, entry: Entry) -> bool:
        return self.file.find(entry.rule.get("column", entry.name)) is not None

    def lines(self, folder: Path, missing: list) -> list[str]:
        columns = [Profile(self.file, place) for place in range(len(self.file.names))]
        counts = [each for each in columns if name_key(each.name) in (*TARGET_COLUMNS["total"], "n", "freq")]
        weights = [each.name for each in likely_weights(columns) + counts if not each.name[-1].isdigit()]
        lines = ["", f"[{REFERENCE}]", line("file", relative(self.path, folder))]
        lines += (
            [line("weight", weights[0], f"EDIT: or {some(weights[1:])}" if weights[1:] else "")]
            if weights
            else []
        )
        lines += [line("missing", missing)] if missing else []
        return [*lines, "# " + line("where", "age >= 18", "if the file has rows outside the population")]
