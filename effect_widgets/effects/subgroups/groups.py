"""Rows grouped by the values of a feature, or by a mapping from group names to rows."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from effect_widgets._typing import IntArray
from effect_widgets.data.features.feature import Feature, select_most_frequent
from effect_widgets.data.features.grids import Bins, compute_quantile_edges
from effect_widgets.data.tables.table import Table


@dataclass(frozen=True, eq=False)
class FeatureGroups:
    """One group per bin, then one for the remaining categories and one for missing values. Those two may be empty."""

    feature: Feature
    bins: Bins
    row_indices: IntArray
    """The rows from which ``bins`` was computed."""

    @property
    def group_count(self) -> int:
        return self.bins.bin_count + 2

    @cached_property
    def group_codes(self) -> IntArray:
        """The group of each of ``row_indices``."""
        return self.assign_group_codes(self.row_indices)

    def assign_group_codes(self, row_indices: IntArray) -> IntArray:
        """Return the group of each row. An unseen numeric value is assigned to the group of the next higher value."""
        values = self.feature.encoded_values[row_indices]
        bins = self.bins
        if self.feature.encoding.is_categorical:
            codes = bins.find_bin_indices(values)
        else:
            if bins.has_intervals:
                upper_bounds = bins.nodes[1:-1]
            else:
                upper_bounds = bins.nodes[:-1]
            codes = np.searchsorted(upper_bounds, values)
        return np.where(np.isnan(values), bins.bin_count + 1, np.where(codes >= 0, codes, bins.bin_count))


def group_by_feature(feature: Feature, row_indices: IntArray, max_values: int, interval_count: int) -> FeatureGroups:
    """Group rows by value if ``feature`` has at most ``max_values`` distinct values.

    Otherwise use the ``max_values`` most frequent categories, or ``interval_count`` quantile intervals.
    """
    distinct_values, weights = feature.compute_value_weights(row_indices)
    if not len(distinct_values):
        bins = Bins(np.array([feature.encoding.min_value]), has_intervals=False)
    elif len(distinct_values) <= max_values:
        bins = Bins(distinct_values, has_intervals=False)
    elif feature.encoding.is_categorical:
        bins = Bins(np.sort(select_most_frequent(distinct_values, weights, max_values)), has_intervals=False)
    else:
        edges = compute_quantile_edges(distinct_values, weights, interval_count)
        # A minimum with the weight of a whole interval, as in a zero-inflated feature, gets its own group.
        if weights[0] >= weights.sum() / interval_count:
            edges = np.r_[edges[0], edges]
        bins = Bins(edges, has_intervals=True)
    return FeatureGroups(feature, bins, row_indices)


def encode_named_groups(
    table: Table, rows_by_name: Mapping[Hashable, ArrayLike], row_indices: IntArray
) -> tuple[IntArray, list[str]]:
    """Return the group code of each of ``row_indices``, and the name of each code.

    A row that is in no group has the code ``len(rows_by_name)``.
    """
    codes = np.full(table.n_rows, len(rows_by_name))
    for code, (name, group_rows) in enumerate(rows_by_name.items()):
        member_indices = table.resolve_row_indices(group_rows, f"by[{name!r}]")
        if np.any(codes[member_indices] < code):
            raise ValueError(
                f"The group {name!r} in by shares rows with another group. Pass overlapping groups in separate calls."
            )
        codes[member_indices] = code
    return codes[row_indices], [str(name) for name in rows_by_name]
