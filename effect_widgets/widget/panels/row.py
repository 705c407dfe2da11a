"""The panel beside the main plot: the selected row's card, and the buttons that edit and pin it and undo that."""

import ipywidgets as ipw
import numpy as np

from effect_widgets.app.state import AppState
from effect_widgets.plotting.views import roles
from effect_widgets.plotting.views.effect_plot import EffectPlot
from effect_widgets.settings import MAX_PINNED_ROWS, Settings, get_displayed_output
from effect_widgets.widget.components import (
    create_button,
    create_hbox,
    create_toggle_button,
    format_error_html,
    get_option_help,
    set_visible,
)
from effect_widgets.widget.panels.row_card import format_anonymous_row_card, format_row_card
from effect_widgets.widget.panels.row_editor import RowEditor
from effect_widgets.widget.updates import WidgetUpdate, observe_user_change, suppress_callbacks

_COMPARED_METHODS = ("pdp", "m_plot", "ale")
_MAX_MEDIAN_ROWS = 500


class RowPanel:
    """The row card and its buttons."""

    def __init__(self, state: AppState) -> None:
        self.state = state
        self._editor: RowEditor | None = None
        self._has_own_threshold = get_displayed_output(state).default_threshold is not None
        self._pin_error_key: object = None
        """The row and the pins that the displayed error refers to."""
        self._default_threshold = 0.0
        """The rounded median prediction, which is the initial threshold unless the model has its own."""

        self.card = ipw.HTML().add_class("ew-card")
        self._pin_error_html = ipw.HTML()
        self.edit_toggle = create_toggle_button("Edit", "Change this row's values and see its new curve")
        observe_user_change(self.edit_toggle, self._set_editing)
        self._pin_toggle = create_toggle_button(
            "Pin", f"Keep this row in the plot with its edits, up to {MAX_PINNED_ROWS} rows"
        )
        observe_user_change(self._pin_toggle, self._set_pinned)
        self._reset_button = create_button("Reset", "Remove this row's edits and its pin", self._reset_row)
        self._undo_button = create_button("Undo", "Undo the last change to the edits or pins", state.undo_edit)
        self._redo_button = create_button("Redo", "Repeat the change that was last undone", state.redo_edit)
        self._history_box = create_hbox(self._undo_button, self._redo_button)
        self._crossings_toggle = create_toggle_button(
            "What would change it?", "The single changes that cross a threshold"
        )
        observe_user_change(self._crossings_toggle, self._set_crossings_visible)
        self._comparison_toggle = create_toggle_button("Why do the curves differ?", get_option_help("why"))
        observe_user_change(self._comparison_toggle, self._set_comparison_visible)
        # These buttons change the height of the card. Above it, they stay under the mouse for a second click.
        edit_buttons = create_hbox(self.edit_toggle, self._pin_toggle, self._reset_button)
        view_buttons = [self._crossings_toggle, self._comparison_toggle]
        self.box = ipw.VBox([edit_buttons, self._history_box, self._pin_error_html, self.card, *view_buttons])
        self.box.add_class("ew-side")

    def build_update(self, effect_plot: EffectPlot) -> WidgetUpdate:
        """Return the card's update for ``effect_plot``, and take the default threshold from its predictions."""
        predictions = effect_plot.view_data.get_result(roles.PREDICTIONS)
        if predictions is None:
            median = effect_plot.profile.predicted
        else:
            median = float(np.nanmedian(predictions[:: len(predictions) // _MAX_MEDIAN_ROWS + 1]))
        if np.isfinite(median):
            self._default_threshold = float(f"{median:.2g}")
        if self.state.is_row_anonymous:
            return self.card, {"value": format_anonymous_row_card(effect_plot)}
        return self.card, {"value": format_row_card(effect_plot)}

    def _set_crossings_visible(self, is_visible: bool) -> None:
        state = self.state
        with state.hold_trait_notifications():
            if not is_visible:
                state.threshold = None
                return
            # True selects a classifier's own threshold, and is invalid for other models.
            if state.is_valid_value("threshold", True):
                state.threshold = True
            else:
                state.threshold = self._default_threshold
            state.anchor = None
            state.slopes = False
            state.methods = ("cp", *state.methods)

    def _set_comparison_visible(self, is_visible: bool) -> None:
        state = self.state
        with state.hold_trait_notifications():
            state.why = is_visible
            if is_visible and len(set(state.methods) & set(_COMPARED_METHODS)) < 2:
                state.methods = (*state.methods, *_COMPARED_METHODS)

    def _list_other_pinned_rows(self) -> tuple[int, ...]:
        return tuple(row_index for row_index in self.state.pinned if row_index != self.state.row)

    def _set_pinned(self, is_pinned: bool) -> None:
        other_rows = self._list_other_pinned_rows()
        if not is_pinned:
            self.state.pinned = other_rows
        elif len(other_rows) < MAX_PINNED_ROWS:
            self.state.pinned = (*other_rows, self.state.row)
        else:
            self.sync_controls(self.state)
            self._pin_error_html.value = format_error_html(
                f"{MAX_PINNED_ROWS} rows are pinned already. In the list beside Row, go to one to unpin it, "
                "or unpin all."
            )

    def _reset_row(self) -> None:
        """Remove the selected row's edits and pin, and dismiss any error. The other pins remain."""
        with self.state.hold_trait_notifications():
            self.state.edits = {}
            self.state.pinned = self._list_other_pinned_rows()
        self._pin_error_html.value = ""
        if self._editor:
            self._editor.clear_error()

    def _set_editing(self, is_editing: bool) -> None:
        if self._editor is None:
            self._editor = RowEditor(self.state)
            children = list(self.box.children)
            children.insert(children.index(self.card) + 1, self._editor.box)
            self.box.children = children
        if is_editing:
            self.box.add_class("ew-editing")
        else:
            self.box.remove_class("ew-editing")
            self._editor.clear_values()
        self.sync_controls(self.state)
        set_visible(self._editor.box, is_editing)

    def sync_controls(self, settings: Settings) -> None:
        with suppress_callbacks():
            self._pin_toggle.value = settings.row in settings.pinned
            self._comparison_toggle.value = settings.why
            self._crossings_toggle.value = settings.threshold is not None
        if (settings.row, settings.pinned) != self._pin_error_key:
            self._pin_error_key = (settings.row, settings.pinned)
            self._pin_error_html.value = ""
        self._sync_edit_buttons(settings)
        # Only a classifier has a natural threshold, so for other models the button is hidden until it is relevant.
        is_relevant = self._has_own_threshold or self._crossings_toggle.value or self.edit_toggle.value
        set_visible(self._crossings_toggle, is_relevant)
        if self._editor and self.edit_toggle.value:
            self._editor.sync_controls(settings)

    def _sync_edit_buttons(self, settings: Settings) -> None:
        history = self.state.edit_history
        # A field submits its text when it loses the focus, and a disabled button would ignore the click that does so.
        is_editing = self.edit_toggle.value
        self._reset_button.disabled = not (is_editing or settings.edits or settings.row in settings.pinned)
        self._undo_button.disabled = not (is_editing or history.can_undo)
        self._redo_button.disabled = not history.can_redo
        set_visible(self._history_box, is_editing or history.can_undo or history.can_redo)
