"""Plots cooperate with matplotlib's subplots, legends and styles."""

import numpy as np
import pytest
from matplotlib import colors, pyplot
from numpy.testing import assert_allclose

from effect_widgets import Explainer, plot
from tests.plotting.matplotlib.helpers import (
    JOBS,
    WARNINGS_AS_ERRORS,
    X,
    assert_legible,
    find_line,
    get_legend_labels,
    get_visible_ticks,
)

pytestmark = WARNINGS_AS_ERRORS


@pytest.mark.slow
def test_small_subplots_with_shared_y_are_legible(explainer):
    figure, axes = pyplot.subplots(2, 3, figsize=(7.2, 6), sharey=True, layout="constrained")
    for ax, feature in zip(axes.flat, ["large", "job", "assets", "day", "price", "small"], strict=True):
        plot(explainer.pdp(feature), explainer.ale(feature), ax=ax, bands=True)
    assert_legible(figure)


def test_second_plot_call_extends_existing_axes(explainer):
    """The new curve gets another color and the existing category coordinates, and user labels are preserved."""
    subset_explainer = Explainer(lambda X: 1000 + X.job.str.len(), X[X.job >= "e"])
    ax = plot(explainer.pdp("job", grid=JOBS[::-1]), ax=pyplot.subplot())
    ax.axhline(0, label="mine")
    ax.set_ylabel("custom label")
    plot(subset_explainer.pdp("job"), ax=ax)
    coordinates = {" ".join(label.split()): coordinate for label, coordinate in get_visible_ticks(ax.xaxis).items()}
    assert list(coordinates) == JOBS[::-1]
    expected_points = sorted((coordinates[job], 1000 + len(job)) for job in JOBS[2:])
    assert sorted(map(tuple, find_line(ax, "PDP 2").get_xydata())) == expected_points
    assert find_line(ax, "PDP").get_color() != find_line(ax, "PDP 2").get_color()
    assert sorted(get_legend_labels(ax.get_legend())) == ["PDP", "PDP 2", "mine"]
    assert sorted(get_legend_labels(ax.legend())) == ["PDP", "PDP 2", "mine"]
    assert ax.get_ylabel() == "custom label"
    assert ax.get_ylim()[1] > 1013


def test_style_sets_colors_widths_and_sizes(explainer):
    style = {
        "lines.linewidth": 4,
        "font.size": 20,
        "axes.prop_cycle": pyplot.cycler(color=["red", "lime"]),
        "figure.figsize": (9, 7),
    }
    with pyplot.style.context(["dark_background", style]):
        ax = plot(explainer.observed("small"), explainer.pdp("small"))
    assert colors.same_color(find_line(ax, "PDP").get_color(), "red")
    assert colors.same_color(find_line(ax, "Observed").get_color(), "white")
    assert find_line(ax, "PDP").get_linewidth() >= 4
    assert ax.get_legend().get_texts()[0].get_size() == 20
    assert tuple(ax.figure.get_size_inches()) == (9, 7)


def test_named_segment_curve_sets_legend_and_histogram(explainer):
    segment = explainer.split(X.job >= "m")[True]
    ax = plot({"white collar": segment.pdp("job")}, data=True)
    assert get_legend_labels(ax.get_legend()) == ["white collar", "data"]
    histogram = next(collection for collection in ax.collections if collection.get_label() == "data")
    bar_tops = np.array([bar.vertices[:, 1].max() for bar in histogram.get_paths()])
    counts = X.job[X.job >= "m"].value_counts()
    assert_allclose(bar_tops[bar_tops > 0] / bar_tops.max(), counts.sort_index() / counts.max())
    assert plot(segment.pdp("job"), legend=False).get_legend() is None
