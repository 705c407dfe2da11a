"""Selects the ticks of a feature's axis so that their labels do not overlap."""

from math import ceil
from typing import TYPE_CHECKING

import numpy as np

from effect_widgets.data.features.axis_transforms import CompressedTailsTransform, LogAxisTransform
from effect_widgets.data.features.encoding import FeatureEncoding
from effect_widgets.plotting.labels import shorten_labels
from effect_widgets.plotting.scene.axes.ticks import compute_date_ticks, compute_log_ticks, compute_numeric_ticks
from effect_widgets.plotting.scene.scene import Tick, Ticks

if TYPE_CHECKING:
    from effect_widgets.plotting.scene.axes.feature_axis import FeatureAxis

MISSING_LABEL = "missing"

# In characters.
_MAX_ROTATED_LABEL_LENGTH = 20
_MAX_ROW_LABEL_LENGTH = 16
_MIN_ROTATED_LABEL_LENGTH = 14
_MIN_TILE_LABEL_LENGTH = 5
_LABEL_SPACING = 2
_SLANTED_LABEL_WIDTH = 2
_VERTICAL_LABEL_WIDTH = 1.3
_MISSING_LABEL_MARGIN = 4.5

_MIN_TILE_TICK_COUNT = 2
_SUFFICIENT_TICK_COUNT = 4
"""A transformed axis with this many ticks gets none of lower priority."""


def compute_feature_ticks(axis: "FeatureAxis", max_tick_count: int, available_characters: int) -> tuple[Ticks, bool]:
    """Return the ticks of ``axis``, including any for the missing value, and whether their labels are rotated."""
    if axis.encoding.is_categorical:
        return _compute_category_ticks(axis, available_characters)

    character_width = axis.coordinate_span / available_characters
    if axis.transform is None:
        ticks = _compute_linear_axis_ticks(axis, max_tick_count, available_characters)
    else:
        ticks = _compute_transformed_axis_ticks(axis, max_tick_count, character_width)
    return _add_missing_tick(axis, ticks, character_width), False


def needs_vertical_labels(axis: "FeatureAxis", available_characters: int) -> bool:
    """Return whether ``axis`` has too many categories for labels at 45 degrees."""
    return axis.encoding.is_categorical and len(axis.encoded_domain) * _SLANTED_LABEL_WIDTH > available_characters


def list_category_names(axis: "FeatureAxis") -> list[str]:
    """Return the full name of each slot of a categorical ``axis``, including any for the missing value."""
    names = [axis.encoding.format_value(category) for category in axis.encoded_domain]
    if axis.shows_missing:
        names.append(MISSING_LABEL)
    return names


def compute_row_ticks(axis: "FeatureAxis") -> Ticks:
    """Return a tick for every slot of a vertical, categorical ``axis``."""
    labels = shorten_labels(list_category_names(axis), _MAX_ROW_LABEL_LENGTH)
    return tuple((float(index), label) for index, label in enumerate(labels))


def compute_tile_ticks(axis: "FeatureAxis", max_tick_count: int, available_characters: int) -> Ticks:
    """Return at most ``max_tick_count`` evenly spaced ticks of a categorical ``axis``, with horizontal labels."""
    names = list_category_names(axis)
    has_long_names = max(map(len, names)) > available_characters // _MIN_TILE_TICK_COUNT
    if has_long_names and len(names) > max_tick_count:  # A few letters would not identify one of many categories.
        max_tick_count = _MIN_TILE_TICK_COUNT
    stride = ceil(len(names) / max_tick_count)
    labels = shorten_labels(names, max(available_characters * stride // len(names), _MIN_TILE_LABEL_LENGTH))
    return tuple((float(index), labels[index]) for index in range((stride - 1) // 2, len(names), stride))


def _add_missing_tick(axis: "FeatureAxis", ticks: Ticks, character_width: float) -> Ticks:
    """Append the "missing" tick if the numeric ``axis`` has one, and drop the ticks whose labels would overlap it."""
    if not axis.shows_missing:
        return ticks
    distant_ticks = [
        (coordinate, label)
        for coordinate, label in ticks
        if axis.missing_coordinate - coordinate > (len(label) / 2 + _MISSING_LABEL_MARGIN) * character_width
    ]
    return (*distant_ticks, (axis.missing_coordinate, MISSING_LABEL))


def _compute_category_ticks(axis: "FeatureAxis", available_characters: int) -> tuple[Ticks, bool]:
    """Return a tick for as many slots as fit, and whether the labels must be rotated."""
    names = list_category_names(axis)
    stride = ceil(len(axis.encoded_domain) / (available_characters // _VERTICAL_LABEL_WIDTH))
    # Counting back from the last slot keeps the label of the missing value.
    first_index = (len(names) - 1) % stride if axis.shows_missing else 0
    indices = range(first_index, len(names), stride)
    characters_per_label = available_characters // len(indices)
    rotated_length = int(np.clip(available_characters // 4, _MIN_ROTATED_LABEL_LENGTH, _MAX_ROTATED_LABEL_LENGTH))
    labels = shorten_labels(names, max(characters_per_label, rotated_length))
    ticks = tuple((float(index), labels[index]) for index in indices)
    is_crowded = max(len(label) for _, label in ticks) >= characters_per_label
    return ticks, is_crowded and characters_per_label < rotated_length


def _compute_linear_axis_ticks(axis: "FeatureAxis", max_tick_count: int, available_characters: int) -> Ticks:
    ticks = _compute_uniform_ticks(axis.encoding, *axis.coordinate_range, max_tick_count)
    required_characters = sum(len(label) + _LABEL_SPACING for _, label in ticks)
    if axis.encoding.kind == "number" and required_characters > available_characters:
        return ticks[::2]
    return ticks


def _compute_uniform_ticks(encoding: FeatureEncoding, low: float, high: float, max_tick_count: int) -> Ticks:
    """Return evenly spaced ticks between the encoded values ``low`` and ``high``, labeled in the feature's unit."""
    if encoding.kind == "date":
        return compute_date_ticks(encoding, low, high, max(max_tick_count - 2, 2))
    if encoding.kind == "duration":
        unit_length = encoding.duration_unit[1]
        ticks = compute_numeric_ticks(low / unit_length, high / unit_length, max_tick_count)
        return tuple((value * unit_length, label) for value, label in ticks)
    return compute_numeric_ticks(low, high, max_tick_count, integers_only=bool(encoding.step))


def _compute_transformed_axis_ticks(axis: "FeatureAxis", max_tick_count: int, character_width: float) -> Ticks:
    """Select ticks from groups of candidates in order of priority, skipping those whose labels would overlap."""
    transform = axis.transform
    low, high = map(float, axis.encoded_domain)
    if isinstance(transform, CompressedTailsTransform):
        candidate_groups = [_compute_compressed_tail_ticks(axis.encoding, transform, low, high, max_tick_count)]
    else:
        assert isinstance(transform, LogAxisTransform)
        candidate_groups = [
            compute_log_ticks(low, high, transform.unit, multiples=(0, 1)),
            compute_log_ticks(low, high, transform.unit, multiples=(2, 5)),
            _compute_uniform_ticks(axis.encoding, low, high, max_tick_count),
        ]
    ticks: list[Tick] = []
    for candidates in candidate_groups:
        if len(ticks) >= _SUFFICIENT_TICK_COUNT:
            break
        for encoded_value, label in candidates:
            candidate = (float(transform.to_coordinates(np.array(encoded_value))), label)
            if all(_are_labels_separated(candidate, tick, character_width) for tick in ticks):
                ticks.append(candidate)
    return tuple(sorted(ticks))


def _compute_compressed_tail_ticks(
    encoding: FeatureEncoding, transform: CompressedTailsTransform, low: float, high: float, max_tick_count: int
) -> Ticks:
    """Return uniform ticks in the uncompressed range, then up to one in each tail, all at encoded values."""
    if transform.lower_tail_factor < 1:
        central_min = transform.central_min
    else:
        central_min = low
    if transform.upper_tail_factor < 1:
        central_max = transform.central_max
    else:
        central_max = high
    start, stop = np.clip((central_min, central_max), low, high).tolist()
    if not start < stop:  # The axis lies entirely within one tail.
        start = low
        stop = high
    full_range_ticks = _compute_uniform_ticks(encoding, low, high, max_tick_count + 2)
    outer_ticks = (full_range_ticks[0], full_range_ticks[-1])
    tail_ticks = [(value, label) for value, label in outer_ticks if not start <= value <= stop]
    return (*_compute_uniform_ticks(encoding, start, stop, max(max_tick_count - 2, 3)), *tail_ticks)


def _are_labels_separated(first: Tick, second: Tick, character_width: float) -> bool:
    first_coordinate, first_label = first
    second_coordinate, second_label = second
    min_distance = ((len(first_label) + len(second_label)) / 2 + _LABEL_SPACING) * character_width
    return abs(first_coordinate - second_coordinate) > min_distance
