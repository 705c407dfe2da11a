"""The choice of the adapter for a table."""

import numpy as np
import pandas as pd
from scipy import sparse

from effect_widgets._typing import NativeTable
from effect_widgets.data.tables.adapters.arrow_arrays import is_arrow_object
from effect_widgets.data.tables.adapters.arrow_tables import ArrowTableAdapter
from effect_widgets.data.tables.adapters.matrices import NumpyTableAdapter, SparseTableAdapter
from effect_widgets.data.tables.adapters.pandas_frames import PandasTableAdapter, copy_frame
from effect_widgets.data.tables.adapters.polars_frames import PolarsTableAdapter, is_polars_object
from effect_widgets.data.tables.adapters.protocol import TableAdapter

MAX_SPARSE_CELLS = 250_000_000
_CONVERSIONS_BY_ATTRIBUTE = {
    "collect": "X.collect()",
    "read_all": "X.read_all()",
    "to_table": "X.to_table()",
    "to_frame": "X.to_frame()",
    "detach": "X.numpy()",
}


def create_table_adapter(table: NativeTable, description: str = "X") -> TableAdapter:
    """Wrap ``table`` without copying it. Error messages refer to it as ``description``."""
    if isinstance(table, pd.DataFrame):
        return PandasTableAdapter(table)
    if is_polars_object(table) and type(table).__name__ == "DataFrame":
        return PolarsTableAdapter(table)
    if is_arrow_object(table) and type(table).__name__ in ("Table", "RecordBatch"):
        return ArrowTableAdapter(table)
    if sparse.issparse(table):
        return SparseTableAdapter(table)
    if isinstance(table, np.ndarray) and table.ndim == 2:
        return NumpyTableAdapter(np.asarray(table))
    if isinstance(table, np.ndarray):
        raise ValueError(
            f"{description} must have rows and columns; got shape {table.shape}. For one feature, use X.reshape(-1, 1)."
        )
    raise TypeError(
        f"{description} must be a pandas or polars DataFrame, a pyarrow Table, a 2-D numpy array or a sparse "
        f"matrix; got {type(table).__name__}. {_get_conversion_hint(table)}."
    )


def _get_conversion_hint(table: object) -> str:
    if is_arrow_object(table) and type(table).__name__.endswith("Array"):
        return "Try pyarrow.table({'x': X})"
    if type(table).__name__.endswith(("DMatrix", "Pool", "Dataset")) and not is_arrow_object(table):
        return "Pass the DataFrame or array that it was made from"
    for attribute, conversion in _CONVERSIONS_BY_ATTRIBUTE.items():
        if hasattr(table, attribute):
            return f"Try {conversion}"
    return "Try pandas.DataFrame(X)"


def copy_to_table_adapter(X: NativeTable) -> TableAdapter:
    """Wrap a copy of ``X``, so that later changes to ``X`` do not affect the adapter."""
    if isinstance(X, pd.DataFrame):
        return create_table_adapter(copy_frame(X))
    if sparse.issparse(X):
        if X.shape[0] * X.shape[1] > MAX_SPARSE_CELLS:
            raise ValueError(
                f"A sparse X may have {MAX_SPARSE_CELLS:,} cells, but this has {X.shape[0]:,} × {X.shape[1]:,}. "
                f"Pass fewer rows, as in X.tocsr()[:{MAX_SPARSE_CELLS // X.shape[1]}]."
            )
        return create_table_adapter(X.tocsr(copy=True))
    if not isinstance(X, np.ndarray | list):
        return create_table_adapter(X.clone() if is_polars_object(X) else X)
    if np.ma.is_masked(X):
        raise TypeError("X is a masked array. Convert masked entries to missing values with X.filled(numpy.nan).")
    array = np.array(X, order="C")
    if isinstance(X, list) and array.dtype.kind == "U":
        # numpy converts the numbers in a list that also contains strings to strings.
        array = np.array(X, dtype=object)
    return create_table_adapter(array)
