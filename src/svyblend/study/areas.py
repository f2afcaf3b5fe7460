"""The settings of the area model."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from svyblend.core.settings import Names, Settings
from svyblend.study.data import Numbers, Reading


def _crossed(names: list[str]) -> list[str]:
    return list(dict.fromkeys(part.strip() for name in names for part in name.split(":")))


class AreaColumns(Numbers):
    by: Annotated[Names, AfterValidator(_crossed)] = Field(min_length=1)
    """The variable that names the areas. Several variables are crossed: `["state", "age_group"]`."""
    variables: Names | None = None
    """What to poststratify by within the areas. The default is each covariate and raking variable that the
    reference has."""
    population: Literal["reference", "weights"] = "reference"
    """Where the areas' people are counted. `weights`, or a study without `[reference]`, uses the weighted file."""


class AreaSection(AreaColumns, Reading):
    outcomes: Names = []
    """The outcomes to estimate. The default is all."""
    predictors: Path | None = None
    """A file with a row for each area: its name in a column named as in `by`, and what is known of it, such as a
    past vote."""

    @model_validator(mode="after")
    def _reads_a_file(self) -> Self:
        if self.predictors is None:
            self.refuse_unused(["sheet", "encoding", "decimal"], "without a predictors file")
        return self


class AreaModelSettings(Settings):
    by: list[str]
    outcomes: list[str]
    confidence: float
