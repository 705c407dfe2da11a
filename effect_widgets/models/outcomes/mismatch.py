"""Detection of a gross mismatch between the predictions and y."""

from dataclasses import replace

import numpy as np

from effect_widgets._typing import FloatArray
from effect_widgets.data.features.encoding import format_number
from effect_widgets.data.tables.table import Table
from effect_widgets.models.callable_model import CallableModel, ModelOutput
from effect_widgets.models.outcomes.inversion import invert_response
from effect_widgets.models.outcomes.sampling import MEDIUM_SAMPLE, SMALL_SAMPLE, Comparison, SamplePredictions
from effect_widgets.models.outcomes.values import compute_outcomes_or_nan
from effect_widgets.notes import Note, NoteKind

_MIN_MISMATCH_ROWS = 20
_MIN_MISMATCH_EVENTS = 5
_MAX_OUTPUTS_FOR_MISMATCH = 20
"""With more classes, each has too few validation rows to compare its predictions with y."""
_MIN_Z_SCORE_BY_SAMPLE = {SMALL_SAMPLE: 1.5, MEDIUM_SAMPLE: 4.0}
"""The first sample is already predicted. A suspicion that it raises is tested on the second."""
_MAX_MISMATCH_CORRELATION = -0.2
_CONSTANT_TOLERANCE = 0.02


def build_mismatch_notes(
    table: Table, model: CallableModel, output: ModelOutput, samples: SamplePredictions
) -> tuple[Note, ...]:
    """Return a warning if the predictions are grossly inconsistent with y. A merely inaccurate model gets none.

    They are compared on the response scale, even if the link scale is displayed.
    """
    # Predicted labels may all be the majority class.
    if table.y is None or model.output_kind == "share" or len(model.outputs) > _MAX_OUTPUTS_FOR_MISMATCH:
        return ()
    if model.adapter.has_omitted_offset():  # The predictions lack a term that y includes.
        return ()
    if model.pre_link_output_kind == "prediction":  # If the scale of y is ambiguous, use the more likely one.
        output = replace(output, outcome_error=None)
    pre_link_output = replace(output, factor=output.factor * np.exp(output.shift), shift=0.0)
    if model.response == "link" and output.complement_total is not None:
        pre_link_output = replace(pre_link_output, complement_total=1.0)
    for size, min_z_score in _MIN_Z_SCORE_BY_SAMPLE.items():
        sample, stored_predictions = samples.predict_sample(size)
        y = compute_outcomes_or_nan(table, model, output, sample.row_indices)
        comparison = Comparison.from_finite_rows(pre_link_output.compute_values(stored_predictions), y, sample.weights)
        with np.errstate(all="ignore"):
            if not _has_mismatch(comparison, model, output, min_z_score):
                return ()
    if _matches_before_response(model, pre_link_output, stored_predictions, y, sample.weights):
        return ()
    if np.sum(comparison.y != np.median(comparison.y)) < _MIN_MISMATCH_EVENTS:
        return ()
    note = Note.create(
        NoteKind.PREDICTION_MISMATCH,
        row_count=len(comparison.y),
        predicted_range=_format_range(comparison.predictions, comparison),
        observed_range=_format_range(comparison.y, comparison),
    )
    return (note,)


def _matches_before_response(
    model: CallableModel, output: ModelOutput, stored_predictions: FloatArray, y: FloatArray, weights: FloatArray
) -> bool:
    """Return whether the predictions match ``y`` on the model's scale, whose errors ``response`` may only magnify."""
    if output.response is None:
        return False
    model_output = replace(output, response=None)
    predictions = model_output.compute_values(stored_predictions)
    model_y = invert_response(output.response, y, predictions)
    if not np.isfinite(model_y[np.isfinite(y)]).all():
        return False
    comparison = Comparison.from_finite_rows(predictions, model_y, weights)
    with np.errstate(all="ignore"):
        return not _has_mismatch(comparison, model, model_output, _MIN_Z_SCORE_BY_SAMPLE[MEDIUM_SAMPLE])


def _format_range(values: FloatArray, comparison: Comparison) -> str:
    minimum = format_number(float(values.min()))
    maximum = format_number(float(values.max()))
    mean = format_number(comparison.compute_mean(values))
    if minimum == maximum:
        return f"all {mean}"
    return f"{minimum} to {maximum} (mean {mean})"


def _has_mismatch(comparison: Comparison, model: CallableModel, output: ModelOutput, min_z_score: float) -> bool:
    """Return whether the predictions are constant, anticorrelated, strongly biased, or on another scale than y."""
    predictions, y, _ = comparison
    if len(y) < _MIN_MISMATCH_ROWS or not np.ptp(y):
        return False
    residuals = comparison.residuals
    y_std = comparison.compute_std(y)
    bias = abs(comparison.compute_mean(residuals))
    lower_decile, median, upper_decile = comparison.compute_quantiles(y, [0.1, 0.5, 0.9])
    if np.ptp(predictions) <= 1e-6 * np.abs(predictions).max():
        # A model that found no signal predicts the mean or the median of y.
        return min(bias, abs(predictions[0] - median)) > _CONSTANT_TOLERANCE * y_std
    if _is_anticorrelated(comparison, min_z_score):
        return True
    relative_mse = comparison.compute_mean((residuals / y_std) ** 2)
    is_regressor = model.pre_link_output_kind == "prediction"
    if is_regressor and relative_mse > 4 and comparison.compute_quantiles(np.abs(residuals), [0.5])[0] > y_std:
        return True
    is_biased = bias > min_z_score * comparison.compute_standard_error(residuals)
    # A response such as np.exp turns the mean of a weak model into a smaller, geometric mean.
    is_flat = comparison.compute_std(predictions) < 0.4 * y_std and not output.response
    has_large_bias = is_biased and relative_mse > (1.2 if is_flat else 2)
    # The mean of a heavy-tailed y may exceed its upper decile.
    is_outside_deciles = predictions.max() < lower_decile or (is_biased and predictions.min() > upper_decile)
    is_on_other_scale = is_regressor and lower_decile < median < upper_decile and is_outside_deciles
    return bool((has_large_bias or is_on_other_scale) and not model.adapter.is_quantile_or_class_weighted())


def _is_anticorrelated(comparison: Comparison, min_z_score: float) -> bool:
    predictions, y, _ = comparison
    products = (predictions - comparison.compute_mean(predictions)) * (y - comparison.compute_mean(y))
    correlation = comparison.compute_mean(products) / comparison.compute_std(predictions) / comparison.compute_std(y)
    significant_correlation = -min_z_score / np.sqrt(comparison.effective_row_count)
    return correlation < min(significant_correlation, _MAX_MISMATCH_CORRELATION)
