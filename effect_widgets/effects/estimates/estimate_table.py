"""The table of ``estimate_effects``."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
import pandas as pd

from effect_widgets import progress
from effect_widgets._typing import FloatArray
from effect_widgets.data.features.feature import Feature
from effect_widgets.effects.context import EffectContext, validate_positive
from effect_widgets.effects.estimates.changes import build_contrasts
from effect_widgets.effects.estimates.contrasts import Contrasts, RowPartition, compute_mean_changes
from effect_widgets.effects.estimates.interval_methods import (
    EstimateTask,
    StandardErrors,
    format_no_interval,
    select_interval_method,
)
from effect_widgets.effects.estimates.statistics import compute_statistics
from effect_widgets.effects.intervals.delta_method import compute_critical_value
from effect_widgets.effects.scope import ExplainerScope
from effect_widgets.effects.subgroups.segments import split_segment
from effect_widgets.notes import Note, NoteKind, Severity, format_notes
from effect_widgets.prediction.session import RESTART_ERRORS

type _Columns = dict[str, np.ndarray]

_ROUNDING_ERROR = 1e-7
"""The relative difference between two groups' estimates that rounding in a numerical derivative may cause."""


@dataclass(frozen=True, eq=False)
class EstimateOptions:
    """The arguments of ``estimate_effects`` that apply to every feature."""

    by: object
    ratio: bool
    confidence_level: float

    def __post_init__(self) -> None:
        if not isinstance(self.confidence_level, Real) or not 0 < self.confidence_level < 1:
            raise ValueError(
                f"confidence_level must be a number between 0 and 1, such as 0.95; got {self.confidence_level!r}."
            )


def estimate_effects(
    scope: ExplainerScope, context: EffectContext, changes: Mapping[Feature, object], options: EstimateOptions
) -> pd.DataFrame:
    """Estimate each of ``changes``. The intervals come last, so that bad input is reported before any refit."""
    if options.ratio and scope.model_options.response == "link":
        raise ValueError(
            "With response='link', a difference already represents a ratio. For ratio=True, use response='auto'."
        )
    partition, group_keys = _partition_rows(scope, options.by)

    def create_task(feature: Feature) -> EstimateTask | None:
        contrasts = build_contrasts(context, feature, changes[feature])
        if contrasts is None:
            return None
        mean_changes = _compute_changes_in_domain(context, contrasts, partition)
        if options.ratio:
            validate_positive(np.vstack([mean_changes[0], mean_changes[0] + mean_changes[1:]]))
        return EstimateTask(context, contrasts, partition, options.ratio, mean_changes)

    with progress.track_subtask(0, 0.2):
        tasks = [task for task in progress.map_with_progress(create_task, list(changes)) if task]
    skipped_features = [feature for feature in changes if all(task.contrasts.feature is not feature for task in tasks)]
    if not tasks:
        raise ValueError(
            f"{[feature.name for feature in skipped_features]} has no two values to compare in these rows. "
            "Pass change=(a, b)."
        )
    with progress.track_subtask(0.2, 0.4):
        interval_method = select_interval_method(scope, context)
    with progress.track_subtask(0.6, 0.4):
        task_errors = progress.map_with_progress(interval_method.compute_standard_errors, tasks)
    return _build_frame(context, tasks, task_errors, skipped_features, group_keys, options)


def _compute_changes_in_domain(context: EffectContext, contrasts: Contrasts, partition: RowPartition) -> FloatArray:
    """Return ``compute_mean_changes``, or raise ValueError if it fails only because values are outside the data."""
    encoding = contrasts.feature.encoding
    try:
        return compute_mean_changes(context, contrasts, partition)
    except RESTART_ERRORS:
        raise
    except Exception as error:  # A spline raises its library's own error, and a logarithm gives NaN.
        clipped_values = np.clip(contrasts.encoded_values, encoding.min_value, encoding.max_value)
        if np.array_equal(clipped_values, contrasts.encoded_values, equal_nan=True):
            raise
        compute_mean_changes(context, replace(contrasts, encoded_values=clipped_values), partition)
        raise ValueError(
            f"The change {contrasts.labels[0]} takes {encoding.name!r} outside its range in X, "
            f"{encoding.format_value(encoding.min_value)} to {encoding.format_value(encoding.max_value)}, "
            "where the model cannot predict. Pass change=(a, b) within that range, or change='slope'."
        ) from error


def _partition_rows(scope: ExplainerScope, by: object) -> tuple[RowPartition, list[Hashable]]:
    """Return the groups of ``Explainer.split``, and their keys. Without ``by``, there is one with the key None."""
    group_indices = np.zeros(scope.table.n_rows, dtype=int)
    if by is None:
        return RowPartition(group_indices, 1), [None]
    segments = split_segment(scope.segment, scope.n_rows, by)
    for group_index, segment in enumerate(segments.values()):
        group_indices[segment.row_indices] = group_index
    return RowPartition(group_indices, len(segments)), list(segments)


def _build_frame(
    context: EffectContext,
    tasks: list[EstimateTask],
    task_errors: list[StandardErrors],
    skipped_features: list[Feature],
    group_keys: list[Hashable],
    options: EstimateOptions,
) -> pd.DataFrame:
    task_columns = []
    notes = [Note.create(NoteKind.NO_VALUES_TO_COMPARE, feature=str(feature.name)) for feature in skipped_features]
    for task, errors in zip(tasks, task_errors, strict=True):
        task_notes = _collect_notes(context, task.contrasts, errors)
        notes += task_notes
        columns = _build_label_columns(task.contrasts, group_keys) | _build_value_columns(task, errors, options)
        warning_text = " ".join(format_notes(note for note in task_notes if note.severity is Severity.WARNING))
        task_columns.append(columns | {"warning": np.full(len(columns["feature"]), warning_text, dtype=object)})
    columns = {name: np.concatenate([columns[name] for columns in task_columns]) for name in task_columns[0]}
    if not columns["warning"].any():
        del columns["warning"]
    # Inferring the dtype would turn None into NaN, and the keys beside it into floats.
    key_columns = {name: pd.Series(columns[name], dtype=object) for name in ("group", "reference_group")}
    frame = pd.DataFrame(columns | key_columns)
    frame.attrs.update(
        output=context.output.label,
        by=options.by if context.table.has_name(options.by) or isinstance(options.by, str) else None,
        ratio=bool(options.ratio),
        confidence_level=float(options.confidence_level),
        note=" ".join(format_notes(dict.fromkeys(notes))),
    )
    return frame


def _collect_notes(context: EffectContext, contrasts: Contrasts, errors: StandardErrors) -> tuple[Note, ...]:
    feature = contrasts.feature
    missing_note = None
    if contrasts.encoded_values.ndim > 1 and (missing_count := len(context.find_missing_rows(feature))):
        missing_note = Note.create(NoteKind.STEP_OMITS_MISSING, feature=str(feature.name), missing_count=missing_count)
    notes = context.collect_notes([feature], missing_note, *errors.notes)
    return tuple(note for note in notes if note.kind is not NoteKind.CATEGORIES_TRUNCATED)  # Only plots omit any.


def _to_object_array(values: list[Hashable]) -> np.ndarray:
    return np.fromiter(values, dtype=object, count=len(values))


def _build_label_columns(contrasts: Contrasts, group_keys: list[Hashable]) -> _Columns:
    """Label each contrast's records: one for each group, then one for each later group's difference from the first."""
    groups = [*group_keys, *group_keys[1:]]
    reference_groups = [None] * len(group_keys) + group_keys[:1] * (len(group_keys) - 1)
    contrast_count = len(contrasts.labels)
    return {
        "feature": _to_object_array([contrasts.feature.name] * contrast_count * len(groups)),
        "change": _to_object_array([label for label in contrasts.labels for _ in groups]),
        "group": _to_object_array(groups * contrast_count),
        "reference_group": _to_object_array(reference_groups * contrast_count),
    }


def _build_value_columns(task: EstimateTask, errors: StandardErrors, options: EstimateOptions) -> _Columns:
    """Build the estimates and their intervals. A ratio's interval is symmetric on the log scale."""
    estimates = compute_statistics(task.mean_changes, task.ratio)
    standard_errors = np.where(np.isnan(estimates), np.nan, errors.values)
    is_rounding = _find_rounding_differences(estimates, standard_errors, task.partition.group_count)
    estimates[is_rounding] = 0
    standard_errors[is_rounding & ~np.isnan(standard_errors)] = 0
    half_widths = compute_critical_value(options.confidence_level, errors.degrees_of_freedom) * standard_errors
    columns = {
        "estimate": estimates,
        "std_error": standard_errors,
        "lower": estimates - half_widths,
        "upper": estimates + half_widths,
    }
    if task.ratio:
        with np.errstate(over="ignore"):
            columns |= {name: np.exp(columns[name]) for name in ("estimate", "lower", "upper")}
        columns["std_error"] = standard_errors * columns["estimate"]
    no_rows_text = format_no_interval("the feature is missing in every row of the group")
    columns["interval_method"] = np.where(np.isnan(estimates), no_rows_text, errors.method_names).astype(object)
    return {name: values.ravel() for name, values in columns.items()}


def _find_rounding_differences(estimates: FloatArray, standard_errors: FloatArray, group_count: int) -> np.ndarray:
    """Find the differences between groups that are only rounding, whose intervals could seem to exclude zero."""
    tolerance = _ROUNDING_ERROR * (np.abs(estimates[:, :1]) + np.nan_to_num(standard_errors[:, :1]))
    is_rounding = (np.abs(estimates) <= tolerance) & ~(standard_errors > tolerance)
    is_rounding[:, :group_count] = False
    return is_rounding
