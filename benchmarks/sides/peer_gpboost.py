"""GPBoost's logistic model with a random effect for the area and for each covariate."""

from importlib.metadata import version
from pathlib import Path

import gpboost
import numpy as np

from benchmarks.sides.reading import read, samples
from benchmarks.sides.timer import Job

VERSION = version("gpboost")


def areas(folder: Path, timed: str) -> Job:
    """`timed` is the `fit` alone, or the `whole` way to the areas' estimates."""
    (rows, _, study), reference = samples(folder), read(folder, "reference")
    names, response = ["area", *study["covariates"]], (rows["y0"] == "yes").to_numpy(float)

    groups, ones = reference[names].to_numpy(str), np.ones((len(reference), 1))

    def call() -> gpboost.GPModel:
        model = gpboost.GPModel(group_data=rows[names].to_numpy(str), likelihood="bernoulli_logit")
        return model.fit(response, X=np.ones((len(rows), 1)))

    def poststratified(model: gpboost.GPModel) -> np.ndarray:
        logits = model.predict(group_data_pred=groups, X_pred=ones, predict_response=False)["mu"]
        return reference.assign(share=1 / (1 + np.exp(-logits))).groupby("area")["share"].mean()

    return (call, poststratified) if timed == "fit" else (lambda: poststratified(call()), np.asarray)
