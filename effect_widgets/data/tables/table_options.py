"""The options that control how a table is read, and their validation."""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from effect_widgets._typing import FloatArray
from effect_widgets.data.tables.adapters import TableAdapter
from effect_widgets.validation import coerce_to_tuple, format_list, to_python_scalar

type OptionValue = Any
"""An argument as the user passed it, before validation."""
type CategoryNames = Mapping[Any, Hashable]
"""A display name for each category code."""


@dataclass(frozen=True, eq=False)
class TableOptions:
    """The options of ``Explainer`` that control how the table is read."""

    sample_weight: OptionValue = None
    weights_are_counts: bool = False
    exposure: OptionValue = None
    categorical: OptionValue = None
    one_hot: OptionValue = "auto"
    derived: OptionValue = "auto"
    feature_names: OptionValue = None
    random_state: int = 0
    missing_values: OptionValue = None
    groups: OptionValue = None


class CategoricalOption(NamedTuple):
    """The parsed ``categorical`` option."""

    columns: list[tuple[Hashable, CategoryNames | None]]
    """The name of each declared column, which may not exist, and any names for its codes."""
    one_hot_groups: dict[Hashable, CategoryNames]
    """The category names whose key is not a column, and so must be a one-hot group."""


def resolve_column_names(adapter: TableAdapter, feature_names: OptionValue) -> list[Hashable]:
    """Return the unique column names of a non-empty table: its own, or ``feature_names`` for an array."""
    native_names = adapter.column_names
    row_count = len(adapter.index_labels)
    if not row_count or not native_names:
        raise ValueError(
            f"X is empty: it has {row_count} rows and {len(native_names)} columns. "
            "Pass the rows that the model should be explained on."
        )
    names = native_names
    if feature_names is not None:
        names = [to_python_scalar(name) for name in coerce_to_tuple("feature_names", feature_names)]
    if len(names) != len(native_names):
        raise ValueError(
            f"feature_names has {len(names)} names, but X has {len(native_names)} columns. Give one for each."
        )
    if adapter.has_column_names and names != native_names:
        raise ValueError("feature_names is for an array. X has names of its own: rename its columns instead.")
    duplicate_names = [name for name, count in Counter(names).items() if count > 1]
    if duplicate_names:
        raise ValueError(f"X has duplicate column names: {format_list(duplicate_names)}. Rename or drop the copies.")
    return names


def resolve_frequency_weights(sample_weight: FloatArray | None, weights_are_counts: object) -> FloatArray | None:
    """Return ``sample_weight`` if it is declared to hold counts, and otherwise None."""
    if not isinstance(weights_are_counts, bool | np.bool_):
        raise ValueError(f"weights_are_counts must be True or False; got {weights_are_counts!r}.")
    if not weights_are_counts:
        return None
    if sample_weight is None:
        raise ValueError("weights_are_counts=True needs the counts. Pass them as sample_weight.")
    is_fractional = sample_weight != np.rint(sample_weight)
    if is_fractional.any():
        row_index = is_fractional.argmax()
        raise ValueError(
            f"Counts must be integers, but sample_weight is {sample_weight[row_index]:g} in row {row_index}. "
            "For relative weights, omit weights_are_counts."
        )
    return sample_weight


def parse_categorical_option(categorical: OptionValue, column_names: list[Hashable]) -> CategoricalOption:
    """Parse ``categorical``: a name, a list of names, a boolean mask, or a dict from names to category names."""
    if categorical is None or categorical is False:
        return CategoricalOption([], {})
    is_single_name = isinstance(categorical, str) or not np.iterable(categorical)
    entries = [categorical] if is_single_name else list(categorical)
    if len(entries) == len(column_names) and all(isinstance(entry, bool | np.bool_) for entry in entries):
        return CategoricalOption([(column_names[index], None) for index in np.flatnonzero(entries)], {})
    if not isinstance(categorical, Mapping):
        return CategoricalOption([(name, None) for name in entries], {})
    if not all(isinstance(category_names, Mapping | None) for category_names in categorical.values()):
        raise ValueError("categorical must be a list of columns, or a dict such as {'season': {1: 'winter'}}.")
    existing_names = set(column_names)
    option = CategoricalOption([], {})
    for name, category_names in categorical.items():
        if category_names and name not in existing_names:
            option.one_hot_groups[name] = category_names
        else:
            option.columns.append((name, category_names))
    return option
