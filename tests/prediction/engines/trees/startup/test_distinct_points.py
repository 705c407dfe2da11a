"""Skipping of equivalent grid points, while the numba kernel is not loaded."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor, StackingRegressor, VotingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer
from xgboost import XGBRegressor

from effect_widgets import Explainer
from effect_widgets.models.callable_model import CallableModel
from effect_widgets.prediction.dry_run import DryRun
from effect_widgets.prediction.engines.protocol import Query
from effect_widgets.prediction.engines.split_thresholds import SplitThresholds
from effect_widgets.prediction.engines.trees import warmup
from effect_widgets.prediction.request import PredictionRequest
from effect_widgets.prediction.session import PredictionSession

ROW_COUNT = 400
GRID = np.linspace(-2, 6, 65)  # It includes zero, and the thresholds between the integers.


def create_forest():
    return RandomForestRegressor(3, random_state=0)


MODELS_WITH_FEW_INTERVALS = {
    "forest": create_forest(),
    "zero is missing in XGBoost": XGBRegressor(n_estimators=5, missing=0),
    "zero is missing in LightGBM": LGBMRegressor(n_estimators=5, zero_as_missing=True, verbose=-1),
    "non-monotonic step": make_pipeline(
        make_column_transformer((SplineTransformer(3), ["count"]), remainder="passthrough"), create_forest()
    ),
}
MODELS_WITH_SLOPES = {
    "linear member": VotingRegressor([("forest", create_forest()), ("linear", LinearRegression())]),
    "passthrough": StackingRegressor([("forest", create_forest())], LinearRegression(), cv=2, passthrough=True),
    "linear leaves": LGBMRegressor(n_estimators=5, linear_tree=True, verbose=-1),
}


@pytest.fixture
def count_predicted_cells(monkeypatch):
    """Keep the kernel unloaded. Return a function that verifies a model's ICE and counts the predicted cells."""
    monkeypatch.setattr(warmup, "is_kernel_loaded", lambda: False)
    loader = SimpleNamespace(is_finished=False, start_loading=lambda: None, wait_until_loaded=lambda _: None)
    monkeypatch.setattr(warmup, "KERNEL_LOADER", loader)
    monkeypatch.setattr(warmup, "estimate_remaining_seconds", lambda: np.inf)
    monkeypatch.setattr("effect_widgets.prediction.batches._compute_max_batch_rows", lambda *_: ROW_COUNT // 2)
    call_sizes = []
    call_model = CallableModel.__call__

    def record_call(self, table):
        call_sizes.append(len(table))
        return call_model(self, table)

    monkeypatch.setattr(CallableModel, "__call__", record_call)

    def count_cells(model):
        rng = np.random.default_rng(0)
        X = pd.DataFrame({"count": rng.integers(5, size=ROW_COUNT).astype(float), "noise": rng.normal(size=ROW_COUNT)})
        model.fit(X, X["count"] ** 2 * X.noise + X["count"])
        explainer = Explainer(model, X)
        call_sizes.clear()
        ice = explainer.ice("count", grid=GRID)
        stacked_table = X.loc[X.index.repeat(len(ice.grid))].assign(count=np.tile(ice.grid, ROW_COUNT))
        np.testing.assert_allclose(ice.values.ravel(), model.predict(stacked_table), rtol=1e-12, atol=1e-12)
        return sum(call_sizes)

    return count_cells


@pytest.mark.parametrize("name", MODELS_WITH_FEW_INTERVALS)
def test_points_between_same_thresholds_are_predicted_once(count_predicted_cells, name):
    assert ROW_COUNT < count_predicted_cells(MODELS_WITH_FEW_INTERVALS[name]) < ROW_COUNT * len(GRID) / 2


@pytest.mark.parametrize("name", MODELS_WITH_SLOPES)
def test_model_with_more_than_trees_is_predicted_at_every_point(count_predicted_cells, name):
    assert count_predicted_cells(MODELS_WITH_SLOPES[name]) >= ROW_COUNT * len(GRID)


def test_misread_thresholds_are_not_used(count_predicted_cells, monkeypatch):
    monkeypatch.setattr(SplitThresholds, "compute_ranks", lambda _, query: np.zeros((1, query.point_count)))
    assert count_predicted_cells(create_forest()) >= ROW_COUNT * len(GRID)


@pytest.mark.usefixtures("count_predicted_cells")
def test_coalesced_call_replaces_slow_first_call_in_cost_model(concrete, forest):
    predictor = Explainer(forest, concrete[0]).scope.handle.predictor
    first_call_seconds = 1_000
    predictor.engine.cost_model.overhead_seconds = first_call_seconds
    dry_run = DryRun(PredictionSession())
    dry_run.predict_request(predictor, PredictionRequest("unedited", Query, 1, np.arange(10)))
    dry_run.prefetch_predictions()
    assert predictor.call_overhead_seconds < first_call_seconds
