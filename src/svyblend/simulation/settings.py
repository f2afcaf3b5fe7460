"""The sections of a design file."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeFloat, NonNegativeInt, model_validator

from svyblend.core.settings import Names, Settings
from svyblend.readers.limits import MAX_ROWS
from svyblend.simulation.formula import checked
from svyblend.study.data import Declaration, Missing
from svyblend.study.stages import MAX_REPLICATES, Share

MAX_TRIALS, MAX_WAVES = 100_000, 200

Formula = Annotated[
    str,
    BeforeValidator(lambda given: str(given) if type(given) in (int, float) else given),
    AfterValidator(checked),
]
Trials = Annotated[int, Field(ge=2, le=MAX_TRIALS)]
Replicates = Annotated[int, Field(ge=0, le=MAX_REPLICATES)]
Size = Annotated[int, Field(ge=2, le=MAX_ROWS)]


class SimulationSection(Settings):
    name: str = Field("simulation", min_length=1)
    """The report's title. The default is the file's name."""
    about: str = ""
    """A sentence or two for the report."""
    seed: NonNegativeInt = 0
    """Every random draw follows from it, those that make the population too."""
    trials: Trials = 500
    """How many pairs of samples to draw in each setting."""
    replicates: Replicates = 0
    """Bootstrap replicates in each trial. With 0 there are no standard errors and no real coverage."""
    outcomes_in: Literal["both", "probability", "nonprobability", "in-turn"] = "both"
    """Which samples the methods find the outcomes in. With `in-turn`, each trial takes one outcome out of the
    probability sample, and scores that one alone."""


class PopulationSection(Settings):
    file: Path | None = None
    """A data file with one row a person, relative to the design file."""
    sheet: str | None = None
    """As for a sample's file in a study; so are the three below."""
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    missing: Missing = []
    built_in: Literal["kern"] | None = None
    """The synthetic population of Kern, Li and Wang, in place of a file."""
    size: Size = 100_000
    """The rows of a built-in population."""
    complete: Names = []
    """Drop the rows that lack any of these."""
    keep: Formula | None = None
    """Keep only the rows for which this holds."""
    recode: dict[str, dict[str, str]] = {}
    """For each column, old levels and their new names."""
    gaps: str | None = Field(None, min_length=1)
    """The name of a level for the gaps in nominal covariates, groups and raking variables."""
    derive: dict[str, Formula] = {}
    """New columns, each from those before it."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.built_in and self.file:
            raise ValueError("A built-in population takes no file.")
        if self.built_in:
            self.refuse_unused(["sheet", "encoding", "decimal", "missing"], "for a built-in population")
        else:
            self.refuse_unused(["size"], "for a population from a file")
        return self


class Selection(Settings):
    selection: Formula | None = None
    """Rows are drawn in proportion to this."""
    coefficients: dict[str, float | dict[str, float]] = {}
    """The same as a table: in proportion to the exponential of the sum of these terms."""


class ProbabilityDesign(Selection):
    size: Size | None = None
    """How many respondents. With `psu`, leave it out to take whole PSUs."""
    scheme: Literal["exact", "successive"] = "exact"
    """`successive` draws one by one, as Kern et al. do; its weights are right for small fractions only."""
    strata: str | None = None
    """The column of strata. The sample is allocated in proportion, with at least two units in each."""
    clusters: Size | None = None
    """How many clusters to draw, each with the same chance within its stratum."""
    psu: str | None = None
    """The column that names the clusters, nested in the strata."""
    alike: Formula | None = None
    """In place of `psu`: form clusters of `size / clusters` rows that are neighbours on this score."""
    rake: Names = []
    """Rake to the population's margins on these."""

    @model_validator(mode="after")
    def _is_one_design(self) -> Self:
        if self.clusters is None:
            self.refuse_unused(["psu", "alike"], "without clusters")
        else:
            self.refuse_unused(["selection", "coefficients", "scheme"], "in a clustered design")
            if (self.psu is None) == (self.alike is None):
                raise ValueError("clusters needs either psu or alike.")
            if self.size is not None and self.size < self.clusters:
                raise ValueError("size must be at least clusters.")
        if self.size is None and self.psu is None:
            raise ValueError("size is missing.")
        return self


class MulrowFrame(Settings):
    sort_by: Names = Field(min_length=1)
    """Sort on these; a leading `-` puts the last level or largest value first."""
    p: Share = 0.25
    """The binomial's p: how far down the sorted file the removed rows lie."""
    share: Annotated[float, Field(gt=0, le=0.4)] | None = None
    """Widen the draws until they remove this share of the rows."""


class RandomSlopes(Settings):
    sd: NonNegativeFloat
    """The standard deviation of each yes/no outcome's slope."""
    by: Names = []
    """Each level of these variables adds a slope of its own."""
    by_sd: NonNegativeFloat = 0.0
    """The standard deviation of those."""


class OptInSample(Selection):
    size: Size | None = None
    """How many respondents."""
    remove: Formula | None = None
    """Each row's chance to be left off the frame, once for all trials."""
    mulrow: MulrowFrame | None = None
    """Leave rows off the frame as Mulrow et al. do."""
    random_slopes: RandomSlopes | None = None
    """Select on every yes/no outcome too, with log-linear slopes that are drawn once for all trials."""
    careless: Formula | None = None
    """Each respondent's chance to answer every yes/no outcome at random."""


Wave = Annotated[int, Field(ge=1, le=MAX_WAVES)]


class Event(Settings):
    wave: Wave
    """The first wave that it holds in."""
    outcome: str
    """A number's mean moves, or the share of another outcome's last level."""
    size: float
    """How far."""


class Series(Settings):
    waves: Wave
    """How many waves each trial has."""
    scored: list[Wave] = []
    """The waves whose estimates are scored. The default is all."""
    moves: NonNegativeFloat = 0.0
    """Each true value takes a random step a wave. This is its standard deviation for a share of a half."""
    drift: NonNegativeFloat = 0.0
    """The same for each outcome's opt-in bias, in the outcome's standard deviations."""
    returning: Annotated[float, Field(ge=0, le=1)] = 0.0
    """The part of the probability sample that answers again in the next wave."""
    swap: Wave | None = None
    """From this wave on the vendors' random slopes are drawn anew, and no method is told."""
    jump: Event | None = None
    """One outcome's opt-in bias jumps, by `size` standard deviations."""
    rise: Event | None = None
    """One outcome's true value jumps, by `size` in its own units."""
    opt_in_only: list[Wave] = []
    """The waves in which a tracker gets no probability sample."""

    @model_validator(mode="after")
    def _scored_in_order(self) -> Self:
        if self.scored != sorted(set(self.scored)) or max(self.scored, default=0) > self.waves:
            raise ValueError("scored must list some of the waves, in order.")
        return self


class Setting(OptInSample):
    vendors: dict[str, OptInSample] = {}
    """Several opt-in samples, each with its own size, selection and frame."""
    derive: dict[str, Formula] = {}
    """New columns for this setting alone."""
    probability: ProbabilityDesign | None = None
    """Keys that override `[probability]` in this setting."""
    series: Series | None = None
    """The same for `[series]`."""

    @model_validator(mode="after")
    def _has_sizes(self) -> Self:
        if self.vendors:
            self.refuse_unused(OptInSample.model_fields, "beside vendors")
        if any(sample.size is None for sample in self.samples.values()):
            raise ValueError("Each vendor needs a size." if self.vendors else "size is missing.")
        return self

    @property
    def samples(self) -> dict[str, OptInSample]:
        return self.vendors or {"": self}


class Method(Settings):
    method: str | None = None
    """A method of the study file. The default is this table's name."""
    trials: Trials | None = None
    """Run only this many of the trials."""
    replicates: Replicates | None = None
    """In place of `[simulation] replicates`."""
    covariates: dict[str, Declaration] = {}
    """In place of `[covariates]`."""
    by_vendor: bool = True
    """Whether `auto` is told each row's vendor."""
    tracker: bool = False
    """In a series, whether each wave learns from the earlier ones."""
    areas: Literal["both", "probability"] | None = None
    """Estimate the groups with the area model, fitted to these samples and poststratified to the population."""
    rake: dict[str, Any] = {}
    """Keys of the study's section of this name; so are the four below."""
    select: dict[str, Any] = {}
    pseudo_weights: dict[str, Any] = {}
    composite: dict[str, Any] = {}
    variance: dict[str, Any] = {}


class EstimatesSection(Settings):
    by: Names = []
    """Score the estimates for these variables' groups too."""


class Reference(Settings):
    source: str = ""
    """Where the values were published."""
    mse: dict[str, dict[str, float]] = {}
    """For each setting, each method's mean squared error."""
    relative_bias: dict[str, dict[str, float]] = {}
    """The same for the bias over the true value."""
    cv: dict[str, dict[str, float]] = {}
    """The same for the coefficient of variation of the pseudo-weights."""


class Design(Settings):
    """A design file's contents."""

    simulation: SimulationSection = SimulationSection()
    population: PopulationSection = PopulationSection()
    probability: ProbabilityDesign
    """How the probability sample is drawn; at least its size."""
    series: Series | None = None
    """Makes each trial a series of waves."""
    settings: dict[str, Setting] = Field(min_length=1)
    """The ways to draw the opt-in sample, such as `[settings.clean]` with `size = 800`."""
    covariates: dict[str, Declaration] = Field(min_length=1)
    """As in a study file."""
    outcomes: dict[str, Declaration] = Field(min_length=1)
    """As in a study file."""
    undeclared: dict[str, Declaration] = {}
    """Questions that are scored, but are only columns of the samples: the study does not declare them."""
    estimates: EstimatesSection = EstimatesSection()
    methods: dict[str, Method] = Field({"auto": Method()}, min_length=1)
    """The methods to run, such as `auto = {}`."""
    reference: Reference = Reference()

    def probability_of(self, setting: str) -> ProbabilityDesign:
        return self.settings[setting].probability or self.probability

    @property
    def scored(self) -> dict[str, Declaration]:
        return self.outcomes | self.undeclared
