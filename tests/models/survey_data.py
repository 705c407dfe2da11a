"""A small panel with continuous, count, binary, ordinal and binomial outcomes, for the regression libraries."""

import re

import numpy as np
import pandas as pd
from scipy.special import expit

from effect_widgets import Explainer

ROW_COUNT = 120
_RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "a": _RNG.normal(size=ROW_COUNT),
        "b": _RNG.uniform(1, 2, ROW_COUNT),
        "kind": _RNG.choice(list("pqr"), ROW_COUNT),
        "person": np.arange(ROW_COUNT) // 5,
        "year": np.arange(ROW_COUNT) % 5,
        "trials": _RNG.integers(1, 20, ROW_COUNT),
    }
)
DATA["y"] = DATA.a + DATA.b + _RNG.normal(size=ROW_COUNT)
DATA["visits"] = _RNG.poisson(np.exp(0.5 + 0.5 * DATA.a))
DATA["yes"] = (DATA.y > 1.5).astype(int)
DATA["grade"] = np.digitize(DATA.y, [1, 2])
DATA["successes"] = _RNG.binomial(DATA.trials, expit(DATA.a))
DATA["failures"] = DATA.trials - DATA.successes
X = DATA[["a", "b"]]
EXOG = X.assign(const=1.0)[["const", "a", "b"]]
OTHER_X = X + 1e-6
"""Rows that are not the training rows, but have practically the same predictions."""


def compute_mean_outcome(explainer):
    return explainer.observed("a", bins=1).values[0]


def compute_mean_residual(explainer):
    return explainer.residuals("a", bins=1).values[0]


def follow_refusal(fit, table):
    """Return the refusal of ``fit``, and the explainer of the function and the table that it suggests."""
    try:
        Explainer(fit, table)
    except TypeError as error:
        message = str(error)
    else:
        raise AssertionError("The fit was not refused.")
    namespace = {"np": np, "fit": fit, "model": fit}
    if table_match := re.search(r"[Pp]ass (fit\.\S+) as X", message):
        table = eval(table_match[1], namespace)
    return message, Explainer(eval(re.search(r"(lambda X: .*)\.$", message)[1], namespace), table)
