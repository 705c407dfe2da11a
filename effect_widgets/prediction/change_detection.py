"""Detects a change in a model whose state cannot be read, by repeating earlier predictions."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.prediction.cache import CacheEntry
from effect_widgets.prediction.engines.protocol import Query

_ROUNDING_TOLERANCE = 1e-6
"""Relative to the range of the predictions. Single precision rounds differently in batches of another size."""


@dataclass(frozen=True, eq=False)
class PredictionProbe:
    """A subset of some cached predictions that one call of the model can repeat."""

    query: Query
    row_indices: IntArray
    expected_predictions: FloatArray

    @classmethod
    def from_cache_entry(cls, entry: CacheEntry, coverage_rows: IntArray) -> "PredictionProbe":
        """Take three rows of ``entry`` at all its points, and each of ``coverage_rows`` at one point."""
        query = entry.query
        slot_count = entry.predictions.shape[1]
        computed_indices = np.flatnonzero(entry.is_computed)
        full_indices = np.unique(computed_indices[[0, len(computed_indices) // 2, -1]])
        coverage_indices, is_computed = entry.find_rows(coverage_rows)
        coverage_indices = np.setdiff1d(coverage_indices[is_computed], full_indices, assume_unique=True)

        entry_indices = np.r_[np.tile(full_indices, slot_count), coverage_indices]
        full_slots = np.repeat(np.arange(slot_count), len(full_indices))
        slots = np.r_[full_slots, np.arange(len(coverage_indices)) % slot_count]
        point_indices = slots
        if query.point_indices_per_row is not None:
            point_indices = query.point_indices_per_row[slots, entry_indices]
        probe_query = replace(query, point_indices_per_row=point_indices[None] if query.edits else None)
        return cls(probe_query, entry.row_indices[entry_indices], entry.predictions[:, None, slots, entry_indices])

    def matches_predictions(self, predictions: FloatArray) -> bool:
        """Return whether ``predictions`` equal the expected ones to within rounding."""
        return not _compute_distance(predictions, self.expected_predictions)


class ProbeKey(NamedTuple):
    """Identifies the cache entry that a probe was taken from."""

    version_token: object
    cache_key: Hashable


type ProbeSet = dict[ProbeKey, PredictionProbe]


class ModelChangeDetector:
    """Distinguishes a changed model from a nondeterministic one, by estimating the noise in its predictions."""

    def __init__(self) -> None:
        self.is_nondeterministic = False
        self._noise_threshold = 0.0
        self._last_mismatch: FloatArray = np.empty(0)

    def detect_change(self, predict: Callable[[], FloatArray], expected: FloatArray) -> bool:
        """Return whether ``predict()`` differs from ``expected`` by more than the model's noise."""
        actual = predict()
        distance = _compute_distance(actual, expected)
        if distance <= self._noise_threshold:
            return False
        repeat_distance = _compute_distance(actual, predict())
        if repeat_distance:
            self.is_nondeterministic = True
            self._noise_threshold = max(self._noise_threshold, 2 * repeat_distance)
        elif np.array_equal(actual, self._last_mismatch, equal_nan=True):
            # The same mismatch recurred after a restart, so the predictions depend on the batch.
            self._noise_threshold = 10 * distance
        self._last_mismatch = actual
        return distance > self._noise_threshold


def _compute_distance(actual: FloatArray, expected: FloatArray) -> float:
    """Return the root mean square difference, or 0 if the arrays differ only by rounding."""
    if actual.tobytes() == expected.tobytes():
        return 0.0
    is_finite = np.isfinite(expected)
    if not np.array_equal(np.isfinite(actual), is_finite):
        return np.inf
    expected = expected[is_finite]
    if not len(expected):
        return 0.0
    errors = actual[is_finite] - expected
    if np.abs(errors).max() <= _ROUNDING_TOLERANCE * np.ptp(expected) + 1e-12 * np.abs(expected).max():
        return 0.0
    return float(np.sqrt(np.mean(errors**2)))
