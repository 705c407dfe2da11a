"""Division of rows among threads, for engines that alternate small matrix products with elementwise functions."""

from collections.abc import Callable
from itertools import pairwise

from effect_widgets.prediction.thread_pool import map_in_threads

_SECONDS_PER_TASK = 2e-3
"""Long enough to amortize waking a thread, and short enough to balance the threads."""


def run_row_tasks(run_task: Callable[[slice], None], row_count: int, seconds_per_row: float, thread_count: int) -> None:
    """Call ``run_task`` on consecutive slices of ``row_count`` rows, in up to ``thread_count`` threads."""
    task_count = min(max(int(row_count * seconds_per_row / _SECONDS_PER_TASK), 1), row_count)
    boundaries = [row_count * index // task_count for index in range(task_count + 1)]
    tasks = [slice(start, stop) for start, stop in pairwise(boundaries)]
    map_in_threads(run_task, tasks, thread_count)
