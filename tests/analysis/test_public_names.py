"""Every public name is listed and documented, and its examples run. So does the manual's notebook."""

import doctest
import inspect
import re
import tarfile
import warnings
from pathlib import Path

import pytest
from pairs import mixed_study, pair

import svyblend
from svyblend.demo.survey import make_demo

ROOT = Path(__file__).parents[2]
DOCUMENTED = [
    each
    for name in svyblend.__all__
    for each in [getattr(svyblend, name)]
    if inspect.isfunction(each) or name in ("Book", "Crosstab", "Model", "Replicated", "Result", "Study")
]


@pytest.fixture(scope="module")
def release_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    with tarfile.open(ROOT / "tests/audit/stored/run-1-release-1.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "releases" / "kw-main"


def test_dir_lists_the_public_names():
    assert {"open", "weight", "trend", "Result", "Study"} <= set(dir(svyblend))


@pytest.mark.parametrize("public", DOCUMENTED, ids=lambda public: public.__name__)
def test_the_examples_run(public, result, release_folder, tmp_path):
    probability, nonprobability = pair("mixed")
    names = {"svyblend": svyblend, "result": result, "folder": tmp_path, "release_folder": release_folder}
    names |= {
        "probability": probability,
        "nonprobability": nonprobability,
        "study": mixed_study("ipsw-main", 20),
    }
    examples = doctest.DocTestFinder().find(public, globs=names)
    assert examples[0].examples
    with warnings.catch_warnings(action="ignore", category=svyblend.ThresholdWarning):
        assert not sum(doctest.DocTestRunner().run(each).failed for each in examples)


def test_results_methods_describe_each_parameter():
    for name, method in inspect.getmembers(svyblend.Result, inspect.isfunction):
        if not name.startswith("_"):
            for parameter in list(inspect.signature(method).parameters)[1:]:
                assert f"{parameter}: " in method.__doc__, (name, parameter)
            assert ">>>" in method.__doc__


@pytest.mark.parametrize(
    "build",
    [
        lambda: svyblend.Study(probability={"wieght": "w"}),
        lambda: svyblend.Study.model_validate({"variance": {"replicates": -1}}),
        lambda: svyblend.Study.model_validate_json('{"covariates": {"age": "number"}}'),
        lambda: svyblend.weight(
            None, None, svyblend.Study(**mixed_study()).model_copy(update={"variance": 3})
        ),
        lambda: svyblend.weight(None, None, 7),
    ],
)
def test_a_bad_study_raises_our_own_error_however_it_is_built(build):
    with pytest.raises(svyblend.InputError) as caught:
        build()
    assert caught.value.problems[0].code == "study-invalid"


def test_the_manuals_notebook_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_demo(300, 600).write(tmp_path)
    names = {}
    with warnings.catch_warnings(action="ignore", category=svyblend.ThresholdWarning):
        for cell in re.findall(r"```python\n(.*?)```", (ROOT / "docs/notebook.md").read_text(), re.DOTALL):
            exec(cell, names)
    assert names["chart"]._repr_png_().startswith(b"\x89PNG")
    assert "Rao-Scott" in names["table"]._repr_html_()
    assert names["fit"]["term"][0] == "Intercept"
    assert (tmp_path / "tables.xlsx").exists()
