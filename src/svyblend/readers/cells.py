"""One spelling for a cell, however its file stored it."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import datetime, time, timedelta
from decimal import Decimal
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)")
WHOLE_WITH_ZEROS = r"^(-?[0-9]+)\.0+$"
_LOOKALIKES = str.maketrans(
    "\u2010\u2011\u2012–\u2014−\u2018’\u201c\u201d", "------''\"\"", "\0\xad\u200b\ufeff"
)
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_SIGNED = rf"^{NUMBER.pattern}([eE][+-]?\d+)?$"
TOTAL_ROWS = ("total", "totals", "grand total", "sum")
NO_NUMBER = frozenset({"", ".", "-", "na", "n/a", "nan", "null", "none", "#n/a", "#null!", "<na>"})
"""What programs write for an empty cell. In a nominal variable these are answers like any other."""
_TRUTH = {"true": "1", "false": "0"}


def cell_text(value: Any) -> str:
    """1, 1.0 and " 1.0" all give "1". An empty cell gives ""."""
    if isinstance(value, str):
        return _tidy(value)
    if isinstance(value, float | np.floating | Decimal):
        if value != value:
            return ""
        return str(int(value)) if float(value).is_integer() else str(value)
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, timedelta):
        hours, rest = divmod(abs(value), timedelta(hours=1))
        return f"{'-' * (value < timedelta())}{hours:02}{str(rest)[1:]}"
    if isinstance(value, bytes):
        return _tidy(value.decode(errors="replace"))
    return "" if value is None else str(value)


@lru_cache(maxsize=1 << 16)
def _tidy(text: str) -> str:
    return re.sub(WHOLE_WITH_ZEROS, r"\1", " ".join(text.split()))


@lru_cache(maxsize=1 << 16)
def match_key(text: str) -> str:
    """Equal for spellings of one answer: other letter case, dashes or quotes, or 02 for 2."""
    key = unicodedata.normalize("NFKC", text).translate(_LOOKALIKES).casefold()
    if NUMBER.fullmatch(key):
        whole, _, fraction = key.lstrip("+-").partition(".")
        digits = f"{whole.lstrip('0') or 0}.{fraction}".rstrip("0").rstrip(".")
        return f"-{digits}" if key[0] == "-" and digits != "0" else digits
    return _TRUTH.get(key) or re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", re.sub(r" ?- ?", "-", key))


def key_of(value: Any) -> str:
    return match_key(cell_text(value))


@lru_cache(maxsize=1 << 16)
def name_key(name: str) -> str:
    """Equal for spellings of one column's name: `Age group` and `age_group`."""
    return re.sub(
        r"[\s_-]+", "_", unicodedata.normalize("NFKC", name).translate(_LOOKALIKES).strip().casefold()
    )


def matches_any(name: str, patterns: Iterable[str]) -> bool:
    """Whether a column's name is one of these, or fits one such as `q5_*`, in any spelling."""
    return any(name_key(name) == key or fnmatchcase(name_key(name), key) for key in map(name_key, patterns))


def inert(texts: pa.Array) -> pa.Array:
    """For a CSV file: a leading apostrophe keeps a spreadsheet from running a text as a formula."""
    risky = pc.and_not(pc.match_substring_regex(texts, _FORMULA), pc.match_substring_regex(texts, _SIGNED))
    return pc.if_else(risky, pc.utf8_replace_slice(texts, 0, 0, "'"), texts)


def number_in(text: str) -> float | None:
    return float(text) if NUMBER.fullmatch(text) else None


@lru_cache(maxsize=1 << 16)
def natural_order(key: str) -> tuple:
    """Numbers by value, then words, with `wave 2` before `wave 10`."""
    if (number := number_in(key)) is not None:
        return 0, number, key
    parts = re.split(r"([0-9]{1,18})", key)
    return 1, [int(part) if index % 2 else part for index, part in enumerate(parts)], key
