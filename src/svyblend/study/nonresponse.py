"""`[nonresponse]`: what became of everyone drawn, and how the respondents stand in for the rest."""

from typing import Self

from pydantic import Field, PositiveInt, model_validator

from svyblend.core.settings import Names, Settings
from svyblend.study.data import Declaration, Missing


class Dispositions(Settings):
    """Each outcome lists its codes, labels or ranges. One that is spelt as the key itself needs no listing."""

    disposition: str
    """The column of the probability file that says what became of each case drawn."""
    aapor_codes: bool = False
    """Whether it holds AAPOR's final codes: 1.1 complete, 1.2 partial, 2.1 refusal, 2.2 noncontact, 2.3 other,
    3 unknown, 4 ineligible. The lists below go before them."""
    complete: Missing = []
    """Complete interviews."""
    partial: Missing = []
    """Partial interviews, which are weighted as respondents."""
    refusal: Missing = []
    """Eligible cases that refused or broke off."""
    noncontact: Missing = []
    """Eligible cases that were never reached."""
    other: Missing = []
    """Eligible cases that were reached but could not take part."""
    nonrespondent: Missing = []
    """Eligible cases with no interview, where the reason is not recorded."""
    unknown: Missing = []
    """Cases of unknown eligibility. `""` stands for an empty cell."""
    ineligible: Missing = []
    """Cases outside the population."""


class ResponseAdjustment(Settings):
    classes: Names = []
    """Variables known for everyone drawn, whose combinations are the weighting classes. With neither this
    nor `model`, all cases form one class."""
    model: dict[str, Declaration] | Names = Field(default_factory=list)
    """In place of classes, the variables of a logistic response model: `{ region = "nominal", age = "numeric" }`.
    In a plain list, each has its kind from `[covariates]`, or is nominal."""
    propensity_classes: int | None = Field(None, ge=2, le=100)
    """Form this many classes by quantiles of the model's propensities, in place of inverting them."""
    weighted_model: bool = True
    """Whether the model is fitted with the weights so far."""
    eligibility_classes: Names | None = None
    """Classes for unknown eligibility, if fewer variables are known for such cases; `[]` is one class. The
    default is `classes` or `model`."""
    pool_below: PositiveInt | None = None
    """Pool a class that has fewer respondents than this with the one that is nearest in response rate, among
    those that share the most leading variables with it."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.classes and self.model:
            raise ValueError("Give classes or a model, not both.")
        if not self.model:
            self.refuse_unused(["propensity_classes", "weighted_model"], "without a model")
        if not (self.classes or self.eligibility_classes):
            self.refuse_unused(["pool_below"], "without classes")
        return self

    @property
    def variables(self) -> list[str]:
        return list(dict.fromkeys([*self.classes, *self.model, *(self.eligibility_classes or ())]))


class NonresponseSection(ResponseAdjustment, Dispositions):
    """With this section, the probability file holds everyone who was drawn."""
