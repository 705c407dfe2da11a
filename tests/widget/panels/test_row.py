"""The buttons that reset the selected row and undo that, and the row card."""

import pandas as pd

from tests.app.helpers import predict_product
from tests.support.widgets import collect_html, find_control, get_tooltip, iter_descendants
from tests.widget.helpers import X


def test_reset_keeps_other_pins_and_is_undone_in_one_step(make_widget):
    widget = make_widget(predict_product, X, row=1, pinned=[1, 2, 3], pinned_edits={1: {"a": 1}, 2: {"b": 2}})
    assert find_control(widget, "Undo").disabled
    find_control(widget, "Reset").click()
    find_control(widget, "Reset").click()
    assert widget.pinned == (2, 3)
    assert widget.pinned_edits == {2: {"b": 2}}
    assert not find_control(widget, "Undo").disabled
    find_control(widget, "Undo").click()
    assert widget.pinned == (1, 2, 3)
    assert widget.edits == {"a": 1}
    assert find_control(widget, "Undo").disabled
    find_control(widget, "Redo").click()
    assert widget.pinned == (2, 3)


def test_unpinning_all_rows_is_undone(make_widget):
    widget = make_widget(predict_product, X, pinned=[1, 2], pinned_edits={2: {"b": 2}})
    dropdown = next(child for child in iter_descendants(widget) if "unpin all" in (get_tooltip(child) or ""))
    dropdown.label = "unpin all rows"
    assert widget.pinned == ()
    find_control(widget, "Undo").click()
    assert widget.pinned_edits == {2: {"b": 2}}


def test_card_lists_every_edit_of_wide_table(make_widget):
    table = pd.DataFrame({f"x{index}": X.a.sample(frac=1, random_state=index).to_numpy() for index in range(14)})
    widget = make_widget(lambda X: X.x0, table, edits=dict.fromkeys(table.columns[2:], 77), plausibility=False)
    assert collect_html(widget).count("<span>77</span>") == 12
