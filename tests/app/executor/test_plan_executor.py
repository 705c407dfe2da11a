"""Execution of the calls of a plan."""

from dataclasses import replace

import numpy as np
from numpy.testing import assert_allclose

from effect_widgets import Explainer
from tests.app.helpers import X
from tests.support.widgets import collect_html


def test_failed_reading_preserves_curves(make_widget):
    widget = make_widget(lambda X: np.where(X.a == 0.25, np.inf, X.a), X, at=0.25)
    assert widget.error is None
    assert len(widget.results["pdp"].values) == 50
    assert "PDP:</b> no value" in collect_html(widget)


def test_plan_and_table_call_subclass_override(make_widget):
    class DoublingExplainer(Explainer):
        def pdp(self, feature, **options):
            curve = super().pdp(feature, **options)
            return replace(curve, values=2 * curve.values)

    explainer = DoublingExplainer(lambda X: X.a, X)
    assert_allclose(make_widget(explainer, grid=[1, 2]).results["pdp"].values, [2, 4])
    assert_allclose(explainer.table(["a"], "pdp", grid=[1, 2])["value"], [2, 4])
