"""Findings of the kind ``sentinel``: values that look like undeclared missing codes."""

import numpy as np

from effect_widgets.data.features.feature import Feature
from effect_widgets.data.tables.missing_values import format_missing_values_option
from effect_widgets.effects.context import EffectContext
from effect_widgets.effects.diagnostics.detector import CheckSkippedError, DetectorInput, format_size
from effect_widgets.effects.rankings.importance import clip_rounding_error
from effect_widgets.results.findings import Finding

_MAX_COMPARED_ROWS = 500


def detect_sentinels(detector_input: DetectorInput, feature: Feature) -> list[Finding]:
    """Return one finding for all the sentinels of ``feature``, located at the most frequent, if any row has one."""
    context = detector_input.context
    table = context.table
    sentinels = feature.sentinels.values
    if not sentinels or not table.is_used_by_model(feature.edited_column_indices):
        return []
    # The order is that of the table's samples, so a prefix is a random sample.
    row_indices = context.segment.shuffled_row_indices
    is_sentinel = np.isin(feature.encoded_values[row_indices], sentinels) & (table.get_row_weights(row_indices) > 0)
    row_indices = row_indices[is_sentinel]
    if not len(row_indices):
        return []
    codes, code_weights = feature.compute_value_weights(row_indices)
    median = _compute_real_median(feature)
    size = _compute_prediction_shift(context.with_rows(np.sort(row_indices[:_MAX_COMPARED_ROWS])), feature, median)
    row_text = "1 row" if len(row_indices) == 1 else f"{len(row_indices):,} rows"
    message = (
        f"{feature.name} is {' or '.join(map(feature.format_exact_value, codes))} in {row_text}, which looks like a "
        f"missing code, and moves the prediction by {format_size(size)} on average from that at the median, "
        f"{feature.encoding.format_value(median)}; if it is one, check that the model is meant to receive it, and pass "
        f"{format_missing_values_option(table.user_missing_codes, table.column_names, feature)}."
    )
    return [
        Finding("sentinel", feature.name, feature.encoding.decode_value(codes[code_weights.argmax()]), size, message)
    ]


def _compute_real_median(feature: Feature) -> float:
    """Return the weighted lower median of the values of ``feature`` that are not sentinels."""
    values, weights = feature.compute_value_weights()
    real_slice = feature.sentinels.find_real_slice(values)
    cumulative_weights = weights[real_slice].cumsum()
    return float(values[real_slice][cumulative_weights.searchsorted(cumulative_weights[-1] / 2)])


def _compute_prediction_shift(context: EffectContext, feature: Feature, encoded_value: float) -> float:
    """Return the mean absolute change in the rows' finite predictions if ``feature`` is set to ``encoded_value``."""
    # Both come from one query, so that an engine's rounding cannot make them differ.
    points, point_indices = np.unique(
        np.append(feature.encoded_values[context.row_indices], encoded_value), return_inverse=True
    )
    points_per_row = np.stack([point_indices[:-1], np.full(len(context.row_indices), point_indices[-1])])
    predictions = context.predict_points([(feature, points)], ("sentinels", points_per_row), should_cache=False)
    is_finite = np.isfinite(predictions).all(axis=0)
    if not is_finite.any():
        raise CheckSkippedError("the model's predictions are not finite at a suspected missing code")
    predictions = predictions[:, is_finite]
    shift = np.average(np.abs(predictions[0] - predictions[1]), weights=context.weights.values[is_finite])
    return clip_rounding_error(float(shift), predictions)
