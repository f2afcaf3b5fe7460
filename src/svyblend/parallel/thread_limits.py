"""Holding the numerical libraries to one thread."""

import sys
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Literal

from threadpoolctl import ThreadpoolController


def one_thread(kind: Literal["blas", "openmp"]) -> AbstractContextManager:
    """BLAS has one limit for the process; OpenMP has one for each thread."""
    return _libraries(len(sys.modules)).limit(limits=1, user_api=kind)


def serial_algebra() -> AbstractContextManager:
    """BLAS rounds differently on different numbers of threads, so stages hold it to one."""
    import scipy.linalg  # noqa: F401  (its own BLAS must be loaded to be found)

    return one_thread("blas")


@lru_cache(maxsize=1)
def _libraries(_modules_imported: int) -> ThreadpoolController:
    """Finding them takes milliseconds, and only an import can add one."""
    return ThreadpoolController()
