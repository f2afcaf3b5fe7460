"""The base of every section of a study file."""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict


class Settings(BaseModel):
    """A field's docstring is its entry in the study reference and the JSON Schema."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)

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
