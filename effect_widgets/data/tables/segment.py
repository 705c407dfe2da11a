"""The rows that an explainer uses: all rows of a table, or a subset."""

from collections.abc import Hashable
from functools import cached_property

import numpy as np

from effect_widgets._typing import BoolArray, IntArray
from effect_widgets.data.features.distribution import FeatureDistribution
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.tables.table import Table

SplitPath = tuple[tuple[Hashable, Hashable], ...]


class Segment:
    """The rows of ``table`` that ``row_mask`` selects, or all rows. Samples use the table's seeded row order."""

    def __init__(
        self,
        table: Table,
        row_mask: BoolArray | None = None,
        split_path: SplitPath | None = (),
        is_separate_table: bool = False,
    ) -> None:
        self.table = table
        self.row_mask = row_mask
        if row_mask is None:
            self.n_rows = table.n_rows
        else:
            self.n_rows = int(row_mask.sum())
        self.split_path = split_path
        """The (feature, key) pair of each split that produced this segment, or None if a split was not by a feature."""
        self.is_separate_table = is_separate_table
        """Whether the rows were a separate table, such as a test set, before tables were concatenated."""
        self._samples_by_size: dict[int, IntArray] = {}
        self._distributions: dict[Feature, FeatureDistribution] = {}

    def with_table(self, table: Table) -> "Segment":
        """Return a segment with the same rows of ``table``, which must have the same data."""
        return Segment(table, self.row_mask, self.split_path, self.is_separate_table)

    @cached_property
    def shuffled_row_indices(self) -> IntArray:
        row_indices = self.table.shuffled_row_indices
        if self.row_mask is None:
            return row_indices
        return row_indices[self.row_mask[row_indices]]

    @property
    def row_indices(self) -> IntArray:
        return self.sample_row_indices(self.n_rows)

    def get_distribution(self, feature: Feature) -> FeatureDistribution:
        if self.row_mask is None:
            return feature.full_distribution
        return self._distributions.setdefault(feature, feature.create_distribution(self.row_indices))

    def sample_row_indices(self, size: int) -> IntArray:
        """Return at most ``size`` sorted, read-only row indices. A sample is a subset of every larger sample."""
        if self.row_mask is None:
            return self.table.sample_row_indices(size)
        size = min(size, self.n_rows)
        if size not in self._samples_by_size:
            self._samples_by_size[size] = np.sort(self.shuffled_row_indices[:size])
            self._samples_by_size[size].flags.writeable = False
        return self._samples_by_size[size]
