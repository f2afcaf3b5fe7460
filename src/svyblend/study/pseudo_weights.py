"""The settings of `[pseudo_weights]`, one class for each kind."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, model_validator
from pydantic.json_schema import SkipJsonSchema

from svyblend.core.settings import Names, Settings, as_list
from svyblend.errors import suggest
from svyblend.study.models import MODELS, ModelName


class MatchingSettings(Settings):
    kind: Literal["matching"] = "matching"
    ties: Literal["draw", "share"] = "draw"
    """Draw one of the equally near donors from the seed and the ids, or share among them all."""
    classes: Names = []
    """Covariates on which a donor must agree exactly."""
    variable_weights: dict[str, PositiveFloat] = {}
    """Covariates' weights in the Gower distance; 1 where not given."""


class ModelSettings(Settings):
    model: ModelName = "main"
    """The propensity model."""
    grid: dict[str, Annotated[list[int | float | str], BeforeValidator(as_list), Field(min_length=1)]] = {}
    """Values to try for the model's parameters, in place of the paper's."""
    weighted_fit: bool = False
    """Whether the fit weights the probability sample by its raked weights."""
    refit: bool = False
    """Whether each replicate fits `mob`, `crf`, `gbm` or `mboost` again, which is slow. Otherwise it moves the
    full sample's propensities by one logistic step. The other models are always fitted again."""
    classifier: SkipJsonSchema[Any] = Field(None, exclude=True)
    """From Python: any scikit-learn classifier, in place of `model`. `grid` then names its parameters."""

    @model_validator(mode="after")
    def _grid_fits_model(self) -> Self:
        if self.classifier is not None:
            if not hasattr(self.classifier, "predict_proba") or not hasattr(self.classifier, "get_params"):
                raise ValueError("classifier must be a scikit-learn classifier with predict_proba.")
            known = list(self.classifier.get_params())
        else:
            known = list(MODELS[self.model].parameters)
        for key, values in self.grid.items():
            if key not in known:
                raise ValueError(f"The model has no parameter {key!r}. {suggest(key, known)}")
            if self.classifier is None:
                MODELS[self.model].check(key, values)
        return self


class KernelShape(Settings):
    kernel: Literal["triangular", "gaussian"] = "triangular"
    """The kernel's shape."""
    bandwidth: PositiveFloat | None = None
    """In place of Silverman's rule on the opt-in sample's scores."""
    scale: Literal["probability", "logit"] = "probability"
    """The scale on which scores are compared."""


class KernelSettings(KernelShape, ModelSettings):
    kind: Literal["kernel"] = "kernel"


class CalibratedKernelSettings(KernelShape):
    kind: Literal["calibrated-kernel"] = "calibrated-kernel"


class InverseOddsSettings(ModelSettings):
    kind: Literal["inverse-odds"] = "inverse-odds"


class InverseProbabilitySettings(ModelSettings):
    kind: Literal["inverse-probability"] = "inverse-probability"
    folds: int = Field(5, ge=2, le=20)
    """The folds of the cross-validation that chooses the model."""


class SubclassSettings(ModelSettings):
    kind: Literal["subclasses"] = "subclasses"
    classes: int = Field(5, ge=2, le=1000)
    """How many propensity classes, cut at the quantiles of both samples' scores."""
