"""How the reader's inner loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "fastmath": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


def kernel(function: Function) -> Function:
    """Compile a function of plain loops at its first call, and keep the result on disk.

    Kernels fill arrays that their callers allocate and use no array expressions: either would
    multiply the time that the first run after installing spends compiling. So they can do without
    Numba's counting of references. Its switch is private, but makes fields 8% faster. The cache
    notices changes to a kernel's own file only, so kernels that call each other stay in one file.
    """
    return cast(Function, numba.njit(**_OPTIONS)(function))
