"""The missing codes of a table's columns, from the ``missing_values`` option and from the models."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd

from effect_widgets.data.features.encoding import is_missing_value
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.features.missing_codes import MissingCodes, convert_code, mask_codes
from effect_widgets.data.tables.adapters import TableAdapter, create_table_adapter, to_edit_array
from effect_widgets.data.tables.table_options import OptionValue
from effect_widgets.data.tables.table_rows import TableRows
from effect_widgets.validation import to_python_scalar

type CodesByColumn = dict[int, MissingCodes]
"""The missing codes of each column that has any, by column index."""


def parse_missing_values_option(table: TableRows, missing_values: OptionValue) -> CodesByColumn:
    """Parse ``missing_values``: None, or a dict from column names to a code or a list of codes."""
    if missing_values is None:
        return {}
    if not isinstance(missing_values, Mapping):
        raise ValueError(
            "missing_values must be a dict from columns to codes, such as {'income': -999}; "
            f"got {missing_values!r}. For one code in several columns, use dict.fromkeys(columns, code)."
        )
    codes_by_column = {}
    for name, codes in missing_values.items():
        column_index = table.get_column_index(name, "column in missing_values:")
        if isinstance(codes, str | bytes) or not np.iterable(codes):
            codes = [codes]
        column = table.adapter.get_column(column_index)
        converted_codes = [_validate_code(name, column, code) for code in codes if not is_missing_value(code)]
        if converted_codes:
            codes_by_column[column_index] = tuple(dict.fromkeys(converted_codes))
    return codes_by_column


def _validate_code(name: Hashable, column: pd.Series, code: object) -> Hashable:
    converted_code = None
    if isinstance(code, Hashable):
        converted_code = convert_code(column, to_python_scalar(code))
    if converted_code is None:
        examples = column.dropna().head(1).tolist()
        example_text = f", as in {examples[0]!r}" if examples else ""
        raise ValueError(
            f"missing_values[{name!r}] has {to_python_scalar(code)!r}, which that column of dtype {column.dtype} "
            f"cannot hold. Write the code as the column's values are written{example_text}."
        )
    return converted_code


def format_missing_values_option(user_codes: CodesByColumn, column_names: Sequence[Hashable], feature: Feature) -> str:
    """Return, as source code, a ``missing_values`` with ``user_codes`` and the sentinels of ``feature``."""
    # The column's own values are exact, which their encoding as floats may not be.
    sentinels = [
        feature.series.iloc[int((feature.encoded_values == value).argmax())] for value in feature.sentinels.values
    ]
    codes_by_column = {**user_codes, feature.column_index: (*user_codes.get(feature.column_index, ()), *sentinels)}
    entries = []
    for column_index, codes in codes_by_column.items():
        codes_text = ", ".join(map(_format_code_literal, codes))
        if len(codes) > 1:
            codes_text = f"[{codes_text}]"
        entries.append(f"{to_python_scalar(column_names[column_index])!r}: {codes_text}")
    return f"missing_values={{{', '.join(entries)}}}"


def _format_code_literal(code: object) -> str:
    """Return a Python expression that needs no import, and that ``convert_code`` converts back to ``code``."""
    if isinstance(code, date | timedelta):
        return repr(str(code).removesuffix(" 00:00:00"))
    if not isinstance(code, float | np.floating | Decimal):
        return repr(to_python_scalar(code))
    if np.isinf(float(code)):
        return f"float('{float(code)}')"
    return str(code).removesuffix(".0")


def merge_model_codes(
    adapter: TableAdapter, user_codes: CodesByColumn, codes_per_model: Iterable[Mapping[int, Iterable[Hashable]]]
) -> CodesByColumn:
    """Add the codes that any model declares to ``user_codes``, where their columns can hold them.

    Models share their grids, and a value that one of them reads as missing is not a point of its curve.
    """
    codes_by_column = dict(user_codes)
    for model_codes in codes_per_model:
        for column_index, codes in model_codes.items():
            column = adapter.get_column(column_index)
            for code in codes:
                converted_code = convert_code(column, code)
                if converted_code is not None and not _is_inactive_indicator(column, converted_code):
                    all_codes = (*codes_by_column.get(column_index, ()), converted_code)
                    codes_by_column[column_index] = tuple(dict.fromkeys(all_codes))
    return codes_by_column


def _is_inactive_indicator(column: pd.Series, code: Hashable) -> bool:
    """Return whether ``code`` is the 0 of a 0/1 column, which is one of its two values however a model stores it."""
    return code == 0 and bool(column.isin([0, 1]).all())


def mask_table(adapter: TableAdapter, codes_by_column: CodesByColumn) -> TableAdapter:
    """Return the table with a missing value in place of each code, or ``adapter`` itself if no code occurs."""
    edits = {}
    for column_index, codes in codes_by_column.items():
        column = adapter.get_column(column_index)
        masked_column = mask_codes(column, codes)
        if masked_column is not column:
            edits[column_index] = to_edit_array(masked_column)
    if not edits:
        return adapter
    row_indices = np.arange(len(adapter.index_labels))
    return create_table_adapter(adapter.build_edited_table(row_indices, edits, row_indices))
