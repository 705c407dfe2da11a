"""A table with numeric and categorical features, and outcomes of several kinds."""

import numpy as np
import pandas as pd
from scipy.special import expit

ROW_COUNT = 400
_rng = np.random.default_rng(11)
X = pd.DataFrame(
    {
        "x": _rng.normal(size=ROW_COUNT),
        "income": _rng.lognormal(3, 1.5, ROW_COUNT),
        "age": _rng.integers(18, 70, ROW_COUNT),
        "treated": _rng.integers(0, 2, ROW_COUNT),
        "region": _rng.choice(["east", "north", "west"], ROW_COUNT),
    }
)
_score = 0.6 * X.x + 0.5 * X.treated + 0.4 * X.x * (X.region == "west") + 0.2 * np.log(X.income) - 0.02 * X.age
DATA = X.assign(
    y=_score + _rng.normal(size=ROW_COUNT),
    event=(_rng.random(ROW_COUNT) < expit(_score)).astype(int),
    visits=_rng.poisson(np.exp(_score / 2)) * (_rng.random(ROW_COUNT) < 0.85),
    grade=np.digitize(_score + _rng.logistic(size=ROW_COUNT), [-1, 1]),
    clinic=np.arange(ROW_COUNT) // 10,
)
NUMERIC_X = X[["x", "income", "age", "treated"]]
