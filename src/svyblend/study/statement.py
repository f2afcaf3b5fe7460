"""What is told to others: the methods statement's facts, and how small a group may be. No weight changes."""

from datetime import date

from pydantic import Field, PositiveInt

from svyblend.core.settings import Settings


class SampleDisclosure(Settings):
    recruitment: str | None = None
    """The frame or supplier, how people were chosen or invited, quotas, incentives, and who is left out."""
    mode: str | None = None
    """How the answers were collected, and in which languages."""
    field_dates: str | tuple[date, date] | None = None
    """When they were collected: text, or the first and last day, as in `[2027-03-01, 2027-03-21]`."""


class ProbabilityDisclosure(SampleDisclosure):
    response_rate: str | None = None
    """The rate with its definition, such as `"31% (AAPOR RR3)"`."""


class DisclosureSettings(Settings):
    min_respondents: PositiveInt = 5
    """Outputs meant for others withhold figures that rest on fewer people, those that would give them away by
    subtraction, and answers that fewer gave and that no label or study names. 1 withholds nothing."""
    sponsor: str | None = None
    """Who paid for the survey."""
    conducted_by: str | None = None
    """Who carried it out."""
    population: str | None = None
    """Whom the estimates describe."""
    questionnaire: str | None = None
    """Where the questions' exact wording can be found."""
    target_source: str | None = None
    """Where the raking targets come from."""
    data_quality: str | None = None
    """How the data were checked before weighting: attention checks, screening for bots, coding."""
    probability: ProbabilityDisclosure = Field(default_factory=ProbabilityDisclosure)
    """How the probability sample was collected."""
    nonprobability: SampleDisclosure = Field(default_factory=SampleDisclosure)
    """How the opt-in sample was collected."""
