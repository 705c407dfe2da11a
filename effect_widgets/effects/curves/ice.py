"""Ceteris Paribus curves, ICE and the PDP: predictions along a grid for one row, for every row, and averaged."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from effect_widgets._typing import FloatArray
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.tables.custom_row import CustomRow
from effect_widgets.effects.context import EffectContext, FeaturePoints
from effect_widgets.effects.curves import ratios
from effect_widgets.effects.curves.slopes import compute_gradient
from effect_widgets.effects.intervals.delta_method import DeltaMethod, create_estimability_note
from effect_widgets.effects.statistics import RunningMean, RunningRatio, build_band_fields, build_ratio_band_fields
from effect_widgets.models.outcomes.values import compute_row_outcome
from effect_widgets.notes import Note, NoteKind
from effect_widgets.prediction.engines.protocol import Query
from effect_widgets.results import Curve, Curves, Profile

type _AnchorGetter = Callable[[slice, FloatArray], FloatArray]
"""A function from a row slice and its block of curves to the predictions of those rows at the anchor."""


class FeatureSweep(NamedTuple):
    """A feature and its encoded grid. The curves are optionally centered at ``anchor`` or converted to slopes."""

    feature: Feature
    grid: FloatArray
    anchor: float | None = None
    slopes: bool = False
    ratio: bool = False
    """Whether the curves are divided by their value at ``anchor``, instead of centered."""


def append_missing_point(feature: Feature, grid: FloatArray) -> FloatArray:
    """Return ``grid``, followed by NaN for the "missing" point if ``feature`` has missing values."""
    if feature.has_missing:
        return np.append(grid, np.nan)
    return grid


def build_points_with_missing(feature: Feature, grid: FloatArray) -> FeaturePoints:
    return [(feature, append_missing_point(feature, grid))]


def create_non_finite_note(feature: Feature, missing_predictions: FloatArray | float | None) -> Note | None:
    """Create a note if any of the predictions with ``feature`` missing is not finite."""
    if missing_predictions is None or np.isfinite(missing_predictions).all():
        return None
    return Note.create(NoteKind.NON_FINITE_WHEN_MISSING, feature=str(feature.name))


def _create_anchor_getter(context: EffectContext, feature: Feature, grid: FloatArray, anchor: float) -> _AnchorGetter:
    """Create a getter that indexes the block if ``anchor`` is on ``grid``. Otherwise, predict at ``anchor`` now."""
    if anchor in grid:
        anchor_index = int(np.argmax(grid == anchor))
        return lambda row_slice, block: block[anchor_index]
    points = [(feature, np.array([anchor]))]
    predictions = context.predict_points(points)
    context.validate_finite(predictions, points)
    return lambda row_slice, block: predictions[0, row_slice]


def compute_ice(context: EffectContext, sweep: FeatureSweep) -> Curves:
    feature, grid, anchor, *_ = sweep
    points = build_points_with_missing(feature, grid)
    predictions = context.predict_points(points)
    context.validate_finite(predictions[: len(grid)], points)
    non_finite_note = create_non_finite_note(feature, predictions[len(grid) :])
    anchor_offsets = None
    if anchor is not None:
        get_anchor_predictions = _create_anchor_getter(context, feature, grid, anchor)
        anchor_offsets = get_anchor_predictions(slice(None), predictions)
        if sweep.ratio:
            predictions = ratios.divide_predictions(context, predictions, anchor_offsets)
            anchor_offsets = None
    missing = None
    if feature.has_missing:
        missing = predictions[-1] - (0 if anchor_offsets is None else anchor_offsets)
    zero_anchor_note = ratios.create_zero_anchor_note(np.isnan(predictions[0]).sum())
    return Curves(
        method="ice",
        **context.build_result_fields(feature, non_finite_note, zero_anchor_note),
        positions=grid,
        encoded_anchor=anchor,
        uncentered_values=predictions[: len(grid)].T,
        anchor_offsets=anchor_offsets,
        ratio=sweep.ratio,
        missing=missing,
    )


def iter_ice_blocks(
    context: EffectContext, sweep: FeatureSweep, validate: bool = True
) -> Iterator[tuple[slice, FloatArray]]:
    """Yield slices of the rows, each with its ICE curves as a block of shape (points, rows).

    If the feature has missing values, the last point is "missing", except for slopes. For ratios, the curves are not
    divided, and end with the prediction at the anchor. With ``validate``, a non-finite prediction on the grid raises
    ValueError.
    """
    feature, grid, anchor, slopes, ratio = sweep
    points = build_points_with_missing(feature, grid)
    get_anchor_predictions = None
    if anchor is not None:
        get_anchor_predictions = _create_anchor_getter(context, feature, grid, anchor)
    for row_slice, block in context.iter_prediction_blocks(points):
        if validate:
            context.validate_finite(block[: len(grid)], points, context.row_indices[row_slice])
        if slopes:
            yield row_slice, compute_gradient(block[: len(grid)], feature.encoding, grid, axis=0)
        elif get_anchor_predictions is None:
            yield row_slice, block
        elif ratio:
            yield row_slice, np.vstack([block, get_anchor_predictions(row_slice, block)])
        else:
            yield row_slice, block - get_anchor_predictions(row_slice, block)


def create_running_mean(sweep: FeatureSweep) -> RunningMean | RunningRatio:
    """Create the accumulator for the blocks that ``iter_ice_blocks`` yields for ``sweep``."""
    return RunningRatio() if sweep.ratio else RunningMean()


def compute_pdp(context: EffectContext, sweep: FeatureSweep) -> Curve:
    running_mean = create_running_mean(sweep)
    weights = context.weights
    with np.errstate(invalid="ignore"):  # The "missing" point may be non-finite, which a note reports.
        for row_slice, block in iter_ice_blocks(context, sweep, validate=False):
            running_mean.add_block(block, weights[row_slice])
        if not np.isfinite(running_mean.mean[: len(sweep.grid)]).all():
            # Validation costs a pass over the blocks, so it runs only to find the row for the error message.
            list(iter_ice_blocks(context, sweep))
        if sweep.ratio:
            ratios.validate_ratio_terms(context, running_mean.mean[:-1], running_mean.mean[-1])
        return build_pdp_curve(context, sweep, running_mean)


def build_pdp_curve(context: EffectContext, sweep: FeatureSweep, running_mean: RunningMean | RunningRatio) -> Curve:
    """Build the PDP from the ``running_mean`` of the blocks that ``iter_ice_blocks`` yields for ``sweep``.

    The ratios of a group whose mean at the anchor is 0 are NaN, so that the other groups can still be drawn.
    """
    feature, grid, anchor, slopes, ratio = sweep
    means = running_mean.mean
    curve_values = means
    if ratio:
        curve_values = ratios.divide_predictions(context, means[:-1], means[-1])
    if context.delta_method is None:
        half_width = running_mean.half_width[: len(grid)]
    else:
        half_width = context.delta_method.compute_half_width(
            _compute_pdp_gradients(context, context.delta_method, sweep, means)
        )
    build_fields = build_ratio_band_fields if ratio else build_band_fields
    missing = float(curve_values[-1]) if len(curve_values) > len(grid) else None
    notes = (
        create_non_finite_note(feature, means[len(grid) : len(curve_values)]),
        create_estimability_note(context, half_width[np.isfinite(curve_values[: len(grid)])]),
        ratios.create_zero_anchor_note(np.isnan(curve_values[0]) * len(context.row_indices)),
    )
    return Curve(
        method="pdp",
        **context.build_result_fields(feature, *notes),
        **build_fields(curve_values[: len(grid)], half_width),
        band_note=context.band_note,
        positions=grid,
        missing=missing,
        encoded_anchor=anchor,
        slope=slopes,
        ratio=ratio,
    )


def _compute_pdp_gradients(
    context: EffectContext, delta_method: DeltaMethod, sweep: FeatureSweep, means: FloatArray
) -> FloatArray:
    """Compute the gradient of the PDP, of shape (grid, parameters). For ratios, ``means`` are those of the blocks."""
    feature, grid, anchor, slopes, ratio = sweep

    def compute_mean_gradients(encoded_values: FloatArray) -> FloatArray:
        return delta_method.sum_gradients(context, [(feature, encoded_values)])[:, 0] / context.weights.values.sum()

    gradients = compute_mean_gradients(grid)
    if slopes:
        return compute_gradient(gradients, feature.encoding, grid, axis=0)
    if anchor is None:
        return gradients
    if anchor in grid:
        anchor_gradient = gradients[np.argmax(grid == anchor)]
    else:
        anchor_gradient = compute_mean_gradients(np.array([anchor]))[0]
    if not ratio:
        return gradients - anchor_gradient
    return (gradients - np.outer(means[: len(grid)] / means[-1], anchor_gradient)) / means[-1]


def compute_ceteris_paribus(context: EffectContext, sweep: FeatureSweep, row: int | CustomRow) -> Profile:
    """Compute the Ceteris Paribus curve of ``row``, which is a row index or a row that is not in the table."""
    if isinstance(row, CustomRow):
        return _compute_custom_row_profile(context, sweep, row)
    return _compute_table_row_profile(context, sweep, row)


def _relate_to_anchor(
    context: EffectContext, sweep: FeatureSweep, predictions: FloatArray, anchor_prediction: float
) -> FloatArray:
    """Subtract ``anchor_prediction`` from one row's ``predictions``, or divide by it, as ``sweep`` specifies."""
    if sweep.ratio:
        return ratios.divide_predictions(context, predictions, anchor_prediction)
    return predictions - anchor_prediction


def _compute_table_row_profile(context: EffectContext, sweep: FeatureSweep, row_index: int) -> Profile:
    feature, grid, anchor, *_ = sweep
    row_context = context.with_rows(np.array([row_index]))
    curves = compute_ice(row_context, FeatureSweep(feature, grid))
    row_value = float(feature.encoded_values[row_index])
    grid_predictions = curves.uncentered_values[0]
    # Taking the prediction from the curve, where possible, keeps the row's marker exactly on the line.
    matching_indices = np.flatnonzero(grid == row_value)
    if len(matching_indices):
        prediction = grid_predictions[matching_indices[0]]
    else:
        prediction = row_context.predict_rows()[0]
    values = np.r_[grid_predictions, [] if curves.missing is None else curves.missing, prediction]
    if anchor is not None:
        get_anchor_predictions = _create_anchor_getter(row_context, feature, grid, anchor)
        anchor_prediction = get_anchor_predictions(slice(None), grid_predictions[:, None])[0]
        values = _relate_to_anchor(context, sweep, values, anchor_prediction)
    notes = (create_non_finite_note(feature, curves.missing), ratios.create_zero_anchor_note(np.isnan(values[0])))
    return Profile(
        method="cp",
        **row_context.build_result_fields(feature, *notes),
        positions=grid,
        encoded_anchor=anchor,
        ratio=sweep.ratio,
        values=values[: len(grid)],
        predicted=float(prediction),
        short_row_name=context.table.row_labels.format_display_name(row_index),
        observed=compute_row_outcome(context.table, context.predictor.model, context.output, row_index),
        encoded_own_value=row_value,
        prediction=float(values[-1]),
        missing=None if curves.missing is None else float(values[len(grid)]),
    )


def _compute_custom_row_profile(context: EffectContext, sweep: FeatureSweep, row: CustomRow) -> Profile:
    feature, grid, anchor, *_ = sweep
    row_value = row.get_encoded_value(feature)
    # One query covers the grid, any "missing" point, the row's value (index -2) and the anchor (index -1).
    anchor_point = row_value if anchor is None else anchor
    points = np.concatenate([append_missing_point(feature, grid), [row_value, anchor_point]])
    predictions = context.predict_edited_row(Query(row.build_grid_edits(feature, points)))
    empty_context = context.with_rows(np.empty(0, dtype=int))
    is_present = ~np.isnan(points)
    empty_context.validate_finite(predictions[is_present], [(feature, points[is_present])])
    values = predictions[:, 0]
    if anchor is not None:
        values = _relate_to_anchor(context, sweep, values, values[-1])
    if feature.has_missing:
        missing = float(values[len(grid)])
    else:
        missing = None
    notes = (
        create_non_finite_note(feature, predictions[len(grid) : -2]),
        ratios.create_zero_anchor_note(np.isnan(values[0])),
    )
    fields = empty_context.build_result_fields(feature, *notes)
    fields["row_name"] = row.display_name
    return Profile(
        method="cp",
        **fields,
        positions=grid,
        encoded_anchor=anchor,
        ratio=sweep.ratio,
        values=values[: len(grid)],
        encoded_own_value=row_value,
        prediction=float(values[-2]),
        predicted=float(predictions[-2, 0]),
        short_row_name=row.short_name,
        missing=missing,
    )
