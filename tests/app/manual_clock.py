"""A clock for the scheduler that advances only when a test tells it to."""

from effect_widgets.app.clock import Clock


class ManualTimer:
    def __init__(self, clock, delay_seconds, callback):
        self.due_time = None
        self.callback = callback
        self._clock = clock
        self._delay_seconds = delay_seconds

    def start(self):
        self.due_time = self._clock.get_time() + self._delay_seconds

    def cancel(self):
        self.due_time = None

    def join(self):
        """Return at once, since the callback runs inside ``ManualClock.advance_time``."""


class ManualClock(Clock):
    """Never blocks. ``timeouts`` records each wait that a real clock would have spent."""

    def __init__(self):
        self.timeouts = []
        self._time = 0.0
        self._timers = []

    def get_time(self):
        return self._time

    def create_timer(self, delay_seconds, callback):
        timer = ManualTimer(self, delay_seconds, callback)
        self._timers.append(timer)
        return timer

    def wait_for_event(self, event, timeout_seconds):
        if not event.is_set():
            self.timeouts.append(timeout_seconds)

    def advance_time(self, seconds):
        """Move the time forward, and run the timers that become due on the calling thread."""
        self._time += seconds
        for timer in list(self._timers):
            if timer.due_time is not None and timer.due_time <= self._time:
                timer.cancel()
                timer.callback()
