"""A slider for the value of the feature at which the curves are read."""

from collections.abc import Hashable

import numpy as np

from effect_widgets.app.state import AppState
from effect_widgets.settings import Settings, build_grid_from_settings, get_encoded_reading_value
from effect_widgets.widget.controls.input_controls import ValueSlider


class ReadingSlider:
    """A slider that is bound to the trait ``at``."""

    def __init__(self, state: AppState, tooltip: str) -> None:
        self.state = state
        self._slider = ValueSlider("At", tooltip, self._on_value_change, allow_missing=True)
        self.slider_box = self._slider.box

    def _on_value_change(self, value: Hashable) -> None:
        self.state.at = value

    def sync_controls(self, settings: Settings) -> None:
        feature = self.state.table.get_feature(settings.feature)
        encoded_value = get_encoded_reading_value(feature, settings)
        if np.isinf(encoded_value) or (self.state.is_row_hidden and settings.at is None):
            encoded_value = feature.first_encoded_value
        self._slider.set_grid_and_value(feature, build_grid_from_settings(feature, settings), encoded_value)
