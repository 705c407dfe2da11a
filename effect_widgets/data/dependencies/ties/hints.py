"""The note for a tie, with an option that resolves it. An option is suggested only after it has been applied."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from effect_widgets._typing import IntArray
from effect_widgets.data.dependencies.column_dependencies import MAX_LISTED_COLUMNS, ColumnDependencies
from effect_widgets.data.dependencies.column_values import ColumnKind, ColumnValues
from effect_widgets.data.dependencies.lookups import MAX_LOOKUP_KEYS
from effect_widgets.data.dependencies.numeric_columns import to_float_array
from effect_widgets.data.dependencies.rounding import MAX_TARGET_ROUNDING
from effect_widgets.data.dependencies.ties.tie import Expression, Tie, VariableSample
from effect_widgets.data.tables.adapters import SparseTableAdapter
from effect_widgets.notes import Note, NoteKind
from effect_widgets.validation import format_list, to_python_scalar

_LITERAL_TYPES = (str, int, float, bool)
"""The types whose ``repr`` is a literal. No other name or value is put into an expression."""
_MAX_THRESHOLD_DIGITS = 17


def build_tie_note(dependencies: ColumnDependencies, tie: Tie) -> Note:
    kind = NoteKind.EXACT_DEPENDENCY
    if tie.dummy_group_name is not None:
        kind = NoteKind.EXCLUSIVE_COLUMNS
        hint = _format_one_hot_hint(dependencies, tie)
    elif tie.is_sine_and_cosine:
        hint = "Add the column that they are the sine and cosine of to X, and give both functions in derived="
    else:
        hint = _format_derived_hint(dependencies, tie)
    columns = format_list(tie.names[:-1], MAX_LISTED_COLUMNS)
    return Note.create(kind, columns=columns, last_column=str(tie.names[-1]), hint=hint)


def _format_one_hot_hint(dependencies: ColumnDependencies, tie: Tie) -> str:
    name = tie.dummy_group_name
    used_names = {*dependencies.columns.column_names, *(group.name for group in dependencies.one_hot_groups)}
    while name in used_names:
        name = f"{name}_group"
    declarations = {name: list(tie.names)}
    try:
        dependencies.validate_declarations("one_hot", declarations)
    except ValueError:
        return "If they are dummies of one category, replace them with one column"
    option = _format_option(dependencies, "one_hot", repr(declarations))
    return f"If they are dummies of one category, {option}"


def _format_derived_hint(dependencies: ColumnDependencies, tie: Tie) -> str:
    columns = dependencies.columns
    for expression in tie.expressions:
        name = columns.column_names[expression.target_index]
        names = [name, *(columns.column_names[index] for index in expression.source_indices)]
        if not all(type(column_name) in _LITERAL_TYPES for column_name in names):
            continue
        accesses = [_format_column_access(columns, index) for index in expression.source_indices]
        source = f"{{{name!r}: lambda X: {expression.template.format(*accesses)}}}"
        if _is_working_declaration(dependencies, source, expression.target_index):
            return f"If {name} follows the rest, {_format_option(dependencies, 'derived', source)}"
    return "If one is computed from the rest, give its function in derived="


def _format_option(dependencies: ColumnDependencies, argument_name: str, source: str) -> str:
    if isinstance(getattr(dependencies.options, argument_name), Mapping):
        return f"add {source} to {argument_name}="
    return f"pass {argument_name}={source}"


def _format_column_access(columns: ColumnValues, index: int) -> str:
    """Return the Python expression that selects column ``index`` of X."""
    if columns.adapter.has_column_names:
        return f"X[{columns.column_names[index]!r}]"
    if isinstance(columns.adapter, SparseTableAdapter):
        return f"X[:, [{index}]].toarray()"
    return f"X[:, {index}]"


def _is_working_declaration(dependencies: ColumnDependencies, source: str, target_index: int) -> bool:
    """Return whether ``derived=`` accepts the dict in ``source``, and its function gives the column within rounding."""
    try:
        # The text itself is evaluated, because that is what the user will copy. All its parts are literals.
        declarations = eval(source, {"np": np})
        declared_columns = dependencies.validate_declarations("derived", declarations)
    except Exception:
        return False
    columns = dependencies.columns
    if columns.get_kind(target_index) is not ColumnKind.NUMBER:
        return True
    # The option allows a fraction of the range, which one extreme value makes far more than rounding.
    (column,) = [column for column in declared_columns if column.column_index == target_index]
    rows = columns.shuffled_rows
    unchanged_edit = {target_index: np.asarray(columns.adapter.get_column(target_index).take(rows))}
    actual = to_float_array(column.compute_edit(columns.adapter, rows, unchanged_edit))
    expected = columns.read_sample([target_index], rows)
    max_errors = np.maximum(MAX_TARGET_ROUNDING * expected.rounding.spreads[0], 2 * expected.tolerances[0])
    with np.errstate(invalid="ignore"):
        return not np.any(np.abs(actual - expected.values[0]) > max_errors)


def list_pair_expressions(pair: VariableSample) -> tuple[Expression, ...]:
    """Return unchecked expressions for the second variable of ``pair``, which the first determines."""
    source, target = pair.variables
    if source.group or target.group:
        return ()
    if source.is_missing_flag:
        templates = _list_missing_flag_templates(pair)
    else:
        templates = _list_value_templates(pair)
    return tuple(Expression(target.column_index, (source.column_index,), template) for template in templates)


def _list_missing_flag_templates(pair: VariableSample) -> list[str]:
    templates = ["{0}.isna()", "{0}.notna()", "np.isnan({0})"]
    missing_row = pair.row_indices[[pair.values[0].argmax()]]
    for code in _read_literals(pair.columns, pair.variables[0].column_index, missing_row):
        templates += [f"{{0}} {operator} {_format_literal(code)}" for operator in ("==", "!=")]
    return templates


def _list_value_templates(pair: VariableSample) -> list[str]:
    source, target = pair.variables
    is_complete = ~np.isnan(pair.values).any(axis=0)
    x, first_indices = np.unique(pair.values[0, is_complete], return_index=True)
    rows = pair.row_indices[is_complete][first_indices]
    targets = _read_literals(pair.columns, target.column_index, rows)
    argument = "{0}"
    keys: list[Any] = [float(value) if value % 1 else int(value) for value in x]
    if source.date_part:
        argument = f"{{0}}.dt.{source.date_part}"
    elif pair.columns.get_kind(source.column_index) is not ColumnKind.NUMBER:
        keys = _read_literals(pair.columns, source.column_index, rows)
    if not keys or not targets:
        return []
    templates = _list_step_templates(argument, keys, targets)
    # A dict is undefined between its keys, where only the grid of a number goes.
    if len(keys) <= MAX_LOOKUP_KEYS and (source.is_nominal or source.date_part or not isinstance(targets[0], str)):
        templates += _list_lookup_templates(argument, keys, targets)
    return templates


def _read_literals(columns: ColumnValues, index: int, rows: IntArray) -> list[Any]:
    """Return the values of column ``index`` at ``rows``, or an empty list unless all of them are literals."""
    values = [to_python_scalar(value) for value in columns.adapter.get_column(index).take(rows)]
    return values if all(type(value) in _LITERAL_TYPES for value in values) else []


def _format_literal(value: object) -> str:
    """Return ``repr(value)``, escaped for ``str.format``."""
    return repr(value).replace("{", "{{").replace("}", "}}")


def _list_step_templates(argument: str, keys: list[Any], targets: list[Any]) -> list[str]:
    """Return the template for a single threshold on the sorted ``keys``, if that describes ``targets``."""
    change_indices = np.flatnonzero(np.diff(pd.factorize(np.array(targets, dtype=object))[0]))
    if len(change_indices) != 1 or isinstance(keys[0], str):
        return []
    lower, upper = keys[change_indices[0] : change_indices[0] + 2]
    for digit_count in range(1, _MAX_THRESHOLD_DIGITS + 1):
        threshold = float(f"{(lower + upper) / 2:.{digit_count}g}")
        if lower <= threshold <= upper:
            break
    operator = ">" if threshold < upper else ">="
    condition = f"{argument} {operator} {repr(threshold).removesuffix('.0')}"
    if [targets[0], targets[-1]] == [0, 1]:
        return [condition]
    return [f"np.where({condition}, {_format_literal(targets[-1])}, {_format_literal(targets[0])})"]


def _list_lookup_templates(argument: str, keys: list[Hashable], targets: list[Any]) -> list[str]:
    if set(targets) == {0, 1}:
        active_keys = [key for key, target in zip(keys, targets, strict=True) if target]
        return [f"np.isin({argument}, {_format_literal(active_keys)})"]
    if not any(isinstance(value, str) for value in (*keys, *targets)):  # It is also defined between the keys.
        return [f"np.interp({argument}, {keys}, {targets})"]
    return [f"{argument}.map({_format_literal(dict(zip(keys, targets, strict=True)))})"]
