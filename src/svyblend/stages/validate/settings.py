"""The parts of a study that say where the data are and what they mean."""

from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveFloat

from svyblend.settings import Names, Settings


class Ordinal(Settings):
    ordinal: list[str | int | float] = Field(min_length=2)
    """The levels, from lowest to highest."""


Declaration = Literal["nominal", "numeric"] | Ordinal


class SampleColumns(Settings):
    id: str = "id"
    """The column that identifies a respondent within this file."""


class ProbabilityColumns(SampleColumns):
    weight: str
    """The column of base weights."""
    strata: str | None = None
    """The column of strata."""
    psu: str | None = None
    """The column of primary sampling units, nested in the strata."""
    replicate_weights: Names = []
    """The file's own replicate weights: their columns, or a pattern such as `"repwt*"`."""


class NonprobabilityColumns(SampleColumns):
    vendor: str | None = None
    """The column that names each row's vendor. `auto` then weights and judges each vendor apart."""


class SampleFile(Settings):
    file: Path | None = None
    """The data file, relative to the study file. Not needed when Python passes a frame."""


class ProbabilitySection(ProbabilityColumns, SampleFile):
    pass


class NonprobabilitySection(NonprobabilityColumns, SampleFile):
    pass


class TargetSettings(Settings):
    targets: Path | dict[str, dict[str, float]] | None = None
    """A file with the columns variable, level and total (or share), or a table of tables. Join the names
    and the levels of a crossed margin with a colon: `sex:age_group`, `Female:18-34`."""
    population: PositiveFloat | None = None
    """The population's size, for targets given as shares. The default is the sum of the base weights."""
    missing: Literal["error", "keep-share"] = "error"
    """For probability rows that lack a raking variable. With `keep-share` they keep their share of the
    weight, and the targets' shares are met among the rest."""


class ValidateSettings(Settings):
    """File names are left out, so that the same data under a new name are not validated again."""

    probability: ProbabilityColumns
    nonprobability: NonprobabilityColumns
    covariates: dict[str, Declaration]
    outcomes: dict[str, Declaration]
    groups: list[str]
    targets: TargetSettings
    """`targets.targets` is None for a file, which comes as the table `raw_targets`."""
