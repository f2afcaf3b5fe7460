"""Write docs/study.md and study.schema.json from the settings classes: `python docs/make_study_reference.py`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from svyblend.core.settings import as_list
from svyblend.study.methods import PRESETS
from svyblend.study.schema import Study

ROOT = Path(__file__).parents[1]
Schema = dict[str, Any]
INTRODUCTION = """\
# The study file

<!-- Written by docs/make_study_reference.py from the settings classes. Edit those, then run it. -->

A study is a TOML file; `svyblend init` drafts one. Paths are relative to it. An unknown key, or one that the method
would ignore, is an error. Where a key takes a list, one value may stand alone. [Files](files.md) has examples of
preparing variables.

For completion in an editor, copy [study.schema.json](../study.schema.json) beside the study and make
`#:schema ./study.schema.json` its first line.
"""
SELDOM_NEEDED = ("sheet", "encoding", "decimal")
WORDS = {"string": "text", "integer": "whole number", "number": "number", "boolean": "true or false"}
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


class ForEditors(GenerateJsonSchema):
    """Describes the file as people write it, before the method's preset is filled in."""

    def function_before_schema(self, schema: Any) -> JsonSchemaValue:
        found = super().function_before_schema(schema)
        return {"anyOf": [found, found["items"]]} if schema["function"]["function"] is as_list else found

    def tagged_union_schema(self, schema: Any) -> JsonSchemaValue:
        return {"anyOf": super().tagged_union_schema(schema)["oneOf"]}

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        found = super().default_schema(schema)
        if found.get("default") is None or isinstance(found["default"], dict):
            found.pop("default", None)
        return found

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        return value


def study_schema() -> Schema:
    return {"$schema": ForEditors.schema_dialect} | Study.model_json_schema(schema_generator=ForEditors)


class Reference:
    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    def lines(self) -> Iterator[str]:
        yield INTRODUCTION
        for name, section in self.schema["properties"].items():
            entries = section.get("additionalProperties")
            yield f"## `[{name}.NAME]`\n" if entries and "$ref" in entries else f"## `[{name}]`\n"
            if "description" in section:
                yield one_line(section["description"]) + "\n"
            if entries and "$ref" not in entries:
                continue
            yield from self.table(
                [self.resolved(each) for each in section.get("anyOf", [entries or section])]
            )
            if name == "study":
                yield from ("| Method | Preset |", "|---|---|")
                for method, sections in PRESETS.items():
                    keys = (
                        f"`{part}.{key} = {json.dumps(value)}`"
                        for part, preset in sections.items()
                        for key, value in preset.items()
                        if value is not None
                    )
                    yield f"| `{method}` | {', '.join(keys)} |"
                yield ""

    def table(self, kinds: list[Schema]) -> Iterator[str]:
        """A section with several kinds gets one table, which says what kinds take each key."""
        if len(kinds) == 1 and "description" in kinds[0]:
            yield one_line(kinds[0]["description"]) + "\n"
        rows: dict[tuple[str, ...], list[str]] = {}
        for kind in kinds:
            tag = kind["properties"].get("kind", {}).get("const")
            for key, field in sorted(kind["properties"].items(), key=lambda pair: pair[0] in SELDOM_NEEDED):
                if not (tag and key == "kind"):
                    default = "required" if key in kind.get("required", ()) else self.default(field)
                    row = f"`{key}`", self.words(field), default, one_line(field.get("description", ""))
                    rows.setdefault(row, []).append(f"`{tag}`")
        several = len(kinds) > 1
        if several:
            tags = ", ".join(f"`{kind['properties']['kind']['const']}`" for kind in kinds)
            yield f"The method sets `kind`, which is one of {tags}.\n"
        yield "| Key | Value | Default | Meaning |" + " Kinds |" * several
        yield "|---" * (4 + several) + "|"
        for row, owners in rows.items():
            cells = [*row, "all" if len(owners) == len(kinds) else ", ".join(owners)] if several else row
            yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
        yield ""

    def resolved(self, field: Schema) -> Schema:
        return self.schema["$defs"][field["$ref"].rpartition("/")[2]] if "$ref" in field else field

    def default(self, field: Schema) -> str:
        inner = self.resolved(field).get("properties", {}).items()
        if pairs := [f"{key} = {json.dumps(each['default'])}" for key, each in inner if "default" in each]:
            return f"`{{ {', '.join(pairs)} }}`"
        return f"`{json.dumps(field['default'])}`" if field.get("default", []) != [] else ""

    def words(self, field: Schema) -> str:
        field = self.resolved(field)
        if choices := field.get("anyOf"):
            if choices[0].get("items") == choices[-1]:
                return self.words(choices[0])
            return " or ".join(dict.fromkeys(map(self.words, choices)))
        if "enum" in field or "const" in field:
            return ", ".join(f"`{json.dumps(value)}`" for value in field.get("enum", [field.get("const")]))
        if "properties" in field:
            return f"`{{ {', '.join(field['properties'])} }}`"
        if "prefixItems" in field:
            return f"[{', '.join(map(self.words, field['prefixItems']))}]"
        if field["type"] in ("array", "object"):
            return "list" if field["type"] == "array" else "table"
        bounds = " and ".join(f"{sign} {field[key]:,.10g}" for key, sign in BOUNDS.items() if key in field)
        return f"{field.get('format') or WORDS[field['type']]} {bounds}".strip()


def one_line(text: str) -> str:
    return " ".join(text.split())


def generated() -> dict[Path, str]:
    schema = study_schema()
    return {
        ROOT / "study.schema.json": json.dumps(schema, indent=1) + "\n",
        ROOT / "docs" / "study.md": "\n".join(Reference(schema).lines()),
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
