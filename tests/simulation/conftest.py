import copy

import numpy as np
import pandas as pd
import pytest

DESIGN = {
    "simulation": {"seed": 5, "trials": 6},
    "population": {"gaps": "Not given", "derive": {"old": "age >= 50"}},
    "probability": {"size": 120, "rake": ["sex", "old"]},
    "settings": {"web": {"size": 200, "coefficients": {"age": -0.02, "sex": {"Female": 0.4}}}},
    "covariates": {"sex": "nominal", "age": "numeric", "income": "nominal"},
    "outcomes": {"ill": "nominal", "hours": "numeric"},
    "undeclared": {"party": "nominal"},
    "estimates": {"by": ["sex"]},
    "methods": {"auto": {}, "kw-main": {}},
}


@pytest.fixture
def design():
    return copy.deepcopy(DESIGN)


@pytest.fixture(scope="session")
def people():
    generator, rows = np.random.default_rng(1), 4000
    age = generator.integers(18, 86, rows)
    return pd.DataFrame(
        {
            "sex": generator.choice(["Female", "Male"], rows),
            "age": age,
            "income": generator.choice(np.array(["Low", "High", None]), rows, p=[0.5, 0.4, 0.1]),
            "region": generator.choice(["North", "South", "West"], rows, p=[0.5, 0.4, 0.1]),
            "block": generator.integers(0, 30, rows),
            "ill": np.where(generator.random(rows) < age / 120, "Yes", "No"),
            "hours": 40 - age / 3 + generator.normal(0, 5, rows),
            "party": generator.choice(["Blue", "Green", "Red"], rows),
        }
    )
