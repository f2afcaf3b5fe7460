"""A study's releases as a series of waves, and the part of it that a tracker's run learns from."""

import datetime
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from svyblend.core.stage import Outputs
from svyblend.core.tables import NONPROBABILITY, PROBABILITY
from svyblend.errors import CheckError, InputError, Problem
from svyblend.history import (
    LEARNED_TABLES,
    EarlierWave,
    history_tables,
    series_order,
    wave_date,
    waves_before,
)
from svyblend.study.schema import Study, load_study
from svyblend.study.tracker import SealedWave
from svyblend.warehouse.releases.aggregates import sealed_aggregates
from svyblend.warehouse.releases.rebuilt_tables import raw_tables
from svyblend.warehouse.releases.record import (
    REPLICATES,
    RESTRICTED,
    STUDY,
    Release,
    open_release,
    release_directories,
)
from svyblend.warehouse.runs.inputs import describe_inputs
from svyblend.warehouse.store.disk import file_hash

_RESTORE = "Restore the release from a copy. To learn from others alone, list them under [tracker] history."


def folder_of_releases(study: Study, study_file: Path) -> Path:
    named = (study.tracker and study.tracker.releases) or os.environ.get("SVYBLEND_RELEASES")
    return Path(named).expanduser().absolute() if named else study_file.absolute().parent / "releases"


def released_waves(folder: Path, study_name: str) -> list[Release]:
    """The last edition of each wave, in the order of fieldwork."""
    chain = _chain(folder, study_name)
    return [chain[place] for place in series_order(*_identities(chain))]


def released_study(release: Release) -> Study:
    return load_study(json.loads(release.file(STUDY).read_bytes()))


def with_history(study: Study, study_file: Path, day: datetime.date | None) -> Study:
    """A tracker's study with its wave's date, and with the earlier waves' releases named by their seals."""
    if not study.tracker:
        return study
    folder, day = folder_of_releases(study, study_file), study.tracker.date or day
    if (history := study.tracker.history) is None:
        chain, inputs = _chain(folder, study.study.name), describe_inputs(study)
        dates, files = _identities(chain)
        earlier = [chain[place] for place in waves_before([*dates, day], [*files, _sample_files(inputs)])]
        _refuse_old_sample(earlier, inputs)
        history = [SealedWave(release=each.directory.name, seal=each.seal) for each in earlier]
    tracker = study.tracker.model_copy(update={"date": day, "releases": folder, "history": history})
    _require_sound([*_pinned(folder, history)])
    return study.model_copy(update={"tracker": tracker})


def released_history(study: Study) -> Outputs:
    """The `raw_history` tables of a study that `with_history` gave."""
    assert study.tracker and study.tracker.releases
    waves = [
        EarlierWave(released_study(each), partial(_learned, each), each.record.name, each.seal)
        for each in _pinned(study.tracker.releases, study.tracker.history or [])
    ]
    return history_tables(study, waves)


def _chain(folder: Path, study_name: str) -> list[Release]:
    """In the order of their release, with every link checked."""
    releases = [open_release(path) for path in release_directories(folder)]
    chain = sorted(
        (each for each in releases if each.record.study_name == study_name),
        key=lambda each: each.record.number,
    )
    for before, release in zip([None, *chain], chain, strict=False):
        link = release.record.previous
        if link != (before and {"name": before.record.name, "seal": before.seal}):
            lost = (
                f"{link['name']}, which comes before {release.record.name}, is missing or has changed"
                if link
                else f"two releases claim the first place in it, {release.record.name} among them"
            )
            raise CheckError(
                Problem("chain-broken", f"The study's chain is broken: {lost}.", _RESTORE, file=str(folder))
            )
    # One that was altered to name another study would otherwise drop out of the chain unseen.
    _require_sound([each for each in releases if not each.manifest_is_intact()])
    return chain


def _pinned(folder: Path, history: Sequence[SealedWave]) -> Iterator[Release]:
    for wave in history:
        if (release := open_release(folder / wave.release)).seal != wave.seal:
            message = "It does not have the seal that the history names."
            raise CheckError(Problem("history-damaged", message, _RESTORE, file=str(release.directory)))
        yield release


def _require_sound(releases: Sequence[Release]) -> None:
    """Respondents' records may have been deleted by now, and the largest are left to `svyblend verify`."""
    changed = [each.directory / "manifest.json" for each in releases if not each.manifest_is_intact()]
    for release in releases:
        for name, digest in release.record.files.items():
            path, is_large = release.directory / name, name == REPLICATES or name.startswith(RESTRICTED)
            if not is_large and (file_hash(path) != digest if path.is_file() else name != "weights.csv"):
                changed.append(path)
    if changed:
        message = "It is missing or has changed since it was sealed, so the history cannot be trusted."
        raise CheckError(*(Problem("history-damaged", message, _RESTORE, file=str(path)) for path in changed))


def _identities(chain: Sequence[Release]) -> tuple[list[datetime.date | None], list[set[str]]]:
    dates = [wave_date(released_study(each)) for each in chain]
    return dates, [_sample_files(each.record.run["inputs"]) for each in chain]


def _sample_files(
    inputs: Mapping[str, Any], roles: tuple[str, ...] = (PROBABILITY, NONPROBABILITY)
) -> set[str]:
    return {entry["sha256"] for name, entry in inputs.items() if name.startswith(roles)}


def _refuse_old_sample(earlier: Sequence[Release], inputs: Mapping[str, Any]) -> None:
    """A real change since that sample was fielded would pass for a change in the other sample's bias."""
    for role in (PROBABILITY, NONPROBABILITY):
        own = _sample_files(inputs, (role,))
        for release in earlier:
            if own & _sample_files(release.record.run["inputs"], (role,)):
                message = f"Its {role} sample is that of the earlier wave {release.record.name}."
                hint = "Give this wave's file, or leave the sample out. To mend that wave, run it with its own date."
                raise InputError(Problem("old-sample", message, hint, file="study"))


def _learned(release: Release) -> Outputs:
    """A release made without a tracker has no gaps, so they are measured from its respondents."""
    if learned := sealed_aggregates(release, LEARNED_TABLES):
        return learned
    try:
        return raw_tables(
            release.file(name) for name in release.record.files if name.startswith(f"{RESTRICTED}/raw_")
        )
    except InputError as error:
        hint = f"It was made without [tracker], so its gaps must be measured from them. {_RESTORE}"
        raise CheckError(replace(error.problems[0], code="history-damaged", hint=hint)) from None
