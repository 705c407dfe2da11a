"""The list of changes that cross a threshold."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier

from tests.support.widgets import collect_html, find_control, find_mark, iter_descendants
from tests.widget.helpers import X


def predict_sum(X):
    return X.a + X.b + X.c


def find_change_buttons(widget):
    """Return the button of each listed change, by feature."""
    buttons = [control for control in iter_descendants(widget.wait()) if "→" in getattr(control, "description", "")]
    return {button.description.split(":")[0]: button for button in buttons}


def test_change_keeps_typed_edits_that_already_cross(make_widget):
    typed_edits = {"a": 0.5, "b": 0.25}
    row_index = int((X.c.abs() + (predict_sum(X) > 0)).argmin())
    widget = make_widget(predict_sum, X, row=row_index, threshold=0, edits=typed_edits, pinned=[row_index])
    assert "with a = 0.5, b = 0.25 from" in collect_html(widget)
    find_change_buttons(widget)["c"].value = True
    assert widget.edits == typed_edits | {"c": pytest.approx(-0.75, abs=1e-3)}
    assert widget.pinned_edits == {row_index: widget.edits}
    assert f"with your edits only</span><span>{0.75 + X.c[row_index]:.4g}<" in collect_html(widget.wait())

    find_change_buttons(widget)["b"].value = True
    assert widget.edits == {"a": 0.5, "b": pytest.approx(-0.5 - X.c[row_index], abs=1e-3)}
    assert [name for name, button in find_change_buttons(widget).items() if button.value] == ["b"]
    find_change_buttons(widget)["b"].value = False
    assert widget.edits == typed_edits


def test_button_of_replaced_list_applies_displayed_change(make_widget):
    widget = make_widget(predict_sum, X, threshold=1, edits={"a": 0, "b": 0, "c": 0})
    button = find_change_buttons(widget)["c"]
    widget.edits = {"a": 0.5, "b": 0, "c": 0}
    assert button not in find_change_buttons(widget).values()
    button.value = True
    assert widget.wait().edits == {"a": 0.5, "b": 0, "c": pytest.approx(1, abs=1e-3)}
    find_control(widget, f"From an earlier list: c = {widget.edits['c']}").value = False
    assert widget.edits == {"a": 0.5, "b": 0, "c": 0}


def test_button_of_another_row_is_ignored(make_widget):
    widget = make_widget(predict_sum, X, threshold=0)
    button = find_change_buttons(widget)["c"]
    widget.row = 1
    widget.wait()
    button.value = True
    assert widget.edits == {}


def test_hidden_list_is_cleared(make_widget):
    widget = make_widget(predict_sum, X, threshold=0)
    assert find_change_buttons(widget)
    widget.threshold = None
    assert find_change_buttons(widget) == {}
    assert "Each of these changes" not in collect_html(widget)


def test_crossing_marker_is_drawn_only_on_displayed_curve(make_widget):
    widget = make_widget(predict_sum, X, threshold=1, edits={"a": 0, "b": 0, "c": 0})
    find_change_buttons(widget)["c"].value = True
    marker = find_mark(widget.wait(), "crossing-points")
    curve = widget.explainer.ceteris_paribus("c", 0, grid=marker.x, edits=widget.edits)
    np.testing.assert_allclose(curve.values, marker.y, atol=1e-3)
    widget.feature = "a"
    assert not any(mark.labels == ["crossing-points"] and mark.x.size for mark in widget.wait().figure.marks)


@pytest.mark.parametrize(("threshold", "expected"), [(True, 0.7), (0.3, 0.3)])
def test_threshold_follows_refit_only_if_true(make_widget, threshold, expected):
    y = predict_sum(X) > 0
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.3).fit(X, y)
    widget = make_widget(model, X, threshold=threshold)
    assert widget.threshold == 0.3
    model.set_params(threshold=0.7).fit(X, y)
    assert widget.wait().threshold == expected
    assert find_mark(widget, "threshold").y.tolist() == [expected, expected]
    assert f"er {expected}." in collect_html(widget)
