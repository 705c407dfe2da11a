"""A library-independent representation of a tree ensemble.

A missing value follows its node's ``missing_left`` flag. A category is looked up in its node's category set. Any other
value goes left if it is at most the threshold, after being rounded as the model's library rounds it.
"""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from effect_widgets._typing import BoolArray, FloatArray, IntArray, NativeTable
from effect_widgets.prediction.engines.link_functions import LinkSteps
from effect_widgets.prediction.engines.protocol import UnsupportedModelError

type MatrixConverter = Callable[[NativeTable], FloatArray]
"""A function that converts a table to the (rows, columns) matrix that a library's trees split on."""

NODE_DTYPE = np.dtype(
    [
        ("threshold", "f8"),
        ("column", "i4"),  # An index in Forest.split_columns, or -1 at a leaf.
        ("left", "u4"),  # At a leaf, left:right is its slice of quantized_leaf_values and leaf_output_indices.
        ("right", "u4"),
        ("set_index", "i4"),  # The row of Forest.category_sets, or -1 for a numeric split.
        ("missing_left", "?"),
    ],
    align=True,
)
_MAX_CATEGORY_SET_CELLS = 50_000_000
_QUANTIZED_MAGNITUDE_BITS = 61
_FLOAT_INTEGER_BITS = 53


class WeightedMedian(NamedTuple):
    """The parameters of a score that is the weighted median of the trees' predictions.

    Each leaf holds the rank of its prediction in ``sorted_values``. Several trees share one output of the forest, in
    separate bit fields, so that the difference array is several times smaller than with one output for each tree.
    """

    sorted_values: FloatArray
    weights: IntArray
    """The weights of the trees as integers, whose sums are exact."""
    rank_bit_count: int
    output_offsets: IntArray
    rank_shifts: IntArray
    """The index of the lowest bit of each tree's field."""


def build_weighted_median(leaf_values: FloatArray, weights: FloatArray) -> WeightedMedian:
    """Assign a bit field to each of the trees that have ``weights``, wide enough for the ranks of ``leaf_values``."""
    sorted_values = np.unique(leaf_values)
    rank_bit_count = max((len(sorted_values) - 1).bit_length(), 1)
    # The quantization step must not exceed 1.
    bit_count = min(_FLOAT_INTEGER_BITS, _QUANTIZED_MAGNITUDE_BITS - len(weights).bit_length())
    output_offsets, field_indices = np.divmod(np.arange(len(weights)), bit_count // rank_bit_count)
    _, exponent = np.frexp(weights.sum())
    integer_weights = np.rint(np.ldexp(weights, _QUANTIZED_MAGNITUDE_BITS - exponent)).astype(np.int64)
    return WeightedMedian(
        sorted_values, integer_weights, rank_bit_count, output_offsets, field_indices * rank_bit_count
    )


class Forest:
    """Trees whose raw score is ``base_scores`` plus the sum of the leaves that a row reaches, divided by ``divisor``.

    Parameters
    ----------
    node_counts
        The number of nodes in each tree. The per-node arrays concatenate the trees in this order.
    column, threshold, left, right, missing_left
        One entry per node. ``column`` is negative at a leaf. Child indices are relative to the tree's root.
    leaf_values
        One row per node, and one column per output of its tree. It may be sparse, because with many classes a leaf
        of a deep tree contains only one or two.
    to_matrix
        The conversion that the model's library applies to its input.
    link_steps
        The functions that the model applies to the raw score to get its predictions or probabilities.
    output_offsets
        The index of the first output of each tree.
    is_symmetric
        Whether all nodes at the same depth of a tree have the same split.
    category_sets
        The category codes of each categorical split, by node index. They go left if ``set_members_go_left``.
    tolerance
        The relative error that rounding in the model's library may cause.
    weighted_median
        The layout of ``leaf_values`` and the trees' weights, if the score is their weighted median instead of a sum.
    """

    def __init__(
        self,
        *,
        node_counts: Iterable[int],
        column: IntArray,
        threshold: FloatArray,
        left: IntArray,
        right: IntArray,
        missing_left: BoolArray,
        leaf_values: FloatArray | sparse.coo_matrix,
        base_scores: ArrayLike,
        to_matrix: MatrixConverter,
        link_steps: LinkSteps = (),
        output_offsets: IntArray | int = 0,
        divisor: int = 1,
        is_symmetric: bool = False,
        category_sets: dict[int, IntArray] | None = None,
        set_members_go_left: bool = True,
        tolerance: float = 1e-10,
        weighted_median: WeightedMedian | None = None,
    ) -> None:
        self.node_counts = np.fromiter(node_counts, dtype=np.int64)
        if not len(self.node_counts):
            raise UnsupportedModelError("it has no trees")
        self.root_indices = np.cumsum(self.node_counts) - self.node_counts
        self.output_offsets = np.zeros(len(self.node_counts), dtype=np.int64) + output_offsets
        self.base_scores = np.array(base_scores, dtype=float).ravel()
        self.divisor = divisor
        self.tolerance = tolerance
        self.is_symmetric = is_symmetric
        self.weighted_median = weighted_median
        self.link_steps = link_steps
        self.convert_table = to_matrix
        """The library's own conversion, which leaves category codes as they are."""

        is_split = column >= 0
        split_counts = np.bincount(column[is_split], minlength=1)
        self.split_columns = np.flatnonzero(split_counts)
        """The matrix columns that at least one tree splits on."""
        self.split_counts = split_counts[self.split_columns]
        self.nodes = np.empty(len(column), dtype=NODE_DTYPE)
        self.nodes["column"] = self._find_split_column_indices(column)
        self.nodes["threshold"] = threshold
        self.nodes["missing_left"] = missing_left
        self._store_category_sets(category_sets or {}, set_members_go_left)

        leaf_node_indices, self.leaf_output_indices, values = _extract_leaf_entries(leaf_values, is_split)
        self.outputs_per_tree = leaf_values.shape[1] if leaf_values.ndim > 1 else 1
        self.quantization_step = self._compute_quantization_step(leaf_node_indices, values)
        self.quantized_leaf_values = np.rint(values / self.quantization_step).astype(np.int64)

        root_offsets = np.repeat(self.root_indices, self.node_counts)
        entry_counts = np.bincount(leaf_node_indices, minlength=len(column))
        entry_stops = np.cumsum(entry_counts)
        self.nodes["left"] = np.where(is_split, left + root_offsets, entry_stops - entry_counts)
        self.nodes["right"] = np.where(is_split, right + root_offsets, entry_stops)

    @cached_property
    def column_thresholds(self) -> list[FloatArray]:
        """The sorted distinct thresholds of each of ``split_columns``."""
        columns = self.nodes["column"]
        # numpy sorts 16-bit integers in linear time. The leaves come first.
        node_order = np.argsort((columns + 1).astype(np.min_scalar_type(len(self.split_columns))), kind="stable")
        thresholds = self.nodes["threshold"][node_order[len(columns) - self.split_counts.sum() :]]
        return [np.unique(group) for group in np.split(thresholds, np.cumsum(self.split_counts))[:-1]]

    def _find_split_column_indices(self, columns: IntArray) -> IntArray:
        """Return the index in ``split_columns`` of each of ``columns``, or -1 for a negative one."""
        index_by_column = np.full(self.split_columns.max(initial=0) + 2, -1)
        index_by_column[self.split_columns] = np.arange(len(self.split_columns))
        return index_by_column[np.maximum(columns, -1)]

    def _store_category_sets(self, codes_by_node: dict[int, IntArray], members_go_left: bool) -> None:
        """Build ``category_sets``, which is True where a code goes left, and ``is_categorical``."""
        codes = np.concatenate([np.arange(0), *codes_by_node.values()])
        code_count = int(codes.max(initial=0)) + 2  # The last entry represents every code that is in no set.
        if len(codes_by_node) * code_count > _MAX_CATEGORY_SET_CELLS:
            raise UnsupportedModelError("its category codes are too large")
        self.category_sets = np.full((len(codes_by_node), code_count), not members_go_left)
        set_indices = np.repeat(np.arange(len(codes_by_node)), list(map(len, codes_by_node.values())))
        self.category_sets[set_indices, codes] = members_go_left
        node_indices = list(codes_by_node)
        self.nodes["set_index"] = -1
        self.nodes["set_index"][node_indices] = np.arange(len(node_indices))
        self.is_categorical = np.zeros(len(self.split_columns), dtype=bool)
        self.is_categorical[self.nodes["column"][node_indices]] = True

    def _compute_quantization_step(self, node_indices: IntArray, values: FloatArray) -> float:
        """Return the power of two in whose units any sum of one leaf per tree fits in a 62-bit integer.

        Integer sums are as precise as float64, and exact: the order of summation cannot change a result, and a value
        that a difference array adds and subtracts cancels to zero.
        """
        # The entries are in node order. A tree without any has no segment.
        first_entries = np.unique(node_indices.searchsorted(self.root_indices))
        max_sum = np.maximum.reduceat(np.abs(values), first_entries[first_entries < len(values)]).sum()
        if not np.isfinite(max_sum):
            raise UnsupportedModelError("a leaf is not finite")
        _, exponent = np.frexp(max_sum)
        return 2.0 ** (exponent - _QUANTIZED_MAGNITUDE_BITS)

    def to_matrix(self, table: NativeTable) -> FloatArray:
        """Convert ``table`` as the model's library does, and map category codes to columns of ``category_sets``."""
        matrix = self.convert_table(table)
        if self.is_categorical.any():
            matrix = matrix.copy()
            columns = self.split_columns[self.is_categorical]
            unlisted_code = self.category_sets.shape[1] - 1
            codes = np.trunc(matrix[:, columns])
            matrix[:, columns] = np.where((codes < 0) | (codes > unlisted_code), unlisted_code, codes)
        return matrix


def _extract_leaf_entries(
    leaf_values: FloatArray | sparse.coo_matrix, is_split: BoolArray
) -> tuple[IntArray, IntArray, FloatArray]:
    """Return the node index, output index and value of each nonzero leaf entry, in node order."""
    if isinstance(leaf_values, sparse.coo_matrix):
        return leaf_values.row, leaf_values.col.astype(np.uint32), leaf_values.data
    values = leaf_values.reshape(len(is_split), -1)
    node_indices, output_indices = np.nonzero((values != 0) & ~is_split[:, None])
    return node_indices, output_indices.astype(np.uint32), values[node_indices, output_indices]


def unpack_bitset(words: ArrayLike) -> np.ndarray:
    """Return the bits of a bitset of 32-bit words, lowest bit first."""
    return np.unpackbits(np.asarray(words, dtype="<u4").view(np.uint8), bitorder="little")


def require_supported(condition: object, reason: str) -> None:
    """Raise ``UnsupportedModelError(reason)`` unless ``condition`` is true."""
    if not condition:
        raise UnsupportedModelError(reason)
