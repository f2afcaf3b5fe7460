"""Logistic regression by Newton's method, with an optional ridge."""

import numpy as np
from scipy.special import expit

from svyblend.errors import CheckError, Problem
from svyblend.methods.arrays import Floats
from svyblend.methods.model_matrix import ModelMatrix

MAX_STEPS = 200


def fit_logistic(
    design: ModelMatrix,
    response: Floats,
    weights: Floats,
    ridge: Floats | float = 0.0,
    start: Floats | None = None,
    tolerance: float = 1e-13,
) -> Floats:
    """Minimise the weighted negative log likelihood plus half of `ridge` times each squared coefficient.

    A level that only one class has drives its coefficient to infinity. The stopping rule looks at the
    likelihood, which settles all the same.
    """
    penalty = np.broadcast_to(ridge, design.width)

    def loss_at(coefficients: Floats) -> tuple[float, Floats]:
        linear = design.dot(coefficients)
        softplus = np.maximum(linear, 0) + np.log1p(np.exp(-np.abs(linear)))
        return float(weights @ (softplus - response * linear) + penalty @ coefficients**2 / 2), linear

    coefficients = np.zeros(design.width) if start is None else start
    loss, linear = loss_at(coefficients)
    enough = tolerance * weights.sum()
    for _ in range(MAX_STEPS):
        fitted = expit(linear)
        gradient = design.totals(weights * (response - fitted)) - penalty * coefficients
        step = design.newton_system(weights * fitted * expit(-linear), penalty).solve(gradient)
        if gradient @ step <= enough:
            return coefficients + step
        for _ in range(60):
            new_loss, new_linear = loss_at(coefficients + step)
            if new_loss <= loss:
                break
            step /= 2
        if loss - new_loss <= enough:
            return coefficients + step
        coefficients, loss, linear = coefficients + step, new_loss, new_linear
    raise CheckError(
        Problem(
            "model-not-converged",
            f"The logistic model did not converge in {MAX_STEPS} steps.",
            "Merge rare levels, or drop covariates that nearly give away the sample.",
        )
    )
