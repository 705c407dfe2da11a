"""Tracing of the missing codes that a model or one of its steps declares, back to the columns of X.

Any step may precede the one that declares a code, so the steps are run on some rows. A column of X has the code if one
input of the declaring step holds it in exactly the same rows.
"""

from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress

import numpy as np
import pandas as pd

from effect_widgets._typing import Estimator, IntArray
from effect_widgets.data.features.missing_codes import convert_code, find_code_mask
from effect_widgets.data.informative_rows import select_spaced_indices
from effect_widgets.data.tables.adapters import TableAdapter
from effect_widgets.models.adapters import ModelAdapter, create_adapter
from effect_widgets.models.column_tracing import list_active_branches, list_prediction_steps
from effect_widgets.models.column_usage import match_input_columns, unbind_predict_method
from effect_widgets.models.inputs.table_formats import convert_if_rejected
from effect_widgets.models.inputs.transforms import apply_table_function, resolve_transform
from effect_widgets.models.libraries import is_library_class, is_pipeline, unwrap_estimator

_SPACED_ROW_COUNT = 200
_CODE_ROWS_PER_COLUMN = 5
_COMPARED_ROW_COUNT = 100


def trace_missing_codes(
    model: ModelAdapter, transform: Estimator, table_adapter: TableAdapter, column_names: list[Hashable]
) -> dict[int, list[Hashable]]:
    """Return, by column index, the codes that reach a step of ``model`` or ``transform`` that declares them."""
    estimator = unbind_predict_method(model.estimator)
    codes = _collect_codes(estimator) | _collect_codes(transform)
    if not codes:
        return {}
    sample = table_adapter
    # A function, such as get_dummies, may make other columns of fewer rows.
    if transform is None or hasattr(transform, "transform"):
        sample = table_adapter.select_subset(_select_rows(table_adapter, codes), range(len(column_names)))
    tracer = _CodeTracer(sample)
    # If a step rejects X, the model raises the same error when it is called, where it is explained.
    with suppress(Exception):
        if transform is None:
            tracer.visit_step(estimator, sample, column_names)
        else:
            tracer.visit_step(transform, sample, column_names)
            transform_function = resolve_transform(transform, model, column_names)
            inputs = transform_function.select_inputs(sample).copy_table()
            tracer.visit_step(estimator, apply_table_function(transform_function.function, inputs))
    return dict(tracer.codes_by_column)


def _list_parts(step: Estimator) -> list[Estimator]:
    """Return the estimators inside ``step`` that receive its input, or data that is computed from that."""
    if is_pipeline(step):
        return list_prediction_steps(step)
    if is_library_class(step, "ColumnTransformer"):
        return [branch.transformer for branch in list_active_branches(step)]
    if is_library_class(step, "FeatureUnion"):
        return [transformer for _, transformer in step.transformer_list]
    return [member.estimator for member in create_adapter(step).list_input_members()]


def _collect_codes(step: Estimator) -> set[Hashable]:
    """Return the codes that ``step`` or any estimator inside it declares."""
    step = unwrap_estimator(step)
    if step is None or isinstance(step, str):
        return set()
    parts = _list_parts(step)
    if not parts:
        return set(create_adapter(step).get_missing_codes())
    return set().union(*map(_collect_codes, parts))


def _find_declared_code_mask(column: pd.Series, code: Hashable) -> np.ndarray | None:
    """Return where ``column`` equals ``code``, or None if it cannot hold that."""
    converted_code = convert_code(column, code)
    if converted_code is None:
        return None
    return find_code_mask(column, [converted_code])


def _select_rows(table_adapter: TableAdapter, codes: set[Hashable]) -> IntArray:
    """Return evenly spaced rows, and rows with and without each code in each column, however rare either is."""
    selections = [select_spaced_indices(len(table_adapter.index_labels), _SPACED_ROW_COUNT)]
    for column in map(table_adapter.get_column, range(len(table_adapter.column_names))):
        for code in codes:
            is_code = _find_declared_code_mask(column, code)
            if is_code is not None and is_code.any():
                selections += [np.flatnonzero(mask)[:_CODE_ROWS_PER_COLUMN] for mask in (is_code, ~is_code)]
    return np.unique(np.concatenate(selections))


class _CodeTracer:
    """A traversal that passes the rows of ``source`` through fitted steps, and collects the codes of its columns."""

    def __init__(self, source: TableAdapter) -> None:
        self._source = source
        self.codes_by_column: defaultdict[int, list[Hashable]] = defaultdict(list)

    def visit_step(self, step: Estimator, inputs: TableAdapter, names: list[Hashable] | None = None) -> None:
        """Collect the codes of ``step``, which receives ``inputs``. ``names`` overrides the names of those."""
        step = unwrap_estimator(step)
        if not _collect_codes(step):
            return
        input_indices = match_input_columns(create_adapter(step), names or inputs.column_names)
        if is_library_class(step, "ColumnTransformer"):
            for branch in list_active_branches(step):
                branch_indices = [input_indices[index] for index in branch.input_indices]
                self.visit_step(branch.transformer, _select_columns(inputs, branch_indices))
            return
        inputs = _select_columns(inputs, list(input_indices))
        parts = _list_parts(step)
        if is_pipeline(step):
            self._visit_consecutive_steps(parts, inputs)
        elif parts:
            for part in parts:
                self.visit_step(part, inputs)
        else:
            for code in create_adapter(step).get_missing_codes():
                self._match_columns(inputs, code)

    def _visit_consecutive_steps(self, steps: list[Estimator], inputs: TableAdapter) -> None:
        for index, step in enumerate(steps):
            self.visit_step(step, inputs)
            if not any(map(_collect_codes, steps[index + 1 :])):
                return
            inputs = convert_if_rejected(inputs, create_adapter(step), step.transform)
            inputs = apply_table_function(step.transform, inputs.copy_table())

    def _match_columns(self, inputs: TableAdapter, code: Hashable) -> None:
        """Add ``code`` to each source column whose code arrives in one of ``inputs``."""
        source_indices_by_rows = _group_columns_by_code_rows(self._source, code)
        for code_rows, input_indices in _group_columns_by_code_rows(inputs, code).items():
            source_indices = source_indices_by_rows.get(code_rows, [])
            # The rows with the code identify a column, unless there are none or another column has the same.
            if not code_rows or len(source_indices) > 1:
                source_indices = _select_equal_columns(self._source, source_indices, inputs, input_indices)
            for source_index in source_indices:
                self.codes_by_column[source_index].append(code)


def _select_columns(table_adapter: TableAdapter, column_indices: list[int | None]) -> TableAdapter:
    return table_adapter.select_subset(slice(None), [index for index in column_indices if index is not None])


def _group_columns_by_code_rows(table_adapter: TableAdapter, code: Hashable) -> dict[bytes, list[int]]:
    """Return the indices of the columns that can hold ``code``, keyed by the rows in which they do."""
    indices_by_rows = defaultdict(list)
    for index in range(len(table_adapter.column_names)):
        is_code = _find_declared_code_mask(table_adapter.get_column(index), code)
        if is_code is not None:
            indices_by_rows[np.flatnonzero(is_code).tobytes()].append(index)
    return indices_by_rows


def _select_equal_columns(
    source: TableAdapter, source_indices: list[int], inputs: TableAdapter, input_indices: list[int]
) -> list[int]:
    """Return those of ``source_indices`` whose numbers equal those of an input. Text is not compared."""
    row_indices = select_spaced_indices(len(source.index_labels), _COMPARED_ROW_COUNT)

    def read_numbers(table_adapter: TableAdapter, index: int) -> np.ndarray:
        numbers = pd.to_numeric(table_adapter.get_column(index).take(row_indices).astype(object), errors="coerce")
        with np.errstate(over="ignore"):
            return numbers.to_numpy(float, na_value=np.nan).astype(np.float32)

    input_values = np.array([read_numbers(inputs, index) for index in input_indices])
    equal_indices = []
    for index in source_indices:
        values = read_numbers(source, index)
        # An earlier step may have imputed NaN.
        if ((input_values == values) | np.isnan(values)).all(axis=1).any():
            equal_indices.append(index)
    return equal_indices
