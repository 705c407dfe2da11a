"""The columns and the memory of the matrix that a pipeline's final step receives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import PolynomialFeatures, PowerTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor

from effect_widgets import Explainer
from effect_widgets.prediction.engines.preprocessing import preprocessor
from tests.support.references import compute_ice_by_column
from tests.support.tables import make_normal_table

X = make_normal_table(200, "abcd")
Y = X.b + 2 * X.c - 3 * X.d
GRID = [-1.0, 0.5, 2.0]


def assert_ice_matches_model(model, table, engine_name, full_table=X):
    explainer = Explainer(model, table)
    assert explainer.engine.name == engine_name, explainer.engine
    for feature in table:
        expected = compute_ice_by_column(model.predict, full_table, feature, GRID)
        assert_allclose(explainer.ice(feature, grid=GRID).values, expected, atol=1e-9)


@pytest.mark.parametrize("columns", [["c", "b"], [2, 1]])
@pytest.mark.parametrize(("final_step", "engine_name"), [(Ridge(), "linear"), (DecisionTreeRegressor(), "tree")])
def test_table_may_omit_column_that_transformer_drops(columns, final_step, engine_name):
    transformer = make_column_transformer((StandardScaler(), columns), (PowerTransformer(), ["d"]))
    model = make_pipeline(transformer, final_step).fit(X, Y)
    assert_ice_matches_model(model, X[["d", "b", "c"]], engine_name)


def test_transformer_without_active_branch_has_no_outputs():
    empty_transformer = make_column_transformer((StandardScaler(), []))
    model = make_pipeline(make_union(empty_transformer, StandardScaler()), Ridge()).fit(X, Y)
    assert_ice_matches_model(model, X, "linear")


@pytest.mark.parametrize("steps", [[PCA(3)], [PolynomialFeatures(2), PCA(8)]])
def test_affine_steps_are_folded_with_magnitudes_of_all_rows(steps):
    table = X.assign(b=np.where(X.index < 100, 1e-13 * X.b, X.b))
    assert_ice_matches_model(make_pipeline(*steps, Ridge()).fit(table, Y), table, "linear", table)


def test_points_are_transformed_in_chunks(monkeypatch):
    monkeypatch.setattr(preprocessor, "_VALUES_PER_CHUNK", 2 * X.shape[1])
    assert_ice_matches_model(make_pipeline(PowerTransformer(), Ridge()).fit(X, Y), X, "linear")


def test_sparse_memory_limit_counts_all_rows(monkeypatch):
    table = sparse.csr_matrix(X.mul(X.index > 0, axis=0))
    monkeypatch.setattr(preprocessor, "MAX_PREPROCESSED_BYTES", 1_000)
    assert "would take over" in Explainer(Ridge().fit(table, Y), table).engine.reason
