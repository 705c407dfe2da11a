"""A row that is not in the table: a new row, or an existing row with edited values."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from effect_widgets._typing import FloatArray
from effect_widgets.data.dependencies.one_hot import OneHotFeature
from effect_widgets.data.features.encoding import is_missing_value
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.tables.adapters import ColumnEdits, copy_to_table_adapter, to_edit_array
from effect_widgets.data.tables.table import Table
from effect_widgets.validation import format_list


@dataclass(frozen=True, eq=False)
class CustomRow:
    """A new or edited row, represented as edits to the first row of ``table``."""

    table: Table
    encoded_values: dict[Feature, float]
    edits: ColumnEdits
    """The edits, each of length 1, that convert the first row of ``table`` into this row."""
    display_name: str
    changed_values: dict[Hashable, Any]
    short_name: str
    """``display_name`` without an article, for a legend entry."""

    def build_grid_edits(self, feature: Feature, grid: FloatArray) -> ColumnEdits:
        """Return the edits for one copy of this row at each encoded value of ``feature`` in ``grid``."""
        point_indices = np.zeros(len(grid), dtype=int)
        repeated_edits = {index: edit.take(point_indices) for index, edit in self.edits.items()}
        return {**repeated_edits, **feature.build_edits(grid)}

    def get_encoded_value(self, feature: Feature) -> float:
        """Return this row's encoded value of ``feature``, which may also be a dummy or a derived column."""
        if feature in self.encoded_values:
            return self.encoded_values[feature]
        edits = self.table.dependencies.add_derived_edits(
            self.table.model_input_adapter, np.zeros(1, dtype=int), self.edits
        )
        if feature.column_index in edits:
            return feature.encoding.encode_value(edits[feature.column_index][0])
        return feature.encoded_values[0]


def resolve_row(table: Table, row: object, edits: object) -> int | CustomRow:
    """Return the index of ``row`` in ``table``, or a CustomRow if ``row`` is new or ``edits`` is not empty.

    A pandas row with the same label and values as a row of X is not new.
    """
    changed_values = table.validate_edits({} if edits is None else edits)
    fixed_columns = [
        column
        for column in table.displayed_features
        if column.fixed_reason and column.column_index != table.exposure_column_index
    ]
    coded_features = [feature for feature in table.features if feature.encoding.missing_codes]
    if not isinstance(row, str) and (np.iterable(row) or hasattr(row, "columns")):
        row_values = _to_row_mapping(table, row)
        _validate_row_columns(table, row_values)
        encoded_values = {feature: _encode_row_value(table, feature, row_values) for feature in table.features}
        fixed_values = {column: row_values[column.name] for column in fixed_columns}
        coded_values = {feature: row_values[feature.name] for feature in coded_features}
        row_index = _find_matching_row_index(table, row, encoded_values, fixed_values)
        if row_index is not None and not _has_same_codes(row_index, coded_values):
            row_index = None
    else:
        row_index = table.validate_row_index(row)
    if row_index is not None:
        if not changed_values:
            return row_index
        encoded_values = {feature: float(feature.encoded_values[row_index]) for feature in table.features}
        fixed_values = {column: column.series.iloc[row_index] for column in fixed_columns}
        coded_values = {feature: feature.series.iloc[row_index] for feature in coded_features}
    for name, value in changed_values.items():
        feature = table.get_feature(name)
        encoded_values[feature] = feature.encoding.encode_value(value)
        coded_values.pop(feature, None)
        if feature.encoding.find_missing_code(value) is not None:
            coded_values[feature] = value
    column_edits = {**_build_row_edits(encoded_values, fixed_values), **_build_own_code_edits(coded_values)}
    display_name, short_name = _format_row_names(table, row_index, changed_values)
    return CustomRow(table, encoded_values, column_edits, display_name, changed_values, short_name)


def _build_row_edits(encoded_values: dict[Feature, float], fixed_values: dict[Feature, object]) -> ColumnEdits:
    edits = {
        column.column_index: to_edit_array(pd.Series([value], dtype=column.series.dtype))
        for column, value in fixed_values.items()
    }
    for feature, encoded_value in encoded_values.items():
        edits |= feature.build_edits(np.array([encoded_value]))
    return edits


def _build_own_code_edits(values: dict[Feature, object]) -> ColumnEdits:
    """Return the edits that keep the row's own kind of missing value, in columns that may have several."""
    edits = {}
    for feature, value in values.items():
        code = feature.encoding.find_missing_code(value)
        if code is not None:
            # A categorical dtype has no value for a code that does not occur.
            column = pd.Series([code], dtype=object)
            if not isinstance(feature.series.dtype, pd.CategoricalDtype) or code in feature.series.cat.categories:
                edits[feature.column_index] = to_edit_array(column.astype(feature.series.dtype))
        elif is_missing_value(value) and feature.series.hasnans:
            edits[feature.column_index] = to_edit_array(feature.series[feature.series.isna()].head(1))
    return edits


def _has_same_codes(row_index: int, values: dict[Feature, object]) -> bool:
    return all(
        feature.encoding.find_missing_code(value) == feature.encoding.find_missing_code(feature.series.iloc[row_index])
        for feature, value in values.items()
    )


def _format_row_names(
    table: Table, row_index: int | None, changed_values: Mapping[Hashable, object]
) -> tuple[str, str]:
    """Return the display name and the short name, such as "row 5 with age = 3". A new row has no ``row_index``."""
    assignments = []
    for feature in map(table.get_feature, changed_values):
        encoded_value = feature.encoding.encode_value(changed_values[feature.name])
        assignments.append(f"{feature.name} = {feature.format_exact_value(encoded_value)}")
    if assignments:
        suffix = f" with {', '.join(assignments)}"
    else:
        suffix = ""
    if row_index is None:
        return f"a new row{suffix}", f"new row{suffix}"
    display_name = table.row_labels.format_display_name(row_index) + suffix
    return display_name, display_name


def _find_matching_row_index(
    table: Table, row: object, encoded_values: dict[Feature, float], fixed_values: dict[Feature, object]
) -> int | None:
    """Return the index of the first row of X with the same label and values as ``row``, or None."""
    if not isinstance(row, pd.Series | pd.DataFrame):
        return None
    row_indices = table.row_labels.find_row_indices(row.name if isinstance(row, pd.Series) else row.index[0])
    for feature, encoded_value in encoded_values.items():
        table_values = feature.encoded_values[row_indices]
        if np.isnan(encoded_value):
            is_equal = np.isnan(table_values)
        else:
            is_equal = table_values == encoded_value
        row_indices = row_indices[is_equal]
    for row_index in row_indices.tolist():
        if all(str(column.series.iloc[row_index]) == str(value) for column, value in fixed_values.items()):
            return row_index
    return None


def _to_row_mapping(table: Table, row: Any) -> Mapping[Hashable, object]:
    """Convert a mapping, Series, one-row DataFrame or sequence to a mapping from column names to values."""
    if hasattr(row, "columns"):
        if len(row) != 1:
            raise ValueError(f"row must be a single row; got a table of {len(row):,}. Select one of them.")
        row_adapter = copy_to_table_adapter(row)
        row = {name: row_adapter.get_column(index).iloc[0] for index, name in enumerate(row_adapter.column_names)}
    elif isinstance(row, Iterable) and not isinstance(row, Mapping | pd.Series):
        row = row.toarray() if hasattr(row, "toarray") else row
        is_one_row_matrix = isinstance(row, np.ndarray) and row.shape[:-1] == (1,)
        values = list(row[0] if is_one_row_matrix else row)
        if len(values) != len(table.column_names):
            raise ValueError(f"row has {len(values)} values, but X has {len(table.column_names)} columns.")
        row = dict(zip(table.column_names, values, strict=True))
    row_values = dict(row.items())
    # With ``feature_names``, a row of an array may still be keyed by column index.
    name_pairs = zip(table.column_names, table.adapter.column_names, strict=True)
    return row_values | {name: row_values[native_name] for name, native_name in name_pairs if native_name in row_values}


def _validate_row_columns(table: Table, row_values: Mapping[Hashable, object]) -> None:
    """Raise ValueError unless ``row_values`` has a value for every feature and fixed column except the exposure."""
    absent_names = [
        feature.name
        for feature in table.displayed_features
        if feature.column_index != table.exposure_column_index
        and feature.name not in row_values
        and not _get_dummy_values(table, feature, row_values)
    ]
    if absent_names:
        raise ValueError(
            f"row has no value for {format_list(absent_names)}. Give every column of X; use None for a missing value."
        )


def _get_dummy_values(table: Table, feature: Feature, row_values: Mapping[Hashable, object]) -> dict[int, object]:
    """Return the values of a one-hot feature's columns by column index, or {} unless ``row_values`` has them all."""
    if not isinstance(feature, OneHotFeature):
        return {}
    names = {index: table.column_names[index] for index in feature.member_columns}
    if not set(names.values()) <= row_values.keys():
        return {}
    return {index: row_values[name] for index, name in names.items()}


def _encode_row_value(table: Table, feature: Feature, row_values: Mapping[Hashable, object]) -> float:
    if isinstance(feature, OneHotFeature) and feature.name not in row_values:
        return feature.encode_dummy_values(_get_dummy_values(table, feature, row_values))
    return feature.encoding.encode_value(row_values[feature.name], f"row[{feature.name!r}]")
