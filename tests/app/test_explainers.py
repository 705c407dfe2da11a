"""The forms in which a widget accepts its models."""

import pytest
from numpy.testing import assert_allclose, assert_array_equal

from effect_widgets import Explainer, ExplainerWidget
from tests.app import mixed_table
from tests.app.helpers import predict_product
from tests.app.mixed_table import predict_bounded, predict_unbounded
from tests.support.tables import make_normal_table
from tests.support.widgets import collect_html, find_mark

X = make_normal_table(120, correlation=0.8)


def test_model_keyword_accepts_name_or_estimator(make_widget):
    table = mixed_table.X
    assert make_widget({"a": predict_unbounded, "b": predict_bounded}, table, model="b").model == "b"
    widget = ExplainerWidget(model=predict_unbounded, X=table)
    assert_array_equal(widget.wait().results["ice"].values, Explainer(predict_unbounded, table).ice("a").values)
    widget.close()


def test_multiple_models_share_settings(make_widget):
    widget = make_widget({"plain": predict_product, "double": lambda X: 2 * predict_product(X)}, X, feature="b")
    assert_allclose(find_mark(widget, "pdp-1").y, 2 * find_mark(widget, "pdp-0").y)
    assert "PDP, double" in collect_html(widget)
    widget.model = "double"
    assert_allclose(widget.wait().results["ice"].values[0], 2 * widget.results_by_model["plain"]["cp"].values)


def test_multiple_explainers_require_same_columns(make_widget):
    widget = make_widget({"one": Explainer(predict_product, X), "two": Explainer(lambda X: X.a, X)})
    assert_allclose(find_mark(widget, "pdp-1").y, find_mark(widget, "pdp-1").x)
    with pytest.raises(ValueError, match="different columns"):
        ExplainerWidget({"one": Explainer(predict_product, X), "two": Explainer(predict_product, X.assign(more=1))})
