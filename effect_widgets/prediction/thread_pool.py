"""A thread pool for work that releases the GIL."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import joblib

_executor = ThreadPoolExecutor(max_workers=64, thread_name_prefix="helper of effect_widgets")
"""The shared pool. Threads start on demand and are reused, because starting one takes as long as a small PDP."""


def resolve_thread_count(n_jobs: int | None) -> int:
    """Return a count from 1 to the number of cores. None means all cores; a negative ``n_jobs`` is as in joblib."""
    core_count = joblib.cpu_count()
    if n_jobs is None:
        return core_count
    requested_count = n_jobs if n_jobs > 0 else core_count + 1 + n_jobs
    return min(core_count, max(1, requested_count))


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], thread_count: int
) -> list[Result]:
    """Return ``function(item)`` for each of ``items``, computed by up to ``thread_count`` threads including this one.

    A worker that has not started is cancelled rather than awaited, because after a fork none starts.
    """
    result_by_index: dict[int, Result] = {}
    pending_items = iter(enumerate(items))

    def process_items() -> None:
        for index, item in pending_items:
            result_by_index[index] = function(item)

    futures = [_executor.submit(process_items) for _ in range(min(thread_count, len(items)) - 1)]
    try:
        process_items()
    finally:
        for _ in pending_items:  # Drain the iterator, so that no item starts after an error or interrupt.
            pass
        for future in futures:
            if not future.cancel():
                future.result()
    return [result_by_index[index] for index in range(len(items))]
