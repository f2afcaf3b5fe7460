"""All that can change a stage's tables, kept in parts so that a rerun can be explained."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import Any, Literal, NamedTuple

NUMERICAL_LIBRARIES = (
    "charset-normalizer numba numpy pandas pyarrow pyreadstat python-calamine scikit-learn scipy "
    "xgboost xgboost-cpu"
)
OTHER_LIBRARIES = "svyblend duckdb great-expectations prefect"


class Reason(NamedTuple):
    name: Literal[
        "new",
        "forced",
        "settings",
        "inputs",
        "seed",
        "code",
        "libraries",
        "unfinished",
        "damaged",
        "upstream",
    ]
    detail: str

    @classmethod
    def missing_chunks(cls, missing: int, planned: int) -> "Reason":
        return cls("unfinished", f"{missing} of its {planned} chunks are missing or damaged")


@cache
def installed_versions(names: str) -> dict[str, str]:
    versions = {}
    for name in names.split():
        with suppress(PackageNotFoundError):  # XGBoost has two names.
            versions[name] = version(name)
    return versions


@dataclass(frozen=True)
class Fingerprint:
    settings: dict[str, Any]
    """The order of the keys counts, for the order of covariates does."""
    inputs: dict[str, str]
    seed: int
    code: str
    """The hash of the source that computes the stage."""
    libraries: dict[str, str]

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(asdict(self)).encode()).hexdigest()

    def changes_since(self, old: "Fingerprint") -> list[Reason]:
        reasons = [Reason("settings", change) for change in describe_changes(old.settings, self.settings)]
        names = {**old.inputs, **self.inputs}
        if changed := [name for name in names if old.inputs.get(name) != self.inputs.get(name)]:
            more = f" and {len(changed) - 3} more" if len(changed) > 3 else ""
            reasons.append(Reason("inputs", f"{', '.join(changed[:3])}{more} changed"))
        if old.seed != self.seed:
            reasons.append(Reason("seed", "the seed changed"))
        if old.code != self.code:
            reasons.append(Reason("code", "the code that computes it changed"))
        return reasons + [
            Reason("libraries", each) for each in describe_changes(old.libraries, self.libraries)
        ]


def describe_changes(old: Any, new: Any, place: str = "") -> Iterator[str]:
    """Such as `cap changed from 5 to 4`."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        if json.dumps(old) != json.dumps(new):
            yield f"{place} changed from {_short(old)} to {_short(new)}"
    elif old.get("kind") != new.get("kind") and "kind" in old.keys() & new.keys():
        yield from describe_changes(old["kind"], new["kind"], f"{place}.kind".lstrip("."))
    else:
        if [key for key in old if key in new] != [key for key in new if key in old]:
            yield f"the order of {place or 'the settings'} changed"
        for key in {**old, **new}:
            inner = f"{place}.{key}" if place else key
            if key in old and key in new:
                yield from describe_changes(old[key], new[key], inner)
            else:
                yield f"{inner} was {'added' if key in new else 'removed'}"


def _short(value: Any) -> str:
    text = "none" if value is None else json.dumps(value, ensure_ascii=False).removesuffix(".0")
    return text if len(text) <= 60 else f"{text[:57]}..."
