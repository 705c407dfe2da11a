"""Updates of the bqplot marks."""


def test_row_change_updates_only_row_marks(make_widget, forest, concrete):
    widget = make_widget(forest, *concrete)
    changed_keys = set()
    for mark in widget.figure.marks[:-3]:
        mark.observe(lambda change: changed_keys.update(change.owner.labels or ["image"]))
    widget.row = 500
    widget.wait()
    assert changed_keys == {"cp", "cp-unrealistic", "cp-dot"}
