"""A small study, and ways to take it through validation."""

import numpy as np
import pandas as pd
import pytest

from svyblend.errors import InputError
from svyblend.readers.ingest import ingest
from svyblend.recipe import build_recipe
from svyblend.study.schema import load_study

SEXES, REGIONS, EDUCATION = ["Male", "Female"], ["Zürich", "Coruña", "North, East"], ["Low", "Middle", "High"]
TARGETS = pd.DataFrame(
    {
        "variable": ["sex"] * 2 + ["region"] * 3,
        "level": SEXES + REGIONS,
        "total": [96_600.0, 103_400.0, 50_000.0, 70_000.0, 80_000.0],
    }
)


def people(size, seed):
    generator = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": np.arange(1, size + 1),
            "sex": generator.choice(SEXES, size),
            "region": generator.choice(REGIONS, size),
            "educ": generator.choice(EDUCATION, size),
            "children": generator.integers(0, 3, size),
            "age": generator.integers(18, 90, size),
            "income": np.where(
                generator.random(size) < 0.1, np.nan, generator.integers(1e5, 9e6, size) / 100
            ),
            "smoker": pd.array(generator.choice(["Yes", "No", None], size, p=[0.3, 0.6, 0.1]), "str"),
        }
    )


def samples():
    probability = people(90, 1)
    probability["weight"] = np.random.default_rng(3).integers(90_000, 350_000, 90) / 100
    return probability, people(120, 2)


def study(**sections):
    keys = {
        "study": {"method": "kw-main"},
        "probability": {"weight": "weight"},
        "nonprobability": {},
        "covariates": {
            "sex": "nominal",
            "region": "nominal",
            "educ": {"ordinal": EDUCATION},
            "children": "nominal",
            "age": "numeric",
        },
        "outcomes": {"smoker": "nominal", "income": "numeric"},
        "variance": {"replicates": 0},
    }
    return keys | {name: keys.get(name, {}) | section for name, section in sections.items()}


def validated(keys, probability=None, nonprobability=None):
    loaded = load_study(keys)
    return build_recipe(loaded)[0].run(ingest(loaded, probability, nonprobability))


def problems(keys, probability=None, nonprobability=None):
    with pytest.raises(InputError) as caught:
        validated(keys, probability, nonprobability)
    return caught.value.problems


def changes(tables, action):
    rows = tables["preparation"].query("action == @action")
    return {(row.source, row.variable, row.detail): row.rows for row in rows.itertuples()}
