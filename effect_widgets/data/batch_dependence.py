"""Detection of a function whose result for a row depends on the other rows in its batch.

The function is called on variants of a reference batch. A variant has the same length, and leaves some rows at their
indices while it replaces the others. Floating-point rounding depends on a batch's shape but not on the other rows'
values, so the remaining rows can be compared with a tight tolerance.

A function with slow calls gets one longer batch in place of three variants, and every batch only if a value deviates.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain, islice
from time import perf_counter

import numpy as np

from effect_widgets._typing import BoolArray, FloatArray, IntArray
from effect_widgets.data.filler_rows import FillerSelector
from effect_widgets.data.informative_rows import encode_columns, find_extreme_indices
from effect_widgets.data.tables.adapters import TableAdapter

type RowFunction = Callable[[IntArray], FloatArray]
"""A function from row indices, which may repeat, to values of shape (outputs, rows)."""

_MIXED_BATCH_COUNT = 3
_MIN_TIE_BATCH_COUNT = 1
_MAX_TIE_BATCH_COUNT = 8
_TIE_BATCH_SECONDS = 0.2
"""The time for each kind of batch that only columns with ties need, beyond the first ``_MIN_TIE_BATCH_COUNT``."""
_SLOW_CALL_SECONDS = 0.1
_RELATIVE_TOLERANCE = 1e-5
_SPREAD_TOLERANCE = 3e-5
_OTHER_SHAPE_TOLERANCE = 0.02
"""Relative to the range of the values. A batch of another shape may round differently, even in half precision."""
_NOISE_MARGIN = 10
_MAX_REPEAT_COUNT = 6
_MIN_COPY_COUNT = 500
_TARGET_FILLER_COUNT = 2_000


class BatchDependenceCheck:
    """A comparison of ``reference_values``, from one call of ``compute_rows`` on ``row_indices``, with other batches.

    ``row_indices`` are sorted and distinct, as those of ``select_informative_rows`` are. A function that is only
    nondeterministic passes. So does one that raises on some batches, if it accepts them with other rows appended.
    """

    def __init__(
        self, adapter: TableAdapter, row_indices: IntArray, reference_values: FloatArray, compute_rows: RowFunction
    ) -> None:
        self._columns = encode_columns(adapter, row_indices)
        self._row_indices = row_indices
        self._reference_values = reference_values
        self._compute_rows = compute_rows
        self._noise = np.zeros((len(reference_values), 1))
        self._min_call_seconds = np.inf
        self._padded_call_count = 0
        self._has_deviated = False
        """Whether a value has deviated by more than a batch of the reference's shape would allow."""

    @property
    def needs_padding(self) -> bool:
        """Whether the function raised on a batch, and accepted it once ``row_indices`` were appended."""
        return self._padded_call_count > 0

    def find_symptom(self) -> str | None:
        """Return a clause that describes a row whose value depends on its batch, or None if there is none."""
        if len(self._row_indices) < 2:
            return None
        for batch, is_compared in self._iter_batches():
            try:
                symptom = self._compare_batch(batch, is_compared)
            except Exception as error:
                row_index = self._row_indices[batch[is_compared][0]]
                return f"row {row_index} works in one batch, but raises {error!r} in another"
            if symptom:
                return symptom
        return None

    def _iter_batches(self) -> Iterator[tuple[IntArray, BoolArray]]:
        """Yield batches as indices into the reference batch, each with a mask of the elements to compare."""
        row_count = len(self._row_indices)
        selector = FillerSelector(self._columns)
        is_extreme = np.zeros(row_count, dtype=bool)
        is_extreme[find_extreme_indices(self._columns)] = True
        # A periodic order would leave some lag intact.
        order = np.random.default_rng(0).permutation(row_count)
        single_row = selector.select_single_row()
        yield np.array([single_row]), np.array([True])
        if self._has_deviated:
            yield _build_filled_batch(row_count, single_row, single_row)
        is_slow = self._min_call_seconds >= _SLOW_CALL_SECONDS
        if is_slow or self._has_deviated:
            yield _build_combined_batch(selector, order, is_extreme)
        if not is_slow or self._has_deviated:
            yield from _iter_mixed_batches(selector, order, is_extreme)
        affordable_count = _TIE_BATCH_SECONDS / self._min_call_seconds
        if self._has_deviated and not self._noise.any():
            affordable_count = _MAX_TIE_BATCH_COUNT
        batch_count = int(np.clip(affordable_count, _MIN_TIE_BATCH_COUNT, _MAX_TIE_BATCH_COUNT))
        # A batch of one repeated row lacks the extremes, and one more row makes an extreme rare.
        constant_rows = islice(selector.iter_constant_rows(), batch_count)
        for filler, retained_index in chain(constant_rows, islice(selector.iter_pairs(), batch_count)):
            yield _build_filled_batch(row_count, filler, retained_index)

    def _compute_batch(self, batch: IntArray) -> FloatArray:
        row_indices = self._row_indices[batch]
        start_time = perf_counter()
        try:
            values = self._compute_rows(row_indices)
        except Exception:
            values = self._compute_rows(np.r_[row_indices, self._row_indices])[:, : len(batch)]
            self._padded_call_count += 1
        self._min_call_seconds = min(self._min_call_seconds, max(perf_counter() - start_time, 1e-9))
        return values

    def _compare_batch(self, batch: IntArray, is_compared: BoolArray) -> str | None:
        indices = batch[is_compared]
        expected = self._reference_values[:, indices]
        padded_call_count = self._padded_call_count
        values = self._compute_batch(batch)
        actual = values[:, is_compared]
        spread_tolerance, range_tolerance = self._tolerances
        has_same_shape = len(batch) == len(self._row_indices) and self._padded_call_count == padded_call_count
        deviations = _compute_deviations(actual, expected)
        deviations -= _RELATIVE_TOLERANCE * np.abs(np.where(np.isfinite(expected), expected, 0))
        self._has_deviated |= bool(np.any(deviations > spread_tolerance))
        excess = deviations - (spread_tolerance if has_same_shape else range_tolerance)
        if not has_same_shape:  # Other rounding can move a few rows across a discontinuity, such as a tie of neighbors.
            excess = np.minimum(excess, np.median(excess, axis=1, keepdims=True))
        if self._is_within_noise(excess):
            return None
        output_index, offset = np.unravel_index(excess.argmax(), excess.shape)
        for noise in self._iter_noise_estimates(batch, values, indices[offset]):
            self._noise = np.maximum(self._noise, noise.max(axis=1, keepdims=True))
            if self._is_within_noise(excess):
                return None
        return (
            f"row {self._row_indices[indices[offset]]} gets {expected[output_index, offset]:.6g} in one batch, "
            f"but {actual[output_index, offset]:.6g} in another"
        )

    @cached_property
    def _tolerances(self) -> tuple[FloatArray, FloatArray]:
        """The absolute tolerance of each output in a batch of the reference's shape, and in one of another shape."""
        spreads = np.zeros((2, len(self._reference_values), 1))
        for index, values in enumerate(self._reference_values):
            finite_values = np.sort(values[np.isfinite(values)])
            if len(finite_values):
                tail_count = len(finite_values) // 10
                spreads[0, index] = finite_values[-1 - tail_count] - finite_values[tail_count]
                spreads[1, index] = finite_values[-1] - finite_values[0]
        # The central range ignores outliers, but is zero if most values are equal.
        central_range = np.maximum(spreads[0], 1e-3 * spreads[1])
        return _SPREAD_TOLERANCE * central_range, _OTHER_SHAPE_TOLERANCE * spreads[1]

    def _is_within_noise(self, deviations: FloatArray) -> bool:
        return bool(np.all(deviations <= _NOISE_MARGIN * self._noise))

    def _iter_noise_estimates(self, batch: IntArray, values: FloatArray, deviating_index: int) -> Iterator[FloatArray]:
        """Yield differences that only noise can cause, each of shape (outputs, any), at the cost of one call."""
        row_count = len(self._row_indices)
        yield _compute_deviations(self._compute_batch(np.arange(row_count)), self._reference_values)
        # Noise that is seeded in each call repeats exactly, but varies among the copies of a row.
        yield _measure_fluctuations(self._compute_batch(np.full(max(row_count, _MIN_COPY_COUNT), deviating_index)))
        for _ in range(_MAX_REPEAT_COUNT if self._min_call_seconds < _SLOW_CALL_SECONDS else 1):
            yield _compute_deviations(self._compute_batch(batch), values)
            yield _compute_deviations(self._compute_batch(np.arange(row_count)), self._reference_values)


def _iter_mixed_batches(
    selector: FillerSelector, order: IntArray, is_extreme: BoolArray
) -> Iterator[tuple[IntArray, BoolArray]]:
    """Yield batches of the reference's shape, each of which retains a part of ``order`` and replaces the other rows."""
    row_count = len(order)
    for retained in np.array_split(order, min(_MIXED_BATCH_COUNT, row_count)):
        batch = np.full(row_count, selector.select_filler(retained))
        batch[retained] = retained
        is_compared = np.zeros(row_count, dtype=bool)
        is_compared[retained] = True
        # A second copy of an extreme row moves even the outermost quantiles.
        duplicates = retained[is_extreme[retained]][: row_count // 6]
        batch[np.flatnonzero(~is_compared)[: len(duplicates)]] = duplicates
        yield batch, is_compared


def _build_combined_batch(
    selector: FillerSelector, order: IntArray, is_extreme: BoolArray
) -> tuple[IntArray, BoolArray]:
    """Return one batch that has the rows of all the mixed batches: ``order``, its extremes again, and a filler."""
    filler_count = 2 * len(order)
    if selector.has_tied_columns:  # A quantile at a column's mode moves only if nearly all rows have another value.
        filler_count = int(np.clip(_TARGET_FILLER_COUNT, filler_count, 12 * len(order)))
    fillers = np.full(filler_count, selector.select_filler(order))
    batch = np.concatenate([order, np.flatnonzero(is_extreme), fillers])
    return batch, np.ones(len(batch), dtype=bool)


def _build_filled_batch(row_count: int, filler: int, retained_index: int) -> tuple[IntArray, BoolArray]:
    batch = np.full(row_count, filler)
    batch[retained_index] = retained_index
    return batch, batch == np.arange(row_count)


def _compute_deviations(actual: FloatArray, expected: FloatArray) -> FloatArray:
    """Return the absolute differences. A non-finite value differs infinitely from any value but itself."""
    with np.errstate(invalid="ignore"):
        deviations = np.abs(actual - expected)
    deviations[np.isnan(deviations)] = np.inf
    deviations[(actual == expected) | (np.isnan(actual) & np.isnan(expected))] = 0
    return deviations


def _measure_fluctuations(copy_values: FloatArray) -> FloatArray:
    """Return the largest step of each output over copies of one row, or 0 unless it varies as noise does.

    A lag, a rolling window or a cumulative sum also varies over the copies, but does not keep changing its direction.
    """
    step_sizes = np.zeros((len(copy_values), 1))
    for index, values in enumerate(copy_values):
        finite_values = values[np.isfinite(values)]
        steps = np.diff(finite_values)
        large_steps = steps[np.abs(steps) > _RELATIVE_TOLERANCE * np.abs(finite_values[1:])]
        if np.count_nonzero(np.diff(large_steps > 0)) > 2:
            step_sizes[index] = np.abs(large_steps).max()
    return step_sizes
