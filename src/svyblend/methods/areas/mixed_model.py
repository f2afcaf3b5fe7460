"""A logistic or linear mixed model with crossed random effects, by Laplace's approximation.

The effects u of component k are N(0, φs²ₖ). With θ = log s, Λ = diag(s⁻²), û the penalised mode and
H = Z'WZ + Λ, the marginal likelihood is

    logistic:  L(θ) = −½ (deviance + û'Λû) − ½ log|H| + ½ log|Λ|,  φ = 1
    linear:    L(θ) = −½ (n − p) log(deviance + û'Λû) − ½ log|H| + ½ log|Λ|,  φ = (deviance + û'Λû) / (n − p)

The p fixed effects are integrated out too, so the linear criterion is REML (Bates, Mächler, Bolker and Walker
2015). θ has a normal prior, and its mode is found with the exact gradient and the average information (Gilmour,
Thompson and Cullis 1995).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from svyblend.errors import CheckError, Problem
from svyblend.methods.areas.matrix import AreaMatrix, Hessian
from svyblend.methods.arrays import Flags, Floats, Ints

MAX_STEPS = 200
MAX_MOVE = 1.0
"""The most that one step may change a log standard deviation."""
MIN_RESIDUAL_VARIANCE = 1e-6
"""Keeps the likelihood bounded when the terms explain a standardised response exactly."""


@dataclass(frozen=True)
class Prior:
    """log s ~ N(log median, spread²). A spread of 0 holds s at the median: fixed effects, if that is large."""

    median: float
    spread: float = 0.0
    relative_to: int | None = None
    """An earlier component, whose s multiplies the median."""


@dataclass(frozen=True)
class Mode:
    """The penalised fit at given standard deviations."""

    log_sds: Floats
    effects: Floats
    fitted: Floats
    gram: Floats
    hessian: Hessian
    penalised_deviance: float


class MixedModel:
    def __init__(
        self,
        design: AreaMatrix,
        components: Ints,
        priors: Sequence[Prior],
        response: Floats,
        weights: Floats,
        logistic: bool,
    ) -> None:
        """`components` gives each effect's place among the `priors`. A weight of 2 is two rows."""
        self.design, self.components = design, components
        self.response, self.weights, self.logistic = response, weights, logistic
        self.sizes = np.bincount(components, minlength=len(priors))
        self.free = np.array([prior.spread > 0 for prior in priors])
        self._residual_count = max(weights.sum() - self.sizes[~self.free].sum(), 1.0)
        contrasts = np.eye(len(priors))
        for place, prior in enumerate(priors):
            if prior.relative_to is not None:
                contrasts[place, prior.relative_to] = -1
        self.prior_mean = np.linalg.solve(contrasts, np.log([prior.median for prior in priors])).astype(float)
        scaled = contrasts[self.free] / np.array([prior.spread for prior in priors])[self.free, None]
        self._prior_precision = scaled.T @ scaled

    def precisions(self, log_sds: Floats) -> Floats:
        return np.exp(-2 * log_sds)[self.components]

    def dispersion(self, penalised_deviance: float) -> float:
        return 1.0 if self.logistic else penalised_deviance / self._residual_count

    def variances(self, fitted: Floats) -> Floats:
        """Each row's variance, over φ."""
        return fitted * (1 - fitted) if self.logistic else np.ones(len(fitted))

    def log_posterior(self, log_sds: Floats, penalised_deviance: float, hessian: Hessian) -> float:
        misfit = penalised_deviance if self.logistic else self._residual_count * np.log(penalised_deviance)
        away = log_sds - self.prior_mean
        return (
            -(misfit + hessian.log_determinant + away @ self._prior_precision @ away) / 2
            - self.sizes @ log_sds
        )

    def mode(self, log_sds: Floats, start: Floats | None = None, tolerance: float = 1e-7) -> Mode:
        """Newton's method on the effects, until the deviance can fall by no more than `tolerance`."""
        precisions = self.precisions(log_sds)
        effects = np.zeros(len(precisions)) if start is None else start
        deviance, fitted = self._penalised_deviance(effects, precisions)
        for _ in range(MAX_STEPS):
            gram = self.design.gram(self.weights * self.variances(fitted))
            hessian = Hessian(gram, precisions, self.design.common)
            gradient = self.design.totals(self.weights * (self.response - fitted)) - precisions * effects
            step = hessian.solve(gradient)
            if self.logistic and gradient @ step <= tolerance:
                return Mode(log_sds, effects, fitted, gram, hessian, deviance)
            while (found := self._penalised_deviance(effects + step, precisions))[0] > deviance * (1 + 1e-12):
                step /= 2
            effects, (deviance, fitted) = effects + step, found
            if not self.logistic:
                return Mode(log_sds, effects, fitted, gram, hessian, deviance)
        raise _not_converged()

    def fit(self, start: Floats | None = None, tolerance: float = 1e-3) -> "Fit":
        """The mode of θ, to within `tolerance` in its log posterior. `start` guesses the effects."""
        mode = self.mode(self.prior_mean, start, tolerance / 100)
        for _ in range(MAX_STEPS):
            gradient, curvature, tilt, drift = self._derivatives(mode)
            step = np.linalg.solve(curvature, gradient)
            if gradient @ step <= tolerance:
                return Fit(self, mode, curvature, tilt)
            step /= max(np.abs(step).max() / MAX_MOVE, 1)
            height = self.log_posterior(mode.log_sds, mode.penalised_deviance, mode.hessian)
            while True:
                log_sds = mode.log_sds.copy()
                log_sds[self.free] += step
                found = self.mode(log_sds, mode.effects + drift @ step, tolerance / 100)
                # The slack is for the effects' own tolerance, which the determinant feels.
                if self.log_posterior(log_sds, found.penalised_deviance, found.hessian) >= height - 1e-3:
                    break
                if np.abs(step := step / 2).max() < 1e-9:
                    raise _not_converged()
            mode = found
        raise _not_converged()

    def _penalised_deviance(self, effects: Floats, precisions: Floats) -> tuple[float, Floats]:
        linear = self.design.dot(effects)
        if self.logistic:
            small = np.exp(-np.abs(linear))
            fitted = np.where(linear > 0, 1, small) / (1 + small)
            losses = 2 * (np.maximum(linear, 0) + np.log(1 + small) - self.response * linear)
        else:
            fitted, losses = linear, (self.response - linear) ** 2 + MIN_RESIDUAL_VARIANCE
        return float(self.weights @ losses + precisions @ effects**2), fitted

    def _derivatives(self, mode: Mode) -> tuple[Floats, Floats, Floats, Floats]:
        """In the free θ: the gradient, the curvature, the part of the gradient that comes through W, and dû/dθ."""
        precisions, dispersion = self.precisions(mode.log_sds), self.dispersion(mode.penalised_deviance)
        inverse, variances = mode.hessian.packed_inverse()
        own = (self.components[:, None] == np.flatnonzero(self.free)).astype(float)
        pulls = own * (precisions * mode.effects)[:, None]
        drift = 2 * mode.hessian.solve(pulls)
        squares, learnt = mode.effects @ pulls / dispersion, (1 - precisions * variances) @ own
        tilt = np.zeros(len(squares))
        if self.logistic:
            slopes = self.weights * self.variances(mode.fitted) * (1 - 2 * mode.fitted)
            tilt = -self.design.totals(slopes * self.design.quadratic_forms(inverse)) @ drift / 2
        score = squares - learnt + tilt
        information = np.diag(2 * squares) - pulls.T @ drift / dispersion
        # The average information vanishes with the effects, though L still bends where the data want s smaller.
        information += np.diag(2 * np.maximum(-score, 0) * (1 - learnt / self.sizes[self.free]))
        gradient = score - (self._prior_precision @ (mode.log_sds - self.prior_mean))[self.free]
        return gradient, information + self._prior_precision[np.ix_(self.free, self.free)], tilt, drift


@dataclass(frozen=True)
class Fit:
    model: MixedModel
    mode: Mode
    curvature: Floats
    """Of the log posterior, in the free θ."""
    tilt: Floats

    @property
    def dispersion(self) -> float:
        return self.model.dispersion(self.mode.penalised_deviance)

    @property
    def sds(self) -> Floats:
        """Each component's standard deviation, on the scale of the linear predictor."""
        return np.exp(self.mode.log_sds) * np.sqrt(self.dispersion)

    def draws(self, count: int, points: int, generator: np.random.Generator) -> Floats:
        """Effects × draws from the posterior, less the mode. They carry the uncertainty of θ.

        θ takes so many `points` from its normal approximation, with importance weights truncated as in Ionides
        (2008). At each, the effects are normal, with the likelihood taken as quadratic about the mode.
        """
        model, mode, each = self.model, self.mode, -(-count // points)
        scores = generator.standard_normal((len(self.tilt), points // 2))
        scores = np.hstack([scores, -scores])
        moves = np.linalg.solve(np.linalg.cholesky(self.curvature).T, scores)
        at_mode = model.precisions(mode.log_sds)
        heights = (scores**2).sum(axis=0) / 2 + self.tilt @ moves
        centres, draws = np.empty((len(mode.effects), points)), np.empty((len(mode.effects), points, each))
        for point, move in enumerate(moves.T):
            log_sds = mode.log_sds.copy()
            log_sds[model.free] += move
            precisions = model.precisions(log_sds)
            hessian = Hessian(mode.gram, precisions, model.design.common)
            gradient = (at_mode - precisions) * mode.effects
            centres[:, point] = centre = hessian.solve(gradient)
            deviance = mode.penalised_deviance - float(gradient @ (mode.effects + centre))
            heights[point] += model.log_posterior(log_sds, deviance, hessian)
            noise = np.sqrt(model.dispersion(deviance)) * generator.standard_normal((len(centre), each))
            draws[:, point] = centre[:, None] + hessian.correlate(noise)
        shares = np.minimum(softmax(heights), 1 / np.sqrt(points))
        shares /= shares.sum()
        chosen = np.searchsorted(np.repeat(shares / each, each).cumsum(), (np.arange(count) + 0.5) / count)
        draws = draws.reshape(len(draws), -1).take(generator.permutation(chosen), axis=1)
        draws += (centres @ shares - draws.mean(axis=1))[:, None]
        return draws

    def without(self, rows: Flags) -> Floats:
        """How the effects would move if these rows were left out: one Newton step, with θ held."""
        model, mode = self.model, self.mode
        lost = model.weights * rows
        gram = mode.gram - model.design.gram(lost * model.variances(mode.fitted))
        hessian = Hessian(gram, model.precisions(mode.log_sds), model.design.common)
        return -hessian.solve(model.design.totals(lost * (model.response - mode.fitted)))


def _not_converged() -> CheckError:
    return CheckError(
        Problem(
            "model-not-converged",
            "The area model did not converge.",
            "Merge rare answers, or name fewer variables under [areas].",
        )
    )
