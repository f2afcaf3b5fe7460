"""A file's own replicate weights, and whether they are replicates of its weight."""

import numpy as np

from svyblend.errors import suggest
from svyblend.methods.arrays import Floats
from svyblend.methods.supplied_replicates import centring_error, judged_rows, off_centre
from svyblend.stages.validate.coding import Source
from svyblend.stages.validate.numeric import read_numbers
from svyblend.stages.validate.sample import RawSample
from svyblend.study.data import ProbabilityColumns, ReferenceColumns

MAX_OVER_HEAVIEST = 50
"""A replicate weight further from zero than this many of the largest full weight is a code or a slip."""
_ZERO_HINT = "Use 0 for a row that it leaves out."

Replicated = ProbabilityColumns | ReferenceColumns


def replicate_weights(sample: RawSample, settings: Replicated, weights: Floats) -> dict[str, Floats]:
    """As weights, even where the file holds factors. A few may be negative, as in the American Community Survey."""
    known = len(sample.findings.problems)
    sources = [
        Source(sample.names[place], sample, place, missing=sample.declared_missing(place))
        for place in _places(sample, settings)
    ]
    columns = [read_numbers(source) for source in sources]
    for source, column in zip(sources, columns, strict=True):
        if empty := np.isnan(column).sum():
            source.problem("bad-weight", "The replicate weight is empty.", _ZERO_HINT, empty)
    if not columns or len(sample.findings.problems) > known:
        return {}
    replicates = [column * weights for column in columns] if settings.replicate_factors else columns
    rows = judged_rows(weights)
    values = np.column_stack([column[rows] for column in columns])
    fault = _misread(values, weights[rows], settings.replicate_factors, sample.source)
    if not fault:
        _refuse_strays(sources, replicates, weights)
    if not fault and len(sample.findings.problems) == known:
        factors = values if settings.replicate_factors else values / weights[rows, None]
        fault = _not_replicates(factors, weights[rows], sample.source)
    if fault:
        sample.findings.problem("not-replicates", *fault, sample.source, sources[0].name)
    return {source.name: column for source, column in zip(sources, replicates, strict=True)}


def _places(sample: RawSample, settings: Replicated) -> list[int]:
    places: list[int] = []
    for pattern in settings.replicate_weights:
        exact = sample.find(pattern)
        found = sample.matching(pattern) if exact is None else [exact]
        places += [
            place for place in found if not (settings.weight and place == sample.find(settings.weight))
        ]
        if not found:
            message, hint = "No column matches this replicate weight.", suggest(pattern, sample.names)
            sample.findings.problem("column-absent", message, hint, sample.source, pattern)
    return list(dict.fromkeys(places))


def _misread(values: Floats, weights: Floats, as_factors: bool, section: str) -> tuple[str, str] | None:
    """Weights that average 1 hide factors from every other test, so the two readings are compared."""
    taken, other = (values, values / weights[:, None])[:: 1 if as_factors else -1]
    if centring_error(taken) < 2 * centring_error(other) + 1e-3 or off_centre(other, weights):
        return None
    if as_factors:
        return (
            "The replicate columns hold weights, not factors.",
            f"Remove replicate_factors from [{section}].",
        )
    return (
        "The replicate columns hold factors near 1, not weights.",
        f"Set replicate_factors = true under [{section}], to multiply them by the weight.",
    )


def _refuse_strays(sources: list[Source], replicates: list[Floats], weights: Floats) -> None:
    """Codes among the weights, and a column that the pattern caught by its name alone."""
    totals = np.array([column.sum() for column in replicates])
    usual = np.median(totals)
    far = np.abs(totals - usual) > max(0.5 * usual, 10 * np.median(np.abs(totals - usual)))
    largest = MAX_OVER_HEAVIEST * max(weights.max(), usual / len(weights))
    for source, column, stray in zip(sources, replicates, far, strict=True):
        if codes := int(np.count_nonzero(np.abs(column) > largest)):
            source.problem("bad-weight", "The replicate weight is too large to be one.", _ZERO_HINT, codes)
        elif stray:
            message = "This column's total is far from those of the other replicate weights."
            hint = "Narrow the pattern in replicate_weights, or list the columns."
            source.sample.findings.problem("not-replicates", message, hint, source.sample.source, source.name)
    if coded := int(np.count_nonzero(sum(column < 0 for column in replicates) > 0.75 * len(replicates))):
        message = "Nearly all of a row's replicate weights are negative, as a code for missing would be."
        sources[0].problem(
            "bad-weight", message, "Give the row its replicate weights, or leave it out.", coded
        )


def _not_replicates(factors: Floats, weights: Floats, section: str) -> tuple[str, str] | None:
    if np.ptp(factors, axis=1).max() < 1e-6:
        return (
            "The replicate columns do not differ from each other, so they give no variance.",
            "Name all the replicate weights, or remove replicate_weights to resample from the strata and PSUs.",
        )
    if off_centre(factors, weights):
        ratio = (weights @ factors).mean() / weights.sum()
        return (
            f"The replicate columns do not vary about the weight. Their totals average {ratio:.3g} times its total.",
            f"Set [{section}] weight to the weight that they replicate, on their scale, and check that the "
            "columns were joined to the right rows.",
        )
    return None
