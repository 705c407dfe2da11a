"""Detection of models that return class labels instead of numeric predictions. Labels must not be averaged."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from effect_widgets._typing import BoolArray
from effect_widgets.models.adapters import ClassLabels, ModelAdapter, find_inner_adapters
from effect_widgets.models.arrays import RawPredictions, convert_tensor_to_numpy
from effect_widgets.models.probability_check import is_in_unit_interval, sums_to_one
from effect_widgets.validation import format_list, to_python_scalar

_MAX_CLASS_COUNT = 30
_CLASS_COUNT_SAMPLE_SIZE = 1_000


def find_distinct_labels(y: pd.DataFrame | None) -> list[Hashable]:
    """Return the distinct values of ``y``, sorted as libraries sort classes, or [] if they cannot be class labels."""
    if y is None or y.shape[1] != 1 or y.iloc[:_CLASS_COUNT_SAMPLE_SIZE, 0].nunique() > _MAX_CLASS_COUNT:
        return []
    labels = [to_python_scalar(label) for label in y.iloc[:, 0].dropna().unique()]
    if any(isinstance(label, float) and not label.is_integer() for label in labels):
        return []
    return sorted(labels, key=lambda label: (isinstance(label, str), label))


def infer_class_labels(
    adapter: ModelAdapter, predictions: RawPredictions, y: pd.DataFrame | None
) -> ClassLabels | None:
    """Return the set of labels from which ``predictions`` are drawn, or None if they are numeric predictions."""
    values = np.asarray(convert_tensor_to_numpy(predictions))
    if adapter.declares_output_kind or not values.ndim or values.size != len(values):
        return None
    distinct_values = set(values.ravel().tolist())
    # Probabilities of exactly 0 and 1 cannot be distinguished from those labels.
    may_be_probabilities = values.dtype.kind == "f" and distinct_values <= {0, 1}
    for labels in _list_inner_labels(adapter):
        if not np.ndim(labels[0]) and distinct_values <= set(labels) and not may_be_probabilities:
            return labels
    if values.dtype.kind not in "iuUSO" or not all(isinstance(value, int | str) for value in distinct_values):
        return None
    y_labels = find_distinct_labels(y)
    if y is not None and len(y_labels) > 1 and distinct_values <= set(y_labels) and 2 * len(y_labels) <= len(y):
        return y_labels
    if values.dtype.kind in "iu" and hasattr(adapter.estimator, "predict") and 2 * len(distinct_values) <= len(values):
        raise ValueError(
            f"The model's predict returns integers ({format_list(sorted(distinct_values))}), which may be class "
            "labels. If so, pass y too, to get the fraction of each class. If they are numeric predictions, pass "
            "lambda X: model.predict(X) * 1.0."
        )
    return None


def infer_target_labels(predictions: RawPredictions, y: pd.DataFrame | None) -> ClassLabels | None:
    """Return the labels of each target if ``predictions`` is a list with a block of probabilities for each."""
    if not isinstance(predictions, list) or not predictions or np.ndim(predictions[0]) != 2:
        return None
    label_sets: list[list[Hashable]] = []
    for index, block in enumerate(map(np.asarray, map(convert_tensor_to_numpy, predictions))):
        if block.ndim != 2 or block.shape[1] < 2 or not is_in_unit_interval(block) or not sums_to_one(block.T):
            return None
        labels: list[Hashable] = []
        if y is not None and y.shape[1] == len(predictions):
            labels = find_distinct_labels(y.iloc[:, [index]])
        if len(labels) != block.shape[1]:
            labels = list(range(block.shape[1]))
        label_sets.append(labels)
    return label_sets


def _list_inner_labels(adapter: ModelAdapter) -> list[ClassLabels]:
    """Return the labels of each classifier or outlier detector that a user's function or object references."""
    label_sets = [
        [-1, 1] if inner_adapter.is_outlier_detector() else inner_adapter.get_class_labels()
        for inner_adapter in find_inner_adapters(adapter)
    ]
    return [labels for labels in label_sets if labels is not None]


def encode_labels_one_hot(predictions: RawPredictions, labels: ClassLabels) -> BoolArray:
    """Encode predicted labels as indicators of shape (rows, labels), with a block for each of several targets."""
    predicted_labels = np.asarray(convert_tensor_to_numpy(predictions))
    if np.ndim(labels[0]):
        columns = predicted_labels.reshape(-1, len(labels)).T
        return np.hstack(list(map(encode_labels_one_hot, columns, labels)))
    predicted_labels = predicted_labels.reshape(-1, 1)
    indicators = predicted_labels == np.asarray(labels)
    is_valid = indicators.any(axis=1)
    if not is_valid.all():
        invalid_label = to_python_scalar(predicted_labels[~is_valid][0, 0])
        raise ValueError(
            f"The model returned {invalid_label!r}, which is none of its classes: {format_list(labels)}. "
            "If it makes numeric predictions, have it return floats."
        )
    return indicators
