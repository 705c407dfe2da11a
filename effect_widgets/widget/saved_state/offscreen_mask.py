"""Withholds the text and the curves of off-screen widgets from the front end.

A host saves the state of every open widget, also if it is hidden or on no page. The traits themselves are unchanged.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from weakref import WeakSet

import bqplot as bq
import ipywidgets as ipw
import numpy as np
from traitlets import Bunch

from effect_widgets.widget.updates import WIDGET_UPDATE_LOCK

_EMPTY_TEXTS = np.array([], dtype=str)
_BLANK_TRAITS: dict[type, dict[str, object]] = {
    ipw.HTML: {"value": ""},
    ipw.Text: {"value": ""},
    ipw.Button: {"description": ""},
    ipw.ToggleButton: {"description": ""},
    ipw.Dropdown: {"index": None},
    bq.Lines: {"x": np.empty(0), "y": np.empty(0)},
    bq.Scatter: {"x": np.empty(0), "y": np.empty(0), "names": _EMPTY_TEXTS},
    bq.Label: {"x": np.empty(0), "y": np.empty(0), "text": _EMPTY_TEXTS},
}
_OPTION_LABELS = "_options_labels"


class OffscreenMask:
    """Masks each descendant of ``box`` while it is hidden or detached, or while the box itself is off screen."""

    def __init__(self, box: ipw.Box) -> None:
        self._top_widgets: Sequence[ipw.Widget] = ()
        self._is_box_visible = True
        self._parents: dict[ipw.Widget, ipw.Widget | None] = {}
        """The parent of each attached widget, or None for a child of the box."""
        self._observed_widgets: WeakSet[ipw.Widget] = WeakSet()
        box.observe(self._on_top_widgets_change, "children")

    def set_box_visible(self, is_visible: bool) -> None:
        with WIDGET_UPDATE_LOCK:
            if is_visible != self._is_box_visible:
                self._is_box_visible = is_visible
                self._replace_children(None, (), self._top_widgets)

    def _on_top_widgets_change(self, change: Bunch) -> None:
        with WIDGET_UPDATE_LOCK:
            self._top_widgets = change.new
            self._replace_children(None, change.old or (), change.new)

    def _on_children_change(self, change: Bunch) -> None:
        with WIDGET_UPDATE_LOCK:
            if change.owner in self._parents:
                self._replace_children(change.owner, change.old or (), change.new)

    def _on_display_change(self, widget: ipw.Widget, _: Bunch) -> None:
        with WIDGET_UPDATE_LOCK:
            if widget in self._parents:
                self._replace_children(self._parents[widget], (), [widget])

    def _replace_children(
        self, parent: ipw.Widget | None, old_children: Iterable[ipw.Widget], new_children: Sequence[ipw.Widget]
    ) -> None:
        for child in old_children:
            # It may have been added to another parent first.
            if child not in new_children and child in self._parents and self._parents[child] is parent:
                self._detach_widget(child)
        is_parent_visible = self._is_visible(parent)
        for child in new_children:
            self._attach_widget(child, parent, is_parent_visible)

    def _is_visible(self, widget: ipw.Widget | None) -> bool:
        if widget is None:
            return self._is_box_visible
        return not _is_hidden(widget) and self._is_visible(self._parents[widget])

    def _attach_widget(self, widget: ipw.Widget, parent: ipw.Widget | None, is_parent_visible: bool) -> None:
        self._parents[widget] = parent
        if widget not in self._observed_widgets:
            self._observed_widgets.add(widget)
            widget.observe(self._on_children_change, ["children", "marks"])
            if isinstance(widget, ipw.DOMWidget):
                widget.layout.observe(partial(self._on_display_change, widget), "display")
        is_visible = is_parent_visible and not _is_hidden(widget)
        _set_masked(widget, not is_visible)
        for child in _get_children(widget):
            self._attach_widget(child, widget, is_visible)

    def _detach_widget(self, widget: ipw.Widget) -> None:
        self._parents.pop(widget, None)
        _set_masked(widget, True)
        for child in _get_children(widget):
            self._detach_widget(child)


def _get_children(widget: ipw.Widget) -> Sequence[ipw.Widget]:
    children: Sequence[ipw.Widget] = getattr(widget, "marks" if isinstance(widget, bq.Figure) else "children", ())
    return children


def _is_hidden(widget: ipw.Widget) -> bool:
    return isinstance(widget, ipw.DOMWidget) and widget.layout.display == "none"


def _set_masked(widget: ipw.Widget, is_masked: bool) -> None:
    if is_masked == ("get_state" in vars(widget)):
        return
    blank_traits = _get_blank_traits(widget)
    if not blank_traits:
        return
    if is_masked:
        widget.get_state = partial(_get_masked_state, widget)
    else:
        del widget.get_state
    if widget.comm is not None:
        widget.send_state([name for name in blank_traits if not _is_empty(getattr(widget, name))])


def _is_empty(value: object) -> bool:
    return value is None or (isinstance(value, str | tuple | np.ndarray) and not len(value))


def _get_blank_traits(widget: ipw.Widget) -> dict[str, object]:
    """Return the value that replaces each trait with content. A style sheet is hidden, but must stay in effect."""
    if isinstance(widget, ipw.HTML) and widget.value.startswith("<style>"):
        return {}
    blank_traits = next((dict(traits) for cls, traits in _BLANK_TRAITS.items() if isinstance(widget, cls)), {})
    if widget.has_trait(_OPTION_LABELS):  # Their number is kept, or else the front end would move the index.
        blank_traits[_OPTION_LABELS] = [""] * len(getattr(widget, _OPTION_LABELS))
    return blank_traits


def _get_masked_state(
    widget: ipw.Widget, key: str | Iterable[str] | None = None, drop_defaults: bool = False
) -> dict[str, object]:
    state: dict[str, object] = type(widget).get_state(widget, key, drop_defaults)
    for name, blank_value in _get_blank_traits(widget).items():
        if name in state:
            to_json = widget.trait_metadata(name, "to_json")
            state[name] = to_json(blank_value, widget) if to_json else blank_value
    return state
