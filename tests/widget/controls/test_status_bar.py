"""Display of a model's error."""

from tests.app.helpers import predict_product
from tests.support.widgets import collect_html
from tests.widget.helpers import X


def test_model_error_is_displayed_until_next_change(make_widget):
    def predict(table):
        if not table.b.isin(X.b).all():
            raise RuntimeError("<b> is fixed")
        return predict_product(table)

    widget = make_widget(predict, X)
    widget.feature = "b"
    assert widget.wait().results == {}
    assert "RuntimeError:</b> &lt;b&gt; is fixed" in collect_html(widget)
    assert not any(mark.x.size for mark in widget.figure.marks if mark.labels)

    widget.feature = "c"
    assert widget.wait().error is None
    assert widget.results["pdp"].feature == "c"
    assert "is fixed" not in collect_html(widget)
