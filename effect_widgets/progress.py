"""Progress reporting and cancellation. A monitor cancels work by raising from its callback, between batches."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from time import perf_counter
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tqdm import tqdm

PROGRESS_BAR_DELAY_SECONDS = 1.5


@dataclass(frozen=True)
class ProgressMonitor:
    """The observer of some work."""

    report_progress: Callable[[float, float], None]
    """Called before each batch with the completed fraction and an estimate of the remaining seconds."""
    target_batch_seconds: float = 1.0
    """The interval at which the observer expects to be called."""
    work_fraction: float = 1.0
    """The current subtask's fraction of the whole work."""


_current_monitor: ContextVar[ProgressMonitor | None] = ContextVar("progress_monitor", default=None)


class _DelayedProgressBar:
    """A tqdm bar that appears only if the work turns out to be long."""

    def __init__(self, description: str) -> None:
        self._description = description
        self._start_time = perf_counter()
        self._bar: tqdm | None = None

    def report_progress(self, completed_fraction: float, remaining_seconds: float) -> None:
        if self._bar is None:
            elapsed_seconds = perf_counter() - self._start_time
            if completed_fraction > 0:  # The caller's estimate covers only predictions, which may be the smaller part.
                remaining_seconds = max(remaining_seconds, elapsed_seconds * (1 / completed_fraction - 1))
            is_delay_over = elapsed_seconds > PROGRESS_BAR_DELAY_SECONDS
            if not (is_delay_over and remaining_seconds > PROGRESS_BAR_DELAY_SECONDS / 2):
                return
            from tqdm import tqdm

            bar_format = "{l_bar}{bar}| {remaining} left"
            self._bar = tqdm(
                total=1.0, initial=completed_fraction, desc=self._description, leave=False, bar_format=bar_format
            )
        self._bar.update(max(completed_fraction - self._bar.n, 0))

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


@contextmanager
def use_monitor(monitor: ProgressMonitor) -> Iterator[ProgressMonitor]:
    """Make ``monitor`` the current one inside the block."""
    token = _current_monitor.set(monitor)
    try:
        yield monitor
    finally:
        _current_monitor.reset(token)


@contextmanager
def ensure_monitor(description: str = "Predicting") -> Iterator[ProgressMonitor]:
    """Yield the current monitor, or else one that shows a progress bar labeled ``description``."""
    if monitor := _current_monitor.get():
        yield monitor
        return
    with closing(_DelayedProgressBar(description)) as bar, use_monitor(ProgressMonitor(bar.report_progress)) as monitor:
        yield monitor


def raise_if_cancelled() -> None:
    """Let the current monitor cancel work that makes no predictions."""
    if monitor := _current_monitor.get():
        monitor.report_progress(0.0, 0.0)


@contextmanager
def track_subtask(start_fraction: float, work_fraction: float) -> Iterator[None]:
    """Report the block as the ``work_fraction`` of the current task that begins at ``start_fraction``."""
    with ensure_monitor() as parent:

        def report_progress(completed_fraction: float, remaining_seconds: float) -> None:
            overall_fraction = start_fraction + completed_fraction * work_fraction
            remaining_fraction = max((1 - completed_fraction) * work_fraction, 1e-12)
            parent.report_progress(overall_fraction, remaining_seconds * (1 - overall_fraction) / remaining_fraction)

        subtask_fraction = parent.work_fraction * work_fraction
        with use_monitor(replace(parent, report_progress=report_progress, work_fraction=subtask_fraction)):
            yield


def map_with_progress[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Map ``function`` over ``items``, reporting each as an equal subtask."""
    results = []
    with ensure_monitor():
        for index, item in enumerate(items):
            with track_subtask(index / len(items), 1 / len(items)):
                raise_if_cancelled()
                results.append(function(item))
    return results
