"""The association between one feature and each of the others, computed from the data alone."""

from dataclasses import dataclass
from itertools import compress
from weakref import WeakKeyDictionary

import numpy as np

from effect_widgets._typing import BoolArray, FloatArray, IntArray
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.tables.table import Table
from effect_widgets.effects.plausibility.duplicates import sample_unique_rows
from effect_widgets.effects.subgroups.groups import group_by_feature
from effect_widgets.progress import raise_if_cancelled

MAX_CORRELATION_ROWS = 5_000
SMALL_SAMPLE_ROWS = 100
_MAX_CANDIDATE_ROWS = 10 * MAX_CORRELATION_ROWS
_INTERVAL_COUNT = 8
_MAX_VALUE_GROUPS = 3 * _INTERVAL_COUNT
_MIN_GROUP_FRACTION = 0.01
_CRITICAL_Z_SCORE = 3.3
"""The two-sided critical value of Fisher's z at a significance level of about 0.001."""
_MIN_LINEAR_FRACTION = 0.6
"""Pearson's correlation is reported only if its magnitude exceeds this fraction of the association."""
_GROUP_CODE_CACHE: WeakKeyDictionary[Feature, tuple[int, IntArray]] = WeakKeyDictionary()
"""For each feature, the hash of the most recent row indices and the group codes of those rows."""
_GROUPED_SAMPLE_CACHE: "WeakKeyDictionary[Table, _GroupedSample]" = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class CorrelatedFeature:
    """Another feature, and the strength of its association with the feature of interest."""

    feature: Feature
    strength: float
    """From 0 to 1. It is near ``abs(correlation)`` for a linear relation, and covers nonlinear and categorical ones."""
    correlation: float | None
    """Pearson's correlation, or None unless it accounts for most of ``strength``."""

    def __str__(self) -> str:
        if self.correlation is None:
            return f"{self.feature.name}"
        correlation_text = f"{self.correlation:.2f}".replace("-", "−")
        return f"{self.feature.name} ({correlation_text})"


class _GroupedSample:
    """The groups of the values of ``features``, in a sample of the rows that are distinct in them."""

    def __init__(self, table: Table, features: list[Feature]) -> None:
        candidate_indices = table.shuffled_row_indices[:_MAX_CANDIDATE_ROWS]
        candidate_indices = candidate_indices[table.get_row_weights(candidate_indices) > 0]
        row_indices = sample_unique_rows(table, features, candidate_indices, MAX_CORRELATION_ROWS).row_indices
        # Duplicates add no evidence, but the displayed correlation must equal the one that a user would compute.
        self.pearson_indices = np.sort(candidate_indices[:MAX_CORRELATION_ROWS])
        self.index_by_feature = {feature: index for index, feature in enumerate(features)}
        row_hash = hash(row_indices.tobytes())
        self._codes = np.array([_get_group_codes(feature, row_indices, row_hash) for feature in features])

    def count_pairs(self, feature: Feature, other_features: list[Feature]) -> IntArray:
        """Return the contingency tables of the complete rows, of shape (other features, groups, other groups)."""
        codes = self._codes[self.index_by_feature[feature]].astype(int)
        other_codes = self._codes[[self.index_by_feature[other] for other in other_features]]
        shape = (len(other_features), codes.max() + 1, int(other_codes.max()) + 1)
        cell_indices = other_codes + codes * shape[2]
        cell_indices += np.arange(shape[0])[:, None] * (shape[1] * shape[2])
        return np.bincount(cell_indices.ravel(), minlength=np.prod(shape)).reshape(shape)[:, 1:, 1:]


def _get_grouped_sample(table: Table, features: list[Feature]) -> _GroupedSample:
    """Return the sample for ``features``. It is cached, because all features that the model uses have the same one."""
    sample = _GROUPED_SAMPLE_CACHE.get(table)
    if sample is None or sample.index_by_feature.keys() != set(features):
        sample = _GroupedSample(table, features)
        _GROUPED_SAMPLE_CACHE[table] = sample
    return sample


def rank_correlated_features(table: Table, feature: Feature) -> list[CorrelatedFeature]:
    """Return the model's other features in descending order of their association with ``feature``."""
    other_features = table.list_other_model_features(feature)
    if not other_features:
        return []
    sample = _get_grouped_sample(table, [feature, *other_features])
    counts = sample.count_pairs(feature, other_features)
    row_counts = counts.sum(axis=(1, 2))
    associations = _compute_maximal_correlations(counts)
    is_candidate = ((associations > 0) | (row_counts < SMALL_SAMPLE_ROWS)) & (row_counts > 3)
    is_candidate &= [not (feature.encoding.is_categorical or other.encoding.is_categorical) for other in other_features]
    pearsons = np.zeros(len(other_features))
    if is_candidate.any():
        candidates = list(compress(other_features, is_candidate))
        pearsons[is_candidate] = _compute_pearson_correlations(feature, candidates, sample.pearson_indices)
    pearsons *= _is_informative_correlation(pearsons, associations, row_counts)
    strengths = np.maximum(associations, np.abs(pearsons))
    # Rounding lets the column order decide between equal strengths.
    return [
        CorrelatedFeature(other_features[index], float(strengths[index]), float(pearsons[index]) or None)
        for index in np.argsort(-strengths.round(12), kind="stable").tolist()
    ]


def _is_informative_correlation(pearsons: FloatArray, associations: FloatArray, row_counts: IntArray) -> BoolArray:
    """Return whether each of ``pearsons`` is significant and accounts for most of its association."""
    # With a few dozen rows the grouped association is 0, although the correlation may be significant.
    critical_values = np.tanh(_CRITICAL_Z_SCORE / np.sqrt(np.maximum(row_counts - 3, 1)))
    is_significant = (associations > 0) | (np.abs(pearsons) > critical_values)
    return is_significant & (np.abs(pearsons) > _MIN_LINEAR_FRACTION * associations)


def _get_group_codes(feature: Feature, row_indices: IntArray, row_hash: int) -> IntArray:
    """Return the group code of each row, from 1, or 0 for a non-finite value."""
    cached_entry = _GROUP_CODE_CACHE.get(feature)
    if cached_entry is None or cached_entry[0] != row_hash:
        raise_if_cancelled()
        groups = group_by_feature(feature, row_indices, _MAX_VALUE_GROUPS, _INTERVAL_COUNT)
        codes = np.where(np.isfinite(feature.encoded_values[row_indices]), groups.group_codes + 1, 0)
        cached_entry = (row_hash, codes.astype(np.int8))
        _GROUP_CODE_CACHE[feature] = cached_entry
    return cached_entry[1]


def _compute_pearson_correlations(feature: Feature, other_features: list[Feature], row_indices: IntArray) -> FloatArray:
    """Return each correlation over the rows in which both values are finite, or 0 where it is undefined."""
    row_indices = row_indices[np.isfinite(feature.encoded_values[row_indices])]
    x = feature.encoded_values[None, row_indices]
    y = np.array([other.encoded_values[row_indices] for other in other_features])
    is_complete = np.isfinite(y)
    if not is_complete.all():
        x = _center_values(np.broadcast_to(x, y.shape), is_complete)
    else:
        x = _center_values(x, is_complete[:1])
    y = _center_values(y, is_complete)
    norms = np.sqrt(np.einsum("ij,ij->i", x, x)) * np.sqrt(np.einsum("ij,ij->i", y, y))
    is_defined = (is_complete.sum(axis=1) > 3) & (norms > 0)
    return np.divide(np.einsum("ij,ij->i", x, y), norms, out=np.zeros(len(y)), where=is_defined).clip(-1, 1)


def _center_values(values: FloatArray, is_included: BoolArray) -> FloatArray:
    """Subtract from each row of ``values`` the mean of its included entries, and set the others to 0."""
    values = np.where(is_included, values, 0)
    values -= values.sum(axis=1, keepdims=True) / is_included.sum(axis=1, keepdims=True).clip(1)
    values *= is_included
    return values


def _compute_maximal_correlations(counts: IntArray) -> FloatArray:
    """Return the largest correlation that any scoring of each table's groups attains, corrected for chance."""
    min_sizes = np.maximum(2, _MIN_GROUP_FRACTION * counts.sum(axis=(1, 2), keepdims=True))
    # Drop tiny groups on both axes: two that happen to coincide would give a correlation of 1.
    for axis in (2, 1):
        counts = counts * (counts.sum(axis=axis, keepdims=True) > min_sizes)
    counts = counts[:, counts.any(axis=(0, 2))]
    if counts.shape[1] < 2:
        return np.zeros(len(counts))
    row_sums = counts.sum(axis=2)
    column_sums = counts.sum(axis=1)
    normalized_counts = counts / np.sqrt(row_sums.clip(1))[:, :, None] / np.sqrt(column_sums.clip(1))[:, None]
    # The eigenvalues are the squared singular values, of which the largest is always 1.
    squared_correlations = np.linalg.eigvalsh(normalized_counts @ normalized_counts.transpose(0, 2, 1))[:, -2]
    freedoms = np.array([np.count_nonzero(sums, axis=1) - 1 for sums in (row_sums, column_sums)]).clip(0)
    squared_null_correlations = np.sqrt(freedoms).sum(axis=0) ** 2 / row_sums.sum(axis=1).clip(1)
    return np.sqrt((squared_correlations - squared_null_correlations).clip(0)) * freedoms.all(axis=0)
