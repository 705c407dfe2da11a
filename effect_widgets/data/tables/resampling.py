"""Random halves of a table's rows, drawn without replacement.

An average varies between halves as it would between new tables of the full size, so the spread of refits needs no
rescaling. Unlike a draw with replacement, a half cannot put a row on both sides of a model's own validation split.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.tables.table import Table

_SEED_UPPER_BOUND = 2**31 - 1
_MAX_RARE_STRATUM_SIZE = 30
"""A half lacks a stratum of more units with a probability below 1e-9."""
_MAX_ADDED_FRACTION = 0.2
"""The limit on the expected fraction of the units that is added to a half to complete the categories."""
_MAX_HYPERGEOMETRIC_TOTAL = 10**9


class Subsample(NamedTuple):
    """The training rows of one fit."""

    row_offsets: IntArray
    """Indices into the rows that the sampler was given. No row occurs twice."""
    counts: IntArray | None = None
    """With count weights, how many observations of each of those rows are included."""
    success_counts: IntArray | None = None
    """With binomial trials, the successes among ``counts``."""
    seed: int | None = None
    """The seed for the fit. None keeps the model's own."""
    unit_count: int = 0
    """For a half, the number of rows, groups or observations that were drawn."""


class _RareStrata(NamedTuple):
    """The strata of one partition of the rows that a half may lack, as distinct (unit, stratum) pairs."""

    unit_indices: IntArray
    stratum_indices: IntArray
    sizes: FloatArray
    """The number of units in each stratum."""

    def count_drawn_units(self, drawn_counts: IntArray) -> FloatArray:
        return np.bincount(self.stratum_indices, drawn_counts[self.unit_indices], len(self.sizes))

    def choose_units(self, is_selected: np.ndarray, rng: np.random.Generator) -> IntArray:
        """Return one random unit from each stratum that ``is_selected``."""
        pair_indices = rng.permutation(np.flatnonzero(is_selected[self.stratum_indices]))
        first_indices = np.unique(self.stratum_indices[pair_indices], return_index=True)[1]
        return self.unit_indices[pair_indices[first_indices]]


def _iter_value_strata(values: FloatArray) -> Iterator[np.ndarray]:
    """Yield the partitions of a numeric column by missing values, and by the common value of a sparse column."""
    is_missing = np.isnan(values)
    if is_missing.any():
        yield is_missing
    if not is_missing.all():
        is_median = values == np.nanmedian(values)
        if 0.5 < is_median.mean() < 1:
            yield is_median


def iter_feature_strata(table: Table, row_indices: IntArray) -> Iterator[np.ndarray]:
    """Yield a label for each of ``row_indices``, for each partition by a feature that a model uses."""
    for feature in table.features:
        if not table.is_used_by_model(feature.edited_column_indices):
            continue
        if feature.encoding.is_categorical:
            yield feature.encoded_values[row_indices]
        else:
            yield from _iter_value_strata(feature.encoded_values[row_indices])


def iter_design_strata(design: FloatArray) -> Iterator[np.ndarray]:
    """Yield the same for the columns of a design matrix."""
    for column in design.T:
        yield from _iter_value_strata(column)


class HalfSampler:
    """A sampler of half the units: the groups if there are any, or else the observations in ``counts``, or the rows.

    A model cannot predict a class or category that is absent from its training data, so a half keeps a unit of each
    class, and of each stratum of ``feature_strata``. A feature with too many rare categories for that, such as an
    identifier, is skipped. The variance factors undo the effect of these constraints on the spread of the halves.
    """

    def __init__(
        self,
        row_count: int,
        random_state: int,
        group_codes: IntArray | None = None,
        counts: IntArray | None = None,
        success_counts: IntArray | None = None,
        class_labels: Sequence[np.ndarray] = (),
        feature_strata: Iterable[np.ndarray] = (),
    ) -> None:
        self._random_state = random_state
        self._counts = counts
        self._success_counts = success_counts
        self.is_grouped = group_codes is not None and (counts is not None or group_codes.max() + 1 < row_count)
        self._unit_indices: IntArray = np.arange(row_count)
        """The group of each row, or else its own index."""
        self._unit_sizes = np.ones(row_count, dtype=int) if counts is None else counts
        if group_codes is not None and self.is_grouped:
            self._unit_indices = group_codes
            self._unit_sizes = np.ones(group_codes.max() + 1, dtype=int)
        self.unit_count = int(self._unit_sizes.sum())
        self._class_strata = list(map(self._find_rare_strata, class_labels))
        self._feature_strata = self._select_affordable_strata(list(map(self._find_rare_strata, feature_strata)))

    def count_units_by_label(self, labels: np.ndarray) -> dict[Hashable, int]:
        """Return, for each distinct one of ``labels``, the number of units that have a row with it."""
        codes, distinct_labels = pd.factorize(labels, use_na_sentinel=False)
        codes, unit_indices = self._list_distinct_pairs(codes)
        unit_counts = np.bincount(codes, self._unit_sizes[unit_indices]).astype(int)
        return dict(zip(distinct_labels.tolist(), unit_counts.tolist(), strict=True))

    def _list_distinct_pairs(self, codes: IntArray) -> tuple[IntArray, IntArray]:
        """Return the distinct pairs of a row's entry in ``codes`` and its unit."""
        if self.is_grouped:
            return np.divmod(pd.unique(codes * self.unit_count + self._unit_indices), self.unit_count)
        return codes, self._unit_indices

    def _find_rare_strata(self, labels: np.ndarray) -> _RareStrata:
        codes, unit_indices = self._list_distinct_pairs(pd.factorize(labels, use_na_sentinel=False)[0])
        unit_sizes = self._unit_sizes[unit_indices]
        sizes = np.bincount(codes, unit_sizes)
        is_rare = (sizes[codes] <= _MAX_RARE_STRATUM_SIZE) & (unit_sizes > 0)
        rare_codes, stratum_indices = np.unique(codes[is_rare], return_inverse=True)
        return _RareStrata(unit_indices[is_rare], stratum_indices, sizes[rare_codes])

    def _select_affordable_strata(self, partitions: list[_RareStrata]) -> list[_RareStrata]:
        """Return the partitions with the fewest absent strata, as many as leave the halves random."""
        partitions = [strata for strata in partitions if len(strata.sizes)]
        absent_counts = np.array([np.sum(0.5**strata.sizes) for strata in partitions])
        order = np.argsort(absent_counts, kind="stable")
        is_affordable = np.cumsum(absent_counts[order]) <= _MAX_ADDED_FRACTION * self.unit_count
        return [partitions[index] for index in order[is_affordable]]

    def select_all_rows(self, seed: int | None = None) -> Subsample:
        """Return all the rows. With a ``seed`` they are shuffled, as the model's training rows may have been."""
        row_offsets = np.arange(len(self._unit_indices))
        if seed is not None:
            row_offsets = np.random.default_rng(seed).permutation(row_offsets)
        counts = None if self._counts is None else self._counts[row_offsets]
        success_counts = None if self._success_counts is None else self._success_counts[row_offsets]
        return Subsample(row_offsets, counts, success_counts, seed)

    def draw_half(self, half_index: int) -> Subsample:
        """Return a half, with its rows in their original order. It depends only on the index and ``random_state``."""
        rng = np.random.default_rng([self._random_state, half_index])
        drawn_counts = self._draw_units(rng)
        # Removing a unit from each complete stratum balances the additions below, so no unit becomes more probable.
        for strata in self._feature_strata:
            is_complete = (strata.count_drawn_units(drawn_counts) == strata.sizes) & (strata.sizes > 1)
            drawn_counts[strata.choose_units(is_complete, rng)] -= 1
        for strata in (*self._class_strata, *self._feature_strata):
            drawn_counts[strata.choose_units(strata.count_drawn_units(drawn_counts) == 0, rng)] = 1
        row_offsets = np.flatnonzero(drawn_counts[self._unit_indices])
        seed = int(rng.integers(_SEED_UPPER_BOUND))
        half = Subsample(row_offsets, seed=seed, unit_count=int(drawn_counts.sum()))
        if self._counts is None:
            return half
        full_counts = self._counts[row_offsets]
        counts = full_counts if self.is_grouped else drawn_counts[row_offsets]
        if self._success_counts is None:
            return half._replace(counts=counts)
        successes = self._success_counts[row_offsets]
        return half._replace(
            counts=counts, success_counts=rng.hypergeometric(successes, full_counts - successes, counts)
        )

    def _draw_units(self, rng: np.random.Generator) -> IntArray:
        """Return how many units of each group or row are in a simple random half."""
        half_size = (self.unit_count + 1) // 2
        if self._counts is None or self.is_grouped:
            return (rng.permutation(self.unit_count) < half_size).astype(int)
        if self.unit_count >= _MAX_HYPERGEOMETRIC_TOTAL:
            return rng.binomial(self._unit_sizes, 0.5)
        return rng.multivariate_hypergeometric(self._unit_sizes, half_size)

    @property
    def effective_group_count(self) -> float:
        """Kish's effective number of groups, which is lower if a few of them have most of the observations."""
        group_sizes = np.bincount(self._unit_indices, self._counts)
        return float(group_sizes.sum() ** 2 / np.sum(group_sizes.astype(float) ** 2))

    def compute_variance_factor(self, half_size: float, slope_count: int = 0) -> float:
        """Return the variance of a mean over new tables, divided by that over halves of ``half_size`` units on average.

        It is 1 for exact halves, and infinite if the strata leave no choice of units. A least-squares fit spends a
        row on each of its ``slope_count`` slopes, which costs a half more than the whole, so its factor is lower.
        """
        is_always_drawn = np.zeros(len(self._unit_sizes), dtype=bool)
        for strata in (*self._class_strata, *self._feature_strata):
            is_always_drawn[strata.unit_indices[strata.sizes[strata.stratum_indices] == 1]] = True
        fixed_count = int(is_always_drawn.sum())
        total = self.unit_count
        if not fixed_count < half_size < total:
            return np.inf
        factor = half_size**2 * (total - fixed_count) / (total * (half_size - fixed_count) * (total - half_size))
        if self.is_grouped or self._counts is not None:
            return factor
        return factor * max(half_size - slope_count, 1) / half_size


def compute_class_variance_factor(unit_count: float) -> float:
    """Return the variance of a class's count in a half, divided by that when a half keeps one of its ``unit_count``."""
    if not 1 < unit_count <= _MAX_RARE_STRATUM_SIZE:
        return 1.0
    absence_probability = 0.5**unit_count
    variance = unit_count / 4
    return variance / (variance + absence_probability * (1 - unit_count - absence_probability))
