"""The pairing of intervals into groups."""

import numpy as np

from effect_widgets.effects.subgroups.interval_groups import merge_interval_pairs
from effect_widgets.effects.subgroups.splitting import SplitTargets


def test_merge_interval_pairs_joins_most_similar_intervals_once():
    codes = np.arange(5)
    sample = SplitTargets(codes, np.array([[0.0, 5.0, 0.1, 6.0, 0.3]]), np.ones(5))
    assert merge_interval_pairs(codes, sample, codes, max_count=3).tolist() == [0, 1, 0, 1, 2]
    assert merge_interval_pairs(codes, sample, codes, max_count=5).tolist() == [0, 1, 2, 3, 4]
