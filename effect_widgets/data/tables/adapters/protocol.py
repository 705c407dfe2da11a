"""The interface through which every table format is read and edited."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import pandas as pd

from effect_widgets._typing import IntArray, NativeTable

type ColumnDtype = np.dtype | pd.api.extensions.ExtensionDtype
type EditArray = np.ndarray | pd.api.extensions.ExtensionArray
"""Replacement values for one column, in the dtype of the column, with one value for each point."""
ColumnEdits = Mapping[int, Any]
"""An ``EditArray`` for each edited column, by column index."""


def to_edit_array(values: pd.Series) -> EditArray:
    if isinstance(values.dtype, np.dtype):
        return values.to_numpy()
    return values.array


def get_integer_limits(dtype: ColumnDtype) -> np.iinfo:
    """Return the limits of a numpy, nullable, Arrow or sparse integer ``dtype``."""
    return np.iinfo(getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype)))


class TableAdapter(Protocol):
    """A wrapper for a table in the format that the model accepts."""

    column_names: list[Hashable]
    index_labels: pd.Index
    has_column_names: bool
    """Whether columns are identified by name rather than by index."""

    def copy_table(self) -> NativeTable:
        """Return a copy of the wrapped table."""

    def get_column(self, index: int) -> pd.Series:
        """Return one column, with a default index. Decimals of a fixed scale have it in their dtype or ``attrs``."""

    @property
    def numeric_block(self) -> np.ndarray | None:
        """The table as an array of shape (columns, rows) if it has a single numeric dtype, otherwise None."""

    def build_edited_table(self, row_indices: IntArray, edits: ColumnEdits, point_indices: IntArray) -> NativeTable:
        """Tile the rows at ``row_indices`` to the length of ``point_indices``, and overwrite the edited columns.

        Row ``i`` of the result has the value ``edits[column][point_indices[i]]`` in each edited column.
        """

    def concatenate_tables(self, tables: list[NativeTable]) -> NativeTable:
        """Concatenate the rows of ``tables``, which have the format of the wrapped table."""

    def select_subset(self, row_indices: IntArray | slice, column_indices: Sequence[int]) -> "TableAdapter":
        """Return an adapter for the selected rows and columns, in the order of the indices."""
