"""Controls that select a feature or one of its values. Each has a text box that accepts typed input."""

from collections.abc import Callable, Hashable

import ipywidgets as ipw
import numpy as np

from effect_widgets._typing import FloatArray
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.features.name_search import find_best_match
from effect_widgets.plotting.labels import shorten_labels
from effect_widgets.widget.components import build_labeled_options, create_hbox, format_error_html
from effect_widgets.widget.hosts import PLACEHOLDER_LABEL, build_label_traits
from effect_widgets.widget.updates import apply_updates, observe_user_change, suppress_callbacks


class ValidatedTextBox:
    """A text box that calls ``on_submit`` on Enter, and displays any ``ValueError`` that it raises."""

    def __init__(self, text_input: ipw.Text, on_submit: Callable[[str], None]) -> None:
        self.text_input = observe_user_change(text_input, self._submit_text)
        self._on_submit = on_submit
        self._current_text = ""
        self._error_html = ipw.HTML().add_class("ew-problem")
        self.box = ipw.Box([text_input, self._error_html]).add_class("ew-typing")

    def set_text(self, text: str, disabled: bool = False) -> None:
        """Display ``text`` as the current value, and clear any error."""
        self._current_text = text
        apply_updates([(self.text_input, {"value": text, "disabled": disabled}), (self._error_html, {"value": ""})])

    def _submit_text(self, typed_text: str) -> None:
        error_html = ""
        try:
            if typed_text.strip():
                self._on_submit(typed_text)
        except ValueError as error:
            error_html = format_error_html(error)
        apply_updates([(self.text_input, {"value": self._current_text}), (self._error_html, {"value": error_html})])


class FeaturePicker:
    """A search box that accepts any part of a feature's name, beside a dropdown of all the features."""

    def __init__(
        self, features: list[Feature], label: str, tooltip: str, on_select: Callable[[Hashable], None]
    ) -> None:
        names = [feature.name for feature in features]
        combobox = ipw.Combobox(
            options=list(map(str, names)),
            placeholder="Search",
            continuous_update=False,
            **build_label_traits(label, f"{tooltip}. Type any part of its name"),
        )
        self._text_box = ValidatedTextBox(combobox, lambda text: on_select(find_best_match(text, names, "feature")))
        self._dropdown = ipw.Dropdown(
            options=build_labeled_options(names),
            index=None,
            **build_label_traits(PLACEHOLDER_LABEL, f"{tooltip}, from the list"),
        )
        observe_user_change(self._dropdown, lambda index: on_select(names[index]), "index")
        self._indices_by_name = {name: index for index, name in enumerate(names)}
        self.box = ipw.HBox([self._text_box.box, self._dropdown]).add_class("ew-picker")

    def set_feature(self, name: Hashable) -> None:
        """Display the feature ``name``, or nothing for None."""
        self._text_box.set_text("" if name is None else str(name))
        apply_updates([(self._dropdown, {"index": self._indices_by_name.get(name)})])


class ValueSlider:
    """A slider along a feature's grid, with an extra stop if the current value is not on the grid."""

    def __init__(
        self, label: str, tooltip: str, on_select: Callable[[Hashable], None], allow_missing: bool = False
    ) -> None:
        self._on_select = on_select
        self._allow_missing = allow_missing
        self.slider = ipw.SelectionSlider(options=[""], readout=False, **build_label_traits(label, tooltip))
        observe_user_change(self.slider, self._select_stop, "index")
        text_input = ipw.Text(continuous_update=False, **build_label_traits("", f"{tooltip}. Type a value"))
        self._text_box = ValidatedTextBox(text_input, self._select_typed_value)
        self.box = create_hbox(self.slider, self._text_box.box)
        self._encoded_stops: FloatArray = np.empty(0)
        self._grid_key: tuple[Hashable, bytes] | None = None
        """The feature and grid that the stops were built from."""

    @property
    def _has_missing_stop(self) -> bool:
        return self._allow_missing and self._feature.has_missing

    def _select_encoded_value(self, encoded_value: float) -> None:
        if np.isnan(encoded_value):
            self._on_select(np.nan)
        else:
            self._on_select(self._feature.encoding.decode_value(encoded_value))

    def _select_stop(self, index: int) -> None:
        self._select_encoded_value(self._encoded_stops[min(index, len(self._encoded_stops) - 1)])

    def _select_typed_value(self, text: str) -> None:
        if text.strip().casefold() == "missing" and self._has_missing_stop:
            self._select_encoded_value(np.nan)
        else:
            self._select_encoded_value(self._feature.encoding.parse_value(text))

    def set_grid_and_value(
        self, feature: Feature, grid: FloatArray, encoded_value: float, disabled: bool = False
    ) -> None:
        """Display ``encoded_value`` on a slider with a stop for each point of ``grid``."""
        self._feature = feature
        index = int(np.searchsorted(self._encoded_stops, encoded_value))
        is_stop = np.array_equal(self._encoded_stops[index : index + 1], [encoded_value], equal_nan=True)
        grid_key = (feature.name, grid.tobytes())
        # An extra stop is kept while the grid is unchanged, so that the stops do not shift during a drag.
        if grid_key != self._grid_key or not is_stop:
            self._grid_key = grid_key
            if self._has_missing_stop:
                extra_stops = [encoded_value, np.nan]
            else:
                extra_stops = [encoded_value]
            self._set_stops(np.union1d(grid, extra_stops), encoded_value)
        index = int(np.searchsorted(self._encoded_stops, encoded_value))
        apply_updates([(self.slider, {"index": index, "disabled": disabled or len(self._encoded_stops) == 1})])
        self._text_box.set_text(feature.encoding.format_value(encoded_value), disabled)

    def _set_stops(self, encoded_stops: FloatArray, encoded_value: float) -> None:
        # Given new options and a new index in one message, the front end clips the index to its old range and reports
        # that as a move. So the options are sent separately, while the index is valid in both ranges.
        new_index = int(np.searchsorted(encoded_stops, encoded_value))
        if new_index < len(self._encoded_stops):
            apply_updates([(self.slider, {"index": new_index})])
        self._encoded_stops = encoded_stops
        encoding = self._feature.encoding
        index = self.slider.index
        padded_stops = np.resize(encoded_stops, max(len(encoded_stops), 2))  # The front end needs two stops.
        labels = shorten_labels((encoding.format_value(float(stop)) for stop in padded_stops), 40)
        decoded_stops = np.fromiter(encoding.decode_values(padded_stops).tolist(), dtype=object)
        values = np.where(np.isnan(padded_stops), "missing", decoded_stops)
        with suppress_callbacks(), self.slider.hold_sync():
            self.slider.options = list(zip(labels, values, strict=True))
            self.slider.index = index
