"""Sampling without duplicate rows. Counted as independent evidence, duplicates would make each other plausible."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.tables.table import Table

type EncodedValueGetter = Callable[[Feature], FloatArray]
"""A function that returns a feature's encoded values for the rows being evaluated."""

_MAX_SEARCH_ROWS = 50_000
_MIN_DUPLICATE_FRACTION = 0.02
_MAX_RANDOM_MATCHES_PER_ROW = 0.1
_FEATURES_PER_CHECK = 7
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class UniqueRows:
    """A sample of rows in which duplicates occur once, with their total weight."""

    row_indices: IntArray
    weights: FloatArray
    features: list[Feature]
    """The features in which duplicates are equal."""
    has_duplicates: bool

    def find_sample_indices(self, get_values: EncodedValueGetter, row_indices: IntArray | None) -> IntArray:
        """Return the index in this sample of each row or of its duplicate, or -1 if there is none.

        ``row_indices`` is None for rows that are not in the table.
        """
        if self.has_duplicates:
            return self._hash_index.get_indexer(_hash_rows(self.features, get_values))
        if row_indices is None:
            return np.full(len(get_values(self.features[0])), -1)
        indices = self.row_indices.searchsorted(row_indices)
        return np.where(self.row_indices.take(indices, mode="clip") == row_indices, indices, -1)

    @cached_property
    def _hash_index(self) -> pd.Index:
        return pd.Index(_hash_rows(self.features, lambda feature: feature.encoded_values[self.row_indices]))


def sample_unique_rows(
    table: Table, features: list[Feature], candidate_indices: IntArray, max_count: int
) -> UniqueRows:
    """Take up to ``max_count`` rows from ``candidate_indices``, which must be in the table's shuffled order."""
    search_indices = candidate_indices[:_MAX_SEARCH_ROWS]
    row_codes = _encode_duplicates(features, search_indices)
    if row_codes is None:
        row_indices = np.sort(candidate_indices[:max_count])
        return UniqueRows(row_indices, table.get_row_weights(row_indices), features, has_duplicates=False)
    row_indices = search_indices[np.diff(np.maximum.accumulate(row_codes), prepend=-1) > 0]
    weights = np.bincount(row_codes, table.get_row_weights(search_indices))
    order = np.argsort(row_indices[:max_count])
    return UniqueRows(row_indices[order], weights[order].astype(float), features, has_duplicates=True)


def _hash_rows(features: list[Feature], get_values: EncodedValueGetter, hashes: IntArray | None = None) -> IntArray:
    """Return a hash of each row's values of ``features``, which continues the ``hashes`` of earlier features."""
    values = np.array([get_values(feature) for feature in features]) + 0.0  # -0.0 + 0.0 is 0.0.
    values[np.isnan(values)] = np.nan  # A NaN may have either sign.
    if hashes is None:
        hashes = np.zeros(values.shape[1], dtype=np.uint64)
    for bits in values.view(np.uint64):
        hashes = (hashes ^ bits ^ (bits >> 32)) * _HASH_MULTIPLIER
        hashes ^= hashes >> 29
    return hashes


def _encode_duplicates(features: list[Feature], row_indices: IntArray) -> IntArray | None:
    """Return codes, in order of first appearance, that are equal for equal rows.

    Return None unless equal rows are common although few are expected by chance, unlike with a few binary features.
    """
    if len(features) < 2 or len(row_indices) < 2:
        return None
    hashes = None
    # A few numeric features already distinguish the rows of most tables.
    features = sorted(features, key=lambda feature: feature.encoding.is_categorical)
    for start in range(0, len(features), _FEATURES_PER_CHECK):
        subset = features[start : start + _FEATURES_PER_CHECK]
        hashes = _hash_rows(subset, lambda feature: feature.encoded_values[row_indices], hashes)
        row_codes, distinct_hashes = pd.factorize(hashes)
        if len(distinct_hashes) > (1 - _MIN_DUPLICATE_FRACTION) * len(row_indices):
            return None
    # Chance matches are counted among the distinct rows, which may be only a few dozen rows of two columns.
    match_count = float(len(distinct_hashes))
    for feature in features:
        value_codes = pd.factorize(feature.encoded_values[row_indices], use_na_sentinel=False)[0]
        match_count *= np.sum((np.bincount(value_codes) / len(row_indices)) ** 2)
        if match_count < _MAX_RANDOM_MATCHES_PER_ROW:
            return row_codes
    return None
