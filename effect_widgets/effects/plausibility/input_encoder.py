"""The conversion of a feature to input columns of the forests. All forests of a table share it."""

from weakref import WeakKeyDictionary

import numpy as np

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.features.feature import Feature, select_most_frequent
from effect_widgets.data.tables.table import Table
from effect_widgets.effects.plausibility.forest import MAX_CODE, CodeArray
from effect_widgets.effects.plausibility.target_bins import MAX_ONE_HOT_CATEGORIES

MAX_REFERENCE_ROWS = 10_000
_ENCODER_CACHE: "WeakKeyDictionary[Feature, InputEncoder]" = WeakKeyDictionary()


class InputEncoder:
    """The columns of one feature: its rank, whether it is missing, and an indicator of each frequent category."""

    def __init__(self, feature: Feature, row_indices: IntArray) -> None:
        distinct_values, weights = feature.compute_value_weights(row_indices)
        if not len(distinct_values):
            distinct_values = np.zeros(1)
            weights = np.ones(1)
        self._has_missing = feature.has_missing
        self._categories = distinct_values[:0]
        if feature.encoding.is_categorical and len(distinct_values) > 2:  # The rank already separates two categories.
            self._categories = select_most_frequent(distinct_values, weights, MAX_ONE_HOT_CATEGORIES)
        midranks = (np.cumsum(weights) - weights / 2) / weights.sum()
        # The code increases by 1 at each edge. A value between two observed ones gets an interpolated rank.
        self._edges = np.interp((np.arange(MAX_CODE) + 0.5) / MAX_CODE, midranks, distinct_values, -np.inf, np.inf)
        self._cached_ranks: tuple[int, CodeArray] | None = None

    def encode_values(self, encoded_values: FloatArray, cache_key: int | None = None) -> list[CodeArray]:
        """Return blocks of columns, each of shape (columns, values).

        Calls with the same ``cache_key`` must have the same values. Most forests are fitted to the same rows.
        """
        cached_ranks = self._cached_ranks
        if cached_ranks is not None and cached_ranks[0] == cache_key:
            ranks = cached_ranks[1]
        else:
            ranks = self._edges.searchsorted(encoded_values).astype(np.uint8)
            ranks[np.isnan(encoded_values)] = MAX_CODE // 2
            if cache_key is not None:
                self._cached_ranks = (cache_key, ranks)
        blocks = [ranks[None]]
        if self._has_missing:
            blocks.append(np.isnan(encoded_values[None]) * np.uint8(MAX_CODE))
        if len(self._categories):
            blocks.append((encoded_values == self._categories[:, None]) * np.uint8(MAX_CODE))
        return blocks


def get_input_encoder(table: Table, feature: Feature) -> InputEncoder:
    """Return the encoder of ``feature``, which is fitted to a sample of ``table`` on first use."""
    if feature not in _ENCODER_CACHE:
        _ENCODER_CACHE[feature] = InputEncoder(feature, table.sample_row_indices(MAX_REFERENCE_ROWS))
    return _ENCODER_CACHE[feature]
