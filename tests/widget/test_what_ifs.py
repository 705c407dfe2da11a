"""Row selection, edits, pins and threshold crossings in the widget, without a browser."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.support.tables import make_normal_table
from tests.support.widgets import collect_html, find_control, find_mark, get_tooltip, iter_descendants

X = make_normal_table(200).set_axis([f"C-{row_index:03}" for row_index in range(200)])


def predict(X):
    return X.a + 2 * X.b + X.c / 10


def find_edit_field(widget, feature):
    return next(control for control in iter_descendants(widget) if get_tooltip(control) == f"A new value of {feature}")


def find_crossing_buttons(widget):
    return [control for control in iter_descendants(widget.wait()) if "→" in getattr(control, "description", "")]


def test_pinned_row_keeps_edits_and_prediction(make_widget):
    widget = make_widget(predict, X, row=3, edits={"b": 1.0, "c": 2.0})
    find_control(widget, "Pin").value = True
    widget.row = 4
    widget.wait()
    assert widget.edits == {}
    assert widget.pinned == (3,)
    assert widget.pinned_edits == {3: {"b": 1.0, "c": 2.0}}
    expected = X.a.iloc[3] + 2.2
    assert_allclose(find_mark(widget, "pinned-0-dot").y, expected)
    assert f"row C-003 with b = 1, c = 2</span></span><span>{expected:.4g}<" in collect_html(widget)

    widget.row = 3
    assert widget.edits == {"b": 1.0, "c": 2.0}
    widget.edits = {"b": 0.0}
    widget.row = 5
    assert widget.pinned_edits == {3: {"b": 0.0}}

    widget.pinned = [7]
    assert widget.pinned_edits == {}
    with pytest.raises(ValueError, match="Set pinned first"):
        widget.pinned_edits = {3: {"b": 1}}


def test_fifth_pin_is_rejected_with_message(make_widget):
    widget = make_widget(predict, X, pinned=[1, 2, 3, 4])
    find_control(widget, "Pin").value = True
    widget.wait()
    assert widget.pinned == (1, 2, 3, 4)
    assert not find_control(widget, "Pin").value
    assert "4 rows are pinned already" in collect_html(widget)


def test_edited_prediction_is_consistent_and_within_axes(make_widget):
    widget = make_widget(predict, X, row=3, edits={"a": 40.0, "b": 1.0})
    expected = f"{42 + X.c.iloc[3] / 10:.4g}"
    html = collect_html(widget)
    assert "At a = 40, as edited" in html
    assert f"what if:</b> {expected}<" in html
    assert f"what if</span><span>{expected}<" in html
    marker = find_mark(widget, "what-if-dot")
    x_axis, y_axis = widget.figure.axes
    assert marker.x[0] == 40
    assert x_axis.scale.min < marker.x[0] < x_axis.scale.max
    assert y_axis.scale.min < marker.y[0] < y_axis.scale.max


def test_row_editor_parses_displayed_formats(make_widget):
    table = pd.DataFrame(
        {
            "income": [20_000, 65_000, 31_000],
            "share": np.array([0.9, 0.1, 0.3], dtype="float32"),
            "day": pd.to_datetime(["2021-03-04", "2022-05-06", "2023-07-08"]),
        }
    )
    widget = make_widget(lambda X: X.income * X.share + X.day.dt.year, table)
    find_control(widget, "Edit").value = True
    assert [find_edit_field(widget, feature).value for feature in table] == ["20,000", "0.9", "2021-03-04"]
    for feature, text, expected in (
        ("income", "50,000", 50_000),
        ("income", "2.7", 2.7),
        ("day", "2019-1-2", pd.Timestamp("2019-01-02")),
    ):
        find_edit_field(widget, feature).value = text
        assert widget.edits[feature] == expected

    find_edit_field(widget, "share").value = "0.90"  # This equals the row's value, so it is not an edit.
    find_edit_field(widget, "income").value = "2,7"
    widget.wait()
    assert list(widget.edits) == ["income", "day"]
    assert find_edit_field(widget, "income").value == "2.7"
    assert "income: Cannot read &#x27;2,7&#x27; as a number" in collect_html(widget)
    find_control(widget, "Reset").click()
    assert "Cannot read" not in collect_html(widget.wait())


def test_row_is_selected_by_series_or_criterion(make_widget):
    predictions = predict(X)
    y = predictions + 9 * (X.index == "C-077")
    widget = make_widget(predict, X, y, row=X.loc["C-012"])
    assert widget.row == 12
    assert "(row C-012)" in repr(widget)
    expected_rows = {"highest": predictions.argmax(), "lowest": predictions.argmin(), "largest_error": 77}
    for criterion, row_index in expected_rows.items():
        widget.go_to = criterion
        widget.wait()
        assert widget.row == row_index
        assert widget.go_to is None
        assert widget.results["cp"].rows[0] == row_index
    with pytest.raises(ValueError, match="need y"):
        make_widget(predict, X, go_to="largest_error")


def test_crossing_buttons_extend_edits_and_are_exclusive(make_widget):
    widget = make_widget(predict, X, row=int(predict(X).abs().argmin()), threshold=1, edits={"c": 0.5})
    first_button, second_button = find_crossing_buttons(widget)
    first_button.value = True
    widget.wait()
    edited_row = X.iloc[[widget.row]].assign(**widget.edits)
    assert len(widget.edits) == 2
    assert widget.edits["c"] == 0.5
    assert predict(edited_row).item() == pytest.approx(1, abs=1e-4)
    crossing_points = find_mark(widget, "crossing-points")
    assert crossing_points.x.tolist() == [widget.edits[widget.feature]]
    assert crossing_points.y.tolist() == [1]
    card_text, reading_text = re.findall(r"what if\D*?>\s*([\d.]+)<", collect_html(widget))
    assert card_text == reading_text
    assert reading_text != "1"  # It has enough digits to differ from the threshold.

    first_feature = widget.feature
    second_button.value = True
    assert set(widget.wait().edits) == {"a", "b", "c"} - {first_feature}
    assert [button.value for button in find_crossing_buttons(widget)] == [False, True]

    widget.threshold = 50
    assert find_crossing_buttons(widget) == []
    assert "No single change within the data&#x27;s range" in collect_html(widget)


def test_overview_ranks_features_by_row_sensitivity(make_widget):
    widget = make_widget(lambda X: X.a * X.b + X.c / 2, X, view="overview", rank_by="row")
    for row_index in (X.b.abs().argmin(), X.b.abs().argmax()):
        widget.row = int(row_index)
        displayed_features = [
            control.description[5:]
            for control in iter_descendants(widget.wait())
            if get_tooltip(control) in ("Open a", "Open b", "Open c")
        ]
        assert displayed_features == list(widget.explainer.sensitivity(row_index).index)
        assert (displayed_features.index("a") < displayed_features.index("c")) == (abs(X.b.iloc[row_index]) > 0.5)
