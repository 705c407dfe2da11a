"""The names and labels of a model's outputs."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial

import numpy as np

from effect_widgets.models.adapters import Statistic
from effect_widgets.models.callable_model import CallableModel, ModelOutput
from effect_widgets.models.outcomes.calibration import add_calibration_notes
from effect_widgets.models.outcomes.output_classes import add_target_encoders
from effect_widgets.models.outcomes.thresholds import add_thresholds, average_thresholds
from effect_widgets.notes import Note, merge_notes
from effect_widgets.validation import coerce_to_tuple, format_list, to_python_scalar

UNBOUNDED = (-np.inf, np.inf)
_UNNAMED_OUTPUT = "prediction"


def build_named_outputs(
    model: CallableModel, target_names: list[Hashable], output_names: object, response: object = "auto"
) -> list[ModelOutput]:
    """Build the outputs on the model's scale. ``output_names`` and ``response`` are the user's arguments."""
    statistics = _get_statistics(model)
    native_names = _get_native_names(model, target_names, statistics)
    names = _resolve_names(native_names, output_names)
    if len(statistics) > 1:
        model.accepts_output_index = True
    if model.output_kind in ("probability", "share"):
        bounds = (0.0, 1.0)
    else:
        bounds = UNBOUNDED
    includes_target = output_names is None and _has_class_blocks(model)
    default_index = _find_default_index(model, statistics)
    outputs = []
    for index, name in enumerate(names):
        label, quantity_label = _format_labels(model, index, name, target_names, includes_target)
        output = ModelOutput(name, label, index, native_names[index], bounds=bounds, quantity_label=quantity_label)
        if statistics:
            statistic = statistics[index % len(statistics)]
            if callable(response) and statistic.is_inverted_by(response):
                output = replace(output, response=response)
            elif output_names is None:
                output = _label_statistic(model, output, statistic, target_names)
            else:
                output = replace(output, is_observable=statistic.is_observable)
        outputs.append(replace(output, is_default=index == default_index))
    if model.is_binary:
        outputs = [replace(outputs[0], complement_total=model.binary_total), replace(outputs[1], stored_index=0)]
    return add_calibration_notes(model, add_thresholds(model, add_target_encoders(model, outputs)))


def reconcile_member_outputs(models: list[CallableModel]) -> None:
    """Raise ValueError unless ``models`` can be averaged, and make the first one's outputs describe their mean."""
    if len(models) == 1:
        return
    for index, model in enumerate(models[1:], 1):
        _validate_same_outputs(models[0], model, index)
    has_same_statistics = len({_get_statistics(model) for model in models}) == 1
    merged_outputs = []
    for output in models[0].outputs:
        member_outputs = [model.get_output(output.name) for model in models]
        merged_output = replace(
            output,
            get_calibration_notes=partial(_merge_calibration_notes, member_outputs),
            stored_threshold=average_thresholds(member_outputs),
        )
        labels = dict.fromkeys(member.label for member in member_outputs)
        if not has_same_statistics and len(labels) > 1:
            merged_output = replace(merged_output, label=f"mean of {' and '.join(labels)}")
        merged_outputs.append(merged_output)
    models[0].outputs = merged_outputs


def _merge_calibration_notes(outputs: list[ModelOutput]) -> tuple[Note, ...]:
    return merge_notes(note for output in outputs for note in output.calibration_notes)


def _validate_same_outputs(first_model: CallableModel, model: CallableModel, index: int) -> None:
    expected_names = [output.name for output in first_model.outputs]
    names = [output.name for output in model.outputs]
    if set(names) != set(expected_names):
        raise ValueError(
            f"Models that are averaged need the same outputs, but the one at {index} has {format_list(names)} and "
            f"the first has {format_list(expected_names)}. Fit each on rows of every class, or compare them in a dict."
        )
    first_output = first_model.get_output(None)
    output = model.get_output(first_output.name)
    kinds = {first_model.output_kind, model.output_kind}
    has_same_kind = len(kinds) == 1 or kinds <= {"prediction", "probability", "share"}
    if not has_same_kind or output.is_observable != first_output.is_observable:
        raise ValueError(
            f"Models that are averaged need the same scale, but the one at {index} predicts {output.label} and the "
            f"first predicts {first_output.label}. Compare them in a dict."
        )


def _resolve_names(native_names: list[Hashable], output_names: object) -> list[Hashable]:
    if output_names is None:
        return native_names
    names = list(coerce_to_tuple("output_names", output_names))
    if len(set(names)) != len(native_names) or len(names) != len(native_names):
        raise ValueError(
            f"output_names must have a different name for each of the model's outputs: {format_list(native_names)}."
        )
    return names


def _get_statistics(model: CallableModel) -> tuple[Statistic, ...]:
    """Return what a regressor declares that it estimates: nothing, one statistic for all outputs, or one for each."""
    if model.pre_link_output_kind != "prediction":
        return ()
    statistics = model.declaring_adapter.get_objective().statistics
    if len(statistics) in (1, model.raw_output_count):
        return statistics
    return ()


def _find_default_index(model: CallableModel, statistics: tuple[Statistic, ...]) -> int:
    """Return the index of the quantile nearest the median, or of the first target's positive class, or else 0."""
    levels = [statistic.level for statistic in statistics if statistic.level is not None]
    if levels:
        return int(np.abs(np.subtract(levels, 0.5)).round(9).argmin())
    return int(model.is_binary or (_has_class_blocks(model) and len(model.class_labels[0]) == 2))


def _has_class_blocks(model: CallableModel) -> bool:
    """Return whether ``model`` is a classifier with an output for each class of each of several targets."""
    return not model.is_multilabel and model.class_labels is not None and bool(np.ndim(model.class_labels[0]))


def _get_native_names(
    model: CallableModel, target_names: list[Hashable], statistics: tuple[Statistic, ...]
) -> list[Hashable]:
    class_labels = model.class_labels
    output_count = model.raw_output_count
    if len(statistics) > 1:
        return [statistic.name for statistic in statistics]
    if _has_class_blocks(model):
        targets = target_names if len(target_names) == len(class_labels) else range(len(class_labels))
        return [f"{target} = {label}" for target, labels in zip(targets, class_labels, strict=True) for label in labels]
    has_classes = class_labels is not None and not model.is_multilabel
    if has_classes and (model.is_binary or len(class_labels) == output_count != len(target_names)):
        return [to_python_scalar(label) for label in class_labels]
    if model.output_column_names is not None:
        return list(model.output_column_names)
    if len(target_names) == output_count:
        return target_names
    if output_count == 1:
        return [_UNNAMED_OUTPUT]
    return list(range(output_count))


def _label_statistic(
    model: CallableModel, output: ModelOutput, statistic: Statistic, target_names: list[Hashable]
) -> ModelOutput:
    """Include ``statistic`` in the label of ``output``."""
    if len(target_names) == 1:
        subject = str(target_names[0])
    elif model.raw_output_count == 1 or output.name == statistic.name:
        subject = "y"
    else:
        subject = _format_subject(model, output.stored_index, output.name, target_names, includes_target=False)
    label = statistic.label_template.format(subject)
    output = replace(output, is_observable=statistic.is_observable)
    if model.output_kind != "prediction":
        return replace(output, label=f"{model.output_kind} of {label}")
    if statistic.is_observable:  # Different quantiles of one target can share an axis with its name.
        return replace(output, label=label, quantity_label=parse_quantity(subject) or subject)
    return replace(output, label=label, quantity_label=parse_quantity(label))


def parse_quantity(name: str) -> str | None:
    """Return the quantity in a user's output name, such as "number" in "number of claims", or None."""
    quantity, separator, _ = name.partition(" of ")
    return quantity if separator else None


def _format_labels(
    model: CallableModel, index: int, name: Hashable, target_names: list[Hashable], includes_target: bool
) -> tuple[str, str | None]:
    """Return an output's ``label`` and ``quantity_label``. ``includes_target`` is whether ``name`` names its target."""
    if model.declaring_adapter.is_outlier_detector():
        return "score of normality, below 0 for an outlier", "score"
    subject = _format_subject(model, index, name, target_names, includes_target)
    if model.pre_link_output_kind == "prediction" and model.declaring_adapter.has_binary_outcome():
        kind = "probability" if model.output_kind == "prediction" else model.output_kind
        return f"{kind} of {'y' if subject == _UNNAMED_OUTPUT else subject}", kind
    quantity = parse_quantity(subject)
    if model.output_kind == "prediction":
        return subject, quantity
    if model.output_kind == "share":
        prefix = "share predicted as "
        return prefix + subject, add_prefix(prefix, quantity)
    return f"{model.output_kind} of {subject}", model.output_kind


def _format_subject(
    model: CallableModel, index: int, name: Hashable, target_names: list[Hashable], includes_target: bool
) -> str:
    is_single_unlabeled_output = model.class_labels is None and not model.is_binary and model.raw_output_count == 1
    if model.output_kind in ("prediction", "log") or is_single_unlabeled_output:
        if isinstance(name, int):
            return f"output {name}"
        return str(name)
    if model.adapter.get_cluster_labels() is not None:
        return f"cluster {name}"
    if includes_target or " = " in str(name):  # A name from output_names may also include the target.
        return str(name)
    if model.is_multilabel:
        target = f"target {name}" if isinstance(name, int) else name
        if np.ndim(model.class_labels[0]):
            return f"{target} = {model.class_labels[index][-1]}"
        return f"{target} = 1"
    if len(target_names) == 1:
        border = model.declaring_adapter.get_target_border()
        if border is not None and name in (0, 1):
            return f"{target_names[0]} {'>' if name else '≤'} {border:g}"
        return f"{target_names[0]} = {name}"
    return f"class {name}"


def add_prefix(prefix: str, quantity_label: str | None) -> str | None:
    if quantity_label:
        return prefix + quantity_label
    return quantity_label
