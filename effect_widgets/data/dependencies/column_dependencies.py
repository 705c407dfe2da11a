"""The one-hot groups and derived columns of a table, both declared and detected."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import NamedTuple

from effect_widgets._typing import IntArray
from effect_widgets.data.dependencies.column_values import ColumnValues
from effect_widgets.data.dependencies.derived import DerivedColumn, build_declared_column, sort_topologically
from effect_widgets.data.dependencies.formulas.detection import FormulaDetector
from effect_widgets.data.dependencies.one_hot import OneHotGroup, build_declared_groups, find_one_hot_groups
from effect_widgets.data.tables.adapters import ColumnEdits, TableAdapter
from effect_widgets.validation import coerce_to_tuple, format_list

MAX_LISTED_COLUMNS = 6

type _ColumnLookup = Callable[[Hashable, str], int]
"""A function from a column name, and its description for error messages, to the column index."""


class DependencyOptions(NamedTuple):
    """The ``one_hot`` and ``derived`` arguments of ``Explainer``, and the roles of the columns."""

    one_hot: object
    derived: object
    used_indices: set[int]
    """The columns that a model reads."""
    fixed_indices: set[int]
    """The columns that are never varied: the exposure, and the identifier of the groups."""


class ColumnDependencies:
    """The one-hot groups and derived columns of a table, which determine its features."""

    def __init__(self, columns: ColumnValues, get_column_index: _ColumnLookup, options: DependencyOptions) -> None:
        self.columns = columns
        self.options = options
        adapter = columns.adapter
        self.one_hot_groups, declared_columns, declared_indices = _build_declarations(
            columns, get_column_index, options
        )
        self.unconfirmed_groups: list[OneHotGroup] = []
        """The columns that look like dummies, but are too rarely active to be sure."""
        if options.one_hot is not False:
            undeclared_indices = sorted(set(range(len(columns.column_names))) - declared_indices)
            groups, self.unconfirmed_groups = find_one_hot_groups(
                adapter, columns.column_names, undeclared_indices, columns.screen_rows
            )
            self.one_hot_groups += groups
        detector = self._detect_formulas(declared_columns)
        self.derived_columns = sort_topologically(declared_columns + detector.derived_columns, adapter)
        self.symmetric_formulas = detector.symmetric_formulas
        self._usage_dependent_indices = detector.usage_dependent_indices

    def _detect_formulas(self, declared_columns: list[DerivedColumn]) -> FormulaDetector:
        columns = self.columns
        options = self.options
        detector = FormulaDetector(
            columns, declared_columns, self._list_grouped_indices(), options.used_indices, options.fixed_indices
        )
        if options.derived is not False:
            detector.search_block(columns.first_screen_sample)
            for block in columns.list_blocks()[1:]:
                detector.search_block(columns.read_sample(block, columns.screen_rows))
        return detector

    def _list_grouped_indices(self) -> set[int]:
        """Return the indices of the dummies, and of any column that has the name of their group."""
        indices = {index for group in self.one_hot_groups for index in group.column_indices}
        indices.update(index for group in self.one_hot_groups for index in group.unseen_column_indices)
        group_names = {group.name for group in self.one_hot_groups}
        return indices | {index for index, name in enumerate(self.columns.column_names) if name in group_names}

    def validate_declarations(self, argument_name: str, declarations: Mapping[Hashable, object]) -> list[DerivedColumn]:
        """Return the declared derived columns if the argument ``argument_name`` also has ``declarations``.

        Raise the error that ``Explainer`` would. Detection raises none, so it is not repeated.
        """
        merged = {**_get_declarations(argument_name, getattr(self.options, argument_name), ""), **declarations}
        options = self.options._replace(**{argument_name: merged})  # type: ignore[arg-type]
        # The names are valid. Keeping the table's own lookup would form a cycle that delays freeing X.
        declared = _build_declarations(self.columns, lambda name, _: self.columns.column_names.index(name), options)
        return sort_topologically(declared.derived_columns, self.columns.adapter)

    def has_same_links(self, other: "ColumnDependencies") -> bool:
        """Return whether both link the same columns, apart from the links that depend on what the models read."""

        def summarize_links(dependencies: ColumnDependencies) -> tuple[object, ...]:
            ignored_indices = self._usage_dependent_indices | other._usage_dependent_indices
            sources_by_column = {
                column.column_index: set(column.source_indices)
                for column in dependencies.derived_columns
                if column.column_index not in ignored_indices
            }
            return sources_by_column, {group.name: set(group.column_indices) for group in dependencies.one_hot_groups}

        return summarize_links(self) == summarize_links(other)

    def find_dependent_columns(self, edited_indices: Iterable[int]) -> tuple[list[int], bool]:
        """Return the indices of the derived columns that depend on ``edited_indices``, directly or indirectly.

        The second result is whether any of them also depends on an unedited column, and so differs between rows.
        """
        changed_indices = set(edited_indices)
        dependent_indices = []
        is_row_dependent = False
        for column in self.derived_columns:
            if column.column_index in changed_indices or changed_indices.isdisjoint(column.source_indices):
                continue
            if not changed_indices.issuperset(column.source_indices):
                is_row_dependent = True
            changed_indices.add(column.column_index)
            dependent_indices.append(column.column_index)
        return dependent_indices, is_row_dependent

    def add_derived_edits(self, adapter: TableAdapter, row_indices: IntArray, edits: ColumnEdits) -> ColumnEdits:
        """Return a copy of ``edits`` that also sets the dependent derived columns.

        Entry ``i`` of each edit applies to row ``i`` of tiled copies of ``row_indices``.
        """
        dependent_indices, _ = self.find_dependent_columns(edits)
        edits = dict(edits)
        for column in self.derived_columns:
            if column.column_index in dependent_indices:
                edits[column.column_index] = column.compute_edit(adapter, row_indices, edits)
        return edits

    def format_column_names(self, column_indices: Iterable[int]) -> str:
        return format_list((self.columns.column_names[index] for index in column_indices), MAX_LISTED_COLUMNS)


class _Declarations(NamedTuple):
    """The validated contents of the ``one_hot`` and ``derived`` arguments."""

    one_hot_groups: list[OneHotGroup]
    derived_columns: list[DerivedColumn]
    column_indices: set[int]


def _build_declarations(
    columns: ColumnValues, get_column_index: _ColumnLookup, options: DependencyOptions
) -> _Declarations:
    indices_by_group = _resolve_declared_groups(options.one_hot, get_column_index)
    functions_by_name = _get_declarations("derived", options.derived, "{'ratio': lambda X: X.a / X.b}")
    derived_columns = [
        build_declared_column(columns.adapter, get_column_index(name, "column in derived:"), name, function)
        for name, function in functions_by_name.items()
    ]
    column_indices = _validate_declared_indices(indices_by_group, derived_columns)
    groups = build_declared_groups(columns.adapter, columns.column_names, indices_by_group)
    return _Declarations(groups, derived_columns, column_indices)


def _get_declarations(argument_name: str, value: object, example: str) -> Mapping[Hashable, object]:
    """Return ``value`` if it is a mapping, or an empty mapping if it is "auto" or False."""
    if isinstance(value, Mapping):
        return value
    if value is False or (isinstance(value, str) and value == "auto"):
        return {}
    raise ValueError(f"{argument_name} must be 'auto', False, or a dict such as {example}; got {value!r}.")


def _resolve_declared_groups(one_hot: object, get_column_index: _ColumnLookup) -> dict[Hashable, list[int]]:
    """Return the column indices of each group that ``one_hot`` declares, by group name."""
    indices_by_group = {}
    for name, members in _get_declarations("one_hot", one_hot, "{'job': ['job_a', 'job_b']}").items():
        argument_name = f"one_hot[{name!r}]"
        member_names = coerce_to_tuple(argument_name, members)
        indices_by_group[name] = [get_column_index(member, f"column in {argument_name}:") for member in member_names]
    return indices_by_group


def _validate_declared_indices(
    indices_by_group: dict[Hashable, list[int]], derived_columns: list[DerivedColumn]
) -> set[int]:
    """Return the indices of all declared columns. Raise ValueError if one is repeated or a group is empty."""
    declared_indices = [index for indices in indices_by_group.values() for index in indices]
    declared_indices += [column.column_index for column in derived_columns]
    if len(set(declared_indices)) < len(declared_indices) or not all(indices_by_group.values()):
        raise ValueError("Each group in one_hot needs columns, and a column may be in one group or derived, once.")
    return set(declared_indices)
