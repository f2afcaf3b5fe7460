"""Waves of a small synthetic tracker, whose true values are known."""

import numpy as np
import pandas as pd
from pairs import weigh

AGES = ["young", "middle", "old"]
QUESTIONS = [f"q{number}" for number in range(8)]
BIASES = np.array([0.12, -0.1, 0.08, -0.14, 0.0, 0.1, -0.06, 0.15])
TRUTH = 0.45


def people(generator, size, shifts=0.0):
    """Each question's share of Yes is the truth plus its shift, which is half as large again among the young."""
    age = generator.choice(AGES, size)
    shares = TRUTH + np.where(age == "young", 1.5, 0.75)[:, None] * shifts * np.ones(len(QUESTIONS))
    answers = np.where(generator.random(shares.shape) < shares, "Yes", "No").astype(object)
    answers[generator.random(shares.shape) < 0.03] = None
    tag = generator.integers(2**40)
    return pd.DataFrame(answers, columns=QUESTIONS).assign(
        id=[f"{tag}-{row}" for row in range(size)],
        age=age,
        sex=generator.choice(["F", "M"], size),
        score=generator.normal(50 + 40 * np.mean(np.abs(shifts)), 10, size),
        w=6000 / size,
    )


def samples(generator, biases=BIASES, rise=0.0):
    return people(generator, 300, rise), people(generator, 1200, biases + rise).drop(columns="w")


def study(**sections):
    return {
        "probability": {"weight": "w"},
        "nonprobability": {},
        "covariates": {"age": "nominal", "sex": "nominal"},
        "outcomes": {"q0": "nominal"},
        "rake": {"targets": {"age": dict.fromkeys(AGES, 2000), "sex": {"F": 3000, "M": 3000}}},
        "variance": {"replicates": 24},
    } | sections


def series(generator, waves):
    results = []
    for _ in range(waves):
        results.append(weigh(*samples(generator), study(), history=results, workers=1))
    return results


def yes(result, by=None):
    rows = result.estimate(QUESTIONS, by)
    return rows[(rows["level"] == "Yes") & (rows["by"].notna() == bool(by))]
