"""Rows split into segments, by a feature or by a label for each row."""

from collections.abc import Collection, Hashable
from typing import Any

import numpy as np

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.features.feature import MAX_DISPLAYED_CATEGORIES, Feature
from effect_widgets.data.tables.row_arguments import to_row_aligned_frame
from effect_widgets.data.tables.segment import Segment
from effect_widgets.effects.subgroups.groups import group_by_feature
from effect_widgets.effects.subgroups.rules import format_rule

_MAX_NUMERIC_VALUES = 24
_INTERVAL_COUNT = 4


def split_segment(segment: Segment, sample_size: int, by: Any) -> dict[Hashable, Segment]:
    """Split a sample of ``segment`` by ``by``: a feature, an index level, or a label for each row of the table.

    Segments whose total weight is zero are omitted.
    """
    table = segment.table
    row_indices = segment.sample_row_indices(sample_size)
    is_feature_name = isinstance(by, str) or table.is_binning_name(by) or not np.iterable(by)
    if is_feature_name:
        feature = table.get_binning_feature(by)
    else:
        feature = _build_label_feature(segment, by)
    codes, key_by_code = _assign_segments(feature, row_indices)
    # A split path can reproduce only a split of all the rows by a named feature.
    if is_feature_name and sample_size == segment.n_rows:
        parent_path = segment.split_path
    else:
        parent_path = None
    segments = {}
    for code in np.unique(codes[table.get_row_weights(row_indices) > 0]).tolist():
        key = key_by_code[code]
        row_mask = np.zeros(table.n_rows, dtype=bool)
        row_mask[row_indices[codes == code]] = True
        if parent_path is None:
            split_path = None
        else:
            split_path = (*parent_path, (by, key))
        segments[key] = Segment(table, row_mask, split_path)
    return segments


def _build_label_feature(segment: Segment, labels: Collection[object]) -> Feature:
    """Validate the row ``labels`` that were passed as ``by``, and wrap them in a categorical feature."""
    table = segment.table
    if segment.row_mask is not None and len(labels) == segment.n_rows != table.n_rows:
        raise ValueError(f"by must label all of X's {table.n_rows:,} rows, not just this segment's {len(labels):,}.")
    label_frame = to_row_aligned_frame(table.adapter, "by", labels)
    if label_frame.shape[1] != 1:
        raise ValueError(
            f"by must have one label for each row; got {label_frame.shape[1]}. Split by one, then the other."
        )
    feature = Feature("by", -1, label_frame.iloc[:, 0], None, is_categorical=True)
    if feature.fixed_reason:
        raise ValueError(f"by cannot label the rows: {feature.fixed_reason}. Pass a string or a number for each row.")
    return feature


def _assign_segments(feature: Feature, row_indices: IntArray) -> tuple[IntArray, dict[int, Hashable]]:
    """Return the code of each row, and the key of each code: its value, or the rule for a numeric interval."""
    encoding = feature.encoding
    values = feature.encoded_values[row_indices]
    max_values = _MAX_NUMERIC_VALUES
    if encoding.is_categorical:
        _validate_category_count(feature, values)
        max_values = MAX_DISPLAYED_CATEGORIES
    groups = group_by_feature(feature, row_indices, max_values, _INTERVAL_COUNT)
    codes = groups.group_codes
    key_by_code: dict[int, Hashable] = {}
    for code in np.unique(codes).tolist():
        if code >= groups.bins.bin_count:
            if "missing" in encoding.categories:
                key_by_code[code] = f"{feature.name} is missing"
            else:
                key_by_code[code] = "missing"
        elif groups.bins.has_intervals:
            key_by_code[code] = format_rule(feature, values[codes == code], values[codes != code])
        else:
            key_by_code[code] = encoding.decode_value(groups.bins.nodes[code])
    return codes, key_by_code


def _validate_category_count(feature: Feature, values: FloatArray) -> None:
    category_count = len(np.unique(values[~np.isnan(values)]))
    if category_count > MAX_DISPLAYED_CATEGORIES:
        raise ValueError(
            f"{feature.name} has {category_count:,} different values, and at most {MAX_DISPLAYED_CATEGORIES} segments "
            "can be made. Pass coarser labels, such as pandas.qcut(values, 4) for numbers."
        )
