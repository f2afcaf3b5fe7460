"""Where an output may be written: never into a release, nor over a run's files or anybody's inputs."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from svyblend.core.drafts import draft_folder
from svyblend.errors import InputError, Problem, raise_problems

_MANIFEST = "manifest.json"
_RUN_FILES = (_MANIFEST, "warehouse.duckdb")


@contextmanager
def all_or_none(paths: Sequence[Path], *, overwrite: bool, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """A folder in which to write files of these names. They move into place once all are complete.

    The paths share one folder. `inputs` are the study's own files.
    """
    own = [path for path in inputs if path.exists()]
    raise_problems(problem for path in paths if (problem := _refusal(path, own, overwrite)))
    with ExitStack() as stack:
        try:
            paths[0].parent.mkdir(parents=True, exist_ok=True)
            folder = stack.enter_context(draft_folder(paths[0].parent))
        except OSError as error:
            message = f"Its folder cannot be written to: {error.strerror}."
            raise InputError(
                Problem("file-unwritable", message, "Choose another folder.", str(paths[0]))
            ) from None
        yield folder
        for path in reversed(paths):
            (folder / path.name).replace(path)


def _refusal(path: Path, inputs: Sequence[Path], overwrite: bool) -> Problem | None:
    real = path.resolve()
    if sealed := next(filter(_is_release, real.parents), None):
        message = f"It would change the sealed release {sealed.name}."
        return Problem("file-sealed", message, "Choose a folder outside the release.", str(path))
    if not real.exists():
        return None
    run = _record(real.parent / _MANIFEST)
    if real.is_dir():
        message = "It is a folder."
    elif any(real.samefile(each) for each in inputs) or _is_recorded_input(real):
        message = "It is one of the study's own files."
    elif "run_id" in run and real.name.casefold() in (*_RUN_FILES, *run.get("outputs", ())):
        message = "It is one of the run's own files."
    elif overwrite:
        return None
    else:
        return Problem("file-exists", "It exists.", "Choose another name, or use --force.", str(path))
    return Problem("file-exists", message, "Choose another name.", str(path))


def _record(manifest: Path) -> dict[str, Any]:
    try:
        keys = json.loads(manifest.read_bytes())
    except (OSError, ValueError):
        return {}
    return keys if isinstance(keys, dict) else {}


def _is_release(folder: Path) -> bool:
    return "release_format" in _record(folder / _MANIFEST)


def _is_recorded_input(path: Path) -> bool:
    """Whether a run or release in any folder above it read these very bytes: another wave's file, say."""
    places = (f"runs/*/{_MANIFEST}", f"releases/*/{_MANIFEST}")
    records = (_record(found) for folder in path.parents for place in places for found in folder.glob(place))
    inputs = [entry for keys in records for entry in keys.get("run", keys).get("inputs", {}).values()]
    size = path.stat().st_size
    if not (hashes := {entry["sha256"] for entry in inputs if entry["bytes"] == size}):
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() in hashes
