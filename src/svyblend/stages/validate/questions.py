"""Finding the questions that both samples were asked, whether or not the study declares them."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from svyblend.core.tables import PROBABILITY, ROW_KEY
from svyblend.core.tables.families.questions import REMAINDER
from svyblend.core.tables.frames import table_of_rows
from svyblend.errors import suggest
from svyblend.methods.arrays import Flags, Floats
from svyblend.methods.reach import reach
from svyblend.readers.cells import matches_any, name_key, natural_order
from svyblend.stages.validate import non_questions
from svyblend.stages.validate.design import is_design_column
from svyblend.stages.validate.routing import Routing, recodes
from svyblend.stages.validate.undeclared import inferred
from svyblend.stages.validate.variables import Column, Variables

MAX_SHARED, MAX_OPT_IN_ONLY, MAX_LEVELS = 1000, 300, 200
MAX_COMPARED_ROWS = 20_000
_OPT_IN_ONLY = "opt-in only", "Only the opt-in sample was asked."


class QuestionSearch:
    """Nothing here stops a run, unless the study names a column that is absent or cannot be read."""

    def __init__(
        self,
        variables: Variables,
        covariates: Sequence[Column],
        outcomes: Sequence[Column],
        margins: Sequence[str],
        weights: Floats,
        tracked: Collection[str] = (),
    ) -> None:
        """`tracked` are the questions of a tracker's earlier waves, which stay questions whatever their answers."""
        self._tracked = set(map(name_key, tracked))
        self._variables, self._settings = variables, variables.settings.questions
        self._covariates, self._weights = covariates, weights
        self._outcomes = {column.name: column for column in outcomes}
        balanced = [column.name for column in covariates] + [
            part for name in margins for part in (name, *name.split(":"))
        ]
        self._balanced = set(map(name_key, balanced))
        self.roles: dict[str, tuple[str, str]] = {}
        self._skipped: list[tuple[str, str, str, str]] = []
        self._counts = {True: 0, False: 0}
        found = [column for name in self._names() if (column := self._read(name))]
        if len(variables.samples) == 2:
            found = self._compared(found)
        # By name, so that neither the files' order nor the study's can change a weight.
        self.columns = sorted(found, key=lambda column: (natural_order(name_key(column.name)), column.name))

    def tables(self) -> dict[str, pd.DataFrame]:
        roles = [(name, *role) for name, role in self.roles.items()]
        return {
            "column_roles": table_of_rows("column_roles", roles),
            "skipped_groups": table_of_rows("skipped_groups", self._skipped),
        }

    def _names(self) -> list[str]:
        """The opt-in file's columns in its order, and then the variables that the study makes."""
        variables, settings = self._variables, self._variables.settings
        named = [
            *settings.covariates,
            *self._outcomes,
            *settings.groups,
            *filter(variables.exists, settings.prepare),
        ]
        spellings = {name_key(name): name for name in named[::-1]}
        in_files = [name for sample in variables.samples[::-1] for name in sample.names]
        for key, patterns in self._settings:
            for pattern in patterns:
                if not any(matches_any(name, [pattern]) for name in in_files + named):
                    message = f"questions.{key} names {pattern!r}, which is no column."
                    variables.findings.problem("study-invalid", message, suggest(pattern, in_files), "study")
        blended = len(variables.samples) == 2
        own = (
            variables.samples[-1].names
            if blended
            else [
                n
                for n in in_files + named
                if matches_any(n, self._settings.protect) or name_key(n) in self._tracked
            ]
        )
        columns = {name_key(name): spellings.get(name_key(name), name) for name in own[::-1]}
        return list(dict.fromkeys([*reversed(columns.values()), *(named if blended else self._outcomes)]))

    def _read(self, name: str) -> Column | None:
        role, reason, column = self._judge(name)
        self.roles[name] = role, reason
        return column

    def _judge(self, name: str) -> tuple[str, str, Column | None]:
        if name_key(name) in self._balanced:
            return "covariate", "The weights balance it.", None
        if matches_any(name, self._settings.ignore):
            return "ignored", "The study lists it under [questions] ignore.", None
        column, named = self._outcomes.get(name), matches_any(name, self._settings.protect)
        if column is None:
            if name in ROW_KEY or (not named and is_design_column(name, self._variables.samples)):
                return "not a question", "It is a column of the design.", None
            if not named and name_key(name) in self._repeated:
                return "incomparable", "A file has several columns of this name.", None
            if not named and (reason := non_questions.by_name(name) or self._by_type(name)):
                return "not a question", reason, None
            read = inferred(self._variables, name, most_levels=MAX_LEVELS)
            if not isinstance(read, Column):
                if named:
                    self._variables.findings.add(read)
                if read[0].code == "too-large":
                    return (
                        "not a question",
                        "It has too many different answers, as free text or an id has.",
                        None,
                    )
                return "incomparable", f"It cannot be read as one variable. {read[0].message}", None
            if not named and (reason := non_questions.by_values(read)):
                return "not a question", reason, None
            small = read.kind != "numeric" and len(read.levels) < 127
            column = replace(read, parts=[part.astype(np.int8) for part in read.parts]) if small else read
        return self._by_samples(
            column, vouched=named or name in self._outcomes or name_key(name) in self._tracked
        )

    def _by_samples(self, column: Column, *, vouched: bool) -> tuple[str, str, Column | None]:
        sources = [
            sample.source for index, sample in enumerate(self._variables.samples) if column.asked(index)
        ]
        shared = len(sources) == 2
        if sources == [PROBABILITY]:
            alone = len(column.parts) == 1
            return "probability only", "Only the probability sample was asked.", column if alone else None
        if shared and not vouched:
            answers = [
                part[rows][~column.missing(index)[rows]]
                for index, (part, rows) in enumerate(zip(column.parts, self._alike, strict=True))
            ]
            if reason := non_questions.incomparable(column, *answers):
                return "incomparable", reason, None
        self._counts[shared] += 1
        if self._counts[shared] > (most := MAX_SHARED if shared else MAX_OPT_IN_ONLY) and not vouched:
            reason = f"It comes after the first {most:,} such columns; [questions] protect takes it in."
            return "ignored" if shared else "opt-in only", reason, None
        if shared:
            return "question", "Both samples were asked.", column
        return *_OPT_IN_ONLY, column

    def _compared(self, found: list[Column]) -> list[Column]:
        """Without the groups that one sample skipped, and without the recodes."""
        shared = [column for column in found if self.roles[column.name][0] == "question"]
        routing, compared, unchecked = Routing(self._covariates, shared), [], []
        for whole in shared:
            column, skipped = routing.compared(whole)
            if skipped:
                names = " and ".join(dict.fromkeys(repr(row[2]) for row in skipped))
                self.roles[column.name] = (
                    "partly asked",
                    f"One sample did not ask it in some groups of {names}.",
                )
            if any(row[1] == PROBABILITY for row in skipped) and column.asked(1):
                unchecked.append(_opt_in_remainder(whole, column))
                self.roles[unchecked[-1].name] = _OPT_IN_ONLY
            self._skipped += skipped
            compared.append(column)
        unrouted = [column for column in compared if self.roles[column.name][0] == "question"]
        parents = recodes(
            self._covariates, sorted(unrouted, key=lambda c: (c.name not in self._outcomes, c.name))
        )
        for name, parent in parents.items():
            self.roles[name] = "recode", f"Its answers follow from those to {parent!r}."
        others = [column for column in found if self.roles[column.name] == _OPT_IN_ONLY]
        return [column for column in compared if column.name not in parents] + others + unchecked

    def _by_type(self, name: str) -> str | None:
        places = ((file, self._variables.place(name, file)) for file in self._variables.files)
        reasons = (non_questions.by_type(file.column(place)) for file, place in places if place is not None)
        return next(filter(None, reasons), None)

    @cached_property
    def _repeated(self) -> set[str]:
        counts = (Counter(map(name_key, file.names)) for file in self._variables.files)
        return {key for each in counts for key, count in each.items() if count > 1}

    @cached_property
    def _alike(self) -> list[np.ndarray]:
        """Some of each sample's rows, of the kinds that the opt-in sample has."""
        count, size = (len(sample) for sample in self._variables.samples)
        rows = [np.arange(0, n, n // MAX_COMPARED_ROWS + 1) for n in (count, size)]
        columns = [
            np.concatenate(
                [
                    np.where(column.missing(index), np.nan, part)[own]
                    for index, (part, own) in enumerate(zip(column.parts, rows, strict=True))
                ]
            )
            for column in self._covariates
        ]
        is_numeric, first = [column.kind == "numeric" for column in self._covariates], len(rows[0])
        reached: Flags = reach(columns, is_numeric, self._weights[rows[0]], first + np.arange(len(rows[1])))
        return [rows[0][reached[:first]], rows[1][reached[first:]]]


def _opt_in_remainder(whole: Column, compared: Column) -> Column:
    """The answers in the groups that the probability sample skipped, as an opt-in-only question."""
    blank = np.nan if whole.kind == "numeric" else -1
    parts = [np.full_like(whole.parts[0], blank), np.where(compared.missing(1), whole.parts[1], blank)]
    return replace(whole, name=whole.name + REMAINDER, parts=parts)
