"""Loading of the numba kernel from its cache on a thread. If the cache is cold, a child process compiles it first."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import get_ident, main_thread
from time import perf_counter, sleep
from types import ModuleType
from weakref import WeakSet

from effect_widgets.prediction.background_loader import (
    BackgroundLoader,
    pause_garbage_collection,
    reduce_switch_interval,
)
from effect_widgets.prediction.engines.protocol import UnsupportedModelError
from effect_widgets.prediction.engines.trees.startup.compiler_process import start_compiler
from effect_widgets.prediction.engines.trees.startup.kernel_parts import WARMUP_CALLS

_LOAD_SECONDS = 0.35
"""The approximate duration of importing numba and loading a cached kernel."""
_COMPILE_SECONDS = 4.0
_MIN_REMAINING_FRACTION = 1 / 3
_COMPILE_TIMEOUT_SECONDS = 12.0
_POLL_INTERVAL_SECONDS = 0.1
_ALL_PARTS = tuple(WARMUP_CALLS)

part_requests: WeakSet[Callable[[], Iterable[str]]] = WeakSet()
"""Functions that list the parts that a model needs. They read its trees, so they are called only on a cold cache."""
_loaded_parts: set[str] = set()
_current_stage: tuple[float, float] | None = None
"""The start time and the expected duration of the loader's current stage."""
_compiler_process: object = None
"""The child process. It may outlive the loader's thread, and Popen warns if it is collected before it exits."""


def is_kernel_loaded() -> bool:
    return bool(_loaded_parts)


def estimate_remaining_seconds() -> float:
    """Estimate the time until ``KERNEL_LOADER`` finishes."""
    if _current_stage is None:
        return _LOAD_SECONDS
    start_time, duration = _current_stage
    return max(start_time + duration - perf_counter(), _MIN_REMAINING_FRACTION * duration)


def load_kernel(parts: Iterable[str] = _ALL_PARTS) -> None:
    """Load or compile ``parts`` in this thread. Raise ``UnsupportedModelError`` without numba."""
    for part in parts:
        if part in _loaded_parts:
            continue
        kernel = _import_kernel()
        if _try_loading_from_cache([part]):
            continue
        try:
            WARMUP_CALLS[part]()
        except Exception:  # A truncated or overwritten cache file can raise any exception.
            for function in vars(kernel).values():
                if hasattr(function, "recompile"):
                    function.recompile()  # This clears the function's cache first.
            WARMUP_CALLS[part]()
        _loaded_parts.add(part)


@pause_garbage_collection()
def _import_kernel() -> ModuleType:
    try:
        from effect_widgets.prediction.engines.trees import kernel
    except ImportError as error:
        raise UnsupportedModelError(f"walking its trees needs numba, which cannot be imported ({error})") from None
    return kernel


@contextmanager
def _skip_registry_refresh() -> Iterator[None]:
    """Keep numba from importing its implementations of Python and numpy, which doubles the time of loading.

    Only a compilation needs them, and the lock excludes one in another thread. The kernel's machine code calls none.
    """
    from numba.core.compiler_lock import global_compiler_lock
    from numba.core.registry import cpu_target

    with global_compiler_lock:
        context_attributes = vars(cpu_target.target_context)
        context_attributes["refresh"] = lambda: None
        try:
            yield
        finally:
            del context_attributes["refresh"]


def _try_loading_from_cache(parts: Sequence[str]) -> bool:
    """Load ``parts`` unless numba would have to compile one, and return whether they are loaded.

    Only numba can tell, because its cache depends on the source, its own version and the CPU.
    """
    from numba.core import event

    thread_id = get_ident()

    class CacheMissListener(event.RecordingListener):
        """Aborts a compilation in the loader's thread."""

        def on_start(self, event: object) -> None:
            if get_ident() == thread_id:
                raise LookupError("The function is not in numba's cache.")

    # A corrupt cache counts as a miss, and load_kernel repairs it.
    with suppress(Exception), event.install_listener("numba:compile", CacheMissListener()), _skip_registry_refresh():
        for part in parts:
            WARMUP_CALLS[part]()
        _loaded_parts.update(parts)
    return _loaded_parts.issuperset(parts)


def _load_kernel_in_background() -> None:
    global _current_stage
    _current_stage = (perf_counter(), _LOAD_SECONDS)
    with reduce_switch_interval():
        kernel = _import_kernel()
        if not main_thread().is_alive() or _try_loading_from_cache(_ALL_PARTS):
            return
    _current_stage = (perf_counter(), _COMPILE_SECONDS)
    parts = [part for list_parts in list(part_requests) for part in list_parts()] or _ALL_PARTS
    with suppress(OSError):
        _wait_for_compiler(parts, kernel.accumulate_scores.stats.cache_path)
    for part in parts:
        if main_thread().is_alive():  # Otherwise this thread only delays the exit of the process.
            with reduce_switch_interval():
                load_kernel([part])


def _wait_for_compiler(parts: Sequence[str], cache_directory: str | None) -> None:
    """Block until ``parts`` are loaded or the compiler has failed. It compiles them first, and then the others."""
    global _compiler_process
    child = None
    while True:
        _compiler_process = child = child or start_compiler([*parts, *_ALL_PARTS], cache_directory)
        # On a busy machine, the low-priority child can be starved of CPU time.
        has_timed_out = KERNEL_LOADER.total_wait_seconds > _COMPILE_TIMEOUT_SECONDS
        has_exited = child is not None and child.poll() is not None
        if has_timed_out or has_exited or not main_thread().is_alive() or _try_loading_from_cache(parts):
            return
        sleep(_POLL_INTERVAL_SECONDS)


KERNEL_LOADER = BackgroundLoader(_load_kernel_in_background)
