"""How the reader's inner loops are compiled."""

import logging
from collections.abc import Callable
from typing import Any, cast

import numba
from numba.core import event

_OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "fastmath": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


class _CompilingNotice(event.Listener):
    """Says once why nothing seems to happen. Kernels that are in the cache do not set it off."""

    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and started.data["dispatcher"].__module__.startswith("postsort."):
            self.given = True
            logging.getLogger("postsort").warning(
                "Compiling the reader for this machine. This takes some seconds, the first time."
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompilingNotice())  # type: ignore[no-untyped-call]


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function of plain loops at its first call, and keep the result on disk.

    Kernels fill arrays that their callers allocate and use no array expressions: either would
    multiply the time that the first run after installing spends compiling. So they can do without
    Numba's counting of references. Its switch is private, but makes fields 8% faster. The cache
    notices changes to a kernel's own file only, so kernels that call each other stay in one file.
    """
    return cast(Function, numba.njit(**_OPTIONS)(function))
