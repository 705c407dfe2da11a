"""Synthetic tables."""

import numpy as np
import pandas as pd


def make_normal_table(n_rows, column_names="abc", seed=0, correlation=0.0):
    """Return standard normal columns, of which the first two have this ``correlation``."""
    values = np.random.default_rng(seed).normal(size=(n_rows, len(column_names)))
    if correlation:
        values[:, 1] = correlation * values[:, 0] + np.sqrt(1 - correlation**2) * values[:, 1]
    return pd.DataFrame(values, columns=list(column_names))
