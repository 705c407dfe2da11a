"""Options that depend on each other."""

from tests.app.helpers import predict_product
from tests.support.tables import make_normal_table


def test_default_feature_is_first_that_varies(make_widget):
    table = make_normal_table(30)
    table.insert(0, "constant", 1.0)
    table.insert(1, "country", "Peru")
    options = {"methods": ["pdp"], "plausibility": False}
    assert make_widget(predict_product, table, **options).results["pdp"].feature == "a"
    assert make_widget(predict_product, table, feature="constant", **options).feature == "constant"
    assert make_widget(lambda X: X.constant, table[["constant", "country"]], **options).feature == "constant"


def test_held_notifications_preserve_anchor_and_feature(make_widget):
    widget = make_widget(predict_product, make_normal_table(120, correlation=0.8), anchor=0.0)
    with widget.hold_trait_notifications():
        widget.anchor = 0.25
        widget.feature = "b"
    pdp = widget.wait().results["pdp"]
    assert pdp.feature == "b"
    assert pdp.anchor == 0.25
