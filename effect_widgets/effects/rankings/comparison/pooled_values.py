"""The values of one feature in the rows of two explainers, whose tables may encode them differently."""

from collections.abc import Hashable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from effect_widgets._typing import BoolArray, FloatArray
from effect_widgets.data.dependencies.one_hot import DROPPED_CATEGORY
from effect_widgets.data.features.encoding import FeatureEncoding
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.tables.table import Table
from effect_widgets.effects.context import EffectContext

UNKNOWN_VALUE = np.inf
"""The encoded value of a category that a table lacks. NaN is taken by the missing value."""


class IncomparableFeatureError(ValueError):
    """The two tables have a feature of the same name, but it cannot be set to the same values in both."""


class PooledValues(NamedTuple):
    """The distinct values in the first explainer's rows, followed by those in the other's."""

    first_feature: Feature | None
    other_feature: Feature | None
    first_encoded: FloatArray
    """The values in the encoding of the first table."""
    other_encoded: FloatArray
    weights: FloatArray
    is_from_first: BoolArray

    def decode_value(self, index: int) -> Any:
        """Return the value at ``index`` in its own table's units, or None if it is missing."""
        feature = self.first_feature if self.is_from_first[index] else self.other_feature
        encoded_values = self.first_encoded if self.is_from_first[index] else self.other_encoded
        assert feature is not None  # A table without the feature contributes no value.
        return feature.encoding.decode_value(encoded_values[index])

    @property
    def has_equal_distributions(self) -> bool:
        """Whether the feature has the same values, with the same frequencies, in the rows of both explainers."""
        distributions = []
        for mask in (self.is_from_first, ~self.is_from_first):
            order = np.argsort(self.first_encoded[mask])
            distributions.append(np.r_[self.first_encoded[mask][order], _normalize(self.weights[mask][order])])
        first, other = distributions
        return len(first) == len(other) and np.allclose(first, other, rtol=1e-12, atol=0, equal_nan=True)


def _normalize(weights: FloatArray) -> FloatArray:
    return weights / (weights.sum() or 1)


def _find_feature_pair(first: Table, other: Table, name: Hashable) -> tuple[Feature | None, Feature | None]:
    """Return the feature ``name`` of each table, or None for a table without it, whose model cannot depend on it."""
    first_feature = _find_feature(first, name)
    other_feature = _find_feature(other, name)
    is_split_in_other = other_feature is None and _has_dummies(other, first, first_feature)
    is_split_in_first = first_feature is None and _has_dummies(first, other, other_feature)
    if is_split_in_other or is_split_in_first:
        raise IncomparableFeatureError("its dummies are one feature in only one table; give both the same one_hot=")
    if first_feature and other_feature:
        _validate_kinds(first_feature.encoding, other_feature.encoding)
    return first_feature, other_feature


def _has_dummies(table: Table, source: Table, feature: Feature | None) -> bool:
    """Return whether ``table`` has any of the columns that make up ``feature`` in ``source``."""
    if feature is None:
        return False
    return any(table.has_name(source.column_names[index]) for index in feature.edited_column_indices)


def _find_feature(table: Table, name: Hashable) -> Feature | None:
    if not table.has_name(name):
        return None
    try:
        return table.get_feature(name)
    except ValueError as error:
        raise IncomparableFeatureError(f"in one table, {table.fixed_columns.get(name, 'it is fixed')}") from error


def _validate_kinds(first: FeatureEncoding, other: FeatureEncoding) -> None:
    if first.is_categorical or other.is_categorical:
        return
    if first.kind != other.kind:
        raise IncomparableFeatureError(
            f"it holds {first.kind}s in one table and {other.kind}s in the other; give it one dtype, "
            "and convert it for the model with transform="
        )
    if (first.time_zone is None) != (other.time_zone is None):
        raise IncomparableFeatureError("it has a time zone in only one table; use tz_localize on the other")


def pool_values(first: EffectContext, other: EffectContext, name: Hashable) -> PooledValues:
    """Pool the values of the feature ``name`` in the rows of both contexts, or raise ``IncomparableFeatureError``."""
    first_feature, other_feature = _find_feature_pair(first.table, other.table, name)
    first_values, first_weights = _compute_value_weights(first, first_feature)
    other_values, other_weights = _compute_value_weights(other, other_feature)
    return PooledValues(
        first_feature,
        other_feature,
        np.r_[first_values, _translate_values(other_values, other_feature, first_feature)],
        np.r_[_translate_values(first_values, first_feature, other_feature), other_values],
        np.r_[first_weights, other_weights],
        np.arange(len(first_values) + len(other_values)) < len(first_values),
    )


def _compute_value_weights(context: EffectContext, feature: Feature | None) -> tuple[FloatArray, FloatArray]:
    """Return the distinct values, with NaN for any missing ones, and the number of the segment's rows at each."""
    if feature is None:
        return np.empty(0), np.empty(0)
    values, weights = feature.compute_value_weights(context.row_indices)
    missing_weight = context.table.get_row_weights(context.find_missing_rows(feature)).sum()
    if missing_weight > 0:
        values = np.append(values, np.nan)
        weights = np.append(weights, missing_weight)
    return values, weights * _count_represented_rows(context) / context.weights.values.sum()


def _count_represented_rows(context: EffectContext) -> float:
    """Return the segment's weight in units of rows, so that neither a sample nor a scale of the weights changes it."""
    table = context.table
    if table.weights is None:
        return context.segment.n_rows
    row_count = table.n_rows if table.frequency_weights is None else table.frequency_weights.sum()
    return float(row_count * table.weights[context.segment.row_indices].sum() / table.weights.sum())


def _translate_values(values: FloatArray, source: Feature | None, target: Feature | None) -> FloatArray:
    """Convert encoded ``values`` from the encoding of ``source`` to that of ``target``."""
    if source is None or target is None or source is target:
        return values
    if not source.encoding.is_categorical and not target.encoding.is_categorical:
        return values
    category_codes = _build_category_codes(source.encoding, target.encoding)
    translated = np.full(len(values), np.nan)
    for index in np.flatnonzero(~np.isnan(values)):
        translated[index] = _translate_value(values[index], source.encoding, target.encoding, category_codes)
    return translated


def _build_category_codes(source: FeatureEncoding, target: FeatureEncoding) -> dict[Hashable, int]:
    """Return the code in ``target`` of each category's name and raw value."""
    codes = {value: code for values in (target.raw_codes, target.categories) for code, value in enumerate(values)}
    source_only = set(source.categories) - set(target.categories)
    target_only = set(target.categories) - set(source.categories)
    # The category without a dummy in one table is the only one that is left in the other.
    if len(source_only) == len(target_only) == 1 and DROPPED_CATEGORY in source_only | target_only:
        codes[source_only.pop()] = codes[target_only.pop()]
    return codes


def _translate_value(
    value: float, source: FeatureEncoding, target: FeatureEncoding, category_codes: dict[Hashable, int]
) -> float:
    candidates = [source.decode_value(value)]
    if source.raw_codes:
        candidates.append(source.raw_codes[int(value)])
    for candidate in candidates:
        if candidate in category_codes:
            return category_codes[candidate]
        if not target.is_categorical:
            with suppress(ValueError):  # Text is not a value of a numeric feature.
                return target.encode_value(candidate)
    return UNKNOWN_VALUE
