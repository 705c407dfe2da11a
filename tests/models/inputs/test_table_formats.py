"""A library's estimator gets pandas only if it rejects the format of X."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from effect_widgets import Explainer

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {"a": RNG.normal(size=90), "b": RNG.integers(0, 9, 90), "s": pd.Categorical(RNG.choice(list("uvw"), 90))}
)
Y = X.a * X.b + 5 * (X.s == "v")
ENCODER = make_column_transformer((OneHotEncoder(), ["s"]), remainder="passthrough").fit(X)
TABLES = {
    "table": pa.table(X),
    "record batch": pa.record_batch(X),
    "128-bit integers": pl.from_pandas(X).cast({"b": pl.Int128}),
}


def fit_on_scaled_column():
    scaler = StandardScaler().fit(X[["a"]])
    model = LGBMRegressor(n_estimators=3, min_data_per_group=5, verbose=-1, n_jobs=1)
    return model.fit(X.assign(a=scaler.transform(X[["a"]])), Y), scaler


@pytest.mark.filterwarnings("ignore:Using .* data structures with formula:DeprecationWarning")
@pytest.mark.parametrize(
    "fit_model",
    [
        lambda: (make_pipeline(ENCODER, Ridge()).fit(X, Y), None),
        lambda: (Ridge().fit(ENCODER.transform(X), Y), ENCODER),
        lambda: (smf.ols("y ~ a * b + s", X.assign(y=Y)).fit(), None),
        fit_on_scaled_column,
    ],
)
def test_library_model_gives_curves_of_pandas(fit_model):
    model, transform = fit_model()
    expected = Explainer(model, X, Y, transform=transform, engine="generic")
    for table in TABLES.values():
        actual = Explainer(model, table, pa.array(Y), transform=transform, engine="generic")
        for name in X:
            assert_allclose(actual.pdp(name, grid=5).values, expected.pdp(name, grid=5).values, atol=1e-9)


def test_function_never_gets_other_format():
    with pytest.raises(AttributeError, match="has no attribute 'a'"):
        Explainer(lambda X: X.a, TABLES["table"])
