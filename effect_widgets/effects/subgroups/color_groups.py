"""The grouping of rows, by one other feature, that best explains how a feature's ICE curves differ."""

import numpy as np

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.features.feature import Feature
from effect_widgets.effects.context import EffectContext
from effect_widgets.effects.subgroups.disagreement import compute_shape_components, sample_split_targets
from effect_widgets.effects.subgroups.groups import group_by_feature
from effect_widgets.effects.subgroups.interval_groups import merge_interval_pairs
from effect_widgets.effects.subgroups.regions import MIN_REGION_FRACTION, RowPartition
from effect_widgets.effects.subgroups.rules import format_rule
from effect_widgets.effects.subgroups.splitting import Split, SplitTargets, Splitter, supports_interval_pairs

MAX_COLOR_VALUES = 7
COLOR_INTERVAL_COUNT = 4
_FITTED_GROUP_COUNT = COLOR_INTERVAL_COUNT + 1
_MIN_SPLIT_GAIN = 0.01
_MIN_RELATIVE_SUM_OF_SQUARES = 0.9
"""The default groups are used if they explain at least this fraction of what the fitted groups explain."""
_OTHER_REGION_INDEX = -2
_MISSING_REGION_INDEX = -1


def find_color_groups(context: EffectContext, feature: Feature, color_feature: Feature) -> RowPartition:
    """Group the rows by ``color_feature``, to color the ICE curves of ``feature``.

    With few values, each value is a group. Otherwise the groups are quartiles or frequent categories, unless groups
    fitted to the shapes of the curves explain more.
    """
    default_groups = group_by_feature(color_feature, context.row_indices, MAX_COLOR_VALUES, COLOR_INTERVAL_COUNT)
    bins = default_groups.bins
    codes = default_groups.group_codes
    group_count = bins.bin_count
    values = color_feature.encoded_values[context.row_indices]
    if bins.has_intervals or np.any(codes == bins.bin_count):
        fitted_codes = _find_better_codes(context, feature, color_feature, codes)
        if fitted_codes is not None:
            codes, group_count = _renumber_groups(fitted_codes, values)
    rules = [format_rule(color_feature, values[codes == code], values[codes != code]) for code in range(group_count)]
    if group_count == 1 and not bins.has_intervals:
        rules = [f"{color_feature.name} = {color_feature.encoding.format_value(bins.nodes[0])}"]
    rules += [f"any other {color_feature.name}", f"{color_feature.name} is missing"]
    region_indices = (*range(group_count), _OTHER_REGION_INDEX, _MISSING_REGION_INDEX)
    if _has_ascending_groups(color_feature, codes, group_count, values):
        ordered_group_count = group_count
    else:
        ordered_group_count = 0
    return RowPartition(codes, rules, region_indices, ordered_group_count)


def _find_better_codes(
    context: EffectContext, feature: Feature, color_feature: Feature, default_codes: IntArray
) -> IntArray | None:
    """Return group codes fitted to the curves of ``feature``, or None unless they outperform ``default_codes``."""
    shapes = compute_shape_components(context, feature)
    if shapes is None:
        return None
    sample = sample_split_targets(context, shapes)
    sample = sample[~np.isnan(color_feature.encoded_values[sample.row_indices])]
    fitted_codes = _fit_group_codes(context, sample, color_feature)
    if not fitted_codes.any():
        return None
    sample_indices = np.searchsorted(context.row_indices, sample.row_indices)
    default_sum_of_squares = sample.compute_between_sum_of_squares(default_codes[sample_indices])
    fitted_sum_of_squares = sample.compute_between_sum_of_squares(fitted_codes[sample_indices])
    if default_sum_of_squares < _MIN_RELATIVE_SUM_OF_SQUARES * fitted_sum_of_squares:
        return fitted_codes
    return None


def _fit_group_codes(context: EffectContext, sample: SplitTargets, color_feature: Feature) -> IntArray:
    """Return a code for each row of ``context``, by repeatedly splitting the group with the largest gain."""
    codes = np.zeros(len(context.row_indices), dtype=int)
    sample_indices = np.searchsorted(context.row_indices, sample.row_indices)
    values = color_feature.encoded_values[context.row_indices]
    has_value = ~np.isnan(values)
    value_order = np.argsort(values)[: np.count_nonzero(has_value)]
    has_interval_pairs = supports_interval_pairs(color_feature)
    target_count = MAX_COLOR_VALUES if has_interval_pairs else _FITTED_GROUP_COUNT
    while (group_count := codes.max() + 1) < target_count:
        split_by_code: dict[int, Split] = {}
        for code in range(group_count):
            splitter = Splitter(sample[codes[sample_indices] == code], 1, MIN_REGION_FRACTION)
            if splits := splitter.find_splits([color_feature]):
                split_by_code[code] = splits[0]
        best_code = max(split_by_code, key=lambda code: split_by_code[code].gain, default=None)
        if best_code is None or split_by_code[best_code].gain < _MIN_SPLIT_GAIN:
            break
        is_selected = split_by_code[best_code].compute_row_mask(context.row_indices)
        codes[(codes == best_code) & is_selected & has_value] = group_count
        # Give each interval its own code, since many intervals in one color would be hard to read.
        if not color_feature.encoding.is_categorical:
            codes[value_order] = np.cumsum(np.diff(codes[value_order], prepend=codes[value_order[0]]) != 0)
    if has_interval_pairs:
        return merge_interval_pairs(codes, sample, sample_indices, _FITTED_GROUP_COUNT)
    return codes


def _renumber_groups(codes: IntArray, values: FloatArray) -> tuple[IntArray, int]:
    """Return the codes in order of each group's minimum, and the group count.

    Missing values get the code ``group_count + 1``, as in ``FeatureGroups``.
    """
    has_value = ~np.isnan(values)
    group_count = codes.max() + 1
    group_minimums = [values[has_value & (codes == code)].min() for code in range(group_count)]
    group_ranks = np.argsort(np.argsort(group_minimums))
    return np.where(has_value, group_ranks[codes], group_count + 1), int(group_count)


def _has_ascending_groups(feature: Feature, codes: IntArray, group_count: int, values: FloatArray) -> bool:
    """Return whether the groups are three or more disjoint, ascending intervals of a numeric ``feature``."""
    if feature.encoding.is_categorical or group_count < 3:
        return False
    return all(values[codes == code].max() < values[codes == code + 1].min() for code in range(group_count - 1))
