"""Slow, uninterruptible loading on a separate thread, so that other work continues concurrently."""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Lock, Thread

_SWITCH_INTERVAL_SECONDS = 2e-4
_POLL_INTERVAL_SECONDS = 0.02
_switch_interval_lock = Lock()


@contextmanager
def reduce_switch_interval() -> Iterator[None]:
    """Shorten the interpreter's thread switch interval, for one load at a time.

    Loading is pure Python and holds the GIL. At the default of 5 ms, it would delay every slider and model call.
    """
    with _switch_interval_lock:
        previous_interval = sys.getswitchinterval()
        sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)
        try:
            yield
        finally:
            sys.setswitchinterval(previous_interval)


@contextmanager
def pause_garbage_collection() -> Iterator[None]:
    """Disable the cyclic garbage collector. An import's objects all survive, yet trigger scans of the whole heap."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class BackgroundLoader:
    """A thread that calls ``load`` once.

    It is not a daemon, because a thread that is terminated inside a compiler can crash the process at exit.
    """

    def __init__(self, load: Callable[[], object]) -> None:
        self._load = load
        self._lock = Lock()
        self._thread: Thread | None = None
        self.total_wait_seconds = 0.0

    @property
    def is_finished(self) -> bool:
        return self._thread is not None and not self._thread.is_alive()

    def start_loading(self) -> None:
        with self._lock:
            if self._thread is None:
                thread = Thread(target=self._try_load, name="effect_widgets loader", daemon=False)
                with suppress(RuntimeError):  # Pyodide has no threads. The code that needs the result then loads it.
                    thread.start()
                self._thread = thread

    def _try_load(self) -> None:
        with suppress(Exception):  # The code that needs the result retries, and can report the error.
            self._load()

    def wait_until_loaded(self, should_stop_waiting: Callable[[], object]) -> None:
        """Start loading, and block until it ends or ``should_stop_waiting``, which is polled, is true or raises."""
        self.start_loading()
        while self._thread and self._thread.is_alive() and not should_stop_waiting():
            self._thread.join(_POLL_INTERVAL_SECONDS)
            self.total_wait_seconds += _POLL_INTERVAL_SECONDS
