"""The bins of a forest's columns, for the traversal with bitsets. Computing them does not need numba."""

import numpy as np

from effect_widgets._typing import FloatArray
from effect_widgets.prediction.engines.trees.forest import Forest

MAX_BITSET_LEAVES = 256
_MAX_BIN_COUNT = 2**16 - 1
_EXTRA_BINS_PER_COLUMN = 3
"""An empty bin, one for the values above all thresholds, and one for missing values."""


def list_bin_thresholds(forest: Forest) -> list[FloatArray]:
    """Return the sorted thresholds of each split column. Those of a categorical column separate its codes."""
    category_thresholds = np.arange(forest.category_sets.shape[1] - 1.0)
    return [
        category_thresholds if is_categorical else thresholds
        for thresholds, is_categorical in zip(forest.column_thresholds, forest.is_categorical, strict=True)
    ]


def count_bins(thresholds: FloatArray) -> int:
    """Return the number of bins of a column with ``thresholds``."""
    return len(thresholds) + _EXTRA_BINS_PER_COLUMN


def supports_bitsets(forest: Forest) -> bool:
    """Return whether the leaf codes of ``forest`` fit in 8 bits, and its bin indices in 16."""
    if forest.node_counts.max() >= 2 * MAX_BITSET_LEAVES:
        return False
    return sum(map(count_bins, list_bin_thresholds(forest))) <= _MAX_BIN_COUNT
