"""Whether a variable is a number, a scale or a list of unordered answers."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from svyblend.drafting.entry import Entry
from svyblend.readers.cells import NO_NUMBER, match_key, natural_order, number_in
from svyblend.stages.validate.undeclared import MAX_CODES

_LADDERS = (
    "never < almost never|hardly ever < rarely|seldom < occasionally < sometimes|some of the time < "
    "about half (of )?the time < often|frequently < very often|usually|most of the time < almost always < "
    "always|all (of )?the time",
    "terrible|very (poor|bad) < poor|bad < fair|only fair|average < good < very good < excellent",
    "not at all|none( at all)?|nothing( at all)? < very little|not (too )?much < (only |just )?a little < "
    "some(what)?|a moderate amount|moderately < a fair amount|quite a (bit|lot) < a lot|very much < a great deal",
    "very low < low < medium|middle|moderate < high < very high",
)
_DEGREES = (
    ("not at all", -4),
    ("not (very|too|so|that)", -2),
    ("extremely|completely|definitely|totally", 4),
    ("strongly|very|much", 3),
    ("somewhat|fairly|quite|rather|moderately|probably", 1.5),
    ("slightly|a little|tend to|leans?", 1),
)
_FOR = (
    "agree|satisfied|approve|favou?r|favou?rable|support|likely|important|happy|confident|concerned|interested|"
    "worried|better|safe|easy|positive|comfortable|liberal|familiar|true"
)
_AGAINST = rf"(dis|un|not )({_FOR})|oppose|worse|difficult|hard|negative|conservative|false"
_MIDDLE = r"neither\b.*|neutral|moderate|(about )?the same|undecided"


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
        scores = _scores([re.sub(r"^\W*\d+[.:)]\s*", "", word) for word in words])
        return "ordinal" if scores and scores in (sorted(scores), sorted(scores)[::-1]) else "nominal"
    spellings = {
        match_key(text): text for text in sorted(answers) if match_key(text) not in NO_NUMBER - {"none"}
    }
    levels = [spellings[key] for key in sorted(spellings, key=natural_order)]
    if not entry.labels and (scores := _scores(levels) or _band_scores(levels)):
        return {"ordinal": [level for _, level in sorted(zip(scores, levels, strict=True))]}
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


def _scores(levels: Sequence[str]) -> list[float] | None:
    """Each answer's place on a scale in English, if they all have one of their own."""
    texts = [level.casefold().strip(" .") for level in levels]
    choices: list[Sequence[float | None]] = [
        [
            next((place for place, rung in enumerate(ladder.split(" < ")) if re.fullmatch(rung, text)), None)
            for text in texts
        ]
        for ladder in _LADDERS
    ]
    for scores in [*choices, list(map(_opinion, texts))]:
        known = [float(score) for score in scores if score is not None]
        if len(set(known)) == len(levels) > 2:
            return known
    return None


def _opinion(text: str) -> float | None:
    if re.fullmatch(_MIDDLE, text):
        return 0
    for words, degree in (*_DEGREES, ("", 2)):
        if (rest := re.sub(rf"^({words}) | ({words})$", "", text)) != text or not words:
            if re.fullmatch(_FOR, rest):
                return degree
            if re.fullmatch(_AGAINST, rest):
                return -degree
    return None


def _band_scores(levels: Sequence[str]) -> list[float] | None:
    """Only where sorting by name would put the bands out of order."""
    ends = lower_ends(levels) if len(levels) > 2 else None
    return ends if ends and ends != sorted(ends) else None
