"""Conversion and snapshots of the arrays that models take, return and store."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from effect_widgets._typing import FloatArray, NativeTable

type RawPredictions = Any
"""The return value of a model's own method: an array, tensor, Series, DataFrame or list."""

_NON_NUMERIC_KINDS = "USMmc"
"""The dtype kinds that are not real numbers although numpy may cast them: strings, dates, durations and complex."""
_MAX_FULL_SNAPSHOT_SIZE = 65_536
_SNAPSHOT_SAMPLE_SIZE = 4_096


def convert_tensor_to_numpy(values: RawPredictions) -> RawPredictions:
    """Convert a tensor to a numpy array, and return any other value unchanged."""
    if hasattr(values, "detach"):
        return values.detach().cpu().numpy()
    return values


def convert_to_network_input(X: NativeTable) -> FloatArray:
    """Convert ``X`` to the dense float matrix that a neural network takes."""
    try:
        return np.asarray(X.toarray() if hasattr(X, "toarray") else X, dtype=float)
    except (TypeError, ValueError):
        raise TypeError(
            "A network takes numbers, but X has non-numeric columns. Give transform=, the fitted encoder or the "
            "function that made the network's inputs from X."
        ) from None


def convert_predictions_to_array(predictions: RawPredictions, row_count: int) -> FloatArray:
    """Convert a model's return value for ``row_count`` rows to a float array of shape (outputs, rows)."""
    values = _convert_to_floats(predictions)
    if values.ndim == 0 and row_count == 1:
        values = values.reshape(1)
    if values.ndim not in (1, 2) or len(values) != row_count:
        raise ValueError(
            f"The model returned shape {values.shape} for a table of {row_count:,} rows. "
            "It must return one prediction for each row, as shape (rows,) or (rows, outputs)."
        )
    return values.reshape(row_count, -1).T


def _convert_to_floats(predictions: RawPredictions) -> FloatArray:
    predictions = convert_tensor_to_numpy(predictions)
    if isinstance(predictions, list) and predictions and np.ndim(predictions[0]) == 2:
        predictions = np.hstack(predictions)  # One block of probabilities for each target.
    try:
        if isinstance(predictions, pd.Series | pd.DataFrame):
            has_missing = np.any(predictions.isna())
            if has_missing:
                predictions = predictions.to_numpy(na_value=np.nan)
            else:
                predictions = predictions.to_numpy()
        if np.asarray(predictions).dtype.kind in _NON_NUMERIC_KINDS:
            raise TypeError
        return np.asarray(predictions, dtype=float)
    except (TypeError, ValueError):
        raise TypeError(
            f"The model must return numbers, but returned {type(predictions).__name__} {str(predictions)[:60]}. "
            "For a classifier, pass the estimator itself or a function that returns probabilities."
        ) from None


def validate_single_result(predictions: RawPredictions, row_count: int, call: str) -> None:
    """Raise TypeError if ``predictions``, the result of the code ``call``, is a mapping or a tuple of results."""
    key: object = 0
    if isinstance(predictions, Mapping):
        key = next(iter(predictions), 0)
    elif not isinstance(predictions, tuple) or not predictions:
        return
    elif len(predictions) == row_count and np.shape(predictions[0])[:1] != (row_count,):
        return  # It has one entry for each row.
    raise TypeError(
        f"The model returns a {type(predictions).__name__} of {len(predictions)} results. Pass a function that selects "
        f"the one to explain, as in lambda X: {call}[{key!r}]."
    )


def snapshot_array(array: np.ndarray) -> bytes:
    """Copy the values of ``array``, or an evenly spaced sample if it is large. Comparing is faster than hashing."""
    if array.size > _MAX_FULL_SNAPSHOT_SIZE:
        array = array.flat[:: array.size // _SNAPSHOT_SAMPLE_SIZE]
    return array.tobytes()
