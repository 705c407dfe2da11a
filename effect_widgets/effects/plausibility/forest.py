"""Extremely randomized regression trees on uint8 inputs, grown in numpy one level of all trees at a time.

Every input matrix has the shape (columns, rows). The operands of the float32 matrix products are small integers, so the
products are exact, and a row's leaf depends neither on the other rows of its batch nor on the BLAS library. Large
products avoid the BLAS threads, which would then busy-wait.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.blas_threads import limit_blas_threads
from effect_widgets.progress import raise_if_cancelled

type CodeArray = NDArray[np.uint8]

MAX_CODE = 255
_MAX_COLUMNS_PER_TREE = 31
_MAX_DEPTH = 10
_RIDGE_PENALTY = 0.3
MAX_TRAINING_ROWS = 750
"""The largest row count of a tree. With about 1,000, a Gram matrix of codes would no longer be exact."""
_TARGET_SCALE = 64
_COEFFICIENT_SUM = 2**15
"""The sum of the magnitudes of a linear predictor's integer coefficients."""
_SIZE_EXPONENT = 0.75
"""With 1, a split's gain is the decrease of the squared error. Less favors balanced splits where no column stands out,
which leaves enough rows below them to find an interaction."""
_MAX_RELATIVE_NODE_ROWS = 1.5
"""A split is chosen on at most this multiple of the mean row count of the level's nodes, which limits padding."""
_MAX_NODE_ROWS = 96
"""A split is chosen on at most this many rows. More hardly improve the choice among random thresholds."""


class _Splits(NamedTuple):
    """The splits of some nodes. A row goes to the right child if its code exceeds the threshold."""

    columns: IntArray
    thresholds: CodeArray
    """``MAX_CODE`` for a leaf."""


class Forest:
    """One tree for each row of ``training_indices``, which has indices into the rows of ``inputs`` and ``targets``.

    ``targets`` has the shape (rows, targets), and values from -1 to 1.

    A tree reads a random subset of the columns, and a linear predictor of the first target from that subset, because
    it would need many splits to approximate a sum of many columns.
    """

    def __init__(
        self,
        inputs: CodeArray,
        targets: FloatArray,
        training_indices: IntArray,
        min_leaf_size: int,
        rng: np.random.Generator,
    ) -> None:
        self.tree_count = len(training_indices)
        targets = np.rint(_TARGET_SCALE * targets).astype(np.float32)
        tree_columns = _draw_columns(inputs, targets, self.tree_count, rng)
        tree_inputs = np.stack(
            [inputs[columns].take(rows, axis=1) for columns, rows in zip(tree_columns, training_indices, strict=True)]
        )
        tree_targets = targets.take(training_indices, axis=0)
        predictors = self._fit_predictors(tree_inputs, tree_targets[:, :, 0], tree_columns, len(inputs))
        tree_inputs = np.concatenate([tree_inputs, predictors[:, None]], axis=1)
        tree_columns = np.column_stack([tree_columns, len(inputs) + np.arange(self.tree_count)])
        levels = _grow_levels(tree_inputs, tree_targets, min_leaf_size, rng)
        self._link_nodes(levels, tree_columns)

    def _fit_predictors(
        self, tree_inputs: CodeArray, targets: FloatArray, tree_columns: IntArray, column_count: int
    ) -> CodeArray:
        """Fit each tree's linear predictor to ``tree_inputs``, of shape (trees, columns, rows); return its codes."""
        from scipy.sparse import csr_array

        values = tree_inputs.astype(np.float32)
        means = np.rint(values.mean(axis=2, keepdims=True))
        values -= means
        coefficients = _fit_ridge_coefficients(values, targets)
        row_starts = np.arange(self.tree_count + 1) * tree_columns.shape[1]
        self._coefficients = csr_array(
            (coefficients.ravel(), tree_columns.ravel(), row_starts), (self.tree_count, column_count)
        )
        predictions = (coefficients @ values + coefficients @ means)[:, 0]
        self._min_predictions = predictions.min(axis=1, keepdims=True)
        self._prediction_scales = MAX_CODE / np.ptp(predictions, axis=1, keepdims=True).clip(1)
        return self._encode_predictions(predictions)

    def _encode_predictions(self, predictions: FloatArray) -> CodeArray:
        """Map the range of each tree's training predictions to that of the codes."""
        codes = (predictions - self._min_predictions) * self._prediction_scales + 0.5
        return codes.clip(0, MAX_CODE).astype(np.uint8)

    def _link_nodes(self, levels: list[_Splits], tree_columns: IntArray) -> None:
        """Number the nodes of all trees breadth first. A leaf is its own left child, so that rows stay in it."""
        tree_indices = [np.arange(self.tree_count)]
        for level in levels[:-1]:
            tree_indices.append(tree_indices[-1][level.thresholds < MAX_CODE].repeat(2))
        self._depth = len(levels) - 1
        self._columns = tree_columns[np.concatenate(tree_indices), np.concatenate([level.columns for level in levels])]
        self._thresholds = np.concatenate([level.thresholds for level in levels])
        is_leaf = self._thresholds == MAX_CODE
        first_children = self.tree_count + 2 * (np.cumsum(~is_leaf) - 1)
        self._left_children = np.where(is_leaf, np.arange(len(is_leaf)), first_children)
        self._leaf_indices = np.cumsum(is_leaf) - 1
        self.leaf_count = int(is_leaf.sum())

    @property
    def nbytes(self) -> int:
        return 3 * self._coefficients.data.nbytes + 4 * self._columns.nbytes

    def find_leaves(self, inputs: CodeArray) -> IntArray:
        """Return the index among all the forest's leaves of each row of ``inputs``, of shape (trees, rows)."""
        row_count = inputs.shape[1]
        predictors = self._encode_predictions(self._coefficients @ inputs.astype(np.float32))
        codes = np.concatenate([inputs, predictors]).ravel()
        column_offsets = self._columns * row_count
        row_indices = np.arange(row_count)
        nodes = np.arange(self.tree_count).repeat(row_count).reshape(self.tree_count, row_count)
        for _ in range(self._depth):
            code_indices = column_offsets.take(nodes)
            code_indices += row_indices
            is_right = codes.take(code_indices) > self._thresholds.take(nodes)
            nodes = self._left_children.take(nodes)
            nodes += is_right
        return self._leaf_indices.take(nodes)


def _draw_columns(inputs: CodeArray, targets: FloatArray, tree_count: int, rng: np.random.Generator) -> IntArray:
    """Return the indices of each tree's columns, drawn with a preference for those that correlate with ``targets``."""
    if len(inputs) <= _MAX_COLUMNS_PER_TREE:
        return np.tile(np.arange(len(inputs)), (tree_count, 1))
    centered_inputs = inputs.astype(np.float32)
    centered_inputs -= centered_inputs.mean(axis=1, keepdims=True)
    with limit_blas_threads():
        covariances = centered_inputs @ targets
    gains = np.sum(covariances**2, axis=1) / np.vecdot(centered_inputs, centered_inputs).clip(1)
    # Dividing by exponential noise samples without replacement, with probabilities proportional to the gains.
    priorities = gains / rng.exponential(size=(tree_count, len(inputs)))
    return np.argsort(-priorities, axis=1, kind="stable")[:, :_MAX_COLUMNS_PER_TREE]


def _fit_ridge_coefficients(centered_inputs: FloatArray, targets: FloatArray) -> FloatArray:
    """Return integers of shape (trees, 1, columns) that are proportional to each tree's ridge coefficients."""
    with limit_blas_threads():
        grams = centered_inputs @ centered_inputs.transpose(0, 2, 1)
    penalties = _RIDGE_PENALTY * MAX_CODE**2 * np.eye(grams.shape[1])
    centered_targets = targets - np.rint(targets.mean(axis=1, keepdims=True))
    coefficients = np.linalg.solve(grams + penalties, centered_inputs @ centered_targets[:, :, None])
    coefficients *= _COEFFICIENT_SUM / np.abs(coefficients).sum(axis=1, keepdims=True).clip(1e-300)
    return np.rint(coefficients).astype(np.float32).transpose(0, 2, 1)


def _grow_levels(
    tree_inputs: CodeArray, tree_targets: FloatArray, min_leaf_size: int, rng: np.random.Generator
) -> list[_Splits]:
    """Return the splits of each level, whose nodes are the two children of each split of the level before."""
    tree_count, column_count, row_count = tree_inputs.shape
    codes = tree_inputs.transpose(0, 2, 1).reshape(-1, column_count)
    # The first target counts the rows. The last row is zero, and pads a small node.
    targets = np.pad(tree_targets.reshape(len(codes), -1), ((0, 1), (1, 0)))
    targets[:-1, 0] = 1
    rows: IntArray = np.arange(len(codes))  # Grouped by node, and in random order within it.
    sizes: IntArray = np.full(tree_count, row_count)
    levels = []
    while len(sizes):
        raise_if_cancelled()
        level = _Splits(np.zeros(len(sizes), dtype=int), np.full(len(sizes), MAX_CODE, dtype=np.uint8))
        levels.append(level)
        is_large = sizes >= 2 * min_leaf_size
        if len(levels) > _MAX_DEPTH or not is_large.any():
            break
        starts = np.cumsum(sizes) - sizes
        splits = _choose_splits(codes, targets, rows, starts[is_large], sizes[is_large], min_leaf_size, rng)
        level.columns[is_large] = splits.columns
        level.thresholds[is_large] = splits.thresholds
        rows, sizes = _partition_rows(codes, rows, sizes, level)
    return levels


def _choose_splits(
    codes: CodeArray,
    targets: FloatArray,
    rows: IntArray,
    starts: IntArray,
    sizes: IntArray,
    min_leaf_size: int,
    rng: np.random.Generator,
) -> _Splits:
    """Try one random threshold for each column in each node, and return the splits with the largest gains.

    The rows of a node are the ``sizes`` entries of ``rows`` from ``starts``. They index ``codes`` and ``targets``.
    """
    offsets = np.arange(min(int(sizes.max()), int(_MAX_RELATIVE_NODE_ROWS * sizes.mean()), _MAX_NODE_ROWS))[:, None]
    node_rows = rows.take(starts + np.minimum(offsets, sizes - 1))
    node_codes = codes.take(node_rows, axis=0)  # (rows, nodes, columns)
    node_targets = targets.take(np.where(offsets < sizes, node_rows, -1), axis=0)
    minima = node_codes.min(axis=0)
    ranges = node_codes.max(axis=0) - minima
    thresholds = minima + (ranges * rng.random(minima.shape, dtype=np.float32)).astype(np.uint8)
    is_right = (node_codes > thresholds).astype(np.float32)
    right_sums = node_targets.transpose(1, 2, 0) @ is_right.transpose(1, 0, 2)  # (nodes, targets, columns)
    totals = node_targets.sum(axis=0)
    counts = totals[:, :1]
    right_counts = right_sums[:, 0]
    left_counts = counts - right_counts
    deviations = right_sums - (totals / counts)[:, :, None] * right_counts[:, None]
    gains = np.einsum("ijk,ijk->ik", deviations, deviations)
    gains /= np.maximum(left_counts * right_counts, 1) ** _SIZE_EXPONENT
    gains *= np.minimum(left_counts, right_counts) >= min_leaf_size * counts / sizes[:, None]
    best = (np.arange(len(sizes)), gains.argmax(axis=1))
    return _Splits(best[1], np.where(gains[best] > 0, thresholds[best], MAX_CODE))


def _partition_rows(codes: CodeArray, rows: IntArray, sizes: IntArray, splits: _Splits) -> tuple[IntArray, IntArray]:
    """Return the rows and the sizes of the children of the nodes that have ``rows`` and ``sizes``."""
    is_split = splits.thresholds < MAX_CODE
    rows = rows[is_split.repeat(sizes)]
    sizes = sizes[is_split]
    row_codes = codes.take(rows * codes.shape[1] + splits.columns[is_split].repeat(sizes))
    children = np.arange(0, 2 * len(sizes), 2, dtype=np.uint16).repeat(sizes)  # Numpy sorts 16 bits by radix.
    children += row_codes > splits.thresholds[is_split].repeat(sizes)
    return rows.take(children.argsort(kind="stable")), np.bincount(children, minlength=2 * len(sizes))
