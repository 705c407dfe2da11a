"""Thread-local suppression of scikit-learn's warnings about feature names.

``warnings.catch_warnings`` is not thread-safe. It replaces the filters of the whole process, so on a worker thread it
would suppress the user's warnings, and on exit discard the filters that the user has set in the meantime.
"""

import re
import warnings
from contextlib import AbstractContextManager, suppress
from contextvars import ContextVar
from typing import cast

_is_suppressing = ContextVar("is_suppressing", default=False)


class _SuppressedWarningMeta(type):
    """The metaclass of a category that matches every warning while ``_is_suppressing`` is set, and otherwise none."""

    def __subclasscheck__(cls, category: type) -> bool:
        return _is_suppressing.get()


class _SuppressedWarning(Warning, metaclass=_SuppressedWarningMeta):
    """The category of ``_FILTER``."""


_FILTER = ("ignore", re.compile("X (does not have valid|has) feature names"), _SuppressedWarning, None, 0)


class _Suppression:
    """One use of ``_FILTER``. Every batch enters several, and a class has less overhead than ``contextmanager``."""

    def __enter__(self) -> None:
        self._filters = cast(list[object], warnings.filters)  # It is annotated as an immutable sequence.
        self._token = _is_suppressing.set(True)
        self._filters.insert(0, _FILTER)

    def __exit__(self, *exception_info: object) -> None:
        with suppress(ValueError):  # The user may have reset the filters.
            self._filters.remove(_FILTER)
        _is_suppressing.reset(self._token)


def suppress_feature_name_warnings() -> AbstractContextManager[None]:
    return _Suppression()
