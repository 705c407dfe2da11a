"""Validation of the arguments that have one value for each row of X: outcomes, weights and exposure."""

from typing import Any

import numpy as np
import pandas as pd

from effect_widgets._typing import FloatArray
from effect_widgets.data.tables.adapters import TableAdapter, is_polars_object
from effect_widgets.data.tables.adapters.arrow_arrays import is_arrow_object, to_plain_array
from effect_widgets.data.tables.adapters.pandas_frames import replace_unsupported_dtypes
from effect_widgets.data.tables.adapters.polars_frames import narrow_integers
from effect_widgets.validation import to_python_scalar


def to_row_aligned_frame(adapter: TableAdapter, argument_name: str, values: Any) -> pd.DataFrame:
    """Copy ``values`` into a DataFrame with a default index. Rows are matched to X by position, not by label."""
    index_labels = adapter.index_labels
    row_count = len(index_labels)
    if is_polars_object(values) or is_arrow_object(values):
        values = _convert_to_frame(values)
        if len(values) == row_count:
            values = values.set_axis(index_labels)
    if np.ndim(values) not in (1, 2) or len(values) != row_count:
        if np.ndim(values):
            actual = f"shape {np.shape(values)}"
        else:
            actual = repr(values)
        raise ValueError(f"{argument_name} must have one value for each of X's {row_count:,} rows; got {actual}.")
    has_labels = isinstance(values, pd.Series | pd.DataFrame) and adapter.has_column_names
    if has_labels and not values.index.equals(index_labels) and set(values.index) == set(index_labels):
        raise ValueError(
            f"{argument_name} has the same index labels as X in another order, so its rows are ambiguous. "
            f"Pass {argument_name}.loc[X.index] to match by label, or {argument_name}.to_numpy() to match by position."
        )
    if hasattr(values, "detach"):  # A PyTorch tensor.
        values = values.numpy()
    return replace_unsupported_dtypes(pd.DataFrame(values).reset_index(drop=True).copy())


def _convert_to_frame(values: Any) -> pd.DataFrame:
    """Convert a polars or pyarrow column or table to pandas."""
    if is_polars_object(values):
        columns = values.get_columns() if hasattr(values, "get_columns") else [values]
        return pd.DataFrame({column.name or 0: narrow_integers(column).to_numpy() for column in columns})
    if hasattr(values, "schema"):
        arrays = dict(zip(values.schema.names, values.columns, strict=True))
    else:
        # A table's column has its name only in this attribute.
        arrays = {getattr(values, "_name", None) or 0: values}
    return pd.DataFrame({name: to_plain_array(array).to_pandas() for name, array in arrays.items()})


def validate_row_weights(adapter: TableAdapter, argument_name: str, values: object) -> FloatArray:
    """Return sample weights or exposures as floats. They must be finite, non-negative and not all zero."""
    frame = to_row_aligned_frame(adapter, argument_name, values)
    if frame.shape[1] != 1:
        raise ValueError(f"{argument_name} must have one number for each row; got shape {frame.shape}.")
    weights = pd.to_numeric(frame.iloc[:, 0], errors="coerce").to_numpy(float, na_value=np.nan)
    is_invalid = ~np.isfinite(weights) | (weights < 0)
    if is_invalid.any():
        row_index = is_invalid.argmax()
        raise ValueError(
            f"{argument_name} must be finite and not negative, but row {row_index} has "
            f"{to_python_scalar(frame.iloc[row_index, 0])!r}. Use 0 to exclude a row."
        )
    if not weights.any():
        raise ValueError(f"{argument_name} is 0 for every row. Give at least one row a positive number.")
    return weights
