"""The sliders of the effect view."""

from functools import partial

import ipywidgets as ipw

from effect_widgets.app.state import AppState
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.features.grids import DEFAULT_GRID_SIZE, GRID_SPACINGS
from effect_widgets.settings import Settings, build_grid_from_settings, should_draw_slopes
from effect_widgets.widget.components import (
    BoundControls,
    build_labeled_options,
    create_checkbox,
    create_dropdown,
    create_hbox,
    get_option_help,
)
from effect_widgets.widget.controls.input_controls import FeaturePicker, ValueSlider
from effect_widgets.widget.controls.row_picker import RowPicker
from effect_widgets.widget.hosts import PLAYING_TRAIT_NAME, build_label_traits
from effect_widgets.widget.updates import observe_user_change, suppress_callbacks

_MAX_SLIDER_GRID_SIZE = 200
_PLAY_INTERVAL_MS = 500
_CUSTOM_SPACING = "given"
"""The dropdown's entry while the trait ``grid`` is set."""


class EffectSliders(BoundControls[AppState]):
    """The controls for the feature, row, grid and anchor."""

    def __init__(self, state: AppState) -> None:
        super().__init__(state)
        cells = [
            self._create_feature_controls(),
            self._create_row_controls(),
            self._create_grid_controls(),
            self._create_anchor_controls(),
        ]
        self.box = ipw.GridBox(cells).add_class("ew-sliders")

    def _create_feature_controls(self) -> ipw.HBox:
        features = self.state.table.features
        tooltip = get_option_help("feature")
        set_feature = partial(setattr, self.state, "feature")
        self._feature_slider = ipw.SelectionSlider(
            options=build_labeled_options(feature.name for feature in features),
            readout=False,
            **build_label_traits("Feature", tooltip),
        )
        observe_user_change(self._feature_slider, set_feature)
        self._feature_picker = FeaturePicker(features, "", tooltip, set_feature)
        return create_hbox(self._feature_slider, self._feature_picker.box)

    def _create_row_controls(self) -> ipw.HBox:
        tooltip = f"{get_option_help('row')}. The buttons beside it step through the rows"
        self._row_picker = RowPicker(self.state, tooltip)
        self._player = ipw.Play(
            max=self.state.table.n_rows - 1,
            interval=_PLAY_INTERVAL_MS,
            show_repeat=False,
            **build_label_traits("", "Step through the rows"),
        )
        observe_user_change(self._player, self._advance_row)
        observe_user_change(self._player, lambda _: self._sync_player(), PLAYING_TRAIT_NAME)
        return create_hbox(self._row_picker.slider, self._row_picker.box, self._player)

    def _create_grid_controls(self) -> ipw.HBox:
        label_traits = build_label_traits("Grid", get_option_help("grid_size"))
        self._grid_size_slider = ipw.IntSlider(DEFAULT_GRID_SIZE, min=2, max=_MAX_SLIDER_GRID_SIZE, **label_traits)
        observe_user_change(self._grid_size_slider, lambda _: setattr(self.state, "grid", None))
        self.bind_control("grid_size", self._grid_size_slider)
        self._spacing_dropdown = create_dropdown("", get_option_help("spacing"), GRID_SPACINGS).add_class("ew-small")
        observe_user_change(self._spacing_dropdown, self._set_spacing)
        return create_hbox(self._grid_size_slider, self._spacing_dropdown)

    def _create_anchor_controls(self) -> ipw.HBox:
        self._anchor_slider = ValueSlider("Anchor", get_option_help("anchor"), partial(setattr, self.state, "anchor"))
        self._center_checkbox = create_checkbox("Center", "Show changes from the anchor instead of predictions")
        observe_user_change(self._center_checkbox, self._set_centered)
        self._anchor_slider.box.children += (self._center_checkbox,)
        return self._anchor_slider.box

    def _set_centered(self, is_centered: bool) -> None:
        feature = self.state.selected_feature
        if is_centered:
            self.state.anchor = feature.encoding.decode_value(feature.first_encoded_value)
        else:
            self.state.anchor = None

    def _advance_row(self, player_value: int) -> None:
        """Step from the current row, which the user may have changed. The stop button sends 0, which is not a step."""
        if player_value:
            self.state.row = min(self.state.row + 1, self._player.max)
        self._sync_player()

    def _sync_player(self) -> None:
        """Move the player to the current row. Doing so on every change of the row would cost a message each."""
        with suppress_callbacks():
            self._player.value = self.state.row

    def _set_spacing(self, spacing: str) -> None:
        if spacing != _CUSTOM_SPACING:
            with self.state.hold_trait_notifications():
                self.state.grid = None
                self.state.spacing = spacing

    def sync_controls(self, settings: Settings) -> None:
        feature = self.state.table.get_feature(settings.feature)
        with suppress_callbacks():
            self._grid_size_slider.max = max(self._grid_size_slider.max, settings.grid_size)
            super().sync_controls(settings)
            self._row_picker.sync_controls(settings)
            if feature in self.state.table.features:  # A dummy or derived column has no stop on the slider.
                self._feature_slider.value = settings.feature
            self._feature_picker.set_feature(settings.feature)
            self._sync_anchor(feature, settings)
            self._sync_spacing(feature, settings)

    def _sync_anchor(self, feature: Feature, settings: Settings) -> None:
        if settings.anchor is None:
            encoded_anchor = feature.first_encoded_value
        else:
            encoded_anchor = feature.encoding.encode_value(settings.anchor)
        draws_slopes = should_draw_slopes(feature, settings)  # Slopes do not depend on the anchor.
        grid = build_grid_from_settings(feature, settings)
        self._anchor_slider.set_grid_and_value(feature, grid, encoded_anchor, disabled=draws_slopes)
        self._center_checkbox.value = settings.anchor is not None and not draws_slopes
        self._center_checkbox.disabled = draws_slopes

    def _sync_spacing(self, feature: Feature, settings: Settings) -> None:
        has_custom_grid = settings.grid is not None
        options = (*GRID_SPACINGS, _CUSTOM_SPACING) if has_custom_grid else GRID_SPACINGS
        if tuple(self._spacing_dropdown.options) != options:
            self._spacing_dropdown.options = options
        if has_custom_grid:
            self._spacing_dropdown.value = _CUSTOM_SPACING
        else:
            self._spacing_dropdown.value = settings.spacing
        self._grid_size_slider.disabled = feature.encoding.is_categorical
        self._spacing_dropdown.disabled = feature.encoding.is_categorical
