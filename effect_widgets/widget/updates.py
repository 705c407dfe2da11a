"""Thread-safe updates of widget traits, and traversal of widget trees."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from threading import RLock, local
from typing import Any

import ipywidgets as ipw
import numpy as np

WidgetUpdate = tuple[ipw.Widget, Mapping[str, object]]
"""A widget and new values for its traits, by name."""
WIDGET_UPDATE_LOCK = RLock()
"""The lock that a background job holds while it updates widgets, so that an older state cannot follow a newer one.

It is never held while a model is called, or while the scheduler's lock is acquired.
"""


class _ThreadState(local):
    """The flags that each thread has separately."""

    are_callbacks_suppressed = False


_thread_state = _ThreadState()


@contextmanager
def suppress_callbacks() -> Iterator[None]:
    """Disable ``observe_user_change`` callbacks on this thread, so that code can update controls."""
    was_suppressed = _thread_state.are_callbacks_suppressed
    _thread_state.are_callbacks_suppressed = True
    try:
        yield
    finally:
        _thread_state.are_callbacks_suppressed = was_suppressed


def observe_user_change[W: ipw.Widget](control: W, callback: Callable[[Any], object], trait: str = "value") -> W:
    """Call ``callback`` with each new value of ``trait``, except under ``suppress_callbacks``. Return ``control``."""

    def handle_change(change: Mapping[str, object]) -> None:
        if not _thread_state.are_callbacks_suppressed:
            callback(change["new"])

    control.observe(handle_change, trait)
    return control


def apply_updates(updates: Iterable[WidgetUpdate]) -> None:
    """Set the traits that differ, in one message for each widget."""
    with WIDGET_UPDATE_LOCK, suppress_callbacks():
        # Compare everything first, so that the messages are sent consecutively and are rendered together.
        changes = [(widget, _select_changed_traits(widget, traits)) for widget, traits in updates]
        for widget, changed_traits in changes:
            if changed_traits:
                with widget.hold_sync():
                    for name, value in changed_traits.items():
                        setattr(widget, name, value)


def _select_changed_traits(widget: ipw.Widget, traits: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in traits.items() if _is_different(getattr(widget, name), value)}


def _is_different(old_value: Any, new_value: object) -> bool:
    if isinstance(new_value, np.ndarray):
        return not np.array_equal(old_value, new_value, equal_nan=new_value.dtype.kind == "f")
    return bool(old_value != new_value)


def iter_widgets(*roots: object) -> Iterator[ipw.Widget]:
    """Yield each widget that is reachable from ``roots``, including layouts and styles.

    The search follows containers, synced traits, and the attributes of objects from ``effect_widgets.widget``.
    """
    visited_ids = set()
    stack = list(roots)
    while stack:
        item = stack.pop()
        if id(item) in visited_ids:
            continue
        visited_ids.add(id(item))
        if isinstance(item, dict):
            stack += item.values()
        elif isinstance(item, list | tuple):
            stack += item
        elif isinstance(item, ipw.Widget):
            stack += [getattr(item, trait_name) for trait_name in item.keys]
            yield item
        elif type(item).__module__.startswith("effect_widgets.widget"):
            stack += vars(item).values()


def close_widgets(*roots: object) -> None:
    """Close each widget that is reachable from ``roots``. ``Widget.close`` closes neither children nor layouts."""
    for widget in iter_widgets(*roots):
        ipw.Widget.close(widget)
