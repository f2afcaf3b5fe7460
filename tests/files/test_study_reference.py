import json
import runpy
import tomllib
from pathlib import Path

import jsonschema
import pytest

from svyblend.demo.survey import make_demo

ROOT = Path(__file__).parents[2]


def test_the_reference_and_the_schema_are_current():
    for path, text in runpy.run_path(str(ROOT / "docs" / "make_study_reference.py"))["generated"]().items():
        assert path.read_text(encoding="utf-8") == text, "Run `python docs/make_study_reference.py`."


def test_the_schema_takes_studies_as_people_write_them():
    validator = jsonschema.Draft202012Validator(json.loads((ROOT / "study.schema.json").read_text()))
    keys = tomllib.loads(make_demo(100, 100).study_text) | {
        "composite": {"cap": 5},
        "estimates": {"by": "sex"},
    }
    validator.validate(keys)
    with pytest.raises(jsonschema.ValidationError):
        validator.validate(keys | {"composite": {"capp": 5}})
