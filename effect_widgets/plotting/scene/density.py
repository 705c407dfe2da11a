"""Rasterizes any number of curves into one density image."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import repeat

import numpy as np

from effect_widgets._typing import BoolArray, FloatArray, IntArray
from effect_widgets.plotting.scene.palette import parse_hex_color
from effect_widgets.plotting.scene.scene import Axis, RasterLayer
from effect_widgets.progress import raise_if_cancelled

_WIDTH_PIXELS = 320
_HEIGHT_PIXELS = 200
_SHADE_COUNT = 32
_MAX_ALPHA = 215
_SATURATION_QUANTILE = 0.98
"""The quantile of the nonzero pixel counts that is drawn with the darkest shade."""
_UNREALISTIC_OPACITY_FACTOR = 0.35
_SINGLE_CURVE_OPACITY = 0.17
"""Keeps an isolated curve visible in a plot of a million curves."""
_DEDUPLICATION_THRESHOLD = 3_000
"""With more curves than this, segments that have the same end pixels are rasterized once."""
_BLOCK_VALUE_COUNT = 12_000
"""The number of y values that are converted together. Their arrays fit the CPU's cache, and cause no page faults."""


def count_curves_per_pixel(
    get_y_values: Callable[[IntArray], FloatArray],
    path: tuple[FloatArray, IntArray],
    x_axis: Axis,
    y_axis: Axis,
    is_marked: BoolArray | None = None,
) -> FloatArray:
    """Count the unmarked and the marked curves that cross each pixel, as an array of shape (2, width, height).

    ``get_y_values`` returns a new array of shape (points, curves) for some point indices of ``path``. ``is_marked``
    has that shape for all the points; a segment is marked if both its ends are.
    """
    vertex_x, point_indices = path
    vertex_columns = np.rint(x_axis.to_fractions(vertex_x) * _WIDTH_PIXELS).clip(0, _WIDTH_PIXELS).astype(int)
    is_visible_segment = (point_indices[:-1] >= 0) & (point_indices[1:] >= 0) & (np.diff(vertex_columns) > 0)
    segments = np.flatnonzero(is_visible_segment)
    endpoints = np.column_stack([point_indices[segments], point_indices[segments + 1]])
    pixel_rows = _iter_pixel_rows(get_y_values, endpoints.ravel(), y_axis)
    counts = np.zeros((_WIDTH_PIXELS, 2, _HEIGHT_PIXELS), dtype=np.float32)
    columns = vertex_columns.tolist()
    for segment, (start_index, end_index) in zip(segments.tolist(), endpoints.tolist(), strict=True):
        if is_marked is None:
            is_segment_marked = None
        else:
            is_segment_marked = is_marked[start_index] & is_marked[end_index]
        left, right = columns[segment : segment + 2]
        counts[left:right] += _rasterize_segments(next(pixel_rows), next(pixel_rows), right - left, is_segment_marked)
    counts[:, :, [0, -1]] = 0  # Curves outside the y axis were clipped to these rows.
    return counts.transpose(1, 0, 2)


def _iter_pixel_rows(
    get_y_values: Callable[[IntArray], FloatArray], point_indices: IntArray, y_axis: Axis
) -> Iterator[FloatArray]:
    """Yield the curves' pixel rows at each of ``point_indices``. Consecutive equal indices are converted once."""
    run_starts = np.flatnonzero(np.diff(point_indices, prepend=-1))
    run_lengths = iter(np.diff(run_starts, append=len(point_indices)).tolist())
    remaining_indices = point_indices[run_starts]
    block_size = 1  # The first block gives the number of curves.
    while len(remaining_indices):
        block = _to_pixel_rows(get_y_values(remaining_indices[:block_size]), y_axis)
        remaining_indices = remaining_indices[block_size:]
        block_size = max(_BLOCK_VALUE_COUNT // block.shape[1], 1)
        for pixel_rows in block:
            yield from repeat(pixel_rows, next(run_lengths))


def _to_pixel_rows(y_values: FloatArray, y_axis: Axis) -> FloatArray:
    """Convert ``y_values``, which are overwritten, to fractional pixel rows within the image. NaN maps to row 0."""
    y_values -= y_axis.low
    y_values *= _HEIGHT_PIXELS / (y_axis.high - y_axis.low)
    pixel_rows = y_values.astype(np.float32, order="C")
    np.fmax(pixel_rows, 0, out=pixel_rows)
    return np.fmin(pixel_rows, _HEIGHT_PIXELS - 0.5, out=pixel_rows)


@cache
def _compute_column_geometry(column_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the fraction of a segment at the center of each of its columns, and each column's flat pixel offset."""
    columns = np.arange(column_count, dtype=np.float32)[:, None]
    return (columns + 0.5) / column_count, columns * (2 * _HEIGHT_PIXELS)


def _rasterize_segments(
    start_rows: FloatArray, end_rows: FloatArray, column_count: int, is_marked: BoolArray | None
) -> np.ndarray:
    """Count the line segments in each pixel, as an array of shape (column_count, 2, height)."""
    origins: FloatArray
    rises: np.ndarray
    weights = None
    if is_marked is not None:
        origins = start_rows + np.float32(_HEIGHT_PIXELS) * is_marked
        rises = end_rows - start_rows
    elif len(start_rows) > _DEDUPLICATION_THRESHOLD:
        raise_if_cancelled()
        pair_counts = np.bincount(start_rows.astype(np.int32) * _HEIGHT_PIXELS + end_rows.astype(np.int32))
        unique_starts, unique_ends = np.divmod(np.flatnonzero(pair_counts), _HEIGHT_PIXELS)
        origins = unique_starts + 0.5
        rises = unique_ends - unique_starts
        weights = np.tile(pair_counts[pair_counts > 0], column_count)
    else:
        origins = start_rows
        rises = end_rows - start_rows
    fractions, column_offsets = _compute_column_geometry(column_count)
    flat_indices = rises * fractions
    flat_indices += origins
    flat_indices += column_offsets
    pixel_count = 2 * _HEIGHT_PIXELS * column_count
    counts = np.bincount(flat_indices.astype(np.intp).ravel(), weights, pixel_count)
    return counts[:pixel_count].astype(np.float32).reshape(-1, 2, _HEIGHT_PIXELS)


def build_density_layer(
    counts: FloatArray, plausible_counts: FloatArray | None, x_axis: Axis, y_axis: Axis, color: str
) -> RasterLayer:
    """Shade each pixel by ``counts``, of shape (width, height). Fade the part that ``plausible_counts`` excludes."""
    image = _blur_vertically(counts)
    saturation_count = _estimate_saturation_count(image)
    opacity = _compute_opacity(image, saturation_count)
    if plausible_counts is not None:
        opacity *= _UNREALISTIC_OPACITY_FACTOR
        np.maximum(opacity, _compute_opacity(_blur_vertically(plausible_counts), saturation_count), out=opacity)
    opacity *= 1 - _SINGLE_CURVE_OPACITY
    opacity += _SINGLE_CURVE_OPACITY * np.minimum(3 * image, 1)
    shades = (opacity * (_SHADE_COUNT - 1) + 0.5).astype(np.uint8)
    rgb = np.tile(parse_hex_color(color), (_SHADE_COUNT, 1))
    return RasterLayer(
        key="density",
        x=np.array([x_axis.low, x_axis.high]),
        y=np.array([y_axis.low, y_axis.high]),
        pixels=np.ascontiguousarray(shades.T[::-1]),
        palette=np.column_stack([rgb, np.linspace(0, _MAX_ALPHA, _SHADE_COUNT)]).astype(np.uint8),
    )


def _blur_vertically(counts: FloatArray) -> FloatArray:
    """Smooth ``counts``, of shape (width, height), along its height with a binomial filter."""
    padded = np.zeros((_WIDTH_PIXELS + 1, _HEIGHT_PIXELS + 2), dtype=np.float32)
    padded[:-1, 2:] = counts
    # The zeros separate the columns, so one contiguous pass filters them all.
    flat = padded.ravel()
    for _ in range(4):
        flat = flat[:-1] + flat[1:]
    return flat[: _WIDTH_PIXELS * padded.shape[1]].reshape(_WIDTH_PIXELS, -1)[:, :_HEIGHT_PIXELS] / 16


def _estimate_saturation_count(image: FloatArray) -> float:
    sampled_columns = image[::8]
    nonzero_counts = np.sort(sampled_columns[sampled_columns > 0])
    if not len(nonzero_counts):
        return 1.0
    return nonzero_counts[int(_SATURATION_QUANTILE * len(nonzero_counts))]


def _compute_opacity(image: FloatArray, saturation_count: float) -> FloatArray:
    """Return ``min(image / saturation_count, 1) ** 0.75``."""
    root = image / saturation_count
    np.sqrt(np.minimum(root, 1, out=root), out=root)
    root *= np.sqrt(root)
    return root
