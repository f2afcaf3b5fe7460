"""Every field of the study reaches a fingerprint, but for the few that can change no stage's tables."""

from datetime import date
from pathlib import Path
from types import UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

import pytest
from pairs import mixed_study
from pydantic import BaseModel, ValidationError

from svyblend import InputError
from svyblend.study.methods import PRESETS
from svyblend.study.schema import load_study
from svyblend.tasks.steps import lookup_for, stages_of
from svyblend.warehouse.runs import source
from svyblend.warehouse.runs.fingerprint import describe_changes
from svyblend.warehouse.runs.inputs import on_date

SAMPLES = ("probability", "nonprobability")
NO_TABLE = ("study.name", "checks.", "disclosure.", "tables", "tracker.releases")
"""Checks are applied on every run, and the report and the tables are always written afresh. A tracker's
releases count by their seals, wherever they lie."""
ELSEWHERE = ("study.method", "pseudo_weights.kind", "composite.kind", "pseudo_weights.classifier")
"""The first three choose the other fields, and are tested below. A classifier cannot be put in a file."""
MORE_SECTIONS = {
    "screen": {"speeders": {"speed": "seconds", "below": 60}},
    "reference": {"file": "reference.csv", "weight": "w"},
    "areas": {"by": "region", "predictors": "regions.csv"},
    "tracker": {},
    "tables": {},
}


def fingerprints(study):
    return {stage.name: lookup_for(stage, {}, {}).fingerprint for stage in stages_of(study)}


def digests(study):
    return {name: fingerprint.digest for name, fingerprint in fingerprints(study).items()}


def is_refused(study):
    """One changed field can make a study that could not be loaded, and so could not be run."""
    try:
        stages_of(study)
    except (ValidationError, InputError, AttributeError):
        return True
    return False


def values_of(annotation):
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return values_of(arguments[0])
    if origin in (Union, UnionType):
        return [value for argument in arguments for value in values_of(argument)]
    if origin is Literal:
        return list(arguments)
    if origin is list:
        return [values_of(arguments[0])[:1]]
    if origin is tuple:
        return [tuple(values_of(argument)[0] for argument in arguments)]
    if origin is dict:
        return [{"other": values_of(arguments[1])[0]}]
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation.model_construct()]
    simple = {bool: [True, False], int: [7, 8], float: [1.25], str: ["other"], Path: [Path("other.sav")]}
    return (simple | {date: [date(2027, 3, 9)]}).get(annotation, [None])


def variants(model, place=""):
    """Each field's path, at any depth, with a copy of the model in which only that field differs."""
    for name, field in type(model).model_fields.items():
        value, path = getattr(model, name), f"{place}{name}"
        if path in ELSEWHERE:
            continue
        if isinstance(value, BaseModel):
            changes = list(variants(value, f"{path}."))
        else:
            changes = [(path, next(other for other in values_of(field.annotation) if other != value))]
        for key, entry in value.items() if isinstance(value, dict) else ():
            if isinstance(entry, BaseModel):
                changes += [(at, value | {key: new}) for at, new in variants(entry, f"{path}.{key}.")]
        yield from ((at, model.model_copy(update={name: new})) for at, new in changes)


@pytest.mark.parametrize("method", ["auto", "matching", "kw-gbm", "ipsw-main", "psas", "small-area"])
def test_each_field_changes_a_fingerprint(method):
    keys = mixed_study(method, replicates=10, prepare={"age": {"impute": True}})
    if method == "auto":
        keys |= MORE_SECTIONS
    study = load_study(keys | {role: keys.get(role, {}) | {"file": f"{role}.csv"} for role in SAMPLES})
    before, changed = digests(study), dict(variants(study))
    assert len(changed) > 80 and "prepare.age.probability.recode" in changed
    unnoticed = {
        path for path, variant in changed.items() if not is_refused(variant) and digests(variant) == before
    }
    assert unnoticed == {path for path in changed if path.startswith(NO_TABLE)}


def test_each_method_has_its_own_fingerprints():
    assert len({str(digests(load_study(mixed_study(method)))) for method in PRESETS}) == len(PRESETS)


@pytest.mark.parametrize("section", ["covariates", "outcomes"])
def test_the_order_of_variables_is_a_setting(section):
    keys = mixed_study()
    turned = keys | {section: dict(reversed(keys[section].items()))}
    old, new = (fingerprints(load_study(each))["validate"] for each in (keys, turned))
    assert old.digest != new.digest
    assert new.changes_since(old) == [("settings", f"the order of {section} changed")]


def test_a_change_is_named():
    assert list(describe_changes({"cap": 5.0, "a": 1}, {"cap": 4.0, "b": 1})) == [
        "cap changed from 5 to 4",
        "a was removed",
        "b was added",
    ]


@pytest.mark.parametrize("method", PRESETS)
def test_the_stored_study_is_the_study(method):
    study = load_study(mixed_study(method, checks={"balance": {"stop": 0.05}}))
    assert load_study(study.model_dump(mode="json")).model_dump_json() == study.model_dump_json()


def test_dates_fill_paths_and_other_braces_stay():
    study = load_study(mixed_study(probability={"file": "{wave}/{date}/p_{date:%Y%m}.csv"}))
    assert on_date(study, date(2027, 3, 9)).probability.file == Path("{wave}/2027-03-09/p_202703.csv")


@pytest.mark.parametrize(
    ("module", "stages"),
    [
        ("demo/survey.py", set()),
        ("export/write.py", set()),
        ("report/run.py", set()),
        ("tasks/steps.py", {"ingest", "validate", "rake", "pseudo_weights", "replicates", "estimate"}),
        ("stages/pseudo_weights/matching.py", {"pseudo_weights", "replicates"}),
        ("readers/excel.py", {"ingest"}),
    ],
)
def test_a_change_to_the_code_reaches_the_stages_that_run_it(monkeypatch, module, stages):
    study = load_study(
        mixed_study(
            "matching", replicates=10, probability={"file": "p.csv"}, nonprobability={"file": "n.csv"}
        )
    )
    before, read = digests(study), Path.read_text
    monkeypatch.setattr(
        Path, "read_text", lambda path, **how: read(path, **how) + "# A remark." * path.match(module)
    )
    source._read.cache_clear()
    changed = {name for name, digest in digests(study).items() if digest != before[name]}
    source._read.cache_clear()
    assert stages <= changed and bool(changed) == bool(stages)
    assert ("rake" in changed) == ("rake" in stages)
