"""One list of levels for both samples."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from svyblend.methods.arrays import Ints
from svyblend.readers.cells import NO_NUMBER, match_key, natural_order, number_in
from svyblend.stages.validate.answers import FileAnswers
from svyblend.stages.validate.coding import Labels, Recoder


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


def natural_levels(samples: Sequence[FileAnswers]) -> dict[str, str]:
    """Each key with its name: the commonest spelling in the first sample that has it."""
    names: dict[str, str] = {}
    for answers in samples:
        for text, _ in sorted(answers.rows_by_text().items(), key=lambda pair: (-pair[1], pair[0])):
            names.setdefault(match_key(text), text)
    return {key: names[key] for key in sorted(names, key=natural_order)}


def levels_in_order(samples: Sequence[FileAnswers]) -> tuple[dict[str, str], bool]:
    """`natural_levels` in the order of their codes, those without one last; and whether all have one."""
    names, ranks = natural_levels(samples), dict[str, float]()
    for answers in samples:
        # A later file's own codes, recoded to match the first file's words, say nothing about their order.
        if ranks or answers is samples[0] or answers.source.labels or not answers.source.recodes:
            ranks = answers.ranks | ranks
    numbers = {key: number_in(key) for key in names}
    if any(number is not None for number in numbers.values()):
        # The ends of a numbered scale may have words too: `0 - Not at all`, 1, 2 and so on.
        numbers |= {
            key: float(found[0]) for key in names if (found := re.match(r"-?\d+(?=[-.:) ]+[^\W\d])", key))
        }
    ranks = {key: number for key in names if (number := ranks.get(key, numbers[key])) is not None}
    order = sorted(names, key=lambda key: ranks.get(key, np.inf))
    return {key: names[key] for key in order}, len(ranks) == len(names)


def level_codes(answers: FileAnswers, levels: Sequence[str], places: dict[str, int], declared: bool) -> Ints:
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
