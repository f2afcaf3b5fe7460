"""One list of levels for both samples."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from svyblend.files.cells import match_key, natural_order, number_in
from svyblend.methods.arrays import Ints
from svyblend.stages.validate.answers import Answers
from svyblend.stages.validate.coding import NO_NUMBER, Labels, Recoder

COMMON_SHARE = 0.1
EXPECTED_ROWS = 15


@dataclass(frozen=True)
class Vocabulary:
    """Finds the levels that the study and the targets name, by label, by code or by a recoded spelling."""

    places: dict[str, int]
    labels: Labels
    recode: Recoder

    def find(self, texts: Sequence[str]) -> list[int | None]:
        direct = [self.places.get(match_key(text)) for text in texts]
        if None not in direct:
            return direct
        labels = self.labels.as_labels(texts, but=self.recode.made)
        return [
            place
            if match_key(text) in self.recode.made
            else self.places.get(match_key(self.recode(label)), place)
            for text, label, place in zip(texts, labels, direct, strict=True)
        ]


def natural_levels(samples: Sequence[Answers]) -> dict[str, str]:
    """Each key with its name: the commonest spelling in the first sample that has it."""
    names: dict[str, str] = {}
    for answers in samples:
        for text, _ in sorted(answers.rows_by_text().items(), key=lambda pair: (-pair[1], pair[0])):
            names.setdefault(match_key(text), text)
    return {key: names[key] for key in sorted(names, key=natural_order)}


def level_codes(answers: Answers, levels: Sequence[str], places: dict[str, int], declared: bool) -> Ints:
    source, table = answers.source, []
    unknown: Counter[str] = Counter()
    for text, count in zip(answers.texts, answers.counts, strict=True):
        key = match_key(text)
        table.append(place := places.get(key, -1))
        if place >= 0:
            if text != levels[place]:
                source.change("respell", f"{text} as {levels[place]}", count)
        elif key in NO_NUMBER:
            source.change("missing", text, count if text else 0)
        elif declared and count:
            unknown[text] += count
    if unknown:
        message = "The answer is not among the ordinal levels in the study."
        hint = f"Add it to them, or list it under [prepare.{source.name}] recode or missing."
        source.problem("level-unknown", message, hint, unknown.total(), sorted(unknown))
    return np.array([*table, -1], np.int32)[answers.codes]


def refuse_split_answers(first: Answers, second: Answers, vouched: set[str], is_covariate: bool) -> None:
    """A level of one sample only is fine, unless the other sample seems to have it under another name."""
    rows = [Counter[str](), Counter[str]()]
    for answers, by_key in zip((first, second), rows, strict=True):
        for text, count in answers.rows_by_text().items():
            by_key[match_key(text)] += count
    own = [[key for key in mine if key not in theirs] for mine, theirs in (rows, rows[::-1])]
    if not all(own):
        return
    disjoint = len(own[0]) == len(rows[0])
    if disjoint and is_covariate and min(map(len, rows)) == 1:
        return  # It marks the source, which the check for separation explains better.
    suspects = own if disjoint and max(map(len, own)) < 50 else _common(own, rows)
    if not all(suspects):
        suspects = _alike(own, first.source.labels, second.source.labels)
    if all(suspects) and not vouched.issuperset(suspects[0] + suspects[1]):
        names = natural_levels([first, second])
        shown = [
            f"{answers.source.sample.source}: {names[key]}"
            for answers, keys in zip((first, second), suspects, strict=True)
            for key in sorted(keys, key=natural_order)[:4]
        ]
        message = "Each file has levels that the other lacks, so one answer may have two names."
        hint = (
            f'Match them with [prepare.{second.source.name}] recode, as in {{ Female = ["F", 2] }}. '
            "If they really differ, recode each to itself."
        )
        second.source.problem("levels-differ", message, hint, sum(rows[1][key] for key in suspects[1]), shown)


def _common(own: list[list[str]], rows: list[Counter[str]]) -> list[list[str]]:
    """The levels too common in one sample to be absent from the other by chance."""
    sizes = [by_key.total() for by_key in rows]
    return [
        [key for key in keys if by_key[key] / size >= max(COMMON_SHARE, EXPECTED_ROWS / other_size)]
        for keys, by_key, size, other_size in zip(own, rows, sizes, sizes[::-1], strict=True)
    ]


def _alike(own: list[list[str]], first: Labels, second: Labels) -> list[list[str]]:
    """Levels that differ only in punctuation, or that are two files' labels for one code."""

    def marks(key: str, mine: Labels, theirs: Labels) -> set[str]:
        letters = key if number_in(key) is not None else re.sub(r"[^\w+<>]|_", "", key)
        relabelled = key in mine.code_of and key not in theirs.code_of
        return {letters, f"code {mine.code_of[key]}"} if relabelled else {letters}

    marked = [
        {key: marks(key, *labels) for key in keys}
        for keys, labels in zip(own, ((first, second), (second, first)), strict=True)
    ]
    shared = set().union(*marked[0].values()) & set().union(*marked[1].values())
    return [[key for key, found in side.items() if found & shared] for side in marked]
