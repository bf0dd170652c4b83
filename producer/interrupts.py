"""Turn Ctrl-C and SIGTERM into a KeyboardInterrupt that cannot get lost."""

import _thread
import signal
import sys
import time
from types import FrameType

_MOMENT = 0.02


def stop_on_signals() -> None:
    # A shell starts background jobs with SIGINT ignored; both signals must always stop us cleanly.
    signal.signal(signal.SIGINT, _interrupt)
    signal.signal(signal.SIGTERM, _interrupt)
    sys.unraisablehook = _on_dropped_error


def _interrupt(number: int, frame: FrameType | None) -> None:
    if frame and frame.f_code is _on_dropped_error.__code__:
        _thread.start_new_thread(_signal_again, (_thread.get_ident(),))
    else:
        raise KeyboardInterrupt


def _on_dropped_error(dropped: sys.UnraisableHookArgs) -> None:
    """Python drops what is raised in a finaliser or a callback, and a signal may land in one.

    It drops what is raised here too, so no Python function is called from here.
    """
    if dropped.exc_type is KeyboardInterrupt:
        _thread.start_new_thread(_signal_again, (_thread.get_ident(),))
    else:
        sys.__unraisablehook__(dropped)


def _signal_again(thread: int) -> None:
    time.sleep(_MOMENT)
    signal.pthread_kill(thread, signal.SIGINT)
