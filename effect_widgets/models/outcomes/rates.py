"""The conversion of an output to a rate per unit of exposure."""

from dataclasses import replace

import numpy as np

from effect_widgets.data.tables.table import Table
from effect_widgets.models.callable_model import CallableModel, ModelOutput
from effect_widgets.models.outcomes.sampling import LARGE_SAMPLE, MEDIUM_SAMPLE, Comparison, SamplePredictions
from effect_widgets.models.outcomes.values import compute_outcomes_or_nan

_MAX_LOG_BIAS = np.log(2)
_NEGLIGIBLE_LOG_RATE = 0.01
_MIN_STANDARD_ERRORS = 3
_EXACT_FRACTION = 0.02
"""On its training rows, a model reproduces the total of y far more closely than the standard error suggests."""


def convert_to_rate(table: Table, model: CallableModel, output: ModelOutput, samples: SamplePredictions) -> ModelOutput:
    """Return ``output`` as a rate per unit of exposure."""
    if model.output_kind not in ("prediction", "log"):
        raise ValueError(
            "exposure is for a model of counts or amounts. To weight a classifier's rows, use sample_weight."
        )
    rate_label = f"{output.label} per unit"
    output = replace(
        output,
        is_rate=True,
        label=f"{rate_label} of {table.exposure_name}",
        quantity_label=output.quantity_label or rate_label,
    )
    base_rate = model.adapter.get_base_rate()
    if base_rate is None or table.exposure is None:
        return output
    if _is_calibrated_with_base_rate(table, model, output, samples, base_rate):
        return output
    if model.output_kind == "log":
        return replace(output, shift=-np.log(base_rate))
    return replace(output, factor=1 / base_rate)


def _is_calibrated_with_base_rate(
    table: Table, model: CallableModel, output: ModelOutput, samples: SamplePredictions, base_rate: float
) -> bool:
    """Return whether the mean prediction matches the mean of y with ``base_rate``, rather than without it.

    XGBoost applies ``base_rate`` whenever it predicts without ``base_margin``, even if it was fitted with one. The
    model does not record that, so it is inferred from y. Raise ValueError if y fits both cases.
    """
    separation = abs(np.log(base_rate))
    y = compute_outcomes_or_nan(table, model, output, np.arange(table.n_rows))
    if not np.isfinite(y).any():
        raise ValueError("With exposure, an XGBoost model needs y too, to tell whether it was fitted with base_margin.")
    for size in (MEDIUM_SAMPLE, LARGE_SAMPLE):
        sample, stored_predictions = samples.predict_sample(size)
        predictions = output.compute_values(stored_predictions)
        comparison = Comparison.from_finite_rows(predictions, y[sample.row_indices], sample.weights)
        observed_rate = comparison.compute_mean(comparison.y)
        if observed_rate <= 0:
            continue
        ratio = comparison.compute_mean(comparison.predictions) / observed_rate
        distances = np.abs(np.log([ratio, ratio / base_rate]))
        residuals = comparison.y - comparison.predictions / ratio
        standard_error = comparison.compute_standard_error(residuals) / observed_rate
        # For normal errors, this is a likelihood ratio of exp(_MIN_STANDARD_ERRORS² / 2).
        is_significant = np.ptp(distances**2) > (_MIN_STANDARD_ERRORS * standard_error) ** 2
        is_exact = len(sample.row_indices) == table.n_rows and distances.min() < _EXACT_FRACTION * separation
        # A model that has not converged is far from y in both cases, and the nearer one is then no evidence.
        is_explained = distances.min() < max(separation, _MAX_LOG_BIAS)
        if (is_significant and is_explained) or is_exact or separation < _NEGLIGIBLE_LOG_RATE:
            return bool(distances[0] <= distances[1])
    raise ValueError(
        "y has too few events, or is too far from the predictions, to tell whether the XGBoost model was fitted with "
        f"base_margin, which changes its rates by a factor of {base_rate:.3g}. If it was, pass "
        "lambda X: model.predict(X, base_margin=np.zeros(len(X))) as the model; otherwise, lambda X: model.predict(X)."
    )
