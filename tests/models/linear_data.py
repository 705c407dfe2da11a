"""A table, and regression and classification targets that are linear in its columns."""

import pandas as pd

from tests.support.tables import make_normal_table

X = make_normal_table(400)
Y = (X.a + 0.05 * X.b).rename("target")
Y_MULTICLASS = pd.qcut(X.a + X.b, 3, labels=False)
