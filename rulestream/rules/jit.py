"""How kernels are compiled. Importing this loads numba, so code that only reads results must not."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

wide = cast(Callable[[Any], int], np.int64)
"""A kernel is compiled again for each constant and each width of integer that it is passed, unless they are widened."""

natural = cast(Callable[[Any], int], np.uint64)
"""An index that is never negative. Saying so spares a hot loop the test for counting from the end."""


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. The GIL is released, so Kafka's heartbeats and the metrics go on."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def borrowing_kernel(function: Function) -> Function:
    """A kernel that neither allocates nor returns arrays, and so need not count references to those it is lent."""
    return cast(
        Function, numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False, forceinline=True)(function)
    )
