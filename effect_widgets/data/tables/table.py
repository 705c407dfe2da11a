"""The table that is explained: a private copy of X as features, with its outcomes and weights."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from effect_widgets._typing import FloatArray, IntArray, NativeTable
from effect_widgets.data.dependencies.column_dependencies import ColumnDependencies, DependencyOptions
from effect_widgets.data.dependencies.column_values import ColumnValues
from effect_widgets.data.dependencies.one_hot import OneHotFeature, OneHotGroup
from effect_widgets.data.dependencies.ties.finder import TieFinder
from effect_widgets.data.features.encoding import is_missing_value
from effect_widgets.data.features.feature import MAX_DISPLAYED_CATEGORIES, Feature
from effect_widgets.data.features.index_levels import create_level_feature
from effect_widgets.data.tables.adapters import TableAdapter, create_table_adapter
from effect_widgets.data.tables.missing_values import mask_table, merge_model_codes, parse_missing_values_option
from effect_widgets.data.tables.model_declarations import ModelDeclarations
from effect_widgets.data.tables.row_groups import is_time_ordered
from effect_widgets.data.tables.table_options import (
    CategoryNames,
    OptionValue,
    TableOptions,
    parse_categorical_option,
)
from effect_widgets.data.tables.table_rows import TableRows
from effect_widgets.notes import FixedReason, Note, NoteKind
from effect_widgets.validation import coerce_to_tuple

_MAX_GROUPS_IN_FEATURE = 20
"""The number of labels above which a groups column that no model uses is an identifier, and not a feature."""
_COVERAGE_PREFIX_ROWS = 20_000
_MAX_SORTED_ROWS = 400
"""The number of values up to which a sort finds the distinct ones faster than a hash table."""
_MAX_COVERAGE_ROWS = 250
_COVERAGE_VALUES_PER_COLUMN = 24
"""The number of distinct values that are covered in a column that has too many to cover them all."""


class Table(TableRows):
    """X as features, with y, the weights and seeded row samples. If ``X`` is a Table, its data and y are shared."""

    def __init__(
        self, X: NativeTable, y: OptionValue, options: TableOptions, models: Sequence[ModelDeclarations]
    ) -> None:
        self._column_features: dict[int, Feature] = {}
        self._one_hot_features: dict[Hashable, OneHotFeature] = {}
        self._level_features: dict[int, Feature] = {}
        super().__init__(X, y, options, models)
        self._init_missing_codes(models)
        self._init_column_roles(models)
        self._init_dependencies()

    def _init_missing_codes(self, models: Sequence[ModelDeclarations]) -> None:
        self.user_missing_codes = parse_missing_values_option(self, self.options.missing_values)
        model_codes = [model.find_missing_codes(self.adapter, self.column_names) for model in models]
        self.missing_codes = merge_model_codes(self.adapter, self.user_missing_codes, model_codes)
        """The values that mean "missing" in each column that has any, by column index."""

    @cached_property
    def masked_adapter(self) -> TableAdapter:
        """X with a missing value in place of each missing code. It is ``adapter`` itself if no code occurs."""
        return mask_table(self.adapter, self.missing_codes)

    def build_standalone_options(self) -> TableOptions:
        missing_values = {self.column_names[index]: codes for index, codes in self.missing_codes.items()}
        return replace(super().build_standalone_options(), missing_values=missing_values or None)

    def _init_column_roles(self, models: Sequence[ModelDeclarations]) -> None:
        """Determine which columns are categorical, and which reach a model."""
        categorical = parse_categorical_option(self.options.categorical, self.column_names)
        self.one_hot_category_names = categorical.one_hot_groups
        """For each one-hot group, the user's names for its categories, such as the one that was dropped."""
        self.declared_categorical: dict[int, CategoryNames | None] = {
            self.get_column_index(name, "feature in categorical:"): category_names
            for name, category_names in categorical.columns
        }
        """The columns that the user declared categorical, each with any names for its codes."""
        self._categorical_indices = set(self.declared_categorical)
        self._used_indices: set[int] = set()
        for model in models:
            usage = model.find_column_usage(self.column_names)
            self._used_indices |= usage.used_indices
            if self.options.categorical is not False:
                self._categorical_indices |= usage.categorical_indices
        # A function does not declare which columns it uses, but no model uses its own target.
        self._used_indices -= self._find_target_columns()
        self.identifier_column_index = self._find_identifier_column()
        """The index of the column that only identifies the groups, if there is one."""

    def _find_identifier_column(self) -> int | None:
        groups = self._option_groups
        if groups is None or groups.column_index in self._used_indices or groups.group_count <= _MAX_GROUPS_IN_FEATURE:
            return None
        return groups.column_index

    def _find_target_columns(self) -> set[int]:
        """Return the indices of the columns of X that have the name and the values of a column of y."""
        if self.y is None:
            return set()
        indices = {name: self._index_by_name[name] for name in self.target_names if name in self._index_by_name}
        return {index for name, index in indices.items() if self.y[name].equals(self.adapter.get_column(index))}

    def _init_dependencies(self) -> None:
        """Find the derived columns and one-hot groups. The ties among the other columns are found on first need."""
        columns = ColumnValues(self.adapter, self.masked_adapter, self.column_names, self._categorical_indices)
        fixed_indices = {self.exposure_column_index, self.identifier_column_index}
        options = DependencyOptions(
            self.options.one_hot,
            self.options.derived,
            self._used_indices,
            {index for index in fixed_indices if index is not None},
        )
        self.dependencies = ColumnDependencies(columns, self.get_column_index, options)
        self.ties = TieFinder(self.dependencies)
        self._dependency_reasons: dict[int, str] = {}
        """For each column that is set through other columns, the displayed reason."""
        for column in self.dependencies.derived_columns:
            source_names = self.dependencies.format_column_names(sorted(column.source_indices))
            self._dependency_reasons[column.column_index] = f"it follows {source_names}"
        for group in self.dependencies.one_hot_groups:
            self._add_one_hot_feature(group)
        for name, category_names in self.one_hot_category_names.items():
            if name not in self._one_hot_features:
                raise self._build_unknown_name_error("feature in categorical:", name)
            self._one_hot_features[name].set_category_names(category_names)

    def _add_one_hot_feature(self, group: OneHotGroup) -> None:
        name = group.name
        categories = group.category_series
        column_indices = [*group.column_indices, *group.unseen_column_indices]
        if name in self._one_hot_features:
            name = f"{name} (more dummies)"
        elif name in self._index_by_name and self._index_by_name[name] not in column_indices:
            # X may contain the original column too. If so, it names the categories and is edited with its dummies.
            original_index = self._index_by_name[name]
            original_column = self.adapter.get_column(original_index)
            code_pairs = pd.DataFrame({"original": pd.factorize(original_column)[0], "group": group.category_codes})
            if code_pairs.drop_duplicates()["original"].is_unique:
                categories = self.masked_adapter.get_column(original_index)
                column_indices = [original_index, *column_indices]
            else:
                name = f"{name} (dummies)"
        member_columns = {index: self.adapter.get_column(index) for index in column_indices}
        feature_index = len(self.column_names) + len(self._one_hot_features)
        feature = OneHotFeature(name, feature_index, categories, member_columns, self.weights)
        dummy_names = self.dependencies.format_column_names(group.column_indices)
        group_note = Note.create(NoteKind.ONE_HOT_GROUP, feature=str(name), columns=dummy_names)
        feature.extra_notes = (group_note, *self._build_derived_column_notes(column_indices))
        self._one_hot_features[name] = feature
        self._dependency_reasons |= dict.fromkeys(column_indices, f"it is set by {name}")

    def _build_derived_column_notes(self, column_indices: list[int]) -> tuple[Note, ...]:
        dependent_indices = self.dependencies.find_dependent_columns(column_indices)[0]
        if not dependent_indices:
            return ()
        dependent_names = self.dependencies.format_column_names(dependent_indices)
        return (Note.create(NoteKind.DERIVED_COLUMNS, columns=dependent_names),)

    def _list_valid_names(self) -> list[Hashable]:
        return [*self._one_hot_features, *self.column_names]

    def has_same_data(self, other: "Table") -> bool:
        """Return whether both tables have equal values and weights, and interpret them as the same features."""
        if not self.dependencies.has_same_links(other.dependencies):
            return False
        if self.declared_categorical != other.declared_categorical:
            return False
        if self.user_missing_codes != other.user_missing_codes:
            return False
        if self.column_names != other.column_names or not _are_weights_equal(self.weights, other.weights):
            return False
        if not _are_weights_equal(self.frequency_weights, other.frequency_weights) or not self._has_same_groups(other):
            return False
        return all(
            _are_columns_equal(self.adapter.get_column(index), other.adapter.get_column(index))
            for index in range(len(self.column_names))
        )

    def _has_same_groups(self, other: "Table") -> bool:
        if self.options.groups is None and other.options.groups is None:
            # The groups that one model declares describe the rows, so they apply to the other model too.
            return is_time_ordered(self.index_labels) == is_time_ordered(other.index_labels)
        if self.row_groups is None or other.row_groups is None:
            return self.row_groups is other.row_groups
        return np.array_equal(self.row_groups.codes, other.row_groups.codes)

    def has_name(self, name: object) -> bool:
        """Return whether ``name``, which need not be hashable, is that of a column or a one-hot group."""
        try:
            return name in self._index_by_name or name in self._one_hot_features
        except TypeError:
            return False

    def get_column_feature(self, index: int) -> Feature:
        """Return the feature for the single column ``index``, even if that is derived or part of a one-hot group."""
        if index not in self._column_features:
            # Features are compared by identity, so threads that both create one must return the same.
            self._column_features.setdefault(index, self._create_column_feature(index))
        return self._column_features[index]

    def _create_column_feature(self, index: int) -> Feature:
        name = self.column_names[index]
        is_categorical = index in self._categorical_indices
        missing_codes = self.missing_codes.get(index, ())
        feature = Feature(name, index, self.adapter.get_column(index), self.weights, is_categorical, missing_codes)
        category_names = self.declared_categorical.get(index)
        if category_names and not feature.fixed_reason:
            feature.set_category_names(category_names)
        if index in self._dependency_reasons:
            reason = self._dependency_reasons[index]
            feature.extra_notes += (
                Note.create(NoteKind.DEPENDENT_COLUMN_VARIED, feature=str(name), dependency=reason),
            )
        feature.extra_notes += self._build_derived_column_notes([index])
        if index == self.exposure_column_index:
            feature.fixed_reason = FixedReason("it is the exposure, which is held at one unit")
        elif index == self.identifier_column_index and not self.is_used_by_model([index]):
            feature.fixed_reason = FixedReason("it identifies the groups, and the model does not use it")
        return feature

    def _find_feature(self, name: object) -> Feature:
        """Return the one-hot group, column or index level ``name``, whether or not it can be varied."""
        if self.has_name(name) and name in self._one_hot_features:
            return self._one_hot_features[name]
        level_index = self.find_index_level(name)
        if level_index is None:
            return self.get_column_feature(self.get_column_index(name))
        if level_index not in self._level_features:
            self._level_features[level_index] = create_level_feature(self.index_labels, level_index, self.weights)
        return self._level_features[level_index]

    def get_feature(self, name: object) -> Feature:
        """Return the one-hot group or the column ``name``. Raise ValueError if it cannot be varied."""
        if not self.has_name(name) and self.find_index_level(name) is not None:
            raise ValueError(
                f"{name!r} is in the index of X, which the model does not receive, so it cannot be varied. "
                f"To bin the rows by it, use m_plot({name!r}), observed({name!r}) or residuals({name!r})."
            )
        feature = self._find_feature(name)
        if feature.fixed_reason:
            raise ValueError(f"Feature {feature.name!r} cannot be varied: {feature.fixed_reason}.")
        return feature

    def get_binning_feature(self, name: object) -> Feature:
        """Return the feature, column or index level ``name``, to bin or group the rows by without editing them."""
        feature = self._find_feature(name)
        if feature.encoding.kind == "fixed":
            raise ValueError(f"Rows cannot be grouped by {feature.name!r}: {feature.fixed_reason}.")
        return feature

    def is_binning_name(self, name: object) -> bool:
        """Return whether ``name``, which need not be hashable, is that of a column, one-hot group or index level."""
        return self.has_name(name) or self.find_index_level(name) is not None

    def resolve_features(self, names: object, for_binning: bool = False) -> list[Feature]:
        """Return the features for an argument that is one name, several names, or None for all.

        With ``for_binning``, each name is one that ``get_binning_feature`` accepts.
        """
        if names is None:
            return self.features
        if self.is_binning_name(names):
            name_tuple = (names,)
        else:
            name_tuple = coerce_to_tuple("features", names)
        if not name_tuple:
            raise ValueError("features is empty. Name at least one, or omit it to use all.")
        get_feature = self.get_binning_feature if for_binning else self.get_feature
        return list(dict.fromkeys(map(get_feature, name_tuple)))

    @cached_property
    def displayed_features(self) -> list[Feature]:
        """The features and the fixed columns in column order. A one-hot group replaces its first column."""
        groups_by_first_index = {min(group.member_columns): group for group in self._one_hot_features.values()}
        features: list[Feature] = []
        for index in range(len(self.column_names)):
            if index in groups_by_first_index:
                features.append(groups_by_first_index[index])
            elif index not in self._dependency_reasons:
                features.append(self.get_column_feature(index))
        return features

    @cached_property
    def features(self) -> list[Feature]:
        """The features that can be varied."""
        return [feature for feature in self.displayed_features if not feature.fixed_reason]

    @property
    def fixed_columns(self) -> dict[Hashable, str]:
        """The reason for each column that cannot be varied."""
        return {feature.name: str(feature.fixed_reason) for feature in self.displayed_features if feature.fixed_reason}

    @property
    def linked_columns(self) -> dict[Hashable, str]:
        """The reason for each column that is set through other columns."""
        return {
            self.column_names[index]: reason
            for index, reason in sorted(self._dependency_reasons.items())
            if self.column_names[index] not in self._one_hot_features
        }

    def list_other_features(self, feature: Feature) -> list[Feature]:
        """Return the features that have no column in common with ``feature``."""
        return [other for other in self.features if other is not feature and not other.has_common_columns(feature)]

    def list_other_model_features(self, feature: Feature) -> list[Feature]:
        """Return those of ``list_other_features`` that a model uses."""
        other_features = self.list_other_features(feature)
        return [other for other in other_features if self.is_used_by_model(other.edited_column_indices)]

    def is_used_by_model(self, column_indices: list[int]) -> bool:
        """Return whether a model reads any of ``column_indices``, or a column that is derived from them."""
        if not self._used_indices.isdisjoint(column_indices):
            return True
        return not self._used_indices.isdisjoint(self.dependencies.find_dependent_columns(column_indices)[0])

    def get_exact_dependency_warning(self, feature: Feature) -> Note | None:
        """Return the note on a tie that the quick search finds. A linked column has a note of its own instead."""
        if feature.column_index in self._dependency_reasons:
            return None
        return self.ties.find_note(feature.edited_column_indices, is_thorough=False)

    @cached_property
    def model_input_adapter(self) -> TableAdapter:
        """The table that is passed to the model: X, with any exposure column set to 1."""
        if self.exposure_column_index is None:
            return self.adapter
        row_indices = np.arange(self.n_rows)
        edits = self.get_column_feature(self.exposure_column_index).build_edits(np.ones(self.n_rows))
        edits = self.dependencies.add_derived_edits(self.adapter, row_indices, edits)
        return create_table_adapter(self.adapter.build_edited_table(row_indices, edits, row_indices))

    def validate_edits(self, edits: object) -> dict[Hashable, Any]:
        """Return ``edits``, a mapping from features to new values, with every kind of missing value as None."""
        if not isinstance(edits, Mapping):
            raise ValueError(f"edits must be a dict from features to new values; got {edits!r}.")
        for name, value in edits.items():
            self.get_feature(name).encoding.encode_value(value, f"edits[{name!r}]")
        return {name: None if is_missing_value(value) else value for name, value in edits.items()}

    @cached_property
    def coverage_row_indices(self) -> IntArray:
        """A few rows that cover every value of each low-cardinality column, and some values of each other column."""
        shuffled_rows = self.shuffled_row_indices
        selections = []
        columns: Iterable[np.ndarray] | None = self.adapter.numeric_block
        if columns is None:
            columns = (self.get_column_feature(index).encoded_values for index in range(len(self.column_names)))
        for values in columns:
            # A short prefix usually shows that a column is continuous.
            first_occurrences = _find_first_occurrences(values, shuffled_rows[:_MAX_SORTED_ROWS])
            if len(first_occurrences) <= MAX_DISPLAYED_CATEGORIES:
                first_occurrences = _find_first_occurrences(values, shuffled_rows[:_COVERAGE_PREFIX_ROWS])
            if len(first_occurrences) > MAX_DISPLAYED_CATEGORIES:
                first_occurrences = first_occurrences[:_COVERAGE_VALUES_PER_COLUMN]
            elif self.n_rows > _COVERAGE_PREFIX_ROWS:
                first_occurrences = _find_first_occurrences(values, shuffled_rows)[:_MAX_COVERAGE_ROWS]
            selections.append(first_occurrences)
        offsets = np.unique(np.concatenate(selections))
        # The first rows are in every sample. Rare values first occur late.
        half_count = _MAX_COVERAGE_ROWS // 2
        return shuffled_rows[np.union1d(offsets[:half_count], offsets[-half_count:])]


def _find_first_occurrences(values: np.ndarray, row_indices: IntArray) -> IntArray:
    """Return the indices into ``row_indices`` at which each distinct element of ``values`` first occurs."""
    values = values[row_indices].astype(float, copy=False)
    if len(values) <= _MAX_SORTED_ROWS:
        return np.sort(np.unique(values, return_index=True)[1])
    return np.flatnonzero(~pd.Index(values, copy=False).duplicated())


def _are_weights_equal(first: FloatArray | None, second: FloatArray | None) -> bool:
    if first is None or second is None:
        return first is second
    return np.array_equal(first, second)


def _are_columns_equal(first: pd.Series, second: pd.Series) -> bool:
    """Compare the values of two columns, regardless of their dtypes."""
    return first.equals(second) or first.astype(object).equals(second.astype(object))
