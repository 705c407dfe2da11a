"""Grids and bins: the values of a feature at which the model is evaluated."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.features.axis_transforms import CompressedTailsTransform, compute_capped_cdf
from effect_widgets.data.features.feature import Feature
from effect_widgets.validation import is_integer

DEFAULT_GRID_SIZE = 50
DEFAULT_BIN_COUNT = 20
GRID_SPACINGS = ("auto", "even", "quantile")
MAX_GRID_POINT_COUNT = 10_000
MAX_BIN_COUNT = 2_000
_AXIS_SAMPLE_COUNT = 500
"""The number of evenly spaced axis coordinates that are interpolated to build the grid of a long-tailed feature."""
_MAX_COMPARED_EDGES = 64
"""The number of edges up to which comparing each value with all of them is faster than a binary search."""
_SAMPLE_ROWS_PER_BIN = 20


def _validate_size(argument_name: str, size: int, min_size: int, max_size: int) -> None:
    if not min_size <= size <= max_size:
        raise ValueError(
            f"{argument_name} must have from {min_size} to {max_size:,} points; got {size:,}. "
            "A few dozen are enough for a smooth curve."
        )


def _encode_explicit_values(feature: Feature, values: Any, argument_name: str, max_size: int) -> FloatArray:
    """Validate and encode the list of ``values`` that was passed as ``grid`` or ``bins``."""
    if isinstance(values, str) or not hasattr(values, "__len__") or getattr(values, "ndim", 1) != 1:
        quantile_option = ", 'quantile'" if argument_name == "grid" else ""
        raise ValueError(f"{argument_name} must be an integer{quantile_option} or a list of values; got {values!r}.")
    _validate_size(argument_name, len(values), 1, max_size)
    encoded_values = feature.encoding.encode_values(values, argument_name)
    if not np.isfinite(encoded_values).all():
        raise ValueError(
            f"{argument_name} contains a missing or infinite value. Remove it; "
            "the result for missing values is in a result's .missing."
        )
    return encoded_values


def resolve_grid(feature: Feature, grid: Any) -> FloatArray:
    """Return the encoded values for a ``grid`` argument: None, "quantile", a point count or a list of values."""
    if grid is None:
        return build_spaced_grid(feature, DEFAULT_GRID_SIZE, "auto")
    if isinstance(grid, str) and grid == "quantile":
        return build_spaced_grid(feature, DEFAULT_GRID_SIZE, "quantile")
    if is_integer(grid):
        return build_spaced_grid(feature, int(grid))
    encoded_values = _encode_explicit_values(feature, grid, "grid", MAX_GRID_POINT_COUNT)
    is_code = feature.encoding.is_missing_code(encoded_values)
    if is_code.all():
        raise ValueError(
            f"grid has only values that mean that {feature.name!r} is missing. Give others; "
            "the result for missing values is in a result's .missing."
        )
    return encoded_values[~is_code]


def build_spaced_grid(feature: Feature, size: int, spacing: str = "even") -> FloatArray:
    """Return at most ``size`` increasing encoded values, or the displayed categories. The result is cached."""
    _validate_size("grid", size, 2, MAX_GRID_POINT_COUNT)
    if spacing == "auto" and feature.encoding.tail_statistics.central_range is None:
        spacing = "even"
    if (size, spacing) not in feature.grid_cache:
        feature.grid_cache[size, spacing] = _compute_spaced_grid(feature, size, spacing)
    return feature.grid_cache[size, spacing]


def _compute_spaced_grid(feature: Feature, size: int, spacing: str) -> FloatArray:
    if feature.encoding.is_categorical:
        return feature.displayed_category_codes
    # The first rows usually have more than ``size`` distinct values, which avoids sorting the whole column.
    if spacing == "quantile" or len(feature.compute_value_weights(slice(4 * size))[0]) <= size:
        distinct_values, weights = feature.compute_value_weights()
        if len(distinct_values) <= size:
            return distinct_values
        if spacing == "quantile":
            return compute_quantile_edges(distinct_values, weights, size - 1)
    grid: FloatArray
    if spacing == "even":
        grid = np.linspace(feature.encoding.min_value, feature.encoding.max_value, size)
    else:
        grid = _compute_long_tail_grid(feature, size)
    grid = np.unique(feature.round_to_dtype(grid))
    return grid[~feature.encoding.is_missing_code(grid)]


def _compute_long_tail_grid(feature: Feature, size: int) -> FloatArray:
    """Return a grid halfway between quantile spacing and even spacing on the axis, so that the tails have points."""
    min_value = feature.encoding.min_value
    max_value = feature.encoding.max_value
    distinct_values, weights = feature.estimate_value_weights()
    transform = feature.encoding.tail_statistics.build_axis_transform("auto", min_value, max_value)
    assert transform is not None  # The feature is long-tailed.
    axis_limits = transform.to_coordinates(np.array([min_value, max_value]))
    data_coordinates = transform.to_coordinates(distinct_values)
    coordinates = np.union1d(np.linspace(axis_limits[0], axis_limits[1], _AXIS_SAMPLE_COUNT), data_coordinates)
    data_cdf = np.interp(coordinates, data_coordinates, compute_capped_cdf(weights))
    uniform_cdf = (coordinates - axis_limits[0]) / np.ptp(axis_limits)
    cdf_sum = data_cdf + uniform_cdf
    grid = transform.from_coordinates(np.interp(np.linspace(cdf_sum[0], cdf_sum[-1], size), cdf_sum, coordinates))
    if isinstance(transform, CompressedTailsTransform):
        # Without a point at each breakpoint of the axis, the segment across it would be drawn straight.
        for breakpoint_value in (transform.central_min, transform.central_max):
            grid[np.abs(grid - breakpoint_value).argmin()] = breakpoint_value
    return np.r_[min_value, grid[1:-1], max_value]


def compute_quantile_edges(distinct_values: FloatArray, weights: FloatArray, bin_count: int) -> FloatArray:
    """Return the minimum, then the ceil(k·n/K)-th smallest value for k = 1..K, without duplicates.

    K is ``bin_count``. If ties leave fewer than K/4 bins, all ``distinct_values`` are weighted equally instead.
    """

    def compute_edges(value_weights: FloatArray) -> FloatArray:
        cumulative_weights = np.cumsum(value_weights)
        # The factor prevents a rounding error in the weights from skipping an exact tie.
        targets = np.arange(1, bin_count) * cumulative_weights[-1] / bin_count * (1 - 1e-13)
        return np.unique(distinct_values[np.r_[0, np.searchsorted(cumulative_weights, targets), -1]])

    if len(distinct_values) <= bin_count + 1:
        return distinct_values
    edges = compute_edges(weights)
    if len(edges) - 1 >= bin_count / 4:
        return edges
    return compute_edges(np.ones(len(distinct_values)))


@dataclass(frozen=True, eq=False)
class Bins:
    """A partition of a feature's encoded values.

    If ``has_intervals`` is true, ``nodes`` are the edges of the bins. Otherwise each node is a single-value bin.
    """

    nodes: FloatArray
    has_intervals: bool
    right_open_count: int = 0
    """The number of leading intervals that exclude their right edge. Each holds one sentinel, at its left edge."""

    @property
    def bin_count(self) -> int:
        return len(self.nodes) - self.has_intervals

    @property
    def midpoint_matrix(self) -> FloatArray:
        """The matrix, of shape (bins, nodes), that maps a curve's values at the nodes to those at the bin midpoints."""
        shape = (self.bin_count, len(self.nodes))
        if self.has_intervals:
            return (np.eye(*shape) + np.eye(*shape, k=1)) / 2
        return np.eye(*shape)

    def count_rows(self, feature: Feature, row_indices: IntArray) -> IntArray:
        """Count the rows of ``row_indices`` in each bin, excluding rows with zero weight."""
        if feature.weights is not None:
            row_indices = row_indices[feature.weights[row_indices] > 0]
        bin_indices = self.find_bin_indices(feature.encoded_values[row_indices])
        return np.bincount(bin_indices + 1, minlength=self.bin_count + 1)[1:]

    def find_bin_indices(self, encoded_values: FloatArray) -> IntArray:
        """Return the bin index of each value, or -1.

        After the first ``right_open_count``, intervals are closed on the right, and the first also on the left.
        """
        if self.has_intervals:
            inner_edges = self.nodes[1:-1]
            if self.right_open_count:
                inner_edges = inner_edges.copy()
                inner_edges[: self.right_open_count] = np.nextafter(inner_edges[: self.right_open_count], -np.inf)
            bin_indices = _count_edges_below(inner_edges, encoded_values)
            bin_indices[~((encoded_values >= self.nodes[0]) & (encoded_values <= self.nodes[-1]))] = -1
            return bin_indices
        order = np.argsort(self.nodes)
        node_indices = order[np.searchsorted(self.nodes[order], encoded_values).clip(max=len(order) - 1)]
        return np.where(self.nodes[node_indices] == encoded_values, node_indices, -1)


def _count_edges_below(edges: FloatArray, values: FloatArray) -> IntArray:
    """Return the number of the sorted ``edges`` that are less than each of ``values``."""
    if len(edges) > _MAX_COMPARED_EDGES:
        return np.asarray(edges.searchsorted(values))
    return np.asarray(np.less.outer(edges, values).view(np.uint8).sum(axis=0, dtype=np.uint8), dtype=np.intp)


class BinOptions(NamedTuple):
    """The arguments ``bins`` and ``min_rows``, before validation."""

    bins: Any = DEFAULT_BIN_COUNT
    min_rows: int = 1


def build_bins(
    feature: Feature, options: BinOptions, row_indices: IntArray, allow_single_value_bins: bool = False
) -> Bins:
    """Return the bins of ``feature`` for ``row_indices``.

    With ``allow_single_value_bins``, a numeric feature with few distinct values has one bin for each value. A sentinel
    has an additional bin, however few its rows are.
    """
    if not is_integer(options.min_rows) or options.min_rows < 1:
        raise ValueError(f"min_rows must be an integer, 1 or more; got {options.min_rows!r}.")
    if feature.sentinels.values:
        return _build_bins_with_sentinels(feature, options, row_indices, allow_single_value_bins)
    return _build_requested_bins(feature, options, row_indices, allow_single_value_bins)


def _build_bins_with_sentinels(
    feature: Feature, options: BinOptions, row_indices: IntArray, allow_single_value_bins: bool
) -> Bins:
    """Return the bins that the other values would have by themselves, and one for each sentinel in ``row_indices``."""
    values = feature.compute_value_weights(row_indices)[0]
    if not is_integer(options.bins):
        bins = _build_requested_bins(feature, options, row_indices, allow_single_value_bins)
        values = values[bins.find_bin_indices(values) >= 0]
        edges = _trim_edges_to_real_values(bins, values, feature.sentinels.find_real_slice(values))
        if edges is None:
            return bins
        options = options._replace(bins=feature.encoding.decode_values(edges))
    real_slice = feature.sentinels.find_real_slice(values)
    if len(values) and len(values[real_slice]) < 2:
        return Bins(values, has_intervals=False)
    real_row_indices = row_indices[~np.isin(feature.encoded_values[row_indices], feature.sentinels.values)]
    bins = _build_requested_bins(feature, options, real_row_indices, allow_single_value_bins)
    nodes = np.concatenate([values[: real_slice.start], bins.nodes, values[real_slice.stop :]])
    return Bins(nodes, bins.has_intervals, real_slice.start * bins.has_intervals)


def _trim_edges_to_real_values(bins: Bins, values: FloatArray, real_slice: slice) -> FloatArray | None:
    """Return the edges of ``bins``, ending at ``values[real_slice]`` on each side that has a sentinel.

    Return None if no bin holds both a sentinel and a real value.
    """
    bin_indices = bins.find_bin_indices(values)
    if not np.isin(np.delete(bin_indices, real_slice), bin_indices[real_slice]).any():
        return None
    edges = bins.nodes
    if real_slice.start > 0:
        edges = np.maximum(edges, values[real_slice.start])
    if real_slice.stop < len(values):
        edges = np.minimum(edges, values[real_slice.stop - 1])
    return np.unique(edges)


def _build_requested_bins(
    feature: Feature, options: BinOptions, row_indices: IntArray, allow_single_value_bins: bool
) -> Bins:
    if is_integer(options.bins):
        bins = _build_quantile_bins(feature, options.bins, row_indices, allow_single_value_bins)
        if options.min_rows == 1:  # A quantile bin is never empty.
            return bins
    else:
        bins = _build_explicit_bins(feature, options.bins)
    if feature.encoding.is_categorical:
        return bins
    # A sample usually shows that no bin is too small.
    stride = len(row_indices) // (_SAMPLE_ROWS_PER_BIN * options.min_rows * bins.bin_count)
    if stride > 1 and bins.count_rows(feature, row_indices[::stride]).min() >= options.min_rows:
        return bins
    return _merge_small_bins(bins, bins.count_rows(feature, row_indices), options.min_rows)


def _build_explicit_bins(feature: Feature, values: object) -> Bins:
    """Return the bins for ``values``, a list of edges or categories. A repeated category is used once."""
    nodes = _encode_explicit_values(feature, values, "bins", MAX_BIN_COUNT)
    if feature.encoding.is_categorical:
        first_indices = np.unique(nodes, return_index=True)[1]
        return Bins(nodes[np.sort(first_indices)], has_intervals=False)
    if len(nodes) < 2 or (nodes[1:] <= nodes[:-1]).any():
        raise ValueError("bins must be at least two edges in increasing order, without duplicates.")
    return Bins(nodes, has_intervals=True)


def _build_quantile_bins(
    feature: Feature, bin_count: int, row_indices: IntArray, allow_single_value_bins: bool
) -> Bins:
    """Return at most ``bin_count`` quantile intervals, or single-value bins for categories and few distinct values."""
    _validate_size("bins", bin_count, 1, MAX_BIN_COUNT)
    distinct_values, weights = feature.compute_value_weights(row_indices)
    if not len(distinct_values):
        distinct_values, weights = feature.compute_value_weights()
    if feature.encoding.is_categorical:
        present_codes = np.intersect1d(distinct_values, feature.displayed_category_codes)
        return Bins(present_codes if len(present_codes) else feature.displayed_category_codes, has_intervals=False)
    max_single_value_bins = bin_count + 1 if allow_single_value_bins else 1
    if len(distinct_values) <= max_single_value_bins:
        return Bins(distinct_values, has_intervals=False)
    return Bins(compute_quantile_edges(distinct_values, weights, int(bin_count)), has_intervals=True)


def _merge_small_bins(bins: Bins, row_counts: IntArray, min_rows: int) -> Bins:
    """Merge each bin with fewer than ``min_rows`` rows into the next bin, and any remainder into the previous bin."""
    if row_counts.min() >= min_rows or bins.bin_count <= 1:
        return bins
    # As intervals, single values are the right edges, and the first value is also a left edge.
    if bins.has_intervals:
        edges = bins.nodes
    else:
        edges = np.r_[bins.nodes[0], bins.nodes]
    right_edge_indices = []
    accumulated_count = 0
    for bin_index, row_count in enumerate(row_counts.tolist()):
        accumulated_count += row_count
        if accumulated_count >= min_rows:
            right_edge_indices.append(bin_index + 1)
            accumulated_count = 0
    return Bins(edges[[0, *right_edge_indices[:-1], -1]], has_intervals=True)


def compute_interpolation_weights(grid: FloatArray, encoded_value: float, is_categorical: bool) -> FloatArray:
    """Return the weight of each point of ``grid`` in a curve's value at ``encoded_value``.

    A numeric feature is interpolated linearly. For a categorical feature, the matching category has weight 1.
    """
    if is_categorical:
        return (grid == encoded_value).astype(float)
    lower_indices, fractions = locate_in_grid(grid, np.array([encoded_value]))
    weights = np.zeros(len(grid) + 1)
    weights[lower_indices[0]] = 1 - fractions[0]
    weights[lower_indices[0] + 1] = fractions[0]
    return weights[:-1]


def locate_in_grid(grid: FloatArray, encoded_values: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return the index of the point below each value in the increasing ``grid``, and the fraction to the next point."""
    fractional_indices = np.interp(encoded_values, grid, np.arange(len(grid)))
    lower_indices = np.minimum(fractional_indices.astype(int), max(len(grid) - 2, 0))
    return lower_indices, fractional_indices - lower_indices


def compute_node_weights(
    lower_indices: IntArray, fractions: FloatArray, weights: FloatArray, node_count: int
) -> FloatArray:
    """Return the weight of each node in the weighted mean of a curve at values located by ``locate_in_grid``.

    The result sums to 1, and is uniform if all ``weights`` are zero.
    """
    upper_weights = weights * fractions
    node_weights = np.bincount(lower_indices, weights - upper_weights, node_count + 1)
    node_weights[1:] += np.bincount(lower_indices, upper_weights, node_count)
    if not node_weights.any():
        return np.full(node_count, 1 / node_count)
    return node_weights[:-1] / node_weights.sum()


def find_nearest_grid_indices(grid: FloatArray, encoded_values: FloatArray, is_categorical: bool) -> IntArray:
    """Return the index in ``grid``, which may be unsorted, that is nearest to each of ``encoded_values``.

    A missing or infinite value, or a category that is not in ``grid``, maps to -1.
    """
    if is_categorical:
        return Bins(grid, has_intervals=False).find_bin_indices(encoded_values)
    sort_order = np.argsort(grid)
    lower_indices, fractions = locate_in_grid(grid[sort_order], np.nan_to_num(encoded_values))
    return np.where(np.isfinite(encoded_values), sort_order[lower_indices + (fractions > 0.5)], -1)
