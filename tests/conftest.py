from functools import partial

import pytest
from commands import Command, standing_server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """The one Prefect server that all tests share."""
    with standing_server(tmp_path_factory.mktemp("prefect")) as standing:
        yield standing


@pytest.fixture
def command(server, tmp_path):
    """Starts the command in the test's folder."""
    return partial(Command, server, tmp_path)
