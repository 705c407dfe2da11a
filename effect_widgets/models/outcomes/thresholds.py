"""The value of each output at which the model's own decision changes."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.special import expit, logit

from effect_widgets.data.features.encoding import format_exact_number
from effect_widgets.models.adapters import DecisionThreshold
from effect_widgets.models.callable_model import CallableModel, ModelOutput
from effect_widgets.models.outcomes.output_classes import OutputClass, list_output_classes

_MIN_UNSATURATED_PROBABILITY = 1e-4
_MIN_DISTINCT_SCORES = 3
_PROBABILITY_TOLERANCE = 1e-6


def add_thresholds(model: CallableModel, outputs: list[ModelOutput]) -> list[ModelOutput]:
    """Set ``stored_threshold`` and ``includes_threshold`` of each output on which a decision is made."""
    classes = list_output_classes(model)
    if len(classes) != len(outputs) or all(len(output_class.labels) != 2 for output_class in classes):
        threshold = _get_conventional_threshold(model)
        includes_threshold = model.declaring_adapter.is_outlier_detector()
        return [
            replace(output, stored_threshold=threshold, includes_threshold=includes_threshold) for output in outputs
        ]
    read_threshold = cache(model.declaring_adapter.get_decision_threshold)
    return [
        _add_class_threshold(model, output, output_class, read_threshold(output_class.target_index))
        for output, output_class in zip(outputs, classes, strict=True)
    ]


def average_thresholds(outputs: list[ModelOutput]) -> float | None:
    """Return the stored threshold for the mean of several models, at which their margins average zero."""
    thresholds = [output.stored_threshold for output in outputs if output.stored_threshold is not None]
    if len(thresholds) < len(outputs):
        return None
    if len(set(thresholds)) == 1:
        return thresholds[0]
    return float(np.mean(thresholds))


def format_threshold(threshold: float) -> str:
    """Format ``threshold`` exactly if a user could have typed it, and to six digits if it was computed."""
    if float(f"{threshold:.12g}") != threshold:
        threshold = float(f"{threshold:.6g}")
    return format_exact_number(threshold)


def _get_conventional_threshold(model: CallableModel) -> float | None:
    """Return the stored value of a probability of 0.5, or 0 for an outlier score. It is None for other outputs."""
    adapter = model.declaring_adapter
    if adapter.is_outlier_detector() or model.output_kind == "log-odds":
        return 0.0
    if model.output_kind in ("probability", "share") or adapter.has_binary_outcome():
        return _convert_to_stored_scale(model, 0.5)
    if any(statistic.inverse_link is expit for statistic in adapter.get_objective().statistics):
        return 0.0
    return None


def _add_class_threshold(
    model: CallableModel, output: ModelOutput, output_class: OutputClass, declared_threshold: DecisionThreshold | None
) -> ModelOutput:
    if len(output_class.labels) != 2:
        return replace(output, stored_threshold=_get_conventional_threshold(model))
    if model.output_kind == "softmax score" or (model.output_kind == "score" and _stores_both_classes(model)):
        return output  # The decision depends on the difference of two outputs.
    if model.output_kind == "share":  # The threshold has been applied already.
        declared_threshold = None
    if declared_threshold is not None:
        value = _convert_declared_threshold(model, declared_threshold)
    elif model.output_kind == "score":
        value = model.binary_total / 2
    else:
        value = 0.5
    is_second_class = output_class.class_index == 1
    if not is_second_class and not model.is_binary:
        value = 1 - value
    is_inclusive = declared_threshold is not None and declared_threshold.is_inclusive
    return replace(
        output,
        stored_threshold=_convert_to_stored_scale(model, value),
        includes_threshold=is_inclusive == is_second_class,
    )


def _stores_both_classes(model: CallableModel) -> bool:
    return not model.is_binary and not model.is_multilabel


def _convert_to_stored_scale(model: CallableModel, value: float) -> float:
    """Apply the link of ``response="link"``, if any, to ``value``."""
    if model.output_kind == "log-odds":
        return float(logit(value))
    if model.output_kind == "log":
        return float(np.log(value))
    return value


def _convert_declared_threshold(model: CallableModel, threshold: DecisionThreshold) -> float:
    """Return ``threshold`` on the scale of ``pre_link_predictions``, or NaN if they do not determine the decision."""
    has_probabilities = not (model.pre_link_output_kind == "score" and model.binary_total == 0)
    if threshold.is_probability == has_probabilities:
        return threshold.value
    if not threshold.is_probability and _stores_raw_scores(model):
        return threshold.value
    coefficients = _fit_log_odds(model)
    if coefficients is None:
        return np.nan
    slope, intercept = coefficients
    if has_probabilities:
        return float(expit(slope * threshold.value + intercept))
    return float((logit(threshold.value) - intercept) / slope)


def _stores_raw_scores(model: CallableModel) -> bool:
    """Return whether ``predict_proba`` returns the raw scores, as it does for binary:logitraw in XGBoost 3.2."""
    predict_scores = model.declaring_adapter.get_raw_score_function()
    if predict_scores is None:
        return False
    return np.array_equal(model.predict_sample_with(predict_scores), model.pre_link_predictions)


def _fit_log_odds(model: CallableModel) -> tuple[float, float] | None:
    """Return the slope and intercept of the log-odds in the raw score, or None if the sample shows no such line."""
    adapter = model.declaring_adapter
    predict_scores = adapter.get_raw_score_function()
    predict_probabilities = adapter.get_probability_function()
    if not model.is_binary or predict_scores is None or predict_probabilities is None:
        return None
    scores = model.predict_sample_with(predict_scores)[-1]
    probabilities = model.predict_sample_with(predict_probabilities)[-1]

    def matches_sample(slope: float, intercept: float) -> bool:
        return np.allclose(expit(slope * scores + intercept), probabilities, 0, _PROBABILITY_TOLERANCE, equal_nan=True)

    if matches_sample(1, 0):
        return 1, 0
    is_unsaturated = np.minimum(probabilities, 1 - probabilities) > _MIN_UNSATURATED_PROBABILITY
    if len(np.unique(scores[is_unsaturated])) < _MIN_DISTINCT_SCORES:
        return None
    slope, intercept = np.polyfit(scores[is_unsaturated], logit(probabilities[is_unsaturated]), 1)
    if slope > 0 and matches_sample(slope, intercept):
        return slope, intercept
    return None
