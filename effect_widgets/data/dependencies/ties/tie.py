"""A tie between columns, and the variables among which ties are searched."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from effect_widgets._typing import BoolArray, FloatArray, IntArray
from effect_widgets.data.dependencies.column_values import ColumnSample, ColumnValues
from effect_widgets.data.dependencies.lookups import MAX_LOOKUP_KEYS, extract_date_part
from effect_widgets.data.dependencies.one_hot import OneHotGroup
from effect_widgets.data.dependencies.rounding import Rounding, estimate_rounding

MIN_TIE_ROWS = 20
"""The number of distinct rows below which a dependency cannot be told from a coincidence."""
_MIN_ATTRIBUTE_EVIDENCE = 4.0
_CENTRAL_INTERVAL_COUNT = 2
_FLANK_INTERVAL_COUNT = 24
_MAX_WIDTH_RATIO = 3.2


class Expression(NamedTuple):
    """Python source that may compute the column ``target_index``, with a ``str.format`` field for each source."""

    target_index: int
    source_indices: tuple[int, ...]
    template: str


@dataclass(frozen=True)
class Tie:
    """Columns that cannot be varied separately."""

    names: tuple[Hashable, ...]
    """The names of the columns or one-hot groups."""
    expressions: tuple[Expression, ...] = ()
    """Unchecked candidates for the ``derived`` option, best first."""
    dummy_group_name: Hashable | None = None
    """The name for the ``one_hot`` option, if the columns are binary and never active together."""
    is_sine_and_cosine: bool = False


@dataclass(frozen=True, eq=False)
class Variable:
    """A column, the category of a one-hot group, a part of a date, or whether a column is missing."""

    name: Hashable
    column_index: int
    """The index of the column, or of the group's first dummy."""
    is_nominal: bool = False
    group: OneHotGroup | None = None
    date_part: str | None = None
    is_missing_flag: bool = False

    @property
    def is_source_only(self) -> bool:
        """Whether it is computed from its column, so that it may determine another but is not a feature itself."""
        return self.date_part is not None or self.is_missing_flag

    @property
    def is_column(self) -> bool:
        return self.group is None and not self.is_source_only

    def read_values(self, columns: ColumnValues, row_indices: IntArray | None = None) -> FloatArray:
        """Return the values at ``row_indices``, or at all rows."""
        if self.is_column:
            return columns.read_column(self.column_index, row_indices)
        if self.is_missing_flag:
            return np.isnan(columns.read_column(self.column_index, row_indices)).astype(float)
        if row_indices is None:
            row_indices = np.arange(columns.row_count)
        if self.group is not None:
            return self.group.category_codes[row_indices].astype(float)
        assert self.date_part is not None
        (dates,) = columns.read_arrays([self.column_index], row_indices)
        return extract_date_part(pd.Series(dates), self.date_part).to_numpy()


class VariableSample:
    """The values of ``variables`` at ``row_indices``, with their precision and order."""

    def __init__(
        self,
        columns: ColumnValues,
        variables: list[Variable],
        row_indices: IntArray,
        values_by_column: Mapping[int, FloatArray] | None = None,
    ) -> None:
        """Read the values, unless ``values_by_column`` has those of the columns at ``row_indices``."""
        self.columns = columns
        self.variables = variables
        self.row_indices = row_indices
        if values_by_column is None:
            column_indices = [variable.column_index for variable in variables if variable.is_column]
            values_by_column = dict(zip(column_indices, columns.read_columns(column_indices, row_indices), strict=True))
        self.values = np.empty((len(variables), len(row_indices)))
        for values, variable in zip(self.values, variables, strict=True):
            if variable.is_column:
                values[:] = values_by_column[variable.column_index]
            else:
                values[:] = variable.read_values(columns, row_indices)
        self.values[np.isinf(self.values)] = np.nan

    @cached_property
    def rounding(self) -> Rounding:
        return estimate_rounding(self.values)

    def select_variables(self, subset: list[int]) -> "VariableSample":
        """Return the sample of the variables at the indices ``subset``."""
        variables = [self.variables[index] for index in subset]
        values_by_column = {
            self.variables[index].column_index: self.values[index]
            for index in subset
            if self.variables[index].is_column
        }
        sample = VariableSample(self.columns, variables, self.row_indices, values_by_column)
        sample.rounding = self.rounding.select_columns(subset)
        return sample

    def select_columns(self, subset: list[int]) -> ColumnSample:
        """Return the variables at the indices ``subset``."""
        column_indices = np.array([self.variables[index].column_index for index in subset])
        return ColumnSample(column_indices, self.values[subset], self.rounding.select_columns(subset))

    @cached_property
    def orders(self) -> IntArray:
        """The indices that sort each variable, with missing values last. Equal values keep their random order."""
        keys = np.fmin(self.dense_ranks, len(self.row_indices)).astype(np.uint16)  # Numpy sorts 16 bits by radix.
        return keys.argsort(axis=1, kind="stable")

    @cached_property
    def dense_ranks(self) -> FloatArray:
        """The index of each value among its variable's distinct values, as float32, or NaN if it is missing."""
        cell_indices = np.fmin(self.values, np.inf).argsort(axis=1)  # Numpy's vectorized sort does not accept NaN.
        cell_indices += np.arange(0, self.values.size, self.values.shape[1])[:, None]
        sorted_values = self.values.take(cell_indices)
        sorted_ranks = np.zeros(self.values.shape, dtype=np.int32)
        sorted_ranks[:, 1:] = sorted_values[:, 1:] > sorted_values[:, :-1]
        dense_ranks = np.empty(self.values.shape, dtype=np.float32)
        dense_ranks.ravel()[cell_indices] = np.cumsum(sorted_ranks, axis=1, out=sorted_ranks)
        dense_ranks[self.is_missing] = np.nan
        return dense_ranks

    @cached_property
    def max_ranks(self) -> FloatArray:
        """The largest of each variable's ``dense_ranks``, or 0 if it has none."""
        return np.fmax.reduce(self.dense_ranks, axis=1, initial=0).astype(float)

    @cached_property
    def ranks(self) -> FloatArray:
        """``dense_ranks``, scaled to run from 0 to 1."""
        return self.dense_ranks / np.maximum(self.max_ranks, 1)[:, None]

    @cached_property
    def is_missing(self) -> BoolArray:
        return np.isnan(self.values)

    @cached_property
    def present_counts(self) -> IntArray:
        return self.values.shape[1] - self.is_missing.sum(axis=1)

    @cached_property
    def baseline_steps(self) -> FloatArray:
        """The mean difference of each variable's ranks between unrelated rows."""
        return measure_mean_steps(self.dense_ranks) / np.maximum(self.max_ranks, 1)

    def is_trend(self, variable: int) -> bool:
        return self.variables[variable].is_column and self.columns.is_trend(self.variables[variable].column_index)

    def is_row_number(self, variable: int) -> bool:
        """Return whether ``variable`` numbers the rows, periods or subjects, or grows with them as a trend does.

        Rows often come class by class or era by era, which makes the class a step function of their number.
        """
        if self.rounding.distinct_counts[variable] <= MAX_LOOKUP_KEYS or not self.variables[variable].is_column:
            return False
        values = self.values[variable]
        if not self.rounding.is_integer[variable]:
            first_steps = np.diff(self.variables[variable].read_values(self.columns)[:MIN_TIE_ROWS])
            is_even_grid = np.allclose(first_steps, first_steps[0], atol=0)
            return not is_even_grid and self.is_trend(variable)
        is_unique = self.rounding.distinct_counts[variable] == len(values)
        if is_unique and np.ptp(values) < self.columns.row_count:
            return True
        return self.is_trend(variable) or self._has_attribute(variable)

    def _has_attribute(self, variable: int) -> bool:
        """Return whether another variable is constant for each value of ``variable``, but erratic between them."""
        order = self.orders[variable]
        is_repeat = np.diff(self.values[variable, order]) == 0
        steps = np.abs(np.diff(self.ranks[:, order]))
        is_constant = np.sum(steps[:, is_repeat] == 0, axis=1) * self.baseline_steps > _MIN_ATTRIBUTE_EVIDENCE
        is_constant &= ~np.any(steps[:, is_repeat] > 0, axis=1)
        mean_steps = np.nansum(steps[:, ~is_repeat], axis=1) / np.sum(~is_repeat)
        return bool(np.any(is_constant & (mean_steps > self.baseline_steps / 2)))


def is_within_cluster(sorted_values: FloatArray, interval_indices: IntArray) -> BoolArray:
    """Return whether the data is as dense around each interval between adjacent ``sorted_values`` as further from it.

    A rule cuts through dense data. Separate clusters, such as species, imply no rule.
    """
    widths = np.diff(sorted_values)
    padded_widths = np.pad(widths, _FLANK_INTERVAL_COUNT, constant_values=np.nan)
    windows = sliding_window_view(padded_widths, 2 * _FLANK_INTERVAL_COUNT + 1)[interval_indices]
    is_central = np.abs(np.arange(windows.shape[1]) - _FLANK_INTERVAL_COUNT) <= _CENTRAL_INTERVAL_COUNT
    return _compute_nan_mean(windows[:, is_central]) <= _MAX_WIDTH_RATIO * _compute_nan_mean(windows[:, ~is_central])


def measure_mean_steps(ranks: FloatArray) -> FloatArray:
    """Return the mean absolute difference of adjacent ``ranks`` along the last axis, or NaN if there is none."""
    steps = ranks[..., 1:] - ranks[..., :-1]
    return _compute_nan_mean(np.abs(steps, out=steps))


def _compute_nan_mean(values: FloatArray) -> FloatArray:
    """Return ``np.nanmean`` along the last axis, without its warning for an empty mean."""
    with np.errstate(invalid="ignore"):
        means = np.asarray(values.sum(axis=-1).astype(float) / values.shape[-1])
        has_missing = np.isnan(means)
        if has_missing.any():
            incomplete_values = values[has_missing]
            is_present = ~np.isnan(incomplete_values)
            means[has_missing] = incomplete_values.sum(axis=-1, where=is_present) / is_present.sum(axis=-1)
    return means
