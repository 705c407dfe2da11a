"""The alignment of the weights, clusters and times of a fit's training rows with the rows of a table."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.tables.adapters import TableAdapter
from effect_widgets.data.tables.model_declarations import RowDeclarations
from effect_widgets.models.adapters._regression.training_rows import TrainingRows, encode_row_groups, take_row_values


class FitWeights(NamedTuple):
    """One kind of weight that says how many observations, or how much exposure, each training row represents."""

    name: str
    values: FloatArray
    may_be_counts: bool = True
    are_trials: bool = False


def select_coarsest_clustering(labels: np.ndarray) -> np.ndarray:
    """Return the column of ``labels`` that has the fewest clusters. Resampling can follow only one of them."""
    return min(labels.T, key=lambda column: len(pd.unique(column)))


class RowDeclarationReader:
    """A reader that aligns values of the training rows with the rows of a table.

    If those are other rows, a value is read from the table's column that held it in the training data.
    """

    def __init__(self, training_rows: TrainingRows, table_adapter: TableAdapter, y: pd.DataFrame | None) -> None:
        self._training_rows = training_rows
        self._table_adapter = table_adapter
        self._y = y
        self._row_indices = training_rows.match_rows(table_adapter, y)

    def read_weights(self, values: FloatArray) -> FloatArray | None:
        """Return the weight or exposure of each row of the table, which is 0 if the fit dropped it."""
        if self._row_indices is not None:
            return take_row_values(values, self._row_indices, 0.0)
        column = self._find_column(values)
        if column is None:
            return None
        return _convert_to_weights(column.to_numpy(float, na_value=np.nan))

    def read_weight_declarations(self, fit_weights: list[FitWeights], trials: FloatArray | None) -> RowDeclarations:
        """Return the product of ``fit_weights``. ``trials`` are those that the table's own columns give."""
        if self._has_repeated_rows():  # They may have been repeated by their weights.
            return RowDeclarations()
        factors = []
        for weights in fit_weights:
            factor = self.read_weights(weights.values)
            if factor is None and trials is not None and weights.name == "binomial trials":
                factor = _convert_to_weights(trials)
            if factor is None:
                return RowDeclarations()
            factors.append(factor)
        if not factors:
            return RowDeclarations()
        product = np.prod(factors, axis=0)
        are_counts = all(weights.may_be_counts for weights in fit_weights) and np.array_equal(product, product.round())
        return RowDeclarations(
            sample_weight=product,
            weights_are_counts=are_counts,
            weights_are_trials=are_counts and any(weights.are_trials for weights in fit_weights),
        )

    def _has_repeated_rows(self) -> bool:
        if self._row_indices is None:
            return False
        return bool(np.bincount(self._row_indices[self._row_indices >= 0]).max() > 1)

    def add_dependence(
        self, declarations: RowDeclarations, group_labels: np.ndarray | None, times: np.ndarray | None
    ) -> RowDeclarations:
        """Add to ``declarations`` the clusters or the time order, which are given for the training rows."""
        if group_labels is not None:
            labels = self._read_labels(group_labels)
            if labels is not None:
                return replace(declarations, group_codes=encode_row_groups(labels))
        if times is None:
            return declarations
        return replace(declarations, is_time_series=True, time_order=_rank_times(self._read_labels(times)))

    def _read_labels(self, labels: np.ndarray) -> pd.Series | None:
        """Return the label of each row of the table, which is missing if the fit dropped it."""
        if len(labels) != len(self._training_rows.frame):
            return None
        row_indices = self._row_indices
        if row_indices is None and self._y is not None:  # Another outcome of the same rows has the same clusters.
            row_indices = self._training_rows.match_rows(self._table_adapter, None)
        if row_indices is None:
            return self._find_column(labels)
        return pd.Series(labels[row_indices]).where(row_indices >= 0)

    def _find_column(self, values: np.ndarray) -> pd.Series | None:
        name = self._training_rows.find_column_name(values, self._table_adapter)
        if name is None:
            return None
        return self._table_adapter.get_column(self._table_adapter.column_names.index(name))


def _convert_to_weights(values: FloatArray) -> FloatArray | None:
    """Return ``values`` with 0 for each missing one, or None if they are not valid weights."""
    weights = np.where(np.isnan(values), 0.0, values)
    if np.isfinite(weights).all() and weights.min() >= 0 and weights.any():
        return weights
    return None


def _rank_times(times: pd.Series | None) -> IntArray | None:
    """Return the rank of each row in time, or None if that is the order of the rows."""
    if times is None:
        return None
    times = times.ffill().bfill()
    if times.is_monotonic_increasing:
        return None
    return times.rank(method="first").to_numpy(int) - 1
