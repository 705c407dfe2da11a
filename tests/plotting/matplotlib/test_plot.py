"""The public ``plot`` function, and ``ExplainerWidget.plot``."""

import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal

from effect_widgets import Explainer, plot
from tests.plotting.matplotlib.helpers import find_line, get_legend_labels
from tests.support.widgets import find_mark

pytestmark = pytest.mark.filterwarnings("error")


def test_plot_overlays_results_on_existing_axes(forest, concrete):
    X, y = concrete
    explainer = Explainer(forest, X[:100], y[:100])
    ax = pyplot.subplot()
    ice = explainer.ice("age")
    pdp = explainer.pdp("age")
    ale = explainer.ale("age")
    assert plot(ice, pdp, ale, ax=ax) is ax
    assert ax.get_xlabel() == "age"
    assert ax.get_ylabel() == "compressive_strength"
    assert get_legend_labels(ax.get_legend()) == ["ALE + mean prediction", "PDP", "ICE"]
    assert_array_equal(find_line(ax, "PDP").get_data(), [pdp.grid, pdp.values])
    assert_allclose(find_line(ax, "ALE + mean prediction").get_ydata(), ale.values + forest.predict(X[:100]).mean())
    assert sorted(tuple(path[:, 1]) for path in ax.collections[0].get_segments()) == sorted(map(tuple, ice.values))


def test_plot_accepts_all_result_types(penguins):
    explainer = Explainer(*penguins)
    methods = ("ice", "pdp", "m_plot", "ale", "observed", "plausible")
    for feature in ("sex", "body_mass_g"):
        results = [getattr(explainer, method)(feature) for method in methods] + [explainer.ceteris_paribus(feature, 3)]
        for arguments in [*([result] for result in results), results, explainer.groups(feature, "island")]:
            ax = plot(*arguments)
            assert ax.get_xlabel() == feature
            assert ax.lines or ax.collections
            pyplot.close(ax.figure)
        for surface in (explainer.pdp((feature, "island"), grid=5), explainer.ale((feature, "bill_depth_mm"), bins=5)):
            assert len(plot(surface).images) == 1
    assert "change per" in plot(explainer.slopes("year"), explainer.local_effects("year")).get_ylabel()
    ranking = explainer.importance()
    assert [label.get_text() for label in plot(ranking).get_yticklabels()] == list(ranking.index)
    ax = plot([explainer.for_output(output).pdp("year") for output in ("Adelie", "Gentoo")])
    assert get_legend_labels(ax.get_legend()) == ["PDP, Adelie", "PDP, Gentoo"]
    with pytest.raises(ValueError, match="One plot shows one feature"):
        plot(explainer.pdp("sex"), explainer.pdp("year"))


def test_widget_plot_matches_bqplot_marks(make_widget, forest, concrete):
    widget = make_widget(forest, *concrete, methods=["cp", "ice", "pdp", "ale"], anchor=200)
    ax = widget.plot()
    for method in ("pdp", "ale"):
        mark = find_mark(widget, method)
        assert_array_equal(find_line(ax, method.upper()).get_data(), [mark.x, mark.y])
    ice = widget.results["ice"].values
    y_min, y_max = ax.get_ylim()
    assert ice.min() - 0.4 * np.ptp(ice) < y_min < ice.min() < ice.max() < y_max < ice.max() + 0.2 * np.ptp(ice)
    assert len(ax.images) == 1
