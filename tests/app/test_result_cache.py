"""A view reuses its results until the model changes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression

from tests.app.helpers import X, predict_product, set_view_count
from tests.support.models import CountingModel
from tests.support.tables import make_normal_table
from tests.support.widgets import find_control, find_mark


def test_refit_invalidates_all_results(make_widget):
    model = LinearRegression().fit(X, X.a)
    widget = make_widget(model, X, methods=["cp", "ice", "pdp", "ale"], anchor=0)
    model.fit(X, -2 * X.a)
    widget.row = 9
    for result in widget.wait().results.values():
        assert_allclose(result.values, np.broadcast_to(-2 * result.grid, result.values.shape), atol=1e-9)


@pytest.mark.parametrize("changes", [{"row": 5}, {"anchor": X.a.min()}, {"zoom": True}, {"view": "effect"}, {}])
def test_any_trait_change_detects_changed_function(make_widget, changes):
    slope = 1
    widget = make_widget(lambda X: slope * X.a, X, methods=["cp", "ice", "pdp", "ale"])
    if "view" in changes:
        widget.view = "overview"
        widget.wait()
    slope = -2
    for trait, value in changes.items():
        setattr(widget, trait, value)
    for result in widget.wait().results.values():
        assert_allclose(np.diff(result.values) / np.diff(result.grid), -2)


def test_cached_feature_is_validated_before_drawing(make_widget):
    slope = 1
    widget = make_widget(lambda X: slope * X.a, X)
    set_view_count(widget, 1)
    widget.feature = "b"
    widget.wait()
    drawn_end_values = []
    find_mark(widget, "pdp").observe(lambda change: drawn_end_values.append(change.new[-1]), "y")
    slope = 3
    widget.feature = "a"
    widget.wait()
    assert_allclose(drawn_end_values, 3 * X.a.max())


def test_refresh_clears_cached_predictions(make_widget):
    offsets = {}
    widget = make_widget(lambda X: X.a + X.b.map(offsets).fillna(0), X)
    offsets[X.b[333]] = 100
    widget.refresh()
    assert_allclose(widget.wait().results["ice"].values[333], widget.results["ice"].grid + 100)


def test_batch_dependent_predictions_do_not_invalidate_results(make_widget):
    model = CountingModel(lambda X: X.a + 0.01 * np.random.default_rng(0).normal(size=len(X)))
    widget = make_widget(model, X)
    for row_index in range(1, 9):
        widget.row = row_index
        assert widget.wait().error is None
    assert sum(model.batch_sizes) < 5 * 600 * 50


@pytest.mark.parametrize(("trait", "value"), [("zoom", True), ("bands", True), ("max_lines", 5), ("why", True)])
def test_display_option_reuses_full_table_results(make_widget, trait, value):
    widget = make_widget(lambda X: X.a * X.b, make_normal_table(50_000), plausibility=False, grid_size=5)
    pdp = widget.results["pdp"]
    panel = widget._controller.effect_panel
    show_view_data = panel.show_view_data
    sample_sizes = set()

    def record_draw(view_data):
        sample_sizes.add(view_data.sample_size)
        show_view_data(view_data)

    panel.show_view_data = record_draw
    setattr(widget, trait, value)
    assert widget.wait().results["pdp"] is pdp
    assert sample_sizes == {50_000}


def test_row_anchor_and_output_changes_draw_from_cache(make_widget):
    """Each change is drawn before any model call, and a change of row leaves the y limits unchanged."""
    table = make_normal_table(120, correlation=0.8)
    widget = None
    row_drawn_before_call = []

    def predict(X):
        if widget is not None:
            row_drawn_before_call.append(widget.results["cp"].rows[0] == widget.row)
        return np.column_stack([predict_product(X), -X.a, X.b])

    model = CountingModel(predict)
    # `at` is a grid point, because reading the PDP elsewhere needs a prediction for every row.
    widget = make_widget(model, table, at=table.a.min())
    model.batch_sizes.clear()
    y_scale = widget.figure.axes[1].scale
    initial_min = y_scale.min
    initial_max = y_scale.max
    for row_index in range(120):
        widget.row = row_index
        assert_array_equal(widget.wait().results["cp"].values, widget.results["ice"].values[row_index])
        assert y_scale.min == initial_min
        assert y_scale.max == initial_max
    for grid_index in (3, 30):
        find_control(widget, "Anchor").index = grid_index
        assert not widget.wait().results["ice"].values[:, grid_index].any()
    find_control(widget, "Output").value = 1
    assert_allclose(widget.wait().results["pdp"].values, widget.anchor - widget.results["pdp"].grid)
    # The only model calls validate a few cached predictions, after the plot is drawn.
    assert max(model.batch_sizes) < 3 * 50 + 30
    assert all(row_drawn_before_call)
