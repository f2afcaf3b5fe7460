"""A user's own scikit-learn classifier, as a propensity learner."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from svyblend.errors import InputError, Problem
from svyblend.methods.arrays import Floats, Kind
from svyblend.methods.learners.base import Learner
from svyblend.methods.model_matrix import Encoder, ModelMatrix


class BorrowedLearner(Learner):
    """The classifier sees dummies and standardised numbers, with no gaps. Its unset seeds are set."""

    def __init__(self, classifier: Any, kinds: Sequence[Kind] | None = None, seed: int = 0) -> None:
        self.classifier = classifier
        self.kinds = kinds
        self.seed = seed

    def set_params(self, **parameters: Any) -> Self:
        """A grid names the classifier's own parameters."""
        self.classifier = clone(self.classifier).set_params(**parameters)
        return self

    def _dense(self, covariates: Floats) -> Floats:
        return ModelMatrix.of(self.encoder_.blocks(covariates)).to_sparse().toarray()

    def _fit(self, covariates: Floats, member: Floats, weights: Floats) -> None:
        self.encoder_ = Encoder.fit(covariates, self.kinds_)
        fitted = clone(self.classifier)
        unseeded = [k for k, v in fitted.get_params().items() if k.endswith("random_state") and v is None]
        fitted.set_params(**dict.fromkeys(unseeded, self.seed))
        weighting = {} if np.all(weights == 1) else {_weight_keyword(fitted): weights}
        self.classifier_ = fitted.fit(self._dense(covariates), member.astype(int), **weighting)

    def _propensities(self, covariates: Floats) -> Floats:
        return self.classifier_.predict_proba(self._dense(covariates))[:, 1].astype(np.float64)

    def parameters(self, names: Sequence[str]) -> list[tuple[str, float]]:
        settings = self.classifier_.get_params().items()
        return [(name, float(value)) for name, value in settings if isinstance(value, int | float)]


def _weight_keyword(classifier: Any) -> str:
    if isinstance(classifier, Pipeline):
        name, last = classifier.steps[-1]
        return f"{name}__{_weight_keyword(last)}"
    if has_fit_parameter(classifier, "sample_weight"):
        return "sample_weight"
    raise InputError(
        Problem(
            "classifier-unweighted",
            f"{type(classifier).__name__} takes no sample_weight, which replicates and weighted fits need.",
            "Choose a classifier that does, or set replicates = 0.",
        )
    )
