"""Findings of the kind ``leakage``: one feature that all but determines y.

Each row's y is estimated from other rows only: from those with the same value of the feature, or with the adjacent
values. So a column cannot qualify merely by having many values.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from effect_widgets._typing import BoolArray, FloatArray, IntArray
from effect_widgets.data.features.feature import Feature
from effect_widgets.effects.diagnostics.detector import DetectorInput, format_size
from effect_widgets.effects.diagnostics.leakage_outcomes import MIN_MINORITY_ROWS, LeakageOutcomes, collect_outcomes
from effect_widgets.effects.rankings.importance import summarize_feature
from effect_widgets.effects.statistics import TINY
from effect_widgets.results.findings import Finding

_MIN_EXPLAINED_FRACTION = 0.95
_MIN_BINARY_EXPLAINED_FRACTION = 0.9
"""This is about 2.5% of wrong labels, if the two classes are balanced."""
_MAX_CODE_VALUES = 30
_MIN_POINT_MASS_FRACTION = 0.02
"""In a feature with more than ``_MAX_CODE_VALUES`` numbers, rarer ties may be copies of one record."""


class _Evidence(NamedTuple):
    """A clause that states how a feature determines y, and the encoded value that does so, if one alone does."""

    clause: str
    encoded_value: float | None = None


_OUTCOMES_BY_INPUT: WeakKeyDictionary[DetectorInput, LeakageOutcomes] = WeakKeyDictionary()


def detect_leakage(detector_input: DetectorInput, feature: Feature) -> list[Finding]:
    """Return a finding if the model uses ``feature`` and it all but determines y."""
    if detector_input not in _OUTCOMES_BY_INPUT:
        _OUTCOMES_BY_INPUT[detector_input] = collect_outcomes(detector_input)
    evidence = _find_evidence(feature, _OUTCOMES_BY_INPUT[detector_input])
    if evidence is None:
        return []
    summary = summarize_feature(detector_input.sweep_context, feature)
    if not summary.importance and not summary.heterogeneity:
        return []
    message = (
        f"{feature.name} may leak y, since {evidence.clause}, and it has an importance of "
        f"{format_size(summary.importance)}; if it is not known at the time of prediction, refit without it."
    )
    x = evidence.encoded_value
    if x is not None and not np.isnan(x):
        x = feature.encoding.decode_value(x)
    return [Finding("leakage", feature.name, x, summary.importance, message)]


class _ValuePartition:
    """The rows of ``outcomes``, grouped by the distinct values of a feature. Missing values form the last group."""

    def __init__(self, feature: Feature, outcomes: LeakageOutcomes) -> None:
        self._outcomes = outcomes
        self.is_categorical = feature.encoding.is_categorical
        self.values, self._value_indices = np.unique(feature.encoded_values[outcomes.row_indices], return_inverse=True)
        self.is_present: BoolArray = ~np.isnan(self.values)[self._value_indices]
        self.observation_counts = self.sum_by_value(outcomes.repeat_counts)
        self.weight_sums = self.sum_by_value(outcomes.weights)
        self.is_pooled = self._find_pooled_values()
        """Whether the rows of each value are estimated from each other."""

    def sum_by_value(self, row_values: FloatArray) -> FloatArray:
        return np.asarray(np.bincount(self._value_indices, row_values, len(self.values)), dtype=float)

    def _find_pooled_values(self) -> BoolArray:
        counts = self.observation_counts
        is_pooled = counts >= 2
        if not self.is_categorical and len(counts) > _MAX_CODE_VALUES:
            is_pooled &= (counts >= _MIN_POINT_MASS_FRACTION * counts.sum()) | np.isnan(self.values)
        group_codes = self._outcomes.group_codes
        if group_codes is not None:  # The rows of one group are not out of sample for each other.
            any_group_codes = np.empty(len(counts), dtype=group_codes.dtype)
            any_group_codes[self._value_indices] = group_codes
            is_pooled &= self.sum_by_value(1.0 * (group_codes != any_group_codes[self._value_indices])) > 0
        return is_pooled

    def estimate_squared_errors(self, target: FloatArray) -> FloatArray:
        """Estimate each row's squared deviation from the mean of ``target`` at its value of the feature.

        The squared distance to the mean of n other rows is multiplied by n / (n + 1), which removes that mean's error.
        """
        weights = self._outcomes.weights
        indices = self._value_indices
        counts = self.observation_counts
        sums = self.sum_by_value(weights * target)
        observation_weights = weights / self._outcomes.repeat_counts
        other_weights = np.maximum(self.weight_sums[indices] - observation_weights, TINY)
        with np.errstate(over="ignore", invalid="ignore"):  # The result is not used for a value without other rows.
            other_means = (sums[indices] - observation_weights * target) / other_weights
            errors = (target - other_means) ** 2 * (1 - 1 / counts)[indices]
        is_single = ~self.is_pooled[indices]
        if is_single.any():
            errors[is_single] = self._estimate_unpooled_errors(target[is_single], indices[is_single], sums)
        return np.asarray(errors)

    def _estimate_unpooled_errors(self, target: FloatArray, value_indices: IntArray, sums: FloatArray) -> FloatArray:
        """Compare ``target`` with the means at the two adjacent numbers, or without those, with the overall mean."""
        errors = (target - sums.sum() / self.weight_sums.sum()) ** 2
        last_index = len(self.values) - 1 - int(np.isnan(self.values[-1]))
        if self.is_categorical or last_index < 1:
            return np.asarray(errors)
        means = sums / self.weight_sums
        factors = self.observation_counts / (self.observation_counts + 1)
        # At either end, the only adjacent value is used twice.
        lower_indices = np.abs(value_indices - 1)
        upper_indices = last_index - np.abs(last_index - 1 - value_indices)
        lower_errors = (target - means[lower_indices]) ** 2 * factors[lower_indices]
        upper_errors = (target - means[upper_indices]) ** 2 * factors[upper_indices]
        return np.where(value_indices <= last_index, (lower_errors + upper_errors) / 2, errors)


def _compute_explained_fraction(target: FloatArray, errors: FloatArray, weights: FloatArray) -> float:
    """Return 1 minus the ratio of ``errors`` to the variance of ``target``. Both have the shape (columns, rows)."""
    deviations = target - (target @ weights / weights.sum())[:, None]
    total = float((deviations**2 @ weights).sum())
    if not total > 0:
        return 0.0
    return 1 - float((errors @ weights).sum()) / total


def _format_percent(fraction: float) -> str:
    """Round down, so that only an exact match is 100%."""
    return f"{np.floor(100 * fraction + 1e-9):.0f}%"


def _find_evidence(feature: Feature, outcomes: LeakageOutcomes) -> _Evidence | None:
    partition = _ValuePartition(feature, outcomes)
    if len(partition.values) < 2:
        return None
    min_fraction = _MIN_BINARY_EXPLAINED_FRACTION if outcomes.is_binary else _MIN_EXPLAINED_FRACTION
    weights_by_scope = {"": outcomes.weights}
    is_present = partition.is_present
    if not is_present.all() and outcomes.has_enough_rows(is_present):
        weights_by_scope[" where it is not missing"] = outcomes.weights * is_present
    for target_name, target in outcomes.targets.items():
        errors = np.array([partition.estimate_squared_errors(column) for column in target])
        for scope, weights in weights_by_scope.items():
            fraction = _compute_explained_fraction(target, errors, weights)
            if fraction >= min_fraction:
                return _Evidence(
                    f"it alone explains {_format_percent(fraction)} of the variance of {target_name}{scope}"
                )
        if outcomes.class_labels:
            return _find_class_evidence(feature, partition, outcomes, target, errors)
    return None


def _find_class_evidence(
    feature: Feature, partition: _ValuePartition, outcomes: LeakageOutcomes, indicators: FloatArray, errors: FloatArray
) -> _Evidence | None:
    """Find a class that the categories of ``feature``, or having one particular value, all but determine.

    A threshold on a measurement does not qualify, since one class of several is often that distinct.
    """
    weights = outcomes.weights / outcomes.weights.sum()
    value_fractions = partition.weight_sums / outcomes.weights.sum()
    for class_label, indicator, class_errors in zip(outcomes.class_labels, indicators, errors, strict=True):
        class_count = indicator @ outcomes.repeat_counts
        if min(class_count, outcomes.repeat_counts.sum() - class_count) < MIN_MINORITY_ROWS:
            continue
        class_fraction = indicator @ weights
        covariances = partition.sum_by_value(weights * indicator) - value_fractions * class_fraction
        variance_products = value_fractions * (1 - value_fractions) * class_fraction * (1 - class_fraction)
        squared_correlations = partition.is_pooled * covariances**2 / np.maximum(variance_products, TINY)
        value = float(partition.values[squared_correlations.argmax()])
        fraction = squared_correlations.max()
        if fraction >= _MIN_EXPLAINED_FRACTION:
            subject = f"whether it is {feature.encoding.format_value(value)}"
            return _Evidence(f"{subject} explains {_format_percent(fraction)} of the variance of {class_label}", value)
        fraction = _compute_explained_fraction(indicator[None], class_errors[None], weights)
        if partition.is_categorical and fraction >= _MIN_EXPLAINED_FRACTION:
            return _Evidence(f"it alone explains {_format_percent(fraction)} of the variance of {class_label}")
    return None
