"""The work on the unedited rows that the sweeps of all features share."""

import numpy as np

from effect_widgets._typing import IntArray

type RowIndexer = IntArray | slice


class RowCache:
    """For each row, the integer sum of its leaves for each output, and the ``leaf_count`` leaves themselves.

    A path that tests no swept column ends at the row's own leaf at every point, so it is in that sum already. If the
    arrays would exceed ``max_bytes``, nothing is cached.
    """

    def __init__(self, row_count: int, output_count: int, leaf_count: int, max_bytes: int) -> None:
        self.is_enabled = row_count * (8 * output_count + 4 * leaf_count) <= max_bytes
        stored_row_count = row_count * self.is_enabled
        self.sums = np.empty((output_count, stored_row_count), dtype=np.int64)
        self.leaves = np.empty((leaf_count, stored_row_count), dtype=np.uint32)
        self._is_stored = np.zeros(row_count, dtype=bool)
        self._is_swept = np.zeros(row_count, dtype=bool)

    def has_rows(self, rows: RowIndexer) -> bool:
        return bool(self._is_stored[rows].all())

    def store_rows(self, rows: RowIndexer, sums: IntArray, leaves: IntArray) -> None:
        if self.is_enabled:
            self.sums[:, rows] = sums
            self.leaves[:, rows] = leaves
            self._is_stored[rows] = True

    def record_sweep(self, rows: RowIndexer) -> bool:
        """Note a sweep of ``rows``, and return whether to cache them first. That only pays if more sweeps follow."""
        was_swept = bool(self._is_swept[rows].all())
        self._is_swept[rows] = True
        return was_swept and self.is_enabled
