"""The markers of the rows that the PDP moves."""

import numpy as np

from effect_widgets import Explainer
from effect_widgets.plotting.views.method_diagrams import build_method_diagrams
from tests.app.helpers import predict_product
from tests.support.tables import make_normal_table


def test_markers_are_aligned_with_their_rows(make_widget):
    X = make_normal_table(240, correlation=0.9).assign(site=["north", "south"] * 120)
    segments = Explainer(predict_product, X).split("site")
    widget = make_widget(segments, model="south", feature="a", at=1.0, why=True, methods=["pdp", "ale"])
    diagram = build_method_diagrams(widget._controller.effect_panel.result_cache.view_data)[0]
    layers = {layer.key: layer for layer in diagram.scene.layers}
    plausibility = segments["south"].plausible("a", grid=[1.0])
    y_values = X.b.to_numpy()[plausibility.rows]
    for key, row_mask in (("realistic", plausibility.values[:, 0]), ("unrealistic", ~plausibility.values[:, 0])):
        assert len(layers[key].y) > 5
        assert np.isin(layers[key].y, y_values[row_mask]).all()
