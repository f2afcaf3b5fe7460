"""The array types that the methods share, and the compiler settings for their loops."""

from typing import Any, Literal

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[Any]
Flags = NDArray[np.bool_]
Kind = Literal["nominal", "ordinal", "numeric"]

# Cached so that a second process does not compile again; without the GIL so that replicates share threads.
compiled = numba.njit(cache=True, nogil=True, error_model="numpy")
inlined = numba.njit(inline="always", error_model="numpy")


@compiled
def start_compiler() -> None:
    """A process's first compiled call sets Numba up, which is slow enough to be worth doing early."""
