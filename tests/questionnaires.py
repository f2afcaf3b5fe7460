"""A population with a whole questionnaire, and ways to draw biased opt-in samples from it."""

import numpy as np
import pandas as pd
from pairs import rows, small_study, weigh
from scipy.stats import t as student

COVARIATES = {"age_group": "nominal", "sex": "nominal"}
AGES = ["18-34", "35-49", "50-64", "65+"]
QUESTIONS = [f"q{number}" for number in range(12)]
_LOADINGS = np.random.default_rng(0).normal(0, 0.5, (2, len(QUESTIONS)))


def people(seed, size, biases=0.0, ages=AGES):
    """Questions with two or four answers, which go with age and with one trait. `biases` shift what lies behind."""
    generator = np.random.default_rng(seed)
    age = generator.choice([AGES.index(each) for each in ages], size)
    behind = np.column_stack([age / 2 - 0.75, generator.normal(size=size)]) @ _LOADINGS
    behind += generator.normal(size=behind.shape) + biases
    answers = {
        name: np.array(list("abcd"))[np.digitize(column, [0.3] if number % 3 else [-0.8, 0, 0.8])]
        for number, (name, column) in enumerate(zip(QUESTIONS, behind.T, strict=True))
    }
    return rows(age_group=np.array(AGES)[age], sex=generator.choice(["f", "m"], size), w=10.0, **answers)


def blend(probability, opt_in, declared=(), replicates=0, method="auto", **sections):
    targets = {"age_group": dict.fromkeys(AGES, 2500), "sex": {"f": 5000, "m": 5000}}
    sections |= {"rake": {"targets": targets} | sections.get("rake", {})}
    sections |= {"variance": {"replicates": replicates} | sections.get("variance", {})}
    outcomes = declared if isinstance(declared, dict) else dict.fromkeys(declared, "nominal")
    return weigh(probability, opt_in, small_study(COVARIATES, method, outcomes=outcomes, **sections))


def shares(frame, weights, names=QUESTIONS):
    """Of the first answer: questions by columns of weights."""
    return (frame[names] == "a").to_numpy().T @ weights / (frame[names].notna().to_numpy().T @ weights)


def errors(probability, opt_in, result, truth, group=None):
    """The probability sample's errors, the blend's, and its half-widths, from the delivered weights alone."""
    frame = pd.concat([probability, opt_in], ignore_index=True)
    weights = result.weights[["raked_weight", "weight"]].fillna(0).to_numpy()
    scales = (
        result.tables["replicate_scales"]["scale"].to_numpy() if "replicate_scales" in result.tables else []
    )
    if len(scales):
        weights = np.column_stack([weights, result.replicate_weights.iloc[:, 2:]])
    inside = np.ones(len(frame), bool) if group is None else (frame["age_group"] == group).to_numpy()
    found = shares(frame[inside], weights[inside])
    spread = np.sqrt((found[:, 2:] - found[:, 1:2]) ** 2 @ scales)
    return found[:, 0] - truth, found[:, 1] - truth, student.ppf(0.975, max(len(scales), 1)) * spread


def truth(group=None):
    population = people(999, 200_000, ages=[group] if group else AGES)
    return shares(population, np.ones((len(population), 1)))[:, 0]
