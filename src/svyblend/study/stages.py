"""The settings of the rake, select, replicates and estimate stages."""

from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from svyblend.core.settings import Names, Settings

Share = Annotated[float, Field(gt=0, lt=1)]
MAX_REPLICATES = 5000
Scheme = Literal["brr", "fay", "jk1", "jk2", "jkn", "successive-differences", "bootstrap"]
SCHEMES = ", ".join(f'"{name}"' for name in get_args(Scheme))


class Limits(Settings):
    cap: float | None = Field(None, ge=1)
    """The greatest weight, as a multiple of the mean weight."""
    floor: float | None = Field(None, gt=0, le=1)
    """The least weight, as a multiple of the mean weight."""


class RakeSettings(Limits):
    distance: Literal["raking", "linear", "logit"] = "raking"
    """How the weights move. `linear` stops at zero; `logit` needs `bounds`."""
    bounds: tuple[Annotated[float, Field(ge=0, lt=1)], Annotated[float, Field(gt=1)]] | None = None
    """The least and greatest ratio of raked to base weight. The base weights must be on the population's scale."""

    @model_validator(mode="after")
    def _logit_is_bounded(self) -> Self:
        if self.distance == "logit" and self.bounds is None:
            raise ValueError('distance = "logit" needs bounds, such as bounds = [0.5, 2].')
        return self


class TrimSettings(Settings):
    design_effect: float | None = Field(None, gt=1)
    """Cap each sample's own weights just enough to bring their design effect, by Kish, down to this. Their
    totals on the margins stay as they are."""


class TrimmingSettings(TrimSettings):
    design_effect: float
    floor: float | None


class SelectSettings(Settings):
    max_variables: PositiveInt | None = None
    """Keep this many covariates, ranked by XGBoost. The preset is 20 for `matching`, 40 for `auto`, and all
    for the other methods."""
    keep: Names = []
    """Covariates to keep whatever their rank."""

    @model_validator(mode="after")
    def _keeps_from_something(self) -> Self:
        if self.max_variables is None:
            self.refuse_unused(["keep"], "without max_variables")
        return self


class VarianceSettings(Settings):
    replicates: NonNegativeInt = Field(200, le=MAX_REPLICATES)
    """How many bootstrap replicates to draw; 0 gives weights and point estimates only."""
    method: Literal["bootstrap", "jackknife", "supplied"] = "bootstrap"
    """`supplied`, the default when `[probability] replicate_weights` is set, uses the file's own."""
    scheme: Scheme | None = None
    """How supplied replicates were made, which sets their scale. `jk2` has one replicate a stratum."""
    rho: float | None = Field(None, ge=0, lt=1)
    """For the scheme `fay`: Fay's coefficient, the factor of the half that is weighted down."""
    scale: PositiveFloat | list[PositiveFloat] | None = None
    """In place of `scheme`: what multiplies each squared deviation. Beside `scheme`, it stands unchecked."""
    degrees_of_freedom: PositiveInt | None = None
    """For the intervals. The default is PSUs less strata, and no more than the replicates allow."""
    single_psu: Literal["error", "merge", "certainty"] = "error"
    """For a stratum with one PSU: `merge` pools it with the next stratum; `certainty` gives it no variance."""

    @model_validator(mode="after")
    def _fits_method(self) -> Self:
        if self.method != "supplied":
            self.refuse_unused(["scheme", "rho", "scale"], "without supplied replicate weights")
        elif self.scale is None and self.scheme is None and self.replicates:
            raise ValueError(f"Supplied replicate weights need their scheme ({SCHEMES}), or a scale.")
        if self.scheme != "fay":
            self.refuse_unused(["rho"], 'without scheme = "fay"')
        elif self.rho is None and self.scale is None:
            raise ValueError('scheme = "fay" needs rho, such as rho = 0.5.')
        if self.method != "bootstrap" and self.replicates:
            self.refuse_unused(["replicates"], f"by the method {self.method}")
        if self.replicates == 1:
            raise ValueError("One replicate gives no variance; use 0, or 50 or more.")
        return self


class EstimateSettings(Settings):
    by: Names = []
    """Variables whose groups get estimates of their own. An undeclared one is taken as nominal."""
    confidence: Share = 0.95
    """The level of the intervals."""
    quantiles: Annotated[list[Share], AfterValidator(lambda shares: list(dict.fromkeys(shares)))] = [
        0.25,
        0.5,
        0.75,
    ]
    """The quantiles of numeric outcomes."""
    least_effective_size: PositiveFloat = 30.0
    """An estimate that rests on a smaller effective size is flagged as unreliable."""
