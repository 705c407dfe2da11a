"""The interface of engines, and the query that they evaluate."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.tables.adapters import ColumnEdits
from effect_widgets.prediction.cost_model import CostModel


class UnsupportedModelError(Exception):
    """A fast engine cannot reproduce the model's predictions. The message is shown in ``EngineChoice.reason``."""


@dataclass(frozen=True, eq=False)
class Query:
    """The points at which rows are evaluated. A point assigns a value to every edited column.

    The result has one *slot* for each prediction of a row, and a *cell* is one slot of one row. By default, slot i of
    every row is point i. A query without edits has one point: the unmodified row.
    """

    edits: ColumnEdits = field(default_factory=dict)
    """The value at each point, by column index."""
    point_indices_per_row: IntArray | None = None
    """The point of each cell, of shape (slots, rows), if the rows have different points."""
    row_resolver: "Callable[[Query, IntArray], Query] | None" = None
    """If the edits of the model's input depend on the row, a function that computes them for given row indices."""
    resolver_column_count: int = 0
    """The number of columns in the table that ``row_resolver`` builds."""

    def resolve_edits(self, row_indices: IntArray) -> "Query":
        """Return the equivalent query that an engine can evaluate for ``row_indices``."""
        if self.row_resolver:
            return self.row_resolver(self, row_indices)
        return self

    @cached_property
    def point_count(self) -> int:
        return next((len(edit) for edit in self.edits.values()), 1)

    @property
    def slot_count(self) -> int:
        if self.point_indices_per_row is None:
            return self.point_count
        return len(self.point_indices_per_row)

    def select_rows(self, indexer: IntArray | slice) -> "Query":
        """Return the query for a subset of its rows. ``indexer`` refers to the query's rows, not the table's."""
        if self.point_indices_per_row is None:
            return self
        return Query(self.edits, self.point_indices_per_row[:, indexer], self.row_resolver, self.resolver_column_count)

    def broadcast_to_cells(self, values: FloatArray) -> FloatArray:
        """Convert ``values`` of shape (outputs, points) to a shape that broadcasts to (outputs, slots, rows)."""
        if self.point_indices_per_row is None:
            return values[:, :, None]
        return values[:, self.point_indices_per_row]

    def compute_point_indices(self, row_count: int) -> IntArray:
        """Return the point of each row in a table that stacks ``slot_count`` copies of ``row_count`` rows."""
        if self.point_indices_per_row is None:
            return np.repeat(np.arange(self.point_count), row_count)
        return self.point_indices_per_row.ravel()


class Engine(Protocol):
    """An algorithm that evaluates queries for one model and one table."""

    name: str
    cost_model: CostModel
    calls_model: bool
    """Whether it runs any of the model's code, rather than using only a copy of the fitted parameters."""
    tolerance: float
    """The relative difference from the model's predictions that rounding may cause."""

    def predict_into(self, query: Query, row_indices: IntArray, out: FloatArray) -> None:
        """Write the predictions for ``row_indices`` into ``out``, of shape (outputs, slots, rows)."""

    def compute_rows_per_batch(self, query: Query) -> int:
        """Return the preferred number of rows for one call of ``predict_into``."""

    def find_duplicate_rows(self, query: Query, row_indices: IntArray) -> IntArray | None:
        """Return, for each row, the index in ``row_indices`` of the first row that ``query`` makes identical to it.

        None means that there are no duplicates, or that finding them would not save time.
        """
