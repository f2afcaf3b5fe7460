"""The bias of questions that only the opt-in sample was asked, as the shared questions show it."""

import numpy as np
from scipy.special import ndtri, stdtrit

from svyblend.methods.answers import Answers
from svyblend.methods.arrays import Flags, Floats

MAX_EXPONENT = 3.0


def left_out_gaps(answers: Answers, weights: Floats, first_row: int, wanted: Floats, ridge: float) -> Floats:
    """Each design column's gap, in standard deviations, after balancing on all the other items but not its own.

    With Ω the inverse of the columns' ridged covariance and g their gaps, an item's block is (Ω_ii)⁻¹ (Ω g)_i:
    the residuals of a ridge regression estimator.
    """
    design, columns = answers.design.slice(first_row, first_row + len(weights)), answers.places[1:, 0]
    totals, given = design.totals(weights), answers.column_answers[1:]
    covariance = (design.gram(weights) - np.outer(totals, totals) / weights.sum())[np.ix_(columns, columns)]
    squares = answers.squares(totals, wanted)[columns]
    precision = np.linalg.inv(covariance + np.diag(ridge * squares))
    residuals, owners = precision @ (totals - wanted)[columns], np.where(given < 0, -1, answers.owners[given])
    for owner in np.unique(owners[owners >= 0]):
        own = np.flatnonzero(owners == owner)
        residuals[own] = np.linalg.solve(precision[np.ix_(own, own)], residuals[own])
    answered = answers.means_of(totals[answers.places])[1][given, 0]
    shares = np.divide(squares, answered, out=np.ones(len(squares)), where=answered > 0)
    variances = np.where(answers.is_mean[given], 1, np.maximum(shares * (1 - shares), 0.01))
    return np.where(
        given < 0, np.nan, residuals / np.where(answered > 0, answered, np.inf) / np.sqrt(variances)
    )


def bias_deviation(answers: Answers, gaps: Floats, is_evidence: Flags) -> float:
    """The root mean square of the questions' left-out gaps, widened as Student's t is when there are few."""
    owners = answers.owners[answers.column_answers[1:]]
    used = ~np.isnan(gaps) & is_evidence[owners]
    counts = np.bincount(owners[used])
    squares = np.bincount(owners[used], gaps[used] ** 2)[counts > 0] / counts[counts > 0]
    return float(np.sqrt(squares.mean()) * stdtrit(len(squares) + 1, 0.975) / ndtri(0.975))


class BiasTilt:
    """Tilts weights so that every answer, and any combination of answers, moves by a random `deviation` of its
    standard deviations. Each draw, of variance 1, moves one principal component of the answers."""

    def __init__(self, answers: Answers, weights: Floats, deviation: float) -> None:
        self._design, shares = answers.design, weights / weights.sum()
        means = self._design.totals(shares)
        variances, components = np.linalg.eigh(self._design.gram(shares) - np.outer(means, means))
        # A component's sign is arbitrary, so the draws go through the symmetric root, which is not.
        real = variances > 1e-9
        self._root = deviation * components[:, real] / np.sqrt(variances[real]) @ components[:, real].T
        self._means, self.draws = means, len(means)

    def __call__(self, weights: Floats, draws: Floats) -> Floats:
        coefficients = self._root @ draws
        exponents = self._design.dot(coefficients) - self._means @ coefficients
        tilted = weights * np.exp(np.clip(exponents, -MAX_EXPONENT, MAX_EXPONENT))
        return tilted * (weights.sum() / tilted.sum())
