"""Validation of a fast engine against the model's predictions, before the engine is used."""

from collections.abc import Hashable, Set
from contextlib import suppress
from typing import Protocol, runtime_checkable

import numpy as np
import pandas as pd

from effect_widgets._typing import FloatArray, IntArray, NativeTable
from effect_widgets.data.informative_rows import select_informative_rows, select_spaced_indices
from effect_widgets.data.tables.adapters import PandasTableAdapter, to_edit_array
from effect_widgets.models.callable_model import CallableModel
from effect_widgets.prediction.engines import link_functions
from effect_widgets.prediction.engines.extreme_queries import build_extreme_queries
from effect_widgets.prediction.engines.generic import GenericEngine
from effect_widgets.prediction.engines.protocol import Engine, Query, UnsupportedModelError
from effect_widgets.prediction.engines.trees.forest import Forest

_VALIDATION_ROW_COUNT = 48
_MAX_SEARCHED_ROWS = 1_000
_RANGE_MULTIPLIER = 5.0
_MAGNITUDE_FRACTION = 1e-4
_MAX_PRECISE_LOG_ODDS = 10.0
"""The magnitude above which log-odds that are computed from a rounded probability have lost digits."""
_MAX_SAMPLED_TREES = 200
_SAMPLED_NODES_PER_TREE = 8
_MAX_THRESHOLD_MAGNITUDE = 1e38
"""A bound within the range of float32."""


@runtime_checkable
class RawScoreEngine(Engine, Protocol):
    """An engine that computes raw scores and applies ``link_function``, which the factory sets."""

    output_count: int
    link_function: link_functions.LinkFunction


def select_validation_rows(generic_engine: GenericEngine) -> IntArray:
    """Return evenly spaced row indices, with repeats if the table is small."""
    row_count = len(generic_engine.table_adapter.index_labels)
    return np.linspace(0, row_count - 1, _VALIDATION_ROW_COUNT).astype(int)


def build_threshold_table(table: NativeTable, forest: Forest) -> NativeTable:
    """Return ``table`` with its float columns set to thresholds of ``forest``, or to adjacent floating-point values."""
    if not isinstance(table, np.ndarray | pd.DataFrame):
        return table
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(table)
    dtypes = list(frame.dtypes)
    edits = {}
    # The first nodes of each tree are those that the largest number of rows reach.
    node_indices = forest.root_indices[:_MAX_SAMPLED_TREES, None] + np.arange(_SAMPLED_NODES_PER_TREE)
    nodes = forest.nodes[np.minimum(node_indices, len(forest.nodes) - 1).ravel()]
    nodes = nodes[(nodes["column"] >= 0) & (np.abs(nodes["threshold"]) < _MAX_THRESHOLD_MAGNITUDE)]
    for split_column_index in np.unique(nodes["column"]):
        column = forest.split_columns[split_column_index]
        dtype = dtypes[column]
        if dtype in (np.float32, np.float64) and not forest.is_categorical[split_column_index]:
            values = rng.choice(nodes["threshold"][nodes["column"] == split_column_index], len(table))
            values[1::3] = _shift_to_adjacent_floats(values[1::3])
            values[2::3] = _shift_to_adjacent_floats(values[2::3].astype(np.float32))
            edits[int(column)] = values.astype(dtype)
    row_indices = np.arange(len(frame))
    frame = PandasTableAdapter(frame).build_edited_table(row_indices, edits, row_indices)
    if isinstance(table, pd.DataFrame):
        return frame
    return frame.to_numpy()


def _shift_to_adjacent_floats(values: FloatArray) -> FloatArray:
    """Move ``values`` by one unit in the last place of their dtype, alternately down and up."""
    directions = np.resize([-np.inf, np.inf], len(values)).astype(values.dtype)
    return np.nextafter(values, directions)


def compute_max_relative_error(actual: FloatArray, expected: FloatArray) -> float:
    """Return the largest relative error, or infinity if the shapes or the non-finite values differ.

    Each error is relative to the magnitude of the expected value plus the mean magnitude, which matters near zero,
    or to a multiple of the range of ``expected`` if that is smaller.
    """
    is_finite = np.isfinite(expected)
    if actual.shape != expected.shape or not np.array_equal(actual[~is_finite], expected[~is_finite], equal_nan=True):
        return np.inf
    magnitudes = np.abs(expected[is_finite])
    if not magnitudes.size:
        return 0.0
    errors = np.nan_to_num(np.abs(actual[is_finite] - expected[is_finite]), nan=np.inf)
    with np.errstate(over="ignore"):
        # Far from zero, the model's rounding error can be a large fraction of the variation of its curves.
        max_scale = _RANGE_MULTIPLIER * np.ptp(expected[is_finite]) + _MAGNITUDE_FRACTION * magnitudes.max()
        scales = np.minimum(magnitudes + magnitudes.mean(), max_scale) + np.finfo(float).tiny
        return float((errors / scales).max())


def require_equal_predictions(actual: FloatArray, expected: FloatArray, tolerance: float, location: str) -> None:
    """Raise ``UnsupportedModelError``, which names ``location``, unless ``actual`` is within ``tolerance``."""
    if compute_max_relative_error(actual, expected) > tolerance:
        raise UnsupportedModelError(f"the fast route does not reproduce its output {location}")


def validate_engine(
    engine: Engine, generic_engine: GenericEngine, model: CallableModel, missing_codes: Set[Hashable]
) -> None:
    """Raise ``UnsupportedModelError`` unless ``engine`` reproduces ``model`` within ``engine.tolerance``."""
    output_count = generic_engine.output_count
    if isinstance(engine, RawScoreEngine) and engine.output_count != output_count:
        raise UnsupportedModelError("its raw scores do not match its outputs in number")
    requests = _build_validation_requests(generic_engine)
    predictions = [_predict_request(engine, output_count, *request) for request in requests]
    ordinary_cell_count = _concatenate_cells(predictions).shape[1]
    with np.errstate(all="ignore"):  # A model may overflow at a combination of extremes.
        for request in _build_extreme_requests(engine, generic_engine, missing_codes):
            # The engine may leave such a query to the model, or a step may reject it as it would for the model.
            with suppress(UnsupportedModelError, ValueError):
                predictions.append(_predict_request(engine, output_count, *request))
                requests.append(request)
        expected = _concatenate_cells(generic_engine.predict_coalesced(requests))
    actual = _concatenate_cells(predictions)
    # The ordinary cells are first compared alone, because the extremes enlarge the scale of the errors.
    ordinary_cells = np.s_[:, :ordinary_cell_count]
    require_equal_predictions(actual[ordinary_cells], expected[ordinary_cells], engine.tolerance, "on validation rows")
    if model.output_kind == "log-odds" and not model.uses_raw_scores:
        actual = actual.clip(-_MAX_PRECISE_LOG_ODDS, _MAX_PRECISE_LOG_ODDS)
        expected = expected.clip(-_MAX_PRECISE_LOG_ODDS, _MAX_PRECISE_LOG_ODDS)
    require_equal_predictions(actual, expected, engine.tolerance, "at the extremes of the columns")


def _predict_request(engine: Engine, output_count: int, query: Query, row_indices: IntArray) -> FloatArray:
    out = np.empty((output_count, query.slot_count, len(row_indices)))
    engine.predict_into(query, row_indices, out)
    return out


def _build_extreme_requests(
    engine: Engine, generic_engine: GenericEngine, missing_codes: Set[Hashable]
) -> list[tuple[Query, IntArray]]:
    """Return queries for unusual rows, and for each column's extremes in the rows with the most extreme predictions."""
    table_adapter = generic_engine.table_adapter
    unusual_rows = select_informative_rows(table_adapter)
    row_indices = np.union1d(unusual_rows, select_spaced_indices(len(table_adapter.index_labels), _MAX_SEARCHED_ROWS))
    try:
        predictions = _predict_request(engine, generic_engine.output_count, Query(), row_indices)[:, 0]
    except UnsupportedModelError:  # Only some rows need the model: the engine has predicted the validation rows.
        row_indices = select_validation_rows(generic_engine)
        predictions = _predict_request(engine, generic_engine.output_count, Query(), row_indices)[:, 0]
    extreme_rows = row_indices[[predictions.min(axis=0).argmin(), predictions.max(axis=0).argmax()]]
    return [
        (Query(), unusual_rows),
        *((query, extreme_rows) for query in build_extreme_queries(table_adapter, extreme_rows, missing_codes)),
    ]


def _build_validation_requests(generic_engine: GenericEngine) -> list[tuple[Query, IntArray]]:
    """Return queries with their row indices: unmodified rows, and rows with alternate columns taken from other rows."""
    table_adapter = generic_engine.table_adapter
    column_count = len(table_adapter.column_names)
    row_indices = select_validation_rows(generic_engine)
    source_rows = row_indices[3::12]
    edited_rows = row_indices[::4]
    requests = [(Query(), row_indices)]
    for columns in (range(0, column_count, 2), range(1, column_count, 2)):
        if columns:
            edits = {index: to_edit_array(table_adapter.get_column(index)).take(source_rows) for index in columns}
            requests.append((Query(edits), edited_rows))
    return requests


def _concatenate_cells(predictions: list[FloatArray]) -> FloatArray:
    """Join arrays of shape (outputs, slots, rows) into one of shape (outputs, cells)."""
    return np.concatenate([values.reshape(len(values), -1) for values in predictions], axis=1)
