"""The bins over which a conditional distribution is estimated, and the score of a value under that distribution.

A numeric feature is binned by its rank, which is uniform whatever the feature's distribution. A tied value
corresponds to an interval of ranks.
"""

import numpy as np

from effect_widgets._typing import BoolArray, FloatArray, IntArray
from effect_widgets.data.features.feature import Feature, select_most_frequent

MAX_ONE_HOT_CATEGORIES = 12
_MAX_CATEGORY_BINS = 200
_RANK_KNOTS = np.r_[0.005, 0.0125, np.linspace(0.025, 0.975, 39), 0.9875, 0.995]
_MIN_CONTINUOUS_VALUES = 200
"""With fewer distinct values than this, the value at each of ``_RANK_KNOTS`` gets a bin of its own."""
_COSINE_COUNT = 4
_DENSITY_HALF_WIDTH = 0.04
"""The minimum half-width, in ranks, of the window over which the density at a value is averaged."""
_MAX_RELATIVE_DISTANCE = 0.15
"""A value scores 0 if its distance to every observed value exceeds this fraction of the feature's range."""


class CategoryBins:
    """One bin for each frequent category, and a last bin for all other categories."""

    nbytes = 0
    """Negligible beside the forest."""

    def __init__(self, feature: Feature, row_indices: IntArray) -> None:
        categories, weights = feature.compute_value_weights(row_indices)
        frequent_categories = select_most_frequent(categories, weights, _MAX_CATEGORY_BINS).astype(int)
        self.bin_count = len(frequent_categories) + 1
        self._bin_by_category = np.full(len(feature.encoding.categories), len(frequent_categories))
        self._bin_by_category[frequent_categories] = np.arange(len(frequent_categories))

    def encode_targets(self, encoded_values: FloatArray) -> tuple[IntArray, FloatArray]:
        """Return the bin index of each value, and its one-hot regression targets, of shape (values, targets)."""
        bin_indices = self._bin_by_category[encoded_values.astype(int)]
        target_count = min(self.bin_count - 1, MAX_ONE_HOT_CATEGORIES)
        return bin_indices, (bin_indices[:, None] == np.arange(target_count)).astype(float)

    def score_values(
        self, probabilities: FloatArray, encoded_values: FloatArray, jitter: FloatArray | None
    ) -> FloatArray:
        """Return, for each value, the total probability of the bins that are no more likely than its bin."""
        shape = (len(probabilities), encoded_values.shape[1])
        bin_indices = np.broadcast_to(self._bin_by_category[encoded_values.astype(int)], shape)
        order = np.argsort(probabilities, axis=1)
        tail_probabilities = np.empty_like(probabilities)
        np.put_along_axis(tail_probabilities, order, np.cumsum(np.take_along_axis(probabilities, order, 1), axis=1), 1)
        scores = np.take_along_axis(tail_probabilities, bin_indices, 1)
        if jitter is None:
            return scores
        return scores - jitter * np.take_along_axis(probabilities, bin_indices, 1)


class RankBins:
    """Intervals of the rank of a numeric feature, which runs from 0 to 1."""

    def __init__(self, feature: Feature) -> None:
        # Ranks come from the whole column, so that its extremes are not treated as unobserved values.
        self._distinct_values, weights = feature.compute_value_weights()
        self._cumulative_fractions = np.r_[0.0, np.cumsum(weights)] / weights.sum()
        # Knots lie between values, so that no bin mixes a tied value with its neighbor.
        distinct_count = len(self._distinct_values)
        upper_indices = np.searchsorted(self._cumulative_fractions, _RANK_KNOTS).clip(1, distinct_count)
        if distinct_count < _MIN_CONTINUOUS_VALUES:
            lower_indices = upper_indices - 1
        else:
            lower_indices = upper_indices
        self._knots = np.unique(self._cumulative_fractions[np.r_[0, lower_indices, upper_indices, -1]])
        self.bin_count = len(self._knots) - 1

    @property
    def nbytes(self) -> int:
        return 2 * self._distinct_values.nbytes

    def encode_targets(self, encoded_values: FloatArray) -> tuple[IntArray, FloatArray]:
        """Return the bin index of each value, and its regression targets, of shape (values, targets)."""
        distinct_values, value_indices = np.unique(encoded_values, return_inverse=True)
        lower_ranks, upper_ranks = self._compute_rank_intervals(distinct_values)
        ranks = (lower_ranks + upper_ranks) / 2
        # Cosines of the rank let a split detect a change of spread or shape, not only of the mean.
        frequencies = np.arange(1, _COSINE_COUNT + 1)
        targets = np.cos(np.pi * ranks[:, None] * frequencies) / np.sqrt(frequencies)
        bin_indices = np.digitize(ranks, self._knots[1:-1], right=True)
        return bin_indices.take(value_indices), targets.take(value_indices, axis=0)

    def score_values(
        self, probabilities: FloatArray, encoded_values: FloatArray, jitter: FloatArray | None
    ) -> FloatArray:
        """Return, for each value, the smaller of its two-sided tail probability and half the density at its rank."""
        # Ranks are looked up once for each distinct value, and in sorted order, which is several times faster.
        distinct_values, value_indices = np.unique(encoded_values.ravel(), return_inverse=True)
        value_indices = value_indices.reshape(encoded_values.shape)
        cumulative_probabilities = np.zeros_like(probabilities)
        np.cumsum(probabilities[:, :-1], axis=1, out=cumulative_probabilities[:, 1:])
        row_offsets = np.arange(len(probabilities))[:, None] * self.bin_count

        def evaluate_cdf(ranks: FloatArray, rank_indices: IntArray) -> FloatArray:
            coordinates = np.interp(ranks, self._knots, np.arange(self.bin_count + 1))
            bin_indices = np.minimum(coordinates.astype(int), self.bin_count - 1)
            fractions = (coordinates - bin_indices).astype(np.float32).take(rank_indices)
            bin_indices = bin_indices.take(rank_indices)
            if len(bin_indices) == 1:  # All rows have the same grid, and plain indexing is much faster.
                return cumulative_probabilities[:, bin_indices[0]] + fractions * probabilities[:, bin_indices[0]]
            bin_indices += row_offsets
            return cumulative_probabilities.take(bin_indices) + fractions * probabilities.take(bin_indices)

        lower_ranks, upper_ranks = self._compute_rank_intervals(distinct_values)
        margins = np.maximum(_DENSITY_HALF_WIDTH - (upper_ranks - lower_ranks) / 2, 0)
        starts = (lower_ranks - margins).clip(0, 1)
        stops = (upper_ranks + margins).clip(0, 1)
        # Tail probabilities alone would not detect a low-density interval between two modes.
        densities = evaluate_cdf(stops, value_indices) - evaluate_cdf(starts, value_indices)
        densities /= (stops - starts).astype(np.float32).take(value_indices)
        if jitter is None:
            lower_tails = evaluate_cdf(upper_ranks, value_indices)
            upper_tails = 1 - evaluate_cdf(lower_ranks, value_indices)
        else:
            ranks = lower_ranks.take(value_indices) + jitter * (upper_ranks - lower_ranks).take(value_indices)
            lower_tails = evaluate_cdf(ranks.ravel(), np.arange(ranks.size).reshape(ranks.shape))
            upper_tails = 1 - lower_tails
        scores = np.minimum(2 * np.minimum(lower_tails, upper_tails), densities / 2)
        return np.where(self._is_far_from_data(distinct_values).take(value_indices), 0, scores)

    def _compute_rank_intervals(self, encoded_values: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the weight fractions of the rows below each value, and of those at or below it."""
        lower_ranks = self._cumulative_fractions[np.searchsorted(self._distinct_values, encoded_values, "left")]
        upper_ranks = self._cumulative_fractions[np.searchsorted(self._distinct_values, encoded_values, "right")]
        return lower_ranks, upper_ranks

    def _is_far_from_data(self, encoded_values: FloatArray) -> BoolArray:
        """Return whether each value is far from every observed value, which its rank does not reveal."""
        observed_values = self._distinct_values
        upper_indices = np.searchsorted(observed_values, encoded_values)
        lower_neighbors = observed_values.take(upper_indices - 1, mode="clip")
        upper_neighbors = observed_values.take(upper_indices, mode="clip")
        distances = np.minimum(abs(encoded_values - lower_neighbors), abs(upper_neighbors - encoded_values))
        return distances > _MAX_RELATIVE_DISTANCE * (observed_values[-1] - observed_values[0])
