"""The controls that select a row: a slider of row indices, a text box for a label, and a dropdown of shortcuts."""

import ipywidgets as ipw

from effect_widgets.app.state import AppState
from effect_widgets.data.features.name_search import find_matching_names
from effect_widgets.settings import GO_TO_LABELS, Settings
from effect_widgets.widget.controls.input_controls import ValidatedTextBox
from effect_widgets.widget.hosts import PLACEHOLDER_LABEL, build_label_traits
from effect_widgets.widget.updates import apply_updates, observe_user_change

_MIN_SHORTCUT_LENGTH = 4
"""The number of characters from which typed text is also matched against ``GO_TO_LABELS``."""
_UNPIN_ALL_KEY = "unpin_all"


class RowPicker:
    """The row controls. The caller lays out ``slider`` and ``box``."""

    def __init__(self, state: AppState, tooltip: str) -> None:
        self.state = state
        self._row_labels = state.table.row_labels
        self.slider = ipw.IntSlider(max=state.table.n_rows - 1, readout=False, **build_label_traits("Row", tooltip))
        observe_user_change(self.slider, lambda row_index: setattr(state, "row", row_index))
        if self._row_labels.is_default_index:
            input_hint = "its number"
        else:
            input_hint = f"its {self._row_labels.index_name or 'label'}, or # and its position"
        text_input = ipw.Text(continuous_update=False, **build_label_traits("", f"The row. Type {input_hint}"))
        self._text_box = ValidatedTextBox(text_input, self._select_typed_row)
        dropdown_tooltip = "Go to the highest or lowest prediction, the largest error or a pin, or unpin all rows"
        self._dropdown = ipw.Dropdown(**build_label_traits(PLACEHOLDER_LABEL, dropdown_tooltip))
        observe_user_change(self._dropdown, self._select_shortcut)
        self.box = ipw.HBox([self._text_box.box, self._dropdown]).add_class("ew-row-picker")
        self._dropdown_key: object = None
        """The settings that the dropdown's options were built from."""

    def _select_typed_row(self, text: str) -> None:
        try:
            self.state.row = self._row_labels.parse_row_index(text)
        except ValueError:
            shortcut = _find_shortcut(text)
            if shortcut is None:
                raise
            self.state.go_to = shortcut

    def _select_shortcut(self, target: str | int) -> None:
        """Go to ``target``, a key of ``GO_TO_LABELS`` or the index of a pinned row, or else unpin all rows."""
        apply_updates([(self._dropdown, {"index": None})])
        if isinstance(target, int):
            self.state.row = target
        elif target == _UNPIN_ALL_KEY:
            self.state.pinned = ()
        else:
            self.state.go_to = target

    def _format_row_text(self, row_index: int) -> str:
        if self.state.is_row_hidden or (self.state.is_row_anonymous and not self._row_labels.is_default_index):
            return ""
        return self._row_labels.format_input_text(row_index)

    def sync_controls(self, settings: Settings) -> None:
        apply_updates([(self.slider, {"value": settings.row})])
        self._text_box.set_text(self._format_row_text(settings.row))
        dropdown_key = (settings.pinned, settings.model, settings.output)
        if dropdown_key == self._dropdown_key:
            return
        self._dropdown_key = dropdown_key
        shortcuts = [(label, key) for key, label in GO_TO_LABELS.items() if self.state.is_valid_value("go_to", key)]
        pins: list[tuple[str, object]] = [
            (f"pinned: {self._row_labels.format_display_name(index)}", index) for index in settings.pinned
        ]
        if pins:
            pins.append(("unpin all rows", _UNPIN_ALL_KEY))
        apply_updates([(self._dropdown, {"options": (*shortcuts, *pins)})])
        apply_updates([(self._dropdown, {"index": None})])


def _find_shortcut(text: str) -> str | None:
    """Return the first key of ``GO_TO_LABELS`` whose label matches ``text``, or None."""
    if len(text) < _MIN_SHORTCUT_LENGTH:
        return None
    return next((key for key, label in GO_TO_LABELS.items() if find_matching_names(text, [label])), None)
