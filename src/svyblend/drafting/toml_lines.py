"""Writing a study's lines, with comments."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomlkit

from svyblend.readers.cells import number_in


def line(key: str, value: Any, note: str = "") -> str:
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update(value)
        value = table
    text = f"{tomlkit.key(key).as_string()} = {tomlkit.item(value).as_string()}"
    return f"{text:<32}  {comment(note)}" if note else text


def header(*keys: str) -> str:
    return f"[{'.'.join(tomlkit.key(key).as_string() for key in keys)}]"


def comment(text: str) -> str:
    return "# " + "".join(character if character.isprintable() else " " for character in text)


def some(texts: Sequence[str], most: int = 6) -> str:
    shown = [text if len(text) <= 30 else f"{text[:27]}..." for text in texts[:most]]
    return ", ".join(shown) + (f" and {len(texts) - most} more" if len(texts) > most else "")


def as_value(code: str) -> str | int | float:
    number = number_in(code)
    return code if number is None else int(number) if number.is_integer() else number


def relative(path: Path, folder: Path) -> str:
    same_drive = path.absolute().anchor == folder.resolve().anchor
    near = Path(os.path.relpath(path, folder.resolve())) if same_drive else path
    return (near if near.parts.count("..") <= 2 else path.absolute()).as_posix()
