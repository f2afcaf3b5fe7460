"""What every propensity learner has in common."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from svyblend.methods.arrays import Floats, Kind

Grid = Mapping[str, Sequence[Any]]
Setting = dict[str, Any]


class Learner(ClassifierMixin, BaseEstimator):
    """A two-class scikit-learn classifier on nominal, ordinal, numeric and missing covariates.

    Levels are codes from 0, NaN is missing, and `kinds` gives each column's kind (all numeric when None).
    A subclass writes `_fit` and `_propensities`. Sample weights count as copies of a row.
    """

    kinds: Sequence[Kind] | None

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        covariates, labels = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan")
        check_classification_targets(labels)
        weights = np.ones(len(labels)) if sample_weight is None else np.array(sample_weight, np.float64)
        if weights.shape != labels.shape:
            raise ValueError("sample_weight needs one number a row.")
        if not weights.any():
            raise ValueError("Every sample weight is zero.")
        if not (kept := weights > 0).all():
            covariates, labels, weights = covariates[kept], labels[kept], weights[kept]
        self.classes_, member = np.unique(labels, return_inverse=True)
        if len(self.classes_) != 2:
            raise ValueError(f"Only binary classification is supported; got {len(self.classes_)} class(es).")
        self.kinds_: tuple[Kind, ...] = tuple(self.kinds or ("numeric",) * covariates.shape[1])
        self._fit(covariates, member.astype(np.float64), weights)
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        covariates = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=False)
        propensities = self._propensities(covariates)
        return np.column_stack([1 - propensities, propensities])

    def predict(self, X: ArrayLike) -> np.ndarray:
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def candidates(
        self, covariates: Floats, member: Floats, weights: Floats, grid: Grid
    ) -> Iterator[tuple[Setting, Floats]]:
        """Each setting of the grid with its fitted propensities, equal to those of a fit with that setting.

        A learner whose one fit serves many settings overrides this.
        """
        for values in product(*grid.values()):
            setting = dict(zip(grid, values, strict=True))
            fitted = clone(self).set_params(**setting).fit(covariates, member, weights)
            yield setting, fitted.predict_proba(covariates)[:, 1]

    def parameters(self, names: Sequence[str]) -> list[tuple[str, float]]:
        """The fitted model as (term, value) rows, given the covariates' names."""
        raise NotImplementedError

    def _fit(self, covariates: Floats, member: Floats, weights: Floats) -> None:
        raise NotImplementedError

    def _propensities(self, covariates: Floats) -> Floats:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.classifier_tags.multi_class = False
        return tags
