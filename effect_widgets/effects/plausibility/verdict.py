"""Whether the implausible rows that a PDP evaluates change its shape materially."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from effect_widgets._typing import FloatArray
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.features.grids import BinOptions, build_spaced_grid
from effect_widgets.data.tables.table import Table
from effect_widgets.effects.context import EffectContext
from effect_widgets.effects.curves.ale import compute_ale
from effect_widgets.effects.curves.ice import FeatureSweep, compute_ice, compute_pdp
from effect_widgets.effects.curves.plot_bins import choose_plot_bins
from effect_widgets.effects.plausibility.plausibility_model import PlausibilityModel, compute_plausibility
from effect_widgets.effects.statistics import RunningMean
from effect_widgets.notes import Note, NoteKind
from effect_widgets.results import Departure, Verdict
from effect_widgets.results.plausibility import format_departure, read_curve_change

MAX_VERDICT_ROWS = 5_000
# A departure is material if it exceeds all three of these fractions.
_MIN_FRACTION_OF_EFFECT_RANGE = 0.25
_MIN_FRACTION_OF_PREDICTION_STD = 0.2
_MIN_FRACTION_OF_MAX_PREDICTION = 1e-9
_MAX_COMPARISON_POINTS = 19
_NEGLIGIBLE_FRACTION_OF_EFFECT_RANGE = 1e-4
_MIN_PLAUSIBLE_ROWS = 10
_MULTIPLE_COMPARISON_FACTOR = 1.4
"""The factor that widens a 95% interval, because the departure is the largest of many."""


class _Comparison(NamedTuple):
    """The PDP compared with an estimate from plausible rows."""

    departure: Departure
    effect_range: float
    """The larger of the ranges of the two curves."""
    difference: float
    """The size of the departure that is tested."""
    compute_half_width: Callable[[], float]
    """The function for the half-width of the 95% interval of ``difference``, which only a material one needs."""
    is_reference_plausible: bool = True
    """If it is False, the estimate has too few plausible rows for agreement with it to prove anything."""

    def is_within_noise(self) -> bool:
        return self.difference <= _MULTIPLE_COMPARISON_FACTOR * self.compute_half_width()


def compute_verdict(context: EffectContext, model: PlausibilityModel) -> Verdict:
    """Classify the PDP of ``model.feature`` as sound, tied, harmless, unclear or misleading."""
    feature = model.feature
    context = context.with_rows(context.sample_row_indices(MAX_VERDICT_ROWS))
    warning = model.format_warning(context.segment)
    implausible_fraction = model.compute_implausible_fraction(context.segment)
    verdict = Verdict(feature.name, "sound", "", implausible_fraction, len(context.row_indices))
    if dependency_note := find_dependency_note(context.table, feature):  # ALE breaks a tie as much as the PDP does.
        return replace(verdict, status="tied", message=dependency_note.format_text(), dependency_note=dependency_note)
    if not len(feature.compute_value_weights(context.row_indices)[0]):
        return replace(verdict, status="unclear", message=f"{feature.name} has no values in these rows to check.")
    if warning is None:
        message = f"About {implausible_fraction:.0%} of the rows that the PDP asks about are unlike the data."
        verdict = replace(verdict, message=message)
    else:
        verdict = _judge_departure(context, model, verdict, warning)
    if verdict.status in ("sound", "harmless") and (doubt := _format_doubt(model)):
        return replace(verdict, status="unclear", message=" ".join(filter(None, [warning, doubt])))
    return verdict


def may_mislead(context: EffectContext, feature: Feature) -> bool:
    """Return False only if the verdict of ``feature`` cannot be "misleading". It needs no plausibility model."""
    context = context.with_rows(context.sample_row_indices(MAX_VERDICT_ROWS))
    if not len(feature.compute_value_weights(context.row_indices)[0]):
        return False
    predictions = context.predict_rows()
    if _is_binary(feature):
        # The mean over the plausible rows is within the range of all rows' changes.
        changes = _compute_binary_changes(context, feature)
        deviations = np.abs(changes - np.average(changes, weights=context.weights.values))
        return bool(np.any(deviations > _compute_materiality_threshold(context, predictions, 0.0)))
    comparison = _compare_with_ale(context, feature)
    threshold = _compute_materiality_threshold(context, predictions, comparison.effect_range)
    return bool(comparison.difference > threshold and not comparison.is_within_noise())


def _format_doubt(model: PlausibilityModel) -> str | None:
    """Return why other features may determine the feature although no tie was found, or None."""
    name = model.feature.name
    if not model.correlated_features:
        return None
    if not model.has_enough_rows:
        return f"There are too few rows to tell whether other features determine {name}."
    if not model.is_nearly_determined:
        return None
    return (
        f"Other features predict {name} almost exactly, so ALE's rows are unlike the data too, and cannot confirm the "
        "PDP. The search for an exact tie found none, but beyond three columns it tries only sums and products. "
        "If one column is computed from others, give its function in derived=."
    )


def find_dependency_note(table: Table, feature: Feature) -> Note | None:
    """Return the note on a dependency that a sweep of ``feature`` breaks, after the thorough search."""
    for note in feature.notes:
        if note.kind is NoteKind.DEPENDENT_COLUMN_VARIED and table.ties.has_used_relative(feature.column_index):
            return note
    return table.ties.find_note(feature.edited_column_indices, is_thorough=True)


def _judge_departure(context: EffectContext, model: PlausibilityModel, verdict: Verdict, warning: str) -> Verdict:
    """Complete ``verdict`` by comparing the PDP with an estimate from plausible rows."""
    feature = model.feature
    if _is_binary(feature):
        comparison = _compare_with_plausible_rows(context, model)
    else:
        comparison = _compare_with_ale(context, feature)
    predictions = context.predict_rows()
    rounding_error = _MIN_FRACTION_OF_MAX_PREDICTION * np.nanmax(np.abs(predictions))
    departure = comparison.departure
    if max(abs(departure.pdp), abs(departure.realistic)) <= rounding_error:
        departure = replace(departure, pdp=0.0, realistic=0.0)
    verdict = replace(verdict, departure=departure)
    difference = comparison.difference
    threshold = _compute_materiality_threshold(context, predictions, comparison.effect_range)
    is_material = difference > max(threshold, rounding_error)
    description = format_departure(departure, feature.encoding, is_material)
    if not is_material:
        if not comparison.is_reference_plausible:
            message = f"{warning} Too few rows are realistic with both values to tell whether that matters."
            return replace(verdict, status="unclear", message=message)
        return replace(verdict, status="harmless", message=f"{warning} {description}".rstrip())
    if comparison.is_within_noise():
        return replace(verdict, status="unclear", message=f"{warning} {description} There are too few rows to tell.")
    return replace(verdict, status="misleading", message=f"{warning} That matters here. {description}")


def _compute_materiality_threshold(context: EffectContext, predictions: FloatArray, effect_range: float) -> float:
    weights = context.weights.values * np.isfinite(predictions)
    prediction_std = 0.0
    if weights.any():
        prediction_std = float(np.sqrt(np.cov(np.nan_to_num(predictions), aweights=weights, ddof=0)))
    return max(_MIN_FRACTION_OF_EFFECT_RANGE * effect_range, _MIN_FRACTION_OF_PREDICTION_STD * prediction_std)


def _compare_with_ale(context: EffectContext, feature: Feature) -> _Comparison:
    """Compare the PDP with ALE over the interval in which their changes differ most, or else are largest.

    The PDP is evaluated on the edges of ALE, where the two are equal for an additive model. The departure quotes the
    ALE that the widget draws. Its narrow bins are noisy, so the test uses wider ones, and needs both to differ.
    """
    plot_options = choose_plot_bins(feature, len(context.row_indices))
    plotted_ale = compute_ale(context, feature, plot_options, None)
    test_options = _widen_bins(feature, plot_options, plotted_ale.positions)
    ale = plotted_ale if test_options is plot_options else compute_ale(context, feature, test_options, None)
    grid = ale.positions
    pdp_values = compute_pdp(context, FeatureSweep(feature, grid)).values
    effect_range = float(np.ptp([pdp_values, ale.values], axis=1).max())
    scores: np.ndarray = pdp_values - ale.values
    if np.ptp(scores) <= _NEGLIGIBLE_FRACTION_OF_EFFECT_RANGE * effect_range:
        scores = pdp_values
    start, stop = sorted([int(scores.argmin()), int(scores.argmax())], key=grid.__getitem__)

    def compute_half_width() -> float:
        anchored_ale = compute_ale(context, feature, test_options, float(grid[start]))
        return float(anchored_ale.upper[stop] - anchored_ale.values[stop])

    start_value, stop_value = map(feature.encoding.decode_value, grid[[start, stop]])
    pdp_change = float(pdp_values[stop] - pdp_values[start])
    ale_change = float(ale.values[stop] - ale.values[start])
    plotted_change = read_curve_change(plotted_ale, grid[start], grid[stop])
    return _Comparison(
        Departure(start_value, stop_value, pdp_change, plotted_change, by_ale=True),
        effect_range,
        difference=min(abs(pdp_change - plotted_change), abs(pdp_change - ale_change)),
        compute_half_width=compute_half_width,
    )


def _widen_bins(feature: Feature, options: BinOptions, encoded_edges: FloatArray) -> BinOptions:
    """Return options for at most ``_MAX_COMPARISON_POINTS`` of ``encoded_edges``, or ``options`` if there are few."""
    if feature.encoding.is_categorical or len(encoded_edges) <= _MAX_COMPARISON_POINTS:
        return options
    edge_indices = np.linspace(0, len(encoded_edges) - 1, _MAX_COMPARISON_POINTS).round().astype(int)
    return BinOptions(feature.encoding.decode_values(encoded_edges[edge_indices]))


def _is_binary(feature: Feature) -> bool:
    return len(build_spaced_grid(feature, 3)) <= 2


def _compute_binary_changes(context: EffectContext, feature: Feature) -> FloatArray:
    """Return the change of each row's prediction from the first value of ``feature`` to the second."""
    grid = build_spaced_grid(feature, 3)
    return compute_ice(context, FeatureSweep(feature, grid, float(grid[0]))).values[:, -1]


def _is_separated(model: PlausibilityModel) -> bool:
    """Return whether the two values of the feature have disjoint ranges of a correlated feature, in all rows.

    No row is then plausible with both, although the forest's leaves mix the rows that are nearest in rank.
    """
    is_first = model.feature.encoded_values == model.feature.first_encoded_value
    is_second = np.isfinite(model.feature.encoded_values) & ~is_first
    for correlated in model.top_correlated_features:
        values = correlated.feature.encoded_values
        first = values[is_first & np.isfinite(values)]
        second = values[is_second & np.isfinite(values)]
        if len(first) and len(second) and (first.max() < second.min() or second.max() < first.min()):
            return True
    return False


def _compare_with_plausible_rows(context: EffectContext, model: PlausibilityModel) -> _Comparison:
    """Compare the PDP of a binary feature with the mean over the rows for which both values are plausible.

    ALE is no reference here, because with two values it evaluates the same rows as the PDP.
    """
    feature = model.feature
    weights = context.weights
    grid = build_spaced_grid(feature, 3)
    changes = _compute_binary_changes(context, feature)
    is_plausible = compute_plausibility(context, model, grid).values.all(axis=1) & (weights.values > 0)
    is_reference_plausible = bool(is_plausible.sum() >= _MIN_PLAUSIBLE_ROWS) and not _is_separated(model)
    if is_plausible.sum() < 2:  # The rows that have the rarer value are then the best approximation.
        distinct_values, value_weights = feature.compute_value_weights(context.row_indices)
        is_plausible = feature.encoded_values[context.row_indices] == distinct_values[value_weights.argmin()]
    pdp_change = float(np.average(changes, weights=weights.values))
    plausible_change = RunningMean()
    plausible_change.add_block(changes[None, is_plausible], weights[is_plausible])
    start_value, stop_value = map(feature.encoding.decode_value, grid[[0, -1]])
    departure = Departure(start_value, stop_value, pdp_change, float(plausible_change.mean[0]), by_ale=False)
    return _Comparison(
        departure,
        effect_range=max(abs(pdp_change), abs(departure.realistic)),
        difference=abs(pdp_change - departure.realistic),
        compute_half_width=lambda: float(plausible_change.half_width[0]),
        is_reference_plausible=is_reference_plausible,
    )
