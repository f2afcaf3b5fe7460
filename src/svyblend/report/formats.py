"""Numbers and names as people read them."""

import json
import math
from collections.abc import Iterable
from numbers import Real
from typing import Any

ABSENT = "–"


def absent(value: Any) -> bool:
    return value is None or str(value) == "<NA>" or (isinstance(value, Real) and math.isnan(value))


def fixed(value: Any, digits: int = 2, sign: str = "") -> str:
    return ABSENT if absent(value) else f"{value:{sign}z,.{digits}f}".replace("-", "−")


def count(value: Any) -> str:
    return fixed(value, 0)


def percent(value: Any, digits: int = 1, sign: str = "") -> str:
    return ABSENT if absent(value) else fixed(100 * value, digits, sign) + "%"


def p_value(value: Any) -> str:
    return "<0.001" if not absent(value) and value < 0.001 else fixed(value, 3)


def digits_for(value: Any, significant: int = 3) -> int:
    """The decimals that show this many significant figures."""
    if absent(value) or not math.isfinite(value) or value == 0:
        return 0
    return max(0, significant - 1 - math.floor(math.log10(abs(value))))


def plain(value: Any) -> str:
    """Any cell of a table."""
    if absent(value):
        return ABSENT
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, int | float):
        return str(value)
    if 0 < abs(value) < 1e-4:
        return f"{value:.1e}".replace("-", "−")
    return fixed(value, 0 if float(value).is_integer() else digits_for(value))


def as_set(value: Any) -> str:
    """A setting, with the digits that it was given."""
    return ABSENT if absent(value) else f"{value:g}"


def setting(text: str) -> str:
    """One point of a tuning grid, which is stored as a JSON object."""
    return ", ".join(f"{name} = {value}" for name, value in json.loads(text).items())


def heading(name: Any) -> str:
    words = str(name).replace("opt_in", "opt-in").replace("sha256", "SHA-256").replace("_", " ")
    return words[:1].upper() + words[1:]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def quoted(name: str, most: int = 48) -> str:
    """A user's label within a sentence."""
    return f"“{name if len(name) <= most else name[: most - 1] + '…'}”"


def series(names: Iterable[str], most: int = 12) -> str:
    """`a, b and c`, or the first few and how many more."""
    words = list(names)
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
