"""The rows of each table: answers, nets, boxes, means and medians, for single questions, grids and sets."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from svyblend.analysis.questions import Question
from svyblend.errors import InputError, Problem, suggest
from svyblend.methods.arrays import Flags, Ints
from svyblend.readers.cells import cell_text, key_of, name_key
from svyblend.stages.questionnaire import Questionnaire, each_or_all_problems
from svyblend.study.tables import BookSettings, TableSettings
from svyblend.tabulation.scales import Scale

RareAnswers = Callable[[Sequence[str], Ints], set[str]]
POOLED = "Other, rare answers"
MAX_ROWS = 500
_TICKS = ("yes", "selected", "checked", "ticked", "mentioned", "quoted", "1")
_NO_TICKS = ("no", "not selected", "unchecked", "not mentioned", "not quoted", "0")


@dataclass(frozen=True)
class Row:
    label: str
    kind: Literal["answer", "net", "mean", "median"]
    question: Question
    level: int = 0


@dataclass(frozen=True, eq=False)
class Topic:
    """One table's rows. No other topic shares its questions."""

    name: str
    title: str
    rows: Sequence[Row]
    bases: Sequence[Question]
    """The questions whose respondents are the base; the least counts where they differ."""
    form: Literal["single", "number", "several", "summary"]
    base: str = ""
    notes: Sequence[str] = ()
    grid: tuple[str, str, str] | None = None
    """For a grid's tables: its name, its title and the item's label."""
    filtered_out: Flags | None = None
    """Those who answered, but whom a condition leaves out."""


class Topics:
    def __init__(self, questionnaire: Questionnaire, book: BookSettings, rare: RareAnswers) -> None:
        self._questionnaire, self._book, self._rare = questionnaire, book, rare
        self._kept = questionnaire.where(book.where)

    def of(self, name: str, settings: TableSettings, columns: Sequence[str]) -> list[Topic]:
        """`columns` are those of a grid, a set or mentions, or else the one column."""
        kept = self._kept & self._questionnaire.where(settings.where) if settings.where else self._kept
        if settings.set:
            topics = [self._set(name, settings, columns)]
        elif settings.mentions:
            topics = [self._mentions(name, settings, columns)]
        else:
            topics = self._scales(name, settings, columns)
        words = [each.base or each.where for each in (self._book, settings) if each.base or each.where]
        return [_limited(topic, kept, "; ".join(filter(None, words))) for topic in topics]

    def _scales(self, name: str, settings: TableSettings, columns: Sequence[str]) -> list[Topic]:
        questions = each_or_all_problems(self._questionnaire.question, columns)
        if not settings.grid:
            self._questionnaire.refuse_tick_box(questions[0])
        if settings.grid and not all(question.levels for question in questions):
            questions = [self._questionnaire.question(column, numeric=True) for column in columns]
        title, labels = self._wordings(name, settings, columns)
        if questions[0].levels:
            scale = Scale.of(name, questions, self._questionnaire, settings)
            questions = [scale.arranged(question) for question in questions]
            rare = self._rare_places(scale, questions, settings)
            topics = [_of_answers(question, scale, settings, rare) for question in questions]
        else:
            topics = [_of_number(name, question, settings) for question in questions]
        if not settings.grid:
            return [replace(topics[0], name=name, title=title)]
        items = [
            replace(topic, name=column, title=_joined(title, label), grid=(name, title, label))
            for topic, column, label in zip(topics, columns, labels, strict=True)
        ]
        return [*_summaries(name, title, items, labels), *items]

    def _set(self, name: str, settings: TableSettings, columns: Sequence[str]) -> Topic:
        title, labels = self._wordings(name, settings, columns)
        items = each_or_all_problems(lambda column: self._ticks(column, settings), columns)
        places = {name_key(text): place for texts in (labels, columns) for place, text in enumerate(texts)}

        def find(item: object) -> int:
            if (key := name_key(cell_text(item))) not in places:
                message = f"A net names {item!r}, which is not in the set."
                raise InputError(Problem("table-invalid", message, suggest(str(item), columns), column=name))
            return places[key]

        nets = {net: each_or_all_problems(find, members) for net, members in settings.nets.items()}
        return _of_several(name, title, labels, items, nets)

    def _ticks(self, column: str, settings: TableSettings) -> Question:
        """A column that holds only ticks and blanks was put to everyone in the files that have it."""
        try:
            question = self._questionnaire.question(column)
        except InputError as error:
            if error.problems[0].code != "column-empty":
                raise
            question = Question(column, np.full(len(self._kept), -1), ("Yes",))
        scale = Scale.of(column, [question], self._questionnaire, TableSettings())
        known = [[key_of(text) for text in texts] for texts in (scale.labels, scale.codes)]
        wanted = [key_of(answer) for answer in settings.selected] or _TICKS
        found = ([place for place, key in enumerate(keys) if key in wanted] for keys in known)
        ticks, lone = next(filter(None, found), []), len(scale.levels) == 1
        if lone and not settings.selected and known[0][0] not in _NO_TICKS:
            ticks = [0]
        if not (ticks or lone):
            raise scale.refusal(
                "It is unclear which answer means ticked.", "Name it with selected.", scale.levels[:8]
            )
        places, asked = scale.places(question), question.answered
        if lone and ticks:
            having = self._questionnaire.coding(question.name).files
            asked = np.concatenate(
                [
                    sample.joined([np.full(len(file), file in having) for file in sample.files])
                    for sample in self._questionnaire.files
                ]
            )
        return _indicator(question.name, np.isin(places, ticks), asked)

    def _mentions(self, name: str, settings: TableSettings, columns: Sequence[str]) -> Topic:
        questions = each_or_all_problems(self._questionnaire.grouping, columns)
        scale = Scale.of(name, questions, self._questionnaire, settings)
        places = np.array([scale.places(question) for question in questions])
        rare = self._rare_places(scale, [scale.arranged(question) for question in questions], settings)
        members = {label: [place] for place, label in enumerate(scale.labels) if place not in rare}
        members |= {POOLED: rare} if rare else {}
        members |= {net: scale.find(answers) for net, answers in settings.nets.items()}
        answered = (places >= 0).any(axis=0)
        items = [
            _indicator(questions[0].name, np.isin(places, own).any(axis=0), answered)
            for own in members.values()
        ]
        topic = _of_several(name, self._wordings(name, settings, columns)[0], list(members), items, {})
        return replace(
            topic,
            rows=[replace(row, kind="net") if row.label in settings.nets else row for row in topic.rows],
        )

    def _rare_places(self, scale: Scale, questions: Sequence[Question], settings: TableSettings) -> list[int]:
        """The answers whose words must not be printed. Those that the table's own settings name are no write-ins."""
        answers = np.concatenate([question.values for question in questions])
        rare, named = self._rare(scale.levels, answers), scale.find([*settings.order, *settings.scores])
        places = [place for place, level in enumerate(scale.levels) if level in rare and place not in named]
        if len(scale.levels) - len(places) > MAX_ROWS:
            raise scale.refusal(f"It has over {MAX_ROWS} different answers.", "Recode it into fewer.")
        return places

    def _wordings(self, name: str, settings: TableSettings, columns: Sequence[str]) -> tuple[str, list[str]]:
        """The title, and each column's label without the words that all of them start with."""
        texts = [
            self._questionnaire.coding(self._questionnaire.spelling(column)).wording for column in columns
        ]
        if len(columns) == 1 or not all(texts):
            title = texts[0] if len(columns) == 1 else ""
            return settings.wording or title or name, [
                text or column for text, column in zip(texts, columns, strict=True)
            ]
        stem = re.sub(
            r"[^:?.\]\-–]*$",
            "",
            "".join(own[0] for own in takewhile(lambda own: len(set(own)) == 1, zip(*texts, strict=False))),
        )
        labels = [text[len(stem) :].strip(" -–:") or text for text in texts]
        return settings.wording or (stem.strip(" -–:") if len(stem.split()) > 1 else name), labels


def _joined(title: str, part: str) -> str:
    return f"{title}{':' * title[-1].isalnum()} {part}"


def _indicator(name: str, holds: ArrayLike, answered: ArrayLike) -> Question:
    return Question(name, np.where(answered, holds, -1).astype(np.int8), ("No", "Yes"))


def _of_answers(question: Question, scale: Scale, settings: TableSettings, rare: list[int]) -> Topic:
    labels, shown = question.levels, [place for place in range(len(question.levels)) if place not in rare]
    places = {old: new for new, old in enumerate(shown)}
    pooled = question.with_levels(
        [*(labels[place] for place in shown), *[POOLED][: len(rare)]],
        [places.get(place, len(shown)) for place in range(len(labels))],
    )
    rows = [Row(label, "answer", pooled, place) for place, label in enumerate(pooled.levels)]
    nets = {net: scale.find(answers) for net, answers in settings.nets.items()}
    for end, size in (("Top", settings.top), ("Bottom", settings.bottom)):
        if size:
            if size >= len(points := scale.require_points()):
                raise scale.refusal(f"A box of {size} takes in its whole scale.", "Ask for fewer answers.")
            box = list(points[-size:] if end == "Top" else points[:size])
            names = "" if set(box) & set(rare) else f" ({', '.join(labels[place] for place in box)})"
            nets[f"{end} {size}{names}"] = box
    for net, members in nets.items():
        rows.append(
            Row(
                net, "net", _indicator(question.name, np.isin(question.values, members), question.answered), 1
            )
        )
    summaries = {
        "mean": bool(settings.scores) if settings.mean is None else settings.mean,
        "median": settings.median,
    }
    notes = []
    if any(summaries.values()):
        scores = scale.scores(settings)
        rows += _number_rows(question.scored(scores), summaries)
        scored = sorted(
            (score, labels[place])
            for place, score in enumerate(scores)
            if score is not None and place not in rare
        )
        if scored and any(cell_text(float(score)) != label for score, label in scored):
            notes.append("Scored from {:g} ({}) to {:g} ({}).".format(*scored[0], *scored[-1]))
        if off := [labels[place] for place in shown if scores[place] is None]:
            notes.append(f"Not scored: {', '.join(off)}.")
    return Topic("", "", rows, [pooled], "single", notes=notes)


def _of_number(name: str, question: Question, settings: TableSettings) -> Topic:
    if keys := [key for key in ("order", "nets", "top", "bottom", "scores") if getattr(settings, key)]:
        message = f"It is a number, so {' and '.join(keys)} would be ignored."
        raise InputError(
            Problem("table-invalid", message, "Band it under [prepare] for shares.", column=name)
        )
    codes = [key_of(code) for code in settings.missing]
    question = question.among(~np.isin(question.values, pd.to_numeric(codes, errors="coerce")))
    summaries = {"mean": settings.mean is not False, "median": settings.median is not False}
    return Topic(
        "",
        "",
        _number_rows(question, summaries) or _number_rows(question, {"mean": True}),
        [question],
        "number",
    )


def _number_rows(question: Question, wanted: dict) -> list[Row]:
    return [Row(kind.title(), kind, question) for kind in ("mean", "median") if wanted.get(kind)]


def _of_several(
    name: str, title: str, labels: Sequence[str], items: Sequence[Question], nets: dict[str, list[int]]
) -> Topic:
    rows = [Row(label, "answer", item, 1) for label, item in zip(labels, items, strict=True)]
    for net, members in nets.items():
        values = np.array([items[place].values for place in members])
        rows.append(
            Row(
                net,
                "net",
                _indicator(items[members[0]].name, (values == 1).any(axis=0), (values >= 0).all(axis=0)),
                1,
            )
        )
    return Topic(name, title, rows, items, "several", notes=["Several answers were allowed."])


def _summaries(name: str, title: str, items: Sequence[Topic], labels: Sequence[str]) -> Iterator[Topic]:
    """For each net and for the mean, a table with a row for each item."""
    for place, first in enumerate(items[0].rows):
        if first.kind in ("net", "mean"):
            rows = [
                Row(
                    label,
                    "answer" if first.kind == "net" else "mean",
                    replace(item.rows[place].question),
                    first.level,
                )
                for item, label in zip(items, labels, strict=True)
            ]
            notes = items[0].notes if first.kind == "mean" else ()
            yield Topic(
                name,
                _joined(title, first.label),
                rows,
                [row.question for row in rows],
                "summary",
                notes=notes,
                grid=(name, title, ""),
            )


def _limited(topic: Topic, kept: Flags, base: str) -> Topic:
    answered = np.logical_or.reduce([question.answered for question in topic.bases])
    if base:
        base += "" if answered[kept].all() else "; those who answered"
    base = base or ("All respondents" if answered.all() else "Those who answered")
    if kept.all():
        return replace(topic, base=base)
    limited = {
        question: question.among(kept) for question in {*topic.bases, *(row.question for row in topic.rows)}
    }
    rows = [replace(row, question=limited[row.question]) for row in topic.rows]
    return replace(
        topic,
        rows=rows,
        bases=[limited[each] for each in topic.bases],
        base=base,
        filtered_out=answered & ~kept,
    )
