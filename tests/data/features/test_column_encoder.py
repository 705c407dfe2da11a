"""Inference of a column's feature kind."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from effect_widgets import Explainer

pytestmark = pytest.mark.filterwarnings("error")


def test_categorical_option_overrides_integer_dtype():
    X = pd.DataFrame({"code": np.arange(70) * 10, "z": 1.0})
    pdp = Explainer(lambda X: X.code, X, categorical=["code"]).pdp("code", grid=5)
    assert list(pdp.grid) == list(pdp.values) == list(X.code)
    assert pdp.scale.is_categorical


def test_list_and_free_text_columns_stay_fixed():
    X = pd.DataFrame(
        {
            "x": np.arange(40.0),
            "tags": [[0] * length for length in range(40)],
            "text": [f"{'a' * length} b" for length in range(40)],
        }
    )
    explainer = Explainer(lambda X: X.x + X.tags.map(len) + X.text.str.len(), X)
    assert explainer.features == ["x"]
    assert list(explainer.fixed_columns) == ["tags", "text"]
    assert_allclose(explainer.ice("x", grid=[0]).values[:, 0], 2 * np.arange(40) + 2)
    assert explainer.ceteris_paribus("x", X.iloc[3], grid=[0]).values[0] == 8
    with pytest.raises(ValueError, match="'tags' cannot be varied: it holds lists"):
        explainer.pdp("tags")
