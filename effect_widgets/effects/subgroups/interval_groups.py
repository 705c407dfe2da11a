"""Groups of a numeric feature that have at most two intervals each."""

from itertools import combinations

import numpy as np

from effect_widgets._typing import IntArray
from effect_widgets.effects.subgroups.splitting import SplitTargets


def merge_interval_pairs(
    interval_codes: IntArray, sample: SplitTargets, sample_indices: IntArray, max_count: int
) -> IntArray:
    """Return consecutive codes in which the most similar intervals are paired, until ``max_count`` groups remain.

    ``sample_indices`` locates the rows of ``sample`` in ``interval_codes``.
    """
    interval_count = int(interval_codes.max()) + 1
    if interval_count <= max_count:
        return interval_codes
    weights, deviation_sums = sample.compute_group_sums(interval_codes[sample_indices], interval_count)
    means = deviation_sums / np.where(weights > 0, weights, 1)[:, None]

    def compute_merge_loss(pair: tuple[int, int]) -> float:
        first, second = pair
        pair_weight = weights[first] * weights[second] / (weights[first] + weights[second] or 1)
        return float(pair_weight * np.sum((means[first] - means[second]) ** 2))

    group_codes = np.arange(interval_count)
    unmerged_codes = list(range(interval_count))
    for _ in range(min(interval_count - max_count, interval_count // 2)):
        first, second = min(combinations(unmerged_codes, 2), key=compute_merge_loss)
        group_codes[second] = first
        unmerged_codes = [code for code in unmerged_codes if code not in (first, second)]
    return np.unique(group_codes, return_inverse=True)[1][interval_codes]
