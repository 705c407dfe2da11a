"""Axis scales and limits."""

import io

import pytest
from matplotlib import dates, pyplot
from numpy.testing import assert_allclose

from effect_widgets import Explainer, plot
from tests.plotting.matplotlib.helpers import WARNINGS_AS_ERRORS, X, find_line

pytestmark = WARNINGS_AS_ERRORS


@pytest.mark.parametrize("set_scale_before_plot", [True, False])
def test_log_scales_preserve_curve_and_missing_label(explainer, set_scale_before_plot):
    ax = pyplot.subplot()
    pdp = explainer.pdp("assets")
    if set_scale_before_plot:
        ax.set(xscale="log", yscale="log")
    plot(explainer.ice("assets"), pdp, ax=ax, data=True)
    if not set_scale_before_plot:
        ax.set(xscale="log", yscale="log")
    assert ax.get_xscale() == "log"
    assert ax.get_yscale() == "log"
    assert_allclose(find_line(ax, "PDP").get_xydata().T, [pdp.grid, pdp.values])
    assert X.assets.min() / 10 < ax.get_xlim()[0] <= X.assets.min()
    assert 0 < ax.get_ylim()[0] <= pdp.values.min()

    svg_buffer = io.StringIO()
    with pyplot.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg_buffer, format="svg")
    assert svg_buffer.getvalue().count(">missing<") == 1
    assert "squeezed" not in svg_buffer.getvalue()


def test_date_axis_uses_matplotlib_date_numbers(explainer):
    pdp = explainer.pdp("day")
    assert_allclose(find_line(plot(pdp), "PDP").get_xdata(), dates.date2num(pdp.grid))


def test_y_limits_include_wide_bands():
    explainer = Explainer(lambda X: X.large * (X.small - 0.5) * (X.job > "c"), X)
    pdp = explainer.pdp("job")
    y_min, y_max = plot(pdp, bands=True).get_ylim()
    assert y_min <= pdp.lower.min() < pdp.upper.max() <= y_max
