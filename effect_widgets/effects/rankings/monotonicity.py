"""A check of whether each row's ICE curve, and their mean, is monotonic."""

from collections.abc import Hashable, Iterator, Mapping
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from effect_widgets import progress
from effect_widgets._typing import FloatArray
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.features.grids import resolve_grid
from effect_widgets.effects.context import MAX_CACHED_VALUES, EffectContext
from effect_widgets.effects.curves.ice import FeatureSweep, compute_pdp, iter_ice_blocks
from effect_widgets.effects.prediction_spread import compute_prediction_std
from effect_widgets.effects.rankings.importance import RELATIVE_ROUNDING_ERROR, compute_grid_weights
from effect_widgets.effects.rankings.monotonicity_grid import (
    MAX_DISTINCT_VALUES,
    MonotonicityGrid,
    add_split_thresholds,
    select_distinct_values,
)
from effect_widgets.validation import format_list, is_integer

VISIBLE_FRACTION_OF_PREDICTION_STD = 0.25
"""The default tolerance. A smaller change is about a twentieth of an axis that spans the predictions."""
_COLUMNS = [
    *("direction", "share", "largest_break", "row", "start", "stop"),
    *("pdp_break", "pdp_start", "pdp_stop", "tolerance"),
]
_RANGE_TOLERANCE = 1e-6
"""The fraction of a curve's range that is ignored. Single precision can turn a flat interval into a tiny violation."""
_MIN_VECTORIZED_ROWS = 256
"""The number of rows from which a loop over the points is faster than ``np.maximum.accumulate``."""


class _Violation(NamedTuple):
    """A change of one row's curve against the expected direction, between two values of the feature."""

    size: float | np.floating = 0.0
    row_index: int | None = None
    start: Hashable = None
    stop: Hashable = None


class _PdpViolation(NamedTuple):
    """A change of the PDP against the expected direction, between two encoded values."""

    size: float = 0.0
    start: float = np.nan
    stop: float = np.nan


class _Constraint(NamedTuple):
    """The direction that a curve should have, and the size up to which a violation is not counted."""

    sign: int
    tolerance: float


class _Scan(NamedTuple):
    """The result of checking some rows on one grid."""

    share: float
    has_effect: bool
    largest_violation: _Violation
    pdp_violation: _PdpViolation


class _FeatureCheck(NamedTuple):
    """The result for one feature, and what it leaves out."""

    name: Hashable
    record: tuple[object, ...]
    """The fields in ``_COLUMNS``."""
    omits_distinct_values: bool
    omits_thresholds: bool
    row_count: int
    """The number of rows that were checked at all the values."""


def check_monotonicity(
    context: EffectContext,
    expected: object,
    features: list[Feature],
    max_predictions: int | None,
    tolerance: float | None,
) -> pd.DataFrame:
    """Build the frame of ``Explainer.monotonicity`` for the ordered features in ``features`` or ``expected``."""
    expected_signs = _parse_expected_signs(context, expected)
    if max_predictions is not None and (not is_integer(max_predictions) or max_predictions < 1):
        raise ValueError(f"max_predictions must be an integer, 1 or more, or None; got {max_predictions!r}.")
    if tolerance is not None and (isinstance(tolerance, bool) or not isinstance(tolerance, Real) or not tolerance >= 0):
        raise ValueError(f"tolerance must be a number in the output's units, 0 or more, or None; got {tolerance!r}.")
    ordered_features = [feature for feature in dict.fromkeys([*features, *expected_signs]) if is_ordered(feature)]
    checks = progress.map_with_progress(
        lambda feature: _check_feature(
            context, feature, expected_signs.get(feature), max_predictions or np.inf, tolerance
        ),
        ordered_features,
    )
    index = pd.Index([feature.name for feature in ordered_features], name="feature", tupleize_cols=False)
    frame = pd.DataFrame([check.record for check in checks], index, _COLUMNS, dtype=object)
    frame = frame.astype(
        {"share": float, "largest_break": float, "row": "Int64", "pdp_break": float, "tolerance": float}
    )
    frame.attrs["note"] = _describe_omissions(checks, len(context.row_indices))
    return frame.sort_values("largest_break", ascending=False, kind="stable")


def is_ordered(feature: Feature) -> bool:
    """Return whether ``feature`` is not constant, and is ordered or boolean."""
    encoding = feature.encoding
    return encoding.min_value < encoding.max_value and (encoding.is_ordered or encoding.categories == (False, True))


def _parse_expected_signs(context: EffectContext, expected: object) -> dict[Feature, int]:
    """Parse the argument ``expected`` into 1 for each increasing feature and -1 for each decreasing one."""
    if expected is None:
        return {}
    if not isinstance(expected, Mapping):
        raise ValueError(f"expected must be a dict such as {{'age': 'increasing'}}; got {expected!r}.")
    signs = {}
    for name, direction in expected.items():
        feature = context.table.get_feature(name)
        if not isinstance(direction, Hashable) or direction not in ("increasing", "decreasing", 1, -1):
            raise ValueError(f"expected[{name!r}] must be 'increasing' or 'decreasing', or 1 or -1; got {direction!r}.")
        if not is_ordered(feature):
            raise ValueError(f"{name!r} has no order. Make it an ordered categorical, or remove it from expected.")
        signs[feature] = 1 if direction in ("increasing", 1) else -1
    return signs


def _infer_trend_sign(context: EffectContext, sweep: FeatureSweep) -> int:
    """Return the sign of the PDP's covariance with the feature's rank, or if that is 0, of the PDP's total change."""
    grid_weights = compute_grid_weights(context, sweep.feature, sweep.grid)
    values = compute_pdp(context, sweep).values
    centered_ranks = np.cumsum(grid_weights) - grid_weights / 2 - 0.5
    trend = (grid_weights * centered_ranks) @ (values - values[0])
    if trend == 0:
        trend = values[-1] - values[0]
    return -1 if trend < 0 else 1


def compute_drawdowns(curves: FloatArray) -> FloatArray:
    """Return the distance of each point below the running maximum along the first axis of ``curves``."""
    return np.maximum.accumulate(curves, axis=0) - curves


def _compute_max_drawdowns(curves: FloatArray) -> FloatArray:
    """Return the largest drawdown of each of ``curves``, of shape (points, rows)."""
    if curves.shape[1] < _MIN_VECTORIZED_ROWS:
        return compute_drawdowns(curves).max(axis=0)
    peaks = curves[0].copy()
    drawdowns = np.zeros_like(peaks)
    for predictions in curves[1:]:
        np.maximum(peaks, predictions, out=peaks)
        np.maximum(drawdowns, peaks - predictions, out=drawdowns)
    return drawdowns


def find_largest_drawdown(curve: FloatArray) -> tuple[int, int]:
    """Return the indices at which the largest drawdown of ``curve`` starts and stops."""
    stop_index = int(compute_drawdowns(curve).argmax())
    start_index = stop_index - int(curve[stop_index::-1].argmax())
    return start_index, stop_index


def _find_pdp_violation(pdp_values: FloatArray, grid: MonotonicityGrid, sign: int) -> _PdpViolation:
    """Return the largest change of ``pdp_values`` against ``sign``, unless it is a rounding error."""
    start_index, stop_index = find_largest_drawdown(sign * pdp_values)
    size = float(sign * (pdp_values[start_index] - pdp_values[stop_index]))
    if size <= _RANGE_TOLERANCE * np.ptp(pdp_values) + RELATIVE_ROUNDING_ERROR * np.abs(pdp_values).max():
        return _PdpViolation()
    return _PdpViolation(size, grid.last_values[start_index], grid.values[stop_index])


def _measure_on_all_rows(
    context: EffectContext, feature: Feature, violation: _PdpViolation, sign: int
) -> _PdpViolation:
    """Return ``violation``, which was located on a sample, with its size on the rows of ``context``."""
    if not violation.size:
        return violation
    values = np.array([violation.start, violation.stop])
    pdp_values = compute_pdp(context, FeatureSweep(feature, values)).values
    return _find_pdp_violation(pdp_values, MonotonicityGrid(values, values), sign)


def _iter_curve_blocks(
    context: EffectContext, feature: Feature, grid: FloatArray
) -> Iterator[tuple[slice, FloatArray]]:
    """Yield slices of the rows with their curves. Only the default grid is cached, since other methods use it too."""
    if np.array_equal(grid, resolve_grid(feature, None)):
        for row_slice, block in iter_ice_blocks(context, FeatureSweep(feature, grid)):
            yield row_slice, block[: len(grid)]
        return
    points = [(feature, grid)]
    row_count = len(context.row_indices)
    block_size = max(MAX_CACHED_VALUES // (len(grid) * context.predictor.output_count), 1)
    for start in range(0, row_count, block_size):
        row_slice = slice(start, start + block_size)
        block_context = context.with_rows(context.row_indices[row_slice])
        with progress.track_subtask(start / row_count, len(block_context.row_indices) / row_count):
            block = block_context.predict_points(points, should_cache=False)
        block_context.validate_finite(block, points)
        yield row_slice, block


def _scan_curves(context: EffectContext, feature: Feature, grid: MonotonicityGrid, constraint: _Constraint) -> _Scan:
    """Find the rows of ``context`` whose curve on ``grid`` violates ``constraint``."""
    sign = constraint.sign
    weights = context.weights.values
    violating_weight = 0.0
    curve_sum = np.zeros(len(grid.values))
    has_effect = False
    largest_violation = _Violation()
    for row_slice, curves in _iter_curve_blocks(context, feature, grid.values):
        max_values = curves.max(axis=0)
        min_values = curves.min(axis=0)
        ranges = max_values - min_values
        rounding_errors = RELATIVE_ROUNDING_ERROR * np.maximum(max_values, -min_values)
        drawdowns = _compute_max_drawdowns(curves[::sign])  # A rise is a drawdown of the reversed curve.
        drawdowns *= (drawdowns > _RANGE_TOLERANCE * ranges + rounding_errors) & (weights[row_slice] > 0)
        violating_weight += float(weights[row_slice] @ (drawdowns > constraint.tolerance))
        curve_sum += curves @ weights[row_slice]
        has_effect |= bool(np.any(ranges > rounding_errors))
        if drawdowns.max() > largest_violation.size:
            curve_index = drawdowns.argmax()
            start_index, stop_index = find_largest_drawdown(sign * curves[:, curve_index])
            largest_violation = _Violation(
                size=drawdowns.max(),
                row_index=context.row_indices[row_slice][curve_index],
                start=feature.encoding.decode_value(grid.last_values[start_index]),
                stop=feature.encoding.decode_value(grid.values[stop_index]),
            )
    weight_sum = float(weights.sum()) or 1.0
    pdp_violation = _find_pdp_violation(curve_sum / weight_sum, grid, sign)
    return _Scan(violating_weight / weight_sum, has_effect, largest_violation, pdp_violation)


def _plan_scans(
    context: EffectContext, feature: Feature, max_predictions: float
) -> list[tuple[EffectContext, MonotonicityGrid]]:
    """Return the rows and grid of each scan: all rows on the finest grid that fits, then a sample on the full one."""
    row_count = len(context.row_indices)
    distinct_grid = select_distinct_values(feature)
    full_grid = add_split_thresholds(context, feature, distinct_grid)
    default_values = resolve_grid(feature, None)
    max_point_count = max(max_predictions / row_count, len(default_values))
    if len(full_grid.values) <= max_point_count:
        return [(context, full_grid)]
    coarse_grid = distinct_grid
    if len(distinct_grid.values) > max_point_count:
        coarse_grid = MonotonicityGrid(default_values, default_values)
    sample_size = max(int(max_predictions // len(full_grid.values)), 1)
    return [(context, coarse_grid), (context.with_rows(context.sample_row_indices(sample_size)), full_grid)]


def _resolve_tolerance(context: EffectContext, tolerance: float | None, expected_sign: int | None) -> float:
    """Return ``tolerance`` or its default, which is 0 for a direction that the user requires."""
    if tolerance is not None:
        return float(tolerance)
    if expected_sign is not None:
        return 0.0
    return VISIBLE_FRACTION_OF_PREDICTION_STD * compute_prediction_std(context)


def _check_feature(
    context: EffectContext, feature: Feature, expected_sign: int | None, max_predictions: float, tolerance: float | None
) -> _FeatureCheck:
    sign = expected_sign or _infer_trend_sign(context, FeatureSweep(feature, resolve_grid(feature, None)))
    plan = _plan_scans(context, feature, max_predictions)
    constraint = _Constraint(sign, _resolve_tolerance(context, tolerance, expected_sign))
    scans = [_scan_curves(rows_context, feature, grid, constraint) for rows_context, grid in plan]
    direction = "increasing" if sign > 0 else "decreasing"
    if expected_sign is None and not any(scan.has_effect for scan in scans):
        direction = "flat"
    largest_violation = max((scan.largest_violation for scan in scans), key=lambda violation: violation.size)
    sampled_violations = [_measure_on_all_rows(context, feature, scan.pdp_violation, sign) for scan in scans[1:]]
    pdp_violation = max([scans[0].pdp_violation, *sampled_violations], key=lambda violation: violation.size)
    pdp_fields = (pdp_violation.size, *map(feature.encoding.decode_value, pdp_violation[1:]))
    finest_context, finest_grid = plan[-1]
    return _FeatureCheck(
        name=feature.name,
        record=(direction, max(scan.share for scan in scans), *largest_violation, *pdp_fields, constraint.tolerance),
        omits_distinct_values=finest_grid.omits_distinct_values,
        omits_thresholds=finest_grid.omits_thresholds,
        row_count=len(finest_context.row_indices),
    )


def _describe_omissions(checks: list[_FeatureCheck], row_count: int) -> str:
    """Return a sentence for each way in which ``checks`` are incomplete, or "" if none is."""
    sentences = []
    if names := [check.name for check in checks if check.omits_distinct_values]:
        sentences.append(f"Only {MAX_DISTINCT_VALUES:,} of the distinct values were checked for {format_list(names)}.")
    if names := [check.name for check in checks if check.omits_thresholds]:
        sentences.append(
            f"Not all of the trees' split thresholds could be located for {format_list(names)}, "
            "so a break between the checked values may be missed."
        )
    if sampled_checks := [check for check in checks if check.row_count < row_count]:
        sample_sizes = [check.row_count for check in sampled_checks]
        size_text = " to ".join(f"{size:,}" for size in sorted({min(sample_sizes), max(sample_sizes)}))
        sentences.append(
            f"For {format_list([check.name for check in sampled_checks])}, {size_text} of the {row_count:,} rows were "
            "checked at all the values and the others on a coarser grid, so the share of rows is an estimate."
        )
    return " ".join(sentences)
