"""The sample pairs that R's reference results were computed on, and studies for them."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import svyblend

ORACLES = Path(__file__).parent / "oracles"
SCALARS = json.loads((ORACLES / "expected_scalars.json").read_text())
EDUCATION = {"ordinal": ["less than high school", "high school", "some college", "college"]}
MIXED_COVARIATES = {
    "age": "numeric",
    "sex": "nominal",
    "race": "nominal",
    "education": EDUCATION,
    "income": "numeric",
    "household_size": "numeric",
    "internet": "nominal",
    "region": "nominal",
}


def oracle(name):
    return pd.read_csv(ORACLES / f"{name}.csv")


def pair(name):
    return oracle(f"{name}_probability"), oracle(f"{name}_nonprobability")


def with_sections(study, sections):
    return study | {name: study.get(name, {}) | keys for name, keys in sections.items()}


def mixed_study(method="auto", replicates=0, **sections):
    study = {
        "study": {"method": method, "seed": 7},
        "probability": {"weight": "base_weight", "strata": "stratum", "psu": "psu"},
        "nonprobability": {},
        "covariates": MIXED_COVARIATES,
        "outcomes": {"smoker": "nominal", "hours_online": "numeric"},
        "rake": {"targets": ORACLES / "mixed_margins.csv"},
        "variance": {"replicates": replicates},
    }
    return with_sections(study, sections)


def numeric_study(method, **sections):
    study = {
        "study": {"method": method},
        "probability": {"weight": "base_weight"},
        "nonprobability": {},
        "covariates": {f"x{number}": "numeric" for number in range(1, 8)},
        "outcomes": {"y": "nominal"},
        "variance": {"replicates": 0},
    }
    return with_sections(study, sections)


def small_study(covariates, method="matching", **sections):
    study = {
        "study": {"method": method},
        "probability": {"weight": "w"},
        "nonprobability": {},
        "covariates": covariates,
        "variance": {"replicates": 0},
    }
    return with_sections(study, sections)


def rows(**columns):
    frame = pd.DataFrame(columns)
    return frame.assign(id=[f"{number:04}" for number in np.arange(len(frame))])


def weigh(probability, nonprobability, study, **options):
    """`svyblend.weight`, for tests that are not about its warnings."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", svyblend.ThresholdWarning)
        return svyblend.weight(probability, nonprobability, study, **options)


def measure(table, name):
    return table.set_index("measure")["value"][name]


def overall(result, outcome, level=None):
    table = result.estimates
    found = table[(table["outcome"] == outcome) & table["by"].isna()]
    return (found if level is None else found[found["level"] == level]).iloc[0]
