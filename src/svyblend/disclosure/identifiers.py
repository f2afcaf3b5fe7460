"""Columns that say who a respondent is, known by their values or by their names."""

import re

import numpy as np
import pandas as pd

MAX_ANSWERS = 20
"""A question such as "Do you use e-mail?" may have an identifier's name, but not more answers than this."""

_EMAIL = r"[^\s@]@[^\s@.]+(?:\.[^\s@.]+)*\.[A-Za-z]{2,}"
_OCTET = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)"
_IPV6 = r"[0-9A-Fa-f:.]*::[0-9A-Fa-f:.]+|(?:[0-9A-Fa-f]{1,4}:){7}[0-9A-Fa-f]{1,4}"
_WHOLE_VALUES = {
    "IP addresses": rf"(?:(?:{_OCTET}\.){{3}}{_OCTET}|{_IPV6})",
    "telephone numbers": r"(?:\+\d[\d ()-]{8,}|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4})",
    "social security numbers": r"\d{3}-\d{2}-\d{4}",
}
_NAMES = {
    "e-mail addresses": r"e?mail(addr(ess)?)?",
    "IP addresses": r"ip(v[46])?(addr(ess)?)?",
    "people's names": r"(first|last|full|given|family|middle|sur|user|f|l)?name",
    "telephone numbers": r"((tele|mobile|cell)?phone|mobile|tel)(n(o|r|um|umber))?",
    "addresses": r"(street|postal|mailing)?address(line)?|street",
    "coordinates": r"(location|gps|geo)?(lat(itude)?|lon(g(itude)?)?|lng)",
    "dates of birth": r"dob|dateofbirth|birth(date|day)",
    "social security numbers": r"ssn|socialsecurity(number)?",
    "ids on other platforms": r"(mturk)?workerid|prolificp?id|external(data)?reference",
}
_WHOSE = r"(what(is|s))?(your|recipient|respondent|resp|contact|customer|panell?ist|home|work)*"


def identifying(name: str, wording: str, values: pd.Categorical | np.ndarray, labelled: bool) -> str | None:
    """What a column holds, such as `e-mail addresses`, if that identifies people. Text comes as a categorical."""
    if isinstance(values, pd.Categorical) and len(texts := values.categories.astype("str")):
        # One address in a comment is enough, since nothing else looks like one.
        if texts.str.contains(_EMAIL).any():
            return "e-mail addresses"
        for kind, pattern in _WHOLE_VALUES.items():
            if texts.str.fullmatch(pattern).mean() >= 0.5:
                return kind
    for kind, pattern in () if labelled else _NAMES.items():
        spellings = (re.sub(r"[^a-z0-9]", "", text.casefold()) for text in (name, wording))
        if any(
            re.fullmatch(rf"{_WHOSE}({pattern})\d?(original|(non)?probability)?", text) for text in spellings
        ):
            return kind if _is_personal(values) else None
    return None


def _is_personal(values: pd.Categorical | np.ndarray) -> bool:
    given = values[pd.notna(values)]
    counts_things = isinstance(given, np.ndarray) and bool((given % 1 == 0).all())
    distinct = len(pd.unique(given))
    return 2 * distinct > len(given) or (distinct > MAX_ANSWERS and not counts_things)
