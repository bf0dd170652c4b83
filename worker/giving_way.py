"""Sort a long batch in short runs, so that an urgent upload need not wait for its end."""

import time
from collections.abc import Callable, Sequence

from postsort.shared.transport.payloads import Scan
from postsort.worker.sorter import Sorted, Sorter

_RUN_SECONDS = 0.04
"""Too low, and small images lose the speed of being read together; too high, and uploads wait."""
_MOST_GROWTH = 8


def sort_giving_way(sorter: Sorter, scans: Sequence[Scan], give_way: Callable[[], None]) -> Sorted:
    """As `Sorter.sort`, with a call of `give_way` after each run."""
    result = Sorted()
    done, length = 0, 1
    while done < len(scans):
        start = time.monotonic()
        run = sorter.sort(scans[done : done + length])
        seconds = max(time.monotonic() - start, _RUN_SECONDS / _MOST_GROWTH)
        result.extend(run)
        done += length
        length = max(1, round(length * _RUN_SECONDS / seconds))
        give_way()
    return result
