"""The caches behind the order of categories in ALE."""

import numpy as np
import pandas as pd

from effect_widgets import Explainer
from effect_widgets.data.features import category_order


def make_table():
    """Return a table in which ``x`` orders the categories as a, c, b in one half, and as b, a, c in the other."""
    rng = np.random.default_rng(0)
    half = np.repeat([0, 1], 300)
    codes = np.arange(600) % 3
    x = np.array([[0, 2, 1], [1, 0, 2]])[half, codes] + rng.normal(size=600)
    return pd.DataFrame({"kind": np.array(list("abc"))[codes], "x": x, "other": rng.choice(list("uvw"), 600)}), half


def test_category_order_is_cached_for_each_set_of_rows():
    table, half = make_table()
    segments = Explainer(lambda X: X.x, table).split(half)
    middle_categories = [segments[key].ale("kind").grid[1] for key in (0, 1, 0)]
    assert middle_categories == ["c", "a", "c"]


def test_category_order_bins_each_other_feature_once(monkeypatch):
    calls = []
    compute_edges = category_order.compute_quantile_edges

    def record_call(*arguments):
        calls.append(arguments)
        return compute_edges(*arguments)

    monkeypatch.setattr(category_order, "compute_quantile_edges", record_call)
    explainer = Explainer(lambda X: X.x, make_table()[0])
    for feature in ("kind", "other", "kind"):
        explainer.ale(feature)
    assert len(calls) == 3


def test_category_order_is_equal_for_both_distance_functions(monkeypatch):
    table = make_table()[0][:300]
    assert Explainer(lambda X: X.x, table).ale("kind").grid.tolist() == ["a", "c", "b"]
    monkeypatch.setattr(category_order, "_MAX_CDIST_OPERATIONS", 0)
    assert Explainer(lambda X: X.x, table).ale("kind").grid.tolist() == ["a", "c", "b"]
