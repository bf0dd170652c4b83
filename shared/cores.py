"""How many cores this machine has for us, and how a process keeps from wasting them."""

import gc
import math
import os
from contextlib import suppress
from pathlib import Path


def usable_cores() -> int:
    """The cores that this process may use, within its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        return min(cores or 1, math.ceil(quota / period))
    return cores or 1


def tune_process(threads: bool) -> None:
    """Call it before the slow imports. Without `threads`, libraries compute in one."""
    if not threads:
        # Sorting runs one process a core, and threads on top of that slow it several times over.
        for library in ("OPENBLAS", "OMP", "MKL", "NUMBA"):
            os.environ[f"{library}_NUM_THREADS"] = "1"
        os.environ["OPENCV_FOR_THREADS_NUM"] = os.environ["VECLIB_MAXIMUM_THREADS"] = "1"
    # Imports and batches make many objects and few cycles, so the collector has little to find.
    gc.set_threshold(500_000)
