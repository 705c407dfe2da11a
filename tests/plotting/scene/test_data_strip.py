"""The histogram below the curves."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from effect_widgets import Explainer
from effect_widgets.plotting.scene.axes import FeatureAxis
from effect_widgets.plotting.scene.data_strip import _compute_bars


def test_histogram_keeps_bar_of_sentinel_on_nonlinear_axis():
    values = np.r_[np.random.default_rng(0).lognormal(0, 2, 900), np.full(100, -999.0)]
    explainer = Explainer(lambda X: X.a, pd.DataFrame({"a": values}))
    pdp = explainer.pdp("a")
    axis = FeatureAxis.from_grids(pdp.scale, [pdp.positions], False, "auto")
    assert axis.transform
    bars = _compute_bars(explainer.scope.table.get_feature("a").histogram, axis)
    is_sentinel_bar = bars.centers == axis.to_coordinates(np.array([-999.0]))
    assert_allclose(bars.weights[is_sentinel_bar] / bars.weights.sum(), [0.1])
