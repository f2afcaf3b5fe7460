"""The files' columns as a draft's variables, each tried out as validation will read it."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import count, takewhile

import numpy as np
import pandas as pd

from svyblend.core.tables import ROW_KEY
from svyblend.disclosure.identifiers import identifying
from svyblend.drafting.demographics import topic_of
from svyblend.drafting.entry import Entry
from svyblend.drafting.kinds import declaration_of
from svyblend.drafting.matching import MAX_LEVELS, suggest_recode
from svyblend.drafting.profile import Profile
from svyblend.drafting.toml_lines import some
from svyblend.errors import Problem
from svyblend.readers.cells import name_key, number_in
from svyblend.stages.validate import non_questions
from svyblend.stages.validate.coding import NO_ANSWER
from svyblend.stages.validate.sample import RawSample, is_numeric
from svyblend.stages.validate.variables import Column, Variables
from svyblend.study.data import Preparation, TargetSettings, ValidateSettings

MIN_ANSWERS = 10
ABOUT_THE_INTERVIEW = "seems to describe the interview"
_PARADATA = re.compile(
    r"^((start|end) of |(day|month|year|mode|language|length|date|place) of )\w* ?interview|^interview(er)? |"
    r"^(status|recipient.*|external ?(data)?reference|collector id|custom data.*|unnamed_\d+)$|probabilit(y|ies) of|"
    r"^sampling probability",
    re.IGNORECASE,
)


def entries_of(profiles: Sequence[Profile], design: Collection[str]) -> list[Entry]:
    """`design` are the keys of the design's columns."""
    by_key: dict[str, Entry] = {}
    for each in profiles:
        if (key := name_key(each.name)) not in design:
            by_key.setdefault(key, Entry(each.name, [])).profiles.append(each)
    for entry in by_key.values():
        entry.left_out = _no_question(entry)
    return list(by_key.values())


def _no_question(entry: Entry) -> str:
    if entry.name in ROW_KEY or len({each.file for each in entry.profiles}) < len(entry.profiles):
        return "needs another name"
    if non_questions.by_name(entry.name) or any(map(_PARADATA.search, (entry.name, entry.wording))):
        return ABOUT_THE_INTERVIEW
    for each in entry.profiles:
        column = each.file.column(each.place)
        if non_questions.by_type(column):
            return "holds dates or times"
        values = np.empty(0) if is_numeric(column) else pd.Categorical(each.texts)
        if kind := identifying(each.name, each.wording, values, bool(each.labels)):
            return f"seems to hold {kind}"
    return ""


def declare(entries: Sequence[Entry]) -> None:
    """In any language, four or more labelled answers that several questions share are a scale."""
    answers = {entry: _labelled_answers(entry) for entry in entries}
    uses = Counter(answers.values())
    for entry in entries:
        entry.declaration, size = declaration_of(entry), max(each.size for each in entry.profiles)
        topic = topic_of(entry.name, entry.wording)
        if entry.declaration == "numeric":
            entry.declaration = "nominal" if topic and topic.is_coded and size <= MAX_LEVELS else "numeric"
        elif size > MAX_LEVELS:
            entry.left_out = f"has more than {MAX_LEVELS} levels"
        elif not topic and 4 <= len(answers[entry]) <= 11 and uses[answers[entry]] >= 3:
            entry.declaration = "ordinal"


def _labelled_answers(entry: Entry) -> tuple[str, ...]:
    """The labels of the codes 1, 2, 3 and so on, if no answer has another code."""
    codes = list(takewhile(entry.labels.__contains__, map(str, count(1))))
    given = {text for each in entry.profiles for text in entry.answers(each)}
    labels = (
        entry.labels[code] for code in codes if code in given or not NO_ANSWER.match(entry.labels[code])
    )
    return tuple(labels) if given <= set(codes) else ()


def variables_for(entries: Sequence[Entry], files: Sequence[RawSample]) -> Variables:
    settings = ValidateSettings(
        probability=None,
        nonprobability=None,
        groups=[],
        targets=TargetSettings(),
        covariates={},
        outcomes={entry.name: entry.declaration for entry in entries},
        prepare={entry.name: Preparation(**entry.rule) for entry in entries if entry.rule},
    )
    return Variables(files, settings, 0)


def try_out(entry: Entry, files: Sequence[RawSample]) -> None:
    """Note what validation makes of the variable, and mend or mark what it would refuse."""
    column, problems = _read(entry, files)
    if any(each.code == "blank-unclear" for each in problems):
        marks = {text for each in problems for text in each.examples if each.code == "blank-unclear"}
        others = [level for level in column.levels if level not in marks]
        no = (
            others[0] if len(others) == 1 else "No" if any(number_in(mark) is None for mark in marks) else "0"
        )
        entry.prepare("recode", {no: [""]}, 'a tick box. If a blank means no answer: missing = [""]')
        column, problems = _read(entry, files)
    asked = [index for index in range(len(files)) if column.asked(index)]
    answered = [column.parts[index][~column.missing(index)] for index in asked]
    entry.levels, entry.asked_everywhere = column.levels, len(asked) == len(files)
    entry.empty_share = max((column.missing(index).mean() for index in asked), default=1.0)
    if not problems and (reason := _too_little(column, answered)):
        entry.left_out = reason
        return
    names = [file.label or file.source for file in files]
    entry.notes = [entry.wording, some(column.levels, 4)]
    entry.notes += [] if entry.asked_everywhere else [f"{some([names[index] for index in asked])} file only"]
    entry.notes += [f"up to {entry.empty_share:.0%} missing"] if entry.empty_share >= 0.05 else []
    if len(asked) > 1 and column.levels:
        seen = {
            names[index]: set(np.unique(codes).tolist()) for index, codes in zip(asked, answered, strict=True)
        }
        suggest_recode(entry, seen, any(each.code == "levels-differ" for each in problems))
    if not entry.is_marked:
        entry.notes += [f"EDIT: {each.message} {each.hint}" for each in problems[:1]]


def _read(entry: Entry, files: Sequence[RawSample]) -> tuple[Column, list[Problem]]:
    files[0].findings.problems.clear()
    return variables_for([entry], files).answered(entry.name), list(files[0].findings.problems)


def _too_little(column: Column, answered: Sequence[np.ndarray]) -> str:
    values = np.concatenate([np.empty(0), *answered])
    if not len(values):
        return "is empty"
    if values.min() == values.max():
        return "has one value"
    if len(values) < min(MIN_ANSWERS, sum(map(len, column.parts)) / 10):
        return f"has only {len(values)} answers"
    reason = non_questions.by_values(column) if column.kind == "nominal" else None
    return "holds free text" if reason and "text" in reason else ""
