"""The choice of the table format that a library's estimator receives."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from effect_widgets._typing import NativeTable
from effect_widgets.data.tables.adapters import PandasTableAdapter, TableAdapter
from effect_widgets.models.adapters import ModelAdapter
from effect_widgets.models.feature_name_warnings import suppress_feature_name_warnings

type TableFunction = Callable[[NativeTable], NativeTable]

_TRIAL_ROW_COUNT = 2


def convert_if_rejected(table_adapter: TableAdapter, model: ModelAdapter, function: TableFunction) -> TableAdapter:
    """Return a polars or Arrow table as pandas if ``function``, a method of ``model``, accepts only that.

    Libraries support these formats and their types only in part. A user's own code always gets the format of X.
    """
    is_convertible = table_adapter.has_column_names and not isinstance(table_adapter, PandasTableAdapter)
    if not is_convertible or not model.is_library_model:
        return table_adapter
    row_indices = np.arange(min(len(table_adapter.index_labels), _TRIAL_ROW_COUNT))
    if _accepts_rows(function, table_adapter.select_subset(row_indices, range(len(table_adapter.column_names)))):
        return table_adapter
    columns = {name: table_adapter.get_column(index) for index, name in enumerate(table_adapter.column_names)}
    frame = pd.DataFrame(columns)
    if _accepts_rows(function, PandasTableAdapter(frame.iloc[row_indices])):
        return PandasTableAdapter(frame)
    return table_adapter


def _accepts_rows(function: TableFunction, rows: TableAdapter) -> bool:
    try:
        with suppress_feature_name_warnings():
            function(rows.copy_table())
    except BaseException as error:
        # polars reports an unsupported conversion as a panic, which is not an Exception.
        if isinstance(error, Exception) or type(error).__name__ == "PanicException":
            return False
        raise
    return True
