"""Why a column that both files have may yet be no question that they share. No reason quotes an answer."""

import re
from datetime import date, time, timedelta
from decimal import Decimal
from numbers import Real

import numpy as np
import pandas as pd

from svyblend.methods.arrays import Floats
from svyblend.readers.cells import number_in
from svyblend.stages.validate.coding import NO_ANSWER
from svyblend.stages.validate.variables import Column

_ABOUT_THE_INTERVIEW = re.compile(
    "batch|browser|caseid|channel|date|datetime|device|dur|duration|elapsed|end|enddate|endtime|finished|guid|id|"
    "interviewer|ip|ipaddress|latitude|loi|longitude|mode|os|progress|psu|repwt|respid|rid|secs|seconds|speeder|"
    "start|startdate|starttime|strata|stratum|time|timestamp|uid|useragent|uuid|vendor|wave|weight|wgt|wt"
)
_QUALIFIER = re.compile(
    "address|at|base|case|code|collection|completed?|completion|data|design|distribution|field|final|flag|in|int|"
    "interview|length|location|mins?|minutes|of|panel|panelist|raked|record|recorded|resp|respondent|response|s|"
    "sample|sec|session|spent|stamp|submit|submitted|survey|taken|total|type|user"
)
_PLATFORM = re.compile(
    r"(first|last).?click$|page.?submit$|click.?count$|^q\w*_do(_\w+)?$|^(user.?(language|agent)|interview.?length)$",
    re.IGNORECASE,
)
_DATE = re.compile(r"\s*(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}[- ]?[A-Za-z]{3}[- ]?\d{4}|\d+:\d\d)")
MIN_WRITE_IN_SHARE, MIN_WRITE_INS = 0.3, 15
MIN_OWN_SHARE, MIN_OWN_WORDED_SHARE, MIN_EXPECTED_ROWS = 0.1, 0.25, 10
MAX_DEVIATIONS = 300
MIN_REVERSED, MIN_REVERSED_PAIR = 0.3, 0.4
"""From this distance on, codes that would agree if one scale were turned round are taken to be reversed."""
MAX_DISTANCE = 0.5
"""Between two samples' distributions. The opt-in bias of real questions is about half of this at the most."""


def by_name(name: str) -> str | None:
    """Every word must be about the interview, so `sleep_duration` stays a question."""
    words = map(str.lower, re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_A-Za-z]+", name))
    telling = [word for word in words if not _QUALIFIER.fullmatch(word)]
    if _PLATFORM.search(name) or (telling and all(map(_ABOUT_THE_INTERVIEW.fullmatch, telling))):
        return "Its name is that of a fact about the interview or the design."
    return None


def by_type(raw: pd.Series) -> str | None:
    if raw.dtype.kind in "iufb":
        return None
    seen = raw.iloc[:500].dropna().iloc[:20].tolist()
    dated = [
        isinstance(value, date | time | timedelta) or _DATE.match(str(value)) for value in seen if value != ""
    ]
    if dated and all(dated):
        return "It holds dates or times."
    return (
        None
        if all(isinstance(value, str | Real | Decimal | np.bool_) for value in seen)
        else "It holds no plain answers."
    )


def by_values(column: Column) -> str | None:
    parts = [part[~column.missing(index)] for index, part in enumerate(column.parts) if column.asked(index)]
    if not parts:
        return "It is empty."
    if all(part.min() == part.max() for part in parts):
        return "It has one value in each file."
    if column.kind == "numeric":
        some = [part[:5000] for part in parts]
        if all(
            len(part) > 200 and not (part % 1).any() and len(np.unique(part)) == len(part) for part in some
        ):
            return "It holds a different whole number in every row, as an id does."
        return None
    counts = np.bincount(np.concatenate(parts))
    if counts[counts < 3].sum() > max(MIN_WRITE_IN_SHARE * counts.sum(), MIN_WRITE_INS):
        return "It holds free text."
    return None


def incomparable(column: Column, first: np.ndarray, second: np.ndarray) -> str | None:
    """`first` and `second` are the two samples' answers, among people of a kind that both sampled."""
    if not (len(first) and len(second)):
        return None
    noise = np.sqrt(1 / len(first) + 1 / len(second))
    if column.kind == "numeric":
        if np.abs(second - first.mean()).max() > MAX_DEVIATIONS * (first.std() or np.inf):
            return "The opt-in file has a value far beyond any in the probability file."
        cuts = np.quantile(np.r_[first[:5000], second[:5000]], np.linspace(0.02, 0.98, 49))
        below = [
            np.searchsorted(np.sort(part[:20_000]), cuts, "right") / len(part[:20_000])
            for part in (first, second)
        ]
        apart = np.abs(below[0] - below[1]).max() > MAX_DISTANCE + noise
        return "The files' numbers lie too far apart to be on one scale." if apart else None
    shares = np.array(
        [np.bincount(part, minlength=len(column.levels)) / len(part) for part in (first, second)]
    )
    codes = np.array([number_in(level) for level in column.levels], float)
    # An interviewer may record "don't know" where a web form offers no such answer.
    offered = ~np.array([bool(NO_ANSWER.match(level)) for level in column.levels]) & ~_off_scale(codes)
    is_coded = not np.isnan(codes).any()
    for own, other, size in ((shares[0], shares[1], len(second)), (shares[1], shares[0], len(first))):
        alone = own[(other == 0) & offered & (own * size > 3)].sum()
        if alone >= max(MIN_OWN_SHARE if is_coded else MIN_OWN_WORDED_SHARE, MIN_EXPECTED_ROWS / size):
            return "One file has common answers that the other lacks."
    if is_coded:
        scale = shares[:, np.argsort(codes)][:, offered[np.argsort(codes)]]
        distance, turned = (np.abs(scale[0] - each).sum() / 2 for each in (scale[1], scale[1, ::-1]))
        least = (MIN_REVERSED if scale.shape[1] > 2 else MIN_REVERSED_PAIR) + noise
        if distance > MAX_DISTANCE + noise * np.sqrt(len(codes)) or distance > max(least, 3 * turned):
            return "The files' codes are used too differently to mean the same."
    return None


def _off_scale(codes: Floats) -> np.ndarray:
    """Codes such as -9, or 8 and 99 beside 1 to 5, that lie beyond a break in the scale."""
    scale = np.sort(codes[codes >= 0])
    breaks = np.flatnonzero(np.diff(scale) > 1)
    last = scale[breaks[breaks > 0][0]] if (breaks > 0).any() else np.inf
    return (codes < 0) | (codes > last)
