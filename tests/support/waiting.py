"""Polling with a deadline."""

import time


def wait_until(condition, timeout_seconds=60):
    """Poll ``condition`` until it is true, and fail after ``timeout_seconds``."""
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline, f"The condition was still false after {timeout_seconds} s."
        time.sleep(0.01)
