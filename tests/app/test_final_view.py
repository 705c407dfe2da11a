"""The final data of a view, as a report computes it."""

import numpy as np
import pandas as pd


def test_report_draws_differences_where_ratios_are_undefined(make_widget, tmp_path):
    table = pd.DataFrame({"a": np.tile([1.0, 2.0, 3.0], 10), "b": np.repeat([0.0, 1.0, 2.0], 10)})
    widget = make_widget(lambda X: X.a * X.b, table, anchor=1, ratio=True, plausibility=False)
    html = widget.to_html(tmp_path / "report.html").read_text(encoding="utf-8")
    assert "ratio to a = 1" in html
    assert "change from b = 0" in html
    assert html.count("so the figure shows differences") == 1
