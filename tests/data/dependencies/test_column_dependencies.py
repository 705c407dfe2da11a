"""One-hot groups and derived columns together: detection, option validation and display in the widget."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import StandardScaler

from effect_widgets import Explainer
from tests.data.dependencies.sample_data import COLOUR_TABLE, COLOUR_TARGET, NUMERIC_TABLE, UNIFORM_COLUMN
from tests.support.tables import make_normal_table
from tests.support.widgets import collect_html


@pytest.mark.slow
def test_independent_columns_have_no_dependencies():
    """With many columns and few rows, a dependency could hold by coincidence."""
    for row_count in (4, 12, 30, 300):
        table = make_normal_table(row_count, [f"x_{index}" for index in range(60)]).abs().round(2)
        explainer = Explainer(lambda X: X.x_0, table)
        assert explainer.linked_columns == {}
        assert {explainer.pdp(feature, grid=2).notes for feature in table} == {()}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"one_hot": True}, "'auto', False, or a dict"),
        ({"one_hot": {"g": ["a", "on"]}}, "without exactly two values: a"),
        ({"one_hot": {"g": ["on", "up"]}}, "several active columns in row"),
        ({"one_hot": {"g": ["On"]}}, "Did you mean 'on'"),
        ({"derived": {"a": lambda X: X.b}}, "does not reproduce the column of X"),
        ({"derived": {"a": "b"}}, "must be a function"),
        ({"derived": {"rank": lambda X: X.a.rank()}}, "returns a different value for row"),
        ({"derived": {"a": lambda X: X.twice / 2, "twice": lambda X: 2 * X.a}}, "depend on each other"),
        ({"transform": StandardScaler()}, "StandardScaler that is not fitted"),
        ({"transform": "scale"}, "fitted transformer or a function"),
        ({"transform": StandardScaler().fit_transform}, "not fit_transform"),
        ({"transform": lambda X: X.assign(a=X.a.shift())}, "ranks or lags beforehand"),
        ({"transform": lambda X: X[X.on]}, "must keep every row"),
        ({"transform": lambda X: X.a}, "The result of transform must be"),
        ({"feature_names": ["p"]}, "has 1 names, but X has 7"),
        ({"feature_names": list("pqrstuv")}, "rename its columns"),
    ],
)
def test_invalid_column_option_raises_specific_error(options, message):
    table = NUMERIC_TABLE.assign(
        on=NUMERIC_TABLE.a > 1.5, up=NUMERIC_TABLE.b > 4, rank=NUMERIC_TABLE.a.rank(), twice=2 * NUMERIC_TABLE.a
    )
    with pytest.raises((ValueError, TypeError), match=message):
        Explainer(lambda X: np.asarray(X, dtype=float)[:, 0], table, **options)


def test_widget_hides_dependent_columns_and_exports_options(make_widget):
    table = pd.get_dummies(COLOUR_TABLE).assign(x2=COLOUR_TABLE.x**2, z=UNIFORM_COLUMN, total=lambda X: X.x + X.z)
    scaler = StandardScaler().fit(table)
    derived = {"total": lambda X: X.x + X.z}
    model = LinearRegression().fit(scaler.transform(table), COLOUR_TARGET)
    widget = make_widget(
        model, table, COLOUR_TARGET, transform=scaler, derived=derived, feature="colour", edits={"x": 1}, why=True
    )
    assert_allclose(widget.results["pdp"].values, [0.5, 5.5, 10.5])
    assert "x2" not in widget._controller.effect_panel._row_panel.card.value
    assert "colour sets the dummies colour_blue, colour_dark_red, colour_green" in collect_html(widget)

    namespace = {"model": model, "X": table, "y": COLOUR_TARGET, "transform": scaler, "derived": derived}
    assert set(re.findall(r"^#   (\w+):", widget.code(), re.MULTILINE)) == set(namespace)
    exec(widget.code(), namespace)
    assert_array_equal(namespace["widget"].wait().results["ice"].values, widget.results["ice"].values)
    namespace["widget"].close()

    for view in ("overview", "pairs"):
        widget.view = view
        assert widget.wait().error is None
    widget_without_derived = make_widget(model, table, transform=scaler)
    assert 'class="ew-warning">x, z and total are exactly tied' in collect_html(widget_without_derived)


def test_widget_accepts_dependent_column_names(make_widget):
    table = pd.get_dummies(COLOUR_TABLE).assign(x2=COLOUR_TABLE.x**2)
    widget = make_widget(
        lambda X: X.x2 + X.colour_green, table, feature="x2", color_by="colour_green", edits={"colour_blue": True}
    )
    assert_allclose(widget.results["pdp"].values, widget.results["pdp"].grid + table.colour_green.mean())
    assert "x2 is varied alone here, although it follows x" in collect_html(widget)
