"""Kernel weights from a dense matrix, worked on in place."""

from pathlib import Path

import numpy as np

from benchmarks.sides.reading import BANDWIDTH
from benchmarks.sides.timer import Job

VERSION = np.__version__


def dense_weights(donors: np.ndarray, scores: np.ndarray, raked: np.ndarray, shape: str) -> np.ndarray:
    unit = BANDWIDTH * (3 if shape == "triangular" else np.sqrt(2))
    matrix = np.subtract.outer(donors / unit, scores / unit)
    if shape == "triangular":
        np.subtract(1, np.abs(matrix, out=matrix), out=matrix)
        np.maximum(matrix, 0, out=matrix)
    else:
        np.negative(np.square(matrix, out=matrix), out=matrix)
        np.exp(matrix, out=matrix)
    divisors = matrix @ np.ones(len(scores))
    shares = np.divide(raked, divisors, out=np.zeros(len(raked)), where=divisors > 0)
    return shares @ matrix + raked[divisors == 0].sum() / len(scores)


def kernel(folder: Path, shape: str) -> Job:
    donors, scores, raked = np.load(folder / "scores.npy")
    return lambda: dense_weights(donors, scores, raked, shape), np.asarray
