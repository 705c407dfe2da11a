"""A table with every kind of feature, two models of it with two outputs each, and its outcomes."""

import numpy as np
import pandas as pd

from tests.support.tables import make_normal_table

_rng = np.random.default_rng(0)
X = make_normal_table(240, correlation=0.6).assign(
    kind=pd.Series(_rng.choice(["p", "q's", "r"], 240)).mask(_rng.random(240) < 0.1),
    flag=_rng.random(240) < 0.4,
    day=pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(_rng.integers(0, 300, 240), "D"),
    **{f"z{index}": _rng.integers(0, 5, 240) for index in range(8)},
)
X["c"] = X.c.mask(_rng.random(240) < 0.1)


def predict_unbounded(X):
    u = X.a * X.b + X.c.fillna(2) * X.flag + X.a**2 * (X.kind == "r") + X.day.dt.day_of_year / 99 + X.z0 * X.z1 / 9
    return pd.DataFrame({"u": u + X.filter(like="z").to_numpy() @ np.arange(8) / 99, "v": X.b * X.flag - u})


def predict_bounded(X):
    return np.tanh(predict_unbounded(X)) + 1


Y = predict_unbounded(X) + _rng.normal(size=(240, 2))
