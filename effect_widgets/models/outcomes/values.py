"""The observed outcomes that correspond to a model's output."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.tables.table import Table
from effect_widgets.models.callable_model import CallableModel, ModelOutput
from effect_widgets.notes import Note, NoteKind
from effect_widgets.validation import format_list, to_python_scalar

_MIN_PROBABILITY_ROWS = 10
"""The number of predictions in (0, 1) from which an output is assumed to be a probability."""


def get_target_names(table: Table, model: CallableModel) -> list[Hashable]:
    """Return the name of each outcome that ``model`` predicts: that in y, or else that in its training data."""
    outcome_name = model.adapter.get_outcome_name()
    if outcome_name and (not table.target_names or model.adapter.has_composite_outcome()):
        return [outcome_name]
    return table.target_names


def build_weight_notes(table: Table, model: CallableModel) -> tuple[Note, ...]:
    """Return a warning if ``model`` was fitted with weights, and those of the rows of ``table`` are not known."""
    if table.sample_weight is not None:
        return ()
    weight_name = model.adapter.get_weight_name()
    if not weight_name:
        return ()
    return (Note.create(NoteKind.FIT_WEIGHTS_UNKNOWN, weight_name=weight_name),)


def _get_target_column(table: Table, model: CallableModel, output: ModelOutput) -> pd.Series:
    """Return the column of y that ``output`` predicts."""
    y = table.y
    if y is None:
        raise ValueError("Observed outcomes need y. Pass it as Explainer(model, X, y).")
    if model.adapter.has_composite_outcome():
        return model.adapter.compute_composite_outcome(table.adapter, y)
    if y.shape[1] == 1:
        return y.iloc[:, 0]
    if output.target_index is not None:
        return y.iloc[:, output.target_index]
    output_names = [candidate.name for candidate in model.outputs]
    if y.shape[1] != len(output_names):
        raise ValueError(
            f"y has {y.shape[1]} columns but the model has {len(output_names)} outputs. Pass one for each."
        )
    return y.iloc[:, output_names.index(output.name)]


def _compute_class_indicator(target: pd.Series, model: CallableModel, output: ModelOutput) -> FloatArray:
    """Return 1 where ``target`` is the class of ``output``, NaN where it is missing, and 0 elsewhere."""
    observed_labels = set(target.dropna().unique())
    for attribute in ("name", "native_name"):
        model_labels = {getattr(candidate, attribute) for candidate in model.outputs}
        # y may lack classes or have unseen ones. Both at once suggests that it is encoded differently.
        if observed_labels and (observed_labels <= model_labels or observed_labels >= model_labels):
            return np.where(target.isna(), np.nan, target.isin([getattr(output, attribute)]))
    raise ValueError(
        f"y cannot be matched to the model's classes: y has {format_list(sorted(map(str, observed_labels)))}, and the "
        f"model {format_list(candidate.name for candidate in model.outputs)}. Pass output_names=, with y's label for "
        "each."
    )


def compute_outcome_values(
    table: Table, model: CallableModel, output: ModelOutput, pre_link: bool = False
) -> FloatArray:
    """Return y on the scale of ``output``, or for a class its indicator. ``pre_link`` ignores ``response="link"``."""
    target = _get_target_column(table, model, output)
    if output.outcome_error:
        raise ValueError(output.outcome_error)
    output_kind = model.pre_link_output_kind if pre_link else model.output_kind
    if output_kind not in ("prediction", "probability", "share") or not output.is_observable:
        raise ValueError(_format_scale_error(model, output))
    if output.encode_target:
        return output.encode_target(target)
    has_one_target = table.y is not None and (table.y.shape[1] == 1 or model.adapter.has_composite_outcome())
    if output_kind != "prediction" and len(model.outputs) > 1 and has_one_target:
        return _compute_class_indicator(target, model, output)
    values = _convert_target_to_floats(target)
    _validate_binary_encoding(values, output.compute_values(model.pre_link_predictions))
    if output.is_rate and table.exposure is None:
        raise ValueError("The model predicts rates, but the exposure of these rows is not known. Pass exposure=.")
    with np.errstate(all="ignore"):
        if table.exposure is not None:
            values = values / table.exposure
        if output.y_transform:
            return np.asarray(output.y_transform(values), dtype=float)
    return values


def _format_scale_error(model: CallableModel, output: ModelOutput) -> str:
    if output.response:
        return "Observed outcomes are not on the scale of response. Use response='auto'."
    if not output.is_observable:
        return f"y cannot be compared with the {output.label}, which is on another scale."
    if model.response == "auto":
        hint = "Pass a function that returns probabilities."
    else:
        hint = "Use response='auto'."
    return f"Observed outcomes are not on the model's {model.output_kind} scale. {hint}"


def _convert_target_to_floats(target: pd.Series) -> FloatArray:
    try:
        return pd.to_numeric(target).to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError):
        raise ValueError(
            f"y holds {target.iloc[0]!r}, but the model predicts numbers. Pass y as numbers; "
            f"for the probability of one class, as in y == {target.iloc[0]!r}."
        ) from None


def _validate_binary_encoding(y: FloatArray, predictions: FloatArray) -> None:
    """Raise ValueError if ``predictions`` are probabilities and ``y`` is encoded as 1 and 2, or as -1 and 1."""
    y_min = np.nanmin(y, initial=np.inf)
    y_max = np.nanmax(y, initial=-np.inf)
    is_probability = len(predictions) >= _MIN_PROBABILITY_ROWS and np.all((predictions > 0) & (predictions < 1))
    if is_probability and (y_min, y_max) in ((1, 2), (-1, 1)) and np.isin(y[np.isfinite(y)], (y_min, y_max)).all():
        raise ValueError(
            f"The model returns a probability, but y is coded {y_min:g} and {y_max:g}. "
            f"Pass y as True for the positive class, as in y == {y_max:g}."
        )


def compute_row_outcome(table: Table, model: CallableModel, output: ModelOutput, row_index: int) -> Hashable:
    """Return one row's y: on the scale of ``output`` for a regressor, otherwise unchanged, and None if unavailable."""
    if output.outcome_error:
        return None
    try:
        target = _get_target_column(table, model, output)
    except ValueError:
        return None
    outcome = to_python_scalar(target.iloc[row_index])
    if model.output_kind != "prediction" or not isinstance(outcome, int | float):
        return outcome
    values = np.array([outcome], dtype=float)
    with np.errstate(all="ignore"):
        if table.exposure is not None:
            values = values / table.exposure[row_index]
        if output.y_transform:
            values = output.y_transform(values)
    return float(values[0])


def compute_outcomes_or_nan(
    table: Table, model: CallableModel, output: ModelOutput, row_indices: IntArray
) -> FloatArray:
    """Return y for ``row_indices`` on the pre-link scale, or all NaN if y is absent or does not match ``output``."""
    try:
        return compute_outcome_values(table, model, output, pre_link=True)[row_indices]
    except ValueError:
        return np.full(len(row_indices), np.nan)
