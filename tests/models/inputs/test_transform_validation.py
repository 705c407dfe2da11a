"""A ``transform`` must compute each row from that row alone, given a row of each category."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from effect_widgets import Explainer


def make_table(seed, row_count=400):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "x": rng.lognormal(size=row_count),
            "age": rng.integers(20, 70, row_count),
            "job": rng.choice(list("abc"), row_count, p=[0.9, 0.09, 0.01]),
        }
    )


def sum_numbers(table):
    return table.select_dtypes(["number", "bool"]).to_numpy(float).sum(axis=1)


@pytest.mark.parametrize(
    "transform",
    [
        lambda X: X.assign(x=X.x.clip(upper=X.x.quantile(0.9))),
        lambda X: X.assign(x=X.x.clip(upper=X.x.quantile(0.99))),
        lambda X: pd.get_dummies(X.assign(age=X.age > X.age.median())),
        lambda X: X.assign(x=X.x / X.x.max()),
        lambda X: X.assign(job=X.job.where(X.job.map(X.job.value_counts()) > 10, "rare")),
        lambda X: X.assign(x=X.x.shift(fill_value=0)),
    ],
)
def test_batch_dependent_transform_is_refused(transform):
    for seed in range(2):
        with pytest.raises(ValueError, match=r"other values among a few rows.*quantiles, ranks or lags beforehand"):
            Explainer(sum_numbers, make_table(seed), transform=transform)


def test_transform_with_precomputed_quantile_is_accepted():
    X = make_table(0)
    limit = X.x.quantile(0.9)
    pdp = Explainer(lambda X: X.x, X, transform=lambda X: X.assign(x=X.x.clip(upper=limit))).pdp("x")
    assert_allclose(pdp.values, np.minimum(pdp.grid, limit))


def test_row_wise_transform_gets_no_padding():
    row_counts = []

    def transform(X):
        row_counts.append(len(X))
        return X.assign(x=2 * X.x)

    explainer = Explainer(sum_numbers, make_table(0), transform=transform)
    explainer.ceteris_paribus("x", 0, grid=[1.0, 2.0, 3.0])
    assert max(row_counts[-1:]) <= 4


def test_dummies_of_many_float_codes_are_padded():
    X = pd.DataFrame({"code": np.arange(300) % 150 / 2, "x": np.random.default_rng(0).normal(size=300)})
    explainer = Explainer(
        lambda table: table.x + table["code_0.5"],
        X,
        transform=lambda X: pd.get_dummies(X, columns=["code"]),
        categorical=["code"],
    )
    assert_allclose(explainer.pdp("code", grid=[0.0, 0.5]).values, X.x.mean() + np.array([0, 1]))


def test_edit_that_moves_batch_maximum_is_refused():
    explainer = Explainer(lambda X: X.age, make_table(0), transform=lambda X: X.assign(age=X.age / X.age.max()))
    assert_allclose(explainer.pdp("age", grid=[23, 46]).values, [1 / 3, 2 / 3])
    with pytest.raises(ValueError, match="other values beside edited rows"):
        explainer.pdp("age", grid=[23, 92])
