"""The parts of a study that say where the data are and what they mean."""

import codecs
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, field_validator, model_validator

from svyblend.core.settings import Names, Settings, as_list
from svyblend.study.inputs import are_distinct, label_files
from svyblend.study.questions import QuestionSettings

TARGET_COLUMNS = {
    "variable": ("variable", "margin"),
    "level": ("level", "category"),
    "total": ("total", "target", "count", "population"),
    "share": ("share", "percent", "percentage", "proportion"),
}
Value = str | bool | int | float


class Ordinal(Settings):
    ordinal: list[Value] = Field(min_length=2)
    """The levels, from lowest to highest."""


Declaration = Literal["nominal", "numeric", "ordinal"] | Ordinal


class Range(Settings):
    min: float | None = None
    """The lowest code of the range; leave it out for no lower end."""
    max: float | None = None
    """The highest code of the range; leave it out for no upper end."""

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if (self.min, self.max) == (None, None) or self.ends()[0] > self.ends()[1]:
            raise ValueError("A range needs min, max or both, with min not above max.")
        return self

    def ends(self) -> tuple[float, float]:
        return -float("inf") if self.min is None else self.min, float("inf") if self.max is None else self.max


Missing = Annotated[list[Value | Range], BeforeValidator(as_list)]


class Coding(Settings):
    column: str | None = None
    """The column to make this variable from, if not the one of its own name. That column's missing codes
    hold here too."""
    missing: Missing | None = None
    """Codes, labels or ranges that mean no answer: `[99, "Refused", { min = -9, max = -1 }]`."""
    recode: dict[str, Annotated[list[Value], BeforeValidator(as_list)]] = {}
    """Each new level with the codes or labels that it takes in: `{ Other = ["Asian", "Mixed"] }`. The rest
    stay as they are; `""` stands for an empty cell. Targets for merged levels are added up."""


class Preparation(Coding):
    bands: dict[str, float] = {}
    """Each band's name with its lowest value: `{ "18-34" = 18, "35-64" = 35, "65+" = 65 }`."""
    impute: bool = False
    """Give each row that lacks this variable the value of a random row of its own sample, drawn from the seed.
    Only the weighting uses it: outcomes and groups stay as answered."""
    impute_within: Names = []
    """Draw each donor among the rows that agree on these variables, or among all rows if none does."""
    probability: Coding = Coding()
    """`column`, `missing` and `recode` for the probability file alone. Its recodes come first."""
    nonprobability: Coding = Coding()
    """The same for the nonprobability file."""
    reference: Coding = Coding()
    """The same for the reference."""
    by_file: dict[str, Coding] = {}
    """The same for one of a sample's several files, by its name: `[prepare.sex.by_file.birch]`."""

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if not self.impute:
            self.refuse_unused(["impute_within"], "without impute = true")
        if len(set(self.bands.values())) < len(self.bands):
            raise ValueError("Two bands start at the same value.")
        return self


class Numbers(Settings):
    decimal: Literal[".", ","] | None = None
    """The file's decimal mark. Needed only when nothing in the file shows how to read `1.234`."""


class Reading(Settings):
    sheet: str | None = None
    """The sheet of an Excel file. The default is the one that has the study's columns."""
    encoding: str | None = None
    """The file's encoding, such as `"cp1250"`. Not needed for UTF-8, UTF-16 or Windows-1252."""

    @field_validator("encoding")
    @classmethod
    def _known(cls, encoding: str | None) -> str | None:
        try:
            codecs.lookup(encoding or "utf-8")
        except LookupError:
            raise ValueError(f'There is no encoding {encoding!r}. Use a name such as "cp1250".') from None
        return encoding


class FileColumns(Numbers, Reading):
    id: str | None = None
    """This file's id column, if not the sample's."""
    rename: dict[str, str] = {}
    """Renames for this file alone."""
    missing: Missing = []
    """Missing codes for this file alone, beside the sample's."""


class SampleColumns(Numbers):
    id: str = "id"
    """The column that identifies a respondent within this file. If there is none called `id`, the rows are
    numbered."""
    rename: dict[str, str] = {}
    """The file's name for a column, with the study's: `{ Q1 = "sex" }`. All other keys use the new name."""
    missing: Missing = []
    """Codes, labels or ranges that mean no answer in every variable of this file."""
    by_file: dict[str, FileColumns] = {}
    """Keys for one of the sample's several files, by its name: `[nonprobability.by_file.birch]`."""
    numbering: Literal["shared", "by-file"] | None = None
    """Whether an id, stratum or PSU means the same in all of the sample's files. By default only different
    vendors' files may repeat an id. Ids that are numbered by file become `alder:17`."""


class ProbabilityColumns(SampleColumns):
    weight: str
    """The column of base weights."""
    bad_weights: Literal["error", "drop"] = "error"
    """For rows whose base weight is empty, zero or negative. `drop` leaves them out of the sample."""
    strata: str | None = None
    """The column of strata."""
    psu: str | None = None
    """The column of primary sampling units, nested in the strata."""
    replicate_weights: Names = []
    """The file's own replicate weights: their columns, or a pattern such as `"repwt*"`."""
    replicate_factors: bool = False
    """Whether those columns hold factors near 1, which multiply the weight."""


class NonprobabilityColumns(SampleColumns):
    vendor: str | None = None
    """The column that names each row's vendor. `auto` then weights and judges each vendor apart."""


class SampleFile(Reading):
    file: Path | dict[str, Path] | list[Path] | None = None
    """The data file, relative to the study file. Not needed when Python passes a frame. Several files are a
    list, or a table that names them: `{ Alder = "a.csv", Birch = "b.sav" }`."""

    @field_validator("file")
    @classmethod
    def _labelled(cls, file: Any) -> Any:
        """A list becomes a table, since the files' names must outlast changes to their paths."""
        if isinstance(file, list):
            file = label_files(file)
        if isinstance(file, dict) and not (file and are_distinct(list(file))):
            raise ValueError("Give one file or more, each with a different name.")
        return file


class ProbabilitySection(ProbabilityColumns, SampleFile):
    pass


class NonprobabilitySection(NonprobabilityColumns, SampleFile):
    pass


class ReferenceColumns(Numbers):
    weight: str | None = None
    """The column of weights, or of a cell's count. Without it each row is one person."""
    where: str | None = Field(None, min_length=1)
    """A condition that the population's rows meet, such as `"age >= 18"`."""
    rename: dict[str, str] = {}
    """The file's name for a column, with the study's: `{ AGEP = "age" }`."""
    missing: Missing = []
    """Codes, labels or ranges that mean no answer in every variable of this file."""
    sampled: bool | None = None
    """Whether the rows are a sample, whose error adds to the standard errors. The default is true for microdata
    and false for a table of counts. Set it false for a census or a register."""
    strata: str | None = None
    """The column of strata, if the reference is a survey."""
    psu: str | None = None
    """The column of primary sampling units, nested in the strata."""
    replicate_weights: Names = []
    """The reference's own replicate weights, in place of strata and PSUs: their columns, or a pattern."""
    replicate_factors: bool = False
    """Whether those columns hold factors near 1, which multiply the weight."""
    replicate_scale: PositiveFloat | None = None
    """What multiplies each of those replicates' squared deviations: 4/80 = 0.05 for the American Community Survey."""

    @model_validator(mode="after")
    def _one_design(self) -> Self:
        if self.sampled is False:
            self.refuse_unused(["strata", "psu", "replicate_weights"], "with sampled = false")
        if self.replicate_weights:
            self.refuse_unused(["strata", "psu"], "beside replicate_weights")
        if bool(self.replicate_weights) != bool(self.replicate_scale):
            raise ValueError("replicate_weights and replicate_scale go together.")
        return self


class ReferenceSection(ReferenceColumns, Reading):
    file: Path | None = None
    """Microdata or cell counts for the population. Not needed when Python passes a frame."""


class TargetSettings(Numbers):
    targets: Path | dict[str, dict[str, float | dict[str, float]]] | None = None
    """A file with the columns variable, level and total (or share), or a table of tables. Join the names
    and the levels of a crossed margin with a colon: `sex:age_group`, `Female:18-34`."""
    margins: Names = []
    """Margins whose targets are computed from `[reference]`, such as `["region", "sex:age_group"]`."""
    within: str | None = None
    """A variable, such as the country, within whose levels each margin, cap and floor holds. The targets file
    then has a column of that name, or `targets` has a table for each level."""
    population: PositiveFloat | None = None
    """The population's size, for targets given as shares. The default is the reference's total, or else the
    sum of the base weights."""
    missing: Literal["error", "keep-share"] = "error"
    """For rows of the raked sample that lack a raking variable. With `keep-share` they keep their share of the
    weight, and the targets' shares are met among the rest."""
    pool_below: PositiveInt | None = None
    """Pool a margin's level that has fewer rows in the raked sample than this: with its smaller neighbour if the
    variable is ordered, else with the smallest other level."""


class ValidateSettings(Settings):
    """File names are left out, so that the same data under a new name are not validated again."""

    probability: ProbabilityColumns | None
    nonprobability: NonprobabilityColumns | None
    reference: ReferenceColumns | None = None
    covariates: dict[str, Declaration]
    outcomes: dict[str, Declaration]
    prepare: dict[str, Preparation] = {}
    groups: list[str]
    questions: QuestionSettings = QuestionSettings()
    targets: TargetSettings
    """`targets.targets` is None for a file, which comes as the table `raw_targets`."""
