"""Which of the files' columns get a table, and in what order."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from svyblend.core.tables import NONPROBABILITY, PROBABILITY, ROW_KEY
from svyblend.disclosure.identifiers import identifying
from svyblend.errors import InputError, Problem, suggest
from svyblend.methods.arrays import Kind
from svyblend.readers.cells import name_key
from svyblend.stages.questionnaire import Questionnaire, each_or_all_problems
from svyblend.stages.validate import non_questions
from svyblend.stages.validate.design import is_design_column
from svyblend.stages.validate.variables import Column
from svyblend.study.tables import BookSettings, TableSettings
from svyblend.tabulation.topics import Topic, Topics

MAX_ANSWERS = 100
"""A column with more gets no table unless it is asked for."""
_AS_IT_IS = TableSettings()


class Contents:
    """A column that the settings name must be readable. One that only comes with the rest may be left out."""

    def __init__(self, questionnaire: Questionnaire, settings: BookSettings, topics: Topics) -> None:
        self._questionnaire, self._settings, self._topics = questionnaire, settings, topics
        self._names = list(questionnaire.names.values())
        self.left_out: dict[str, str] = {}
        """Each column without a table, with the reason."""
        self._columns = dict(
            zip(settings.questions, each_or_all_problems(self._columns_of, settings.questions), strict=True)
        )
        found = each_or_all_problems(self._tables, self._wanted().items())
        self.topics: list[Topic] = [topic for tables in found for topic in tables]

    def _matching(self, patterns: Sequence[str], names: Sequence[str]) -> list[str]:
        def matches(pattern: str) -> list[str]:
            if not _is_pattern(pattern) or name_key(pattern) in self._questionnaire.names:
                return [pattern if pattern in names else self._questionnaire.spelling(pattern)]
            if found := [name for name in names if fnmatchcase(name_key(name), name_key(pattern))]:
                return found
            raise InputError(
                Problem("column-absent", "No column matches it.", suggest(pattern, names), column=pattern)
            )

        return list(
            dict.fromkeys(name for found in each_or_all_problems(matches, patterns) for name in found)
        )

    def _columns_of(self, name: str) -> list[str]:
        own = self._settings.questions[name]
        return self._matching(own.grid or own.set or own.mentions or [own.column or name], self._names)

    def _wanted(self) -> dict[str, bool]:
        """Each table's name, and whether the settings name it. A grid or a set stands where its first column does."""
        settings, places = self._settings, {name: [name] for name in self._names}
        for name, columns in self._columns.items():
            if not settings.questions[name].column:
                places |= {
                    column: [each for each in places.get(column, ()) if each != column] for column in columns
                }
        for name, columns in self._columns.items():
            places.setdefault(columns[0], []).append(name)
        names = [name for own in places.values() for name in own]
        if settings.include is not None:
            names = self._matching(settings.include, names)
        named = {
            *settings.questions,
            *self._matching([each for each in settings.include or () if not _is_pattern(each)], names),
        }
        excluded = self._matching(settings.exclude, [*names, *self._names])
        return {name: name in named for name in names if name not in excluded}

    def _tables(self, wanted: tuple[str, bool]) -> list[Topic]:
        name, is_named = wanted
        if is_named:
            return self._topics.of(
                name, self._settings.questions.get(name, _AS_IT_IS), self._columns.get(name, [name])
            )
        declared = self._questionnaire.is_declared(name) or name in self._questionnaire.settings.groups
        if not declared and (reason := self._by_its_file(name)):
            self.left_out[name] = reason
            return []
        apart = name in self._questionnaire.incomparable and not declared
        return [
            topic
            for column in (
                [f"{name}_{source}" for source in (PROBABILITY, NONPROBABILITY)] if apart else [name]
            )
            for topic in self._if_a_question(column, declared)
        ]

    def _if_a_question(self, name: str, declared: bool) -> list[Topic]:
        try:
            question = self._questionnaire.question(name)
            if len(question.levels) == 1 and not (declared or question.answered.all()):
                self.left_out[name] = "It holds one answer or a blank. If it is a tick box, list it in a set."
                return []
            kind: Kind = "nominal" if question.levels else "numeric"
            reason = (
                None
                if declared
                else non_questions.by_values(Column(name, kind, [question.values], question.levels))
            )
            if not reason and len(question.levels) > MAX_ANSWERS and not declared:
                reason = f"It has over {MAX_ANSWERS} different answers."
            if not reason:
                return self._topics.of(name, _AS_IT_IS, [name])
        except InputError as error:
            reason = error.problems[0].message
        self.left_out[name] = reason
        return []

    def _by_its_file(self, name: str) -> str | None:
        files, coding = self._questionnaire.files, self._questionnaire.coding(name)
        if name_key(name) in ROW_KEY or is_design_column(name, files):
            return "It is a column of the design."
        for column in coding.columns:
            values = (
                column.to_numpy(np.float64, na_value=np.nan)
                if column.dtype.kind in "iufb"
                else column.astype("category").array
            )
            if kind := identifying(name, coding.wording, values, bool(coding.labels)):
                return f"It holds {kind}."
            if reason := non_questions.by_type(column):
                return reason
        return non_questions.by_name(name)


def _is_pattern(name: str) -> bool:
    return "*" in name or "?" in name
