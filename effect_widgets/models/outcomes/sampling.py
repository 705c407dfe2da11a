"""Samples of rows on which the predictions are compared with y."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.informative_rows import select_spaced_indices
from effect_widgets.data.tables.table import Table

_MAX_CLASS_COUNT = 30
_MAX_STRATIFIED_TARGETS = 20


class SampleSize(NamedTuple):
    """The number of rows to draw, and the number of evenly spaced rows to draw them from."""

    draw_count: int
    candidate_count: int


SMALL_SAMPLE = SampleSize(48, 2_000)
MEDIUM_SAMPLE = SampleSize(2_000, 20_000)
LARGE_SAMPLE = SampleSize(50_000, 10_000_000)


class OutcomeSample(NamedTuple):
    """Sorted row indices, with weights that make an average over them estimate that over the table."""

    row_indices: IntArray
    weights: FloatArray


def sample_by_outcome(table: Table, size: SampleSize) -> OutcomeSample:
    """Draw rows, of which about half have an unusual y: a rare class, or a value far from the median.

    Such a selection would bias any comparison with y, so each row is weighted by the inverse of its probability.
    """
    if table.y is None or table.n_rows <= size.draw_count:
        row_indices = select_spaced_indices(table.n_rows, size.draw_count)
        return OutcomeSample(row_indices, table.get_row_weights(row_indices))
    candidates = select_spaced_indices(table.n_rows, size.candidate_count)
    targets = [table.y.iloc[:, index] for index in range(min(table.y.shape[1], _MAX_STRATIFIED_TARGETS))]
    importances = [_compute_importances(target.take(candidates)) for target in targets]
    row_weights = table.get_row_weights(candidates)
    probabilities = (1 / len(candidates) + sum(values for values, _ in importances) / len(targets)) * (row_weights > 0)
    if not probabilities.any():
        return OutcomeSample(candidates[:1], np.zeros(1))
    # One draw from each equal interval of the cumulative probability stratifies the sample by y.
    _, order = importances[0]
    cumulative = np.cumsum(probabilities[order])
    offsets = np.random.default_rng(0).random(size.draw_count)
    draws = (np.arange(size.draw_count) + offsets) * cumulative[-1] / size.draw_count
    indices, counts = np.unique(order[np.searchsorted(cumulative, draws)], return_counts=True)
    return OutcomeSample(candidates[indices], counts * row_weights[indices] / probabilities[indices])


def _compute_importances(target: pd.Series) -> tuple[FloatArray, IntArray]:
    """Return a probability for each element of ``target``, higher if it is unusual, and the order of the elements."""
    if target.dtype.kind in "iuf":
        values = target.to_numpy(float, na_value=np.nan)
        order = np.argsort(values)
        finite_values = values[order][np.isfinite(values[order])]
        if np.count_nonzero(np.diff(finite_values)) >= _MAX_CLASS_COUNT:
            deviations = np.where(np.isfinite(values), np.abs(values - finite_values[len(finite_values) // 2]), 0)
            return deviations / deviations.sum(), order
    try:
        codes, _ = pd.factorize(target, use_na_sentinel=False)
    except TypeError:  # Values such as lists cannot be hashed.
        codes = np.zeros(len(target), dtype=int)
    counts = np.bincount(codes)
    return 1 / (len(counts) * counts[codes]), np.argsort(codes, kind="stable")


class SamplePredictions:
    """The samples of a table with a model's stored predictions. Each is predicted on first use, for all outputs."""

    def __init__(self, table: Table, predict_rows: Callable[[IntArray], FloatArray]) -> None:
        self._table = table
        self._predict_rows = predict_rows
        self._entries: dict[SampleSize, tuple[OutcomeSample, FloatArray]] = {}

    def store_predictions(self, size: SampleSize, sample: OutcomeSample, predictions: FloatArray) -> None:
        self._entries[size] = (sample, predictions)

    def predict_sample(self, size: SampleSize) -> tuple[OutcomeSample, FloatArray]:
        """Return the sample of ``size``, and its predictions of shape (outputs, rows) before any link function."""
        for sample, predictions in self._entries.values():
            if len(sample.row_indices) == self._table.n_rows:
                return sample, predictions
        if size not in self._entries:
            sample = sample_by_outcome(self._table, size)
            self.store_predictions(size, sample, self._predict_rows(sample.row_indices))
        return self._entries[size]


class Comparison(NamedTuple):
    """The finite predictions and outcomes of a sample, with weights that sum to one."""

    predictions: FloatArray
    y: FloatArray
    weights: FloatArray

    @classmethod
    def from_finite_rows(cls, predictions: FloatArray, y: FloatArray, weights: FloatArray) -> "Comparison":
        is_valid = np.isfinite(predictions) & np.isfinite(y) & (weights > 0)
        return cls(predictions[is_valid], y[is_valid], weights[is_valid] / weights[is_valid].sum())

    @property
    def residuals(self) -> FloatArray:
        return self.y - self.predictions

    @property
    def effective_row_count(self) -> float:
        return float(1 / (self.weights @ self.weights))

    def compute_mean(self, values: FloatArray) -> float:
        return float(self.weights @ values)

    def compute_std(self, values: FloatArray) -> float:
        return float(np.sqrt(self.weights @ (values - self.weights @ values) ** 2))

    def compute_standard_error(self, values: FloatArray) -> float:
        """Return the standard error of ``compute_mean(values)``."""
        return float(np.linalg.norm(self.weights * (values - self.weights @ values)))

    def compute_quantiles(self, values: FloatArray, levels: list[float]) -> FloatArray:
        order = np.argsort(values)
        return values[order[np.searchsorted(np.cumsum(self.weights[order]), levels)]]
