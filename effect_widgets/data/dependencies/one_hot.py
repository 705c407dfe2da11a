"""One-hot groups: dummy columns that together represent one categorical feature."""

import re
from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaln

from effect_widgets._typing import BoolArray, FloatArray, IntArray
from effect_widgets.data.dependencies.numeric_columns import (
    count_distinct_values,
    extract_numeric_columns,
    to_float_array,
)
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.tables.adapters import ColumnEdits, TableAdapter, to_edit_array
from effect_widgets.validation import format_list

DROPPED_CATEGORY = "(other)"
"""The category of the rows in which no dummy is active."""
_SEPARATOR_PATTERN = re.compile(r"[_=\[.:\- ]+")
_SEPARATOR_PATTERNS_BY_STRENGTH = (re.compile(r"=|\["), re.compile(r"_|:|(?<!\d)\.(?! )|\.(?![\d ])"))
"""The separators that rarely occur in a category, and those that do more often. Spaces and hyphens come last."""
_CATEGORY_SUFFIX_PATTERN = re.compile(r"^\[(?:T\.)?(.*)\]$|^[_=.:\- ](.*)")
"""The category in a suffix such as "[T.red]", "[red]" or "_red"."""
SIGNIFICANCE_LEVEL = 0.001
_SIGNIFICANCE_LEVEL_IF_COMPLETE = 0.05
_MAX_REMOVED_COLUMNS = 3


class OneHotFeature(Feature):
    """A categorical feature that sets several columns, to the values that they have in a row of the category."""

    def __init__(
        self,
        name: Hashable,
        column_index: int,
        series: pd.Series,
        member_columns: dict[int, pd.Series],
        weights: FloatArray | None,
    ) -> None:
        super().__init__(name, column_index, series, weights, is_categorical=True)
        self.member_columns = member_columns

    @property
    def edited_column_indices(self) -> list[int]:
        return list(self.member_columns)

    def build_edits(self, encoded_values: FloatArray) -> ColumnEdits:
        row_indices = self._category_row_indices[np.nan_to_num(encoded_values, nan=-1).astype(int)]
        if np.any(row_indices < 0):
            raise ValueError(f"{self.name!r} is a group of dummy columns, so it cannot be missing. Give it a category.")
        return {index: to_edit_array(column.take(row_indices)) for index, column in self.member_columns.items()}

    def encode_dummy_values(self, dummy_values: Mapping[int, Any]) -> float:
        """Return the code of the category that ``dummy_values``, keyed by column index, represent."""
        codes = np.arange(len(self.encoding.categories), dtype=float)
        if self.has_missing:
            codes = np.append(codes, np.nan)
        column_matches = [
            np.isclose(to_float_array(edit), float(dummy_values[index]))
            for index, edit in self.build_edits(codes).items()
            if index in dummy_values
        ]
        is_match = np.all(column_matches, axis=0)
        if not is_match.any():
            raise ValueError(
                f"row sets the dummies of {self.name!r} as no row of X does. Give {self.name!r} a category."
            )
        return float(codes[is_match.argmax()])


@dataclass(frozen=True, eq=False)
class OneHotGroup:
    """The dummy columns of one categorical feature, with the category of each."""

    name: Hashable
    column_indices: list[int]
    categories: list[Hashable]
    indicator_matrix: BoolArray
    """Whether each dummy is active in each row, of shape (dummies, rows)."""
    unseen_column_indices: tuple[int, ...] = ()
    """The dummies of categories that occur in no row, as after a train-test split. They remain inactive."""

    @cached_property
    def category_codes(self) -> IntArray:
        """The 1-based index of the active dummy in each row, or 0 if none is active."""
        return np.where(self.indicator_matrix.any(axis=0), self.indicator_matrix.argmax(axis=0) + 1, 0)

    @property
    def category_series(self) -> pd.Series:
        categories = pd.Index([DROPPED_CATEGORY, *self.categories], dtype=object)
        return pd.Series(pd.Categorical.from_codes(self.category_codes, categories))


def to_indicator(column: pd.Series) -> BoolArray | None:
    """Return where ``column`` has the higher of its two values, or None unless it has exactly two."""
    values = to_float_array(column)
    is_active = values == values.max()
    is_binary = not is_active.all() and np.all(is_active | (values == values.min()))
    return is_active if is_binary else None


def _is_never_active(column: pd.Series) -> bool:
    values = to_float_array(column)
    return bool(values.min() == values.max() <= 0)


def _parse_categories(column_names: list[Hashable], prefix: str) -> list[Hashable]:
    """Return the category that follows ``prefix`` in each of ``column_names``, as integers if all are integers.

    Return ``column_names`` unchanged if a category would be repeated, empty or equal to ``DROPPED_CATEGORY``.
    """
    texts = [_CATEGORY_SUFFIX_PATTERN.sub(r"\1\2", str(name).removeprefix(prefix)) for name in column_names]
    if len({*texts, DROPPED_CATEGORY, ""}) < len(texts) + 2:
        return column_names
    if all(re.fullmatch("0|[1-9][0-9]*", text) for text in texts):
        return [int(text) for text in texts]
    return list(texts)


def _list_prefixes(name: Hashable) -> list[str]:
    """Return each non-empty prefix of ``name`` that is followed by a separator."""
    if not isinstance(name, str):
        return []
    return [name[: match.start()] for match in _SEPARATOR_PATTERN.finditer(name) if match.start()]


def _are_exclusive(indicators: BoolArray) -> bool:
    """Return whether ``indicators``, of shape (columns, rows), has several columns and no row with two active."""
    return len(indicators) > 1 and bool(indicators.sum(axis=0).max() <= 1)


def compute_exclusion_log_probability(active_counts: IntArray, row_count: int) -> float:
    """Return the log probability that independent binary columns with ``active_counts`` are never active together."""
    available_counts = row_count - (np.cumsum(active_counts) - active_counts)
    log_probabilities = (
        gammaln(available_counts + 1)
        - gammaln(available_counts - active_counts + 1)
        - gammaln(row_count + 1)
        + gammaln(row_count - active_counts + 1)
    )
    return float(log_probabilities.sum())


def _is_one_hot_group(indicators: BoolArray) -> bool:
    """Return whether the columns are mutually exclusive, and independent binary columns would be unlikely to be."""
    if not _are_exclusive(indicators):
        return False
    if indicators.any(axis=0).all():
        significance_level = _SIGNIFICANCE_LEVEL_IF_COMPLETE
    else:
        significance_level = SIGNIFICANCE_LEVEL
    log_probability = compute_exclusion_log_probability(indicators.sum(axis=1), indicators.shape[1])
    return bool(log_probability < np.log(significance_level))


def _find_complete_subset(indicators: BoolArray) -> IntArray:
    """Return the indices of columns of which exactly one is active in each row, or an empty array.

    The search removes the column with the most conflicts, up to ``_MAX_REMOVED_COLUMNS`` times.
    """
    subset = np.arange(len(indicators))
    for _ in range(min(_MAX_REMOVED_COLUMNS, len(indicators) - 2)):
        conflict_counts = indicators[subset] @ (indicators[subset].sum(axis=0) > 1).astype(int)
        subset = np.delete(subset, conflict_counts.argmax())
        if np.all(indicators[subset].sum(axis=0) == 1):
            return subset
    return subset[:0]


def build_declared_groups(
    adapter: TableAdapter, column_names: list[Hashable], indices_by_group: dict[Hashable, list[int]]
) -> list[OneHotGroup]:
    """Validate and build the groups that the ``one_hot`` argument declares."""
    groups = []
    for name, column_indices in indices_by_group.items():
        member_names = [column_names[index] for index in column_indices]
        numeric_indices, _ = extract_numeric_columns(adapter, np.zeros(1, dtype=int), column_indices)
        indicators = [
            to_indicator(adapter.get_column(index)) if index in numeric_indices else None for index in column_indices
        ]
        nonbinary_names = [
            member_name for member_name, indicator in zip(member_names, indicators, strict=True) if indicator is None
        ]
        if nonbinary_names:
            raise ValueError(
                f"one_hot[{name!r}] has columns without exactly two values: {format_list(nonbinary_names)}. "
                "Remove them from the group."
            )
        indicator_matrix = np.array(indicators).reshape(len(column_indices), -1)
        has_conflict = indicator_matrix.sum(axis=0) > 1
        if has_conflict.any():
            raise ValueError(
                f"one_hot[{name!r}] has several active columns in row {has_conflict.argmax()}, so they are not one "
                "categorical feature. Remove the columns that are separate binary features."
            )
        groups.append(OneHotGroup(name, column_indices, _parse_categories(member_names, str(name)), indicator_matrix))
    return groups


def _group_by_prefix(column_names: list[Hashable], column_indices: list[int]) -> dict[str, list[int]]:
    indices_by_prefix: dict[str, list[int]] = defaultdict(list)
    for index in column_indices:
        for prefix in _list_prefixes(column_names[index]):
            indices_by_prefix[prefix].append(index)
    return indices_by_prefix


def _find_dummy_candidates(
    adapter: TableAdapter, indices_by_prefix: dict[str, list[int]], sample_rows: IntArray
) -> tuple[dict[int, BoolArray], set[int]]:
    """Return the indicator of each binary column, and the indices of the columns that are never active.

    Only columns that share a prefix with another column are considered.
    """
    column_indices = sorted({index for indices in indices_by_prefix.values() if len(indices) > 1 for index in indices})
    numeric_indices, sample = extract_numeric_columns(adapter, sample_rows, column_indices)
    indicators = {}
    inactive_indices = set()
    for index, distinct_count in zip(numeric_indices, count_distinct_values(sample), strict=True):
        if distinct_count > 2:
            continue
        column = adapter.get_column(index)
        indicator = to_indicator(column)
        if indicator is not None:
            indicators[index] = indicator
        elif _is_never_active(column):
            inactive_indices.add(index)
    return indicators, inactive_indices


def _infer_group_name(member_names: list[Hashable], column_names: list[Hashable]) -> str:
    """Return the common prefix of ``member_names`` that names their feature.

    The categories may share a first word, as in ``city_San Diego`` and ``city_San Jose``, so the prefix is the name
    of a column if possible, and otherwise the longest one that ends at the strongest kind of separator.
    """
    first_name = str(member_names[0])
    common_prefixes = set.intersection(*(set(_list_prefixes(name)) for name in member_names))

    def rank_prefix(prefix: str) -> tuple[bool, list[bool], int]:
        matches = [bool(pattern.match(first_name, len(prefix))) for pattern in _SEPARATOR_PATTERNS_BY_STRENGTH]
        return prefix in column_names, matches, len(prefix)

    return max(common_prefixes, key=rank_prefix)


def find_one_hot_groups(
    adapter: TableAdapter, column_names: list[Hashable], column_indices: list[int], sample_rows: IntArray
) -> tuple[list[OneHotGroup], list[OneHotGroup]]:
    """Return the one-hot groups among ``column_indices``, and those that have too few rows to exclude chance.

    ``sample_rows`` is used to exclude most columns quickly.
    """
    indices_by_prefix = _group_by_prefix(column_names, column_indices)
    indicators, inactive_indices = _find_dummy_candidates(adapter, indices_by_prefix, sample_rows)
    groups = []
    # The prefix "home" may match the groups "home_type" and "home_owner" as well as a group "home". The first pass
    # removes the longer prefixes' columns, and the second finds the group in the remaining columns.
    for is_second_pass in (False, True):
        for prefix in sorted(indices_by_prefix, key=len):
            member_indices = [index for index in indices_by_prefix[prefix] if index in indicators]
            if len(member_indices) < 2:
                continue
            indicator_matrix = np.array([indicators[index] for index in member_indices])
            if is_second_pass and not _is_one_hot_group(indicator_matrix):
                subset = _find_complete_subset(indicator_matrix)
                member_indices = [member_indices[subset_index] for subset_index in subset]
                indicator_matrix = indicator_matrix[subset]
            if not _is_one_hot_group(indicator_matrix):
                continue
            member_names = [column_names[index] for index in member_indices]
            name = _infer_group_name(member_names, column_names)
            unseen_indices = tuple(index for index in indices_by_prefix[name] if index in inactive_indices)
            categories = _parse_categories(member_names, name)
            groups.append(OneHotGroup(name, member_indices, categories, indicator_matrix, unseen_indices))
            inactive_indices -= set(unseen_indices)
            for index in member_indices:
                del indicators[index]
    return groups, _find_unconfirmed_groups(column_names, indices_by_prefix, indicators)


def _find_unconfirmed_groups(
    column_names: list[Hashable], indices_by_prefix: dict[str, list[int]], indicators: dict[int, BoolArray]
) -> list[OneHotGroup]:
    """Return a group for each prefix whose columns in ``indicators`` are never active together."""
    groups = []
    for prefix in sorted(indices_by_prefix, key=len):
        member_indices = [index for index in indices_by_prefix[prefix] if index in indicators]
        indicator_matrix = np.array([indicators[index] for index in member_indices])
        if _are_exclusive(indicator_matrix):
            member_names = [column_names[index] for index in member_indices]
            name = _infer_group_name(member_names, column_names)
            groups.append(OneHotGroup(name, member_indices, member_names, indicator_matrix))
    return groups
