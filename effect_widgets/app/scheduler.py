"""Runs one job at a time on a worker thread. A new job cancels the previous one, and the thread exits when idle."""

import logging
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from threading import Lock, RLock, Thread, current_thread

from effect_widgets.app.caller_context import CallerContext, run_in_contexts
from effect_widgets.app.clock import Clock
from effect_widgets.app.job import Job, JobCancelledError, JobStatus
from effect_widgets.models.fit_detection import FitMonitor

type StatusCallback = Callable[[JobStatus, float, BaseException | None], None]
"""Receives the status, the completed fraction and any error."""

_POLL_SECONDS = 0.05
CLOSE_TIMEOUT_SECONDS = 2.0


def supports_background_updates() -> bool:
    """Return False on Pyodide, which has no threads, and on Colab, which drops the updates that they send."""
    return sys.platform != "emscripten" and "google.colab" not in sys.modules


class Scheduler:
    """Runs the latest job: on a worker thread, or inline on hosts without background updates.

    ``_lock`` guards the fields that refer to jobs and threads. Any thread may hold it, but only to read or set them.
    """

    def __init__(self, on_status: StatusCallback, clock: Clock | None = None) -> None:
        self.clock = clock or Clock()
        self.is_inline = not supports_background_updates()
        self.base_context = CallerContext()
        """Every job's context is applied over this one, since a slider can move after a ``with`` block has exited."""
        self.model_handles: Collection[FitMonitor] = ()
        """The models that the jobs call. A job waits while the user's code is fitting one of them."""
        self.error: BaseException | None = None
        """The error of the latest job, if it failed."""
        self.status: JobStatus = "done"
        self.status_lock = RLock()
        """Held while a status is determined and reported, so that an older one cannot overwrite a newer one."""
        self._on_status = on_status
        self._lock = Lock()
        self._latest_job: Job | None = None
        self._queued_job: Job | None = None
        self._thread: Thread | None = None
        self._exiting_thread: Thread | None = None
        """The last worker thread that found no queued job."""
        self._is_closed = False

    @property
    def is_idle(self) -> bool:
        """Whether no job is running or queued."""
        return self._thread is None

    @property
    def is_on_worker_thread(self) -> bool:
        """Whether the caller is a job that does not run inline."""
        return not self.is_inline and self._thread is current_thread()

    def report_status(
        self, status: JobStatus, completed_fraction: float = 0.0, error: BaseException | None = None
    ) -> None:
        """Store ``status`` and pass it to the callback, whose own errors are logged rather than raised."""
        try:
            with self.status_lock:
                self.status = status
                self.error = error
                self._on_status(status, completed_fraction, error)
        except Exception as callback_error:
            self.error = error or callback_error
            logging.getLogger("effect_widgets").exception("The widget could not show its status.")

    def submit_job(
        self, target: Callable[[Job], None], time_budget: float | None, first_draw_timeout: float = 0.15
    ) -> None:
        """Start a job, and block for up to ``first_draw_timeout`` seconds until its first draw.

        While the Jupyter kernel is blocked, the front end merges a slider's changes, so no backlog builds up.
        """
        job = Job(target, self, time_budget)
        with self._lock:
            if self._is_closed:
                return
            if self._latest_job:
                self._latest_job.request_cancellation()
            job.start_status_timer()
            self._latest_job = job
            self._queued_job = job
            was_idle = self._thread is None
            if was_idle:
                if self.is_inline:
                    self._thread = current_thread()
                else:
                    self._thread = self._start_worker()
        if was_idle and self.is_inline:
            self._run_queued_jobs()
        elif self._thread is not current_thread():
            with self._pause_on_interrupt():
                self.clock.wait_for_event(job.first_draw_event, first_draw_timeout)

    def _start_worker(self) -> Thread:
        thread = Thread(target=self._run_queued_jobs, name="effect_widgets", daemon=True)
        thread.start()
        return thread

    def _pop_queued_job(self) -> Job | None:
        """Return the queued job. If there is none, mark the scheduler idle in the same critical section."""
        with self._lock:
            job = self._queued_job
            self._queued_job = None
            if job is None:
                self._exiting_thread = None if self.is_inline else self._thread
                self._thread = None
            return job

    def _run_queued_jobs(self) -> None:
        try:
            while job := self._pop_queued_job():
                self._run_in_context(job)
        except BaseException:
            with self._lock:
                self._thread = None
            raise

    def _run_in_context(self, job: Job) -> None:
        try:
            run_in_contexts(partial(self._run_job, job), self.base_context, job.caller_context)
        except Exception as error:  # The context itself could not be entered.
            job.mark_finished("failed", error)
        finally:
            job.first_draw_event.set()

    def _run_job(self, job: Job) -> None:
        try:
            with job.track_progress():
                job.run_target()
            job.mark_finished("done")
        except JobCancelledError:
            job.mark_finished("paused")
        except BaseException as error:
            # An interrupt reaches only the main thread. On a worker the model raised it, as it might SystemExit.
            if self.is_inline and isinstance(error, KeyboardInterrupt):
                job.is_paused = True
                job.mark_finished("paused")
                raise
            job.is_paused = False  # Resuming would fail again.
            job.mark_finished("failed", error)

    @contextmanager
    def _pause_on_interrupt(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            self.pause_job()
            raise

    def mark_cell_started(self) -> None:
        """Record that a notebook cell runs beside the latest job, if that is unfinished."""
        if (job := self._latest_job) and not job.is_finished:
            job.overlaps_cell = True

    def mark_cell_finished(self) -> None:
        """Repeat a job that ended or had an error during the cell, when its model may have been half trained."""
        job = self._latest_job
        if job is None or not job.overlaps_cell:
            return
        job.overlaps_cell = False
        if not job.is_paused and (job.is_finished or job.has_failed_during_cell):
            self.submit_job(job.target, job.time_budget, first_draw_timeout=0)

    def pause_job(self) -> None:
        """Stop the latest job at its next check for cancellation."""
        if job := self._latest_job:
            job.is_paused = True
            job.skip_debounce_event.set()
            job.report_progress()

    def resume_job(self) -> None:
        """Remove the latest job's time budget, and restart it if it is paused. Its predictions are still cached."""
        if job := self._latest_job:
            job.time_budget = None
            job.overlaps_cell = False
            job.skip_debounce_event.set()
            if job.is_paused:
                self.report_status("working")
                self.submit_job(job.target, None, first_draw_timeout=0)

    def wait_until_idle(self) -> None:
        """Block until the latest job has finished or paused."""
        with self._pause_on_interrupt():
            while (thread := self._thread) and thread is not current_thread():
                if job := self._latest_job:
                    job.overlaps_cell = False
                    job.skip_debounce_event.set()
                thread.join(_POLL_SECONDS)

    def wait_until_done(self) -> None:
        """Block until the latest job has finished, resuming it whenever it pauses."""
        with self._pause_on_interrupt():
            while self._thread is not current_thread():
                self.resume_job()
                if thread := self._thread:
                    thread.join(_POLL_SECONDS)
                elif not (self._latest_job and self._latest_job.is_paused):
                    if exiting_thread := self._exiting_thread:
                        exiting_thread.join()
                    return

    def close(self, timeout: float = CLOSE_TIMEOUT_SECONDS) -> None:
        """Cancel the latest job, wait up to ``timeout`` seconds for it, and ignore any that are submitted later."""
        with self._lock:
            self._is_closed = True
            self._queued_job = None
            if self._latest_job:
                self._latest_job.request_cancellation()
            self._latest_job = None
            thread = self._thread
        if thread and thread is not current_thread() and not self.is_inline:
            thread.join(timeout)
