"""The files that a study can name.

Each file is an *input* with a name of its own, such as `targets` or `nonprobability_alder`. A run reads it
into the table `raw_NAME`, and its manifest holds its hash under that name.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from svyblend.core.tables import AREA_PREDICTORS, NONPROBABILITY, PROBABILITY, REFERENCE

FILE_KEYS = {
    PROBABILITY: (PROBABILITY, "file"),
    NONPROBABILITY: (NONPROBABILITY, "file"),
    "targets": ("rake", "targets"),
    REFERENCE: (REFERENCE, "file"),
    AREA_PREDICTORS: ("areas", "predictors"),
}
"""For each role that a file can have, the section and key that hold its path, or a list or table of paths."""

DATE = re.compile(r"\{date(?::([^{}]+))?\}")


def input_name(role: str, label: str) -> str:
    """The name of one of a role's several files, fit for a table and for a file."""
    return role + "_" + re.sub(r"\W+", "_", label.casefold()).strip("_")


def by_label(value: Any) -> dict[str, Any]:
    """A table's entries by their keys, or a list's by their numbers."""
    if isinstance(value, Mapping):
        return {str(label): entry for label, entry in value.items()}
    return {str(number): entry for number, entry in enumerate(value, 1)}


def change_paths(role: str, value: Any, change: Callable[[str, Any], Any]) -> Any:
    """A key's value with `change(input name, path)` in place of each path."""
    if isinstance(value, str | Path):
        return change(role, value)
    if not isinstance(value, Mapping | list):
        return value
    changed = {
        label: change(input_name(role, label), entry) if isinstance(entry, str | Path) else entry
        for label, entry in by_label(value).items()
    }
    return changed if isinstance(value, Mapping) else list(changed.values())


def with_paths(keys: Mapping[str, Any], change: Callable[[str, Any], Any]) -> dict[str, Any]:
    """A study's keys, as TOML or JSON gives them, with each path changed."""
    changed = dict(keys)
    for role, (section, key) in (FILE_KEYS | {"releases": ("tracker", "releases")}).items():
        if isinstance(changed.get(section), Mapping) and key in changed[section]:
            changed[section] = {**changed[section], key: change_paths(role, changed[section][key], change)}
    return changed


def label_files(paths: Sequence[str | Path]) -> dict[str, str | Path]:
    """Each file under its own name or, where those do not tell the files apart, its folder's.

    `{date}` is left out, so that a vendor keeps its name from wave to wave.
    """
    undated = [Path(DATE.sub("", str(path))) for path in paths]
    stems = [path.name.rpartition(".")[0].strip(" _-.") for path in undated]
    folders = [path.parent.name.strip(" _-.") for path in undated]
    both = [f"{folder} {path.name}".strip() for folder, path in zip(folders, undated, strict=True)]
    for labels in (stems, folders, [path.name for path in undated], both):
        if are_distinct(labels):
            return dict(zip(labels, paths, strict=True))
    raise ValueError('Two files have one name. List each once, or name them: { a = "a.csv", b = "b.csv" }.')


def are_distinct(labels: Sequence[str]) -> bool:
    return len({input_name("", label) for label in labels} - {input_name("", "")}) == len(labels)
