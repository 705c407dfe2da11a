"""The scheduler and its jobs, on a clock that the tests advance."""

from threading import Event

import pytest

from effect_widgets import progress
from effect_widgets.app.job import (
    DEBOUNCE_SECONDS,
    STATUS_DELAY_SECONDS,
    STATUS_INTERVAL_SECONDS,
    DeadlineExceededError,
)
from effect_widgets.app.scheduler import Scheduler
from tests.app.manual_clock import ManualClock

EVENT_TIMEOUT_SECONDS = 30


@pytest.fixture
def clock():
    return ManualClock()


@pytest.fixture
def reports():
    return []


@pytest.fixture
def scheduler(clock, reports):
    scheduler = Scheduler(lambda status, fraction, error: reports.append((status, fraction)), clock)
    yield scheduler
    scheduler.close()


def run_job(scheduler, target, time_budget=None):
    scheduler.submit_job(target, time_budget, first_draw_timeout=0)
    scheduler.wait_until_idle()
    assert scheduler.error is None


def test_job_shorter_than_status_delay_reports_only_done(scheduler, clock, reports):
    def run_steps(job):
        clock.advance_time(STATUS_DELAY_SECONDS * 0.99)
        job.raise_if_cancelled(0.5)

    run_job(scheduler, run_steps)
    clock.advance_time(10)
    assert reports == [("done", 1.0)]


def test_timer_reports_status_during_one_long_call(scheduler, clock, reports):
    run_job(scheduler, lambda job: clock.advance_time(STATUS_DELAY_SECONDS))
    assert reports == [("working", 0.0), ("done", 1.0)]


def test_progress_reports_are_throttled(scheduler, clock, reports):
    def run_steps(job):
        clock.advance_time(1)
        for fraction in (0.1, 0.2, 0.3, 0.4):
            job.raise_if_cancelled(fraction)
            clock.advance_time(STATUS_INTERVAL_SECONDS * 0.6)

    run_job(scheduler, run_steps)
    assert reports == [("working", 0.0), ("working", 0.1), ("working", 0.3), ("done", 1.0)]


def test_time_budget_pauses_only_after_first_draw(scheduler, clock):
    steps = []

    def run_steps(job):
        clock.advance_time(21)
        job.raise_if_cancelled()
        steps.append("first draw")
        job.wait_for_debounce()
        steps.append("refinement")

    run_job(scheduler, run_steps, time_budget=20)
    assert scheduler.status == "paused"
    assert steps == ["first draw"]

    scheduler.wait_until_done()
    assert scheduler.status == "done"
    assert steps == ["first draw", "first draw", "refinement"]


def test_job_within_time_budget_finishes(scheduler, clock):
    def run_steps(job):
        job.wait_for_debounce()
        clock.advance_time(20)
        job.raise_if_cancelled()

    run_job(scheduler, run_steps, time_budget=20)
    assert scheduler.status == "done"


def test_job_debounces_after_first_draw(scheduler, clock):
    has_debounced = Event()

    def run_steps(job):
        job.wait_for_debounce()
        has_debounced.set()

    scheduler.submit_job(run_steps, None, first_draw_timeout=0)
    assert has_debounced.wait(EVENT_TIMEOUT_SECONDS)
    assert DEBOUNCE_SECONDS in clock.timeouts


def test_latest_job_cancels_running_and_queued_jobs(scheduler, reports):
    has_started = Event()
    may_continue = Event()
    completed_jobs = []

    def run_blocked(job):
        has_started.set()
        may_continue.wait(EVENT_TIMEOUT_SECONDS)
        job.raise_if_cancelled()
        completed_jobs.append("running")

    scheduler.submit_job(run_blocked, None)
    assert has_started.wait(EVENT_TIMEOUT_SECONDS)
    scheduler.submit_job(lambda job: completed_jobs.append("queued"), None)
    scheduler.submit_job(lambda job: completed_jobs.append("latest"), None)
    may_continue.set()
    scheduler.wait_until_done()
    assert completed_jobs == ["latest"]
    assert reports == [("done", 1.0)]


def test_track_progress_raises_when_forecast_exceeds_limit(scheduler):
    accepted_forecasts = []

    def run_steps(job):
        with (
            pytest.raises(DeadlineExceededError),
            job.track_progress(time_limit=2),
            progress.ensure_monitor() as monitor,
        ):
            for remaining_seconds in (1.9, 2.1):
                monitor.report_progress(0.0, remaining_seconds)
                accepted_forecasts.append(remaining_seconds)

    run_job(scheduler, run_steps)
    assert accepted_forecasts == [1.9]
