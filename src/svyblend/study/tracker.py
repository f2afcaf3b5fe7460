"""The settings of `[tracker]`."""

import datetime
from pathlib import Path
from typing import Self

from pydantic import PositiveInt, model_validator

from svyblend.core.settings import Names, Settings


class Break(Settings):
    wave: PositiveInt | None = None
    """The number of the first wave after the break, counting from 1."""
    date: datetime.date | None = None
    """Or the day of the break. Waves dated before it are not learned from."""
    vendors: Names = []
    """The vendors whose bias broke. The default is all."""
    questions: Names = []
    """The questions whose bias broke, as when one is reworded. The default is all."""
    reason: str = ""
    """For the reports."""

    @model_validator(mode="after")
    def _has_one_time(self) -> Self:
        if (self.wave is None) == (self.date is None):
            raise ValueError("A break needs a wave or a date, such as wave = 7, and not both.")
        return self


class SealedWave(Settings):
    release: str
    """The release's name."""
    seal: str
    """Its seal."""


class LearningSettings(Settings):
    date: datetime.date | None = None
    """The day of this wave's fieldwork. The default is the run's date if a sample's file has `{date}` in its
    name. Waves without dates count as a month apart, in the order of their release."""
    breaks: list[Break] = []
    """Known breaks in bias, each a table such as `{ wave = 7, vendors = "Alder", reason = "New sources" }`."""


class TrackerSettings(LearningSettings):
    releases: Path | None = None
    """The folder of the study's releases. The default is `releases` beside the study."""
    history: list[SealedWave] | None = None
    """The releases to learn from, oldest first. A run fills this in from the study's chain."""
