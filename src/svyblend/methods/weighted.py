"""Summaries of weighted data."""

import numpy as np

from svyblend.methods.arrays import Floats


def per_copy(weights: Floats, factors: Floats) -> Floats:
    """A row with factor f counts as f rows that share its weight."""
    return weights / np.maximum(factors, 1e-300)


def effective_size(weights: Floats, factors: Floats | None = None) -> float:
    """Kish's effective size, (Σw)² / Σw²."""
    squares = weights @ (weights if factors is None else per_copy(weights, factors))
    return float(weights.sum() ** 2 / squares) if squares > 0 else 0.0


def design_effect(weights: Floats) -> float:
    """Kish's n Σw² / (Σw)², or 1 if all the weights are 0."""
    return len(weights) / (effective_size(weights) or len(weights))


def quantiles_of_copies(ordered: Floats, copies: Floats, shares: Floats) -> Floats:
    """R's default quantiles of sorted values, each present `copies` times."""
    ends = np.cumsum(copies)
    places = max(ends[-1] - 1, 0) * shares
    below = np.floor(places)
    last = np.searchsorted(ends, ends[-1])
    low, high = (
        ordered[np.minimum(np.searchsorted(ends, k, side="right"), last)] for k in (below, below + 1)
    )
    return low + (places - below) * (high - low)


def quantiles_of_weights(ordered: Floats, weights: Floats, shares: Floats) -> Floats:
    """The least of the sorted values at or below which each share of the weight lies."""
    ends = np.cumsum(weights)
    places = np.searchsorted(ends, np.maximum(shares * (1 - 1e-12), 1e-300) * ends[-1])
    return ordered[np.minimum(places, len(ordered) - 1)]
