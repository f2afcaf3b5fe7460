"""The source code that some modules can reach, found by following their imports."""

import hashlib
import json
import re
from collections.abc import Iterable
from functools import cache
from importlib.util import find_spec
from pathlib import Path

_NAMED = re.compile(r'(?:^\s*(?:from|import) |f?")(svyblend(?:\.\w+)+)', re.MULTILINE)
"""In an import, or in a string that is imported later."""


def source_hash(roots: Iterable[str], alone: Iterable[str] = ()) -> str:
    """Of the modules `roots` with all that they import, and of the modules `alone` without it.

    To name a package is to import all of it, since its modules may be found by name.
    """
    reached, waiting = set(), list(roots)
    while waiting:
        if (name := waiting.pop()) not in reached:
            reached.add(name)
            waiting += _read(name)[1]
    hashes = {name: _read(name)[0] for name in sorted(reached.union(alone))}
    return hashlib.sha256(json.dumps(hashes).encode()).hexdigest()


@cache
def _read(module: str) -> tuple[str, list[str]]:
    """A module's hash, and the modules that it names. Nothing is imported."""
    _, top, *rest = module.split(".")
    # Some packages lie outside the main one's folder.
    if (spec := find_spec(f"svyblend.{top}")) is None or spec.origin is None:
        return "", []
    path = Path(spec.origin).parent.joinpath(*rest) if spec.submodule_search_locations else Path(spec.origin)
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    if not file.is_file():
        return "", []
    text = file.read_text(encoding="utf-8")
    inner = [*path.glob("[!_]*.py"), *path.glob("[!_]*/")] if path.is_dir() else []
    named = [*_NAMED.findall(text), *(f"{module}.{each.stem}" for each in inner)]
    return hashlib.sha256(text.encode()).hexdigest(), named
