"""The statistician's thresholds, and their verdict on a table of measures."""

from math import isnan
from typing import Literal, Self

import pandas as pd
from pydantic import Field, NonNegativeFloat, model_validator

from svyblend.core.settings import Settings
from svyblend.core.tables import definition

MEASURE_TABLES = (
    "quality",
    "estimate_quality",
    "screening_quality",
    "response_quality",
    "data_quality",
    "area_quality",
)
Status = Literal["passed", "warning", "waived", "failed"]


class Threshold(Settings):
    warn: NonNegativeFloat | Literal[False]
    """A value above this gives a warning; `false` turns it off."""
    stop: NonNegativeFloat | Literal[False]
    """A value above this stops the run; `false` turns it off."""
    waiver: str | None = Field(None, min_length=1)
    """A reason to go on past the stopping level. It is recorded in the run and its release."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.warn is not False and self.stop is not False and self.warn > self.stop:
            # Someone who lowers only the stopping level has no use for a warning above it.
            if "warn" in self.model_fields_set:
                raise ValueError("warn must not be above stop.")
            object.__setattr__(self, "warn", self.stop)
        return self

    def status(self, value: float) -> Status:
        """A measure that could not be computed fails, for nothing is then known of what it guards."""
        if isnan(value) or (self.stop is not False and value > self.stop):
            return "waived" if self.waiver else "failed"
        return "warning" if self.warn is not False and value > self.warn else "passed"


class DesignEffect(Threshold):
    warn: NonNegativeFloat | Literal[False] = 5.0
    stop: NonNegativeFloat | Literal[False] = 50.0


class ExtremeWeight(Threshold):
    warn: NonNegativeFloat | Literal[False] = 0.03
    stop: NonNegativeFloat | Literal[False] = 0.5


class Balance(Threshold):
    warn: NonNegativeFloat | Literal[False] = 0.1
    stop: NonNegativeFloat | Literal[False] = 1.0


class UncoveredShare(Threshold):
    warn: NonNegativeFloat | Literal[False] = 0.1
    stop: NonNegativeFloat | Literal[False] = 0.6


class MissingShare(Threshold):
    warn: NonNegativeFloat | Literal[False] = 0.3
    stop: NonNegativeFloat | Literal[False] = 0.95


class Departure(Threshold):
    warn: NonNegativeFloat | Literal[False] = 2.576
    stop: NonNegativeFloat | Literal[False] = False


class ExcludedShare(Threshold):
    warn: NonNegativeFloat | Literal[False] = 0.25
    stop: NonNegativeFloat | Literal[False] = 0.9


class NonresponseFactor(Threshold):
    warn: NonNegativeFloat | Literal[False] = 5.0
    stop: NonNegativeFloat | Literal[False] = False


class Copies(Threshold):
    warn: NonNegativeFloat | Literal[False] = 0.05
    stop: NonNegativeFloat | Literal[False] = False


class MostCopied(Threshold):
    warn: NonNegativeFloat | Literal[False] = 0.005
    stop: NonNegativeFloat | Literal[False] = 0.05


class LargeBaseWeight(Threshold):
    warn: NonNegativeFloat | Literal[False] = 4.0
    stop: NonNegativeFloat | Literal[False] = 10.0


class SmallBaseWeight(Threshold):
    warn: NonNegativeFloat | Literal[False] = 8.0
    stop: NonNegativeFloat | Literal[False] = False


class AreaError(Threshold):
    warn: NonNegativeFloat | Literal[False] = 0.9
    stop: NonNegativeFloat | Literal[False] = False


class CheckSettings(Settings):
    """Each threshold is a table such as `design_effect = { warn = 3, stop = 10 }`."""

    design_effect: DesignEffect = DesignEffect()
    """Kish's design effect of the delivered weights within each sample, over that of its base weights."""
    extreme_weight: ExtremeWeight = ExtremeWeight()
    """The share of the population that the heaviest respondent stands for."""
    balance: Balance = Balance()
    """The largest standardised difference from the raked probability sample, over the covariates."""
    uncovered_share: UncoveredShare = UncoveredShare()
    """The share of the population with no opt-in respondent near it."""
    missing_share: MissingShare = MissingShare()
    """The largest share of a sample that lacks a covariate."""
    copies: Copies = Copies()
    """The share of the rows that repeat another row's answers, more often than chance would."""
    most_copied: MostCopied = MostCopied()
    """The share of a sample that is copies of one respondent, if there are five or more."""
    large_base_weight: LargeBaseWeight = LargeBaseWeight()
    """How many times the few largest base weights exceed the next one."""
    small_base_weight: SmallBaseWeight = SmallBaseWeight()
    """How many times the few smallest base weights fall short of the next one."""
    excluded_share: ExcludedShare = ExcludedShare()
    """The share of a sample, or of a vendor's rows, that screening excludes."""
    nonresponse_factor: NonresponseFactor = NonresponseFactor()
    """The largest factor for eligibility and nonresponse together, over the median one."""
    departure: Departure = Departure()
    """How far the blend is from the probability sample, as a z score adjusted for the number of outcomes."""
    area_error: AreaError = AreaError()
    """The area model's cross-validated squared error, over that of the direct estimates."""


ADVICE = {
    "area_error": "The model does hardly better than the direct estimates. Publish those, or add predictors.",
    "design_effect": "Set a cap, or merge small levels.",
    "extreme_weight": "Set a cap, or look at the heaviest respondent with `svyblend trace`.",
    "balance": "Try the method auto, or see the table balance.",
    "uncovered_share": "The opt-in sample lacks part of the population; see the table coverage.",
    "missing_share": "Check the variable's coding, or drop it.",
    "copies": "The table copies has their ids. Remove them, or exclude them by a [screen] rule with near_copies.",
    "most_copied": "The table copies has the ids. Remove them, or exclude them by a [screen] rule with near_copies.",
    "large_base_weight": "The table outlying_weights has the ids. Look for a slipped decimal mark or a code.",
    "small_base_weight": "The table outlying_weights has the ids. Look for a slipped decimal mark or a code.",
    "excluded_share": "Check the rules under [screen] against this file's coding; see the table screening.",
    "nonresponse_factor": "Set pool_below or propensity_classes under [nonresponse], or use fewer variables.",
    "departure": "The opt-in sample is biased in a way that the covariates do not explain. "
    "Use the method auto; if you do, look for a tight cap or wild values.",
}


def _verdict(table: str, measure: str, subject: str, value: float, limit: Threshold) -> dict:
    """One row of the table `checks`."""
    status, message = limit.status(value), f"{measure} ({subject}) is {value:.3g}"
    if isnan(value):
        message = f"{measure} ({subject}) could not be computed. "
    elif status != "passed":
        level = limit.warn if status == "warning" else limit.stop
        message += f", above the {'warning' if status == 'warning' else 'stopping'} level of {level:g}. "
    if status != "passed":
        message += f"Waived: {limit.waiver}" if status == "waived" else ADVICE[measure]
    known = definition(table)
    return {
        "stage": known.stage if known else None,
        "table": table,
        "check": measure,
        "kind": "threshold",
        "subject": subject,
        "status": status,
        "value": value,
        "warn": float("nan") if limit.warn is False else float(limit.warn),
        "stop": float("nan") if limit.stop is False else float(limit.stop),
        "message": message,
    }


def judge(table: str, measures: pd.DataFrame, settings: CheckSettings) -> list[dict]:
    rows = zip(*(measures[name].tolist() for name in ("measure", "subject", "value")), strict=True)
    return [
        _verdict(table, measure, subject, value, getattr(settings, measure))
        for measure, subject, value in rows
    ]
