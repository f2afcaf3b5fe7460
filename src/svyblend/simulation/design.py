"""Reading a design: a shipped one by name, a file, or a dict."""

from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from svyblend.core.tables import PROBABILITY
from svyblend.errors import InputError, Problem, raise_problems, suggest
from svyblend.simulation.settings import Design
from svyblend.study.messages import explain
from svyblend.study.methods import PRESETS
from svyblend.study.schema import read_toml

SHIPPED = Path(__file__).with_name("designs")
# Under `extends` these are overridden key by key, and every other section as a whole.
_MERGED = ("simulation", "population", "probability", "series")

DesignLike = Design | Mapping[str, Any] | str | PathLike[str]


def shipped_designs() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("*.toml"), key=lambda path: path.stem)}


def design_problem(message: str, hint: str = "", **place: Any) -> Problem:
    return Problem("design-invalid", message, hint, **{"file": "design", **place})


def load_design(
    source: DesignLike,
    *,
    population: str | PathLike[str] | None = None,
    trials: int | None = None,
    replicates: int | None = None,
    seed: int | None = None,
    methods: Sequence[str] | Mapping[str, Mapping[str, Any]] = (),
    settings: Sequence[str] = (),
) -> Design:
    """A design with these overrides. `trials` and `replicates` then hold for every method.

    `methods` names the design's methods or any of a study file, or gives their tables.
    """
    if isinstance(source, Design):
        keys, file = source.model_dump(exclude_unset=True), "design"
    elif isinstance(source, Mapping):
        keys, file = _extended(dict(source), Path.cwd(), ()), "design"
    else:
        path = _locate(str(source), Path.cwd())
        keys, file = _read(path, ()), path.name
    design = _validated(keys, file)

    keys = design.model_dump(exclude_unset=True)
    given = {"trials": trials, "replicates": replicates, "seed": seed}
    given = {key: value for key, value in given.items() if value is not None}
    keys["simulation"] = keys.get("simulation", {}) | given
    if population is not None:
        keys["population"] = keys.get("population", {}) | {"file": Path(population).expanduser().absolute()}
    own = {name: method.model_dump(exclude_unset=True) for name, method in design.methods.items()}
    if not isinstance(methods, Mapping):
        methods = {name: own.get(name, {}) for name in methods}
    keys["methods"] = {
        name: {key: value for key, value in method.items() if key not in given}
        for name, method in (methods or own).items()
    }
    keys["settings"] = {
        name: keys["settings"][name] for name in settings or design.settings if name in design.settings
    }
    raise_problems(
        design_problem(f"There is no setting {name!r}.", suggest(name, design.settings), file=file)
        for name in settings
        if name not in design.settings
    )
    design = _validated(keys, file)
    raise_problems(design_problem(*found, file=file) for found in _disagreements(design, [*own, *PRESETS]))
    return design


def _locate(name: str, folder: Path) -> Path:
    path, shipped = folder / Path(name).expanduser(), shipped_designs()
    if path.is_file():
        return path.resolve()
    if name in shipped:
        return shipped[name]
    raise InputError(
        design_problem("It is neither a file nor a shipped design.", suggest(name, shipped), file=name)
    )


def _read(path: Path, extending: tuple[Path, ...]) -> dict[str, Any]:
    if path in extending:
        raise InputError(design_problem("It extends itself.", "Remove a line extends.", file=path.name))
    keys = read_toml(path)
    if isinstance(section := keys.setdefault("simulation", {}), dict):
        keys["simulation"] = {"name": path.stem, "about": ""} | section
    if isinstance(section := keys.get("population"), dict) and isinstance(section.get("file"), str):
        section["file"] = path.parent / Path(section["file"]).expanduser()
    return _extended(keys, path.parent, (*extending, path))


def _extended(keys: dict[str, Any], folder: Path, extending: tuple[Path, ...]) -> dict[str, Any]:
    if "extends" not in keys:
        return keys
    base = _read(_locate(str(keys.pop("extends")), folder), extending)
    # Published values describe the design that holds them, not one that changes it.
    base.pop("reference", None)
    return (
        base
        | keys
        | {name: _merged(base[name], keys[name]) for name in _MERGED if name in base and name in keys}
    )


def _merged(base: Any, own: Any) -> Any:
    return {**base, **own} if isinstance(base, Mapping) and isinstance(own, Mapping) else own


def _with_defaults(setting: Mapping[str, Any], keys: Mapping[str, Any]) -> dict[str, Any]:
    own = {"series": {}, **setting} if keys.get("series") else dict(setting)
    return own | {
        name: _merged(keys.get(name), own[name]) for name in ("probability", "series") if name in own
    }


def _validated(keys: dict[str, Any], file: str) -> Design:
    if isinstance(settings := keys.get("settings"), Mapping):
        keys["settings"] = {
            name: _with_defaults(setting, keys) if isinstance(setting, Mapping) else setting
            for name, setting in settings.items()
        }
    try:
        return Design.model_validate(keys)
    except ValidationError as error:
        raise InputError(*explain(error, Design, file)) from None


def _disagreements(design: Design, known_methods: list[str]) -> Iterator[tuple[str, str]]:
    for name, method in design.methods.items():
        if name == PROBABILITY:
            yield "The probability sample alone is always run.", "Leave it out of the methods."
        elif (preset := method.method or name) not in PRESETS:
            yield f"There is no method {preset!r}.", suggest(preset, known_methods)
        if method.tracker and not all(setting.series for setting in design.settings.values()):
            yield f"methods.{name}.tracker needs waves to learn from.", "Add [series] with its waves."
        if method.areas and len(design.estimates.by) != 1:
            yield f"methods.{name}.areas needs to know the areas.", "Name one variable in [estimates] by."
        for hidden in design.undeclared.keys() & (method.covariates or design.covariates).keys():
            yield f"{hidden!r} is undeclared, but {name} has it as a covariate.", "Remove one of the two."
    for name in design.undeclared.keys() & design.outcomes.keys():
        yield f"{name!r} is under both outcomes and undeclared.", "Remove one of the two."
