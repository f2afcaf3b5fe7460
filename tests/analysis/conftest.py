import pytest
from analysed import blend


@pytest.fixture(scope="session")
def result():
    return blend()
