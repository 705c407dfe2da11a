"""The adapter for polars DataFrames."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from effect_widgets._typing import IntArray, NativeTable
from effect_widgets.data.tables.adapters.protocol import ColumnEdits


class PolarsTableAdapter:
    """The adapter for a polars DataFrame."""

    numeric_block = None
    has_column_names = True

    def __init__(self, frame: NativeTable) -> None:
        self._frame = frame
        self.column_names: list[Hashable] = list(frame.columns)
        self.index_labels = pd.RangeIndex(frame.height)

    def copy_table(self) -> NativeTable:
        return self._frame.clone()

    def get_column(self, index: int) -> pd.Series:
        import polars as pl

        series = narrow_integers(self._frame.to_series(index))
        dtype = series.dtype
        if dtype.is_integer():
            return pd.Series(pd.arrays.IntegerArray(series.fill_null(0).to_numpy(), series.is_null().to_numpy()))
        if dtype == pl.Enum:
            return pd.Series(pd.Categorical(series.to_numpy(), list(dtype.categories), ordered=True))
        if dtype == pl.Categorical:
            return pd.Series(pd.Categorical(series.to_numpy()))
        if dtype == pl.Datetime and dtype.time_zone:
            return pd.Series(series.to_numpy()).dt.tz_localize("UTC").dt.tz_convert(dtype.time_zone)
        if dtype.is_float() or dtype in (pl.Datetime, pl.Duration):
            return pd.Series(series.to_numpy())
        column = pd.Series(series.to_list(), dtype=object)
        if dtype == pl.Decimal:
            column.attrs["scale"] = dtype.scale
        return column

    def build_edited_table(self, row_indices: IntArray, edits: ColumnEdits, point_indices: IntArray) -> NativeTable:
        import polars as pl

        edited_columns = []
        for index, edit_array in edits.items():
            original = self._frame.to_series(index)
            edit = pd.Series(edit_array, dtype=edit_array.dtype)
            if original.dtype.is_integer() and edit.dtype.kind == "f":
                dtype = pl.Float64
            else:
                dtype = original.dtype
            if isinstance(edit.dtype, pd.DatetimeTZDtype):  # polars cannot read every time zone that pandas uses.
                utc_times = pl.Series(original.name, edit.dt.tz_convert(None).to_numpy()).dt.replace_time_zone("UTC")
                column = utc_times.dt.convert_time_zone(original.dtype.time_zone).cast(dtype)
            else:
                # A float column may represent missing values as NaN, which polars distinguishes from null.
                if original.dtype.is_float() and not original.null_count():
                    missing_value = np.nan
                else:
                    missing_value = None
                values = [
                    missing_value if is_missing else value for value, is_missing in zip(edit, edit.isna(), strict=True)
                ]
                if dtype.is_integer() and edit.dtype == object:
                    values = [None if value is None else int(value) for value in values]
                column = pl.Series(original.name, values, dtype=dtype)
            edited_columns.append(column.gather(point_indices))
        repeat_count = len(point_indices) // len(row_indices)
        return self._frame[np.tile(row_indices, repeat_count)].with_columns(edited_columns)

    def concatenate_tables(self, tables: list[NativeTable]) -> NativeTable:
        import polars as pl

        return pl.concat(tables, how="vertical_relaxed")

    def select_subset(self, row_indices: IntArray | slice, column_indices: Sequence[int]) -> "PolarsTableAdapter":
        return PolarsTableAdapter(self._frame[row_indices][:, list(column_indices)])


def narrow_integers(series: NativeTable) -> NativeTable:
    """Convert a polars Series of 128-bit integers, which numpy lacks, to Int64 if it fits and otherwise to Object."""
    import polars as pl

    if str(series.dtype) not in ("Int128", "UInt128"):
        return series
    narrowed = series.cast(pl.Int64, strict=False)
    if narrowed.null_count() == series.null_count():
        return narrowed
    return pl.Series(series.name, series.to_list(), dtype=pl.Object)


def is_polars_object(value: object) -> bool:
    """Return whether the type of ``value`` is from polars, without importing polars."""
    return type(value).__module__.startswith("polars.")
