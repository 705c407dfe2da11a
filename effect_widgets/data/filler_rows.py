"""The choice of rows to repeat in a batch, so that its statistics change even in columns with tied values."""

from collections.abc import Iterator

import numpy as np

from effect_widgets._typing import BoolArray, FloatArray, IntArray

_MIN_COMMON_FRACTION = 0.2


class FillerSelector:
    """A greedy choice among the rows of ``columns``, of shape (columns, rows), that covers the most columns."""

    def __init__(self, columns: FloatArray) -> None:
        sorted_columns = np.sort(columns, axis=1)
        self._median_counts = (columns == sorted_columns[:, [(columns.shape[1] - 1) // 2]]).sum(axis=0)
        """For each row, the number of columns whose median it has. Copies of the row leave those medians unchanged."""
        # In a column without ties, any subset of the rows has other statistics.
        has_ties = (sorted_columns[:, 1:] == sorted_columns[:, :-1]).any(axis=1)
        self.has_tied_columns = bool(has_ties.any())
        tied_columns = columns[has_ties]
        self._is_missing = np.isnan(tied_columns)
        modes = np.array([_find_mode(column) for column in tied_columns])
        self._is_atypical = (tied_columns != modes[:, None]) & ~self._is_missing
        self._has_other_mode = np.zeros(len(tied_columns), dtype=bool)
        """For each column, whether a filler has differed from its mode."""
        is_minimum = tied_columns == np.fmin.reduce(tied_columns, axis=1, keepdims=True)
        is_maximum = tied_columns == np.fmax.reduce(tied_columns, axis=1, keepdims=True)
        is_extreme = np.vstack([is_minimum, is_maximum])
        is_inner = ~is_extreme & ~np.vstack([self._is_missing, self._is_missing])
        is_tied = (is_extreme.sum(axis=1) > 1) & is_inner.any(axis=1)
        self._is_extreme = is_extreme[is_tied]
        """For each minimum or maximum that several rows share, which rows have it."""
        self._is_inner = is_inner[is_tied]
        has_common_mode = np.tile(self._is_atypical.mean(axis=1) < 1 - _MIN_COMMON_FRACTION, 2)
        # A quantile stays at a common value unless the batch has little but an extreme beside it.
        is_rare_extreme = (is_extreme & np.tile(self._is_atypical, (2, 1)))[has_common_mode]
        is_untied_inner = (columns != sorted_columns[:, :1]) & (columns != sorted_columns[:, -1:])
        self._pending = np.vstack([self._is_inner, is_rare_extreme, is_untied_inner[~has_ties]])
        """For each condition that no batch of one distinct row has satisfied yet, which rows satisfy it."""
        self._rng = np.random.default_rng(0)

    def select_filler(self, retained: IntArray) -> int:
        """Return a row that differs from the mode of many columns, especially those missing in a ``retained`` row."""
        priorities = 1.0 + ~self._has_other_mode + len(self._is_missing) * self._is_missing[:, retained].any(axis=1)
        scores = priorities @ self._is_atypical - self._median_counts / 2
        index = int(self._rng.choice(np.flatnonzero(scores == scores.max())))
        self._has_other_mode |= self._is_atypical[:, index]
        return index

    def select_single_row(self) -> int:
        """Return a row to predict alone. It is never the first, which would keep its index and its lack of a lag."""
        index = 1 + _select_best_row(self._get_pending_conditions()[:, 1:])
        self._mark_constant_row(index)
        return index

    def iter_constant_rows(self) -> Iterator[tuple[int, int]]:
        """Yield a row twice, until each extreme and mode has been absent, and each rare extreme present."""
        while (pending := self._get_pending_conditions()).any():
            index = _select_best_row(pending)
            self._mark_constant_row(index)
            yield index, index

    def _get_pending_conditions(self) -> BoolArray:
        return np.vstack([self._pending, self._is_atypical[~self._has_other_mode]])

    def _mark_constant_row(self, index: int) -> None:
        self._pending = self._pending[~self._pending[:, index]]
        self._has_other_mode |= self._is_atypical[:, index]

    def iter_pairs(self) -> Iterator[tuple[int, int]]:
        """Yield a filler and another row, until each tied minimum and maximum has been in only the latter."""
        is_pending = np.ones(len(self._is_extreme), dtype=bool)
        while is_pending.any():
            extreme_index = _select_best_row(self._is_extreme[is_pending])
            is_present = is_pending & self._is_extreme[:, extreme_index]
            filler = _select_best_row(self._is_inner[is_present])
            yield filler, extreme_index
            is_pending &= ~(is_present & self._is_inner[:, filler])


def _find_mode(column: FloatArray) -> float:
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    return float(values[counts.argmax()])


def _select_best_row(satisfies: BoolArray) -> int:
    """Return the row that satisfies the most conditions in ``satisfies``, of shape (conditions, rows)."""
    return int(satisfies.sum(axis=0).argmax())
