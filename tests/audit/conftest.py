import json
import os
import shutil
from types import SimpleNamespace

import pytest
from commands import Command, edit, small_study
from typer.testing import CliRunner

from svyblend.cli.app import app


@pytest.fixture(scope="session")
def recorded(server, tmp_path_factory):
    """A study's folder after three real runs and two releases, and the runs' ids."""
    folder = tmp_path_factory.mktemp("audit")
    study = small_study(folder, method="matching", replicates=4)
    edit(folder / "opt_in.csv", "\n9,", '\n"=1+1 \'a""; b",')

    def run(status=0):
        return Command(server, folder, "run", study, "--json").wait(status).json["run_id"]

    first = run()
    edit(folder / "opt_in.csv", "Female", "Male")
    edit(folder / "opt_in.csv", "\n200,", "\n201,")
    study.write_text(study.read_text() + "[checks]\ndesign_effect = { stop = 1.01 }\n")
    stopped = run(3)
    edit(study, "stop = 1.01", 'stop = 1.01, waiver = "Agreed with the client"')
    waived = run()
    for name, run_id in (("one", first), ("two", waived)):
        arguments = ["release", str(folder / "runs" / run_id), "--name", name, "--by", "The tests"]
        assert CliRunner().invoke(app, arguments).exit_code == 0
    return folder, SimpleNamespace(first=first, stopped=stopped, waived=waived)


@pytest.fixture
def ids(recorded):
    return recorded[1]


@pytest.fixture
def home(recorded, tmp_path, monkeypatch):
    """A copy of that folder as the working folder, under a name that is awkward for SQL and patterns."""

    def copy(source, target):
        return (os.link if source.endswith(".duckdb") else shutil.copy2)(source, target)

    folder = shutil.copytree(recorded[0], tmp_path / "wave=3 [it's]", copy_function=copy)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def cli():
    """Runs a command in this process. Gives its JSON object, or with `as_json=False` its text."""

    def invoke(*arguments, status=0, as_json=True):
        words = [*map(str, arguments), *["--json"] * as_json]
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if as_json else result.output

    return invoke
