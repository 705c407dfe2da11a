"""Requests that would exhaust memory are refused before anything is predicted or allocated."""

import numpy as np
import pytest

from effect_widgets import Explainer, datasets
from effect_widgets.results import base

X = np.random.default_rng(0).normal(size=(30_000, 2))


def test_large_table_is_refused_before_predicting():
    batch_sizes = []

    def predict(X):
        batch_sizes.append(len(X))
        return X[:, 0]

    explainer = Explainer(predict, X)
    batch_sizes.clear()
    with pytest.raises(ValueError, match=r"150,000,000 records.*explainer\.sample"):
        explainer.table(0, ["ice"], grid=5_000)
    with pytest.raises(ValueError, match="18,000,000 records"):
        explainer.table(methods=["ice"], grid=300)
    assert batch_sizes == []
    assert len(explainer.sample(3).table(0, ["ice"], grid=5_000)) == 15_000


def test_large_frame_is_refused(monkeypatch):
    monkeypatch.setattr(base, "MAX_FRAME_RECORDS", 1_000)
    explainer = Explainer(lambda X: X[:, 0], X[:100])
    for compute_result in (explainer.ice, explainer.plausible):
        with pytest.raises(ValueError, match="1,100 records"):
            compute_result(0, grid=11).to_frame()
        frame = compute_result(0, grid=10).to_frame()
        frame.iloc[0] = frame.iloc[-1]
        assert frame.iloc[0].equals(frame.iloc[-1])


def test_long_row_list_is_refused():
    with pytest.raises(ValueError, match="rows would have 10,000,000,000 items"):
        Explainer(lambda X: X[:, 0], X[:10]).ice(0, rows=range(10**10))


def test_large_simulation_is_refused():
    with pytest.raises(ValueError, match="Pass a smaller n_rows"):
        datasets.make_correlated(10**10)
