"""Resolution of the ``output`` option after the model's outputs change."""

import pandas as pd
from numpy.testing import assert_allclose

from tests.app.helpers import X
from tests.support.widgets import find_control


def test_removed_output_falls_back_to_default(make_widget):
    output_names = list("pqr")
    widget = make_widget(lambda X: pd.DataFrame({name: ord(name) * X.a for name in output_names}), X[:30], output="r")
    output_names[:] = "st"
    assert widget.wait().error is None
    assert widget.output == "s"
    assert find_control(widget, "Output").value == "s"
    assert_allclose(widget.results["pdp"].values, ord("s") * widget.results["pdp"].grid)
