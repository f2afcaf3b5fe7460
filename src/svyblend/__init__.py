"""Blend a probability sample with an opt-in sample into one weighted file with honest margins of error."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from svyblend.errors import CheckError, InputError, SvyblendError, ThresholdWarning

if TYPE_CHECKING:
    from svyblend.analysis.functions import Replicated
    from svyblend.analysis.regression import Model
    from svyblend.api import trend, weight
    from svyblend.parallel.workers import Workers
    from svyblend.report.plots import plot
    from svyblend.result import Result
    from svyblend.stored import open
    from svyblend.study.schema import Study
    from svyblend.tabulation.book import Book, Crosstab

__all__ = [
    "Book",
    "CheckError",
    "Crosstab",
    "InputError",
    "Model",
    "Replicated",
    "Result",
    "Study",
    "SvyblendError",
    "ThresholdWarning",
    "Workers",
    "open",
    "plot",
    "trend",
    "weight",
]

# Loaded on first use, so that commands which only read records start quickly.
_HOMES = {
    "Book": "tabulation.book",
    "Crosstab": "tabulation.book",
    "plot": "report.plots",
    "open": "stored",
    "Model": "analysis.regression",
    "Replicated": "analysis.functions",
    "trend": "api",
    "weight": "api",
    "Workers": "parallel.workers",
    "Result": "result",
    "Study": "study.schema",
}


def __dir__() -> list[str]:
    return list(__all__)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'svyblend' has no attribute {name!r}")
    return getattr(import_module(f"svyblend.{_HOMES[name]}"), name)
