"""Groups of rows that are not independent of each other: clusters, or contiguous blocks of a time series."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np
import pandas as pd

from effect_widgets._typing import IntArray
from effect_widgets.data.features.index_levels import is_time_index
from effect_widgets.data.tables.model_declarations import RowDeclarations

_MIN_GROUP_COUNT = 5
_MIN_BLOCK_COUNT = 10
_MAX_BLOCK_COUNT = 20
_ROWS_PER_BLOCK = 200
"""Adjacent blocks are nearly independent only if they are long, so more rows first make longer blocks, not more."""
_MIN_TIME_SERIES_ROWS = 30


@dataclass(frozen=True, eq=False)
class RowGroups:
    """A partition of a table's rows into groups, which are independent of each other."""

    codes: IntArray
    """The group of each row, from 0 to the number of groups minus 1."""
    is_user_defined: bool = True
    """Whether they come from the ``groups`` option, rather than from a model or the index."""
    time_ranks: IntArray | None = None
    """For blocks of a time series, the rank of each row in time. Rows at the same time have the same rank."""
    column_index: int | None = None
    """The column of X that holds the labels, if there is one."""
    parts: tuple[tuple[int, "RowGroups | None"], ...] = ()
    """For concatenated tables, the end of each one's rows, and the kind of groups that those rows had in it."""

    @property
    def are_time_blocks(self) -> bool:
        return self.time_ranks is not None

    @property
    def group_count(self) -> int:
        return int(self.codes.max()) + 1

    def restrict_to_rows(self, row_indices: IntArray) -> "RowGroups | None":
        """Return the groups that apply to ``row_indices``: for the rows of one concatenated table, its own."""
        if not self.parts or not len(row_indices):
            return self
        stops = [stop for stop, _ in self.parts]
        first_part, last_part = np.searchsorted(stops, [row_indices.min(), row_indices.max()], side="right")
        if first_part != last_part:
            return self
        return self.parts[first_part][1]

    def select_codes(self, row_indices: IntArray) -> IntArray:
        """Return consecutive group codes for ``row_indices``.

        A time series is divided again, so that a short period, such as a test set, has as many blocks as it would
        have in a table of its own.
        """
        if self.time_ranks is None:
            return pd.factorize(self.codes[row_indices])[0]
        return _assign_time_blocks(self.time_ranks[row_indices])


def build_labeled_groups(labels: pd.Series, column_index: int | None = None) -> RowGroups:
    """Build the groups for the user's ``labels``, which are those of the column ``column_index`` if that is given."""
    try:
        codes, distinct_labels = pd.factorize(labels)
    except (TypeError, NotImplementedError):
        raise ValueError("groups holds lists or other containers. Give each row a string or a number.") from None
    if (codes < 0).any():
        raise ValueError(f"groups is missing in row {codes.argmin()}. Give such rows a separate label.")
    if len(distinct_labels) < _MIN_GROUP_COUNT:
        raise ValueError(
            f"groups has {len(distinct_labels)} different labels, too few to resample: at least {_MIN_GROUP_COUNT} "
            "are required. Each label should identify related rows, such as those of one patient."
        )
    return RowGroups(codes, column_index=column_index)


def find_default_groups(index_labels: pd.Index, declarations: Sequence[RowDeclarations]) -> RowGroups | None:
    """Return the clusters that the models declare, or else the blocks of a time series, or else None.

    Of different clusterings the coarsest is used, because it allows for any that is nested in it.
    """
    clusterings = [
        RowGroups(pd.factorize(declared.group_codes)[0], is_user_defined=False)
        for declared in declarations
        if declared.group_codes is not None
    ]
    clusterings = [groups for groups in clusterings if groups.group_count > 1]
    if clusterings:
        return min(clusterings, key=lambda groups: groups.group_count)
    time_ranks = _find_time_ranks(index_labels, declarations)
    if time_ranks is None or len(time_ranks) < _MIN_TIME_SERIES_ROWS or time_ranks.max() + 1 < _MIN_BLOCK_COUNT:
        return None
    return RowGroups(_assign_time_blocks(time_ranks), is_user_defined=False, time_ranks=time_ranks)


def is_time_ordered(index_labels: pd.Index) -> bool:
    """Return whether the index, or its first level, has dates or periods in ascending or descending order."""
    times = index_labels.get_level_values(0)
    return (
        is_time_index(times) and not times.hasnans and (times.is_monotonic_increasing or times.is_monotonic_decreasing)
    )


def _find_time_ranks(index_labels: pd.Index, declarations: Sequence[RowDeclarations]) -> IntArray | None:
    """Return the rank of each row in time, from 0 and without skipping any, or None unless it is a time series."""
    for declared in declarations:
        if declared.time_order is not None:
            return np.unique(declared.time_order, return_inverse=True)[1]
    if is_time_ordered(index_labels):
        times = index_labels.get_level_values(0)
        ranks = np.r_[0, np.cumsum(np.asarray(times[1:] != times[:-1], dtype=bool))]
        if times.is_monotonic_increasing:
            return ranks
        return ranks[-1] - ranks
    if any(declared.is_time_series for declared in declarations):
        return np.arange(len(index_labels))
    return None


def _assign_time_blocks(time_ranks: IntArray) -> IntArray:
    """Return the block of each row. Blocks have about equal row counts, and rows of one rank share a block."""
    row_count = len(time_ranks)
    if not row_count:
        return time_ranks
    block_count = min(max(row_count // _ROWS_PER_BLOCK, _MIN_BLOCK_COUNT), _MAX_BLOCK_COUNT)
    rank_sizes = np.bincount(time_ranks)
    is_present = rank_sizes > 0
    if rank_sizes.max() * block_count > row_count:
        # One rank would fill several blocks and so leave too few. Equal numbers of ranks are used instead.
        rank_sizes = is_present.astype(int)
    block_by_rank = (np.cumsum(rank_sizes) - rank_sizes) * block_count // rank_sizes.sum()
    block_by_rank[is_present] = pd.factorize(block_by_rank[is_present])[0]
    return block_by_rank[time_ranks]


def concatenate_groups(groups_per_table: Sequence[RowGroups | None], row_counts: Sequence[int]) -> RowGroups | None:
    """Concatenate the groups of several tables, which share none. In a table without groups, each row is one."""
    if all(groups is None for groups in groups_per_table):
        return None
    filled_groups = [
        groups or RowGroups(np.arange(row_count), is_user_defined=False)
        for groups, row_count in zip(groups_per_table, row_counts, strict=True)
    ]
    codes = _concatenate_codes([groups.codes for groups in filled_groups])
    time_ranks = _concatenate_codes(
        [groups.codes if groups.time_ranks is None else groups.time_ranks for groups in filled_groups]
    )

    def combine_groups(members: list[RowGroups]) -> RowGroups:
        is_user_defined = any(groups.is_user_defined for groups in members)
        are_time_blocks = all(groups.are_time_blocks for groups in members)
        return RowGroups(codes, is_user_defined, time_ranks if are_time_blocks else None)

    part_groups = [groups and combine_groups([groups]) for groups in groups_per_table]
    return replace(combine_groups(filled_groups), parts=tuple(zip(accumulate(row_counts), part_groups, strict=True)))


def _concatenate_codes(codes_per_table: Sequence[IntArray]) -> IntArray:
    """Concatenate zero-based codes, with those of each table after those of the previous one."""
    offsets = np.cumsum([0, *(codes.max() + 1 for codes in codes_per_table[:-1])])
    return np.concatenate([codes + offset for codes, offset in zip(codes_per_table, offsets, strict=True)])
