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
from svyblend.warehouse.runs.manifest import MANIFEST
from svyblend.warehouse.store.disk import file_hash

_RESTORE = "Restore the release from a copy."


def file_problems(release: Release, *, published_only: bool = False) -> Iterator[Problem]:
    """Each changed, missing or added file."""
    directory, sealed = release.directory, release.record.files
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
        if path.name == skip:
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


def follow_chain(release: Release, *, at_home: bool) -> Chain:
    """Back to the study's first release, and forward to the next. `at_home` says the chain must be here."""
    chain, others = Chain(), []
    for path in release.directory.parent.glob("[!.]*/"):
        with suppress(SvyblendError, OSError):  # If the chain needs this one, it is reported below.
            others.append(open_release(path))
    own = release.record
    for other in (each.record for each in others if each.record.study_name == own.study_name):
        if other.previous and other.previous["name"] == own.name and other.previous["seal"] != release.seal:
            chain.broken(f"{other.name} records another seal for {own.name}.")
        elif other.number == own.number and other.name != own.name:
            chain.broken(f"{other.name} and {own.name} both claim place {own.number} in it.")
    by_seal = {other.seal: other for other in others}
    current = release
    while link := current.record.previous:
        if link["seal"] in by_seal:
            current = by_seal[link["seal"]]
            chain.linked.append(current.record.name)
            continue
        if (release.directory.parent / link["name"]).exists():
            chain.broken(f"{link['name']} is not the release that {current.record.name} was sealed after.")
        elif at_home or any(other.seal != release.seal for other in others):
            chain.broken(f"{link['name']}, which comes before {current.record.name}, is missing.")
        else:
            chain.unchecked = link["name"]
        break
    return chain
