"""Whether a variable is a number, a scale or a list of unordered answers."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from svyblend.drafting.entry import Entry
from svyblend.readers.cells import NO_NUMBER, match_key, natural_order, number_in
from svyblend.readers.worded_scales import worded_order
from svyblend.stages.validate.undeclared import MAX_CODES


def declaration_of(entry: Entry) -> Any:
    answers = {text for each in entry.profiles for text in entry.answers(each)}
    numbers = {number for text in answers if (number := number_in(text)) is not None}
    if any(getattr(each.file.column(each.place).dtype, "ordered", False) for each in entry.profiles):
        return _ordinal_if_complete(entry)
    coded = all(
        each.numbers is not None or (entry.labels and not each.labels) or not each.size
        for each in entry.profiles
    )
    labels = {code: label for code, label in entry.labels.items() if code in answers}
    if coded and numbers:
        if _is_quantity(numbers, labels, has_labels=bool(entry.labels)):
            return "numeric"
        words = [labels.get(text, "") for text in sorted(answers, key=natural_order)]
        order = _worded_order([re.sub(r"^\W*\d+[.:)]\s*", "", word) for word in words])
        return "ordinal" if order and order in (sorted(order), sorted(order)[::-1]) else "nominal"
    spellings = {
        match_key(text): text for text in sorted(answers) if match_key(text) not in NO_NUMBER - {"none"}
    }
    levels = [spellings[key] for key in sorted(spellings, key=natural_order)]
    if not entry.labels and (order := _worded_order(levels) or _band_order(levels)):
        return {"ordinal": [levels[place] for place in order]}
    return "nominal"


def is_numbered(labels: Mapping[str, str]) -> bool:
    """Whether the labels of a variable's answers leave it a number: they name its ends at most."""
    worded = sorted(number_in(code) or 0 for code, label in labels.items() if _has_words(label))
    return len(worded) < 2 or (len(worded) <= 3 and worded[-1] - worded[0] >= 2 * len(worded))


def lower_ends(levels: Sequence[str]) -> list[float] | None:
    """Where each band starts, for levels such as `Under 25`, `25-64` and `65+`. An open start is -inf."""
    ends = []
    for level in levels:
        numbers = re.findall(
            r"(\d+(?:\.\d+)?)(k\b)?", re.sub(r"(?<=\d)[, ](?=\d{3}\b)", "", level.casefold())
        )
        is_band = re.search(
            r"[-–+<>≤≥]|\b(to|under|over|less|more|than|older|younger|above|below)\b", level.casefold()
        )
        if not (numbers and (is_band or number_in(level) is not None)):
            return None
        start = float(numbers[0][0]) * (1000 if numbers[0][1] else 1)
        if len(numbers) == 1 and re.search(r"under|less|below|younger|up to|[<≤]", level.casefold()):
            start = -float("inf")
        ends.append(start + bool(re.match(r"over|more than|above|older than|>(?!=)", level.casefold())))
    return ends if len(set(ends)) == len(ends) else None


def _has_words(label: str) -> bool:
    """Whether it says more than its own code, as `3` and `3.` do not."""
    return not re.fullmatch(r"\W*(\d+)\W*(\1\W*)?", label)


def _ordinal_if_complete(entry: Entry) -> Any:
    dtypes = [each.file.column(each.place).dtype for each in entry.profiles]
    known = {
        match_key(str(level))
        for dtype in dtypes
        if isinstance(dtype, pd.CategoricalDtype)
        for level in dtype.categories
    }
    return (
        "ordinal"
        if all(match_key(text) in known for each in entry.profiles for text in entry.answers(each))
        else "nominal"
    )


def _is_quantity(numbers: set[float], labels: Mapping[str, str], has_labels: bool) -> bool:
    """`labels` are those of the answers given."""
    if (
        has_labels
        and is_numbered(labels)
        and len(numbers) > max(2, 2 * len([*filter(_has_words, labels.values())]))
    ):
        return True
    if 2 * len(labels) > len(numbers):
        return False
    # Unlabelled codes count from 1, whereas counts and signed scales take in 0.
    is_scale = len(numbers) >= 7 and min(numbers) <= 0
    return is_scale or len(numbers) > MAX_CODES or any(number % 1 for number in numbers)


def _worded_order(levels: Sequence[str]) -> list[int] | None:
    """Two answers need no order."""
    return worded_order(levels) if len(levels) > 2 else None


def _band_order(levels: Sequence[str]) -> list[int] | None:
    """Only where sorting by name would put the bands out of order."""
    ends = lower_ends(levels) if len(levels) > 2 else None
    return sorted(range(len(ends)), key=ends.__getitem__) if ends and ends != sorted(ends) else None
