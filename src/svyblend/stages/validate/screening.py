"""Whom each of the study's screening rules flags."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial

import numpy as np
import pyarrow.compute as pc

from svyblend.analysis.conditions import Condition
from svyblend.analysis.operands import Operand
from svyblend.errors import InputError, Problem, suggest
from svyblend.methods.arrays import Flags, Ints
from svyblend.methods.cell_tables import collapse
from svyblend.methods.near_copies import MIN_ANSWERS, chance_of_match, earlier_near_copies
from svyblend.readers.cells import key_of
from svyblend.stages.validate.sample import RawSample
from svyblend.stages.validate.screen_columns import ScreenColumns
from svyblend.study.screen import MIN_GRID, ScreenRule

MAX_CHANCE_SHARE = 0.01
"""A rule on near copies is refused if it would exclude more than this share by chance."""
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")


@dataclass(frozen=True)
class Flagged:
    """One rule's verdict on each row of one sample."""

    screened: Flags
    flagged: Flags
    originals: Ints | None = None
    """For repeats and copies: the row that each repeats, or -1."""


class Screen:
    """One rule. Its methods raise InputError where it cannot be applied."""

    def __init__(
        self, name: str, rule: ScreenRule, samples: Sequence[RawSample], columns: ScreenColumns
    ) -> None:
        self.name, self.rule, self._columns = name, rule, columns
        self._condition = Condition(rule.where, f"screen.{name}") if rule.where else None
        self._names = (
            self._condition.names if self._condition else [rule.speed] if rule.speed else rule.repeated
        )
        self._files = self._in_scope(samples)
        self._operands: list[Operand] = []

    def applies_to(self, sample: RawSample) -> bool:
        return any(file in self._files for file in sample.files)

    def judge(self, sample: RawSample, vendors: Ints, gone: Flags) -> Flagged:
        """Repeats are sought among the rows not yet `gone`, so that a sound copy is the one to stay."""
        screened = sample.joined([np.full(len(file), file in self._files) for file in sample.files])
        if self.rule.repeated or self.rule.near_copies:
            return self._repeats(sample, screened, gone)
        parts = [
            self._judge_file(file, own) if file in self._files else np.zeros(len(file), bool)
            for file, own in zip(sample.files, sample.by_file(vendors), strict=True)
        ]
        return Flagged(screened, sample.joined(parts))

    def settle_repeated_ids(self, sample: RawSample) -> None:
        """A file may repeat an id if this rule excludes the repeats."""
        if self._is_on_id(sample):
            sample.findings.withdraw(
                "id-repeated", {file.input_name for file in sample.files if file in self._files}
            )

    def _is_on_id(self, sample: RawSample) -> bool:
        return _places(sample, *self.rule.repeated) == [sample.find(sample.settings.id)]

    def refuse_misspelt_answers(self) -> None:
        """An answer that nobody gave is fine, since a wave may have no failures, unless it is nearly another."""
        answers = {key: None for operand in self._operands for key in operand.places}
        for quoted in _QUOTED.finditer(self.rule.where or ""):
            key = key_of(text := quoted[1] or quoted[2] or "")
            if (
                key not in answers
                and not re.search(r"\d", key)
                and (near := get_close_matches(key, answers, 1, 0.75))
            ):
                message = f"It asks for {text!r}, which nobody answered."
                raise self._error(message, "Check its spelling.", examples=tuple(near))

    def _in_scope(self, samples: Sequence[RawSample]) -> list[RawSample]:
        files = [file for sample in samples for file in sample.files]
        known = list(dict.fromkeys(name for file in files for name in (file.source, file.label) if name))
        for name in self.rule.only:
            if name not in known:
                raise self._error(f"only names {name!r}, which is no sample or file.", suggest(name, known))
        if self.rule.only:
            chosen = [file for file in files if {file.source, file.label} & set(self.rule.only)]
        else:
            patterns = len(self._names) + len(self.rule.straight_lining) + len(self.rule.columns)
            having = {file.source for file in files if len(self._lacking(file)) < max(patterns, 1)}
            chosen = [file for file in files if file.source in having]
        if not chosen:
            name, everywhere = self._lacking(files[0])[0], [name for file in files for name in file.names]
            raise self._error(f"No file has the column {name!r}.", suggest(name, everywhere))
        problems = [
            Problem(
                "column-absent",
                f"The file lacks this column of the rule {self.name!r}.",
                f"Rename its column, or list the samples or files to screen under [screen.{self.name}] only.",
                file.input_name,
                name,
            )
            for file in chosen
            for name in self._lacking(file)
        ]
        if problems:
            raise InputError(*problems)
        return chosen

    def _lacking(self, file: RawSample) -> list[str]:
        patterns = [*self.rule.straight_lining, *self.rule.columns]
        has = (
            partial(self._columns.has, file) if self._condition or self.rule.speed else partial(_places, file)
        )
        return [name for name in self._names if not has(name)] + [
            each for each in patterns if not _places(file, each)
        ]

    def _judge_file(self, file: RawSample, vendors: Ints) -> Flags:
        rule, columns = self.rule, self._columns
        if self._condition:
            operands = {name: columns.operand(file, name) for name in self._names}
            self._operands += operands.values()
            return self._condition.holds(operands.__getitem__, refuse_unseen=False)
        if rule.speed:
            times = columns.seconds(file, rule.speed)
            limits = np.full(len(times), rule.below or np.nan)
            for vendor in np.unique(vendors[~np.isnan(times)]) if rule.below_median else ():
                limits[vendors == vendor] = rule.below_median * np.nanmedian(times[vendors == vendor])
            return times < limits
        places = _places(file, *rule.straight_lining)
        if len(places) < (least := rule.min_answers or max(len(places), MIN_GRID)):
            raise self._error(
                f"The grid has {len(places)} items, and needs {least}.", "List all its columns."
            )
        grid = columns.grid(file, places)
        return (np.fmin.reduce(grid, axis=1) == np.fmax.reduce(grid, axis=1)) & (
            (~np.isnan(grid)).sum(axis=1) >= least
        )

    def _repeats(self, sample: RawSample, screened: Flags, gone: Flags) -> Flagged:
        # Ids stand in the order of their text. Shorter ones first, 9 comes before 10.
        rows = np.argsort(pc.utf8_length(sample.ids).to_numpy(zero_copy_only=False), kind="stable")
        rows = rows[(screened & ~gone)[rows]]
        originals = np.full(len(sample), -1)
        if len(rows):
            earlier = self._repeated(sample, rows) if self.rule.repeated else self._copied(sample, rows)
            originals[rows[earlier >= 0]] = rows[earlier[earlier >= 0]]
        if self.rule.keep == "none":
            copies = np.flatnonzero(originals >= 0)
            copies = copies[originals[originals[copies]] < 0]
            originals[originals[copies]] = copies
        return Flagged(screened, originals >= 0, originals)

    def _repeated(self, sample: RawSample, rows: Ints) -> Ints:
        places = _places(sample, *self.rule.repeated)
        codes = [self._columns.codes(sample, place)[rows] for place in places]
        if self._is_on_id(sample):  # Each file's ids are its own.
            codes.append(
                sample.joined([np.full(len(file), at) for at, file in enumerate(sample.files)])[rows]
            )
        _, first, keys = np.unique(collapse(codes, len(rows))[0], return_index=True, return_inverse=True)
        return np.where((first[keys] < np.arange(len(rows))) & (np.min(codes, axis=0) >= 0), first[keys], -1)

    def _copied(self, sample: RawSample, rows: Ints) -> Ints:
        named = [self._columns.codes(sample, place) for place in _places(sample, *self.rule.columns)]
        questions, share = named or self._columns.closed_questions(sample), self.rule.near_copies or 1
        hint = "Name more columns, raise the share, or leave that sample out with only."
        if len(questions) < MIN_ANSWERS:
            message = f"The {sample.source} sample has {len(questions)} questions to compare, and needs {MIN_ANSWERS}."
            raise self._error(message, hint)
        answers = np.array([codes[rows] for codes in questions], np.int32).T
        if chance_of_match(answers, share) * len(rows) / 2 > MAX_CHANCE_SHARE:
            message = (
                f"On {len(questions)} questions, many {sample.source} rows would be this alike by chance."
            )
            raise self._error(message, hint)
        return earlier_near_copies(answers, share)

    def _error(self, message: str, hint: str, examples: tuple[str, ...] = ()) -> InputError:
        return InputError(Problem("screen-invalid", message, hint, f"screen.{self.name}", examples=examples))


def _places(sample: RawSample, *patterns: str) -> list[int]:
    found = [
        sample.matching(pattern) if (exact := sample.find(pattern)) is None else [exact]
        for pattern in patterns
    ]
    return list(dict.fromkeys(place for places in found for place in places))
