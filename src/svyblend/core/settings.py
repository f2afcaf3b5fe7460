"""The base of every section of a study file."""

import ast
import inspect
import textwrap
from collections.abc import Iterable
from itertools import zip_longest
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, GetJsonSchemaHandler


class Settings(BaseModel):
    """A field's docstring is its entry in the study reference and the JSON Schema."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def descriptions(cls) -> dict[str, str]:
        """The fields' docstrings. Pydantic would read them all on import, which slows every start by a tenth."""
        found = {}
        for owner in reversed([each for each in cls.__mro__ if issubclass(each, Settings)]):
            body = ast.parse(textwrap.dedent(inspect.getsource(owner))).body[0].body  # type: ignore[attr-defined]
            for pair in zip_longest(body, body[1:]):
                match pair:
                    case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[name] = inspect.cleandoc(text)
                    case ast.AnnAssign(target=ast.Name(name)), _:
                        found.pop(name, None)
        return found

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        schema = handler(core_schema)
        fields = handler.resolve_ref_schema(schema).get("properties", {})
        for name, text in cls.descriptions().items():
            if name in fields:
                fields[name]["description"] = text
        return schema

    def refuse_unused(self, keys: Iterable[str], reason: str) -> None:
        """A key that would be ignored is an error, unless it only spells out the default."""
        fields = type(self).model_fields
        changed = [
            key for key in keys if getattr(self, key) != fields[key].get_default(call_default_factory=True)
        ]
        if changed:
            raise ValueError(f"{' and '.join(changed)} would be ignored {reason}.")


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Names = Annotated[list[str], BeforeValidator(as_list)]
