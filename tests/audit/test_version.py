"""The version number changes whenever results do, or old releases would fail `verify --recompute`.

After raising the version, store its results: python tests/audit/test_version.py
"""

import json
import warnings
from importlib.metadata import version
from pathlib import Path

import pytest

import svyblend
from svyblend.demo.survey import make_demo

STORED = Path(__file__).parent / "stored" / "results.json"
METHODS = ("auto", "matching", "kw-main", "ipsw-main", "psas", "small-area")


def figures(method):
    """Sums that a change to any weight, replicate or interval would move."""
    demo = make_demo(300, 600)
    study = demo.study | {"variance": {"replicates": 8}}
    study["study"]["method"] = method
    with warnings.catch_warnings(action="ignore", category=svyblend.ThresholdWarning):
        result = svyblend.weight(demo.probability, demo.nonprobability, study)
    squares = (result.weights["weight"] ** 2).sum()
    return [squares, *result.estimates[["estimate", "se", "lower", "upper", "unreliable"]].sum().tolist()]


@pytest.mark.parametrize("method", METHODS)
def test_results_are_those_of_this_version(method):
    assert figures(method) == pytest.approx(
        json.loads(STORED.read_text())[version("svyblend")][method], rel=1e-6
    )


if __name__ == "__main__":
    stored = json.loads(STORED.read_text())
    if version("svyblend") in stored:
        raise SystemExit(
            f"Raise the version first or, if it is not released yet, remove it from {STORED.name}."
        )
    stored[version("svyblend")] = {method: figures(method) for method in METHODS}
    STORED.write_text(json.dumps(stored, indent=1) + "\n")
