"""The process-wide limit on BLAS threads. After a small product, they busy-wait for much longer than it took."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController


@cache
def _get_blas_controller() -> "ThreadpoolController":
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class _SharedLimit:
    """A limit of one thread, which lasts while its reference count is positive."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._reference_count = 0
        self._exit_stack = ExitStack()

    def acquire(self) -> None:
        with self._lock:
            if not self._reference_count:
                self._exit_stack.enter_context(_get_blas_controller().limit(limits=1))
            self._reference_count += 1

    def release(self) -> None:
        with self._lock:
            self._reference_count -= 1
            if not self._reference_count:
                self._exit_stack.close()


_shared_limit = _SharedLimit()


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread. Contexts may overlap in any order, and the last to exit restores the thread count."""
    _shared_limit.acquire()
    try:
        yield
    finally:
        _shared_limit.release()
