"""The bins of the widget's curves, which a verdict shares so that its numbers are those of the plotted ALE."""

from effect_widgets.data.features.feature import Feature
from effect_widgets.data.features.grids import DEFAULT_GRID_SIZE, BinOptions, build_spaced_grid

_TARGET_ROWS_PER_BIN = 20
_MIN_ROWS_PER_BIN = 5
_MIN_BIN_COUNT = 2


def choose_plot_bins(feature: Feature, row_count: int, grid_size: int = DEFAULT_GRID_SIZE) -> BinOptions:
    """Return the options for at most ``grid_size`` bins of ``feature`` in a table of ``row_count`` rows.

    A numeric feature with few distinct values also gets ``min_rows``. Otherwise a rare value would be a bin by
    itself, with a band that dominates the y axis.
    """
    max_bin_count = row_count // _TARGET_ROWS_PER_BIN
    bin_count = max(min(grid_size, max_bin_count), _MIN_BIN_COUNT)
    min_rows = min(_MIN_ROWS_PER_BIN, max_bin_count)
    if min_rows > 1 and not feature.encoding.is_categorical and _has_few_values(feature, 2 * bin_count):
        return BinOptions(bin_count, min_rows)
    return BinOptions(bin_count)


def _has_few_values(feature: Feature, max_count: int) -> bool:
    return len(build_spaced_grid(feature, max_count + 1)) <= max_count
