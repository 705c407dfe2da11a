"""A table of long-tailed features, and a model of it."""

import numpy as np
import pandas as pd

_rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "assets": np.r_[np.zeros(800), _rng.gamma(2, 3000, 1190).round(-1), np.geomspace(40_000, 300_000, 10).round()],
        "income": _rng.lognormal(8, 2, 2000),
        "balance": 100 * _rng.standard_t(1.5, 2000),
        "age": np.r_[_rng.integers(20, 80, 1999), 9999],
        "paid": pd.Timestamp("2024-01-01") - pd.to_timedelta(np.r_[_rng.integers(300, size=1999), 40_000], "D"),
        "normal": _rng.normal(size=2000),
    }
)
LONG_TAILED_FEATURES = list(X)[:-1]


def predict(X):
    return np.minimum(X.assets, 15_000) / 5000 + np.log(X.income) + np.tanh(X.balance / 200)


def compute_central_range(feature):
    return X[feature].quantile([0.025, 0.95], interpolation="nearest")
