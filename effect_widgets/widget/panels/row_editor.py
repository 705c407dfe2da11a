"""The input fields that edit the selected row's values."""

from math import ceil

import ipywidgets as ipw
import numpy as np

from effect_widgets.app.state import AppState
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.features.name_search import find_matching_names
from effect_widgets.plotting.labels import escape_control_characters, shorten_labels
from effect_widgets.settings import Settings, get_encoded_row_value
from effect_widgets.widget.components import (
    create_button,
    create_hbox,
    format_error_html,
    set_visible,
)
from effect_widgets.widget.hosts import build_label_traits
from effect_widgets.widget.panels.row_card import format_edit_list, format_feature_name
from effect_widgets.widget.updates import close_widgets, observe_user_change, suppress_callbacks

_FIELDS_PER_PAGE = 7
_MAX_FIELDS_WITHOUT_PAGING = _FIELDS_PER_PAGE + 1
"""One more field fits where the paging controls would be."""
_MAX_CATEGORY_LENGTH = 60
_MAX_NAME_LENGTH = 13
_MISSING_OPTION = object()


class RowEditor:
    """A page of fields, which parse values in the format of the row card, above a list of the edits on all pages."""

    def __init__(self, state: AppState) -> None:
        self.state = state
        self._fields: dict[Feature, ipw.Widget] = {}
        self._error_html = ipw.HTML()
        self._error_key: object = None
        """The row and the edits that the displayed error refers to."""
        self._edit_list_html = ipw.HTML().add_class("ew-edit-list")
        self._fields_box = ipw.VBox()
        search_box = ipw.Text(placeholder="Search", **build_label_traits("", "Find a column by name"))
        observe_user_change(search_box, lambda query: self._show_page(0, query))
        previous_button = create_button("‹", "Earlier columns", lambda: self._show_page(self._page - 1, self._query))
        next_button = create_button("›", "Later columns", lambda: self._show_page(self._page + 1, self._query))
        paging_box = create_hbox(search_box, previous_button, next_button)
        has_pages = len(state.table.features) > _MAX_FIELDS_WITHOUT_PAGING
        if has_pages:
            self._page_size = _FIELDS_PER_PAGE
        else:
            self._page_size = _MAX_FIELDS_WITHOUT_PAGING
        set_visible(paging_box, has_pages)
        input_box = ipw.VBox([paging_box, self._fields_box]).add_class("ew-editor")
        self.box = ipw.VBox([input_box, self._error_html, self._edit_list_html])
        self._show_page(0, "")

    def _show_page(self, page: int, query: str) -> None:
        """Show the fields on ``page`` of the features that match ``query``. The page number wraps around."""
        table = self.state.table
        matches = list(map(table.get_feature, find_matching_names(query, (feature.name for feature in table.features))))
        page_count = max(ceil(len(matches) / self._page_size), 1)
        self._page = page % page_count
        self._query = query
        start = self._page * self._page_size
        previous_children = self._fields_box.children
        self._fields = {feature: self._create_field(feature) for feature in matches[start : start + self._page_size]}
        self._field_boxes = [
            create_hbox(ipw.HTML(format_feature_name(table, feature.name, _MAX_NAME_LENGTH)), field)
            for feature, field in self._fields.items()
        ]
        self.sync_controls(self.state)
        self._fields_box.children = self._field_boxes
        close_widgets(previous_children)

    def _create_field(self, feature: Feature) -> ipw.Widget:
        label_traits = build_label_traits("", escape_control_characters(f"A new value of {feature.name}"))
        if feature.encoding.is_categorical:
            labels = shorten_labels(feature.encoding.category_labels, _MAX_CATEGORY_LENGTH)
            options: list[tuple[str, object]] = list(zip(labels, feature.encoding.categories, strict=True))
            if feature.has_missing:
                options.append(("missing", _MISSING_OPTION))
            field = ipw.Dropdown(options=options, **label_traits)
        else:  # A browser's number and date inputs silently drop or misread unexpected text.
            field = ipw.Text(placeholder="missing", continuous_update=False, **label_traits)
        return observe_user_change(field, lambda value: self._apply_edit(feature, value))

    def _apply_edit(self, feature: Feature, field_value: object) -> None:
        try:
            encoded_value = _encode_field_value(feature, field_value)
        except ValueError as error:
            self.sync_controls(self.state)
            self._error_html.value = format_error_html(f"{feature.name}: {error}")
            return
        edits = {name: value for name, value in self.state.edits.items() if name != feature.name}
        encoded_row_value = feature.encoded_values[self.state.row]
        if feature.format_exact_value(encoded_value) != feature.format_exact_value(encoded_row_value):
            edits[feature.name] = feature.encoding.decode_value(encoded_value)
        self.clear_error()
        self.state.edits = edits
        self.sync_controls(self.state)

    def clear_error(self) -> None:
        self._error_html.value = ""

    def clear_values(self) -> None:
        """Remove the row's values from the hidden editor, since a host may save the state of its controls."""
        self.clear_error()
        self._edit_list_html.value = ""
        with suppress_callbacks():
            for feature, field in self._fields.items():
                field.value = None if feature.encoding.is_categorical else ""

    def sync_controls(self, settings: Settings) -> None:
        if (settings.row, settings.edits) != self._error_key:
            self._error_key = (settings.row, settings.edits)
            self.clear_error()
        self._edit_list_html.value = format_edit_list(self.state.table, settings)
        with suppress_callbacks():
            for (feature, field), box in zip(self._fields.items(), self._field_boxes, strict=True):
                field.value = _to_field_value(feature, get_encoded_row_value(feature, settings.row, settings.edits))
                if feature.name in settings.edits:
                    box.add_class("ew-edited")
                else:
                    box.remove_class("ew-edited")


def _to_field_value(feature: Feature, encoded_value: float) -> object:
    if not feature.encoding.is_categorical:
        if np.isnan(encoded_value):
            return ""
        return feature.format_exact_value(encoded_value)
    if np.isnan(encoded_value):
        return _MISSING_OPTION if feature.has_missing else None
    return feature.encoding.decode_value(encoded_value)


def _encode_field_value(feature: Feature, field_value: object) -> float:
    if feature.encoding.is_categorical:
        if field_value is _MISSING_OPTION:
            return np.nan
        return feature.encoding.encode_value(field_value)
    text = str(field_value)
    if text.strip().casefold() not in ("", "missing"):
        return feature.encoding.parse_value(text)
    if not feature.has_missing:
        raise ValueError("This column has no missing values, so give it a value.")
    return np.nan
