"""The information that a ``Table`` needs from the models that are explained on it."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import pandas as pd

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.tables.adapters import TableAdapter


class ColumnUsage(NamedTuple):
    """The indices in X of the columns that a model reads, and of those that it treats as categorical."""

    used_indices: set[int]
    categorical_indices: set[int]


@dataclass(frozen=True, eq=False)
class RowDeclarations:
    """The values that a model stores for its training rows, aligned with the rows of a table."""

    exposure: FloatArray | None = None
    sample_weight: FloatArray | None = None
    weights_are_counts: bool = False
    weights_are_trials: bool = False
    """Whether the counts are binomial trials, so that y is a proportion of 0/1 outcomes and not a repeated value."""
    group_codes: IntArray | None = None
    """The cluster of each row, if the fit treats the rows of a cluster as dependent."""
    is_time_series: bool = False
    """Whether the fit treats adjacent rows as dependent."""
    time_order: IntArray | None = None
    """For a time series whose rows were reordered, the rank of each row in time."""


class ModelDeclarations(Protocol):
    """The declarations of one model with its ``transform``."""

    def validate_model(self) -> None:
        """Raise unless the model is fitted and can predict. The other methods require that."""

    def find_row_declarations(self, table_adapter: TableAdapter, y: pd.DataFrame | None) -> RowDeclarations:
        """Return what the model stores for the rows of ``table_adapter``, if they are among its training rows."""

    def find_missing_codes(
        self, table_adapter: TableAdapter, column_names: list[Hashable]
    ) -> dict[int, list[Hashable]]:
        """Return, by column index, the values of ``table_adapter`` that the model or a step treats as missing."""

    def find_column_usage(self, column_names: list[Hashable]) -> ColumnUsage:
        """Return how the model uses a table with ``column_names``."""
