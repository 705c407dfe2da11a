"""Nonlinear axes of long-tailed features."""

import pickle
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from effect_widgets import Explainer, plot
from effect_widgets.data.features import axis_transforms
from tests.data.features.long_tailed_data import LONG_TAILED_FEATURES, X, compute_central_range, predict
from tests.support.widgets import find_control, find_mark


@pytest.mark.parametrize("feature", LONG_TAILED_FEATURES)
def test_default_axis_expands_central_range_and_includes_tail(make_widget, feature):
    widget = make_widget(predict, X, feature=feature)
    axis = widget.figure.axes[0]
    coordinates = find_mark(widget, "pdp").x
    grid = pd.Series(widget.results["pdp"].grid)
    assert_array_equal(grid, Explainer(predict, X).pdp(feature).grid)
    is_central = grid.between(*compute_central_range(feature))
    assert np.ptp(coordinates[is_central]) > 0.45 * (axis.scale.max - axis.scale.min)
    assert axis.scale.min <= coordinates[0] < coordinates[-1] <= axis.scale.max
    assert "squeezed" in axis.label or "log scale" in axis.label


def test_log_axis_linearizes_log_effect_and_aligns_ticks(make_widget):
    widget = make_widget(predict, X, feature="income", x_axis="linear")
    assert_array_equal(find_mark(widget, "pdp").x, widget.results["pdp"].grid)
    find_control(widget, "Options").value = True
    find_control(widget, "X axis").value = "log"
    line = find_mark(widget.wait(), "pdp")
    assert_allclose(np.diff(line.y) / np.diff(line.x), 1, rtol=1e-5)
    tick_labels = widget.figure.axes[0].tick_labels
    tick_coordinate = next(float(coordinate) for coordinate, label in tick_labels.items() if label == "10k")
    assert np.interp(tick_coordinate, line.x, line.y) == pytest.approx(predict(X.assign(income=1e4)).mean())


@pytest.mark.parametrize("x_axis", ["auto", "log", "linear"])
@pytest.mark.parametrize("feature", ["assets", "balance", "normal"])
def test_matplotlib_axis_keeps_feature_units(feature, x_axis):
    explainer = Explainer(predict, X)
    pdp = explainer.pdp(feature)
    ax = plot(explainer.ice(feature), pdp, x_axis=x_axis)
    ax.figure.canvas.draw()
    pdp_line = next(line for line in ax.lines if line.get_label() == "PDP")
    assert_allclose(pdp_line.get_xdata(), pdp.grid, atol=1e-9)
    assert len(ax.get_xticks()) >= 3
    for value, label in zip(ax.get_xticks(), ax.get_xticklabels(), strict=True):
        text = label.get_text().replace("−", "-").replace(",", "").replace("k", "e3")
        assert float(text) == pytest.approx(value, abs=1e-9)


def test_tail_statistics_are_computed_on_first_use_and_pickled_without_rows(monkeypatch):
    compute_statistics = Mock(wraps=axis_transforms.compute_tail_statistics)
    monkeypatch.setattr("effect_widgets.data.features.distribution.compute_tail_statistics", compute_statistics)
    encoding = Explainer(predict, X).pdp(next(iter(LONG_TAILED_FEATURES)), grid=3).scale
    assert compute_statistics.call_count == 0
    pickled_encoding = pickle.dumps(encoding)
    assert len(pickled_encoding) < 1_000
    assert pickle.loads(pickled_encoding) == encoding
    assert encoding.tail_statistics.central_range is not None
    assert compute_statistics.call_count == 1
