"""Numbers as people write them: decimal commas, thousands separators, percent signs."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svyblend.methods.arrays import Floats

_GAP = r"[ '’\x{a0}\x{202f}\x{2009}]"


def _pattern(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(({thousands}\d{{2,3}})*{thousands}\d{{3}}|({_GAP}\d{{3}})+)"
    return rf"^[+-]?(({grouped}|\d+)({decimal}\d*)?|{decimal}\d+)([eE][+-]?\d+)?$"


_PATTERNS = {".": _pattern(r"\.", ","), ",": _pattern(",", r"\.")}


@dataclass(frozen=True)
class Notation:
    """What a file says about `1,234` and `1.234`."""

    decimal: str = ""
    """The decimal mark, where the study or the file's other numbers settle it."""
    separator: str = ""
    declared: bool = False

    def mark_for(self, held: str) -> str:
        """The decimal mark for numbers such as `1,234`, which hold this mark; "" where nothing settles it.

        To read it as a thousands separator takes more evidence, since a mistake there is the harder to see.
        """
        usual = "," if self.separator == ";" else "."
        if held == (self.decimal or usual):
            return held
        return usual if held != usual and (self.decimal or self.separator == ",") else ""


@dataclass(frozen=True)
class Parsed:
    values: Floats
    """NaN for a text that is no number."""
    doubtful: list[str]
    """Texts that could be read in two ways, with nothing to choose between them."""


def parse_numbers(texts: pa.Array, notation: Notation) -> Parsed:
    if notation.mark_for(".") == ".":
        try:
            return Parsed(pc.cast(texts, pa.float64()).to_numpy(zero_copy_only=False, writable=True), [])
        except pa.ArrowInvalid:
            pass
    bare = _bare(texts)
    fits = _fits(bare)
    marks = {notation.decimal} if notation.declared else _evidence(fits)
    if len(marks) > 1:
        one_way = [bare.filter(pc.and_not(fits[a], fits[b]))[0].as_py() for a, b in (".,", ",.")]
        return Parsed(np.full(len(texts), np.nan), one_way)
    if not marks:
        two_ways = bare.filter(pc.and_(fits["."], pc.match_substring_regex(bare, "[.,]")))
        held = [mark for mark in ".," if pc.any(pc.match_substring(two_ways, mark)).as_py()]
        marks = set(map(notation.mark_for, held)) or {"."}
        if "" in marks or len(marks) > 1:
            return Parsed(np.full(len(texts), np.nan), two_ways[:5].to_pylist())
    mark = marks.pop()
    plain = pc.replace_substring_regex(bare, rf"{_GAP}|^\+|[{'.' if mark == ',' else ','}]", "")
    plain = pc.if_else(fits[mark], pc.replace_substring(plain, ",", "."), None)
    return Parsed(pc.cast(plain, pa.float64()).to_numpy(zero_copy_only=False, writable=True), [])


def decimal_mark(texts: pa.Array) -> str:
    """The mark that these cells prove, if they prove one."""
    marks = _evidence(_fits(_bare(texts)))
    return marks.pop() if len(marks) == 1 else ""


def _bare(texts: pa.Array) -> pa.Array:
    signed = pc.replace_substring(texts, "−", "-")
    return pc.utf8_trim(signed, " \t\r\n\xa0\u202f%$€£")


def _fits(bare: pa.Array) -> dict[str, pa.Array]:
    return {mark: pc.match_substring_regex(bare, pattern) for mark, pattern in _PATTERNS.items()}


def _evidence(fits: dict[str, pa.Array]) -> set[str]:
    return {mark for mark, other in (".,", ",.") if pc.any(pc.and_not(fits[mark], fits[other])).as_py()}
