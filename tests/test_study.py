import subprocess
import sys
from pathlib import Path

import pytest
from pairs import mixed_study, pair, weigh

from svyblend import InputError
from svyblend.study.methods import PRESETS
from svyblend.study.schema import load_study


def problems(study):
    with pytest.raises(InputError) as raised:
        load_study(study)
    return [str(problem) for problem in raised.value.problems]


def test_every_mistake_is_reported_at_once_with_the_nearest_key():
    found = problems(mixed_study("kw-man", rake={"capp": 3}, covariates={"age": "number"}))
    assert len(found) == 3
    for expected in ("Did you mean 'kw-main'?", "Did you mean 'cap'?", "covariates.age has no valid kind"):
        assert any(expected in problem for problem in found)


@pytest.mark.parametrize(
    ("method", "sections", "expected"),
    [
        ("kw-main", {"pseudo_weights": {"ties": "share"}}, "pseudo_weights.ties is not known"),
        ("kw-main", {"pseudo_weights": {"grid": {"trees": 5}}}, "no parameter 'trees'"),
        ("kw-gbm", {"pseudo_weights": {"grid": {"trees": [-5]}}}, "grid.trees"),
        ("auto", {"composite": {"probability_share": 0.5}}, "probability_share is not known"),
        ("auto", {"composite": {"groups": ["sx"]}}, "Did you mean 'sex'"),
        ("auto", {"composite": {"groups": ["age"]}}, "is numeric"),
        ("auto", {"variance": {"scale": 0.5}}, "would be ignored"),
        ("auto", {"rake": {"distance": "logit"}}, "needs bounds"),
        ("matching", {"nonprobability": {"vendor": "v"}}, "would be ignored"),
        ("matching", {"variance": {"method": "jackknife"}}, "not valid for matching"),
    ],
)
def test_a_key_that_would_be_ignored_or_misused_is_an_error(method, sections, expected):
    assert expected in problems(mixed_study(method, **sections))[0]


@pytest.mark.parametrize("method", PRESETS)
def test_a_resolved_study_reads_back_as_itself(method):
    study = load_study(mixed_study(checks={"balance": {"stop": 0.05}})).with_method(method)
    assert load_study(study.model_dump(mode="json")).model_dump() == study.model_dump()


def test_paths_are_relative_to_the_file(tmp_path):
    path = tmp_path / "study.toml"
    path.write_text('[probability]\nfile = "p.csv"\nweight = "w"\n[covariates]\nx = "numeric"\n', "utf-8-sig")
    assert load_study(path).probability.file == tmp_path / "p.csv"
    path.write_text("[probability\n")
    assert "line 1" in problems(path)[0]


def test_the_python_call_writes_nothing_and_loads_no_pipeline(tmp_path):
    script = (
        f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})\n"
        "from pairs import *\n"
        "weigh(*pair('mixed'), mixed_study('auto', 2))\n"
        "print(sorted({'prefect', 'duckdb', 'great_expectations'} & set(sys.modules)))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert done.stdout.strip() == "[]"
    assert not list(tmp_path.iterdir())


def test_the_python_call_quotes_the_offending_value_but_its_problems_do_not():
    probability, opt_in = pair("mixed")
    with pytest.raises(InputError, match="'colege'") as raised:
        weigh(probability, opt_in.replace("college", "colege"), mixed_study())
    assert not any("colege" in str(problem) for problem in raised.value.problems)
