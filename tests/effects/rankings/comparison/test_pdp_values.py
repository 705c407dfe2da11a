"""The PDP at the rows' values is exact for trees and small tables, and otherwise costs little more than its grid."""

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

from effect_widgets import Explainer
from tests.effects.rankings.comparison.reference import compute_reference
from tests.support.models import CountingModel
from tests.support.tables import make_normal_table

X = make_normal_table(600)


def test_trees_are_exact_between_grid_points():
    table = X.assign(a=X.a.mask(X.c > 1))
    first, other = (DecisionTreeRegressor(max_depth=6, random_state=0).fit(table, y) for y in (X.a * X.b, X.a**2 * X.b))
    frame = Explainer(first, table, engine="generic").compare_models(Explainer(other, table, engine="generic"), "a")
    distance, _, difference = compute_reference(first.predict, table, other.predict, table, "a")
    assert frame.loc["a", ["distance", "difference"]].tolist() == pytest.approx([distance, difference], rel=1e-9)


def test_function_with_narrow_interaction_is_close_to_brute_force():
    def predict(X):
        return np.sin(40 * X.a) * (2 + X.b)

    model = CountingModel(predict)
    frame = Explainer(lambda X: X.a, X).compare_models(Explainer(model, X), "a")
    assert frame["distance"]["a"] == pytest.approx(compute_reference(lambda X: X.a, X, predict, X, "a")[0], rel=0.03)
    assert sum(model.batch_sizes) < len(X) ** 2 / 2


def test_long_table_is_exact_for_additive_spike():
    table = make_normal_table(3_000)
    is_spike = (table.a - 0.5).abs() < 0.01
    other = Explainer(lambda X: X.b + 10 * ((X.a - 0.5).abs() < 0.01), table)
    record = Explainer(lambda X: X.b, table).compare_models(other, "a").loc["a"]
    assert record["distance"] == pytest.approx(10 * is_spike.std(ddof=0))
    assert record["x"] == pytest.approx(0.5, abs=0.01)


def test_values_that_one_model_rejects_are_omitted():
    def predict_in_range(X):
        if not X.x.between(0, 5).all():
            raise NotImplementedError("Some values are outside the knots.")
        return X.x

    first = Explainer(predict_in_range, pd.DataFrame({"x": np.arange(6.0)}))
    frame = first.compare_models(Explainer(lambda X: 3 * X.x.fillna(0), pd.DataFrame({"x": [1, 2.5, 9, None]})))
    assert frame["distance"]["x"] == pytest.approx(2 * np.std([0, 1, 2, 3, 4, 5, 1, 2.5]))
    assert "not compared on 20% of the rows" in frame.attrs["note"]
