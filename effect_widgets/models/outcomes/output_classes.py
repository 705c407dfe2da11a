"""The target and the class that each output of a classifier represents."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from effect_widgets._typing import FloatArray
from effect_widgets.models.callable_model import CallableModel, ModelOutput
from effect_widgets.validation import format_list


class OutputClass(NamedTuple):
    """One class of one target."""

    target_index: int
    labels: list[Hashable]
    """All the classes of the target."""
    class_index: int

    @property
    def label(self) -> Hashable:
        return self.labels[self.class_index]


def list_output_classes(model: CallableModel) -> list[OutputClass]:
    """Return the class of each output of ``model``, or [] if its outputs are not classes."""
    labels = model.class_labels
    if labels is None:
        return [OutputClass(0, [0, 1], index) for index in range(2) if model.is_binary]
    if np.ndim(labels[0]):
        label_sets = [list(target_labels) for target_labels in labels]
    elif model.is_multilabel:
        label_sets = [[0, 1]] * model.raw_output_count
    elif model.is_binary or len(labels) == model.raw_output_count:
        label_sets = [list(labels)]
    else:
        return []
    return [
        OutputClass(target_index, target_labels, class_index)
        for target_index, target_labels in enumerate(label_sets)
        for class_index in range(len(target_labels))
        if not model.is_multilabel or class_index == len(target_labels) - 1
    ]


def add_target_encoders(model: CallableModel, outputs: list[ModelOutput]) -> list[ModelOutput]:
    """Set ``target_index`` and ``encode_target`` of the outputs whose names are not simply values of y."""
    y = model.y
    classes = list_output_classes(model)
    if y is None or len(classes) != len(outputs):
        return outputs
    target_count = classes[-1].target_index + 1
    has_multiple_targets = model.is_multilabel or (model.class_labels is not None and np.ndim(model.class_labels[0]))
    if has_multiple_targets and y.shape[1] != target_count:
        error = f"y has {y.shape[1]} columns but the model has {target_count} targets. Pass a column for each."
        return [replace(output, outcome_error=error) for output in outputs]
    if y.shape[1] != target_count:
        return outputs
    border = model.declaring_adapter.get_target_border()
    if not has_multiple_targets and border is None and not _has_soft_labels(y.iloc[:, 0], classes[0]):
        return outputs
    return [
        replace(
            output, target_index=output_class.target_index, encode_target=partial(_encode_target, output_class, border)
        )
        for output, output_class in zip(outputs, classes, strict=True)
    ]


def _has_soft_labels(target: pd.Series, output_class: OutputClass) -> bool:
    """Return whether ``target`` holds the probability of class 1 instead of a label."""
    if output_class.labels != [0, 1] or not pd.api.types.is_float_dtype(target):
        return False
    values = target.to_numpy(float, na_value=np.nan)
    return bool(np.any((values > 0) & (values < 1))) and not np.any((values < 0) | (values > 1))


def _encode_target(output_class: OutputClass, border: float | None, target: pd.Series) -> FloatArray:
    """Return the indicator of ``output_class`` for each value of ``target``, or NaN where that is missing."""
    if border is not None:
        values = target.to_numpy(float, na_value=np.nan)
        return np.where(np.isnan(values), np.nan, (values > border) == output_class.class_index)
    if _has_soft_labels(target, output_class):
        return np.abs(1 - output_class.class_index - target.to_numpy(float, na_value=np.nan))
    observed_labels = set(target.dropna().unique())
    model_labels = set(output_class.labels)
    if not (observed_labels <= model_labels or observed_labels >= model_labels):
        raise ValueError(
            f"y cannot be matched to the model's classes: its column {target.name!r} has "
            f"{format_list(sorted(map(str, observed_labels)))}, and the model "
            f"{format_list(map(str, output_class.labels))}. Pass y with the labels that the model was fitted to."
        )
    return np.where(target.isna(), np.nan, target.isin([output_class.label]))
