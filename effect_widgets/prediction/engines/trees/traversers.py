"""The data layouts of a forest for the kernel's two representations of a set of rows."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.prediction.engines.trees import kernel
from effect_widgets.prediction.engines.trees.forest import Forest
from effect_widgets.prediction.engines.trees.split_bins import (
    MAX_BITSET_LEAVES,
    count_bins,
    list_bin_thresholds,
    supports_bitsets,
)

_ROW_LIST_SECONDS_PER_TREE_AND_ROW = 50e-9
_BITSET_SECONDS_PER_TREE_AND_ROW = 0.7e-9
_BITSET_SECONDS_PER_STEP_AND_ROW = 0.1e-9
_STACK_ENTRY_LENGTH = 5
_CACHE_LINE_WORDS = 8
_ROWS_PER_BLOCK = 16 * kernel.ROWS_PER_VECTOR
"""The number of rows whose bitsets fit in the CPU cache."""


class Variants(NamedTuple):
    """The versions of the rows that one traversal evaluates. The ``kernel`` module describes the fields."""

    input_indices: IntArray
    swept_columns: IntArray
    """The indices of the swept columns. The inputs after the columns repeat these for each edited variant."""
    grid: FloatArray
    reuses_sums: bool

    @property
    def column_mask(self) -> np.uint64:
        return np.uint64(sum({1 << column % 64 for column in self.swept_columns.tolist()}))


class RowListTraverser:
    """The traverser for deep trees. Its inputs are the matrix values, of shape (split columns, rows)."""

    input_dtype = np.dtype(float)
    rows_per_task = 32_768
    min_rows_per_thread = 2 * rows_per_task
    """With fewer rows, the threads divide the trees instead."""
    max_tests_for_reuse = 1.5
    """The mean number of splits on the swept columns in a path, above which skipping the other paths saves no time."""

    def __init__(self, forest: Forest) -> None:
        self.forest = forest
        self.seconds_per_row = _ROW_LIST_SECONDS_PER_TREE_AND_ROW * len(forest.root_indices)
        self.recorded_leaf_count = len(forest.root_indices)
        """The number of leaves of each row that a traversal needs in order to reuse the row's sums."""
        self._stack_size = int(forest.node_counts.max()) // 2 + 2
        self._path_columns = np.empty(len(forest.nodes), dtype=np.uint64)

    def prepare_inputs(self, values: FloatArray, column_indices: IntArray) -> np.ndarray:
        return np.ascontiguousarray(values, dtype=float)

    def traverse_trees(
        self, trees: slice, inputs: np.ndarray, variants: Variants, row_leaves: IntArray, differences: IntArray
    ) -> None:
        """Add the leaf values of ``trees`` to ``differences``. The ``kernel`` module describes the arguments."""
        forest = self.forest
        kernel.traverse_with_row_lists(
            forest.nodes,
            forest.quantized_leaf_values,
            forest.leaf_output_indices,
            forest.category_sets,
            forest.root_indices[trees],
            forest.output_offsets[trees],
            self._path_columns,
            row_leaves[trees],
            np.empty((self._stack_size, _STACK_ENTRY_LENGTH), dtype=np.uint64),
            np.empty(len(variants.input_indices) * inputs.shape[1], dtype=np.uint32),
            np.empty(inputs.shape[1], dtype=np.uint32),
            math.isnan(inputs.min(initial=0)),
            inputs,
            variants.input_indices,
            variants.grid,
            variants.column_mask,
            variants.reuses_sums,
            *_flatten_differences(differences),
        )


class BitsetTraverser:
    """The traverser for small trees. Its inputs are ranks among the thresholds, of shape (split columns, rows)."""

    input_dtype = np.dtype(np.uint16)
    rows_per_task = 2 * _ROWS_PER_BLOCK
    min_rows_per_thread = _ROWS_PER_BLOCK // 4
    max_tests_for_reuse = 0.5
    recorded_leaf_count = 0

    def __init__(self, forest: Forest) -> None:
        self.forest = forest
        bin_thresholds = list_bin_thresholds(forest)
        self._bin_counts = np.array([count_bins(thresholds) for thresholds in bin_thresholds], dtype=np.int64)
        self._bin_offsets = np.concatenate([[0], self._bin_counts.cumsum()])
        self._padded_thresholds = [
            np.concatenate([thresholds, np.full(2 ** len(thresholds).bit_length() - len(thresholds), np.inf)])
            for thresholds in bin_thresholds
        ]
        self._plan_traversal()
        self._describe_splits(bin_thresholds)
        self.seconds_per_row = _BITSET_SECONDS_PER_TREE_AND_ROW * len(forest.root_indices)
        self.seconds_per_row += _BITSET_SECONDS_PER_STEP_AND_ROW * len(self._steps)

    def _plan_traversal(self) -> None:
        forest = self.forest
        tree_count = len(forest.root_indices)
        steps = np.zeros(len(forest.nodes) // 2, dtype=kernel.STEP_DTYPE)
        leaf_tables = np.zeros((tree_count, forest.outputs_per_tree, MAX_BITSET_LEAVES), dtype=np.int64)
        self._step_offsets = np.zeros(tree_count + 1, dtype=np.int64)
        kernel.plan_bitset_traversal(
            forest.nodes,
            forest.quantized_leaf_values,
            forest.leaf_output_indices,
            forest.root_indices,
            forest.is_symmetric,
            np.empty((2 * MAX_BITSET_LEAVES, 3), dtype=np.int64),
            np.full(MAX_BITSET_LEAVES, -1, dtype=np.int64),
            steps,
            self._step_offsets,
            leaf_tables,
        )
        # The arrays are packed in traversal order, because on a small table memory access is much of the cost.
        self._steps = steps[: self._step_offsets[-1]]
        leaf_code_count = 1 << int(self._steps["flip_mask"].max(initial=0)).bit_length()
        self._leaf_tables = leaf_tables[:, :, :leaf_code_count].copy()

    def _describe_splits(self, bin_thresholds: list[FloatArray]) -> None:
        """Copy the split of each step from its node, and find its bins."""
        steps = self._steps
        nodes = self.forest.nodes.take(steps["node_index"])
        for field_name in ("threshold", "column", "set_index"):
            steps[field_name] = nodes[field_name]
        steps["missing_bin"] = nodes["missing_left"] * (self._bin_counts[nodes["column"]] - 1)
        # Complex numbers are ordered by their real part first, so one search serves all columns.
        columns = np.repeat(np.arange(len(bin_thresholds)), list(map(len, bin_thresholds)))
        sorted_splits = _to_complex(columns, np.concatenate([[], *bin_thresholds]))
        split_indices = sorted_splits.searchsorted(_to_complex(nodes["column"], nodes["threshold"]))
        steps["split_bin"] = 1 + split_indices - columns.searchsorted(np.arange(len(bin_thresholds)))[nodes["column"]]

    def prepare_inputs(self, values: FloatArray, column_indices: IntArray) -> np.ndarray:
        """Return the rank of each of ``values``, whose first axis corresponds to the split ``column_indices``."""
        ranks = np.zeros(values.shape, dtype=self.input_dtype)
        for index, column in enumerate(column_indices.tolist()):
            missing_rank = self._bin_counts[column] - 2
            thresholds = self._padded_thresholds[column]
            kernel.quantize_values(values[index].astype(float), thresholds, missing_rank, ranks[index])
        return ranks

    def traverse_trees(
        self, trees: slice, inputs: np.ndarray, variants: Variants, row_leaves: IntArray, differences: IntArray
    ) -> None:
        """Add the leaf values of ``trees`` to ``differences``. The ``kernel`` module describes the arguments."""
        forest = self.forest
        bin_offsets = self._bin_offsets
        if edited_input_count := len(inputs) - len(self._bin_counts):
            bin_counts = self._bin_counts[variants.swept_columns].tolist()
            edited_offsets = np.cumsum(bin_counts * (edited_input_count // len(bin_counts)))
            bin_offsets = np.concatenate([bin_offsets, bin_offsets[-1] + edited_offsets])
        row_count = inputs.shape[1]
        vector_count = math.ceil(row_count / math.ceil(row_count / _ROWS_PER_BLOCK) / kernel.ROWS_PER_VECTOR)
        block_size = vector_count * kernel.ROWS_PER_VECTOR
        word_count = block_size // 64
        row_masks_start = (int(bin_offsets[-1]) + 1) * word_count
        words_start = row_masks_start + MAX_BITSET_LEAVES * word_count
        scratch = _allocate_aligned_words(
            words_start + (kernel.SCRATCH_BITSETS + 8 * differences.shape[1]) * word_count
        )
        words = scratch[words_start:]
        words.fill(0)
        traverse_block = partial(
            kernel.traverse_with_bitsets,
            self._steps,
            self._step_offsets[trees.start : trees.stop + 1],
            self._leaf_tables[trees],
            forest.output_offsets[trees],
            forest.category_sets,
            forest.is_symmetric,
            bin_offsets,
            scratch[:row_masks_start],
            scratch[row_masks_start:words_start],
            words,
            words.view(np.uint8),
            np.zeros(kernel.SCRATCH_TABLES_SHAPE, dtype=np.int64),
        )
        arguments = (inputs, variants.input_indices, variants.grid, variants.column_mask, variants.reuses_sums)
        flat_differences = _flatten_differences(differences)
        for start in range(0, row_count, block_size):
            traverse_block(start, min(start + block_size, row_count), *arguments, *flat_differences)


def _flatten_differences(differences: IntArray) -> tuple[IntArray, int, int, int]:
    """Return the kernel's arguments for ``differences``: its memory, its output and point strides, its point count."""
    output_count, point_count, row_count = differences.shape
    if differences.flags.c_contiguous:
        return differences.ravel(), point_count * row_count, row_count, point_count
    output_stride = differences.strides[0] // differences.itemsize
    point_stride = differences.strides[1] // differences.itemsize
    length = (output_count - 1) * output_stride + (point_count - 1) * point_stride + row_count
    return as_strided(differences, (length,), (differences.itemsize,)), output_stride, point_stride, point_count


def _allocate_aligned_words(word_count: int) -> IntArray:
    """Return uninitialized words that start at a cache line. In numpy's arrays, half of the vectors may span two."""
    words = np.empty(word_count + _CACHE_LINE_WORDS, dtype=np.uint64)
    start = -words.ctypes.data // words.itemsize % _CACHE_LINE_WORDS
    return words[start : start + word_count]


def _to_complex(real_parts: IntArray, imaginary_parts: FloatArray) -> np.ndarray:
    """Combine the parts without multiplying, which would turn an infinite one into NaN."""
    numbers = real_parts.astype(complex)
    numbers.imag = imaginary_parts
    return numbers


def compute_raw_scores(forest: Forest, differences: IntArray) -> FloatArray:
    """Convert ``differences``, which may be overwritten, to raw scores of shape (outputs, points, rows)."""
    output_count, point_count, row_count = differences.shape
    step = forest.quantization_step
    if forest.weighted_median is None:
        totals = np.zeros((output_count, row_count), dtype=np.int64)
        kernel.accumulate_scores(
            *_flatten_differences(differences), totals, step, float(forest.divisor), forest.base_scores
        )
        return differences.view(float)
    median = forest.weighted_median
    # A field whose ranks are all 0 may lie above the word, where a shift is undefined. The sign bit is 0 too.
    rank_shifts = np.minimum(median.rank_shifts - round(math.log2(step)), 63)
    scores = np.empty((1, point_count, row_count))
    kernel.compute_weighted_median(
        np.ascontiguousarray(differences),
        median.output_offsets,
        rank_shifts,
        median.rank_bit_count,
        median.sorted_values,
        median.weights,
        (int(median.weights.sum()) + 1) // 2,
        np.empty(output_count * kernel.MEDIAN_BLOCK_ROWS, dtype=np.int64),
        np.empty((len(median.weights) + 1) * kernel.MEDIAN_BLOCK_ROWS, dtype=np.int64),
        scores,
    )
    return scores


type Traverser = RowListTraverser | BitsetTraverser


def build_traverser(forest: Forest) -> Traverser:
    """Return the fastest traverser that supports ``forest``."""
    if supports_bitsets(forest):
        return BitsetTraverser(forest)
    return RowListTraverser(forest)
