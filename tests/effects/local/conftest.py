import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def loans():
    """Return synthetic loan applications, whose index holds shuffled integer labels, and a binary outcome."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "income": rng.lognormal(7, 0.6, 600).round(),
            "age": rng.integers(18, 80, 600),
            "score": rng.normal(size=600).astype("float32"),
            "owner": rng.integers(0, 2, 600),
        },
        index=rng.permutation(5000)[:600],
    )
    y = np.log(X.income) + X.age / 40 + X.score / 2 + X.owner / 2 + rng.normal(size=600) / 2 > 8.5
    return X, y
