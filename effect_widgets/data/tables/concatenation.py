"""Concatenation of tables with the same columns, such as a training set and a test set."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from effect_widgets._typing import FloatArray
from effect_widgets.data.tables.adapters import PandasTableAdapter
from effect_widgets.data.tables.model_declarations import ModelDeclarations
from effect_widgets.data.tables.row_groups import concatenate_groups, is_time_ordered
from effect_widgets.data.tables.table import Table

_MISMATCH_HINT = "Give each Explainer the same columns, with the same dtypes and options."
_COLUMNS_HINT = (
    "Give each an X with the columns of both. A model that records its columns takes only those; for any other, pass "
    "transform=lambda X: X[columns]. Or use compare_models or plot_features, which take different columns."
)


def concatenate_tables(tables: list[Table], models: list[ModelDeclarations]) -> Table:
    """Return one table with the rows of all ``tables``, in order. Raise ValueError if they are incompatible."""
    first_table = tables[0]
    for table in tables:
        if set(table.column_names) != set(first_table.column_names):
            raise ValueError(f"These Explainers have different columns, so they cannot share sliders. {_COLUMNS_HINT}")
        if mismatch := _describe_mismatch(first_table, table):
            raise ValueError(
                f"These Explainers have different {mismatch}, so they cannot share sliders. {_MISMATCH_HINT}"
            )
    if len({table.frequency_weights is None for table in tables if table.sample_weight is not None}) > 1:
        raise ValueError(
            "These Explainers have different kinds of weights, counts and relative ones, so they cannot share sliders. "
            "Give each the same weights_are_counts, with its sample_weight."
        )
    X = first_table.adapter.concatenate_tables([table.adapter.copy_table() for table in tables])
    index_labels = None
    if isinstance(X, pd.DataFrame):
        index_labels = first_table.index_labels.append([table.index_labels for table in tables[1:]])
        X.index = index_labels
    sample_weight = _concatenate_weights(tables, [table.sample_weight for table in tables])
    options = replace(
        first_table.options,
        sample_weight=sample_weight,
        weights_are_counts=any(table.frequency_weights is not None for table in tables),
        groups=_concatenate_group_options(tables, index_labels),
    )
    if first_table.exposure_column_index is None:
        exposure = _concatenate_weights(tables, [table.exposure for table in tables])
        if exposure is not None:
            exposure = pd.Series(exposure, index_labels, name=first_table.exposure_name)
        options = replace(options, exposure=exposure)
    combined_table = Table(X, _concatenate_outcomes(tables, index_labels), options, models)
    # The models do not recognize the combined rows as their training rows, so they declare nothing about them.
    combined_table.weights_are_trials = any(table.weights_are_trials for table in tables)
    combined_table.notes = tuple(dict.fromkeys(note for table in tables for note in table.notes))
    return combined_table


def _concatenate_group_options(tables: list[Table], index_labels: pd.Index | None) -> object:
    """Return the simplest ``groups`` option under which each of ``tables`` keeps its groups."""
    first_option = tables[0].options.groups
    if all(_has_named_groups(table) for table in tables) and len({table.options.groups for table in tables}) == 1:
        return first_option
    groups = concatenate_groups([table.row_groups for table in tables], [table.n_rows for table in tables])
    has_default_blocks = index_labels is not None and is_time_ordered(index_labels)
    if groups is None:
        if has_default_blocks or first_option is False:
            return False
        return None
    if groups.are_time_blocks and has_default_blocks:
        return None
    return groups


def _has_named_groups(table: Table) -> bool:
    return table.row_groups is not None and table.is_binning_name(table.options.groups)


def _describe_mismatch(first: Table, other: Table) -> str | None:
    """Return a noun phrase for the first difference that prevents concatenation, or None if there is none."""
    if first.column_names != other.column_names or type(first.adapter) is not type(other.adapter):
        return "columns"
    for index, name in enumerate(first.column_names):
        first_dtype = first.adapter.get_column(index).dtype
        other_dtype = other.adapter.get_column(index).dtype
        is_categorical = isinstance(first_dtype, pd.CategoricalDtype) or isinstance(other_dtype, pd.CategoricalDtype)
        # pandas converts categorical columns with different dtypes to text when it concatenates them.
        if is_categorical and isinstance(first.adapter, PandasTableAdapter) and first_dtype != other_dtype:
            return f"categories of {name!r}"
        if (first_dtype.kind in "iufb") != (other_dtype.kind in "iufb"):
            return f"kinds of {name!r}"
    if _summarize_options(first) != _summarize_options(other):
        return "options for categorical, missing_values, one_hot, derived or exposure"
    return None


def _summarize_options(table: Table) -> tuple[object, ...]:
    """Return the parts of the options of ``table`` that must be equal in all concatenated tables."""
    dependency_options = [
        set(option) if isinstance(option, Mapping) else option
        for option in (table.options.one_hot, table.options.derived)
    ]
    return (
        table.declared_categorical,
        table.user_missing_codes,
        dependency_options,
        table.exposure_column_index,
        table.exposure is None,
    )


def _concatenate_weights(tables: list[Table], weights_per_table: list[FloatArray | None]) -> FloatArray | None:
    """Concatenate sample weights or exposures, with ones for a table that has none. Return None if none has any."""
    if all(weights is None for weights in weights_per_table):
        return None
    return np.concatenate(
        [
            np.ones(table.n_rows) if weights is None else weights
            for table, weights in zip(tables, weights_per_table, strict=True)
        ]
    )


def _concatenate_outcomes(tables: list[Table], index_labels: pd.Index | None) -> pd.DataFrame | None:
    """Concatenate each table's ``y``, with missing values for a table that has none. Return None if none has one."""
    outcomes = [table.y for table in tables if table.y is not None]
    if not outcomes:
        return None
    column_names = outcomes[0].columns
    if any(len(y.columns) != len(column_names) for y in outcomes):
        raise ValueError(
            f"These Explainers have different numbers of columns in y, so they cannot share sliders. {_MISMATCH_HINT}"
        )
    frames = []
    for table in tables:
        if table.y is None:
            frames.append(pd.DataFrame(index=range(table.n_rows)))
        else:
            frames.append(table.y.set_axis(column_names, axis=1))
    y = pd.concat(frames, ignore_index=True)
    return y if index_labels is None else y.set_axis(index_labels)
