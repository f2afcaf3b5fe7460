"""Cross-fitted outcome models: a ridge regression, then boosted trees for as long as they help."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xgboost
from scipy.special import expit

from svyblend.methods.arrays import Floats, Ints, Kind
from svyblend.methods.logistic import fit_logistic
from svyblend.methods.model_matrix import Encoder, ModelMatrix, intercept

FOLDS = 4
MAX_LEVELS = 50
"""In `auto`'s models a covariate's rarer levels share one term."""
RIDGE = 4.0
MAX_TREES, PATIENCE = 200, 3
_TREES = {
    "max_depth": 4,
    "eta": 0.2,
    "lambda": 5.0,
    "min_child_weight": 4.0,
    "max_bin": 64,
    "base_score": 0.0,
    "num_target": FOLDS,
    # One thread, since the order of the sums could otherwise change a split.
    "nthread": 1,
    "disable_default_eval_metric": True,
}


@dataclass(frozen=True)
class OutcomeFit:
    predictions: Floats
    """For every row, from the model that did not see its fold."""
    trees: int
    r_squared: float


class OutcomeModeller:
    """Fits any number of outcomes on the rows `training`, and predicts them for all rows."""

    def __init__(self, covariates: Floats, kinds: Sequence[Kind], folds: Ints, training: Ints) -> None:
        encoder = Encoder.fit(covariates, kinds, MAX_LEVELS)
        self._design = ModelMatrix.of([intercept(len(covariates)), *encoder.blocks(covariates)])
        self._training_design = ModelMatrix.of(
            [intercept(len(training)), *encoder.blocks(covariates[training])]
        )
        self._features = np.empty(covariates.shape, np.float32)
        for index, (column, kind) in enumerate(zip(covariates.T, kinds, strict=True)):
            standard = (column - encoder.centres[index]) / encoder.scales[index]
            self._features[:, index] = np.minimum(column, MAX_LEVELS - 1) if kind == "nominal" else standard
        types = ["c" if kind == "nominal" else "q" for kind in kinds]
        self._data = xgboost.QuantileDMatrix(
            self._features[training], feature_types=types, enable_categorical=True, max_bin=64, nthread=1
        )
        self._folds, self._training = folds, training

    def fit(self, values: Floats) -> OutcomeFit:
        """`values` has every row's outcome, with NaN for gaps. Any outcome with two values is fitted as binary."""
        observed = values[self._training]
        answered = ~np.isnan(observed)
        mean, spread = observed[answered].mean(), observed[answered].std()
        if answered.sum() < 5 * FOLDS or np.ptp(observed[answered]) == 0:
            return OutcomeFit(np.full(len(values), mean), 0, 0.0)
        low, high = observed[answered].min(), observed[answered].max()
        binary = bool(np.isin(observed[answered], (low, high)).all())
        centre, scale = (low, high - low) if binary else (mean, spread)
        response = np.where(answered, (observed - centre) / scale, 0)
        own_fold = self._folds[self._training, None] == np.arange(FOLDS)
        counts = (answered[:, None] & ~own_fold).astype(np.float64)
        coefficients = self._regressions(response, counts, binary)
        margins = np.column_stack([self._training_design.dot(row) for row in coefficients])
        booster, trees = self._boost(response, margins, counts, own_fold & answered[:, None], binary)

        linear = np.choose(self._folds, [self._design.dot(row) for row in coefficients])
        if trees:
            extra = booster.inplace_predict(self._features, iteration_range=(0, trees), predict_type="margin")
            linear += extra[np.arange(len(linear)), self._folds]
        predictions = centre + scale * (expit(linear) if binary else linear)
        errors = (observed - predictions[self._training])[answered]
        return OutcomeFit(predictions, trees, float(1 - np.mean(errors**2) / spread**2))

    def _regressions(self, response: Floats, counts: Floats, binary: bool) -> list[Floats]:
        design = self._training_design
        fits: list[Floats] = []
        penalty = np.r_[0.01, np.full(design.width - 1, RIDGE if binary else 4 * RIDGE)]
        for weights in np.ascontiguousarray(counts.T):
            if binary:
                fits.append(
                    fit_logistic(design, response, weights, penalty, fits[-1] if fits else None, 1e-3)
                )
            else:
                system = design.newton_system(weights, penalty)
                fits.append(system.solve(design.totals(weights * response)))
        return fits

    def _boost(
        self, response: Floats, margins: Floats, counts: Floats, held_out: np.ndarray, binary: bool
    ) -> tuple[xgboost.Booster, int]:
        """One booster serves all the folds, as outputs in which the fold's own rows have no gradient."""
        # A squared error has four times the curvature of a log likelihood, or more.
        curvature = 1.0 if binary else 0.25
        booster = xgboost.Booster(_TREES, [self._data])
        tested = np.broadcast_to(response[:, None], margins.shape)[held_out]
        current, best_loss, best = margins, np.inf, 0
        for trees in range(MAX_TREES + 1):
            linear = current[held_out]
            loss = np.sum(np.logaddexp(0, linear) - tested * linear if binary else (tested - linear) ** 2)
            if loss < best_loss * (1 - 1e-4):
                best_loss, best = loss, trees
            if trees - best >= PATIENCE or trees == MAX_TREES:
                break
            fitted = expit(current) if binary else current
            slopes = fitted * (1 - fitted) if binary else 1.0
            gradient = (fitted - response[:, None]) * counts * curvature
            booster.boost(self._data, trees, grad=gradient, hess=slopes * counts * curvature)
            current = margins + booster.predict(self._data, output_margin=True, validate_features=False)
        return booster, best
