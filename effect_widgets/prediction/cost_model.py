"""A running estimate of an engine's speed, for sizing its batches and estimating the remaining time."""

from typing import NamedTuple

_MIN_CALL_SECONDS = 1e-6


class _TimedCall(NamedTuple):
    """The size and duration of one call of an engine."""

    cell_count: int
    seconds: float


class CostModel:
    """A linear model of a call's duration: ``overhead_seconds``, plus ``seconds_per_cell`` for each cell.

    A cell is one prediction for one row. The arguments describe the first call, measured or assumed.
    """

    def __init__(self, cell_count: int, seconds: float) -> None:
        self.overhead_seconds = seconds
        """The duration of the fastest call."""
        self.max_cell_count = cell_count
        self._overhead_cell_count = cell_count
        self._first_call = _TimedCall(cell_count, max(seconds, _MIN_CALL_SECONDS))
        self._reference_call = self._first_call
        """The latest call that is representative of large batches."""
        self._min_seconds_per_cell = self._first_call.seconds / cell_count
        """The lowest average cost since the reference call, including that call."""

    def record_call(self, cell_count: int, seconds: float) -> None:
        seconds = max(seconds, _MIN_CALL_SECONDS)
        was_overestimated = self._is_overestimated(cell_count, seconds)
        if seconds < self.overhead_seconds:
            self.overhead_seconds = seconds
            self._overhead_cell_count = cell_count
        self._min_seconds_per_cell = min(self._min_seconds_per_cell, seconds / cell_count)
        if cell_count > self.max_cell_count or was_overestimated or self._is_slow_call(cell_count, seconds):
            self._reference_call = _TimedCall(cell_count, seconds)
            self._min_seconds_per_cell = seconds / cell_count
            self.max_cell_count = max(self.max_cell_count, cell_count)

    def _is_overestimated(self, cell_count: int, seconds: float) -> bool:
        """Return whether a large batch was so much faster than estimated that the reference is a latency outlier."""
        is_large = cell_count > max(self.max_cell_count / 8, 100)
        max_plausible_estimate = max(4 * seconds - 4 * self.overhead_seconds, seconds / 2)
        return is_large and self.estimate_seconds(cell_count) > max_plausible_estimate

    def _is_slow_call(self, cell_count: int, seconds: float) -> bool:
        """Return whether a call is slow enough to be representative. A small batch is mostly overhead and noise."""
        return seconds > 3 * self.overhead_seconds and (self.estimate_seconds(cell_count) > 0.005 or seconds > 0.2)

    @property
    def seconds_per_cell(self) -> float:
        """The marginal cost of a cell, excluding the overhead where that is known."""
        cell_count, seconds = self._reference_call
        if self._reference_call is self._first_call:  # One call cannot separate overhead from work.
            return self._min_seconds_per_cell
        extra_cell_count = max(cell_count - self._overhead_cell_count, cell_count / 2)
        marginal_cost = (seconds - self.overhead_seconds) / extra_cell_count
        lower_bound = seconds / cell_count / 16
        return min(max(marginal_cost, lower_bound), self._min_seconds_per_cell)

    def estimate_seconds(self, cell_count: int) -> float:
        return cell_count * self.seconds_per_cell

    def estimate_cell_count(self, seconds: float) -> int:
        """Return the batch size whose cells take ``seconds``, or ``overhead_seconds`` if that is longer."""
        cell_count = max(seconds, self.overhead_seconds) / self.seconds_per_cell
        # overhead_seconds may be a latency outlier, so limit how fast the batch size grows.
        growth_limit = max(3 * seconds / self._min_seconds_per_cell, 8 * self._reference_call.cell_count)
        return int(min(cell_count, growth_limit))
