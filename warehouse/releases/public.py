"""The copy of a release that anyone may have: aggregates alone, under the release's own seal."""

import shutil
from pathlib import Path

from svyblend.core.drafts import draft_folder
from svyblend.errors import CheckError, InputError, Problem
from svyblend.warehouse.releases.record import CHECKSUMS, Release, open_release
from svyblend.warehouse.releases.verify import file_problems
from svyblend.warehouse.runs.manifest import MANIFEST


def write_public_copy(release: Release, folder: Path) -> Release:
    """It appears whole or not at all, and replaces nothing."""
    record = release.record
    if not record.public:
        message = (
            f"The release {record.name} comes from svyblend {release.made_by}, whose estimates.csv and report "
            "can show single respondents."
        )
        hint = "Run and release the study again, or publish `svyblend export RELEASE FILE.xlsx --estimates`."
        raise InputError(Problem("release-unscreened", message, hint))
    if problems := list(file_problems(release, published_only=True)):
        raise CheckError(*problems)
    if (
        folder.exists() and (folder.is_file() or any(folder.iterdir()))
    ) or release.directory in folder.resolve().parents:
        message = "It exists already, or lies inside the release."
        raise InputError(Problem("file-exists", message, "Choose a new folder.", str(folder)))
    folder.absolute().parent.mkdir(parents=True, exist_ok=True)
    with draft_folder(folder.absolute().parent) as scratch:
        (draft := scratch / "copy").mkdir()
        for name in (MANIFEST, *record.public):
            shutil.copyfile(release.directory / name, draft / name)
        (draft / CHECKSUMS).write_bytes(release.checksums(public=True))
        if folder.exists():
            folder.rmdir()
        draft.rename(folder)
    return open_release(folder)
