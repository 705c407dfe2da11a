"""The columns of a table as floats, and the samples of rows on which dependencies are screened."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import numpy as np
import pandas as pd

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.dependencies.numeric_columns import (
    is_numeric,
    normalize_vectors,
    to_float_array,
)
from effect_widgets.data.dependencies.rounding import Rounding, estimate_rounding
from effect_widgets.data.features.column_encoder import infer_value_type
from effect_widgets.data.tables.adapters import EditArray, TableAdapter, take_columns, to_edit_array

MAX_SAMPLE_ROWS = 5_000
SEARCH_BLOCK_SIZE = 1_000
"""The number of adjacent columns that are searched together, which keeps the cost linear in the column count."""
MIN_EVIDENCE_BITS = 40.0
"""A dependency is accepted if unrelated columns would agree as well with a probability under 2 to the minus this."""
_SCREEN_ROW_COUNT = 300
_MAX_SCREEN_COPIES = 30
_MAX_KEY_COLUMNS = 16
_FIRST_KEY_COLUMNS = 4
"""The number of key columns that are read first, because they distinguish the rows of most tables."""
_MIN_COMBINATIONS_PER_ROW = 1_000
"""If the columns allow this many combinations for each distinct row, equal rows are copies and not coincidences."""
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_ORDER_CHECK_ROW_COUNT = 2_000
_MIN_TREND_CORRELATION = 0.98


class ColumnKind(Enum):
    """How the values of a column are converted to floats."""

    NUMBER = auto()
    DATE = auto()
    DURATION = auto()
    LABEL = auto()


@dataclass(frozen=True, eq=False)
class ColumnSample:
    """The values of some columns in some rows, with the precision of each column."""

    column_indices: IntArray
    values: FloatArray
    """An array of shape (columns, rows)."""
    rounding: Rounding

    @staticmethod
    def concatenate(samples: "list[ColumnSample]") -> "ColumnSample":
        """Join the columns of ``samples``, which have the same rows."""
        rounding_fields = zip(*(vars(sample.rounding).values() for sample in samples), strict=True)
        return ColumnSample(
            np.concatenate([sample.column_indices for sample in samples]),
            np.concatenate([sample.values for sample in samples]),
            Rounding(*map(np.concatenate, rounding_fields)),
        )

    @cached_property
    def tolerances(self) -> FloatArray:
        return self.rounding.compute_tolerances(self.values)

    def select_columns(self, subset: Sequence[int] | IntArray) -> "ColumnSample":
        """Return the columns at ``subset``, which holds indices into this sample."""
        return ColumnSample(self.column_indices[subset], self.values[subset], self.rounding.select_columns(subset))


class ColumnValues:
    """A reader of columns as floats. ``masked_adapter`` is ``adapter`` with missing values instead of their codes."""

    def __init__(
        self,
        adapter: TableAdapter,
        masked_adapter: TableAdapter,
        column_names: list[Hashable],
        categorical_indices: set[int],
    ) -> None:
        self.adapter = adapter
        self.masked_adapter = masked_adapter
        self.column_names = column_names
        self.categorical_indices = categorical_indices
        self.row_count = len(adapter.index_labels)
        sample_size = min(self.row_count, MAX_SAMPLE_ROWS)
        self.shuffled_rows = np.random.default_rng(0).choice(self.row_count, sample_size, replace=False)
        self.screen_rows = self.shuffled_rows[:_SCREEN_ROW_COUNT]
        self._kinds: dict[int, ColumnKind] = {}
        self._trends: dict[int, bool] = {}

    def list_blocks(self) -> list[range]:
        """Return the indices of each set of columns that is searched together."""
        indices = range(len(self.column_names))
        return [indices[start : start + SEARCH_BLOCK_SIZE] for start in indices[::SEARCH_BLOCK_SIZE]]

    def get_kind(self, index: int) -> ColumnKind:
        if index not in self._kinds:
            self._kinds[index] = _infer_kind(self.read_arrays([index], self.shuffled_rows)[0])
        return self._kinds[index]

    def is_nominal(self, index: int) -> bool:
        """Return whether the values of column ``index`` are categories."""
        return index in self.categorical_indices or self.get_kind(index) is ColumnKind.LABEL

    def read_arrays(self, column_indices: Sequence[int], row_indices: IntArray | None) -> list[EditArray]:
        """Return the unconverted values of ``column_indices`` at ``row_indices``, or at all rows."""
        adapter = self.masked_adapter
        if row_indices is None:
            return [to_edit_array(adapter.get_column(index)) for index in column_indices]
        if adapter.numeric_block is not None:
            return [adapter.numeric_block[index][row_indices] for index in column_indices]
        return take_columns(adapter, column_indices, row_indices)

    def read_columns(self, column_indices: Sequence[int], row_indices: IntArray | None = None) -> FloatArray:
        """Return ``read_arrays`` as floats of shape (columns, rows). The codes of labels differ between calls."""
        if not len(column_indices):
            return np.empty((0, self.row_count if row_indices is None else len(row_indices)))
        arrays = self.read_arrays(column_indices, row_indices)
        for index, values in zip(column_indices, arrays, strict=True):
            if values.dtype.kind in "iufb":
                self._kinds[index] = ColumnKind.NUMBER
            elif isinstance(values.dtype, pd.CategoricalDtype):
                self._kinds[index] = ColumnKind.LABEL
        return np.array(list(map(_convert_to_floats, arrays, map(self.get_kind, column_indices))))

    def read_column(self, index: int, row_indices: IntArray | None = None) -> FloatArray:
        return self.read_columns([index], row_indices)[0]

    def read_sample(self, column_indices: Sequence[int], row_indices: IntArray) -> ColumnSample:
        if row_indices is self.screen_rows and max(column_indices) < SEARCH_BLOCK_SIZE:
            return self.first_screen_sample.select_columns(list(column_indices))
        return self._build_sample(column_indices, row_indices)

    def _build_sample(self, column_indices: Sequence[int], row_indices: IntArray) -> ColumnSample:
        values = self.read_columns(column_indices, row_indices)
        return ColumnSample(np.array(column_indices), values, estimate_rounding(values))

    @cached_property
    def first_screen_sample(self) -> ColumnSample:
        """The first block of columns at ``screen_rows``."""
        return self._build_sample(self.list_blocks()[0], self.screen_rows)

    @cached_property
    def distinct_rows(self) -> IntArray:
        """``shuffled_rows`` without copies of earlier rows, which are no further evidence of a dependency."""
        distinct_rows = self._drop_copies(self.shuffled_rows)
        distinct_counts = self.first_screen_sample.rounding.distinct_counts
        combination_count = np.prod(distinct_counts[self._key_indices].clip(1), dtype=float)
        if combination_count < _MIN_COMBINATIONS_PER_ROW * len(distinct_rows):
            return self.shuffled_rows
        return distinct_rows

    def choose_distinct_screen_rows(self) -> IntArray:
        """Return ``screen_rows``, which are already read, if few are copies, or else as many of ``distinct_rows``."""
        hashes = np.sort(_hash_rows(self.first_screen_sample.values[self._key_indices]))
        # In a small table, even a few copies could make the columns dependent.
        max_copy_count = _MAX_SCREEN_COPIES * (self.row_count >= _SCREEN_ROW_COUNT)
        if np.count_nonzero(hashes[1:] == hashes[:-1]) <= max_copy_count:
            return self.screen_rows
        return self.distinct_rows[:_SCREEN_ROW_COUNT]

    @cached_property
    def _key_indices(self) -> list[int]:
        """The columns in which copies of a row are equal, in descending order of their number of values."""
        distinct_counts = self.first_screen_sample.rounding.distinct_counts
        return np.argsort(-distinct_counts, kind="stable")[:_MAX_KEY_COLUMNS].tolist()

    def _drop_copies(self, row_indices: IntArray) -> IntArray:
        hashes = np.zeros(len(row_indices), dtype=np.uint64)
        for key_indices in (self._key_indices[:_FIRST_KEY_COLUMNS], self._key_indices[_FIRST_KEY_COLUMNS:]):
            hashes = hashes * _HASH_MULTIPLIER + _hash_rows(self.read_columns(key_indices, row_indices))
            if np.diff(np.sort(hashes)).all():
                return row_indices
        return row_indices[~pd.Index(hashes).duplicated()]

    def is_trend(self, index: int) -> bool:
        """Return whether column ``index`` is nearly monotone in the order of the rows, or of their index labels."""
        if index not in self._trends:
            self._trends[index] = self._detect_trend(index)
        return self._trends[index]

    def _detect_trend(self, index: int) -> bool:
        row_indices = self.shuffled_rows[:_ORDER_CHECK_ROW_COUNT]
        values = self.read_column(index, row_indices)
        row_indices = row_indices[np.isfinite(values)]
        ranks = pd.Series(values[np.isfinite(values)]).rank().to_numpy()
        orderings = [row_indices.argsort()]
        labels = self.adapter.index_labels
        if labels.dtype.kind in "iuM":  # A train-test split shuffles the rows, but keeps their labels.
            orderings.append(labels[row_indices].argsort())
        expected = normalize_vectors(np.sort(ranks))
        return any(abs(normalize_vectors(ranks[order]) @ expected) > _MIN_TREND_CORRELATION for order in orderings)


def _hash_rows(values: FloatArray) -> IntArray:
    """Return a hash of each row of ``values``, of shape (columns, rows)."""
    bits = values.view(np.uint64)
    bits = (bits ^ (bits >> 32)) * _HASH_MULTIPLIER ** np.arange(1, len(values) + 1, dtype=np.uint64)[:, None]
    return (bits ^ (bits >> 32)).sum(axis=0)


def _convert_to_floats(values: EditArray, kind: ColumnKind) -> FloatArray:
    """Return numbers as they are, times as seconds, and labels as codes."""
    try:
        if kind is ColumnKind.NUMBER:
            return to_float_array(values)
        if kind is ColumnKind.LABEL:
            codes = pd.factorize(values)[0]
            return np.where(codes < 0, np.nan, codes)
        times = pd.DatetimeIndex(values) if kind is ColumnKind.DATE else pd.TimedeltaIndex(values)
    except (TypeError, ValueError, NotImplementedError):  # Lists, mixed types, or dates in several time zones.
        return np.full(len(values), np.nan)
    return np.where(times.isna(), np.nan, times.as_unit("us").asi8 / 1e6)


def _infer_kind(values: EditArray) -> ColumnKind:
    if is_numeric(values):
        return ColumnKind.NUMBER
    value_type = infer_value_type(pd.Series(values, dtype=values.dtype))
    if value_type.startswith("date"):
        return ColumnKind.DATE
    if value_type.startswith("timedelta"):
        return ColumnKind.DURATION
    return ColumnKind.LABEL
