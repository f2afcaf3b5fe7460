"""Opening a stored run or release from Python."""

from os import PathLike, fspath
from pathlib import Path

from svyblend.result import Result
from svyblend.study.schema import load_study
from svyblend.warehouse.releases.record import find_stored

Folder = str | PathLike[str] | None


def open(name: str | PathLike[str], *, runs: Folder = None, releases: Folder = None) -> Result:
    """A stored run or release as a `Result`. Its tables are checked against their hashes and read into memory.

    Args:
        name: A release's name, a run's id or its start or end, `"latest"`, or the folder of either.
        runs: The folder of runs. The default is `runs` in the working folder.
        releases: The folder of releases. The default is `releases` in the working folder.

    Raises:
        InputError: There is no such run or release, or the run did not complete.
        CheckError: What is stored has changed.

    Example:
        >>> stored = svyblend.open(release_folder)
        >>> "estimate" in stored.estimates
        True
    """
    found = find_stored(fspath(name), *(None if each is None else Path(each) for each in (runs, releases)))
    with found.tables() as tables:
        return Result(load_study(found.study), dict(tables), {"run": found.id})
