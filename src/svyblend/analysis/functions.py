"""The estimate and covariance of a user's own function of the data and the weights."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from svyblend.analysis.engine import BOTH, Engine
from svyblend.errors import InputError, Problem, suggest
from svyblend.methods.arrays import Floats, Ints


class Replicated(NamedTuple):
    """What `Result.replicate` gives, in the form of the function's value: a number, an array or a series.

    Example:
        >>> estimate, covariance = result.replicate(lambda data, weights: weights @ data["age"])
    """

    estimate: Any
    covariance: Any

    @property
    def se(self) -> Any:
        """The standard errors, in the form of the estimate."""
        errors = np.sqrt(np.diagonal(self.covariance) if np.ndim(self.covariance) else self.covariance)
        return pd.Series(errors, self.estimate.index) if isinstance(self.estimate, pd.Series) else errors


def replicated(
    engine: Engine,
    function: Callable[[pd.DataFrame, pd.Series], Any],
    data: pd.DataFrame,
    places: Ints,
    sample: str,
) -> Replicated:
    """`places` has each row of `data`'s place in `respondents`."""
    known = [BOTH, *(each.role for each in engine.samples)]
    if sample not in known:
        raise InputError(
            Problem("sample-unknown", f"There is no sample {sample!r}.", suggest(str(sample), known))
        )
    rows = engine.rows(sample)
    used = (places >= rows.start) & (places < rows.stop)
    data, places, values = data[used], places[used] - rows.start, []

    def statistic(block: Floats) -> Floats:
        for column in block.T:
            # The data's own column changes too, or a function that reads it would show no variance.
            weighted = data.assign(weight=column[places])
            values.append(function(weighted, weighted["weight"]))
        return np.column_stack([_numbers(value, values[0]) for value in values[-block.shape[1] :]])

    found = engine.replicate(statistic, sample)
    estimate, covariance = found[:, 0], engine.inference.covariance(found)
    if labels := _labels(values[0]):
        index = pd.Index(labels)
        return Replicated(pd.Series(estimate, index), pd.DataFrame(covariance, index, index))
    return (
        Replicated(estimate, covariance)
        if np.ndim(values[0])
        else Replicated(estimate.item(), covariance.item())
    )


def refuse_one_sample_columns(
    function: Callable[[pd.DataFrame, pd.Series], Any], data: pd.DataFrame, questions: Sequence[str]
) -> None:
    """The blend's weights misstate a question that one sample lacks. A function that reads one fails without it."""
    asked = data[list(questions)].notna().groupby(data["source"]).any()
    for sample in asked.index if len(asked) == 2 else ():
        if own := asked.columns[asked.loc[sample] & ~asked.all()].tolist():
            try:
                function(data.drop(columns=own), data["weight"])
            except (KeyError, AttributeError, NameError):
                function(data, data["weight"])  # A slip of its own is raised as it is.
                message = f"The function reads a column that only the {sample} sample has."
                hint = f'Pass sample="{sample}" for that sample\'s own weights, or sample="both" for the blend\'s.'
                raise InputError(Problem("sample-unclear", message, hint)) from None


def _labels(value: Any) -> list:
    return list(value.keys()) if isinstance(value, pd.Series | dict) else []


def _numbers(value: Any, first: Any) -> Floats:
    """Labelled values follow the full sample's labels, since a replicate may sort them otherwise."""
    try:
        if (labels := _labels(first)) and _labels(value) != labels:
            value = pd.Series(value).reindex(labels)
        numbers = np.asarray(pd.Series(value) if labels else value, np.float64).ravel()
        if value is not None and len(numbers) == (len(labels) or np.size(first)):
            return numbers
    except (TypeError, ValueError):
        pass
    message = "The function must give the same number of numbers under every column of weights."
    raise InputError(Problem("function-invalid", message, "Return a number, an array, a series or a dict."))
