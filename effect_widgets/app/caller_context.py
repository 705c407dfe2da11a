"""A thread's configuration, captured so that work on another thread gives the same results."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from contextvars import Context, copy_context

import joblib


class CallerContext:
    """The current thread's context variables, and its thread-local settings in joblib, scikit-learn and PyTorch.

    The variables include the Jupyter kernel's current message and numpy's error state. A library that is not
    imported cannot have been configured, so none is imported here.
    """

    def __init__(self) -> None:
        self._variables = copy_context()
        with joblib.parallel_config() as config:
            self._joblib_config = dict(config)
        self._sklearn_config = _read_changed_sklearn_config()
        is_grad_enabled = getattr(sys.modules.get("torch"), "is_grad_enabled", None)
        self._is_grad_disabled = is_grad_enabled is not None and not is_grad_enabled()

    def apply_settings(self, stack: ExitStack) -> None:
        """Apply the captured settings over any earlier ones, until ``stack`` is closed."""
        for variable, value in self._variables.items():
            variable.set(value)
        backend = _clone_backend(self._joblib_config["backend"])
        stack.enter_context(joblib.parallel_config(**{**self._joblib_config, "backend": backend}))
        if self._sklearn_config:
            stack.enter_context(sys.modules["sklearn"].config_context(**self._sklearn_config))
        if self._is_grad_disabled:
            stack.enter_context(sys.modules["torch"].no_grad())


def _read_changed_sklearn_config() -> dict[str, object]:
    """Return the scikit-learn settings in which this thread differs from the global configuration."""
    # An import statement would block while the loader thread is importing scikit-learn.
    module = sys.modules.get("sklearn._config")
    if module is None or not hasattr(module, "config_context"):
        return {}
    defaults = module._global_config
    return {name: value for name, value in module.get_config().items() if value != defaults[name]}


def _clone_backend(backend: object) -> object:
    """Copy a joblib backend without its pool, which belongs to the call that is using it."""
    if not isinstance(backend, joblib.parallel.ParallelBackendBase):
        return backend
    clone = object.__new__(type(backend))  # copy.copy would lose a Dask backend's client.
    vars(clone).update(vars(backend))
    if hasattr(clone, "_pool"):
        clone._pool = None
    return clone


def run_in_contexts(work: Callable[[], None], *contexts: CallerContext) -> None:
    """Call ``work`` under ``contexts``. Where they differ, the last one takes precedence."""

    def run_work() -> None:
        with ExitStack() as stack:
            for context in contexts:
                context.apply_settings(stack)
            work()

    Context().run(run_work)
