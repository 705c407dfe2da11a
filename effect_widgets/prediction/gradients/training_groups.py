"""The user's groups for the rows that a fit was trained on, which need not be the rows that are explained."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from effect_widgets._typing import IntArray
from effect_widgets.data.tables.adapters import TableAdapter
from effect_widgets.data.tables.row_groups import RowGroups
from effect_widgets.data.tables.table import Table
from effect_widgets.models.adapters._regression.training_rows import encode_row_groups
from effect_widgets.models.adapters.statsmodels.adapter import StatsmodelsAdapter
from effect_widgets.models.adapters.statsmodels.stored_data import get_formula_frame


def find_training_group_codes(
    adapter: StatsmodelsAdapter, model_input: TableAdapter, table: Table, row_groups: RowGroups, row_indices: IntArray
) -> IntArray | None:
    """Return the group of each fitted row, or None if that is unknown.

    It is known if the fitted rows are among ``row_indices``, or if the fit's own data has the column of the groups.
    """
    for candidate_indices in _iter_candidate_rows(adapter, table, row_indices):
        codes = _match_group_codes(adapter, model_input, table, row_groups, candidate_indices)
        if codes is not None:
            return codes
    if row_groups.column_index is None:
        return None
    frame = get_formula_frame(adapter.estimator.model)
    name = table.column_names[row_groups.column_index]
    if frame is None or name not in frame.columns:
        return None
    return encode_row_groups(frame[name])


def _iter_candidate_rows(adapter: StatsmodelsAdapter, table: Table, row_indices: IntArray) -> Iterator[IntArray]:
    """Yield ``row_indices``, then those with the label of a fitted row, as in a table of training and test rows."""
    yield row_indices
    training_labels = adapter.estimator.model.data.row_labels
    if training_labels is None or training_labels.nlevels != table.index_labels.nlevels:
        return
    is_training_row = table.index_labels[row_indices].isin(training_labels)
    if is_training_row.any() and not is_training_row.all():
        yield row_indices[is_training_row]


def _match_group_codes(
    adapter: StatsmodelsAdapter, model_input: TableAdapter, table: Table, row_groups: RowGroups, row_indices: IntArray
) -> IntArray | None:
    """Return the groups in the order of the fitted rows, or None unless those are the rows ``row_indices``."""
    y: pd.DataFrame | None = table.y
    if len(row_indices) < table.n_rows:
        model_input = model_input.select_subset(row_indices, range(len(model_input.column_names)))
        y = None if y is None else y.iloc[row_indices]
    training_indices = adapter.find_training_row_indices(model_input, y)
    if training_indices is None:
        return None
    is_fitted = training_indices >= 0
    training_codes = np.full(len(adapter.estimator.model.endog), -1)
    training_codes[training_indices[is_fitted]] = row_groups.codes[row_indices[is_fitted]]
    return training_codes if training_codes.min() >= 0 else None
