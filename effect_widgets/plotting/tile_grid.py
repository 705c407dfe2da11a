"""The arrangement of small plots in rows and columns, independent of the renderer."""

import math
from dataclasses import dataclass
from typing import Self

OVERVIEW_COLUMN_COUNT = 4


@dataclass(frozen=True)
class TileGrid:
    """A grid that ``tile_count`` tiles fill row by row."""

    tile_count: int
    column_count: int
    shares_y_labels: bool = False
    """Whether the y tick labels of the first tile in a row serve the whole row."""

    @classmethod
    def from_max_columns(cls, tile_count: int, max_column_count: int, shares_y_labels: bool) -> Self:
        """Create the grid with the fewest rows, and then the fewest columns: 4 tiles in at most 3 columns are 2 × 2."""
        row_count = math.ceil(tile_count / max_column_count)
        return cls(tile_count, math.ceil(tile_count / row_count), shares_y_labels)

    @property
    def row_count(self) -> int:
        return math.ceil(self.tile_count / self.column_count)

    def get_cell(self, tile_index: int) -> tuple[int, int]:
        """Return the zero-based row index and column index of a tile."""
        return divmod(tile_index, self.column_count)

    def has_y_labels(self, tile_index: int) -> bool:
        _, column_index = self.get_cell(tile_index)
        return column_index == 0 or not self.shares_y_labels
