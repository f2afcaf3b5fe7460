"""The packages that rebuild a release's environment, and the command that recomputes it there."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, requires

from packaging.requirements import Requirement

from svyblend.warehouse.releases.record import REQUIREMENTS, Release
from svyblend.warehouse.runs.environment import SOURCE, package_name
from svyblend.warehouse.runs.fingerprint import NUMERICAL_LIBRARIES, installed_versions
from svyblend.warehouse.runs.manifest import Manifest

_NO_PACKAGES = ("python", "system")


def requirements_text(run: Manifest) -> str:
    """svyblend and all that it needs, at the run's versions. The user's other packages stay out of it."""
    versions = run.environment | run.versions
    needed = sorted({*_needed("svyblend"), *run.versions}.difference(_NO_PACKAGES))
    pins = {name: f"{name}=={versions[name]}" for name in needed if name in versions}
    if SOURCE in versions:
        pins["svyblend"] = f"{SOURCE} {versions[SOURCE]}"
    return "\n".join([f"# Python {versions['python']} on {versions['system']}", *pins.values(), ""])


def _needed(root: str) -> Iterator[str]:
    waiting, seen = [(root, "")], set()
    while waiting:
        if (item := waiting.pop()) in seen:
            continue
        seen.add(item)
        name, extra = item
        with suppress(PackageNotFoundError):
            for each in map(Requirement, requires(name) or ()):
                if not each.marker or each.marker.evaluate({"extra": extra}):
                    waiting += [(package_name(each.name), wanted) for wanted in ("", *each.extras)]
            yield name


def changed_libraries(release: Release) -> list[str]:
    """The numerical libraries that the release had in other versions than those installed, with its versions."""
    recorded, installed = release.record.run["versions"], installed_versions(NUMERICAL_LIBRARIES)
    return [
        f"{name} {recorded[name]}"
        for name in installed
        if recorded.get(name, installed[name]) != installed[name]
    ]


def recompute_command(release: Release) -> str:
    """It needs uv, and changes nothing that is installed."""
    versions = release.record.run["versions"]
    if REQUIREMENTS in release.record.files:
        packages = ["--with-requirements", str(release.directory / REQUIREMENTS)]
    else:
        pins = (f"{name}=={version}" for name, version in versions.items() if name not in _NO_PACKAGES)
        packages = [word for pin in pins for word in ("--with", pin)]
    python = ".".join(versions["python"].split(".")[:2])
    environment = ["uv", "run", "--isolated", "--no-project", "--python", python, *packages]
    return shlex.join([*environment, "svyblend", "verify", str(release.directory), "--recompute"])
