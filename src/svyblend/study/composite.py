"""The settings of `[composite]`, one class for each kind."""

from typing import Literal

from pydantic import Field

from svyblend.core.settings import Names
from svyblend.study.stages import Limits


class EffectiveSizeSettings(Limits):
    kind: Literal["effective-size"] = "effective-size"
    probability_share: float | None = Field(None, ge=0, le=1)
    """Lambda, in place of the ratio of effective sizes."""
    calibrate: bool = False
    """Rake the blend to the margins. A cap or a floor implies it."""


class AdaptiveSettings(Limits):
    kind: Literal["adaptive"] = "adaptive"
    groups: Names | None = None
    """The covariates within whose levels the opt-in sample is judged and given its share. The default is the
    first eight, with the raking variables first."""


class SmallAreaSettings(Limits):
    kind: Literal["small-area"] = "small-area"
    domains: Names = []
    """The covariates whose crossing gives the domains. The default takes covariates in order while
    there are at most 48 domains, averaging 8 probability cases or more."""
    outcomes: Names = []
    """The key outcomes. The default is all that both samples have."""
    max_tilt: float = Field(100.0, gt=1, le=1e6)
    """The most that one outcome may favour one answer's opt-in weights over another's within a domain. An
    EBLUP that needs more is approached and flagged."""
