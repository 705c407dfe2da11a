"""Values that are computed from the settings, and that the plan, the plot and the controls must agree on."""

from collections.abc import Hashable, Mapping

import numpy as np

from effect_widgets._typing import FloatArray
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.features.grids import build_spaced_grid, resolve_grid
from effect_widgets.effects.curves.plot_bins import choose_plot_bins
from effect_widgets.settings.declarations import Settings


def should_draw_slopes(feature: Feature, settings: Settings) -> bool:
    return settings.slopes and feature.encoding.supports_slopes and len(build_grid_from_settings(feature, settings)) > 1


def should_list_color_features(settings: Settings) -> bool:
    """Return whether the list of features for ``color_by`` is open. It always is while the curves are colored."""
    return settings.rank_colors or settings.regions or settings.color_by is not None


def build_grid_from_settings(feature: Feature, settings: Settings) -> FloatArray:
    if settings.grid is not None:
        return resolve_grid(feature, settings.grid)
    return build_spaced_grid(feature, settings.grid_size, settings.spacing)


def build_bin_arguments(feature: Feature, settings: Settings, n_rows: int) -> dict[str, int]:
    """Return the keyword arguments of the binned methods for a table of ``n_rows`` rows."""
    options = choose_plot_bins(feature, n_rows, settings.grid_size)
    if options.min_rows > 1:
        return {"bins": options.bins, "min_rows": options.min_rows}
    return {"bins": options.bins}


def get_encoded_row_value(feature: Feature, row: int, edits: Mapping[Hashable, object]) -> float:
    """Return the encoded value of ``feature`` in the row with index ``row``, after ``edits``."""
    if feature.name in edits:
        return feature.encoding.encode_value(edits[feature.name])
    return float(feature.encoded_values[row])


def get_encoded_requested_value(feature: Feature, settings: Settings) -> float:
    """Return the encoded ``settings.at``, or if that is None the value in the edited row."""
    if settings.at is None:
        return get_encoded_row_value(feature, settings.row, settings.edits)
    return feature.encoding.encode_value(settings.at)


def get_encoded_reading_value(feature: Feature, settings: Settings) -> float:
    """Return the encoded value at which the curves are read. For slopes, which need a grid, it is the nearest point."""
    requested_value = get_encoded_requested_value(feature, settings)
    if should_draw_slopes(feature, settings) and np.isfinite(requested_value):
        grid = build_grid_from_settings(feature, settings)
        return float(grid[np.abs(grid - requested_value).argmin()])
    return requested_value
