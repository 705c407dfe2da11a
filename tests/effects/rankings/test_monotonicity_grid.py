"""The values between split thresholds at which monotonicity is checked, although no row has them."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor, VotingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PowerTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

from effect_widgets import Explainer
from effect_widgets.prediction.engines.trees import warmup
from tests.support.tables import make_normal_table

TRAINING_X = pd.DataFrame({"x": np.tile(np.arange(1, 101), 2), "z": np.repeat([0.0, 1.0], 100)})
TRAINING_Y = TRAINING_X.x.replace(67, 37).astype(float)
X = TRAINING_X[TRAINING_X.x.isin([1, 20, 50, 100])]
TREE = DecisionTreeRegressor(random_state=0)
LIGHTGBM = LGBMRegressor(
    n_estimators=2, learning_rate=1, num_leaves=100, min_child_samples=1, min_data_in_bin=1, verbose=-1
)
MODELS = {
    "tree": TREE,
    "extra trees": ExtraTreesRegressor(3, random_state=0),
    "XGBoost": XGBRegressor(n_estimators=3, learning_rate=1, max_depth=9, reg_lambda=0),
    "LightGBM": LIGHTGBM,
    "histogram": HistGradientBoostingRegressor(max_iter=2, learning_rate=1, max_leaf_nodes=99, min_samples_leaf=1),
    "scaled": make_pipeline(StandardScaler(), TREE),
    "reordered": make_pipeline(make_column_transformer(("passthrough", ["z"]), (PowerTransformer(), ["x"])), TREE),
    "decreasing step": make_pipeline(FunctionTransformer(np.negative), TREE),
    "transformed target": TransformedTargetRegressor(TREE, func=np.log, inverse_func=np.exp),
    "voting": VotingRegressor([("tree", TREE), ("boosting", make_pipeline(StandardScaler(), LIGHTGBM))]),
    "voting with a line": VotingRegressor([("tree", TREE), ("line", LinearRegression())]),
}


@pytest.mark.parametrize("case_name", MODELS)
def test_monotonicity_finds_break_between_observed_values(case_name):
    model = clone(MODELS[case_name]).fit(TRAINING_X, TRAINING_Y)
    curves = model.predict(TRAINING_X).reshape(2, 100)
    expected = (np.maximum.accumulate(curves, axis=1) - curves).max()
    result = Explainer(model, X).monotonicity(features=["x"])
    assert expected > 10
    assert result.loc["x", ["largest_break", "stop"]].tolist() == pytest.approx([expected, 67], rel=1e-5)
    assert result.attrs["note"] == ""


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_monotonicity_finds_interval_of_one_float(dtype):
    values = np.float32(1000) + np.spacing(np.float32(1000)) * np.array([-1e6, 0, 1, 2, 1e6], dtype=np.float32)
    table = pd.DataFrame({"x": values.astype(dtype)})
    model = DecisionTreeRegressor().fit(table, [0, 5, 1, 6, 7])
    result = Explainer(model, table.iloc[[0, -1]]).monotonicity().loc["x"]
    assert result.largest_break == 4
    assert model.predict(pd.DataFrame({"x": [result.start, result.stop]})).tolist() == [5, 1]


def test_monotonicity_skips_values_outside_dtype_and_range():
    table = pd.DataFrame({"x": [-5, 0, 1, 1.4, 1.6, 2, 3, 9]})
    model = DecisionTreeRegressor().fit(table, [9, 0, 1, 8, -8, 2, 3, -9])
    assert Explainer(model, pd.DataFrame({"x": [0, 3]})).monotonicity().largest_break["x"] == 0
    assert Explainer(model, pd.DataFrame({"x": [0.1, 3.1]})).monotonicity().largest_break["x"] == 16


def test_monotonicity_skips_missing_code():
    table = pd.DataFrame({"x": np.arange(-4, 5)})
    model = DecisionTreeRegressor().fit(table, table.x.replace(0, -50))
    rows = table.iloc[[0, 4, 8]]
    assert Explainer(model, rows).monotonicity().largest_break["x"] == 49
    assert Explainer(model, rows, missing_values={"x": 0}).monotonicity().largest_break["x"] == 0


def test_monotonicity_finds_break_beside_implicit_zero():
    """XGBoost treats a zero that is not stored as missing."""
    table = sparse.csr_matrix(np.arange(10.0)[:, None])
    model = clone(MODELS["XGBoost"]).fit(table, [0, 1, 2, 3, -9, 5, 6, 7, 8, 9])
    result = Explainer(model, table[[0, 9]]).monotonicity({0: "increasing"})
    assert result.largest_break[0] == pytest.approx(12, abs=0.01)
    assert result.attrs["note"] == ""


def test_monotonicity_notes_thresholds_that_depend_on_row():
    table = make_normal_table(400, "xz").assign(product=lambda X: X.x * X.z)
    model = DecisionTreeRegressor(max_depth=4).fit(table, table["product"])
    explainer = Explainer(model, table, derived={"product": lambda X: X.x * X.z})
    assert "split thresholds could be located for x" in explainer.monotonicity(features=["x"]).attrs["note"]


def test_monotonicity_uses_thresholds_of_every_model_in_list():
    models = [clone(TREE).fit(TRAINING_X, TRAINING_X.x), clone(TREE).fit(TRAINING_X, TRAINING_Y)]
    assert Explainer(models, X).monotonicity().largest_break["x"] == 14


def test_monotonicity_needs_no_numba_kernel(monkeypatch):
    monkeypatch.setattr(warmup, "load_kernel", pytest.fail)
    explainer = Explainer(clone(TREE).fit(TRAINING_X, TRAINING_Y), X, engine="generic")
    assert explainer.monotonicity().largest_break["x"] == 29


@pytest.mark.parametrize("step", [PCA(), FunctionTransformer(np.sin)])
def test_monotonicity_notes_thresholds_that_are_not_located(step):
    model = make_pipeline(step, clone(TREE)).fit(TRAINING_X, TRAINING_Y)
    note = Explainer(model, X).monotonicity(features=["x"]).attrs["note"]
    assert "split thresholds could be located for x" in note
