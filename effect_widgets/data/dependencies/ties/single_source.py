"""The test of whether one variable determines another: by a lookup, in steps, or by a smooth or monotone function."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from effect_widgets._typing import BoolArray, FloatArray
from effect_widgets.data.dependencies.column_values import MIN_EVIDENCE_BITS
from effect_widgets.data.dependencies.lookups import (
    MAX_LOOKUP_KEYS,
    encode_combinations,
    get_max_exception_count,
    has_lookup_evidence,
    is_identifier,
    is_lookup_table,
)
from effect_widgets.data.dependencies.rounding import MAX_SOURCE_ROUNDING, MAX_TREND_ROUNDING, Rounding
from effect_widgets.data.dependencies.ties.tie import (
    MIN_TIE_ROWS,
    VariableSample,
    is_within_cluster,
    measure_mean_steps,
)

_MAX_STEP_RATIO = 0.3
"""The screen passes a pair if rows with adjacent sources differ in the target by this fraction of chance."""
_MAX_CANDIDATES = 6
_MAX_SCREEN_CONFLICTS = 10
"""In the 300 rows of a screen, a tie is expected to fail in at most 1.5."""
_MIN_LATTICE_FILL = 0.5
_MIN_VALUES_PER_STEP = 3
_MIN_THRESHOLD_ROWS = 100
"""In fewer rows, a measurement that is only correlated with a class often separates it."""
_MAX_ERRATIC_LEVELS = 12
_MAX_LEVEL_STEP = 0.2
"""The mean change between adjacent steps, as a fraction of their levels. In random order it is a third."""
_MAX_REVERSAL_FRACTION = 0.05
_WINDOW_SIZES = (3, 7)
"""The numbers of adjacent points through which a polynomial is tested: a line, and a quintic."""
_MAX_SMOOTHNESS_POINTS = 256
_MIN_SMOOTH_FRACTION = 0.85
_APPROXIMATION_ERROR = 2e-4
_MAX_APPROXIMATION_ERROR = 0.02
"""The error of a local polynomial, as a fraction of the target's spread: typically, and where points are sparse."""
_MIN_MONOTONE_VALUES = 50


def list_candidate_pairs(sample: VariableSample, variable: int) -> list[tuple[int, int]]:
    """Return the most likely pairs (source, target) of indices into ``sample`` that include ``variable``."""
    present_order = sample.orders[variable, : sample.present_counts[variable]]
    reordered_ranks = sample.dense_ranks[variable].take(sample.orders)
    for source in np.flatnonzero(sample.present_counts < len(sample.row_indices)).tolist():
        reordered_ranks[source, sample.present_counts[source] :] = np.nan
    baseline_steps = sample.baseline_steps * sample.max_ranks
    with np.errstate(all="ignore"):
        as_source = measure_mean_steps(sample.dense_ranks.take(present_order, axis=1)) / baseline_steps
        as_target = measure_mean_steps(reordered_ranks) / baseline_steps[variable]
    candidates = []
    for other in np.flatnonzero((as_source < _MAX_STEP_RATIO) | (as_target < _MAX_STEP_RATIO)).tolist():
        if sample.variables[other].column_index != sample.variables[variable].column_index:
            candidates += [(as_source[other], variable, other), (as_target[other], other, variable)]
    pairs = [(source, target) for ratio, source, target in sorted(candidates) if ratio < _MAX_STEP_RATIO]
    return [pair for pair in pairs if not sample.variables[pair[1]].is_source_only][:_MAX_CANDIDATES]


def is_lookup_source(sample: VariableSample, source: int) -> bool:
    """Return whether a variable is a code, such as a category or a weekday, and not a measurement or an identifier."""
    variable = sample.variables[source]
    if not 1 < sample.rounding.distinct_counts[source] <= MAX_LOOKUP_KEYS:
        return False
    if variable.date_part:
        return True
    distinct_values = np.unique(sample.values[source, ~sample.is_missing[source]])
    lattice_size = np.ptp(distinct_values) / np.diff(distinct_values).min() + 1
    if not variable.is_nominal and len(distinct_values) < _MIN_LATTICE_FILL * lattice_size:
        return False
    return not is_identifier(variable.read_values(sample.columns))


def has_many_conflicts(pair: VariableSample) -> bool:
    """Return whether equal sources have different targets in too many of the screening rows of ``pair`` for a tie."""
    values = _select_complete_rows(pair.values)
    return values.shape[1] >= MIN_TIE_ROWS and _Curve(values, pair.rounding).conflict_count > _MAX_SCREEN_CONFLICTS


def is_determined_by_one(pair: VariableSample, is_row_number: Callable[[], bool]) -> bool:
    """Return whether the first variable of ``pair``, which has distinct rows, determines the second in all rows.

    ``is_row_number`` returns whether the source only numbers the rows, which takes the other columns to decide.
    """
    source, target = pair.variables
    values = _select_complete_rows(pair.values)
    x, y = values
    if len(x) < MIN_TIE_ROWS or np.ptp(y) == 0:
        return False
    is_lookup = pair.rounding.distinct_counts[0] <= MAX_LOOKUP_KEYS and is_lookup_table(values)
    if is_lookup and has_lookup_evidence(encode_combinations(x[None]), y) and is_lookup_source(pair, 0):
        return is_lookup_table(_read_all_rows(pair))
    if source.is_nominal:
        return False
    curve = _Curve(values, pair.rounding)
    if len(curve.x) < MIN_TIE_ROWS or not curve.is_single_valued:
        return False
    if curve.has_step_evidence() and curve.has_clean_steps() and not _is_era(pair, curve) and not is_row_number():
        return _Curve(_read_all_rows(pair), pair.rounding).has_clean_steps()
    if target.is_nominal:
        return False
    is_trend = pair.is_trend(0) or pair.is_trend(1)
    if curve.is_typically_smooth(is_trend) and curve.is_smooth_everywhere():
        return _Curve(_read_all_rows(pair), pair.rounding).is_smooth_everywhere()
    if is_trend or not curve.is_monotone() or is_row_number():
        return False
    return _Curve(_read_all_rows(pair), pair.rounding).is_monotone()


def _is_era(pair: VariableSample, curve: "_Curve") -> bool:
    """Return whether the source is a time series that crosses each step of ``curve`` about once.

    Its rows are then one observation of each step, and any period would look like a threshold.
    """
    if curve.is_lattice:
        return False
    source_ranks, target_ranks = _select_complete_rows(pair.ranks[:, np.argsort(pair.row_indices)])
    is_serial = measure_mean_steps(source_ranks) < _MAX_STEP_RATIO * pair.baseline_steps[0]
    return bool(is_serial and np.count_nonzero(np.diff(target_ranks)) <= 2 * np.count_nonzero(np.diff(curve.y)))


def _select_complete_rows(values: FloatArray) -> FloatArray:
    return values.compress(np.isfinite(values).all(axis=0), axis=1)


def _read_all_rows(pair: VariableSample) -> FloatArray:
    return _select_complete_rows(np.array([variable.read_values(pair.columns) for variable in pair.variables]))


def _sort_pairs(pair_values: FloatArray) -> FloatArray:
    """Sort the rows by the first variable, and then by the second. It is several times faster than ``np.lexsort``."""
    row_count = pair_values.shape[1]
    x_order, y_order = pair_values.argsort(axis=1)
    x = pair_values[0].take(x_order)
    y_ranks = np.empty(row_count, dtype=np.int64)
    y_ranks[y_order] = np.arange(row_count)
    offsets = np.zeros(row_count, dtype=np.int64)
    np.cumsum((x[1:] > x[:-1]) * row_count, out=offsets[1:])
    return np.array([x, pair_values[1].take(y_order).take(np.sort(offsets + y_ranks.take(x_order)) - offsets)])


class _Curve:
    """The median of ``y`` at each distinct value of ``x``, in order. ``pair_values`` holds both."""

    def __init__(self, pair_values: FloatArray, rounding: Rounding) -> None:
        x, y = _sort_pairs(pair_values)
        starts = np.flatnonzero(np.r_[True, x[1:] > x[:-1]])
        self._counts = np.diff(starts, append=len(x))
        self.x = x[starts]
        self.y = y[starts + self._counts // 2]
        self._spread = rounding.spreads[1]
        self.is_lattice = len(self.x) > 1 and np.ptp(self.x) <= len(self.x) * np.diff(self.x).min() / _MIN_LATTICE_FILL
        values = np.array([self.x, self.y])
        source_tolerances = rounding.compute_tolerances(values, MAX_SOURCE_ROUNDING)[0]
        target_tolerances = rounding.compute_tolerances(values)[1]
        self._trend_tolerances = np.minimum(target_tolerances, MAX_TREND_ROUNDING * self._spread)
        if rounding.is_integer[1]:  # A year is exact, although it is within half a unit of any smooth trend.
            self._trend_tolerances = rounding.compute_tolerances(values, 0)[1]
        self._tolerances = target_tolerances + self._estimate_slopes() * source_tolerances
        self._is_conflict = np.abs(y - self.y.repeat(self._counts)) > 2 * self._tolerances.repeat(self._counts)
        self.conflict_count = int(self._is_conflict.sum())
        self._max_exception_count = get_max_exception_count(len(x))

    def _estimate_slopes(self) -> FloatArray:
        """Return the absolute slope around each point, over enough points that noise does not inflate it."""
        indices = np.arange(len(self.x))
        half_width = len(indices) // 32 + 1
        lower = np.maximum(indices - half_width, 0)
        upper = np.minimum(indices + half_width, indices[-1])
        with np.errstate(all="ignore"):
            return np.nan_to_num(np.abs(self.y[upper] - self.y[lower]) / (self.x[upper] - self.x[lower]))

    @property
    def is_single_valued(self) -> bool:
        """Whether equal sources have equal targets, in all but a few rows."""
        return self.conflict_count <= self._max_exception_count

    def has_step_evidence(self) -> bool:
        """Return whether ``y`` changes at fewer points than chance allows, and at thresholds within dense data."""
        change_indices = np.flatnonzero(np.diff(self.y))
        if not 0 < len(change_indices) <= len(self.x) / _MIN_VALUES_PER_STEP:
            return False
        if not self.is_lattice and self._counts.sum() < _MIN_THRESHOLD_ROWS:
            return False
        # Many levels in no order are attributes of groups that are numbered in ranges, such as pupils by school.
        levels, level_ranks = np.unique(self.y[np.r_[0, change_indices + 1]], return_inverse=True)
        if len(levels) > _MAX_ERRATIC_LEVELS and np.abs(np.diff(level_ranks)).mean() > _MAX_LEVEL_STEP * len(levels):
            return False
        # Repeats of a measured value may be one subject in many rows, but those of an age are separate evidence.
        counts = self._counts if self.is_lattice else np.ones(len(self.x))
        codes = encode_combinations(self.y[None])
        probabilities = np.bincount(codes, counts)[codes] / counts.sum()
        repeat_counts = counts - np.isin(np.arange(len(codes)), np.r_[0, change_indices + 1])
        bits = -np.log2(probabilities) @ repeat_counts - np.log2(len(self.x))
        is_at_end = (change_indices == 0) | (change_indices == len(self.x) - 2)  # Such as "is it above 0".
        return bool(bits >= MIN_EVIDENCE_BITS and np.mean(is_at_end | is_within_cluster(self.x, change_indices)) > 0.5)

    def has_clean_steps(self) -> bool:
        """Return whether ``y`` rarely reverts just after a change, as it does at a noisy threshold."""
        starts = np.r_[0, np.flatnonzero(np.diff(self.y)) + 1]
        row_counts = np.add.reduceat(self._counts, starts)
        levels = self.y[starts]
        is_reversal = (row_counts[1:-1] <= 2) & (levels[:-2] == levels[2:])
        # Only at a step can the rounding of the source explain two targets for one value.
        conflict_counts = np.add.reduceat(self._is_conflict, np.cumsum(self._counts) - self._counts)
        is_sharp = np.count_nonzero(conflict_counts) < len(starts)
        return bool(self.is_single_valued and is_sharp and is_reversal.sum() <= _MAX_REVERSAL_FRACTION * len(starts))

    def is_typically_smooth(self, is_trend: bool) -> bool:
        """Return whether most points lie on a polynomial through their neighbors, to within rounding.

        A time series is smooth between adjacent rows, so the points are thinned, and a trend has stricter limits.
        """
        subset = np.linspace(0, len(self.x) - 1, min(len(self.x), _MAX_SMOOTHNESS_POINTS)).astype(int)
        if is_trend:
            tolerances = self._trend_tolerances[subset]
        else:
            tolerances = np.maximum(self._tolerances[subset], _APPROXIMATION_ERROR * self._spread)
        y = self.y[subset]
        for size in _WINDOW_SIZES:
            # Any single step across a gap in x is smooth within rounding, so a window needs two.
            is_varying = np.count_nonzero(sliding_window_view(np.diff(y), size - 1), axis=1) > 1
            is_smooth = _find_smooth_windows(self.x[subset], y, tolerances, size)[is_varying]
            bits_per_window = np.log2(self._spread / (2 * np.median(tolerances)))
            has_evidence = len(is_smooth) >= MIN_TIE_ROWS / 2 and len(is_smooth) * bits_per_window > MIN_EVIDENCE_BITS
            if has_evidence and is_smooth.mean() >= _MIN_SMOOTH_FRACTION:
                return True
        return False

    def is_smooth_everywhere(self) -> bool:
        """Return whether nearly every point is in some window that is roughly smooth. Kinks and jumps pass."""
        tolerances = self._tolerances + _MAX_APPROXIMATION_ERROR * np.maximum(self._spread, np.abs(np.gradient(self.y)))
        is_covered = np.zeros(len(self.x), dtype=bool)
        for size in _WINDOW_SIZES:
            is_covered |= np.convolve(_find_smooth_windows(self.x, self.y, tolerances, size), np.ones(size)) > 0
        return self.conflict_count + np.sum(~is_covered[1:-1]) <= self._max_exception_count

    def is_monotone(self) -> bool:
        """Return whether ``y`` never changes direction over many values, as a rank or a quantile transform does."""
        steps = np.diff(self.y)
        is_monotone = np.all(steps >= 0) or np.all(steps <= 0)
        return bool(is_monotone and self.is_single_valued and np.count_nonzero(steps) >= _MIN_MONOTONE_VALUES)


def _find_smooth_windows(x: FloatArray, y: FloatArray, tolerances: FloatArray, size: int) -> BoolArray:
    """Return whether the highest divided difference of each ``size`` adjacent points is zero within ``tolerances``."""
    differences = y
    bounds = tolerances
    with np.errstate(all="ignore"):
        for order in range(1, size):
            widths = (x[order:] - x[:-order]) / np.ptp(x)
            differences = np.diff(differences) / widths
            bounds = (bounds[1:] + bounds[:-1]) / widths
    return np.abs(differences) <= bounds
