"""The y axis, which shows the model's output, and the range that a result needs on it."""

import numpy as np

from effect_widgets._typing import FloatArray
from effect_widgets.plotting.scene.axes.ticks import STEP_TOLERANCE, compute_numeric_ticks, round_up_step
from effect_widgets.plotting.scene.scene import Axis
from effect_widgets.results import Curve, Curves, Profile

_PADDING_FRACTION = 0.02
_RANKED_CURVE_COUNT = 2_000
"""The approximate size of the sample from which the central range of ICE curves is estimated."""
_OUTLIER_FRACTION = 0.05


def build_output_axis(
    label: str,
    low: float,
    high: float,
    bottom_margin_fraction: float = 0.0,
    max_tick_count: int = 7,
    use_coarse_limits: bool = False,
) -> Axis:
    """Return an axis that covers ``low`` to ``high``, with its lowest ``bottom_margin_fraction`` left empty.

    ``use_coarse_limits`` rounds the limits further, for curves that shift whenever the anchor moves.
    """
    if high - low <= 1e-9 * max(abs(low), abs(high)):  # The curve is constant up to rounding.
        margin = 0.1 * abs(high) or 1.0
        low = low - margin
        high = high + margin
    data_extent = (float(low), float(high))

    # Round limits seldom change while a slider moves, so the plot is more stable and faster to redraw.
    steps_per_tick = 1.3 if use_coarse_limits else 3
    step = round_up_step((high - low) / (steps_per_tick * max_tick_count))
    rounded_low = step * np.floor(low / step + STEP_TOLERANCE)
    rounded_high = step * np.ceil(high / step - STEP_TOLERANCE)
    padding = _PADDING_FRACTION * (rounded_high - rounded_low)
    padded_low = rounded_low - padding
    padded_high = rounded_high + padding
    return Axis(
        label,
        low=float(padded_high - (padded_high - padded_low) / (1 - bottom_margin_fraction)),
        high=float(padded_high),
        ticks=compute_numeric_ticks(padded_low, padded_high, max_tick_count),
        data_extent=data_extent,
        bottom_margin_fraction=bottom_margin_fraction,
    )


def compute_y_range(result: Curve | Curves | Profile, y_offset: float = 0.0, include_band: bool = False) -> list[float]:
    """Return the minimum and maximum finite y values of ``result`` plus ``y_offset``, or [] if it has none."""
    arrays = _list_y_values(result, include_band)
    if result.missing is not None:
        arrays.insert(0, result.missing)
    y_values = np.concatenate([np.ravel(array) for array in arrays])
    y_values = y_values[np.isfinite(y_values)]
    if not len(y_values):
        return []
    return [y_values.min() + y_offset, y_values.max() + y_offset]


def _list_y_values(result: Curve | Curves | Profile, include_band: bool) -> list[FloatArray | float]:
    """Return arrays that contain the extremes of ``result`` on its grid."""
    if isinstance(result, Curves):
        offsets = 0.0 if result.anchor_offsets is None else result.anchor_offsets
        return [result.uncentered_values.min(axis=1) - offsets, result.uncentered_values.max(axis=1) - offsets]
    if isinstance(result, Profile):
        return [result.values, result.prediction]
    if result.spread_limits:
        return list(result.spread_limits)
    if include_band:
        return [result.lower, result.upper]
    return [result.values]


def compute_central_y_range(ice: Curves) -> list[float]:
    """Return the y range of ``ice`` without the lowest and the highest ``_OUTLIER_FRACTION`` of its curves."""
    stride = max(ice.n_rows // _RANKED_CURVE_COUNT, 1)
    sample = ice.take(slice(None, None, stride))
    outlier_count = int(_OUTLIER_FRACTION * len(sample))
    return [np.sort(sample.min(axis=1))[outlier_count], np.sort(sample.max(axis=1))[-1 - outlier_count]]
