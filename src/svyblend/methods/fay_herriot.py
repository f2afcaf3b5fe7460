"""The bivariate Fay-Herriot model of Mulrow et al.'s appendix A.2, fitted by REML.

In each domain, with independent effects v and a and sampling errors e:

    probability estimate    = x'beta + v + e
    nonprobability estimate = x'beta + v + b + a + e'

Arrays of estimates and variances have a line a domain and a column a sample, probability first. An estimate
that a domain lacks is NaN.
"""

from dataclasses import dataclass

import numpy as np

from svyblend.errors import CheckError, InputError, Problem
from svyblend.methods.arrays import Floats, Ints

MAX_STEPS = 200
# How v and a each enter the two samples' estimates.
EFFECTS = np.array([[1.0, 1.0], [0.0, 1.0]])


@dataclass(frozen=True)
class DirectEstimates:
    """Weighted means by domain and sample. `variances` are smoothed; `direct_variances` may be 0."""

    means: Floats
    variances: Floats
    direct_variances: Floats
    effective_sizes: Floats


def direct_estimates(
    values: Floats, cells: Ints, domains: int, weights: Floats, factors: Floats
) -> DirectEstimates:
    """`cells` is twice a row's domain, plus 1 in the nonprobability sample. Weights include the factors.

    A smoothed variance is the variance of one answer, pooled over all cells, over the cell's effective size.
    So a cell with a single case, or with one answer only, is no more certain than its size allows.
    """

    def by_cell(terms: Floats) -> Floats:
        return np.asarray(np.bincount(cells, terms, 2 * domains), np.float64)

    totals = by_cell(weights)
    seen = totals > 0
    totals = np.where(seen, totals, np.nan)
    means = by_cell(weights * values) / totals
    sizes = totals**2 / by_cell(weights**2 / np.where(factors > 0, factors, 1))
    spreads = by_cell(weights * (values - means[cells]) ** 2) / totals
    within, freedom = sizes[seen] @ spreads[seen], np.maximum(sizes[seen] - 1, 0).sum()
    overall = np.average((values - np.average(values, weights=weights)) ** 2, weights=weights)
    # The overall variance counts as one more case, which keeps the pool above 0 when no cell varies.
    pooled = (within + overall) / (freedom + 1)
    return DirectEstimates(
        *(part.reshape(domains, 2) for part in (means, pooled / sizes, spreads / sizes, sizes))
    )


@dataclass(frozen=True)
class FayHerriot:
    """A fitted model. `eblups` predict x'beta + v, without the bias terms."""

    coefficients: Floats
    bias: float
    variance_domain: float
    variance_bias: float
    eblups: Floats
    mean_squared_errors: Floats


class _Likelihood:
    """The restricted likelihood at given variances of v and a, from 2 x 2 algebra in each domain.

    With V a domain's covariance, Z the columns of `EFFECTS` and X the fixed part: `between` is Z'inv(V)Z,
    `fixed` is Z'inv(V)X, and `pulls` is Z'inv(V) times the residuals.
    """

    def __init__(self, components: Floats, data: Floats, variances: Floats) -> None:
        self.components = components
        own = variances + np.array([0, components[1]])
        precisions = 1 / own
        spread = 1 + components[0] * precisions.sum(axis=1)
        shared = (components[0] / spread)[:, None, None] * precisions[:, :, None] * precisions[:, None, :]
        inverse = precisions[:, :, None] * np.eye(2) - shared
        solved = inverse @ data
        products = data.reshape(-1, data.shape[2]).T @ solved.reshape(-1, data.shape[2])
        self.covariance = np.linalg.inv(products[:-1, :-1])
        self.coefficients = self.covariance @ products[:-1, -1]
        projected = EFFECTS @ solved
        self.fixed = projected[:, :, :-1]
        self.pulls = projected[:, :, -1] - self.fixed @ self.coefficients
        self.between = EFFECTS @ inverse @ EFFECTS.T
        self.deviance = (
            np.log(spread).sum()
            + np.log(own[precisions > 0]).sum()
            + np.linalg.slogdet(products[:-1, :-1])[1]
            + products[-1, -1]
            - products[:-1, -1] @ self.coefficients
        )

    def derivatives(self) -> tuple[Floats, Floats, Floats]:
        """The score, and the expected and observed information."""
        spent = self.fixed @ self.covariance @ self.fixed.transpose(0, 2, 1)
        score = (self.pulls**2).sum(axis=0) - (self.between - spent).sum(axis=0).diagonal()
        by_effect = self.fixed.transpose(1, 0, 2)
        grams = self.covariance @ by_effect.transpose(0, 2, 1) @ by_effect
        expected = (self.between * (self.between - 2 * spent)).sum(axis=0) + np.einsum(
            "jab,kba->jk", grams, grams
        )
        pulled = np.einsum("dj,dja->ja", self.pulls, self.fixed)
        average = (
            np.einsum("dj,djk,dk->jk", self.pulls, self.between, self.pulls)
            - pulled @ self.covariance @ pulled.T
        )
        return score / 2, expected / 2, average - expected / 2


def fit_fay_herriot(estimates: Floats, variances: Floats, predictors: Floats) -> FayHerriot:
    """`predictors` has a line a domain and holds the intercept. Columns that repeat others get 0."""
    seen = ~np.isnan(estimates)
    if not (variances[seen] > 0).all():
        raise ValueError("Every sampling variance must be above 0; smooth them first.")
    fixed = np.zeros((len(estimates), 2, predictors.shape[1] + 1))
    fixed[:, :, :-1], fixed[:, 1, -1] = predictors[:, None], 1
    kept = _independent_columns(fixed[seen])
    if not kept[-1] or seen.sum() <= kept.sum():
        raise InputError(
            Problem(
                "too-few-domains",
                "The small-area model has too few domains with answers in both samples to measure the bias.",
                "Choose domains that both samples reach, at least two of them.",
            )
        )
    # Working in standard errors from a first fit makes the stopping rules free of units.
    unit = float(np.sqrt(np.median(variances[seen])))
    start = np.zeros(fixed.shape[2])
    start[kept] = np.linalg.lstsq(fixed[seen][:, kept], estimates[seen])[0]
    residuals = np.where(seen, estimates - fixed @ start, 0) / unit
    data = np.concatenate([fixed[:, :, kept], residuals[:, :, None]], axis=2)
    fit = _maximise(data, np.where(seen, variances / unit**2, np.inf))

    start[kept] += unit * fit.coefficients
    eblups = predictors @ start[:-1] + unit * fit.components[0] * fit.pulls[:, 0]
    errors = unit**2 * _mean_squared_errors(fit, data[:, 0, :-1])
    variance_domain, variance_bias = (unit**2 * fit.components).tolist()
    return FayHerriot(start[:-1], float(start[-1]), variance_domain, variance_bias, eblups, errors)


def _independent_columns(matrix: Floats) -> np.ndarray:
    """Which columns add to those before them."""
    rest = matrix.T @ matrix
    least, kept = 1e-10 * rest.diagonal(), np.zeros(len(rest), bool)
    for column in range(len(rest)):
        if rest[column, column] > least[column]:
            kept[column] = True
            rest = rest - np.outer(rest[column], rest[column] / rest[column, column])
    return kept


def _maximise(data: Floats, variances: Floats) -> _Likelihood:
    """Newton's method where the likelihood is concave and Fisher scoring elsewhere, never below 0."""
    excess = float((data[:, :, -1] ** 2).sum() / np.isfinite(variances).sum()) - 1
    fit = _Likelihood(np.full(2, max(excess / 2, 0.1)), data, variances)
    for _ in range(MAX_STEPS):
        score, expected, observed = fit.derivatives()
        free = ((fit.components > 0) | (score > 0)) & (expected.diagonal() > 1e-14 * expected.max())
        step = _step(score, expected, observed, free)
        if (blocked := (fit.components == 0) & (step < 0)).any():
            step = _step(score, expected, observed, free & ~blocked)
        if score @ step < 1e-12:
            return fit
        # Stop at the first variance to reach 0, so that the step keeps its direction.
        room = np.where(step < 0, fit.components / np.maximum(-step, 1e-300), np.inf)
        for halvings in range(30):
            length = min(1.0, room.min()) / 2**halvings
            trial = _Likelihood(np.where(room <= length, 0, fit.components + length * step), data, variances)
            if trial.deviance < fit.deviance or room.min() < 1e-9:
                break
        else:
            return fit  # rounding hides whatever is left to gain
        fit = trial
    raise CheckError(
        Problem(
            "model-not-converged",
            f"The small-area model did not converge in {MAX_STEPS} steps.",
            "Use fewer, larger domains.",
        )
    )


def _step(score: Floats, expected: Floats, observed: Floats, free: np.ndarray) -> Floats:
    for information in (observed, expected * (1 + 1e-6 * np.eye(2))):
        (first, cross), (_, second) = np.where(free & free[:, None], information, np.eye(2)).tolist()
        if first > 0 and (determinant := first * second - cross**2) > 1e-8 * first * second:
            return np.array([[second, -cross], [-cross, first]]) @ (score * free) / determinant
    return np.zeros(2)


def _mean_squared_errors(fit: _Likelihood, fixed: Floats) -> Floats:
    """Prasad and Rao's g1 + g2 + 2 g3: from predicting v, from estimating beta and the two variances."""
    variance = fit.components[0]
    unshrunk = 1 - variance * fit.between[:, 0, 0]
    left_to_beta = fixed - variance * fit.fixed[:, 0]
    from_beta = ((left_to_beta @ fit.covariance) * left_to_beta).sum(axis=1)
    slopes = np.column_stack([unshrunk, -variance * fit.between[:, 0, 1]])
    uncertainty = np.linalg.pinv((fit.between**2).sum(axis=0) / 2, hermitian=True)
    from_variances = np.einsum("dj,djk,dk->d", slopes, fit.between * uncertainty, slopes)
    return variance * unshrunk + from_beta + 2 * from_variances
