"""A table with missing values, rare categories and an empty column, and a transformer that preprocesses it."""

import numpy as np
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from tests.support.tables import make_normal_table

_RNG = np.random.default_rng(0)
X = make_normal_table(300).assign(kind=_RNG.choice(list("pqrst"), 300, p=[0.4, 0.3, 0.2, 0.07, 0.03]), empty=np.nan)
Y = X.a * X.b + X.c + 2 * (X.kind == "q")
X = X.assign(b=X.b.mask(_RNG.random(300) < 0.1), c=X.c.astype("float32"))
IMPUTING_SCALER = make_pipeline(SimpleImputer(), StandardScaler())


def make_preprocessor(numeric_step=IMPUTING_SCALER, encoder=None, **options):
    """Return a ``ColumnTransformer`` for ``X``. ``encoder`` defaults to one-hot encoding."""
    return make_column_transformer(
        (clone(numeric_step), ["a", "b", "c"]), (encoder or OneHotEncoder(), ["kind"]), **options
    )
