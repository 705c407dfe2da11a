"""Brute-force reference implementations that use none of the package's code."""

import numpy as np
import pandas as pd


def compute_ice_by_row(predict, X, feature, grid):
    """Compute ICE with one call of ``predict`` for each row and grid value."""
    curves = np.empty((len(X), len(grid)))
    for row_index in range(len(X)):
        for grid_index, value in enumerate(grid):
            edited = X.iloc[[row_index]].copy()
            edited[feature] = pd.Series([value], index=edited.index, dtype=X[feature].dtype)
            curves[row_index, grid_index] = np.asarray(predict(edited)).item()
    return curves


def compute_ice_by_column(predict, X, feature, grid):
    """Compute ICE by overwriting the whole column, once for each grid value."""
    curves = []
    for value in grid:
        edited = X.copy()
        if isinstance(X, np.ndarray):
            edited[:, feature] = value
        else:
            edited[feature] = pd.Series([value] * len(X), index=X.index, dtype=X[feature].dtype)
        curves.append(np.asarray(predict(edited), dtype=float))
    return np.stack(curves, axis=1)
