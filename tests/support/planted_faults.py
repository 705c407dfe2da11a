"""A table with a planted missing code and a planted misfit, and a model of it."""

import numpy as np
import pandas as pd

ROW_COUNT = 400


def make_planted_table(extra_column_count=0):
    """Return X and y. ``income`` is -999 in every 20th row, and y has a step above ``load`` = 0.8."""
    rng = np.random.default_rng(0)
    names = ["size", "load", *(f"extra{index}" for index in range(extra_column_count))]
    X = pd.DataFrame(rng.random((ROW_COUNT, len(names))).round(2), columns=names)
    X["income"] = np.where(np.arange(ROW_COUNT) % 20 == 0, -999, rng.integers(50, 150, ROW_COUNT))
    return X, predict_planted(X) + 4 * (X["load"] > 0.8) + rng.normal(scale=2.0, size=ROW_COUNT)


def predict_planted(X):
    """Predict without the step. ``size`` matters most, then the extra columns, then ``income`` and ``load``."""
    return 8 * X["size"] + 4 * X.filter(like="extra").sum(axis=1) + X["income"] / 300 + X["load"]
