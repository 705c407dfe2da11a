"""The list of single changes that take the selected row across a threshold. A click applies one as a what-if."""

from collections.abc import Hashable
from functools import partial
from itertools import zip_longest
from typing import NamedTuple, Protocol

import ipywidgets as ipw
import pandas as pd

from effect_widgets.app.edit_history import RowEdits, get_suggested_changes
from effect_widgets.app.state import AppState
from effect_widgets.data.features.encoding import FeatureEncoding
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.tables.table import Table
from effect_widgets.models.outcomes.thresholds import format_threshold
from effect_widgets.plotting.labels import shorten_label
from effect_widgets.plotting.scene.threshold_layers import format_prediction_near_threshold
from effect_widgets.plotting.views import roles
from effect_widgets.plotting.views.view_data import ViewData
from effect_widgets.settings import Settings
from effect_widgets.widget.components import (
    build_display_traits,
    create_hbox,
    create_toggle_button,
    format_html_text,
    set_visible,
)
from effect_widgets.widget.controls.input_controls import ValidatedTextBox
from effect_widgets.widget.hosts import build_label_traits
from effect_widgets.widget.updates import WidgetUpdate, apply_updates, observe_user_change

_MAX_LISTED_CROSSINGS = 12
_MAX_NAME_LENGTH = 30
_MAX_VALUE_LENGTH = 30
_THRESHOLD_ENCODING = FeatureEncoding("threshold", "number", max_value=0.5)


class _Crossing(Protocol):
    """A row of the table that ``Explainer.crossings`` returns."""

    feature: Hashable
    value: Hashable
    new_value: Hashable
    prediction: float
    plausible: bool


class _Suggestion(NamedTuple):
    """New values for a row, and the label of the button that applies them."""

    row_index: int
    changes: RowEdits
    label: str


class _ButtonGroup:
    """The buttons of one list. They still apply its suggestions while they are hidden."""

    def __init__(self, state: AppState) -> None:
        self._state = state
        self.suggestions: list[_Suggestion] = []
        # A ToggleButtons widget would keep displaying its previous options when given fewer.
        # The extra button is for an applied suggestion that is no longer among the crossings.
        self.buttons = [self._create_button(index) for index in range(_MAX_LISTED_CROSSINGS + 1)]

    def _create_button(self, index: int) -> ipw.ToggleButton:
        button = create_toggle_button("", "Apply this on top of your edits. Click again to remove it")
        set_visible(button, False)
        return observe_user_change(button, partial(self._toggle_suggestion, index))

    def _toggle_suggestion(self, index: int, is_applied: bool) -> None:
        state = self._state
        if index >= len(self.suggestions) or self.suggestions[index].row_index != state.row:
            return
        if not is_applied:
            state.apply_suggestion({})
            return
        changes = self.suggestions[index].changes
        with state.hold_trait_notifications():
            state.apply_suggestion(changes)
            if state.feature not in changes:
                state.feature = next(iter(changes))
            state.at = None

    def build_updates(self, suggestions: list[_Suggestion], applied_changes: RowEdits) -> list[WidgetUpdate]:
        """Return the updates that display ``suggestions`` and hide the remaining buttons."""
        updates: list[WidgetUpdate] = []
        for button, suggestion in zip_longest(self.buttons, suggestions):
            if suggestion is None:
                updates.append((button, {"description": "", "value": False}))
            else:
                is_applied = suggestion.changes == applied_changes
                updates.append((button, {"description": suggestion.label, "value": is_applied}))
            updates.append((button.layout, build_display_traits(suggestion is not None)))
        return updates


class CrossingsPanel:
    """The threshold's text box, a caption, and a button for each crossing.

    Pressing a button may submit a text field, so that the list changes before the click arrives. Successive lists
    therefore alternate between two groups of buttons, and a click applies the change that its button displayed.
    """

    def __init__(self, state: AppState) -> None:
        self.state = state
        label_traits = build_label_traits("Threshold", "The prediction to cross. Type a number")
        self._text_box = ValidatedTextBox(ipw.Text(continuous_update=False, **label_traits), self._set_threshold)
        self._caption_html = ipw.HTML()
        self._button_groups = [_ButtonGroup(state), _ButtonGroup(state)]
        """The group of the latest list, and that of the list before it."""
        header = create_hbox(self._text_box.box, self._caption_html)
        buttons = [button for group in self._button_groups for button in group.buttons]
        self.box = ipw.VBox([header, create_hbox(*buttons)]).add_class("ew-crossings")

    def _set_threshold(self, text: str) -> None:
        text = text.strip()
        divisor = 100 if text.endswith("%") else 1
        self.state.threshold = _THRESHOLD_ENCODING.parse_value(text.removesuffix("%")) / divisor

    def sync_controls(self, settings: Settings) -> None:
        is_visible = settings.threshold is not None
        if is_visible != (self.box.layout.display is None):
            # No draw updates a hidden list, which would be saved with the widget's state or reappear for another row.
            apply_updates(self.build_updates(None))
        set_visible(self.box, is_visible)
        if settings.threshold is not None:
            self._text_box.set_text(format_threshold(settings.threshold))

    def build_updates(self, view_data: ViewData | None) -> list[WidgetUpdate]:
        """Return the updates that list the crossings in ``view_data``, or that clear the list for None."""
        caption = ""
        suggestions = []
        applied_changes = {}
        if view_data is not None:
            crossings = view_data.get_result(roles.CROSSINGS)
            caption = _format_caption(view_data)
            applied_changes = get_suggested_changes(view_data.settings)
            if crossings is not None:
                suggestions = _list_suggestions(view_data, crossings, applied_changes)
        if suggestions and suggestions != self._button_groups[0].suggestions:
            self._button_groups.reverse()
            self._button_groups[0].suggestions = suggestions
        current_group, previous_group = self._button_groups
        return [
            (self._caption_html, {"value": format_html_text(caption)}),
            *previous_group.build_updates([], {}),
            *current_group.build_updates(suggestions, applied_changes),
        ]


def _list_suggestions(view_data: ViewData, crossings: pd.DataFrame, applied_changes: RowEdits) -> list[_Suggestion]:
    """List the first crossings, and then ``applied_changes`` if they come from an earlier list."""
    row_index = view_data.settings.row
    suggestions = [
        _Suggestion(row_index, {crossing.feature: crossing.new_value}, _format_label(view_data, crossing))
        for crossing in crossings.head(_MAX_LISTED_CROSSINGS).itertuples()
    ]
    if applied_changes and all(suggestion.changes != applied_changes for suggestion in suggestions):
        changes_text = ", ".join(
            f"{_format_name(view_data.table, name)} = {_format_new_value(view_data.table.get_feature(name), value)}"
            for name, value in applied_changes.items()
        )
        suggestions.append(_Suggestion(row_index, applied_changes, f"From an earlier list: {changes_text}"))
    return suggestions


def _format_caption(view_data: ViewData) -> str:
    if view_data.get_error(roles.CROSSINGS):
        return "The search failed with the error above."
    crossings = view_data.get_result(roles.CROSSINGS)
    if crossings is None:
        return "Looking for the changes that cross it…"
    caption = crossings.attrs["note"]
    if len(crossings) > _MAX_LISTED_CROSSINGS:
        caption += f" These are the first {_MAX_LISTED_CROSSINGS} of {len(crossings)}."
    if view_data.settings.show_all_outputs:
        return f"For {view_data.settings.output}: {caption}"
    return caption


def _format_label(view_data: ViewData, crossing: _Crossing) -> str:
    feature = view_data.table.get_feature(crossing.feature)
    encoding = feature.encoding
    name = _format_name(view_data.table, crossing.feature)
    old_text = encoding.format_value(encoding.encode_value(crossing.value))
    old_value = shorten_label(old_text, _MAX_VALUE_LENGTH, encoding.category_labels)
    new_value = _format_new_value(feature, crossing.new_value)
    prediction = format_prediction_near_threshold(crossing.prediction, view_data.settings.threshold)
    suffix = "" if crossing.plausible else ", unrealistic"
    return f"{name}: {old_value} → {new_value} ({prediction}{suffix})"


def _format_name(table: Table, name: Hashable) -> str:
    return shorten_label(name, _MAX_NAME_LENGTH, (feature.name for feature in table.features))


def _format_new_value(feature: Feature, value: object) -> str:
    text = feature.format_exact_value(feature.encoding.encode_value(value))
    return shorten_label(text, _MAX_VALUE_LENGTH, feature.encoding.category_labels)
