"""Calendar order for categories that are English month or weekday names."""

from collections.abc import Sequence

_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_MIN_CATEGORY_COUNT = 3
_MAX_CATEGORY_COUNT = 13
"""Twelve months and one placeholder."""
_MIN_ABBREVIATION_LENGTH = 3
_PLACEHOLDER_PREFIX = "("
"""The prefix of a placeholder category: the "(other)" of a one-hot group, or a user's, such as "(missing)"."""


def compute_calendar_order(categories: Sequence[object]) -> list[int]:
    """Return the indices that sort ``categories`` in calendar order, with placeholders first.

    Return the identity order unless the categories are all months or all weekdays, and in alphabetical order.
    """
    indices = list(range(len(categories)))
    if not _MIN_CATEGORY_COUNT <= len(categories) <= _MAX_CATEGORY_COUNT:
        return indices
    names_by_index = {}
    for index, category in enumerate(categories):
        if not isinstance(category, str):
            return indices
        if not category.startswith(_PLACEHOLDER_PREFIX):
            names_by_index[index] = category
    if list(names_by_index.values()) != sorted(names_by_index.values()):
        return indices
    for calendar_names in (_MONTHS.split(), _WEEKDAYS.split()):
        ranks_by_abbreviation = {
            name[:length]: rank
            for rank, name in enumerate(calendar_names)
            for length in range(_MIN_ABBREVIATION_LENGTH, len(name) + 1)
        }
        ranks = {
            index: ranks_by_abbreviation.get(name.strip(" .").lower(), -1) for index, name in names_by_index.items()
        }
        if min(ranks.values(), default=-1) >= 0:
            return sorted(indices, key=lambda index: ranks.get(index, -1))
    return indices
