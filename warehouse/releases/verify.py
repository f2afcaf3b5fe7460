"""Proving that a release is as it was sealed."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from svyblend.errors import Problem, SvyblendError
from svyblend.warehouse.releases.record import (
    CHECKSUMS,
    RESTRICTED,
    Release,
    open_release,
)
from svyblend.warehouse.runs.finding import FOLDER_VIEWS
from svyblend.warehouse.runs.manifest import MANIFEST
from svyblend.warehouse.store.disk import file_hash

_RESTORE = "Restore the release from a copy."


def file_problems(release: Release, *, published_only: bool = False) -> Iterator[Problem]:
    """Each changed, missing or added file."""
    directory, sealed = release.directory, release.record.files
    if release.is_public_copy():
        sealed, published_only = {name: sealed[name] for name in release.record.public}, False
    if not (directory / CHECKSUMS).is_file():
        yield Problem("file-missing", "It is missing.", _RESTORE, file=CHECKSUMS)
    elif not release.manifest_is_intact():
        message = f"It or {CHECKSUMS} has changed: the two disagree."
        yield Problem("file-changed", message, _RESTORE, file=MANIFEST)
    found = {
        name: directory / name for name in _entries(directory, skip=RESTRICTED if published_only else "")
    }
    for name in sorted(found.keys() | sealed.keys()):
        if name in (MANIFEST, CHECKSUMS) or (published_only and name.startswith(f"{RESTRICTED}/")):
            continue
        if name not in sealed:
            yield Problem("file-added", "It is not part of the release.", "Move it elsewhere.", file=name)
        elif name not in found:
            left_out = name.startswith(f"{RESTRICTED}/") and not (directory / RESTRICTED).exists()
            hint = "For a copy made for publication, use --published-only." if left_out else _RESTORE
            yield Problem("file-missing", "It is missing.", hint, file=name)
        elif found[name].is_symlink() or not found[name].is_file() or file_hash(found[name]) != sealed[name]:
            yield Problem("file-changed", "It has changed since it was sealed.", _RESTORE, file=name)


def _entries(directory: Path, skip: str = "") -> Iterator[str]:
    """Files and links, hidden ones too. Links are not followed."""
    for path in directory.iterdir():
        if path.name == skip or (path.name in FOLDER_VIEWS and path.is_file()):
            continue
        if path.is_dir() and not path.is_symlink():
            yield from (f"{path.name}/{name}" for name in _entries(path))
        else:
            yield path.name


@dataclass
class Chain:
    linked: list[str] = field(default_factory=list)
    """The earlier releases whose seals were confirmed, newest first."""
    unchecked: str | None = None
    """The release before a copy that was handed over on its own."""
    problems: list[Problem] = field(default_factory=list)

    def broken(self, message: str) -> None:
        self.problems.append(Problem("chain-broken", f"The chain is broken: {message}", _RESTORE))


def follow_chain(release: Release, *, among_releases: bool) -> Chain:
    """Back to the study's first release, and forward to the next.

    `among_releases` says that its folder is one that holds releases. Its chain must then be there too, unless it
    is a copy among another study's.
    """
    chain, own, place = Chain(), release.record, release.directory
    neighbours = {}
    for path in place.parent.glob("[!.]*/"):
        with suppress(SvyblendError, OSError):  # If the chain needs this one, it is reported below.
            if not path.samefile(place):
                neighbours[path.name] = open_release(path)
    kin = [other for other in neighbours.values() if other.record.study_name == own.study_name]
    strangers = {name for name, other in neighbours.items() if other not in kin}
    residents = [other for other in neighbours.values() if other in kin or _made_here(other)]
    links = [other.record.previous for other in residents if other.record.previous]
    at_home = among_releases and (_made_here(release) or not strangers) and not release.is_public_copy()
    in_anothers_place = any(link["name"] == place.name and link["seal"] != release.seal for link in links)
    if place.name.casefold() != own.name.casefold() and (in_anothers_place or (among_releases and kin)):
        message = f"The folder {place.name} holds the release {own.name}."
        chain.problems.append(
            Problem("release-misplaced", message, "Give each release's folder its own name.")
        )
    elif in_anothers_place and not any(_precedes(release, other) for other in kin):
        chain.broken(f"a later release records another seal for {own.name}.")
    for other in kin:
        if _precedes(release, other) and other.record.previous != {"name": own.name, "seal": release.seal}:
            chain.broken(f"{other.record.name} records another seal for {own.name}.")
        elif other.record.number == own.number and other.record.name != own.name:
            chain.broken(f"{other.record.name} and {own.name} both claim place {own.number} in it.")
    by_seal = {other.seal: other for other in kin}
    current = release
    while (link := current.record.previous) and link["seal"] in by_seal:
        current = by_seal[link["seal"]]
        chain.linked.append(current.record.name)
    if link:
        taken = (place.parent / link["name"]).exists()
        if taken and (at_home or link["name"] not in strangers):
            chain.broken(f"{link['name']} is not the release that {current.record.name} was sealed after.")
        elif at_home or (any(other.seal != release.seal for other in kin) and not release.is_public_copy()):
            chain.broken(f"{link['name']}, which comes before {current.record.name}, is missing.")
        else:
            chain.unchecked = link["name"]
    return chain


def _made_here(release: Release) -> bool:
    return (release.directory.parent.with_name("runs") / release.id).is_dir()


def _precedes(release: Release, other: Release) -> bool:
    return bool(other.record.previous and other.record.previous["name"] == release.record.name)
