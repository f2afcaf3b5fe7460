"""The version of what is stored. Reading it takes the standard library alone."""

from pathlib import Path

from svyblend.errors import InputError, Problem

FORMAT = 1
"""The version of a run's manifest and of its warehouse's catalogue."""


def refuse_newer(found: int, file: Path, known: int = FORMAT) -> None:
    if found > known:
        message = f"It is in format {found}, and this version of svyblend reads formats up to {known}."
        raise InputError(Problem("format-newer", message, "Upgrade svyblend.", file=str(file)))
