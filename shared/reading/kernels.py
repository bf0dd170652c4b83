"""How the reader's inner loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a function of plain loops at its first call, and keep the result on disk.

    Kernels fill arrays that their callers allocate and use no array expressions: either would
    multiply the time that the first run after installing spends compiling.
    """
    compile_loops = numba.njit(
        cache=True,
        nogil=True,
        fastmath=True,
        error_model="numpy",
        no_cfunc_wrapper=True,
        _nrt=False,
    )
    return cast(Function, compile_loops(function))
