"""Seeded property: the generic engine matches a row-by-row reference on tables of any dtypes."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from effect_widgets import Explainer
from tests.support.references import compute_ice_by_row

STRATEGIES_BY_DTYPE = {
    "float64": st.none() | st.floats(-1e9, 1e9),
    "float32": st.floats(-100, 100, width=32),
    "int64": st.integers(-(10**12), 10**12),
    "Int16": st.none() | st.integers(-5, 5),
    "bool": st.booleans(),
    "boolean": st.none() | st.booleans(),
    "object": st.none() | st.sampled_from(["", "a", "bb", "größe"]),
    "category": st.none() | st.sampled_from(["x", "yy", "zzz"]),
    "datetime64[s]": st.none() | st.integers(0, 2 * 10**9).map(lambda seconds: pd.Timestamp(seconds, unit="s")),
    "timedelta64[ms]": st.integers(0, 10**8).map(lambda milliseconds: pd.Timedelta(milliseconds, "ms")),
}


@st.composite
def generate_mixed_table(draw):
    row_count = draw(st.integers(1, 7))
    dtypes = draw(st.lists(st.sampled_from(list(STRATEGIES_BY_DTYPE)), min_size=1, max_size=4))
    columns = {}
    for column_index, dtype in enumerate(dtypes):
        values = draw(st.lists(STRATEGIES_BY_DTYPE[dtype], min_size=row_count, max_size=row_count))
        columns[f"c{column_index}"] = pd.Series(values, dtype=dtype)
    row_labels = draw(st.lists(st.integers(0, 5), min_size=row_count, max_size=row_count))
    return pd.DataFrame(columns).set_axis(row_labels)


def convert_to_number(value):
    if pd.isna(value):
        return 0.5
    if isinstance(value, pd.Timestamp | pd.Timedelta):
        return value.as_unit("ms").asm8.view("i8") / 1e7
    return len(value) if isinstance(value, str) else float(value)


def predict_product(X):
    """Return a product over the columns of ``X``, so that every column interacts with every other."""
    return np.prod([[2 + np.sin(convert_to_number(value)) for value in X[column]] for column in X], axis=0)


@pytest.mark.slow
@settings(max_examples=120)
@given(X=generate_mixed_table(), grid_size=st.integers(2, 5), anchor_index=st.integers(0, 4))
def test_ice_matches_row_loop_for_any_dtypes(X, grid_size, anchor_index):
    original_table = X.copy()
    explainer = Explainer(predict_product, X)
    for feature in explainer.features:
        ice = explainer.ice(feature, grid=grid_size)
        assert_allclose(ice.values, compute_ice_by_row(predict_product, X, feature, ice.grid))
        assert_allclose(explainer.pdp(feature, grid=grid_size).values, ice.values.mean(axis=0))
        anchor_index %= len(ice.grid)
        centered_ice = explainer.ice(feature, grid=grid_size, anchor=ice.grid[anchor_index])
        assert_array_equal(centered_ice.values[:, anchor_index], 0)
        assert (ice.missing is None) == X[feature].notna().all()
        for binned_curve in (explainer.ale(feature, bins=grid_size), explainer.m_plot(feature, bins=grid_size)):
            assert binned_curve.counts.sum() == X[feature].notna().sum()
            assert np.isfinite([binned_curve.lower, binned_curve.upper]).all()
    assert_frame_equal(X, original_table)
