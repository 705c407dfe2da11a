"""The distribution of one feature conditional on the others, estimated by a small forest of random trees.

The splits of each tree are fitted to a sample of the reference rows, and its leaves then count all of them. So that the
calibration is out of sample, a reference row is evaluated only by the trees that were not fitted to it, and without its
own count.
"""

import numpy as np

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.tables.table import Table
from effect_widgets.effects.plausibility.duplicates import EncodedValueGetter, sample_unique_rows
from effect_widgets.effects.plausibility.forest import MAX_TRAINING_ROWS, CodeArray, Forest
from effect_widgets.effects.plausibility.input_encoder import MAX_REFERENCE_ROWS, get_input_encoder
from effect_widgets.effects.plausibility.target_bins import CategoryBins, RankBins

_MIN_FOREST_ROWS = 10
_TREE_COUNT_BOUNDS = (16, 64)
_TOTAL_TREE_ROWS = 48_000
"""The product of the tree count and the row count, so that a small table gets more trees for the same work."""
_LEAF_SIZE_FACTOR = 0.35
"""A leaf has at least about this many reference rows times the square root of their count, within the bounds."""
_LEAF_SIZE_BOUNDS = (7, 40)
_PRIOR_WEIGHT = 0.01
"""The weight of the marginal distribution in a prediction, where each tree has a weight of 1."""


class ConditionalDistribution:
    """A forest that predicts the distribution of ``feature`` from ``conditioning_features``."""

    def __init__(self, table: Table, feature: Feature, conditioning_features: list[Feature]) -> None:
        self.feature = feature
        self.conditioning_features = conditioning_features
        is_usable = np.isfinite(feature.encoded_values)
        if table.weights is not None:
            is_usable &= table.weights > 0
        candidate_indices = table.shuffled_row_indices[is_usable[table.shuffled_row_indices]]
        self._reference_rows = sample_unique_rows(
            table, [feature, *conditioning_features], candidate_indices, MAX_REFERENCE_ROWS
        )
        self.row_indices = self._reference_rows.row_indices
        self.weights = self._reference_rows.weights
        self._encoders = [get_input_encoder(table, other) for other in conditioning_features]
        self._bins = CategoryBins(feature, self.row_indices) if feature.encoding.is_categorical else RankBins(feature)
        self._bin_indices, targets = self._bins.encode_targets(feature.encoded_values[self.row_indices])
        marginal_weights = np.bincount(self._bin_indices, self.weights, self._bins.bin_count)
        self._marginal_probabilities = marginal_weights / self.weights.sum()
        self._forest: Forest | None = None
        self._reference_leaves = np.empty((0, len(self.row_indices)), dtype=np.int16)
        """The leaf of each reference row in each tree."""
        self._is_held_out = np.empty(self._reference_leaves.shape, dtype=bool)
        if conditioning_features and len(self.row_indices) >= _MIN_FOREST_ROWS:
            self._fit_forest(targets, np.random.default_rng(table.random_state))
        self._count_leaf_weights()

    @property
    def nbytes(self) -> int:
        """The approximate memory usage."""
        arrays = (self._reference_leaves, self._is_held_out, self._bin_weights, self._bin_indices, self.weights)
        return self._bins.nbytes + sum(array.nbytes for array in arrays) + (self._forest.nbytes if self._forest else 0)

    def _fit_forest(self, targets: FloatArray, rng: np.random.Generator) -> None:
        row_count = len(self.row_indices)
        training_count = min(row_count // 3, MAX_TRAINING_ROWS)
        tree_count = int(np.clip(_TOTAL_TREE_ROWS // row_count, *_TREE_COUNT_BOUNDS))
        # Consecutive parts of permutations hold out every row from about equally many trees.
        permutations = [rng.permutation(row_count) for _ in range(-(-tree_count * training_count // row_count))]
        training_indices = np.resize(np.concatenate(permutations), (tree_count, training_count))
        leaf_fraction = np.clip(np.sqrt(row_count) * _LEAF_SIZE_FACTOR, *_LEAF_SIZE_BOUNDS) / row_count
        inputs = self._build_inputs(
            lambda feature: feature.encoded_values[self.row_indices], hash(self.row_indices.tobytes())
        )
        self._forest = Forest(inputs, targets, training_indices, round(leaf_fraction * training_count), rng)
        self._reference_leaves = self._forest.find_leaves(inputs).astype(np.int16)
        self._is_held_out = np.ones((tree_count, row_count), dtype=bool)
        np.put_along_axis(self._is_held_out, training_indices, False, axis=1)

    def _count_leaf_weights(self) -> None:
        """Sum the weights of the reference rows in each leaf, by bin and in total."""
        shape = (self._forest.leaf_count if self._forest else 0, self._bins.bin_count)
        cell_indices = self._reference_leaves.astype(int) * shape[1] + self._bin_indices
        weights = np.tile(self.weights, len(cell_indices))
        self._bin_weights = np.bincount(cell_indices.ravel(), weights, shape[0] * shape[1]).reshape(shape)
        self._leaf_weights = self._bin_weights.sum(axis=1)

    def _build_inputs(self, get_values: EncodedValueGetter, cache_key: int | None = None) -> CodeArray:
        features = zip(self.conditioning_features, self._encoders, strict=True)
        return np.concatenate(
            [block for feature, encoder in features for block in encoder.encode_values(get_values(feature), cache_key)]
        )

    def predict_bin_probabilities(self, get_values: EncodedValueGetter, row_indices: IntArray | None) -> FloatArray:
        """Return the probabilities, of shape (rows, bins). ``row_indices`` is None for rows not in the table."""
        sample_indices = self._reference_rows.find_sample_indices(get_values, row_indices)
        if self._forest is None:
            return self.predict_reference_rows(sample_indices)
        return self._average_leaves(self._forest.find_leaves(self._build_inputs(get_values)), sample_indices)

    def find_reference_indices(self, row_indices: IntArray) -> IntArray:
        """Return the index among the reference rows of each unedited row or of its duplicate, or else -1."""
        return self._reference_rows.find_sample_indices(
            lambda feature: feature.encoded_values[row_indices], row_indices
        )

    def predict_table_rows(self, row_indices: IntArray) -> FloatArray:
        """Return the bin probabilities of the unedited rows ``row_indices``."""
        sample_indices = self.find_reference_indices(row_indices)
        if np.all(sample_indices >= 0):
            return self.predict_reference_rows(sample_indices)
        return self.predict_bin_probabilities(lambda feature: feature.encoded_values[row_indices], row_indices)

    def predict_reference_rows(self, sample_indices: IntArray) -> FloatArray:
        """Return the bin probabilities of the rows ``self.row_indices[sample_indices]``, whose leaves are stored."""
        return self._average_leaves(self._reference_leaves.take(sample_indices, axis=1), sample_indices)

    def _average_leaves(self, leaves: IntArray, sample_indices: IntArray) -> FloatArray:
        """Return the mean distribution of ``leaves``, of shape (trees, rows), without the row's own evidence.

        ``sample_indices`` has each row's index among the reference rows, or -1.
        """
        from scipy.sparse import csr_array

        tree_count, row_count = leaves.shape
        is_reference = sample_indices >= 0
        is_in_leaf = self._reference_leaves.take(sample_indices, axis=1) == leaves
        row_weights = is_in_leaf * (self.weights[sample_indices] * is_reference)
        leaf_weights = self._leaf_weights.take(leaves)
        other_weights = leaf_weights - row_weights
        is_used = self._is_held_out.take(sample_indices, axis=1) | ~is_reference
        # Beside a row of overwhelming weight, the weight of the others is lost to rounding.
        is_used &= other_weights > 1e-9 * leaf_weights
        factors = is_used / np.maximum(other_weights, 1e-300)
        row_starts = np.arange(row_count + 1) * tree_count
        matrix = csr_array((factors.T.ravel(), leaves.T.ravel(), row_starts), (row_count, len(self._bin_weights)))
        sums = matrix @ self._bin_weights
        own_cells = (np.arange(row_count), self._bin_indices[sample_indices])
        sums[own_cells] = np.maximum(sums[own_cells] - np.einsum("ij,ij->j", factors, row_weights), 0)
        sums += _PRIOR_WEIGHT * self._marginal_probabilities
        sums /= is_used.sum(axis=0)[:, None] + _PRIOR_WEIGHT
        return sums.astype(np.float32)

    def compute_brier_skill(self, sample_indices: IntArray, probabilities: FloatArray) -> float:
        """Return the Brier skill of the ``probabilities`` of some reference rows: 0 if marginal, 1 if certain."""
        bin_indices = self._bin_indices[sample_indices]
        marginal_error = 1 - np.sum((np.bincount(bin_indices) / len(bin_indices)) ** 2)
        if not marginal_error:
            return 0.0
        errors = probabilities.copy()
        errors[np.arange(len(bin_indices)), bin_indices] -= 1
        return float(1 - np.sum(errors**2) / len(bin_indices) / marginal_error)

    def score_values(
        self, probabilities: FloatArray, encoded_values: FloatArray, jitter: FloatArray | None = None
    ) -> FloatArray:
        """Return an approximate two-sided p-value for each value under each row's bin ``probabilities``.

        ``encoded_values`` has shape (rows or 1, values). A tied value is scored at its most favorable rank or, for
        calibration, at the random fraction ``jitter`` of its interval of ranks.
        """
        return self._bins.score_values(probabilities, encoded_values, jitter)
