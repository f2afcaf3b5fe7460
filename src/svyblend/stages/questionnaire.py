"""Any column of a run's files, typed and in the order of its respondents."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from typing import TypeVar

import numpy as np

from svyblend.analysis.conditions import Condition
from svyblend.analysis.operands import Operand
from svyblend.analysis.questions import Banner, Question
from svyblend.core.samples import Samples
from svyblend.core.stage import Tables
from svyblend.core.variables import Variable, variables
from svyblend.errors import InputError, Problem, raise_problems, suggest
from svyblend.methods.arrays import Flags
from svyblend.readers.cells import cell_text, name_key, number_in
from svyblend.readers.limits import MAX_LEVELS, MAX_NUMERIC_GROUPS
from svyblend.stages.validate.findings import Findings
from svyblend.stages.validate.sample import RawSample
from svyblend.stages.validate.samples import validated_sample
from svyblend.stages.validate.undeclared import FileCoding, inferred
from svyblend.stages.validate.variables import Column, Variables
from svyblend.study.data import Declaration, ValidateSettings

T = TypeVar("T")


class Questionnaire:
    """A declared variable comes as the run used it. `q5_probability` is the column `q5` of one sample alone."""

    def __init__(self, tables: Tables, settings: ValidateSettings) -> None:
        self.tables, self.settings, self._samples = tables, settings, Samples.of(tables)
        self._read: dict[tuple[str, bool], Question] = {}

    @cached_property
    def files(self) -> list[RawSample]:
        findings = Findings()
        return [
            validated_sample(sample.role, self.tables, getattr(self.settings, sample.role), findings)
            for sample in self._samples
        ]

    @cached_property
    def names(self) -> dict[str, str]:
        """The files' columns in their order, then the variables that the study makes, by their `name_key`."""
        names: dict[str, str] = {}
        for name in (name for file in self.files for name in file.names):
            names.setdefault(name_key(name), name)
        declared = [
            *self.settings.prepare,
            *self.settings.groups,
            *self.settings.covariates,
            *self.settings.outcomes,
        ]
        return names | {name_key(name): name for name in declared}

    def spelling(self, name: str) -> str:
        if not isinstance(name, str):
            raise _refusal("column-absent", f"{name!r} is no column's name.", "Give its name as text.")
        if name in self.settings.outcomes or name in self.settings.groups or name in self._design:
            return name
        if any(name in file.names for file in self.files) and name not in self.names.values():
            twins = sum(name_key(other) == name_key(name) for file in self.files for other in file.names)
            return name if twins > len(self.files) else self.names[name_key(name)]
        if name_key(name) in self.names or self._one_sample(name):
            return self.names.get(name_key(name), name)
        raise _refusal(
            "column-absent", "No sample has this column.", suggest(name, self.names.values()), name
        )

    def is_declared(self, name: str) -> bool:
        return name in self.settings.outcomes or name in self.settings.covariates

    def question(self, name: str, *, numeric: bool = False) -> Question:
        """With `numeric`, levels count as the numbers or the codes that they stand for."""
        if isinstance(name, str) and (inner := re.fullmatch(r"numeric\((.+)\)", name)):
            name, numeric = inner[1], True
        key = (name := self.spelling(name)), numeric
        if key not in self._read:
            self._read[key] = self._as_number(name) if numeric else self._question(name)
        return self._read[key]

    def grouping(self, name: str) -> Question:
        """A column's groups. `sex:region` crosses two columns."""
        if isinstance(name, str) and name in self._stored["group"]:
            return Question.of(self._stored["group"][name])
        if isinstance(name, str) and ":" in name and name_key(name) not in self.names:
            parts = each_or_all_problems(self.grouping, name.split(":"))
            if np.prod([float(len(part.levels)) for part in parts]) > MAX_LEVELS:
                raise _refusal(
                    "too-large", f"It has over {MAX_LEVELS:,} groups.", "Cross fewer columns.", name
                )
            return reduce(Question.crossed, parts)
        question = self.question(name)
        if question.levels:
            return question
        numbers = np.unique(question.values[question.answered])
        if len(numbers) > MAX_NUMERIC_GROUPS:
            message = (
                f"It has {len(numbers):,} values; a number can form at most {MAX_NUMERIC_GROUPS} groups."
            )
            raise _refusal("too-large", message, f"Pick its groups by conditions, such as {name} < 35.", name)
        labels, places = self.coding(name).labels, np.searchsorted(numbers, question.values)
        levels = tuple(labels.get(text, text) for text in map(cell_text, numbers))
        return Question(question.name, np.where(question.answered, places, -1), levels, ordered=True)

    def where(self, condition: str | None) -> Flags:
        if condition is None:
            return np.ones(self._samples.size, bool)
        read = Condition(condition)
        operands = dict(zip(read.names, each_or_all_problems(self._operand, read.names), strict=True))
        return read.holds(operands.__getitem__)

    def selection(
        self, questions: Iterable[str], by: Iterable[str] | None, where: str | None, *, numeric: bool = False
    ) -> tuple[list[Question], Banner]:
        """The questions among those who meet the condition, and a banner of everyone and then each grouping."""
        asked, groupings, kept = each_or_all_problems(
            lambda read: read(),
            (
                lambda: each_or_all_problems(
                    lambda name: self.question(name, numeric=numeric), listed(questions)
                ),
                lambda: each_or_all_problems(self.grouping, listed(by)),
                lambda: self.where(where),
            ),
        )
        if not asked:
            raise _refusal("column-absent", "No question is named.", "Name a column, or a list of them.")
        each_or_all_problems(self.refuse_tick_box, asked)
        asked, groupings = list(dict.fromkeys(asked)), list({each.name: each for each in groupings}.values())
        return [each.among(kept) for each in asked] if where else asked, Banner([None, *groupings], len(kept))

    def refuse_tick_box(self, question: Question) -> None:
        """A column of ticks and blanks would come out at 100%. Read as an outcome, it is refused by name."""
        if len(question.levels) == 1 and not (
            self.is_declared(question.name) or question.name in self._design
        ):
            self._from_files(question.name, "nominal")

    def model_columns(self, responses: Sequence[str], predictors: Sequence[str]) -> dict[str, Question]:
        """Numbers without labels stay numbers, however few, unless the study declares a predictor otherwise."""

        def column(name: str) -> Question:
            question = self.question(name)
            numbers = [number_in(level) for level in question.levels]
            is_factor = self.is_declared(question.name) and (name in predictors or len(numbers) == 2)
            return question.scored(numbers) if numbers and None not in numbers and not is_factor else question

        names = list(dict.fromkeys([*responses, *predictors]))
        return dict(zip(names, each_or_all_problems(column, names), strict=True))

    def coding(self, name: str) -> FileCoding:
        """The files' wording, labels and codes for a column."""
        name, files = self._one_sample(name) or (name, self.files)
        return FileCoding(Variables(files, self.settings, 0), name)

    @cached_property
    def incomparable(self) -> dict[str, str]:
        """The columns that are not one question in the two samples, with the reasons."""
        return {name: reason for name, (role, reason) in self._roles.items() if role == "incomparable"}

    @cached_property
    def _roles(self) -> dict[str, tuple[str, str]]:
        roles = (
            self.tables["column_roles"][["variable", "role", "reason"]]
            if "column_roles" in self.tables
            else None
        )
        return {} if roles is None else {name: (role, reason) for name, role, reason in roles.to_numpy()}

    @cached_property
    def _stored(self) -> dict[str, dict[str, Variable]]:
        return {
            role: {
                each.name: each
                for each in (variables(self.tables, role) if f"{role}s" in self.tables else ())
            }
            for role in ("outcome", "group", "question")
        }

    @cached_property
    def _design(self) -> dict[str, Question]:
        found = {}
        for name in ("source", "vendor"):
            column = self.tables["respondents"][name].astype("category").cat
            if len(column.categories):
                found[name] = Question(name, column.codes.to_numpy(), tuple(column.categories))
        return found

    def _one_sample(self, name: str) -> tuple[str, list[RawSample]] | None:
        stem, _, source = name.rpartition("_")
        files = [file for file in self.files if file.source == source]
        if files and name_key(name) not in self.names and name_key(stem) in self.names:
            return self.names[name_key(stem)], files
        return None

    def _question(self, name: str) -> Question:
        if name in self._stored["outcome"]:
            return Question.of(self._stored["outcome"][name])
        if name in self._design:
            return self._design[name]
        # The stored form of a question that one sample asked only in part lacks the other's further answers.
        if name in self._stored["question"] and self._roles.get(name, ("",))[0] != "partly asked":
            return Question.of(self._stored["question"][name])
        return self._from_files(name, self.settings.covariates.get(name))

    def _as_number(self, name: str) -> Question:
        question = self.question(name)
        if not question.levels:
            return question
        if self.is_declared(name) or name in self._design:
            scores = [number_in(code) for code in self.coding(name).codes(question.levels)]
            if None in scores:
                raise _refusal("not-a-number", "Its answers are not numbers.", "Name a numeric column.", name)
            if not self.coding(name).labels:
                return question.scored(scores)
        return self._from_files(name, "numeric")

    def _from_files(self, name: str, kind: Declaration | None) -> Question:
        if name in self.incomparable:
            hint = f"Ask for {name}_probability or {name}_nonprobability, or recode it under [prepare] and run again."
            raise _refusal("column-incomparable", self.incomparable[name], hint, name)
        stem, files = self._one_sample(name) or (name, self.files)
        column = inferred(Variables(files, self.settings, 0), stem, kind)
        if not isinstance(column, Column):
            raise InputError(*column)
        values = np.full(self._samples.size, np.nan if column.kind == "numeric" else -1)
        for file, part in zip(files, column.parts, strict=True):
            values[self._samples[file.source].rows] = part
        question = Question(name, values, column.levels, column.kind == "ordinal")
        if not any(column.asked(place) for place in range(len(files))):
            raise _refusal("column-empty", "Nobody answered it.", "Check its missing codes.", name)
        return replace(question, values=values.astype(np.int16)) if column.levels else question

    def _operand(self, name: str) -> Operand:
        if name == "id":
            return Operand.of_column(self.tables["respondents"]["id"])
        question = self.question(name)
        coding = self.coding(question.name)
        if not question.levels:
            return Operand.of_numbers(question.values, coding.labels)
        levels, codes = [*question.levels], coding.codes(question.levels)
        unused = {code: label for code, label in coding.labels.items() if code not in codes}
        by_code = [number_in(code) for code in codes]
        ordered = question.ordered or (None not in by_code and np.all(np.diff(np.array(by_code, float)) > 0))
        operand = Operand.of_levels(question.values, levels, codes, ordered=bool(ordered))
        # An answer that has a label is no slip, even if nobody gave it.
        nobody = Operand.of_levels(question.values[:0], [*unused.values()], [*unused]).places
        return replace(operand, places={key: [np.nan] for key in nobody} | dict(operand.places))


def listed(names: Iterable[str] | None) -> list[str]:
    if names is None:
        return []
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


def each_or_all_problems(read: Callable[..., T], items: Iterable[object]) -> list[T]:
    """What `read` gives for each item, or the problems of all of them at once."""
    found: list[T] = []
    problems: dict[Problem, None] = {}
    for item in items:
        try:
            found.append(read(item))
        except InputError as error:
            problems |= dict.fromkeys(error.problems)
    raise_problems(problems)
    return found


def _refusal(code: str, message: str, hint: str, column: str | None = None) -> InputError:
    return InputError(Problem(code, message, hint, column=column))
