import warnings

import pytest

import svyblend
from svyblend.demo.survey import make_demo


@pytest.fixture(scope="session")
def blend():
    """Weights a small demo. `change` edits the two frames and the study in place."""
    demo = make_demo(300, 600)

    def run(method="auto", change=None, **sections):
        probability, nonprobability, study = demo.probability.copy(), demo.nonprobability.copy(), demo.study
        study["study"]["method"] = method
        study |= {"variance": {"replicates": 10}, **sections}
        if change:
            change(probability, nonprobability, study)
        with warnings.catch_warnings(action="ignore", category=svyblend.ThresholdWarning):
            return svyblend.weight(probability, nonprobability, study)

    return run


@pytest.fixture(scope="session")
def auto(blend):
    return blend()


@pytest.fixture(scope="session")
def matching(blend):
    return blend("matching", select={"max_variables": 5})
