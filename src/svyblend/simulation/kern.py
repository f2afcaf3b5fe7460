"""The synthetic population of Kern, Li and Wang."""

import numpy as np
from scipy.special import expit

# The scores of the four classes of X1 to X4 in scenario F.
_CLASS_SCORES = ((0, -0.8, -0.5, 0.5), (0, 0.2, 2, 0.5), (0, 3, 1, 0.5), (0, -1, 2, 0.5))


def kern_population(size: int, generator: np.random.Generator) -> dict[str, np.ndarray]:
    """X1 to X10, the outcome Y, and the selection score of each scenario as `score_A` to `score_G`."""
    x1, x2, x3, x4, v5, v6, x7, v8, v9, x10 = generator.standard_normal((10, size))
    x5 = 1.171 * (0.16 * x1 + 0.84 * v5)
    x6 = 1.353 * (0.67 * x2 + 0.33 * v6)
    x8 = 1.177 * (0.18 * x3 + 0.82 * v8)
    x9 = 1.317 * (0.67 * x4 + 0.33 * v9)
    y = generator.random(size) < expit(-2.5 + x1 + x2 + x3 + x4 + 0.71 * x8 - 0.19 * x9 + 0.26 * x10)
    e1, e2, e3, e4 = generator.standard_normal((4, size))

    linear = x1 + x2 + 1.5 * x3 + 1.5 * x4 - 0.8 * x5 - 0.5 * x6 + 0.7 * x7
    squares = x2**2 + 1.5 * x4**2 + 0.7 * x7**2
    pairs = 0.5 * x1 * x3 + 0.7 * x2 * x4 + 0.75 * x4 * x5 - 0.4 * x5 * x6
    more_pairs = (
        0.75 * x3 * x5 + 1.05 * x4 * x6 - 0.4 * x5 * x7 + 0.5 * x1 * x6 + 0.7 * x2 * x3 + 0.75 * x3 * x4
    )
    higher = 0.9 * x3**2 * x5**2 + 0.6 * x1 * x2 * x3 + 0.6 * x4 * x5 * x7
    classes = np.digitize([x1, x2, x3, x4], [-1, 0, 1])
    noisy = (
        (x1 + e1 / 10 + x8 / 10) + (x2 + e2 + x9 / 10) + 1.5 * (x3 + e3 + x10 / 10) + 1.5 * (x4 + e4 + y / 2)
    )
    return {
        **{f"X{k}": x for k, x in enumerate((x1, x2, x3, x4, x5, x6, x7, x8, x9, x10), start=1)},
        "Y": y,
        "score_A": linear,
        "score_B": linear + squares,
        "score_C": linear + pairs + more_pairs,
        "score_D": linear + squares + pairs + more_pairs,
        "score_E": linear + squares + pairs + higher,
        "score_F": np.take_along_axis(np.array(_CLASS_SCORES), classes, axis=1).sum(axis=0),
        "score_G": noisy,
    }
