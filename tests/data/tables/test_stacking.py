"""One table from several sets of edited rows."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from effect_widgets.data.tables.adapters import EditedRows, PandasTableAdapter, build_stacked_table, to_edit_array

COLUMNS = {
    "float": [0.5, np.nan, 2.5],
    "integer": [3, 1, 2],
    "category": pd.Categorical(["b", None, "a"], ["b", "c", "a"], ordered=True),
    "text": pd.array(["x", "y", None], dtype="string"),
    "object": pd.Series([1, None, "1"], dtype=object),
    "nullable": pd.array([1, None, 3], dtype="Int8"),
    "time": pd.date_range("2020-01-01", periods=3, tz="Europe/Paris"),
    "sparse": pd.arrays.SparseArray([0.0, 1.0, 0.0]),
}


def assert_equals_concatenation(adapter, parts):
    expected = pd.concat([adapter.build_edited_table(*part) for part in parts], ignore_index=True)
    assert_frame_equal(build_stacked_table(adapter, parts), expected)


@pytest.mark.parametrize("copy_count", [1, 3], ids=["few columns", "many columns"])
def test_stacked_table_equals_concatenation(copy_count):
    frame = pd.concat([pd.DataFrame(COLUMNS).add_suffix(str(index)) for index in range(copy_count)], axis=1)
    adapter = PandasTableAdapter(frame)
    parts = [EditedRows(np.array([2, 0]), {}, np.zeros(2, dtype=int))]
    for index in range(frame.shape[1]):
        edits = {index: to_edit_array(adapter.get_column(index)).take([2, 1]), 0: np.array([7.0, 8.0])}
        parts.append(EditedRows(np.array([0, 1]), edits, np.array([0, 1, 1, 0])))
    assert_equals_concatenation(adapter, parts)


def test_stacked_table_keeps_fractional_edit_of_integer_column():
    adapter = PandasTableAdapter(pd.DataFrame(COLUMNS))
    row_indices = np.zeros(1, dtype=int)
    parts = [EditedRows(row_indices, {}, row_indices), EditedRows(row_indices, {1: np.array([1.5])}, row_indices)]
    assert build_stacked_table(adapter, parts)["integer"].tolist() == [3, 1.5]
