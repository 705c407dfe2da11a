"""Text that describes a group of rows by one feature. It is derived from the rows' values, so it holds for them."""

from typing import NamedTuple

import numpy as np

from effect_widgets._typing import FloatArray
from effect_widgets.data.features.encoding import format_exact_number
from effect_widgets.data.features.feature import Feature

_MAX_INTERVAL_COUNT = 2
_MAX_SHORT_LIST_LENGTH = 4
"""A longer list of categories is replaced by its complement, if that is shorter."""
_FLOAT64_DIGITS = 17


class Condition(NamedTuple):
    """The text of a condition, and whether it needs parentheses inside a conjunction."""

    text: str
    needs_parentheses: bool = False


def format_rule(feature: Feature, inside_values: FloatArray, outside_values: FloatArray) -> str:
    """Return the text of ``build_condition``."""
    return build_condition(feature, inside_values, outside_values).text


def build_condition(feature: Feature, inside_values: FloatArray, outside_values: FloatArray) -> Condition:
    """Build a condition on ``feature`` that holds for ``inside_values`` and not for ``outside_values``.

    Both are encoded values, and they must be disjoint.
    """
    is_name_ambiguous = _is_ambiguous(str(feature.name))
    included = _list_known_values(inside_values)
    excluded = _list_known_values(outside_values)
    if not len(included):
        return Condition(f"{feature.name} is missing", is_name_ambiguous)
    if not len(excluded):
        return Condition(f"{feature.name} is known", is_name_ambiguous)
    if feature.encoding.is_categorical:
        condition = _build_categorical_condition(feature, included, excluded)
    elif _count_intervals(included, excluded) > _MAX_INTERVAL_COUNT >= _count_intervals(excluded, included):
        return Condition(f"not ({format_rule(feature, outside_values, inside_values)})")
    else:
        condition = _build_numeric_condition(feature, included, excluded)
    if np.isnan(inside_values).any():
        return Condition(f"{condition.text} or missing", needs_parentheses=True)
    return Condition(condition.text, condition.needs_parentheses or is_name_ambiguous)


def has_short_rule(feature: Feature, inside_values: FloatArray, outside_values: FloatArray) -> bool:
    """Return whether ``feature`` is categorical, or else whether either side is at most two intervals."""
    if feature.encoding.is_categorical:
        return True
    included = _list_known_values(inside_values)
    excluded = _list_known_values(outside_values)
    return min(_count_intervals(included, excluded), _count_intervals(excluded, included)) <= _MAX_INTERVAL_COUNT


def _list_known_values(encoded_values: FloatArray) -> FloatArray:
    return np.unique(encoded_values[~np.isnan(encoded_values)])


def _count_intervals(included: FloatArray, excluded: FloatArray) -> int:
    """Return the number of intervals that cover the sorted values ``included`` and none of ``excluded``."""
    return len(np.unique(np.searchsorted(excluded, included)))


def join_rules(first: Condition, second: Condition) -> str:
    """Format the conjunction of two conditions."""
    return " and ".join(f"({part.text})" if part.needs_parentheses else part.text for part in (first, second))


def _is_ambiguous(name: str) -> bool:
    """Return whether a user's feature or category ``name`` reads as a disjunction, such as "college or higher"."""
    return " or " in name


def _build_categorical_condition(feature: Feature, included: FloatArray, excluded: FloatArray) -> Condition:
    is_negated = len(included) > _MAX_SHORT_LIST_LENGTH and len(excluded) < len(included)
    categories = excluded if is_negated else included
    labels = [feature.encoding.format_value(category) for category in categories]
    is_ambiguous = any(map(_is_ambiguous, labels))
    if len(labels) == 1:
        operator = "≠" if is_negated else "="
        return Condition(f"{feature.name} {operator} {labels[0]}", is_ambiguous)
    operator = "not in" if is_negated else "in"
    return Condition(f"{feature.name} {operator} {{{', '.join(labels)}}}", is_ambiguous)


def _build_numeric_condition(feature: Feature, included: FloatArray, excluded: FloatArray) -> Condition:
    """Describe the sorted values ``included`` as intervals. A run has no excluded value inside it."""
    insertion_indices, run_starts = np.unique(np.searchsorted(excluded, included), return_index=True)
    runs = np.split(included, run_starts[1:])
    intervals = [
        _format_interval(feature, run, excluded, insertion_index)
        for run, insertion_index in zip(runs, insertion_indices, strict=True)
    ]
    return Condition(" or ".join(intervals), needs_parentheses=len(intervals) > 1)


def _format_interval(feature: Feature, run: FloatArray, excluded: FloatArray, insertion_index: int) -> str:
    """Format the consecutive values ``run``, which lie immediately below ``excluded[insertion_index]``."""
    name = feature.name
    if len(run) == 1:
        value_text = feature.encoding.format_value(run[0])
        if value_text == feature.encoding.format_exact_value(run[0]):
            return f"{name} = {value_text}"
    if insertion_index == 0:
        return f"{name} ≤ {_format_threshold(feature, run[-1], excluded[0])}"
    previous_value = excluded[insertion_index - 1]
    open_lower_bound = _format_threshold(feature, previous_value, run[0])
    if insertion_index == len(excluded):
        return f"{name} > {open_lower_bound}"
    closed_lower_bound = _format_threshold(feature, run[0], previous_value)
    upper_bound = _format_threshold(feature, run[-1], excluded[insertion_index])
    # Use the lower bound with fewer digits. On a tie, use the closed one if no value can lie between the two.
    extra_digits = len(closed_lower_bound.rstrip("0")) - len(open_lower_bound.rstrip("0"))
    if extra_digits < 0 or (extra_digits == 0 and run[0] - previous_value == feature.encoding.step):
        return f"{closed_lower_bound} ≤ {name} ≤ {upper_bound}"
    return f"{open_lower_bound} < {name} ≤ {upper_bound}"


def _format_threshold(feature: Feature, start: float, stop: float) -> str:
    """Format the value with the fewest digits from ``start``, inclusive, to ``stop``, exclusive, in either order."""
    start_text = feature.encoding.format_exact_value(start)
    if feature.encoding.kind != "number" or not np.isfinite(start + stop):
        return start_text
    direction = np.sign(stop - start)
    min_decimals = -int(np.floor(np.log10(max(abs(start), abs(stop))))) - 1
    for decimals in range(min_decimals, min_decimals + _FLOAT64_DIGITS):
        for threshold in (round(float(start), decimals), round(float(start + stop) / 2, decimals)):
            # A float32 column is compared with the threshold in its own dtype.
            stored_threshold = feature.round_to_dtype(np.array([threshold]))[0]
            if direction * start <= direction * threshold < direction * stop and stored_threshold != stop:
                return format_exact_number(threshold)
    return start_text
