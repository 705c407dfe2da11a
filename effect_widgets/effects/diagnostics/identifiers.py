"""Findings of the kind ``identifier``: a row number or key on which the predictions depend."""

import re

import numpy as np

from effect_widgets._typing import FloatArray
from effect_widgets.data.features.feature import Feature
from effect_widgets.effects.diagnostics.detector import DetectorInput, format_size
from effect_widgets.effects.rankings.importance import summarize_feature
from effect_widgets.results.findings import Finding

_MIN_KEY_COUNT = 30
_MIN_DISTINCT_FRACTION = 0.9
_MIN_FRACTION_OF_PREDICTION_STD = 0.05
"""The importance from which a model relies on a key."""
_KEY_NAME_PATTERN = re.compile(r"(?i:(^|[\W_])(id|key|uuid|guid)$|^id[\W_]|^row_?(names?|id)$)|[a-z](ID|Id|Key)$")
_AGE_AND_YEAR_RANGES = ((10, 120), (1600, 2100))
"""A table may have one row for each age or year."""
_DENSITY_WINDOW = 8
_MIN_EXPECTED_DUPLICATES = 7
_MAX_FRACTION_OF_EXPECTED_DUPLICATES = 0.1
_MIN_SPARSE_KEY = 5e6
_TIMESTAMP_RANGE = (5e8, 2.5e9)
"""The Unix times from 1985 to 2049, in seconds."""
_MAX_KOLMOGOROV_STATISTIC = 1.95
"""The value that a uniform sample exceeds with a probability of 0.001."""


def detect_identifier(detector_input: DetectorInput, feature: Feature) -> list[Finding]:
    """Return a finding if ``feature``, which may be a fixed column of text, is a key that the model relies on."""
    context = detector_input.context
    if not context.table.is_used_by_model(feature.edited_column_indices):
        return []
    if feature.encoding.kind == "fixed":
        missing_codes = context.table.missing_codes.get(feature.column_index, ())
        feature = Feature(feature.name, feature.column_index, feature.series, feature.weights, True, missing_codes)
    if not _is_key(feature):
        return []
    size = summarize_feature(detector_input.sweep_context, feature).importance
    if size <= _MIN_FRACTION_OF_PREDICTION_STD * detector_input.prediction_std:
        return []
    message = (
        f"{feature.name} looks like a row number or key, yet the model relies on it, with an importance of "
        f"{format_size(size)}; if it is one, refit without it."
    )
    return [Finding("identifier", feature.name, None, size, message)]


def _is_key(feature: Feature) -> bool:
    """Return whether the values of ``feature`` look assigned to the rows, rather than measured."""
    if feature.encoding.kind not in ("number", "category"):
        return False
    values = feature.compute_value_weights()[0]
    values = values[feature.sentinels.find_real_slice(values)]
    if len(values) < _MIN_KEY_COUNT or (values % 1).any():
        return False
    if _KEY_NAME_PATTERN.search(str(feature.name)):  # A key of customers or patients repeats.
        return True
    is_counted = (feature.encoded_values >= values[0]) & (feature.encoded_values <= values[-1])
    if feature.weights is not None:
        is_counted &= feature.weights > 0
    row_count = int(is_counted.sum())
    if len(values) < _MIN_DISTINCT_FRACTION * row_count:
        return False
    if feature.encoding.is_categorical:
        return True
    if any(low <= values[0] and values[-1] <= high for low, high in _AGE_AND_YEAR_RANGES):
        return False
    return _has_too_few_duplicates(values, row_count) or (len(values) == row_count and _is_sparse_key(values))


def _has_too_few_duplicates(values: FloatArray, row_count: int) -> bool:
    """Return whether the sorted distinct integers ``values`` repeat far less than measurements as dense would."""
    step = np.gcd.reduce(np.minimum(np.diff(values), 2.0**53).astype(np.int64))
    densities = _DENSITY_WINDOW * step / (values[_DENSITY_WINDOW:] - values[:-_DENSITY_WINDOW])
    # Among independent draws with d rows for each possible value, a fraction of about d / 2 repeats an earlier one.
    expected_count = densities.sum() / 2
    duplicate_count = row_count - len(values)
    return bool(
        expected_count >= _MIN_EXPECTED_DUPLICATES
        and duplicate_count <= _MAX_FRACTION_OF_EXPECTED_DUPLICATES * expected_count
    )


def _is_sparse_key(values: FloatArray) -> bool:
    """Return whether the sorted ``values`` are long numbers that fill their range evenly, and are not Unix times."""
    if values[0] < 0 or values[-1] < _MIN_SPARSE_KEY:
        return False
    low, high = _TIMESTAMP_RANGE
    if any(low * unit <= values[0] and values[-1] <= high * unit for unit in (1, 1e3, 1e6, 1e9)):
        return False
    deviations = (values - values[0]) / (values[-1] - values[0]) - np.linspace(0, 1, len(values))
    return bool(np.abs(deviations).max() * np.sqrt(len(values)) <= _MAX_KOLMOGOROV_STATISTIC)
