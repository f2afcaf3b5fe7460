"""The settings of client tables. They change no weight."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from svyblend.core.settings import Names, Settings, as_list
from svyblend.study.data import Value

Answers = Annotated[list[Value], BeforeValidator(as_list)]
_OF_A_SCALE = ("order", "missing", "top", "bottom", "scores", "mean", "median")


class TableSettings(Settings):
    column: str | None = None
    """The column, if the table does not bear its name."""
    grid: Names = []
    """Columns, or patterns such as `"trust_*"`, that share one scale. Each gets a table, after a summary of each
    net and of the means."""
    set: Names = []
    """The tick boxes of a question that takes several answers, as columns or patterns."""
    selected: Answers = []
    """The answers that mean ticked. The default is Yes, Selected, 1 and the like, or a column's only answer."""
    mentions: Names = []
    """Columns that each hold one of a respondent's several answers."""
    wording: str | None = None
    """The question as it was asked. The default is the file's label."""
    where: str | None = None
    """A condition that limits this table's base, such as `"voted == 'Yes'"`."""
    base: str | None = None
    """That base in words, such as `"Voters"`."""
    order: Answers = []
    """The answers from the scale's low end. Any others follow, off the scale."""
    missing: Answers = []
    """Answers to leave out of the base."""
    nets: dict[str, Answers] = {}
    """Each net with its answers, or a set's columns: `{ Agree = ["Agree", "Strongly agree"] }`. Nets may overlap."""
    top: PositiveInt | None = None
    """Add a net of so many answers at the scale's high end."""
    bottom: PositiveInt | None = None
    """The same at its low end."""
    scores: dict[str, float] = {}
    """Each answer's number, for the mean and the median. The default is its code, or its place on the scale."""
    mean: bool | None = None
    """Add the mean. The default is true for a number, and for a scale with `scores`."""
    median: bool | None = None
    """Add the median. The default is true for a number."""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if len(kinds := [key for key in ("column", "grid", "set", "mentions") if getattr(self, key)]) > 1:
            raise ValueError(f"A table cannot have both {kinds[0]} and {kinds[1]}.")
        if not self.set:
            self.refuse_unused(["selected"], "without set")
        if self.set or self.mentions:
            self.refuse_unused(
                _OF_A_SCALE[2 * bool(self.mentions) :], "in a question that takes several answers"
            )
        return self


class BannerGroups(Settings):
    title: str
    """Stands above the columns."""
    columns: dict[str, str] = Field(min_length=1)
    """Each column's label with its condition: `{ "Under 35" = "age < 35" }`. Columns may overlap."""


class BookSettings(Settings):
    title: str | None = None
    """The default is the study's name."""
    banner: Annotated[list[str | BannerGroups], BeforeValidator(as_list)] | None = None
    """The columns: variables, nested ones such as `"sex:age_group"`, and tables with `title` and `columns`. The
    default is `[estimates] by`, or else the covariates and margins that have up to 8 levels."""
    include: Names | None = None
    """The tables in their order: columns, patterns such as `"q1*"`, and names under `questions`. The default is
    every column that is a question."""
    exclude: Names = []
    """Columns or patterns to leave out."""
    where: str | None = None
    """A condition that limits every table's base."""
    base: str | None = None
    """That base in words."""
    questions: dict[str, TableSettings] = {}
    """How to lay out a table, as in `[tables.questions.q5]`."""
    correction: Literal["holm", "bonferroni", "none"] = "holm"
    """For the column tests, over the pairs in one row under one heading. Their level follows
    `[estimates] confidence`."""
    decimals: int = Field(0, ge=0, le=4)
    """Of the percentages shown. The workbook keeps every digit."""
