"""What every propensity learner has in common."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, ClassVar, Self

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
    A subclass writes `_fit` and `_propensities`. If its largest model holds the smaller ones, it names that
    parameter in `nested` and writes `_staged` instead. Sample weights count as copies of a row, so scale
    design weights to average 1.
    """

    kinds: Sequence[Kind] | None
    nested: ClassVar[str] = ""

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
        self.kinds_ = self._kinds_of(covariates)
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

    def refitter(self, covariates: Floats, member: Floats) -> Callable[[Floats], tuple[Self, Floats]]:
        """A function from weights to a fitted copy and all rows' propensities. Threads may share it."""

        def refit(weights: Floats) -> tuple[Self, Floats]:
            fitted = clone(self).fit(covariates, member, weights)
            return fitted, fitted._propensities(covariates)

        return refit

    def candidates(
        self, covariates: Floats, member: Floats, weights: Floats, grid: Grid
    ) -> Iterator[tuple[Setting, Floats]]:
        """Each setting of the grid with its fitted propensities, equal to those of a fit with that setting.

        The `nested` parameter varies fastest, from its smallest model to its largest.
        """
        for shared in self._separate_fits(grid):
            model = clone(self).set_params(**shared)
            if self.nested in grid:
                stops = self._stops(grid)
                model.set_params(**{self.nested: stops[-1]}).fit(covariates, member, weights)
                for stop, propensities in zip(stops, model._staged(covariates, stops), strict=True):
                    yield {**shared, self.nested: stop}, propensities
            else:
                yield shared, model.fit(covariates, member, weights).predict_proba(covariates)[:, 1]

    def _kinds_of(self, covariates: np.ndarray) -> tuple[Kind, ...]:
        return tuple(self.kinds or ("numeric",) * covariates.shape[1])

    def _separate_fits(self, grid: Grid) -> list[Setting]:
        keys = [key for key in grid if key != self.nested]
        return [dict(zip(keys, values, strict=True)) for values in product(*(grid[key] for key in keys))]

    def _stops(self, grid: Grid) -> list[Any]:
        """The values of the `nested` parameter, from the smallest model to the largest."""
        return sorted(set(grid[self.nested]))

    def parameters(self, names: Sequence[str]) -> list[tuple[str, float]]:
        """The fitted model as (term, value) rows, given the covariates' names."""
        raise NotImplementedError

    def _fit(self, covariates: Floats, member: Floats, weights: Floats) -> None:
        raise NotImplementedError

    def _propensities(self, covariates: Floats) -> Floats:
        return next(self._staged(covariates, [getattr(self, self.nested)]))

    def _staged(self, covariates: Floats, stops: Sequence[Any]) -> Iterator[Floats]:
        """The propensities of the fitted model, cut back to each value of the `nested` parameter."""
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.classifier_tags.multi_class = False
        return tags
