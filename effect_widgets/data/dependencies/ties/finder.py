"""The ties of each feature, which are searched on first need."""

from collections.abc import Callable, Hashable, Iterator
from functools import cached_property, partial

import numpy as np

from effect_widgets._typing import IntArray
from effect_widgets.blas_threads import limit_blas_threads
from effect_widgets.data.dependencies.column_dependencies import ColumnDependencies
from effect_widgets.data.dependencies.column_values import SEARCH_BLOCK_SIZE, ColumnKind, ColumnSample
from effect_widgets.data.dependencies.formulas.formula import Formula
from effect_widgets.data.dependencies.formulas.periodic import find_unit_circle_pairs
from effect_widgets.data.dependencies.lookups import DATE_PARTS, get_max_exception_count
from effect_widgets.data.dependencies.numeric_columns import to_float_array
from effect_widgets.data.dependencies.rounding import MAX_TARGET_ROUNDING
from effect_widgets.data.dependencies.ties import linear
from effect_widgets.data.dependencies.ties.exclusive import find_exclusive_variables
from effect_widgets.data.dependencies.ties.hints import build_tie_note, list_pair_expressions
from effect_widgets.data.dependencies.ties.multi_source import MultiSourceSearch
from effect_widgets.data.dependencies.ties.single_source import (
    has_many_conflicts,
    is_determined_by_one,
    list_candidate_pairs,
)
from effect_widgets.data.dependencies.ties.tie import MIN_TIE_ROWS, Expression, Tie, Variable, VariableSample
from effect_widgets.data.tables.adapters import to_edit_array
from effect_widgets.notes import Note

_MIN_SAMPLE_ROWS = 300
_MAX_SCREENED_COLUMNS = 50
"""With more numeric columns, the screening rows are too few to exclude a linear tie."""
_MAX_FULL_SAMPLE_CELLS = 500_000
_MAX_SWEEP_ROWS = 1_000
_MIN_PRESCREENED_ROWS = 1_500
"""In a smaller table, verifying a pair costs little more than counting its conflicts in the screen."""
_DEFAULT_GROUP_NAME = "category"

type _FormulaFitter = Callable[[ColumnSample], Formula | None]
type _CandidateSet = tuple[_FormulaFitter, tuple[int, ...]]


class TieFinder:
    """The search for dependencies that varying a feature breaks, among the columns that reach a model.

    Each result depends only on the table, so threads that race to fill a cache store equal values.
    """

    def __init__(self, dependencies: ColumnDependencies) -> None:
        self._dependencies = dependencies
        self._blocks: dict[int, _BlockSearch] = {}
        self._notes: dict[tuple[bool, tuple[int, ...]], Note | None] = {}
        self._notes_by_tie: dict[Tie, Note] = {}
        """The features of a tie share its note, whose hint is costly to validate."""

    def __reduce__(self) -> tuple[object, ...]:
        return TieFinder, (self._dependencies,)

    def find_note(self, column_indices: list[int], is_thorough: bool) -> Note | None:
        """Return the note on a tie of the feature that sets ``column_indices``, or None.

        The quick search finds linear ties, products, dummies and functions of one column. The thorough one screens
        more rows, and adds any function of two or three columns.
        """
        key = (is_thorough, tuple(column_indices))
        if key not in self._notes:
            self._notes[key] = self._search_note(column_indices, is_thorough)
        return self._notes[key]

    def get_tied_names(self, note: Note) -> tuple[Hashable, ...]:
        """Return the names of the columns or one-hot groups in ``note``, which ``find_note`` has returned."""
        return next(tie.names for tie, tie_note in self._notes_by_tie.copy().items() if tie_note == note)

    def has_used_relative(self, column_index: int) -> bool:
        """Return whether a model reads both the linked column ``column_index``, and one that it should move with."""
        dependencies = self._dependencies
        relatives = {column_index}
        for column in reversed(dependencies.derived_columns):
            if column.column_index in relatives:
                relatives.update(column.source_indices)
        for group in dependencies.one_hot_groups:
            names = dependencies.columns.column_names
            members = {*group.column_indices, *(index for index, name in enumerate(names) if name == group.name)}
            if not relatives.isdisjoint(members):
                relatives |= members
        relatives.update(dependencies.find_dependent_columns(relatives)[0])
        changed_indices = {column_index, *dependencies.find_dependent_columns([column_index])[0]}
        used_indices = dependencies.options.used_indices
        return bool(changed_indices & used_indices) and bool((relatives - changed_indices) & used_indices)

    def _search_note(self, column_indices: list[int], is_thorough: bool) -> Note | None:
        block_index = column_indices[0] // SEARCH_BLOCK_SIZE
        if block_index not in self._blocks:
            block_indices = self._dependencies.columns.list_blocks()[block_index]
            self._blocks[block_index] = _BlockSearch(self._dependencies, block_indices)
        block = self._blocks[block_index]
        if not is_thorough:
            tie = block.find_tie_quickly(column_indices)
        elif note := self.find_note(column_indices, is_thorough=False):
            return note
        else:
            with limit_blas_threads():
                tie = block.find_tie_thoroughly(column_indices)
        if tie is None:
            return None
        if tie not in self._notes_by_tie:
            self._notes_by_tie[tie] = build_tie_note(self._dependencies, tie)
        return self._notes_by_tie[tie]


class _BlockSearch:
    """The samples and the candidate ties of the columns in ``block_indices``."""

    def __init__(self, dependencies: ColumnDependencies, block_indices: range) -> None:
        self._dependencies = dependencies
        self._columns = dependencies.columns
        options = dependencies.options
        used_indices = set(options.used_indices)
        for column in reversed(dependencies.derived_columns):
            if column.column_index in used_indices and (
                column.source_function or self._columns.adapter.has_column_names
            ):
                used_indices.update(column.source_indices)
        self._indices = sorted(used_indices.intersection(block_indices) - options.fixed_indices)
        self._derived_indices = {column.column_index for column in dependencies.derived_columns}
        self._formulas: dict[_CandidateSet, Formula | None] = {}
        self._pair_ties: dict[tuple[int, int], Tie | None] = {}
        """The result for each source and target that has been verified, by their indices into ``_variables``."""

    def find_tie_quickly(self, edited_indices: list[int]) -> Tie | None:
        for group in self._dependencies.unconfirmed_groups:
            if edited_indices[0] in group.column_indices and len(set(group.column_indices) & set(self._indices)) > 1:
                return Tie(self._get_names(group.column_indices), dummy_group_name=group.name)
        if len(self._indices) < 2:
            return None
        for formula in self._iter_formulas(edited_indices):
            if self._is_broken_by_sweep(formula, edited_indices) and self._is_satisfied_in_all_rows(formula):
                return self._build_formula_tie(formula)
        for pair in self._unit_circle_pairs:
            if edited_indices[0] in pair:
                return Tie(self._get_names(pair), is_sine_and_cosine=True)
        if len(self._variables) < 2:
            return None
        return self._find_pairwise_tie(self._screen_sample, edited_indices)

    def find_tie_thoroughly(self, edited_indices: list[int]) -> Tie | None:
        if len(self._variables) < 2:
            return None
        sample = self._full_sample
        if tie := self._find_pairwise_tie(sample, edited_indices):
            return tie
        for variable in _find_variables(sample, edited_indices):
            if tied_variables := self._multi_source_search.find_tied_variables(variable):
                return Tie(_get_variable_names(sample, tied_variables))
        return None

    def _get_names(self, column_indices: list[int]) -> tuple[Hashable, ...]:
        return tuple(self._columns.column_names[index] for index in column_indices)

    @cached_property
    def _screen_rows(self) -> IntArray:
        return self._columns.choose_distinct_screen_rows()

    @cached_property
    def _screen_columns(self) -> ColumnSample:
        return self._columns.read_sample(self._indices, self._screen_rows)

    @cached_property
    def _variables(self) -> list[Variable]:
        """The features, their missingness and the parts of dates. A derived column adds nothing to its sources."""
        columns = self._columns
        indices = set(self._indices) - self._derived_indices
        variables = []
        for group in self._dependencies.one_hot_groups:
            if not indices.isdisjoint(group.column_indices):
                variables.append(Variable(group.name, group.column_indices[0], is_nominal=True, group=group))
                indices -= {index for index in indices if columns.column_names[index] == group.name}
            indices -= {*group.column_indices, *group.unseen_column_indices}
        if not indices:
            return variables
        missing_counts = np.isnan(self._screen_columns.values).sum(axis=1).tolist()
        for index, missing_count in zip(self._indices, missing_counts, strict=True):
            if index not in indices:
                continue
            name = columns.column_names[index]
            variables.append(Variable(name, index, columns.is_nominal(index)))
            if missing_count == len(self._screen_rows):
                continue
            if missing_count:
                variables.append(Variable(name, index, is_missing_flag=True))
            if columns.get_kind(index) is ColumnKind.DATE:
                variables += [Variable(name, index, date_part=part) for part in DATE_PARTS]
        return variables

    @cached_property
    def _screen_sample(self) -> VariableSample:
        values_by_column = dict(zip(self._indices, self._screen_columns.values, strict=True))
        return VariableSample(self._columns, self._variables, self._screen_rows, values_by_column)

    @cached_property
    def _full_sample(self) -> VariableSample:
        row_count = max(_MAX_FULL_SAMPLE_CELLS // len(self._variables), _MIN_SAMPLE_ROWS)
        return VariableSample(self._columns, self._variables, self._columns.distinct_rows[:row_count])

    @cached_property
    def _multi_source_search(self) -> MultiSourceSearch:
        return MultiSourceSearch(self._full_sample)

    @cached_property
    def _numeric_screen(self) -> ColumnSample:
        is_numeric = [not self._columns.is_nominal(index) for index in self._indices]
        return self._screen_columns.select_columns(np.flatnonzero(is_numeric))

    def _read_numeric_samples(self) -> list[ColumnSample]:
        """Return the numeric columns, in as many parts as keep the rows well above the columns."""
        indices = self._numeric_screen.column_indices.tolist()
        distinct_rows = self._columns.distinct_rows
        rows = distinct_rows[: 3 * len(self._indices) // 2 + _MIN_SAMPLE_ROWS]
        size = max((len(distinct_rows) - linear.MIN_EXTRA_ROWS) // 2, 3)
        return [
            self._columns.read_sample(indices[start : start + size], rows) for start in range(0, len(indices), size)
        ]

    def _select_underived(self, sample: ColumnSample) -> ColumnSample:
        if not self._derived_indices:
            return sample
        return sample.select_columns(np.flatnonzero(~np.isin(sample.column_indices, list(self._derived_indices))))

    @cached_property
    def _screened_indices(self) -> set[int]:
        """The columns that may be in a formula. For most, the screening rows show that they are in none."""
        screen = self._numeric_screen
        column_count, row_count = screen.values.shape
        if column_count > min(_MAX_SCREENED_COLUMNS, (row_count - linear.MIN_EXTRA_ROWS) // 2):
            return set(screen.column_indices.tolist())
        return {index for _, column_indices in self._iter_candidate_sets(screen) for index in column_indices}

    @cached_property
    def _candidate_sets(self) -> list[_CandidateSet]:
        return [candidate for sample in self._read_numeric_samples() for candidate in self._iter_candidate_sets(sample)]

    def _iter_candidate_sets(self, sample: ColumnSample) -> Iterator[_CandidateSet]:
        for subset in linear.find_linear_subsets(sample):
            yield linear.fit_linear_formula, tuple(subset.tolist())
        for subset in linear.find_multiplicative_subsets(self._select_underived(sample)):
            yield linear.fit_multiplicative_formula, tuple(subset.tolist())

    @cached_property
    def _unit_circle_pairs(self) -> list[list[int]]:
        if len(self._screen_rows) < MIN_TIE_ROWS:
            return []
        sample = self._select_underived(self._numeric_screen)
        return [sample.column_indices[pair].tolist() for pair in find_unit_circle_pairs(sample)]

    def _iter_formulas(self, edited_indices: list[int]) -> Iterator[Formula]:
        """Yield the formulas that fit the distinct rows, and involve a column that changes with ``edited_indices``."""
        changed_indices = {*edited_indices, *self._dependencies.find_dependent_columns(edited_indices)[0]}
        for formula in self._dependencies.symmetric_formulas:
            if changed_indices.intersection(formula.column_indices) and set(formula.column_indices) <= set(
                self._indices
            ):
                yield formula
        if changed_indices.isdisjoint(self._screened_indices):
            return
        for key in self._candidate_sets:
            fit_formula, column_indices = key
            if changed_indices.isdisjoint(column_indices):
                continue
            if key not in self._formulas:
                self._formulas[key] = fit_formula(
                    self._columns.read_sample(column_indices, self._columns.distinct_rows)
                )
            if fitted_formula := self._formulas[key]:
                yield fitted_formula

    def _is_broken_by_sweep(self, formula: Formula, edited_indices: list[int]) -> bool:
        """Return whether ``formula`` fails once the feature is edited. A group's dummies still sum to 1."""
        adapter = self._columns.adapter
        rows = self._columns.shuffled_rows[:_MAX_SWEEP_ROWS]
        if len(edited_indices) == 1 and self._derived_indices.isdisjoint(formula.column_indices):
            return True
        edits = {index: to_edit_array(adapter.get_column(index)).take(np.roll(rows, 1)) for index in edited_indices}
        edits = dict(self._dependencies.add_derived_edits(adapter, rows, edits))
        sample = self._columns.read_sample(formula.column_indices, rows)
        values = sample.values.copy()
        for offset, index in enumerate(formula.column_indices):
            if index in edits:
                values[offset] = to_float_array(edits[index])
        is_complete = np.isfinite(sample.values).all(axis=0) & np.roll(np.isfinite(sample.values).all(axis=0), 1)
        is_mismatch = formula.find_mismatches(values[:, is_complete], sample.rounding, MAX_TARGET_ROUNDING)
        return bool(is_mismatch.sum() > get_max_exception_count(len(is_mismatch)))

    def _is_satisfied_in_all_rows(self, formula: Formula) -> bool:
        rounding = self._columns.read_sample(formula.column_indices, self._columns.distinct_rows).rounding
        values = self._columns.read_columns(formula.column_indices)
        is_mismatch = formula.find_mismatches(values, rounding, MAX_TARGET_ROUNDING) & np.isfinite(values[-1])
        return bool(is_mismatch.sum() <= get_max_exception_count(len(is_mismatch)))

    def _build_formula_tie(self, formula: Formula) -> Tie:
        sample = self._columns.read_sample(sorted(formula.column_indices), self._columns.distinct_rows)
        active_counts = np.sum(sample.values == sample.values.max(axis=1, keepdims=True), axis=0)
        if np.all(sample.rounding.distinct_counts == 2) and np.all(active_counts == 1):
            return Tie(self._get_names(sorted(formula.column_indices)), dummy_group_name=_DEFAULT_GROUP_NAME)
        expression = Expression(formula.target_index, formula.source_indices, formula.template)
        return Tie(self._get_names(formula.column_indices), (expression,))

    def _find_pairwise_tie(self, sample: VariableSample, edited_indices: list[int]) -> Tie | None:
        """Return a tie in which one variable determines another, or excludes it."""
        for variable in _find_variables(sample, edited_indices):
            if tie := self._verify_pairs(list_candidate_pairs(sample, variable)):
                return tie
            if members := find_exclusive_variables(sample, variable):
                return Tie(_get_variable_names(sample, members), dummy_group_name=_DEFAULT_GROUP_NAME)
        return None

    def _verify_pairs(self, pairs: list[tuple[int, int]]) -> Tie | None:
        """Return the tie of the first of ``pairs`` whose source determines its target."""
        if self._columns.row_count > _MIN_PRESCREENED_ROWS:
            for key in set(pairs) - self._pair_ties.keys():
                if has_many_conflicts(self._screen_sample.select_variables(list(key))):
                    self._pair_ties[key] = None
        indices = sorted({index for pair in pairs if pair not in self._pair_ties for index in pair})
        if indices:
            variables = [self._variables[index] for index in indices]
            sample = VariableSample(self._columns, variables, self._columns.distinct_rows)
        for source, target in pairs:
            if (source, target) not in self._pair_ties:
                pair = sample.select_variables([indices.index(source), indices.index(target)])
                tie = None
                if is_determined_by_one(pair, partial(self._is_row_number, source)):
                    tie = Tie(_get_variable_names(self._screen_sample, [source, target]), list_pair_expressions(pair))
                self._pair_ties[source, target] = tie
            if tie := self._pair_ties[source, target]:
                return tie
        return None

    def _is_row_number(self, variable: int) -> bool:
        return self._full_sample.is_row_number(variable)


def _get_variable_names(sample: VariableSample, variables: list[int]) -> tuple[Hashable, ...]:
    return tuple(sample.variables[index].name for index in sorted(variables))


def _find_variables(sample: VariableSample, edited_indices: list[int]) -> list[int]:
    """Return the indices into ``sample`` of the variables of the feature that sets ``edited_indices``."""
    return [index for index, variable in enumerate(sample.variables) if variable.column_index in edited_indices]
