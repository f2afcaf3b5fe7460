"""`[screen]`: named rules that exclude respondents."""

from typing import Any, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from svyblend.core.settings import Names, Settings

MIN_GRID = 3
_KEYS_OF_KIND = {
    "where": [],
    "speed": ["below", "below_median"],
    "straight_lining": ["min_answers"],
    "repeated": ["keep"],
    "near_copies": ["keep", "columns"],
}


class ScreenRule(Settings):
    """Each rule has one of `where`, `speed`, `straight_lining`, `repeated` and `near_copies`."""

    where: str | None = None
    """Exclude those for whom this condition holds: `"attention != 'Blue' or age < 18"`."""
    speed: str | None = None
    """The column of the time taken, as a number or as `h:mm:ss`."""
    below: PositiveFloat | None = None
    """Exclude times below this, in the column's unit; seconds for `h:mm:ss`."""
    below_median: float | None = Field(None, gt=0, lt=1)
    """Exclude times below this fraction of the median in the respondent's own file and vendor."""
    straight_lining: Names = []
    """A grid's columns, or a pattern such as `"q5_*"`. Exclude those who give one answer to all of them."""
    min_answers: int | None = Field(None, ge=MIN_GRID)
    """The items of the grid that a straight-liner must have answered. The default is all."""
    repeated: Names = []
    """Exclude rows that agree with another of their sample in all these columns, such as an e-mail address."""
    near_copies: float | None = Field(None, ge=0.8, le=1)
    """Exclude rows that share at least this fraction of their answers with another of their sample."""
    columns: Names = []
    """The columns or patterns to compare for near copies. The default is every closed question."""
    keep: Literal["first", "none"] = "first"
    """Of rows that repeat or copy one another, whether the one with the lowest id stays."""
    only: Names = []
    """The samples or files to screen: `"nonprobability"`, `["alder"]`. The default is each sample that has the
    rule's columns."""
    counts_as: Literal["nonrespondent", "ineligible"] = "nonrespondent"
    """What an excluded probability respondent becomes under `[nonresponse]`."""

    @model_validator(mode="before")
    @classmethod
    def _is_a_table(cls, given: Any) -> Any:
        if isinstance(given, str | int | float | list):
            raise ValueError("Each rule is a table with a name of your own, such as [screen.speeders].")
        return given

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(bool(getattr(self, kind)) for kind in _KEYS_OF_KIND) != 1:
            raise ValueError(f"A rule has exactly one of {', '.join(_KEYS_OF_KIND)}.")
        others = {key for keys in _KEYS_OF_KIND.values() for key in keys} - set(_KEYS_OF_KIND[self.kind])
        self.refuse_unused(sorted(others), f"in a rule on {self.kind}")
        if self.speed and (self.below is None) == (self.below_median is None):
            raise ValueError("A rule on speed needs below or below_median, as in below_median = 0.33.")
        return self

    @property
    def kind(self) -> str:
        return next(kind for kind in _KEYS_OF_KIND if getattr(self, kind))

    def describe(self) -> str:
        """Whom it excludes, as it follows "respondents"."""
        if self.where:
            return f"for whom {self.where}"
        if self.speed:
            limit = f"{self.below:g}" if self.below else f"{self.below_median:g} times the median"
            return f"with {self.speed} below {limit}"
        if self.straight_lining:
            return f"who gave one answer throughout {', '.join(self.straight_lining)}"
        if self.repeated:
            return f"who repeat another's {' and '.join(self.repeated)}"
        return f"who share at least {100 * (self.near_copies or 0):g}% of their answers with another"
