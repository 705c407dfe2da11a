"""The parts of the numba kernel that are compiled separately, and which of them a forest needs."""

from collections.abc import Callable
from functools import partial

import numpy as np

from effect_widgets.prediction.engines.trees.forest import Forest, WeightedMedian, build_weighted_median
from effect_widgets.prediction.engines.trees.split_bins import supports_bitsets


def list_kernel_parts(forest: Forest) -> list[str]:
    """Return the keys of ``WARMUP_CALLS`` that ``forest`` needs. This does not import numba."""
    parts = ["bitsets" if supports_bitsets(forest) else "row_lists"]
    if forest.weighted_median:
        parts.append("median")
    return parts


def _build_stump(weighted_median: WeightedMedian | None = None) -> Forest:
    return Forest(
        node_counts=[3],
        column=np.array([0, -1, -1]),
        threshold=np.zeros(3),
        left=np.ones(3, dtype=int),
        right=np.full(3, 2),
        missing_left=np.zeros(3, dtype=bool),
        leaf_values=np.ones(3),
        base_scores=0.0,
        to_matrix=np.asarray,
        weighted_median=weighted_median,
    )


def _traverse_stump(traverser_name: str) -> None:
    from effect_widgets.prediction.engines.trees import traversers

    traverser = getattr(traversers, traverser_name)(_build_stump())
    differences = np.zeros((1, 1, 1), dtype=np.int64)
    inputs = traverser.prepare_inputs(np.zeros((1, 1)), np.zeros(1, dtype=int))
    variants = traversers.Variants(
        np.zeros((1, 1), dtype=np.int64), np.zeros(0, dtype=np.int64), np.empty((0, 1)), False
    )
    traverser.traverse_trees(slice(0, 1), inputs, variants, np.zeros((1, 1), dtype=np.uint32), differences)
    traversers.compute_raw_scores(traverser.forest, differences)


def _compute_median_of_stump() -> None:
    from effect_widgets.prediction.engines.trees import traversers

    forest = _build_stump(weighted_median=build_weighted_median(np.arange(2.0), np.ones(1)))
    traversers.compute_raw_scores(forest, np.zeros((1, 1, 1), dtype=np.int64))


WARMUP_CALLS: dict[str, Callable[[], None]] = {
    "bitsets": partial(_traverse_stump, "BitsetTraverser"),
    "row_lists": partial(_traverse_stump, "RowListTraverser"),
    "median": _compute_median_of_stump,
}
"""For each part, a call of all its kernel functions with the argument types that the engine passes."""
