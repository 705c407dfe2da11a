"""The scheduler's source of time. Tests replace it with one that they advance themselves."""

from collections.abc import Callable
from threading import Event, Timer
from time import perf_counter
from typing import Protocol


class CancellableTimer(Protocol):
    """The part of ``threading.Timer`` that the scheduler uses."""

    def start(self) -> None: ...

    def cancel(self) -> None: ...

    def join(self) -> None: ...


class Clock:
    """Real time."""

    def get_time(self) -> float:
        """Return monotonic seconds since an arbitrary origin."""
        return perf_counter()

    def create_timer(self, delay_seconds: float, callback: Callable[[], None]) -> CancellableTimer:
        """Return a timer that calls ``callback`` ``delay_seconds`` after it is started."""
        return Timer(delay_seconds, callback)

    def wait_for_event(self, event: Event, timeout_seconds: float) -> None:
        """Block until ``event`` is set or ``timeout_seconds`` have passed."""
        event.wait(timeout_seconds)
