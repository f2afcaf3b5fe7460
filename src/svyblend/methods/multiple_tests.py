"""Which of a family of tests are significant, allowing for their number."""

import numpy as np
from numpy.typing import ArrayLike


def rejected(p_values: ArrayLike, level: float = 0.05, correction: str = "holm") -> np.ndarray:
    """The last axis holds a family, with NaN for no test.

    Holm (1979) rejects the kth smallest of m while (m − k + 1) p < level. Bonferroni needs m p < level.
    """
    chances = np.asarray(p_values, float)
    tests = np.count_nonzero(~np.isnan(chances), axis=-1, keepdims=True)
    if correction != "holm":
        return chances * (tests if correction == "bonferroni" else 1) < level
    order = np.argsort(chances)
    passes = np.take_along_axis(chances, order, -1) * (tests - np.arange(chances.shape[-1])) < level
    return np.take_along_axis(np.logical_and.accumulate(passes, axis=-1), np.argsort(order), -1)
