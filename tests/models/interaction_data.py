"""A small table, and regression, classification and count targets in which columns a and b interact."""

import numpy as np
import pandas as pd

from effect_widgets import Explainer
from tests.support.tables import make_normal_table

X = make_normal_table(150)
Y = X.a * X.b + X.a + 0.5 * X.c
Y_MULTICLASS = pd.qcut(Y, 3, labels=False).to_numpy()
Y_BINARY = (Y > 0).astype(int)
Y_COUNTS = np.rint(np.exp(Y / 3))
GRID = [-1.0, 0.2, 1.5]
CATBOOST_OPTIONS = {"iterations": 10, "verbose": 0, "allow_writing_files": False}


def compute_ice_values(model, table=X, **options):
    """Return the ICE values of column a on ``GRID``, from an ``Explainer`` with these ``options``."""
    return Explainer(model, table, **options).ice("a", grid=GRID).values
