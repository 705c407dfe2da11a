"""The argument ``change`` of ``estimate_effects``, and the contrasts that it denotes for each feature."""

from collections.abc import Hashable, Mapping
from datetime import timedelta
from numbers import Real

import numpy as np
import pandas as pd

from effect_widgets._typing import FloatArray
from effect_widgets.data.features.encoding import FeatureEncoding, format_exact_number, format_number
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.tables.table import Table
from effect_widgets.effects.context import EffectContext
from effect_widgets.effects.curves.slopes import to_slope_units
from effect_widgets.effects.estimates import slope_steps
from effect_widgets.effects.estimates.contrasts import Contrasts

type Change = tuple[Hashable, Hashable] | float | timedelta | str | None
"""Two values of a feature, a step, ``"sd"``, ``"slope"``, or None for the default."""
type ChangeLike = Change | Mapping[Hashable, Change]
"""One change for every feature, or a change for each."""

_QUARTILES = np.array([0.25, 0.75])


def resolve_changes(table: Table, feature_names: object, change: object, ratio: bool) -> dict[Feature, object]:
    """Return the validated change of each feature. A step that is given for all skips the categorical ones."""
    if not isinstance(change, Mapping):
        features = table.resolve_features(feature_names)
        changes = dict.fromkeys(features, change)
        if not _is_pair(change) and any(feature.encoding.supports_slopes for feature in features):
            changes |= dict.fromkeys(feature for feature in features if not feature.encoding.supports_slopes)
    else:
        named_changes = {table.get_feature(name): feature_change for name, feature_change in change.items()}
        features = table.resolve_features(list(change) if feature_names is None else feature_names)
        changes = dict.fromkeys(features) | named_changes
    for feature, feature_change in changes.items():
        _validate_change(feature, feature_change, ratio)
    return changes


def _is_pair(change: object) -> bool:
    return isinstance(change, tuple | list | np.ndarray | pd.Series | pd.Index) and np.shape(change)[:1] == (2,)


def _is_step(change: object) -> bool:
    return isinstance(change, Real | timedelta | np.timedelta64) and not isinstance(change, bool)


def _validate_change(feature: Feature, change: object, ratio: bool) -> None:
    if change is None:
        return
    if _is_pair(change):
        _encode_pair(feature, change)
        return
    is_keyword = isinstance(change, str) and change in ("sd", "slope")
    if not is_keyword and not _is_step(change):
        raise ValueError(f"change must be two values (a, b), a step, 'sd', 'slope' or None; got {change!r}.")
    if not feature.encoding.supports_slopes:
        raise ValueError(
            f"{feature.name!r} is categorical or constant, so it cannot change by {change!r}. Pass change=(a, b), or "
            "omit change to compare each category with the first."
        )
    if not is_keyword:
        _encode_step(feature.encoding, change)
    elif change == "slope" and ratio:
        raise ValueError("A slope has no ratio. Pass a step, such as change=1, or ratio=False.")


def _encode_pair(feature: Feature, pair: object) -> FloatArray:
    """Encode two values, of which one may be missing if the feature has a "missing" point."""
    # Unlike encode_values, this reads a missing code as missing.
    encoded_values = np.array([feature.encoding.encode_value(value, "change") for value in pair])  # type: ignore[attr-defined]
    if np.isinf(encoded_values).any() or (np.isnan(encoded_values).any() and not feature.has_missing):
        raise ValueError(f"change must be two finite values of {feature.name!r}; got {pair!r}.")
    return encoded_values


def _encode_step(encoding: FeatureEncoding, step: object) -> float:
    if encoding.kind == "number":
        if isinstance(step, Real) and not isinstance(step, np.timedelta64) and np.isfinite(float(step)):
            return float(step)
        raise ValueError(f"{encoding.name!r} holds numbers, so its step must be a finite number; got {step!r}.")
    if not isinstance(step, timedelta | np.timedelta64):
        raise ValueError(
            f"{encoding.name!r} holds {encoding.kind}s, so its step must be a duration, such as "
            f"pandas.Timedelta(days=7); got {step!r}. For a step for each feature, pass a dict as change."
        )
    return FeatureEncoding(encoding.name, "duration").encode_value(step, "change")


def _format_distance(encoding: FeatureEncoding, distance: float) -> str:
    if encoding.kind == "number":
        return format_number(distance)
    return f"{format_number(distance / encoding.duration_unit[1])} {encoding.duration_unit[0]}"


def build_contrasts(context: EffectContext, feature: Feature, change: object) -> Contrasts | None:
    """Build the contrasts for a validated ``change``, or return None if the feature has no values to compare."""
    if _is_pair(change):
        return _build_fixed_contrasts(context, feature, _encode_pair(feature, change), is_user_defined=True)
    row_values = feature.encoded_values[context.row_indices]
    has_value = np.isfinite(row_values) & (context.weights.values > 0)
    if not has_value.any():
        return None
    valued_context = context
    if not has_value.all():
        valued_context = context.with_rows(context.row_indices[has_value])
    if change is None:
        return _build_fixed_contrasts(context, feature, _choose_default_values(valued_context, feature))
    if isinstance(change, str):
        return _build_scaled_contrasts(valued_context, feature, change)
    step = _encode_step(feature.encoding, change)
    if feature.encoding.kind == "number":
        distance_text = format_exact_number(abs(step))
    else:
        distance_text = _format_distance(feature.encoding, abs(step))
    return _build_step_contrasts(valued_context, feature, step, ("−" if step < 0 else "+") + distance_text)


def _build_fixed_contrasts(
    context: EffectContext, feature: Feature, encoded_values: FloatArray, is_user_defined: bool = False
) -> Contrasts | None:
    """Build the contrasts with the first of ``encoded_values``. The labels never round the user's own values."""
    if len(encoded_values) < 2:
        return None
    first_text, *other_texts = map(feature.encoding.format_value, encoded_values)
    if is_user_defined or first_text in other_texts:
        first_text, *other_texts = map(feature.encoding.format_exact_value, encoded_values)
    labels = [f"{first_text} → {text}" for text in other_texts]
    return Contrasts(feature, labels, encoded_values, context.row_indices)


def _choose_default_values(context: EffectContext, feature: Feature) -> FloatArray:
    """Return the categories, or else two values: the quartiles, unless those are equal or there are only two."""
    if feature.encoding.is_categorical:
        return feature.compute_value_weights()[0]
    values, weights = feature.compute_value_weights(context.row_indices)
    if len(values) <= 2:
        return values
    counts = weights * _count_observations(context) / weights.sum()
    quartiles = feature.round_to_dtype(_compute_quantiles(values, counts, _QUARTILES))
    if quartiles[0] < quartiles[1]:
        return quartiles
    # Most rows have one value, such as 0. It is compared with a typical one of the values on its more frequent side.
    is_above = values > quartiles[0]
    is_below = values < quartiles[0]
    is_other = is_above if weights[is_above].sum() >= weights[is_below].sum() else is_below
    cumulative_weights = np.cumsum(weights[is_other])
    median = values[is_other][np.searchsorted(cumulative_weights, cumulative_weights[-1] / 2)]
    return np.sort([quartiles[0], median])


def _count_observations(context: EffectContext) -> float:
    repeat_counts = context.table.frequency_weights
    if repeat_counts is None:
        return len(context.row_indices)
    return float(repeat_counts[context.row_indices].sum())


def _compute_quantiles(values: FloatArray, counts: FloatArray, probabilities: FloatArray) -> FloatArray:
    """Return what ``np.quantile`` gives for the sorted ``values``, each repeated as often as its count."""
    cumulative_counts = np.cumsum(counts).round(6)
    ranks = probabilities * (cumulative_counts[-1] - 1)
    lower_ranks = np.floor(ranks)
    value_indices = np.searchsorted(cumulative_counts, [lower_ranks + 0.5, lower_ranks + 1.5])
    lower, upper = values[np.minimum(value_indices, len(values) - 1)]
    return lower + (ranks - lower_ranks) * (upper - lower)


def _compute_standard_deviation(context: EffectContext, feature: Feature) -> float:
    """Return the weighted standard deviation, with Bessel's correction as in ``pandas.Series.std``."""
    row_values = feature.encoded_values[context.row_indices]
    weights = context.weights.values
    variance = np.average((row_values - np.average(row_values, weights=weights)) ** 2, weights=weights)
    count = _count_observations(context)
    return float(np.sqrt(variance * count / max(count - 1, 1)))


def _build_step_contrasts(context: EffectContext, feature: Feature, step: float, label: str) -> Contrasts:
    row_values = feature.encoded_values[context.row_indices]
    new_values = slope_steps.round_row_values(feature, row_values + step)
    return Contrasts(feature, [label], np.array([row_values, new_values]), context.row_indices)


def _build_scaled_contrasts(context: EffectContext, feature: Feature, keyword: str) -> Contrasts | None:
    """Build the contrast for "sd" or "slope", whose steps are in proportion to the standard deviation."""
    encoding = feature.encoding
    row_values = feature.encoded_values[context.row_indices]
    is_constant = row_values.min() == row_values.max()
    if keyword == "sd":
        if is_constant:
            return None
        step = _compute_standard_deviation(context, feature)
        if encoding.kind != "number" and encoding.step:
            step = max(round(step / encoding.step), 1) * encoding.step
        return _build_step_contrasts(context, feature, step, f"+1 sd ({_format_distance(encoding, step)})")
    if is_constant:  # In a segment or a sample.
        scale = encoding.max_value - encoding.min_value
    else:
        scale = _compute_standard_deviation(context, feature)
    label = "slope" if encoding.kind == "number" else f"slope per {encoding.singular_duration_unit}"
    intervals = slope_steps.find_derivative_intervals(context, feature, scale)
    if intervals is None:
        intervals = slope_steps.build_wide_intervals(feature, row_values, scale)
        label += f" over ±{_format_distance(encoding, float(slope_steps.compute_wide_step(feature, scale)))}"
    row_factors = 1 / to_slope_units(encoding, intervals[1] - intervals[0])
    return Contrasts(feature, [label], intervals, context.row_indices, row_factors, is_slope=True)
