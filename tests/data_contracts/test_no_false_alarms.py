"""Awkward but sound data break no invariant, and leave no measure that cannot be computed."""

import numpy as np
import pandas as pd
import pytest
from pairs import weigh

METHODS = ["auto", "matching", "kw-main", "kw-mob", "psas", "propensity", "small-area"]
OUTCOMES = dict.fromkeys(["income", "count", "signed", "constant", "tiny", "patchy"], "numeric")
OUTCOMES |= dict.fromkeys(["rare", "unanimous"], "nominal")


def people(generator, rows):
    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "w": generator.lognormal(generator.choice([0, 12]), 0.5, rows),
            "sex": generator.choice(["F", "M"], rows),
            "age": generator.integers(18, 90, rows),
            "place": generator.choice(["a", "b", "c", None], rows, p=[0.8, 0.14, 0.01, 0.05]),
            "income": generator.lognormal(15, 1, rows),
            "count": generator.poisson(0.2, rows),
            "signed": generator.integers(-3, 4, rows),
            "constant": 0.1,
            "tiny": generator.normal(0, 1e-9, rows),
            "patchy": np.where(
                np.arange(rows) < generator.choice([2, 3, 30]), generator.normal(size=rows), np.nan
            ),
            "rare": np.where(np.arange(rows) < generator.integers(3), "Yes", "No"),
            "unanimous": "Agree",
        }
    )


@pytest.mark.parametrize("seed", range(14))
def test_sound_data_pass(seed):
    generator = np.random.default_rng(seed)
    probability, opt_in = (people(generator, generator.integers(60, 200)) for _ in range(2))
    study = {
        "study": {"method": METHODS[seed % len(METHODS)]},
        "probability": {"weight": "w"},
        "covariates": {"sex": "nominal", "age": "numeric"},
        "outcomes": OUTCOMES,
        "estimates": {"by": ["place", "sex"]},
        "variance": {"replicates": int(generator.choice([0, 2, 10]))},
    }
    if study["study"]["method"] == "small-area":
        study["composite"] = {"outcomes": ["income", "signed", "rare"]}
    assert weigh(probability, opt_in.drop(columns="w"), study).checks["value"].notna().all()
