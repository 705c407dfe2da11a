"""Detects that another thread is inside a model's ``fit``, during which the model's predictions mean nothing.

No library has a flag for this, and a half-fitted model can look like a fitted one, so the call stacks are read.
"""

import gc
import sys
from collections.abc import Iterator
from functools import partial
from itertools import islice
from types import FrameType, FunctionType, MethodType, ModuleType
from typing import Protocol

_FIT_METHOD_NAMES = frozenset({"fit", "partial_fit", "fit_transform", "fit_predict", "train"})
_PACKAGE_PREFIX = "effect_widgets."
_MAX_MEMBER_COUNT = 64
_MAX_VISITED_COUNT = 1_000


class FitMonitor(Protocol):
    """The operations with which a job waits for a model's fit."""

    def detect_fit(self, fitted_objects: list[object]) -> bool:
        """Return whether the model refers to any of ``fitted_objects``, and if so mark its predictions as stale."""

    def reset_noise_estimate(self) -> None:
        """Discard any randomness that was measured while the model was being fitted."""


def list_objects_being_fitted() -> list[object]:
    """List the objects whose fit method is running on some thread."""
    return [instance for frame in sys._current_frames().values() for instance in _list_fitted_objects(frame)]


def _list_fitted_objects(innermost_frame: FrameType) -> list[object]:
    """List them for one thread. One that is inside this package fits a clone, or waits for results in a callback."""
    fit_frames = []
    frame: FrameType | None = innermost_frame
    while frame is not None:
        if str(frame.f_globals.get("__name__")).startswith(_PACKAGE_PREFIX):
            return []
        if frame.f_code.co_name in _FIT_METHOD_NAMES:
            fit_frames.append(frame)
        frame = frame.f_back
    return [instance for frame in fit_frames if (instance := frame.f_locals.get("self")) is not None]


def contains_any_object(model: object, candidates: list[object]) -> bool:
    """Return whether ``model`` is one of ``candidates``, or refers to one. The breadth-first search is bounded."""
    candidate_ids = set(map(id, candidates))
    queue = [model] if candidates else []
    visited_ids = {id(model)}
    for item in islice(queue, _MAX_VISITED_COUNT):
        if id(item) in candidate_ids:
            return True
        for member in islice(_iter_members(item), _MAX_MEMBER_COUNT):
            if id(member) not in visited_ids and not isinstance(member, int | float | str | type | ModuleType):
                visited_ids.add(id(member))
                queue.append(member)
    return False


def _iter_members(item: object) -> Iterator[object]:
    """Yield a container's elements, an object's attributes, or the variables that a function uses."""
    if isinstance(item, dict):
        yield from list(item.values())  # The other thread may be modifying it.
    elif isinstance(item, list | tuple):
        yield from item
    elif isinstance(item, MethodType):
        yield item.__self__
    elif isinstance(item, partial):
        yield from (item.func, item.args, item.keywords)
    elif isinstance(item, FunctionType):
        yield from (item.__globals__.get(name) for name in item.__code__.co_names)
        yield from gc.get_referents(*item.__closure__ or ())  # Unlike ``cell_contents``, this skips an empty cell.
        yield item.__defaults__
    else:
        yield from list(getattr(item, "__dict__", {}).values())
