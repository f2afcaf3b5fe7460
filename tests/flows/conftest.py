import shutil

import pytest
from commands import Command, small_study


@pytest.fixture(scope="session")
def clean(server, tmp_path_factory):
    """The folder of a small study, and what its one undisturbed run printed."""
    folder = tmp_path_factory.mktemp("clean")
    return folder, Command(server, folder, "run", small_study(folder), "--json").wait(0).json


@pytest.fixture(scope="session")
def clean_files(clean):
    directory = clean[0] / "runs" / clean[1]["run_id"]
    return {name: (directory / name).read_bytes() for name in ("weights.csv", "estimates.csv")}


@pytest.fixture
def earlier(clean, tmp_path):
    """The clean study and its run, copied to the test's folder. Gives the run's folder."""
    shutil.copytree(clean[0], tmp_path, dirs_exist_ok=True)
    return tmp_path / "runs" / clean[1]["run_id"]
