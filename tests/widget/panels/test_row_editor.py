"""Editing the selected row."""

import html

import pandas as pd
from numpy.testing import assert_allclose

from tests.app.helpers import predict_product
from tests.support.widgets import collect_html, find_control, find_mark, get_tooltip, iter_descendants
from tests.widget.helpers import X


def parse_number(text):
    return float(text.replace("−", "-"))


def test_edit_draws_what_if_curve_until_reset(make_widget):
    table = X.set_axis([f"id-{index}" for index in range(120)])
    widget = make_widget(predict_product, table, predict_product(X).to_numpy() + 1, row=2)
    assert "id-2" in collect_html(widget)
    find_control(widget, "Edit").value = True
    field = next(child for child in iter_descendants(widget) if get_tooltip(child) == "A new value of b")
    assert parse_number(field.value) == X.b[2]

    field.value = "-4.5"
    find_control(widget, "Pin").value = True
    assert widget.wait().edits == {"b": -4.5}
    assert widget.pinned == (2,)
    line = find_mark(widget, "what-if-unrealistic")
    assert_allclose(line.y, line.x * -4.5 + X.c[2])
    assert "unrealistic</span>" in collect_html(widget)

    find_control(widget, "Reset").click()
    assert widget.wait().edits == {}
    assert widget.pinned == ()
    assert line.y.size == 0
    assert parse_number(field.value) == X.b[2]


def test_rejected_text_is_reported_after_pin(make_widget):
    widget = make_widget(predict_product, X)
    find_control(widget, "Edit").value = True
    next(child for child in iter_descendants(widget) if get_tooltip(child) == "A new value of b").value = "abc"
    find_control(widget, "Pin").value = True
    assert "b: Cannot read" in collect_html(widget.wait())


def test_closed_editor_holds_no_values(make_widget):
    widget = make_widget(predict_product, X.assign(d=["u", "v"] * 60), edits={"a": 7})
    find_control(widget, "Edit").value = True
    fields = [child for child in iter_descendants(widget) if "A new value of" in (get_tooltip(child) or "")]
    values = [field.value for field in fields]
    assert values[::3] == ["7", "u"]
    find_control(widget, "Edit").value = False
    assert [field.value for field in fields] == ["", "", "", None]
    assert widget.edits == {"a": 7}
    find_control(widget, "Edit").value = True
    assert [field.value for field in fields] == values


def test_categories_with_equal_text_are_distinct_in_lists_and_card(make_widget):
    table = pd.DataFrame({"kind": pd.Series(["missing", None, 1, "1"] * 3, dtype=object), "x": range(12)})
    widget = make_widget(lambda X: X.x + X.kind.isna(), table, plausibility=False)
    find_control(widget, "Edit").value = True
    field = next(control for control in iter_descendants(widget) if get_tooltip(control) == "A new value of kind")
    assert sorted(label for label, _ in field.options) == ["'1'", "'missing'", "1", "missing"]
    assert "At kind = &#x27;missing&#x27;, as in row 0" in collect_html(widget.wait())
    for label, category in {"1": 1, "'1'": "1"}.items():
        field.label = label
        assert widget.edits == {"kind": category}
        assert f"At kind = {label}, as edited" in html.unescape(collect_html(widget.wait()))


def test_category_named_missing_is_unquoted_without_missing_values(make_widget):
    table = pd.DataFrame({"kind": ["missing", "other"] * 3, "x": range(6)})
    assert "At kind = missing, as in row 0" in collect_html(make_widget(lambda X: X.x, table, plausibility=False))
