"""A small table with a rare binary outcome, a balanced one and a positive amount."""

import numpy as np
import pandas as pd
from scipy.special import expit

_RNG = np.random.default_rng(0)
X = pd.DataFrame(_RNG.normal(size=(300, 2)), columns=["a", "b"])
RARE = pd.Series(_RNG.random(300) < expit(1.5 * X.a - 2.5), name="event").astype(int)
BALANCED = pd.Series((X.b + _RNG.normal(size=300)).rank() > 150, name="half").astype(int)
LABELS = pd.DataFrame({"u": RARE, "v": BALANCED})
AMOUNT = pd.Series(np.exp(0.5 * X.a + 0.3 * _RNG.normal(size=300)), name="amount")
CATBOOST_OPTIONS = {"iterations": 5, "depth": 2, "silent": True, "allow_writing_files": False, "thread_count": 1}
LIGHTGBM_OPTIONS = {"n_estimators": 5, "verbose": -1, "n_jobs": 1}
