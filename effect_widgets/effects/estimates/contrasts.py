"""The edits behind a feature's estimates, and the group means of the predictions and their gradients."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from effect_widgets import progress
from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.features.feature import Feature
from effect_widgets.effects.context import EffectContext, FeaturePoints
from effect_widgets.effects.intervals.delta_method import DeltaMethod
from effect_widgets.prediction.gradients.protocol import WeightedRows

_CHUNK_CELLS = 2**17
_POINT_FOR_EACH_CELL = "a point for each cell"
"""The cache key of the selection of points in which no two cells share one."""


@dataclass(frozen=True, eq=False)
class Contrasts:
    """Changes of one feature in the rows ``row_indices``, from its first slot to each of the others."""

    feature: Feature
    labels: list[str]
    encoded_values: FloatArray
    """The value in each slot, of shape (slots,), or (slots, rows) if it depends on the row."""
    row_indices: IntArray
    row_factors: FloatArray | float = 1.0
    """For a slope, the reciprocal of each row's distance between its two values."""
    is_slope: bool = False


class RowPartition(NamedTuple):
    """The group of each row of the table."""

    group_indices: IntArray
    group_count: int


def _iter_chunks(feature: Feature, encoded_values: FloatArray) -> Iterator[tuple[slice, FeaturePoints, IntArray]]:
    """Yield slices of the rows of ``encoded_values``, of shape (slots, rows), with their points and point indices."""
    slot_count, row_count = encoded_values.shape
    chunk_size = _CHUNK_CELLS // slot_count
    for start in range(0, row_count, chunk_size):
        row_slice = slice(start, start + chunk_size)
        values = encoded_values[:, row_slice]
        yield row_slice, [(feature, values.ravel())], np.arange(values.size).reshape(values.shape)


def predict_row_values(context: EffectContext, feature: Feature, encoded_values: FloatArray) -> FloatArray:
    """Predict each row of ``context`` at its own column of ``encoded_values``, of shape (slots, rows)."""
    predictions = np.empty(encoded_values.shape)
    row_count = len(context.row_indices)
    for row_slice, points, point_indices in _iter_chunks(feature, encoded_values):
        chunk_context = context.with_rows(context.row_indices[row_slice])
        with progress.track_subtask(row_slice.start / row_count, len(chunk_context.row_indices) / row_count):
            selection = (_POINT_FOR_EACH_CELL, point_indices)
            predictions[:, row_slice] = chunk_context.predict_points(points, selection, should_cache=False)
    return predictions


def _iter_prediction_blocks(context: EffectContext, contrasts: Contrasts) -> Iterator[tuple[slice, FloatArray]]:
    """Yield slices of the rows, each with its finite predictions of shape (slots, rows)."""
    feature = contrasts.feature
    encoded_values = contrasts.encoded_values
    if encoded_values.ndim == 1:
        points = [(feature, encoded_values)]
        for row_slice, block in context.iter_prediction_blocks(points):
            context.validate_finite(block, points, context.row_indices[row_slice])
            yield row_slice, block
        return
    predictions = predict_row_values(context, feature, encoded_values)
    if not np.isfinite(predictions).all():
        row_offset = np.argwhere(~np.isfinite(predictions))[0, 1]
        context.validate_finite(predictions, [(feature, encoded_values[:, row_offset])])
    yield slice(None), predictions


def _create_mean_weights(context: EffectContext, contrasts: Contrasts, partition: RowPartition) -> WeightedRows:
    """Return the rows with weights whose sum over a group is its weighted mean, times the ``row_factors``."""
    weights = context.table.get_row_weights(contrasts.row_indices)
    group_indices = partition.group_indices[contrasts.row_indices]
    weight_sums = np.bincount(group_indices, weights, partition.group_count)
    weights = weights / np.where(weight_sums > 0, weight_sums, 1)[group_indices]
    return WeightedRows(contrasts.row_indices, weights * contrasts.row_factors, group_indices, partition.group_count)


def compute_mean_changes(context: EffectContext, contrasts: Contrasts, partition: RowPartition) -> FloatArray:
    """Return each group's mean prediction in the first slot, then its mean change to each other slot.

    The shape is (slots, groups). A group without rows is NaN.
    """
    rows = _create_mean_weights(context, contrasts, partition)
    means = np.zeros((len(contrasts.encoded_values), partition.group_count))
    for row_slice, block in _iter_prediction_blocks(context.with_rows(contrasts.row_indices), contrasts):
        changes = block - block[0]  # Subtracting before summing preserves the digits of a small change.
        changes[0] = block[0]
        means += rows.select_rows(row_slice).sum_by_group(changes, np.ones((block.shape[1], 1)))[:, :, 0]
    has_rows = np.bincount(rows.group_indices, rows.weights, partition.group_count) > 0
    return np.where(has_rows, means, np.nan)


def compute_mean_gradients(
    context: EffectContext, contrasts: Contrasts, partition: RowPartition, delta_method: DeltaMethod
) -> FloatArray:
    """Return the whitened gradients of ``compute_mean_changes``, of shape (parameters, slots, groups)."""
    rows = _create_mean_weights(context, contrasts, partition)
    if contrasts.encoded_values.ndim == 1:
        points = [(contrasts.feature, contrasts.encoded_values)]
        gradients = delta_method.sum_row_gradients(rows, context.output, points)
    else:
        chunk_gradients = [
            delta_method.sum_row_gradients(rows.select_rows(row_slice), context.output, chunk_points, point_indices)
            for row_slice, chunk_points, point_indices in _iter_chunks(contrasts.feature, contrasts.encoded_values)
        ]
        gradients = np.sum(chunk_gradients, axis=0)
    changes = gradients - gradients[0]
    changes[0] = gradients[0]
    return np.moveaxis(changes, -1, 0)
