"""Plain-text descriptions of one feature's effect, monotonicity and fit, for a non-specialist."""

from collections.abc import Hashable

import numpy as np

from effect_widgets.data.features.encoding import FeatureEncoding, format_number
from effect_widgets.export.report.feature_results import ModelResults, MonotonicityRow
from effect_widgets.plotting.views import roles
from effect_widgets.plotting.views.series import format_series_name
from effect_widgets.plotting.views.view_data import ViewData
from effect_widgets.results import Curve
from effect_widgets.results.plausibility import format_departure_size


def describe_extrapolation(results: ModelResults) -> str:
    """Summarize the verdict: the share of unrealistic rows and, if that was measured, what they change."""
    verdict = results.verdict
    if verdict.status == "tied":
        return "tied to other columns"
    parts = [f"{_format_percentage(verdict.unrealistic)} of rows"]
    departure = verdict.departure
    if verdict.status == "unclear":
        parts.append("inconclusive")
    elif departure is not None:
        reference = "ALE" if departure.by_ale else "the realistic rows"
        parts.append(f"differs from {reference} by {format_departure_size(departure)}")
    if verdict.misleads:
        parts.append("misleading")
    return "; ".join(parts)


def describe_effect(results: ModelResults) -> str:
    summary = results.summary
    if not summary.importance and not summary.heterogeneity:
        return "The prediction does not change with this feature."
    curve = summary.curve
    minimum = _describe_point(curve, int(curve.values.argmin()))
    maximum = _describe_point(curve, int(curve.values.argmax()))
    return f"The average effect ranges from {minimum}, to {maximum}."


def _describe_point(curve: Curve, point_index: int) -> str:
    span = 10 * float(np.ptp(curve.values)) or None
    prediction = format_number(curve.values[point_index], span)
    return f"{prediction} where {curve.feature} is {curve.scale.format_value(curve.positions[point_index])}"


def format_direction_label(monotonicity: MonotonicityRow | None) -> str:
    if monotonicity is None:
        return "no order"
    if monotonicity.direction == "flat":
        return "flat"
    if monotonicity.direction == "increasing":
        trend = "rises"
    else:
        trend = "falls"
    if not monotonicity.largest_break:
        return f"{trend} for every row"
    if monotonicity.pdp_break <= monotonicity.tolerance:
        return f"{trend} on average"
    return f"{trend} overall; turns back by {_format_size(monotonicity.pdp_break)}"


def describe_monotonicity(results: ModelResults) -> str:
    return f"{_describe_direction(results)} {results.monotonicity_note}".rstrip()


def _describe_direction(results: ModelResults) -> str:
    monotonicity = results.monotonicity
    if monotonicity is None:
        return "Its levels have no order, so monotonicity does not apply."
    if monotonicity.direction == "flat":
        return "No row's prediction moves with it."
    encoding = results.summary.curve.scale
    is_increasing = monotonicity.direction == "increasing"
    trend = "rises" if is_increasing else "falls"
    reversal = "fall" if is_increasing else "rise"
    if not monotonicity.largest_break:
        return f"It is monotonic on the values tried: as {encoding.name} goes up, no row's prediction ever {reversal}s."
    pdp_break = _format_size(monotonicity.pdp_break)
    average_trend = f"the prediction {trend} as {encoding.name} goes up"
    if monotonicity.pdp_break > monotonicity.tolerance:
        interval = _format_interval(encoding, monotonicity.pdp_start, monotonicity.pdp_stop)
        sentences = [f"On the whole {average_trend}, but the average {reversal}s by {pdp_break} {interval}."]
    elif monotonicity.pdp_break:
        sentences = [f"On average {average_trend}, and the average {reversal}s by at most {pdp_break}."]
    else:
        sentences = [f"On average {average_trend}, and the average never {reversal}s."]
    if monotonicity.share:
        sentences.append(
            f"For {_format_percentage(monotonicity.share)} of the rows it {reversal}s somewhere by more than "
            f"{_format_size(monotonicity.tolerance)}."
        )
    interval = _format_interval(encoding, monotonicity.start, monotonicity.stop)
    sentences.append(
        f"In a single row, the largest {reversal} is {_format_size(monotonicity.largest_break)}, {interval}."
    )
    return " ".join(sentences)


def _format_size(size: float) -> str:
    return format_number(size, 10 * size)


def _format_interval(encoding: FeatureEncoding, start: object, stop: object) -> str:
    start_text, stop_text = (encoding.format_value(encoding.encode_value(value)) for value in (start, stop))
    return f"between {start_text} and {stop_text}"


def _format_percentage(fraction: float) -> str:
    """Format ``fraction`` as a percentage, without rounding it to 0% or 100%."""
    if 0 < fraction < 0.005:
        return "under 1%"
    if 0.995 <= fraction < 1 - 1e-12:
        return "over 99%"
    return f"{fraction:.0%}"


def describe_fit(view_data: ViewData) -> list[str]:
    """Describe, for each model or segment, how its mean predictions compare with the mean outcomes."""
    descriptions = []
    for model_name, predicted in view_data.get_results_by_key(roles.AVERAGES["m_plot"]).items():
        observed = _find_observed_curve(view_data, model_name, predicted)
        if observed is None:
            continue
        series_name = format_series_name(view_data, model_name)
        prefix = f"{series_name}: " if series_name else ""
        if np.array_equal(observed.positions, predicted.positions):
            descriptions.append(prefix + _describe_agreement(observed, predicted))
        else:
            descriptions.append(f"{prefix}Some rows have no outcome, so the two curves rest on different rows.")
    return descriptions


def _find_observed_curve(view_data: ViewData, model_name: Hashable, predicted: Curve) -> Curve | None:
    curves_by_model = view_data.get_results_by_key(roles.AVERAGES["observed"])
    if model_name in curves_by_model:
        return curves_by_model[model_name]
    settings = view_data.settings
    if settings.output is None or (settings.show_all_outputs and len(curves_by_model) > 1):
        return None  # The other curves are of other outputs.
    # Models of the same rows have one outcome curve, which is stored under one of their names.
    return next((curve for curve in curves_by_model.values() if np.array_equal(curve.rows, predicted.rows)), None)


def _describe_agreement(observed: Curve, predicted: Curve) -> str:
    distances = np.maximum(observed.lower - predicted.values, predicted.values - observed.upper)
    is_outside = distances > 1e-9 * np.abs(predicted.values).max()
    text = (
        "The mean prediction lies within the actual mean's 95% interval "
        f"in {np.sum(~is_outside)} of {len(distances)} groups."
    )
    if not is_outside.any():
        return text
    index = int(distances.argmax())
    span = 100 * abs(observed.values[index] - predicted.values[index])
    mean_outcome = format_number(observed.values[index], span)
    mean_prediction = format_number(predicted.values[index], span)
    row_count = np.asarray(observed.counts)[index]
    return (
        f"{text} It is farthest outside {_format_bin(observed, index)}: "
        f"{mean_prediction} against an actual {mean_outcome}, in {row_count:,} rows."
    )


def _format_bin(curve: Curve, bin_index: int) -> str:
    format_value = curve.scale.format_value
    edges = curve.encoded_edges
    if edges is None:
        return f"at {format_value(curve.positions[bin_index])}"
    return f"from {format_value(edges[bin_index])} to {format_value(edges[bin_index + 1])}"
