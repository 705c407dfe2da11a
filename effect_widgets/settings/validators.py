"""The validators of the options.

Each takes the context, the option's name and the proposed value. It returns the value to store, or raises ValueError.
"""

from collections.abc import Hashable, Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from effect_widgets.data.features.encoding import is_missing_value
from effect_widgets.data.features.grids import resolve_grid
from effect_widgets.data.tables.custom_row import resolve_row
from effect_widgets.effects.local import crossings
from effect_widgets.methods import SELECTABLE_METHODS
from effect_widgets.settings.constants import (
    FEATURES_PER_PAGE,
    GO_TO_LABELS,
    MAX_GRID_SIZE,
    MAX_PINNED_ROWS,
    MAX_SERIES_COUNT,
    RANK_BY_LABELS,
)
from effect_widgets.settings.context import SettingsContext
from effect_widgets.settings.outputs import get_displayed_explainer, get_displayed_output
from effect_widgets.settings.partial_selection import PartialSelection
from effect_widgets.settings.refits import get_refits_for_bands
from effect_widgets.validation import coerce_to_tuple, format_unknown_name_error, is_integer, validate_choice


def validate_integer_range(name: str, value: int, minimum: int, maximum: int) -> int:
    if not is_integer(value) or not minimum <= value <= maximum:
        raise ValueError(f"{name} must be an integer from {minimum} to {maximum:,}; got {value!r}.")
    return int(value)


def validate_boolean(context: SettingsContext, name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def validate_model(context: SettingsContext, name: str, model_name: object) -> Hashable:
    if not isinstance(model_name, Hashable) or model_name not in context.explainers:
        raise ValueError(format_unknown_name_error("model", model_name, list(context.explainers), "The widget has"))
    return model_name


def validate_output(context: SettingsContext, name: str, output: Hashable) -> Hashable:
    """Return the name of an output that every explainer has. None is the default output, unless ``own_outputs``."""
    if output is None and context.own_outputs:
        return None
    output_name = context.explainers[context.model].for_output(output).output
    for explainer in context.explainers.values():
        explainer.for_output(output_name)
    return output_name


def validate_feature(context: SettingsContext, name: str, feature_name: Hashable) -> Hashable:
    return context.table.get_feature(feature_name).name


def validate_color_by(context: SettingsContext, name: str, feature_name: Hashable) -> Hashable:
    """Return the name of a feature, column or index level. Unlike ``feature``, it need not be one that can vary."""
    return context.table.get_binning_feature(feature_name).name


def validate_show_all_outputs(context: SettingsContext, name: str, value: object) -> bool:
    if not validate_boolean(context, name, value):
        return False
    if context.own_outputs:
        raise ValueError(
            f"{name} needs explainers of one output, but these have different ones. Pass one of them, not the dict."
        )
    output_count = len(context.explainers[context.model].outputs)
    if output_count < 2:
        raise ValueError(f"{name} needs a model with several classes or outputs, but this one has a single output.")
    if output_count > MAX_SERIES_COUNT:
        raise ValueError(
            f"{name} can distinguish at most {MAX_SERIES_COUNT} outputs, but the model has {output_count:,}. To "
            "compare some, pass a dict such as {name: explainer.for_output(name) for name in names}."
        )
    return True


def validate_feature_value(context: SettingsContext, name: str, value: Hashable) -> Hashable:
    context.table.get_feature(context.feature).encoding.encode_finite_value(value, name)
    return value


def validate_reading_value(context: SettingsContext, name: str, value: Hashable) -> Hashable:
    """Return ``value`` if it is finite, or NaN for a missing value of a feature that has missing values."""
    if is_missing_value(value) and context.table.get_feature(context.feature).has_missing:
        return np.nan  # Always the same object, so that frozen settings that contain it compare equal.
    return validate_feature_value(context, name, value)


def validate_grid(context: SettingsContext, name: str, values: Iterable[Hashable]) -> tuple[Hashable, ...]:
    if isinstance(values, str) or not np.iterable(values):
        raise ValueError(f"grid must be a list of values, or None; got {values!r}. See grid_size and spacing.")
    grid = tuple(values)
    encoded_grid = resolve_grid(context.table.get_feature(context.feature), grid)
    validate_integer_range("The length of grid", len(encoded_grid), 1, MAX_GRID_SIZE)
    return grid


def validate_methods(context: SettingsContext, name: str, methods: object) -> tuple[str, ...]:
    """Return ``methods`` as a tuple without duplicates."""
    valid_methods = [validate_choice("method", method, SELECTABLE_METHODS) for method in coerce_to_tuple(name, methods)]
    return tuple(dict.fromkeys(valid_methods))


def validate_observed(context: SettingsContext, name: str, value: object) -> bool:
    is_enabled = validate_boolean(context, name, value)
    if is_enabled:
        get_displayed_explainer(context).scope.compute_outcomes()  # Raises if y is absent or does not match the output.
    return is_enabled


def validate_refit_bands(context: SettingsContext, name: str, value: object) -> bool:
    is_enabled = validate_boolean(context, name, value)
    if is_enabled:
        for model_name in context.explainers:
            get_refits_for_bands(context.explainers, model_name)  # Raises if the model cannot be refitted.
    return is_enabled


def validate_selection(context: SettingsContext, name: str, rows: object) -> tuple[int, ...]:
    if isinstance(rows, PartialSelection):
        return rows
    return tuple(context.table.resolve_row_indices(rows, name).tolist())


def validate_row(context: SettingsContext, name: str, row: object) -> int:
    row_index = resolve_row(context.table, row, None)
    if not isinstance(row_index, int):
        raise ValueError("row must be a row of X, with its label and values. To change its values, use edits.")
    return row_index


def validate_go_to(context: SettingsContext, name: str, criterion: str) -> str:
    if validate_choice(name, criterion, list(GO_TO_LABELS)) == "largest_error":
        validate_observed(context, name, True)
    return criterion


def validate_threshold(context: SettingsContext, name: str, value: object) -> float | None:
    """Return the threshold as a float. False is None, and True is that of the model's own decision."""
    if value is None or value is False:
        return None
    output = get_displayed_output(context)
    if value is True:
        if output.default_threshold is None:
            raise ValueError(f"threshold=True means a classifier's own threshold. For {output.label}, give a number.")
        value = crossings.get_default_threshold(output)
    return crossings.validate_threshold(value, output)


def validate_edits(context: SettingsContext, name: str, edits: object) -> dict[Hashable, Any]:
    return context.table.validate_edits(edits)


def validate_pinned(context: SettingsContext, name: str, rows: object) -> tuple[int, ...]:
    """Return the row indices without duplicates."""
    row_indices = tuple(dict.fromkeys(map(context.table.validate_row_index, coerce_to_tuple(name, rows))))
    if len(row_indices) > MAX_PINNED_ROWS:
        raise ValueError(
            f"At most {MAX_PINNED_ROWS} rows can be pinned; got {len(row_indices)}. For more, use selection."
        )
    return row_indices


def validate_pinned_edits(context: SettingsContext, name: str, edits_by_row: object) -> dict[int, dict[Hashable, Any]]:
    """Return the validated edits by row index, without the rows whose edits are empty."""
    if not isinstance(edits_by_row, Mapping) or not set(edits_by_row) <= set(context.pinned):
        raise ValueError(
            f"{name} must be a dict from pinned rows to their edits; got {edits_by_row!r}. Set pinned first."
        )
    return {int(row_index): context.table.validate_edits(edits) for row_index, edits in edits_by_row.items() if edits}


def validate_rank_by(context: SettingsContext, name: str, value: str) -> str:
    if validate_choice(name, value, list(RANK_BY_LABELS)) != "difference":
        return value
    if len(context.explainers) < 2:
        raise ValueError(
            f"{name}='difference' compares models or segments, but the widget has one. Pass a dict, as in "
            "ExplainerWidget({'old': old_model, 'new': new_model}, X, y), or the dict from explainer.split(by)."
        )
    if context.own_outputs:
        raise ValueError(
            f"{name}='difference' compares effects on one output, but these explainers have different ones. Select "
            "the same in each with for_output."
        )
    return value


def validate_page(context: SettingsContext, name: str, page: int) -> int:
    last_page = (len(context.table.features) - 1) // FEATURES_PER_PAGE
    return validate_integer_range(name, page, 0, last_page)


def validate_pair(context: SettingsContext, name: str, value: object) -> tuple[Hashable, ...]:
    pair = tuple(validate_feature(context, name, feature_name) for feature_name in coerce_to_tuple(name, value))
    if len(pair) != 2 or pair[0] == pair[1]:
        raise ValueError(f"pair must be two different features, or None; got {value!r}.")
    return pair


def validate_time_budget(context: SettingsContext, name: str, seconds: object) -> float | None:
    if seconds is None:
        return None
    if not (isinstance(seconds, Real) and float(seconds) > 0):
        raise ValueError(f"{name} must be a positive number of seconds, or None; got {seconds!r}.")
    return float(seconds)
