"""The rows of the table that is explained: a private copy of X, with its outcomes, weights, groups and samples."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from effect_widgets._typing import FloatArray, IntArray, NativeTable
from effect_widgets.data.features.index_levels import find_level_index, get_level_values, is_time_index
from effect_widgets.data.tables.adapters import TableAdapter, copy_to_table_adapter
from effect_widgets.data.tables.model_declarations import ModelDeclarations, RowDeclarations
from effect_widgets.data.tables.row_arguments import to_row_aligned_frame, validate_row_weights
from effect_widgets.data.tables.row_groups import RowGroups, build_labeled_groups, find_default_groups
from effect_widgets.data.tables.row_labels import RowLabels
from effect_widgets.data.tables.table_options import (
    OptionValue,
    TableOptions,
    resolve_column_names,
    resolve_frequency_weights,
)
from effect_widgets.notes import Note, NoteKind
from effect_widgets.validation import (
    coerce_to_tuple,
    format_list,
    format_unknown_name_error,
    is_integer,
    to_python_scalar,
)


class TableRows:
    """The part of a ``Table`` that does not interpret columns. If ``X`` is one already, its data and y are shared."""

    def __init__(
        self, X: NativeTable, y: OptionValue, options: TableOptions, models: Sequence[ModelDeclarations]
    ) -> None:
        self.adapter: TableAdapter = X.adapter if isinstance(X, TableRows) else copy_to_table_adapter(X)
        self.options = options
        self.index_labels = self.adapter.index_labels
        self.n_rows = len(self.index_labels)
        self.column_names = resolve_column_names(self.adapter, options.feature_names)
        self.random_state = options.random_state
        if not is_integer(self.random_state) or self.random_state < 0:
            raise ValueError(f"random_state must be a non-negative integer; got {self.random_state!r}.")
        self.row_labels = RowLabels(self.index_labels)
        self._index_by_name = {name: index for index, name in enumerate(self.column_names)}
        self._samples_by_size: dict[int, IntArray] = {}
        self.y: pd.DataFrame | None = None
        if isinstance(X, TableRows):
            self.y = X.y
        elif y is not None:
            self.y = to_row_aligned_frame(self.adapter, "y", y)
        for model in models:
            model.validate_model()
        declarations = [model.find_row_declarations(self.adapter, self.y) for model in models]
        self.notes: tuple[Note, ...] = ()
        """The notes that apply to every result on this table."""
        self._init_exposure(declarations)
        self._init_weights(declarations)
        self._option_groups = None if options.groups is None else self.resolve_groups(options.groups)
        self._declarations = declarations

    def _init_exposure(self, declarations: list[RowDeclarations]) -> None:
        """Read the exposure from the option, which is a column name or values, or else from a model."""
        exposure = self.options.exposure
        name = getattr(exposure, "name", None)
        self.exposure_column_index: int | None = None
        if exposure is not None and (isinstance(exposure, str) or not np.iterable(exposure)):
            name = exposure
            self.exposure_column_index = self.get_column_index(name, "column for exposure:")
            exposure = self.adapter.get_column(self.exposure_column_index).to_numpy()
        self.exposure_name = name if isinstance(name, str) and name else "exposure"
        if exposure is None:
            self.exposure = None
        else:
            self.exposure = validate_row_weights(self.adapter, "exposure", exposure)
        for declared in declarations:
            if self.exposure is None:
                self.exposure = declared.exposure

    def _init_weights(self, declarations: list[RowDeclarations]) -> None:
        """Read the weights from the option, or else from the models."""
        weighted_fits = [declared for declared in declarations if declared.sample_weight is not None]
        weights_are_counts = self.options.weights_are_counts
        self.sample_weight: FloatArray | None = None
        self.has_declared_weights = False
        if self.options.sample_weight is not None:
            self.sample_weight = validate_row_weights(self.adapter, "sample_weight", self.options.sample_weight)
        elif not _are_all_equal([declared.sample_weight for declared in weighted_fits]):
            # Curves are comparable only as averages over one population, and no fit has a better claim to define it.
            self.notes = (Note(NoteKind.CONFLICTING_WEIGHTS),)
        elif weighted_fits and np.any(np.asarray(weighted_fits[0].sample_weight)):
            self.sample_weight = weighted_fits[0].sample_weight
            self.has_declared_weights = True
            self.notes = (Note(NoteKind.DECLARED_WEIGHTS),)
            weights_are_counts = weights_are_counts or all(declared.weights_are_counts for declared in weighted_fits)
        self.frequency_weights = resolve_frequency_weights(self.sample_weight, weights_are_counts)
        """The number of observations that each row represents, if the weights are declared to be counts."""
        self.weights_are_trials = weights_are_counts and any(declared.weights_are_trials for declared in weighted_fits)
        """Whether ``frequency_weights`` are binomial trials, of which y is the proportion of successes."""
        factors = [factor for factor in (self.sample_weight, self.exposure) if factor is not None]
        self.weights: FloatArray | None = np.prod(factors, axis=0) if factors else None

    @cached_property
    def row_groups(self) -> RowGroups | None:
        """The groups from the option, or else the default ones. It is None if the rows are independent."""
        if self.options.groups is None:
            return find_default_groups(self.index_labels, self._declarations)
        return self._option_groups

    def build_standalone_options(self) -> TableOptions:
        """Return the options that give a table of any one of the models what all of them declare for this one."""
        options = self.options
        fit_weights = [declared.sample_weight for declared in self._declarations]
        if options.sample_weight is None and not _are_all_equal(fit_weights):
            sample_weight = np.ones(self.n_rows) if self.sample_weight is None else self.sample_weight
            weights_are_counts = self.frequency_weights is not None
            options = replace(options, sample_weight=sample_weight, weights_are_counts=weights_are_counts)
        if options.groups is None and self.row_groups is not None:
            fit_groups = [find_default_groups(self.index_labels, [declared]) for declared in self._declarations]
            if not _are_all_equal([None if groups is None else groups.codes for groups in fit_groups]):
                options = replace(options, groups=self.row_groups)
        return options

    def resolve_groups(self, groups: OptionValue) -> RowGroups | None:
        """Return the groups for an argument: a column, an index level, or labels. None gives ``row_groups``."""
        if groups is None:
            return self.row_groups
        if isinstance(groups, RowGroups):
            return groups
        if isinstance(groups, bool | np.bool_):
            if groups:
                raise ValueError("groups=True names no groups. Pass a column of X, or a label for each row.")
            return None
        level_index = self.find_index_level(groups)
        if level_index is not None:
            return build_labeled_groups(get_level_values(self.index_labels, level_index))
        if self.has_column(groups) or isinstance(groups, str) or not np.iterable(groups):
            column_index = self.get_column_index(groups, "column for groups:")
            return build_labeled_groups(self.adapter.get_column(column_index), column_index)
        labels = to_row_aligned_frame(self.adapter, "groups", groups)
        if labels.shape[1] != 1:
            raise ValueError(
                f"groups must have one label for each row; got {labels.shape[1]} columns. "
                "Pass the one with the largest groups, such as the school rather than the class."
            )
        return build_labeled_groups(labels.iloc[:, 0])

    def get_row_groups(self, row_indices: IntArray) -> RowGroups | None:
        """Return the groups of ``row_indices``. They differ from ``row_groups`` only in a concatenated table."""
        if self.row_groups is None:
            return None
        return self.row_groups.restrict_to_rows(row_indices)

    def find_index_level(self, name: object) -> int | None:
        """Return the position of the index level ``name``, or None if there is none or a column has that name."""
        if self.has_column(name):
            return None
        return find_level_index(self.index_labels, name)

    def _list_valid_names(self) -> list[Hashable]:
        return self.column_names

    def _build_unknown_name_error(self, description: str, name: object) -> ValueError:
        message = format_unknown_name_error(description, name, self._list_valid_names(), "X has")
        level_names = [level_name for level_name in self.index_labels.names if level_name is not None]
        if level_names:
            message += f" Its index has: {format_list(level_names)}."
        elif is_time_index(self.index_labels):
            message += (
                " Its index holds dates but has no name. To bin or group the rows by it as 'date', "
                "pass X.rename_axis('date') to Explainer."
            )
        return ValueError(message)

    def has_column(self, name: object) -> bool:
        """Return whether ``name``, which need not be hashable, is that of a column."""
        try:
            return name in self._index_by_name
        except TypeError:
            return False

    def get_column_index(self, name: object, description: str = "feature") -> int:
        """Return the index of the column ``name``. ``description`` names the argument in the error message."""
        if not self.has_column(name):
            raise self._build_unknown_name_error(description, name)
        return self._index_by_name[name]

    def validate_row_index(self, row: OptionValue) -> int:
        if not is_integer(row) or not 0 <= row < self.n_rows:
            raise ValueError(
                f"row must be a position from 0 to {self.n_rows - 1:,}; got {to_python_scalar(row)!r}. "
                "For an index label, pass explainer.position(label), or the row itself, as in X.loc[label]."
            )
        return int(row)

    def resolve_row_indices(self, rows: object, argument_name: str) -> IntArray:
        """Return the sorted, distinct row indices for ``rows``, which is a list of indices or a boolean mask."""
        values = np.asarray(coerce_to_tuple(argument_name, rows))
        if values.dtype == bool and len(values) == self.n_rows:
            return np.flatnonzero(values)
        if values.size and values.dtype.kind in "iu":
            self.validate_row_index(values.min())
            self.validate_row_index(values.max())
        elif len(values):
            self.validate_row_index(values[0])
        return np.unique(values).astype(int)

    @cached_property
    def shuffled_row_indices(self) -> IntArray:
        """All row indices in a seeded order, with the rows of zero weight last. Every sample is a prefix of it."""
        row_indices = np.random.default_rng(self.random_state).permutation(self.n_rows)
        if self.weights is None:
            return row_indices
        return row_indices[np.argsort(self.weights[row_indices] == 0, kind="stable")]

    def sample_row_indices(self, size: int) -> IntArray:
        """Return the sorted, read-only indices of a seeded sample. It is a subset of every larger sample."""
        size = min(size, self.n_rows)
        if size not in self._samples_by_size:
            if size == self.n_rows:
                row_indices = np.arange(size)
            else:
                row_indices = np.sort(self.shuffled_row_indices[:size])
            row_indices.flags.writeable = False
            self._samples_by_size[size] = row_indices
        return self._samples_by_size[size]

    def get_row_weights(self, row_indices: IntArray) -> FloatArray:
        if self.weights is None:
            return np.ones(len(row_indices))
        return self.weights[row_indices]

    @property
    def target_names(self) -> list[Hashable]:
        """The names of the columns of y. It is empty if y is absent or unnamed."""
        if self.y is None or not isinstance(self.y.columns[0], str):
            return []
        return list(self.y.columns)


def _are_all_equal(arrays: list[np.ndarray | None]) -> bool:
    """Return whether ``arrays`` are all None, or all have the same values."""
    return all(np.array_equal(np.asarray(array), np.asarray(arrays[0])) for array in arrays[1:])
