"""Pydantic's errors, reworded for someone who is editing a TOML file."""

from collections.abc import Iterator, Sequence
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from svyblend.core.settings import Settings
from svyblend.errors import Problem, suggest


def explain(error: ValidationError, root: type[BaseModel], file: str) -> list[Problem]:
    """One problem a key, though pydantic reports each branch of a union that failed."""
    problems: dict[str, Problem] = {}
    for detail in error.errors():
        keys, owner = _follow(root, detail["loc"])
        place, kind = ".".join(keys), detail["type"]
        if kind == "extra_forbidden":
            fields = owner.model_fields
            where = f' for kind = "{fields["kind"].default}"' if "kind" in fields else ""
            message, hint = f"The key {place} is not known{where}.", suggest(keys[-1], fields)
        elif kind == "missing":
            message, hint = (
                f"The key {place} is missing.",
                _description(owner, keys) or "Add it.",
            )
        elif keys[:1] in (["covariates"], ["outcomes"]) and len(keys) == 2:
            message = f"{place} has no valid kind."
            hint = 'Write "nominal", "numeric", "ordinal" or { ordinal = ["Low", "High"] }.'
        elif kind == "value_error":
            message, hint = f"{place}: {detail['msg'].removeprefix('Value error, ')}", ""
        else:
            message = f"{place}: {detail['msg'].replace('Input should', 'It should')}."
            hint = " ".join(_description(owner, keys).split())
        problems.setdefault(place, Problem("study-invalid", message, hint, file=file))
    return list(problems.values())


def _description(owner: type[BaseModel], keys: Sequence[str]) -> str:
    return owner.descriptions().get(keys[-1], "") if keys and issubclass(owner, Settings) else ""


def _follow(root: type[BaseModel], location: Sequence[Any]) -> tuple[list[str], type[BaseModel]]:
    """The keys of a location, less pydantic's names for the branches of unions, and the last key's class."""
    keys: list[str] = []
    owner, models, in_table = root, [root], False
    for part in map(str, location):
        if in_table:
            keys.append(part)
            in_table = False
        elif branch := [model for model in models if model is not root and part in _tags(model)]:
            models = branch
        elif models and "[" not in part and not part.isdigit():
            owner = models[0]
            keys.append(part)
            annotation = owner.model_fields[part].annotation if part in owner.model_fields else None
            models, in_table = list(_models(annotation)), getattr(annotation, "__origin__", None) is dict
    return keys, owner


def _tags(model: type[BaseModel]) -> tuple[Any, ...]:
    kind = model.model_fields.get("kind")
    return model.__name__, kind and kind.default


def _models(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models(argument)
