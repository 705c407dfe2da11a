"""Computes the axes of an effect plot so that they cover its results."""

from dataclasses import replace

import numpy as np

from effect_widgets.methods import METHOD_SPECS
from effect_widgets.plotting.scene import data_strip
from effect_widgets.plotting.scene.axes import FeatureAxis, build_output_axis, compute_central_y_range, compute_y_range
from effect_widgets.plotting.scene.effect_layout.axis_labels import format_y_axis_label, get_output_label
from effect_widgets.plotting.scene.effect_layout.contents import EffectContents
from effect_widgets.plotting.scene.scene import Axis
from effect_widgets.results import Curve, Curves

_BAND_MARGIN_FRACTION = 0.15
"""Bands may always extend the y range of the curves by this fraction on each side."""


def build_feature_axis(contents: EffectContents) -> FeatureAxis:
    results = contents.all_results or [contents.reference_result]
    # The first grid sets the order of the categories, so start with one that the user may have ordered.
    # ALE orders categories by similarity, which is not meant for display.
    results = sorted(results, key=lambda result: METHOD_SPECS[result.method].resolution_parameter != "grid")
    grids = [np.sort(result.positions) if result.method == "ale" else result.positions for result in results]
    grids.append(np.array(contents.extra_encoded_values))
    shows_missing = any(result.missing is not None for result in results)
    return FeatureAxis.from_grids(contents.reference_result.scale, grids, shows_missing, contents.x_axis)


def compute_curve_y_range(contents: EffectContents, exclude_outliers: bool) -> tuple[float, float]:
    """Return the y range of the curves, without their bands."""
    if exclude_outliers:
        y_values = []
    else:
        y_values = list(contents.extra_y_values)
    if contents.has_residuals:
        y_values.append(0.0)
    for result in contents.all_results:
        if exclude_outliers and isinstance(result, Curves):
            y_values += compute_central_y_range(result)
        else:
            y_values += compute_y_range(result, contents.compute_y_offset(result))
    return min(y_values, default=0.0), max(y_values, default=0.0)


def compute_y_extent(contents: EffectContents) -> tuple[float, float]:
    """Return the y range of the curves, extended by a limited margin to cover their bands.

    The limit keeps a very wide band, such as that of a bin with two rows, from flattening the curves.
    """
    low, high = compute_curve_y_range(contents, exclude_outliers=contents.zoom)
    margins = [_BAND_MARGIN_FRACTION * (high - low)]
    band_limits = []
    for result in contents.all_results:
        if isinstance(result, Curve) and contents.should_draw_band(result):
            band_limits += compute_y_range(result, contents.compute_y_offset(result), include_band=True)
            widths = result.upper - result.lower
            finite_widths = widths[np.isfinite(widths)]
            if len(finite_widths):
                margins.append(float(np.median(finite_widths)))
    max_margin = max(margins) or np.inf
    clipped_limits = np.clip(band_limits, low - max_margin, high + max_margin)
    return clipped_limits.min(initial=low), clipped_limits.max(initial=high)


def build_y_axis(contents: EffectContents, low: float, high: float) -> Axis:
    """Return a labeled axis that covers ``low`` to ``high``, with a bottom margin for any data strip."""
    reference_result = contents.reference_result
    results = list(contents.all_results)
    if contents.has_row_curves or not results:
        results.append(reference_result)
    has_data_strip = bool(contents.histograms or contents.plausibility)
    axis = build_output_axis(
        format_y_axis_label(reference_result, results),
        low,
        high,
        bottom_margin_fraction=data_strip.HEIGHT_FRACTION if has_data_strip else 0.0,
        use_coarse_limits=reference_result.encoded_anchor is not None,
    )
    return replace(axis, base_label=get_output_label(results))
