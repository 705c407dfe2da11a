"""Assembles the axes, layers and notes of an effect plot into a scene."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.notes import Note, NoteKind, merge_notes
from effect_widgets.plotting.scene import threshold_layers
from effect_widgets.plotting.scene.axes import FeatureAxis, compute_y_range
from effect_widgets.plotting.scene.effect_layout import averages, axis_ranges, background, ice
from effect_widgets.plotting.scene.effect_layout.contents import ZERO_CENTERED_METHODS, CurveResult, EffectContents
from effect_widgets.plotting.scene.effect_layout.notes import collect_layout_notes
from effect_widgets.plotting.scene.row_curves import RowCurve
from effect_widgets.plotting.scene.scene import EMPTY_ARRAY, Axis, Layer, Scene

_MIN_CENTRAL_RANGE_FRACTION = 0.25
_Y_EXTENT_TOLERANCE = 0.02
"""The fraction by which a row's curve may exceed the y extent without rescaling the axis."""


@dataclass(frozen=True, eq=False)
class EffectLayout(EffectContents):
    """The axes and layers of the contents. They are cached, so that ``build_scene`` is fast for each new row."""

    @cached_property
    def feature_axis(self) -> FeatureAxis:
        return axis_ranges.build_feature_axis(self)

    @cached_property
    def scene_x_axis(self) -> Axis:
        return self.feature_axis.build_scene_axis()

    @cached_property
    def scene_y_axis(self) -> Axis:
        return axis_ranges.build_y_axis(self, *self._y_extent)

    @cached_property
    def _y_extent(self) -> tuple[float, float]:
        return axis_ranges.compute_y_extent(self)

    @cached_property
    def has_outlier_curves(self) -> bool:
        """Whether a few ICE curves account for most of the y range, so that ``zoom`` would help."""
        if self.zoom:
            return False
        central_range = axis_ranges.compute_curve_y_range(self, exclude_outliers=True)
        return bool(np.ptp(central_range) < _MIN_CENTRAL_RANGE_FRACTION * np.ptp(self._y_extent))

    @property
    def anchor_coordinates(self) -> FloatArray:
        """An array with the anchor's x coordinate. It is empty if there is no anchor within the axis."""
        anchor = self.reference_result.encoded_anchor
        if anchor is None:
            x = EMPTY_ARRAY
        else:
            x = self.feature_axis.to_coordinates(np.array([anchor]))
        return x[(x >= self.scene_x_axis.low) & (x <= self.scene_x_axis.high)]

    @cached_property
    def ice_line_indices(self) -> list[IntArray]:
        """The indices of the ICE curves that are drawn as lines: the ungrouped ones, then each group's."""
        return ice.select_line_indices(self)

    @cached_property
    def layers(self) -> list[Layer]:
        """The layers behind the threshold and the row curves, from back to front."""
        axis = self.feature_axis
        layers = background.build_data_strip_layers(self, axis)
        layers += ice.build_density_layers(self, axis, self.scene_x_axis, self.scene_y_axis)
        layers += ice.build_line_layers(self, axis, self.ice_line_indices)
        layers += ice.build_named_ice_layers(self, axis)
        layers.append(background.build_anchor_layer(self.anchor_coordinates))
        if self.has_residuals:
            layers.append(background.build_zero_line_layer(self.scene_x_axis))
        layers += averages.build_group_layers(self, axis)
        layers += averages.build_average_layers(self, axis, self.scene_y_axis)
        return layers

    def build_scene(
        self, row_curves: Sequence[RowCurve] = (), threshold: float | None = None, crossings: pd.DataFrame | None = None
    ) -> Scene:
        """Return the scene with ``row_curves`` in front. The y axis changes only if they or ``threshold`` exceed it."""
        axis = self.feature_axis
        profiles = [row_curve.profile for row_curve in row_curves]
        results = [*self.all_results, *profiles]
        y_values = [y_value for profile in profiles for y_value in compute_y_range(profile)]
        front_layers = [layer for row_curve in row_curves for layer in row_curve.build_layers(axis, crossings)]
        notes = [note for result in results for note in result.structured_notes]
        if threshold is not None and self._shows_predictions(results):
            y_values.append(threshold)
            front_layers.insert(0, threshold_layers.build_threshold_layer(threshold, self.scene_x_axis))
            if row_curves:
                front_layers += threshold_layers.build_crossing_layers(crossings, self.reference_result, axis)
        elif threshold is not None:
            notes.append(Note(NoteKind.THRESHOLD_HIDDEN))
        notes += collect_layout_notes(self, axis)
        y_axis = self._extend_y_axis(y_values)
        return Scene(self.scene_x_axis, y_axis, (*self.layers, *front_layers), notes=merge_notes(notes))

    def _shows_predictions(self, results: Sequence[CurveResult]) -> bool:
        if not threshold_layers.is_on_prediction_scale(self.reference_result):
            return False
        return any(result.method not in ZERO_CENTERED_METHODS for result in results)

    def _extend_y_axis(self, y_values: Sequence[float]) -> Axis:
        """Return ``scene_y_axis`` if it covers ``y_values``, and otherwise a wider axis that does."""
        low, high = self._y_extent
        tolerance = _Y_EXTENT_TOLERANCE * (high - low)
        if all(low - tolerance <= y_value <= high + tolerance for y_value in y_values):
            return self.scene_y_axis
        return axis_ranges.build_y_axis(self, min(low, *y_values), max(high, *y_values))
