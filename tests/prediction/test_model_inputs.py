"""Seeded property: an edit of one feature updates its derived columns and passes through ``transform``."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from effect_widgets import Explainer
from tests.prediction.engines.trees.small_models import SMALL_TREE_MODELS
from tests.support.references import compute_ice_by_column
from tests.support.tables import make_normal_table

DERIVED_COLUMNS = {"ratio": lambda X: X.a / X.b, "cross": lambda X: X.b * X.kind_r}


@pytest.mark.slow
@settings(max_examples=40)
@given(
    model=st.sampled_from([*SMALL_TREE_MODELS, Ridge()]),
    seed=st.integers(0, 10**6),
    drop_first=st.booleans(),
    transform_name=st.sampled_from(["none", "scaler", "function"]),
    feature=st.sampled_from(["a", "b", "kind"]),
)
def test_dependent_columns_match_rebuilt_table(model, seed, drop_first, transform_name, feature):
    rng = np.random.default_rng(seed)
    raw_table = pd.DataFrame({"a": rng.integers(1, 40, 90), "b": rng.uniform(1, 2, 90).round(2)})
    raw_table["kind"] = pd.Categorical(rng.permutation(list("pqr") * 30))

    def build_features(table):
        dummies = pd.get_dummies(table, drop_first=drop_first)
        return dummies.assign(a2=table.a**2, log_b=np.log(table.b), **DERIVED_COLUMNS)

    X = build_features(raw_table)
    transforms = {
        "none": None,
        "scaler": StandardScaler().fit(X),
        "function": lambda X: X.assign(a=X.a - X.b, b=3 * X.b),
    }
    transform = transforms[transform_name]

    def apply_transform(table):
        if transform is None:
            return table
        return getattr(transform, "transform", transform)(table)

    def predict_from_raw_table(table):
        return model.predict(apply_transform(build_features(table)))

    model.fit(apply_transform(X), rng.normal(size=90))
    fast_explainer = Explainer(model, X, derived=DERIVED_COLUMNS, transform=transform, engine="auto")
    generic_explainer = Explainer(model, X, derived=DERIVED_COLUMNS, transform=transform, engine="generic")
    assert fast_explainer.features == ["a", "b", "kind"]
    assert fast_explainer.engine.name == ("linear" if hasattr(model, "coef_") else "tree")

    grid = list("pqr") if feature == "kind" else fast_explainer.grid(feature, 6)
    expected = compute_ice_by_column(predict_from_raw_table, raw_table, feature, grid)
    for explainer in (fast_explainer, generic_explainer):
        assert_allclose(explainer.ice(feature, grid=6).values, expected, atol=1e-9)

    pair = (feature, "b" if feature == "a" else "a")
    for compute_effect in (
        lambda explainer: explainer.ale(feature, bins=5),
        lambda explainer: explainer.ale(pair, bins=3),
        lambda explainer: explainer.pdp(pair, grid=3),
    ):
        assert_allclose(compute_effect(fast_explainer).values, compute_effect(generic_explainer).values, atol=1e-9)


@pytest.mark.parametrize("is_pipeline", [False, True])
@pytest.mark.parametrize("column_order", ["abc", "cab"])
def test_table_may_omit_dropped_column(column_order, is_pipeline):
    full_table = make_normal_table(80, "iabc")
    y = full_table.a + 2 * full_table.b + 3 * full_table.c
    encoder = make_column_transformer((StandardScaler(), ["b", "a"]), ("passthrough", ["c"]))
    pipeline = make_pipeline(encoder, Ridge()).fit(full_table, y)
    X = full_table[list(column_order)]
    if is_pipeline:
        explainer = Explainer(pipeline, X)
    else:
        explainer = Explainer(pipeline[-1], X, transform=pipeline[0])
    for name in X:
        expected = [pipeline.predict(full_table.assign(**{name: value})).mean() for value in (-1, 1)]
        assert_allclose(explainer.pdp(name, grid=[-1, 1]).values, expected)
    assert explainer.engine.name == "linear"


def test_huge_transformed_table_is_refused():
    X = sparse.csr_matrix((20_000, 2))
    with pytest.raises(ValueError, match=r"20,000 rows × 30,000 columns.*at most 16,666 rows"):
        Explainer(lambda X: X[:, 0], X, transform=lambda X: np.broadcast_to(0.0, (X.shape[0], 30_000)))
