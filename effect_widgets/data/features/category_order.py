"""An order for unordered categories in which adjacent categories have similar rows, so that ALE steps are realistic."""

from typing import Literal

import numpy as np
from scipy.spatial.distance import cdist, pdist, squareform

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.features.grids import BinOptions, Bins, build_bins, compute_quantile_edges
from effect_widgets.data.tables.table import Table
from effect_widgets.progress import raise_if_cancelled
from effect_widgets.validation import is_integer

_MAX_HISTOGRAM_BINS = 1000
_MAX_CDIST_OPERATIONS = 100_000
"""The size up to which ``cdist``, which computes each pair twice, takes less time than the overhead of ``pdist``."""


def build_ale_bins(table: Table, feature: Feature, options: BinOptions, row_indices: IntArray) -> Bins:
    """Return the bins for ALE. Unordered categories are sorted by similarity, unless ``options.bins`` lists them."""
    bins = build_bins(feature, options, row_indices)
    if not feature.encoding.is_categorical:
        return bins
    if not is_integer(options.bins):
        # The step between two adjacent empty categories cannot be estimated from any row.
        is_empty = bins.count_rows(feature, row_indices) == 0
        if np.any(is_empty[1:] & is_empty[:-1]) and not is_empty.all():
            return Bins(bins.nodes[~is_empty], has_intervals=False)
        return bins
    if feature.encoding.is_ordered:
        return bins
    return Bins(sort_categories_by_similarity(table, feature, bins.nodes, row_indices), has_intervals=False)


def sort_categories_by_similarity(
    table: Table, feature: Feature, category_codes: FloatArray, row_indices: IntArray
) -> FloatArray:
    """Sort ``category_codes`` by one-dimensional scaling of the categories' distances (Apley and Zhu, 2020)."""
    if len(category_codes) < 3:
        return category_codes
    cache_key = (category_codes.tobytes(), hash(row_indices.tobytes()))
    if cache_key not in feature.grid_cache:
        feature.grid_cache[cache_key] = _compute_similarity_order(table, feature, category_codes, row_indices)
    return feature.grid_cache[cache_key]


def _compute_similarity_order(
    table: Table, feature: Feature, category_codes: FloatArray, row_indices: IntArray
) -> FloatArray:
    category_count = len(category_codes)
    group_indices = Bins(category_codes, has_intervals=False).find_bin_indices(feature.encoded_values[row_indices])
    row_indices = row_indices[group_indices >= 0]
    group_indices = group_indices[group_indices >= 0]
    weights = None if table.weights is None else table.get_row_weights(row_indices)
    rows_hash = hash(row_indices.tobytes())
    distances = np.zeros((category_count, category_count))
    for other_feature in table.list_other_model_features(feature):
        raise_if_cancelled()
        bin_indices = _find_histogram_bins(other_feature, row_indices, rows_hash)
        if bin_count := int(bin_indices.max(initial=0)):
            cell_indices = group_indices * (bin_count + 1) + bin_indices
            histograms = np.bincount(cell_indices, weights, category_count * (bin_count + 1))
            distances += _compute_histogram_distances(other_feature, histograms.reshape(category_count, -1)[:, 1:])
    if not distances.any():
        return category_codes
    centering_matrix = np.eye(category_count) - 1 / category_count
    eigenvectors = np.linalg.eigh(-centering_matrix @ distances**2 @ centering_matrix)[1]
    coordinates = eigenvectors[:, -1].round(10)
    if coordinates[np.flatnonzero(coordinates)[0]] > 0:  # The sign of an eigenvector is arbitrary.
        coordinates = -coordinates
    return category_codes[np.argsort(coordinates, kind="stable")]


def _find_histogram_bins(feature: Feature, row_indices: IntArray, rows_hash: int) -> np.ndarray:
    """Return the bin of ``feature``, counted from 1, for each of ``row_indices``. The latest result is cached.

    The result is 0 for a value that is not finite, and for every row if the feature is constant.
    """
    cached_bins = feature.similarity_bins
    if cached_bins is not None and cached_bins[0] == rows_hash:
        return cached_bins[1]
    bin_indices = np.zeros(len(row_indices), dtype=np.int16)
    distinct_values, value_weights = feature.compute_value_weights(row_indices)
    if len(distinct_values) > 1:
        edges = compute_quantile_edges(distinct_values, value_weights, _MAX_HISTOGRAM_BINS)
        encoded_values = feature.encoded_values[row_indices]
        bin_indices[:] = (edges[:-1].searchsorted(encoded_values) + 1) * np.isfinite(encoded_values)
    feature.similarity_bins = (rows_hash, bin_indices)
    return bin_indices


def _compute_histogram_distances(feature: Feature, histograms: np.ndarray) -> FloatArray:
    """Return the matrix of distances between the ``histograms`` of ``feature``, of shape (groups, bins).

    The distance is total variation for a categorical feature, and Kolmogorov–Smirnov for a numeric feature.
    """
    totals = histograms.sum(axis=1, keepdims=True)
    if not totals.all():
        # A group in which ``feature`` is always missing uses the distribution of all groups together.
        histograms = np.where(totals > 0, histograms, histograms.sum(axis=0))
        totals = histograms.sum(axis=1, keepdims=True)
    fractions = histograms / totals
    if feature.encoding.is_categorical:
        return _compute_distance_matrix(fractions, "cityblock") / 2
    return _compute_distance_matrix(fractions.cumsum(axis=1), "chebyshev")


def _compute_distance_matrix(points: FloatArray, metric: Literal["cityblock", "chebyshev"]) -> FloatArray:
    if len(points) * points.size <= _MAX_CDIST_OPERATIONS:
        return cdist(points, points, metric)
    return squareform(pdist(points, metric))
