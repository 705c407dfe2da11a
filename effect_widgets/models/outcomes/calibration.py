"""The settings of a model that keep its mean prediction from matching the mean of y."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd

from effect_widgets._typing import FloatArray
from effect_widgets.models.adapters import ModelAdapter
from effect_widgets.models.callable_model import CallableModel, ModelOutput
from effect_widgets.models.outcomes.output_classes import OutputClass, list_output_classes
from effect_widgets.notes import Note, NoteKind


def add_calibration_notes(model: CallableModel, outputs: list[ModelOutput]) -> list[ModelOutput]:
    """Give each of ``outputs`` a note that names the settings, if any, by which it is not calibrated to y."""
    build_notes = partial(_build_notes, model.declaring_adapter, model.y, list_output_classes(model))
    return [replace(output, get_calibration_notes=partial(build_notes, output.target_index or 0)) for output in outputs]


def _build_notes(
    adapter: ModelAdapter, y: pd.DataFrame | None, classes: list[OutputClass], target_index: int
) -> tuple[Note, ...]:
    count_classes = cache(partial(_count_classes, y, classes, target_index))
    weightings = [weighting for weighting in adapter.list_class_weightings() if weighting.has_effect(count_classes)]
    settings = dict.fromkeys([*adapter.get_objective().bias_settings, *(weighting.setting for weighting in weightings)])
    if not settings:
        return ()
    return (Note.create(NoteKind.NOT_CALIBRATED, settings=" and ".join(settings)),)


def _count_classes(y: pd.DataFrame | None, classes: list[OutputClass], target_index: int) -> FloatArray | None:
    """Return the number of rows of ``y`` in each class of one target, or None if that is unknown."""
    labels = next((output_class.labels for output_class in classes if output_class.target_index == target_index), None)
    if y is None or labels is None:
        return None
    count_by_label = y.iloc[:, target_index].value_counts().to_dict()
    if len(count_by_label) == len(labels) and not set(count_by_label) & set(labels):
        labels = sorted(count_by_label, key=str)  # The model was fitted to their codes.
    return np.array([count_by_label.get(label, 0) for label in labels], dtype=float)
