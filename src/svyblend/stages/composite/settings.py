"""The settings of `[composite]`, one class for each kind."""

from typing import Annotated, Literal

from pydantic import Field

from svyblend.settings import Names
from svyblend.stages.settings import Limits


class EffectiveSizeSettings(Limits):
    kind: Literal["effective-size"] = "effective-size"
    probability_share: float | None = Field(None, ge=0, le=1)
    """Lambda, in place of the ratio of effective sizes."""
    calibrate: bool = False
    """Rake the blend to the margins. A cap or a floor implies it."""


class AdaptiveSettings(Limits):
    kind: Literal["adaptive"] = "adaptive"
    groups: Names | None = None
    """The covariates within whose levels the outcomes get targets too. The default is the raking variables,
    or without any the first five covariates that have levels."""


class SmallAreaSettings(Limits):
    kind: Literal["small-area"] = "small-area"
    domains: Names = []
    """The covariates whose crossing gives the domains."""
    outcomes: Names = []
    """The key outcomes. The default is all that both samples have."""


CompositeSettings = Annotated[
    AdaptiveSettings | EffectiveSizeSettings | SmallAreaSettings, Field(discriminator="kind")
]
