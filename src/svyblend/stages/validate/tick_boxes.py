"""Tick boxes stored as a mark or a blank, which would give 100% among those who "answered"."""

import re
from collections.abc import Sequence

import numpy as np

from svyblend.methods.arrays import Floats
from svyblend.readers.cells import NO_NUMBER, cell_text, key_of
from svyblend.stages.validate.coding import Source

MIN_BLANK_SHARE = 0.03
_UNTICKED = re.compile(r"[\d\W]*(no|not|none|never|nein|non|nie|un(ticked|checked|selected))\b|0$")


def refuse_tick_boxes(
    sources: Sequence[Source | None], parts: Sequence[np.ndarray], levels: Sequence[str]
) -> None:
    """`parts` are each file's numbers, or with `levels` its places among them."""
    given = [part[part >= 0] if levels else part[~np.isnan(part)] for part in parts]
    varied = [answers for answers in given if len(answers) and answers.min() < answers.max()]
    for source, part, answers in zip(sources, parts, given, strict=True):
        if not (source and 0 < len(answers) < len(part)) or answers.min() < answers.max():
            continue
        mark = levels[answers[0]] if levels else cell_text(answers[0])
        if source.missing.holds("") or _UNTICKED.match(key_of(mark)) or _is_chance(answers, varied):
            continue
        if (blanks := blank_rows(source).sum()) >= max(1, MIN_BLANK_SHARE * len(part)):
            no = "No" if levels else "0"
            source.problem(
                "blank-unclear",
                "It has one answer and otherwise blanks, as a tick box does, so everyone would have that answer.",
                f'If a blank means no, set [prepare.{source.name}] recode = {{ {no} = [""] }}. '
                'If it means no answer, set missing = [""].',
                blanks,
                [mark],
            )


def blank_rows(source: Source) -> np.ndarray:
    found = source.sample.distinct(source.place)
    return found.spread(
        np.array([key_of(value) in NO_NUMBER for value in found.values.to_pylist()], bool), True
    )


def _is_chance(answers: Floats, varied: Sequence[Floats]) -> bool:
    """Whether the other answers are so rare in the other files that this one may well have none."""
    return bool(varied) and np.mean(np.concatenate(varied) == answers[0]) ** len(answers) > 0.001
