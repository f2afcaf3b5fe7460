"""The tables that stages make, and what each promises. `families` has the definitions.

Commands import this for its names alone, so the definitions and NumPy load only when one is asked for.
"""

import pkgutil
from fnmatch import fnmatchcase
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from svyblend.core.tables.table import Table

PROBABILITY = "probability"
NONPROBABILITY = "nonprobability"
REFERENCE = "reference"
AREA_PREDICTORS = "area_predictors"
ROW_KEY = ("source", "id")


@cache
def definitions() -> dict[str, "Table"]:
    """The `TABLES` of every module in `families`, by name."""
    families = import_module(f"{__name__}.families")
    modules = pkgutil.iter_modules(families.__path__, f"{families.__name__}.")
    return {table.name: table for module in modules for table in import_module(module.name).TABLES}


@cache
def definition(name: str) -> "Table | None":
    """The table of this very name, or else the longest pattern that fits it."""
    tables = definitions()
    patterns = (pattern for pattern in tables if fnmatchcase(name, pattern))
    return tables.get(name) or tables.get(max(patterns, key=len, default=""))
