"""The validate stage's settings, with the sections that decide who is weighted."""

from svyblend.study.areas import AreaColumns
from svyblend.study.data import ValidateSettings
from svyblend.study.nonresponse import NonresponseSection
from svyblend.study.screen import ScreenRule


class AdmissionSettings(ValidateSettings):
    screen: dict[str, ScreenRule] = {}
    nonresponse: NonresponseSection | None = None
    areas: AreaColumns | None = None
    unscreened: bool = False
    """Whether the study's rules have been left out, so that `[prepare]` may hold variables that only they use."""
