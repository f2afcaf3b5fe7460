"""The covariate balancing propensity score (Imai and Ratkovic 2014)."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from scipy import linalg, optimize
from scipy.special import expit

from svyblend.errors import CheckError, Problem
from svyblend.methods.arrays import Floats, Kind
from svyblend.methods.learners.base import Learner
from svyblend.methods.learners.logistic import main_effects, main_terms, weighted_encoder
from svyblend.methods.logistic import fit_logistic
from svyblend.methods.model_matrix import ModelMatrix

MAX_TERMS = 1000
# A level that one sample lacks cannot be balanced. With this ridge its rows go to a propensity of 0 or 1.
RIDGE = 1e-7
MAX_LOG_ODDS = 30.0


class CBPSLearner(Learner):
    """`exact` solves the balance conditions; `over` adds the likelihood's scores and uses two-step GMM.

    The `average` effect weights both classes to the pooled rows; `treated` weights class 0 to class 1.
    """

    def __init__(
        self,
        kinds: Sequence[Kind] | None = None,
        identification: Literal["exact", "over"] = "exact",
        effect: Literal["average", "treated"] = "average",
    ) -> None:
        self.kinds = kinds
        self.identification = identification
        self.effect = effect

    def _fit(self, covariates: Floats, member: Floats, weights: Floats) -> None:
        if self.identification not in ("exact", "over") or self.effect not in ("average", "treated"):
            raise ValueError("identification must be 'exact' or 'over', and effect 'average' or 'treated'.")
        self.encoder_ = weighted_encoder(covariates, self.kinds_, weights)
        design, shares = main_effects(self.encoder_, covariates, MAX_TERMS), weights / weights.sum()
        start = fit_logistic(design, member, shares, RIDGE)
        solve = _balance_exactly if self.identification == "exact" else _minimise_moments
        self.coefficients_ = solve(design, 2 * member - 1, shares, start, self.effect == "treated")

    def _propensities(self, covariates: Floats) -> Floats:
        return expit(main_effects(self.encoder_, covariates, MAX_TERMS).dot(self.coefficients_))

    def parameters(self, names: Sequence[str]) -> list[tuple[str, float]]:
        return list(zip(main_terms(self.encoder_, names), self.coefficients_.tolist(), strict=True))


def _odds_against(margins: Floats) -> Floats:
    """The odds against each row's own class. One more is the row's inverse-probability weight."""
    return np.exp(np.minimum(-margins, MAX_LOG_ODDS))


def _weight_parts(signs: Floats, treated: bool) -> tuple[Floats, Floats]:
    """A row's balancing weight is the first part plus the second times its odds against."""
    return ((1 + signs) / 2, (1 - signs) / 2) if treated else (np.ones(len(signs)), np.ones(len(signs)))


def _balance_exactly(
    design: ModelMatrix, signs: Floats, shares: Floats, start: Floats, treated: bool
) -> Floats:
    """The balance conditions are the gradient of a convex loss, so minimise that."""
    base, slope = _weight_parts(signs, treated)

    def loss_and_gradient(coefficients: Floats) -> tuple[float, Floats]:
        margins = signs * design.dot(coefficients)
        odds = _odds_against(margins)
        loss = shares @ (slope * odds - base * margins) + RIDGE * coefficients @ coefficients / 2
        return float(loss), RIDGE * coefficients - design.totals(shares * signs * (base + slope * odds))

    def hessian(coefficients: Floats) -> Floats:
        odds = _odds_against(signs * design.dot(coefficients))
        return design.gram(shares * slope * odds) + RIDGE * np.eye(design.width)

    options = {"gtol": 1e-11, "max_trust_radius": np.inf, "maxiter": 1000}
    found = optimize.minimize(
        loss_and_gradient, start, jac=True, hess=hessian, method="trust-exact", options=options
    )
    _require(np.abs(found.jac).max() < 1e-4)
    return found.x


def _minimise_moments(
    design: ModelMatrix, signs: Floats, shares: Floats, start: Floats, treated: bool
) -> Floats:
    """Weigh both sets of conditions by the inverse of their covariance at the maximum likelihood fit."""
    fitted = expit(design.dot(start)).clip(1e-6, 1 - 1e-6)
    base, slope = _weight_parts(signs, treated)
    variance = fitted * (1 - fitted)
    balancing = 1 / (1 - fitted) if treated else 1 / variance
    scores, cross, balance = (design.gram(shares * variance * balancing**power) for power in range(3))
    covariance = np.block([[scores, cross], [cross, balance]])
    scale = 1 / np.sqrt(np.maximum(np.diagonal(covariance), 1e-300))
    values, vectors = linalg.eigh(covariance * scale * scale[:, None])
    kept = values > 1e-9 * values[-1]
    whiten = (vectors[:, kept] / np.sqrt(values[kept])).T * scale

    def moments(coefficients: Floats) -> Floats:
        odds = _odds_against(signs * design.dot(coefficients))
        conditions = [
            design.totals(shares * signs * part) for part in (odds / (1 + odds), base + slope * odds)
        ]
        return np.r_[whiten @ np.concatenate(conditions), np.sqrt(RIDGE) * (coefficients - start)]

    def jacobian(coefficients: Floats) -> Floats:
        odds = _odds_against(signs * design.dot(coefficients))
        slopes = [design.gram(shares * part) for part in (odds / (1 + odds) ** 2, slope * odds)]
        return np.vstack([-whiten @ np.vstack(slopes), np.sqrt(RIDGE) * np.eye(design.width)])

    found = optimize.least_squares(moments, start, jacobian, ftol=1e-13, xtol=1e-12, gtol=1e-12)
    _require(found.success or found.optimality < 1e-6)
    return found.x


def _require(converged: bool) -> None:
    if not converged:
        raise CheckError(
            Problem(
                "model-not-converged",
                "The covariate balancing propensity score did not converge.",
                "Merge rare levels, or drop covariates that nearly give away the sample.",
            )
        )
