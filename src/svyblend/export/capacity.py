"""What SPSS, Stata and Excel files cannot hold, put in a form that they can."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from svyblend.export.fields import Field, relabelled

MAX_STATA_CODE = 2_147_483_620
_NO_LIMIT = sys.maxsize


@dataclass(frozen=True)
class Capacity:
    """Lengths are in bytes of UTF-8, which is on the safe side where a program counts characters."""

    text: int = _NO_LIMIT
    label: int = _NO_LIMIT
    label_characters: int = _NO_LIMIT
    value_label: int = _NO_LIMIT
    largest: float = np.inf
    labels_any_code: bool = True
    ends_text_at_nul: bool = False


CAPACITIES = {
    "SPSS": Capacity(text=32_767, label=255, value_label=120, ends_text_at_nul=True),
    "Stata": Capacity(
        label_characters=80,
        value_label=32_000,
        largest=8.988e307,
        labels_any_code=False,
        ends_text_at_nul=True,
    ),
    "Excel": Capacity(text=32_767, label=32_767, largest=1.79e308),
}


def holdable_values(field: Field, kind: str) -> list[Field]:
    """A column with a number out of range becomes text, and a long text goes on in `NAME_part2` and so on."""
    if (capacity := CAPACITIES.get(kind)) is None:
        return [field]
    if not field.is_text:
        if not (np.abs(field.values) > capacity.largest).any():
            return [field]
        places, numbers = pd.factorize(field.values)
        texts = [repr(number).removesuffix(".0") for number in numbers.tolist()]
        return [replace(field, values=pd.Categorical.from_codes(places, texts), is_quantity=False)]
    texts = pa.array(field.values.categories, pa.large_string())
    if capacity.ends_text_at_nul and pc.any(pc.match_substring(texts, "\0")).as_py():
        shown = {text: text.replace("\0", "␀") for text in field.values.categories}
        levels = {shown.get(code, code): level for code, level in field.levels.items()}
        return holdable_values(replace(field, values=relabelled(field.values, shown), levels=levels), kind)
    if (pc.max(pc.binary_length(texts)).as_py() or 0) <= capacity.text:
        return [field]
    pieces = {text: list(_pieces(text, capacity.text)) for text in field.values.categories}
    parts = [
        relabelled(field.values, {text: own[part] for text, own in pieces.items() if part < len(own)})
        for part in range(max(map(len, pieces.values())))
    ]
    return [
        replace(field, values=parts[0]),
        *(
            Field(f"{field.name}_part{part}", values, f"{field.name}, continued")
            for part, values in enumerate(parts[1:], 2)
        ),
    ]


def holdable_labels(fields: Sequence[Field], kind: str) -> tuple[list[Field], list[tuple[str, str, str]]]:
    """The fields with labels that fit, and in full each one that does not: its variable, code and text."""
    capacity, fitted, in_full = CAPACITIES.get(kind, Capacity()), [], []
    for field in fields:
        label = _shortened(field.label, capacity.label, capacity.label_characters)
        labels = {
            code: _shortened(text, capacity.value_label)
            for code, text in field.value_labels.items()
            if capacity.labels_any_code or code in field.letters or is_stata_code(code)
        }
        in_full += [(field.name, "", field.label)] if label != field.label else []
        in_full += [
            (field.name, code, text) for code, text in field.value_labels.items() if labels.get(code) != text
        ]
        fitted.append(replace(field, label=label, value_labels=labels))
    return fitted, in_full


def is_stata_code(code: str) -> bool:
    return code.removeprefix("-").isdecimal() and abs(int(code)) <= MAX_STATA_CODE


def _shortened(text: str, size: int, characters: int = _NO_LIMIT) -> str:
    """The middle gives way, since a grid's items differ at the end."""
    text = text.replace("\0", "␀")
    if len(text) <= characters and len(data := text.encode()) <= size:
        return text
    if len(text) > characters:
        return f"{text[: characters // 2]}...{text[-((characters - 1) // 2 - 2) :]}"
    start, end = data[: size // 2], data[-((size - 1) // 2 - 2) :]
    return f"{start.decode(errors='ignore')}...{end.decode(errors='ignore')}"


def _pieces(text: str, size: int) -> Iterator[str]:
    while text:
        piece = text[:size].encode()[:size].decode(errors="ignore")
        piece = piece.rstrip() or piece  # SPSS drops the spaces at a text's end.
        yield piece
        text = text[len(piece) :]
