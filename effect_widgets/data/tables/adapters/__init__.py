"""Adapters that give numpy, pandas, polars, Arrow and sparse tables one interface for building edited inputs."""

from effect_widgets.data.tables.adapters.arrow_tables import ArrowTableAdapter
from effect_widgets.data.tables.adapters.factory import copy_to_table_adapter, create_table_adapter
from effect_widgets.data.tables.adapters.matrices import NumpyTableAdapter, SparseTableAdapter
from effect_widgets.data.tables.adapters.pandas_frames import PandasTableAdapter, take_columns
from effect_widgets.data.tables.adapters.polars_frames import is_polars_object
from effect_widgets.data.tables.adapters.protocol import (
    ColumnDtype,
    ColumnEdits,
    EditArray,
    TableAdapter,
    get_integer_limits,
    to_edit_array,
)
from effect_widgets.data.tables.adapters.stacking import EditedRows, build_stacked_table

__all__ = [
    "ArrowTableAdapter",
    "ColumnDtype",
    "ColumnEdits",
    "EditArray",
    "EditedRows",
    "NumpyTableAdapter",
    "PandasTableAdapter",
    "SparseTableAdapter",
    "TableAdapter",
    "build_stacked_table",
    "copy_to_table_adapter",
    "create_table_adapter",
    "get_integer_limits",
    "is_polars_object",
    "take_columns",
    "to_edit_array",
]
