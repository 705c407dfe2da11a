"""The scale of each output of a model, and the scale on which y is given."""

import re
from dataclasses import replace

import numpy as np
from scipy.special import exp10

from effect_widgets._typing import FloatArray
from effect_widgets.data.tables.table import Table
from effect_widgets.models.callable_model import CallableModel, ElementwiseFunction, ModelOutput
from effect_widgets.models.outcomes.mismatch import build_mismatch_notes
from effect_widgets.models.outcomes.rates import convert_to_rate
from effect_widgets.models.outcomes.sampling import MEDIUM_SAMPLE, Comparison, SamplePredictions
from effect_widgets.models.outcomes.scale_evidence import has_short_decimals
from effect_widgets.models.outcomes.scale_inference import ScaleDecision, ScaleInference
from effect_widgets.models.outcomes.values import build_weight_notes, compute_outcome_values, get_target_names
from effect_widgets.models.outputs import UNBOUNDED, build_named_outputs, parse_quantity
from effect_widgets.notes import Note

_MAX_INSPECTED_OUTCOMES = 1_000
_TRANSFORMED_NAME = re.compile(r"(?:^|[\W_])(?:[Ll]og|LOG|[Ll]n|LN|sqrt)|(?:log|Log|Ln)(?:1p|10|2)?$")
"""Matches a name that states its own scale, such as "logwage" or "price_ln"."""
_EXPONENTIALS = (np.exp, np.expm1, np.exp2, exp10)
_AMBIGUOUS_RESPONSE_MESSAGE = (
    "The predictions do not show whether y is on the model's scale or on that of response. Leave out response, and "
    "pass a function that applies it, as in lambda X: np.expm1(model.predict(X)), with y on the scale of its result."
)
_AMBIGUOUS_TRANSFORM_MESSAGE = (
    "The predictions do not show whether y is already {outcome_name}. Pass lambda X: model.predict(X) as the model, "
    "with y as {outcome_name}."
)


def build_outputs(
    table: Table,
    model: CallableModel,
    response: str | ElementwiseFunction,
    output_names: object,
    samples: SamplePredictions,
) -> list[ModelOutput]:
    """Build the outputs of ``model``. ``response`` and ``output_names`` are the user's arguments."""
    # Matching y to an output reads model.outputs, so the unscaled outputs are set first.
    model.outputs = build_named_outputs(model, get_target_names(table, model), output_names, response)
    outputs = model.outputs
    if model.response == "auto":
        outputs = _resolve_scales(table, model, response if callable(response) else None, samples)
    if table.exposure is not None or model.adapter.has_exposure():
        outputs = [convert_to_rate(table, model, output, samples) for output in outputs]
    prediction_note = model.adapter.build_prediction_note()
    model_notes: tuple[Note, ...] = (prediction_note,) if prediction_note else ()
    model_notes += build_weight_notes(table, model)
    return [
        replace(output, notes=model_notes + build_mismatch_notes(table, model, output, samples)) for output in outputs
    ]


def _resolve_scales(
    table: Table, model: CallableModel, response: ElementwiseFunction | None, samples: SamplePredictions
) -> list[ModelOutput]:
    """Infer which scale y is on, and return the outputs with a matching label, ``response`` and ``y_transform``."""
    if model.outputs[0].response is not None:  # The model declares that response maps it to the scale of y.
        return model.outputs
    if response is None and model.adapter.get_outcome_transform() is None:
        return model.outputs
    if response:
        for output in model.outputs:
            _validate_response(response, output.compute_values(model.pre_link_predictions))
    if model.output_kind == "prediction" and table.y is not None and table.y.shape[1] == 1:
        # Several quantiles of one target share its scale.
        decision = _decide_scale(table, model, model.get_output(None), response, samples)
        decisions = [decision] * len(model.outputs)
    else:
        decisions = [_decide_scale(table, model, output, response, samples) for output in model.outputs]
    return [
        _apply_decision(table, model, output, response, decision)
        for output, decision in zip(model.outputs, decisions, strict=True)
    ]


def _compute_all_outcomes(table: Table, model: CallableModel, output: ModelOutput) -> FloatArray:
    try:
        return compute_outcome_values(table, model, output, pre_link=True)
    except ValueError:  # y is absent, or does not match the output.
        return np.full(1, np.nan)


def _decide_scale(
    table: Table,
    model: CallableModel,
    output: ModelOutput,
    response: ElementwiseFunction | None,
    samples: SamplePredictions,
) -> ScaleDecision:
    y = _compute_all_outcomes(table, model, output)
    if not np.isfinite(y).any():
        return ScaleDecision(is_raw=False)
    if response and model.output_kind != "prediction":
        return ScaleDecision(_is_recalibration(output, y, response, samples))
    outcome_transform = model.adapter.get_outcome_transform()
    is_transformed = model.adapter.is_outcome_transformed(y) if outcome_transform else None
    if is_transformed is not None:
        return ScaleDecision(is_raw=not is_transformed)
    may_be_biased = model.adapter.is_quantile_or_class_weighted()
    return ScaleInference(output, y, response, outcome_transform, may_be_biased).decide_scale(samples)


def _is_recalibration(
    output: ModelOutput, indicators: FloatArray, response: ElementwiseFunction, samples: SamplePredictions
) -> bool:
    """Return whether ``response`` lowers the Brier score of a class's probability, so that it remains one."""
    sample, stored_predictions = samples.predict_sample(MEDIUM_SAMPLE)
    probabilities = output.compute_values(stored_predictions)
    comparison = Comparison.from_finite_rows(probabilities, indicators[sample.row_indices], sample.weights)
    with np.errstate(all="ignore"):
        response_error = comparison.compute_mean((comparison.y - response(comparison.predictions.copy())) ** 2)
    return response_error < comparison.compute_mean(comparison.residuals**2)


def _apply_decision(
    table: Table,
    model: CallableModel,
    output: ModelOutput,
    response: ElementwiseFunction | None,
    decision: ScaleDecision,
) -> ModelOutput:
    outcome_transform = model.adapter.get_outcome_transform()
    outcome_name = model.adapter.get_outcome_name()
    is_on_response_scale = decision.is_raw
    if response and outcome_transform and decision.is_raw:
        is_on_response_scale = _is_inverse(response, outcome_transform, _compute_all_outcomes(table, model, output))
    if decision.is_ambiguous:
        message = _AMBIGUOUS_RESPONSE_MESSAGE if response else _AMBIGUOUS_TRANSFORM_MESSAGE
        output = replace(output, outcome_error=message.format(outcome_name=outcome_name))
    if response and is_on_response_scale:
        if outcome_transform and output.name == outcome_name:  # y has no name, so the label is of the model's scale.
            output = _add_response_to_labels(output, response)
        return replace(output, response=response, bounds=UNBOUNDED)
    if outcome_transform and decision.is_raw:
        output = replace(output, y_transform=outcome_transform)
    has_default_name = output.name == output.native_name
    if outcome_transform and (decision.is_raw or (has_default_name and not response)):
        prefix = output.label.removesuffix(str(output.name))  # Such as "0.9 quantile of ".
        quantity_label = parse_quantity(outcome_name) or (outcome_name if prefix else None)
        output = replace(output, label=prefix + outcome_name, quantity_label=quantity_label)
    if response:
        labeled_output = _label_transformed_y(table, model, output, response)
        return _transform_output_and_y(model, labeled_output, response)
    return output


def _is_inverse(response: ElementwiseFunction, outcome_transform: ElementwiseFunction, y: FloatArray) -> bool:
    """Return whether ``response`` restores every ``y`` for which ``outcome_transform`` is finite."""
    with np.errstate(all="ignore"):
        transformed_y = np.asarray(outcome_transform(y.copy()), dtype=float)
        is_finite = np.isfinite(transformed_y)
        tolerance = 1e-9 * np.abs(y[is_finite]).max(initial=0)
        return np.allclose(response(transformed_y[is_finite]), y[is_finite], atol=tolerance)


def _transform_output_and_y(model: CallableModel, output: ModelOutput, response: ElementwiseFunction) -> ModelOutput:
    """Apply ``response`` to both ``output`` and y."""
    to_model_scale = output.y_transform or np.asarray
    return replace(
        output,
        response=response,
        bounds=UNBOUNDED,
        y_transform=lambda y: response(to_model_scale(y)),
        is_observable=output.is_observable and model.output_kind == "prediction",
    )


def _label_transformed_y(
    table: Table, model: CallableModel, output: ModelOutput, response: ElementwiseFunction
) -> ModelOutput:
    """Label ``response`` of a y that is on the model's scale.

    ``np.log(data.wage)`` is still named "wage", so "exp(wage)" would mislabel plain wages.
    """
    name = str(output.name)
    is_named_after_y = model.output_kind == "prediction" and output.name in get_target_names(table, model)
    y = _compute_all_outcomes(table, model, output)
    y = np.unique(y[np.isfinite(y)])[:_MAX_INSPECTED_OUTCOMES]
    # A y with short decimals was recorded on this scale, so its name describes it.
    is_name_accurate = bool(output.y_transform or _TRANSFORMED_NAME.search(name)) or has_short_decimals(y)
    if not is_named_after_y or not len(y) or is_name_accurate:
        return _add_response_to_labels(output, response)
    if _restores_recorded_values(model, name, y, response):
        return output
    if _is_exponential(response, y):
        return replace(output, label=f"{output.label} (unlogged)")
    return _add_response_to_labels(output, response)


def _is_exponential(response: ElementwiseFunction, y: FloatArray) -> bool:
    with np.errstate(all="ignore"):
        values = response(y.copy())
        return any(np.allclose(values, exponential(y), atol=0) for exponential in _EXPONENTIALS)


def _restores_recorded_values(model: CallableModel, name: str, y: FloatArray, response: ElementwiseFunction) -> bool:
    """Return whether the distinct ``y`` were computed from the column ``name`` by the inverse of ``response``."""
    with np.errstate(all="ignore"):
        restored_y = np.asarray(response(y.copy()), dtype=float)
    outcome_transform = model.adapter.get_outcome_transform()
    if outcome_transform:
        is_source_column = name in re.findall(r"\w+", model.adapter.get_outcome_name())
        return is_source_column and _is_inverse(response, outcome_transform, restored_y)
    # "lwage" may be a logarithm by its name, and rounding also gives short decimals.
    return not name.lower().startswith("l") and len(np.unique(restored_y)) == len(y) and has_short_decimals(restored_y)


def _add_response_to_labels(output: ModelOutput, response: ElementwiseFunction) -> ModelOutput:
    function_name = getattr(response, "__name__", "")
    template = function_name + "({})" if re.fullmatch(r"\w+", function_name) else "transformed {}"
    quantity_label = output.quantity_label and template.format(output.quantity_label)
    return replace(output, label=template.format(output.label), quantity_label=quantity_label)


def _validate_response(response: ElementwiseFunction, predictions: FloatArray) -> None:
    """Raise ValueError unless ``response`` is elementwise."""
    try:
        with np.errstate(all="ignore"):
            values = np.asarray(response(predictions.copy()), dtype=float)
            # A clip at a quantile, or a division by the maximum, changes only the extremes or all but one of them.
            extreme_indices = np.argsort(predictions)[[0, -1]]
            isolated_values = [np.asarray(response(predictions[[index]]), dtype=float) for index in extreme_indices]
    except Exception as error:
        raise ValueError(
            f"response must take an array of predictions, as np.exp does, but raised {error!r}."
        ) from error
    has_same_shape = values.shape == predictions.shape
    if not (has_same_shape and np.allclose(np.ravel(isolated_values), values[extreme_indices], equal_nan=True)):
        raise ValueError("response must turn each prediction into one number, elementwise, as np.exp does.")
