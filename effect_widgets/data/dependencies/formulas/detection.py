"""Selection of the derived columns among the formulas that fit a table."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from effect_widgets.data.dependencies.column_values import ColumnKind, ColumnSample, ColumnValues
from effect_widgets.data.dependencies.derived import DerivedColumn
from effect_widgets.data.dependencies.formulas.discrete import find_discrete_columns
from effect_widgets.data.dependencies.formulas.formula import Formula, build_verified_column
from effect_widgets.data.dependencies.formulas.operations import (
    find_operation_formulas,
    has_operation_evidence,
    is_alternative_direction,
    is_plausible_direction,
    list_rearrangements,
)
from effect_widgets.data.dependencies.formulas.periodic import find_periodic_formulas
from effect_widgets.data.dependencies.formulas.powers import PowerTransform, find_power_candidates, fit_power_formulas

_MAX_EVIDENCE_ROWS = 2_000


class FormulaDetector:
    """A search for derived columns. Candidates are screened on a few rows, and verified on all.

    ``declared_columns`` and the columns in ``dummy_indices`` may be sources, but not targets. ``used_indices`` are
    the columns that reach a model, and ``fixed_indices`` those that are never varied.
    """

    def __init__(
        self,
        columns: ColumnValues,
        declared_columns: list[DerivedColumn],
        dummy_indices: set[int],
        used_indices: set[int],
        fixed_indices: set[int],
    ) -> None:
        self._columns = columns
        self._reserved_indices = dummy_indices | {column.column_index for column in declared_columns}
        self._used_indices = used_indices
        self._fixed_indices = fixed_indices
        self._sources_by_target: dict[int, tuple[int, ...]] = {}
        if columns.adapter.has_column_names:
            self._sources_by_target = {column.column_index: column.source_indices for column in declared_columns}
        self._samples: dict[int, ColumnSample] = {}
        self.derived_columns: list[DerivedColumn] = []
        self.usage_dependent_indices: set[int] = set()
        """The columns that are derived or not, depending on whether a model reads their sources."""
        self.symmetric_formulas: list[Formula] = []
        """The formulas that fit, but could as well be solved for another of their columns."""

    def search_block(self, sample: ColumnSample) -> None:
        """Add the derived columns among those of ``sample``, which has the screening rows."""
        columns = self._columns
        indices = sample.column_indices.tolist()
        is_number = np.array([columns.get_kind(index) is ColumnKind.NUMBER for index in indices])
        is_reserved = np.isin(indices, list(self._reserved_indices))
        is_quantity = is_number & ~is_reserved & ~np.isin(indices, list(columns.categorical_indices))
        quantities = sample.select_columns(np.flatnonzero(is_quantity))
        for formula in find_periodic_formulas(quantities):
            self._add_formula(formula)
        self._add_power_formulas(quantities)

        is_varied = ~np.isin(indices, list(self._fixed_indices))
        is_factor = is_varied & is_number & (is_quantity | (sample.rounding.distinct_counts == 2))
        factors = sample.select_columns(np.flatnonzero(is_factor))
        self._add_operation_formulas(find_operation_formulas(factors, is_quantity[is_factor]))

        # An unused label, such as a name or a date, would otherwise replace the features that the model does use.
        is_used = is_varied & ~is_reserved & np.isin(indices, list(self._used_indices))
        for column in find_discrete_columns(columns, sample.select_columns(np.flatnonzero(is_used))):
            if self._can_derive(column.column_index, column.source_indices):
                self._add_column(column)
                self.usage_dependent_indices.add(column.column_index)

    def _add_power_formulas(self, sample: ColumnSample) -> None:
        """Add the formulas of one column. Such a column is not both a source and a target."""
        formulas_by_source: dict[int, list[Formula]] = defaultdict(list)
        for pair in find_power_candidates(sample).tolist():
            if pair[0] in self._sources_by_target or pair[1] in self._sources_by_target:
                continue
            if formula := next(fit_power_formulas(self._get_sample(pair)), None):
                formulas_by_source[pair[0]].append(formula)
        source_indices = set()
        for formulas in sorted(formulas_by_source.values(), key=self._rank_source):
            source_index = formulas[0].source_indices[0]
            if source_index in self._sources_by_target:
                continue
            for formula in formulas:
                if formula.target_index not in source_indices and self._add_formula(formula):
                    source_indices.add(source_index)

    def _rank_source(self, formulas: list[Formula]) -> tuple[int, bool, int]:
        """Return the sort key of the common source of ``formulas``.

        The inverse of a square fits too. Sweeping either source gives consistent rows, so the choice only determines
        which column is listed: one whose name occurs in its targets' names, or else the one that is not a logarithm.
        """
        names = self._columns.column_names
        source_index = formulas[0].source_indices[0]
        match_count = sum(str(names[source_index]) in str(names[formula.target_index]) for formula in formulas)
        functions = [formula.function for formula in formulas]
        is_logarithm = any(isinstance(function, PowerTransform) and function.basis is np.exp for function in functions)
        return -match_count, is_logarithm, source_index

    def _add_operation_formulas(self, formulas: Iterable[Formula]) -> None:
        """Add each formula whose target is the only one of its three columns that can be the result."""
        formulas_by_columns: dict[frozenset[int], list[Formula]] = defaultdict(list)
        for formula in formulas:
            sample = self._get_sample(formula.column_indices)
            if has_operation_evidence(formula, sample) and is_plausible_direction(formula, sample):
                formulas_by_columns[frozenset(formula.column_indices)].append(formula)
        for alternatives in formulas_by_columns.values():
            formula = max(alternatives, key=lambda formula: formula.target_index)
            if any(other.target_index != formula.target_index for other in alternatives) or self._is_symmetric(formula):
                self.symmetric_formulas.append(formula)
            elif self._is_used(formula.target_index) and not any(map(self._is_used, formula.source_indices)):
                self.usage_dependent_indices.add(formula.target_index)  # The model's own input remains its feature.
            else:
                self._add_formula(formula)

    def _is_symmetric(self, formula: Formula) -> bool:
        """Return whether ``formula`` can be solved for a source. The screen misses that if other rows are missing."""
        rearrangements = list_rearrangements(formula)
        return any(is_alternative_direction(other, self._get_sample(other.column_indices)) for other in rearrangements)

    def _is_used(self, index: int) -> bool:
        """Return whether a model reads column ``index``, or a column that is derived from it."""
        targets = [target for target, sources in self._sources_by_target.items() if index in sources]
        return not self._used_indices.isdisjoint([index, *targets])

    def _get_sample(self, column_indices: list[int]) -> ColumnSample:
        """Return the distinct rows of ``column_indices``, on which the evidence for a formula is measured."""
        if new_indices := sorted(set(column_indices) - self._samples.keys()):
            sample = self._columns.read_sample(new_indices, self._columns.distinct_rows[:_MAX_EVIDENCE_ROWS])
            self._samples |= {index: sample.select_columns([offset]) for offset, index in enumerate(new_indices)}
        return ColumnSample.concatenate([self._samples[index] for index in column_indices])

    def _add_formula(self, formula: Formula) -> bool:
        """Derive the target of ``formula`` if that reproduces every row, and return whether it did."""
        if not self._can_derive(formula.target_index, formula.source_indices):
            return False
        column = build_verified_column(self._columns, formula, self._get_sample(formula.column_indices).rounding)
        if column is not None:
            self._add_column(column)
        return column is not None

    def _add_column(self, column: DerivedColumn) -> None:
        self.derived_columns.append(column)
        self._sources_by_target[column.column_index] = column.source_indices

    def _can_derive(self, target_index: int, source_indices: tuple[int, ...]) -> bool:
        """Return whether the target is not derived yet, and is not itself needed to compute ``source_indices``."""
        ancestors = set()
        pending = set(source_indices)
        while pending:
            ancestors |= pending
            pending = {source for index in pending for source in self._sources_by_target.get(index, ())} - ancestors
        return target_index not in ancestors and target_index not in self._sources_by_target
