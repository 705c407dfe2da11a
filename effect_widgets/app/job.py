"""A unit of background work that can be cancelled or paused, and that reports its status."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from threading import Event
from typing import TYPE_CHECKING, Literal

from effect_widgets import progress
from effect_widgets.app.caller_context import CallerContext
from effect_widgets.models.fit_detection import list_objects_being_fitted

if TYPE_CHECKING:
    from effect_widgets.app.scheduler import Scheduler

type JobStatus = Literal["working", "paused", "done", "failed"]

STATUS_DELAY_SECONDS = 0.4
"""A job that finishes sooner shows no status."""
STATUS_INTERVAL_SECONDS = 0.2
DEBOUNCE_SECONDS = 0.12
_BATCH_SECONDS = 0.08
"""The target interval between two checks for cancellation."""
_FIT_CHECK_SECONDS = 0.002
"""The minimum interval between two scans of the call stacks."""
_FIT_POLL_SECONDS = 0.05


class JobCancelledError(BaseException):
    """The job was cancelled or paused. Like ``KeyboardInterrupt``, it is not caught by ``except Exception``."""


class ModelBusyError(BaseException):
    """The user's code is training a model. The job waits until that has ended, and then starts again."""


class DeadlineExceededError(BaseException):
    """The work inside ``Job.track_progress`` is forecast to exceed its time limit."""


class Job:
    """One call of ``target``, which receives this job and polls it for cancellation."""

    def __init__(self, target: Callable[["Job"], None], scheduler: "Scheduler", time_budget: float | None) -> None:
        self.target = target
        self.time_budget = time_budget
        """The seconds after which the job pauses, provided that it has drawn once."""
        self.is_inline = scheduler.is_inline
        self.clock = scheduler.clock
        self.caller_context = CallerContext()
        self.first_draw_event = Event()
        """Set once the job has drawn its first plot or has finished."""
        self.skip_debounce_event = Event()
        """Set once no further input from the user is to be awaited."""
        self.is_cancelled = False
        self.is_paused = False
        self.is_finished = False
        self.overlaps_cell = False
        """Whether a later notebook cell is running, which may train the model, and does not wait for this job."""
        self.has_failed_during_cell = False
        self._scheduler = scheduler
        self._cancellation_event = Event()
        self._next_fit_check_time = -inf
        self._start_time = self.clock.get_time()
        self._completed_fraction = 0.0
        self._next_report_time = self._start_time + STATUS_DELAY_SECONDS
        # During one long call of the model the worker cannot report, so a timer shows the first status.
        if self.is_inline:
            self._timer = None
        else:
            self._timer = self.clock.create_timer(STATUS_DELAY_SECONDS, self.report_progress)

    def start_status_timer(self) -> None:
        if self._timer:
            self._timer.start()

    def run_target(self) -> None:
        """Call ``target``. Start it again after any training of a model that interrupts it."""
        while True:
            try:
                self._run_target_once()
            except ModelBusyError:
                self._wait_for_training()
            else:
                return

    def _run_target_once(self) -> None:
        self._raise_if_fitting()
        try:
            self.target(self)
        except Exception:
            self.record_failure()
            raise

    def record_failure(self) -> None:
        """Note that a call has raised. Raise ``ModelBusyError`` instead if a fit explains it."""
        self._raise_if_fitting()
        self.has_failed_during_cell |= self.overlaps_cell

    def _is_any_model_fitting(self) -> bool:
        handles = self._scheduler.model_handles
        fitted_objects = list_objects_being_fitted() if handles else []
        return bool(fitted_objects) and any(handle.detect_fit(fitted_objects) for handle in handles)

    def _raise_if_fitting(self) -> None:
        self._next_fit_check_time = self.clock.get_time() + _FIT_CHECK_SECONDS
        if self._is_any_model_fitting():
            raise ModelBusyError

    def _wait_for_training(self) -> None:
        """Block until no fit is running and any later cell has ended, since a loop may fit the model again."""
        while self._is_any_model_fitting() or self.overlaps_cell:
            if self.is_cancelled or self.is_paused:
                raise JobCancelledError
            self._completed_fraction = 0.0
            self.report_progress()
            self.clock.wait_for_event(self._cancellation_event, _FIT_POLL_SECONDS)
        for handle in self._scheduler.model_handles:
            handle.reset_noise_estimate()
        self._start_time = self.clock.get_time()  # The wait does not count towards the time budget.

    def request_cancellation(self) -> None:
        """Make the next ``raise_if_cancelled`` raise, and suppress any further status."""
        self.is_cancelled = True
        self._cancellation_event.set()
        self.skip_debounce_event.set()
        if self._timer:
            self._timer.cancel()

    def mark_finished(self, status: JobStatus, error: BaseException | None = None) -> None:
        """Report the final ``status``, unless the job was cancelled."""
        if self._timer:
            self._timer.cancel()
            self._timer.join()
        with self._scheduler.status_lock:
            self.is_finished = True
            if not self.is_cancelled:
                self._scheduler.report_status(status, float(status == "done"), error)

    def report_progress(self) -> None:
        """Report that the job is working or paused, unless it was cancelled or has finished."""
        with self._scheduler.status_lock:
            if not self.is_cancelled and not self.is_finished:
                self._scheduler.report_status("paused" if self.is_paused else "working", self._completed_fraction)

    def refresh_status(self) -> None:
        """Report a displayed status again after a draw, since it may say that the plot is stale."""
        if self._scheduler.status in ("working", "paused"):
            self.report_progress()

    def raise_if_cancelled(self, completed_fraction: float = 0.0) -> None:
        """Raise ``JobCancelledError`` if the job is cancelled, paused or over budget. Otherwise report progress.

        Raise ``ModelBusyError`` if another thread is fitting one of the models.
        """
        now = self.clock.get_time()
        is_over_budget = self.time_budget is not None and now - self._start_time > self.time_budget
        if is_over_budget and self.first_draw_event.is_set():
            self.is_paused = True
        if self.is_cancelled or self.is_paused:
            raise JobCancelledError
        if now > self._next_fit_check_time:
            self._raise_if_fitting()
        if now > self._next_report_time:
            self._next_report_time = now + STATUS_INTERVAL_SECONDS
            self._completed_fraction = completed_fraction
            self.report_progress()

    def wait_for_debounce(self) -> None:
        """Signal the first draw, and then leave the CPU idle in case the user is still dragging."""
        self.first_draw_event.set()
        if not self.is_inline:
            self.clock.wait_for_event(self.skip_debounce_event, DEBOUNCE_SECONDS)
        self.raise_if_cancelled()

    @contextmanager
    def track_progress(self, time_limit: float = inf) -> Iterator[None]:
        """Make the block cancellable. Raise ``DeadlineExceededError`` if its forecast exceeds ``time_limit``."""

        def report_progress(completed_fraction: float, remaining_seconds: float) -> None:
            self.raise_if_cancelled(completed_fraction)
            if remaining_seconds > time_limit:
                raise DeadlineExceededError

        with progress.use_monitor(progress.ProgressMonitor(report_progress, _BATCH_SECONDS)):
            yield
