"""The verdict's sentence quotes the curves that the widget draws."""

import re

import numpy as np
import pytest

from effect_widgets import Explainer, datasets, report
from effect_widgets.app.final_view import compute_final_view_data
from effect_widgets.plotting.views.captions import format_verdict_message
from effect_widgets.plotting.views.effect_plot import EffectPlot
from effect_widgets.settings import freeze_settings
from tests.support.widgets import collect_html

X = datasets.make_correlated(correlation=0.95).X


def predict(X):
    """Return an effect of x1 that differs between the PDP and ALE, and is small beside that of x3."""
    return 100 * X.x3 + 3 * (X.x1 - X.x2) ** 2


def compute_drawn_change(widget, departure):
    ale = widget.results["ale"]
    return np.diff(np.interp([departure.start, departure.stop], ale.grid, ale.values))[0]


def parse_ale_change(text):
    return float(re.search(r"and ALE by ([+−]?\d+(\.\d+)?)", text)[1].replace("−", "-"))


def test_harmless_verdict_states_changes_of_drawn_curves(make_widget):
    widget = make_widget(predict, X, feature="x1", methods=["pdp", "ale"])
    verdict = widget.explainer.verdict("x1")
    departure = verdict.departure
    pdp_change = (predict(X.assign(x1=departure.stop)) - predict(X.assign(x1=departure.start))).mean()
    ale_change = compute_drawn_change(widget, departure)
    assert verdict.status == "harmless"
    assert (departure.pdp, departure.realistic) == pytest.approx((pdp_change, ale_change))
    assert f"a difference of {abs(round(pdp_change, 1) - round(ale_change, 1)):.1f}." in collect_html(widget)
    assert parse_ale_change(collect_html(widget)) == round(ale_change, 1)

    widget.grid_size = 2
    assert parse_ale_change(collect_html(widget.wait())) == round(compute_drawn_change(widget, departure), 1)
    widget.methods = ["pdp"]
    assert "(with Grid at 50)." in collect_html(widget.wait())


def test_verdict_message_names_its_sample(make_widget):
    widget = make_widget(predict, X, feature="x1", methods=["ale"], plausibility=False)
    verdict = widget.explainer.sample(250).verdict("x1")
    view_data = compute_final_view_data(freeze_settings(widget), {None: widget.explainer})
    message = format_verdict_message(EffectPlot(view_data), verdict)
    assert parse_ale_change(message) == round(compute_drawn_change(widget, verdict.departure), 1)
    assert message.endswith("(the PDP's change is from a sample of 250 rows).")


def test_verdict_omits_comparison_of_flat_curves():
    assert Explainer(lambda X: X.x3, X).verdict("x1").message.endswith("are unlike the data.")


def test_report_names_only_what_verdict_tested(tmp_path):
    explainer = Explainer(predict, X)
    text = report(explainer, tmp_path / "a.html", features=["x1", "x3"]).read_text(encoding="utf-8")
    verdict = explainer.verdict("x1")
    difference = abs(round(verdict.departure.pdp, 1) - round(verdict.departure.realistic, 1))
    assert "reliable" not in text
    assert f"<td>{verdict.unrealistic:.0%} of rows; differs from ALE by {difference:.1f}</td>" in text
    assert text.count("of the rows that the PDP asks about") == 1
