"""A table with every kind of axis, its model, and functions that inspect matplotlib figures."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

# matplotlib 3.9 calls functions that recent versions of pyparsing deprecate.
WARNINGS_AS_ERRORS = pytest.mark.filterwarnings("error", "ignore::pyparsing.PyparsingDeprecationWarning")
JOBS = ["administrative staff", "blue collar", "entrepreneur", "management", "self employed", "technician"]

_rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "small": _rng.random(400),
        "large": _rng.uniform(1, 100, 400),
        "job": _rng.choice(JOBS, 400),
        "assets": pd.Series(_rng.lognormal(10, 1.2, 400)).mask(_rng.random(400) < 0.1),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(_rng.integers(0, 700, 400), "D"),
        "price": _rng.integers(100_000, 900_000, 400),
        "unused": _rng.random(400),
    }
)


def predict_cost(X):
    base_cost = 1 + X.small + X.large**2 / 10 + 3 * X.job.str.len() + 5 * np.log(X.assets.fillna(9))
    return base_cost + X.day.dt.month + X.price / 1e5


Y = predict_cost(X).rename("cost") + _rng.normal(size=400)


def find_line(ax, label):
    return next(line for line in ax.lines if line.get_label() == label)


def get_legend_labels(legend):
    return [text.get_text() for text in legend.get_texts()]


def get_visible_ticks(axis):
    """Draw the figure, and return a dict from label to coordinate of the labeled ticks within ``axis``'s limits."""
    axis.figure.canvas.draw()
    lower_limit, upper_limit = axis.get_view_interval()
    return {
        label.get_text(): coordinate
        for coordinate, label in zip(axis.get_majorticklocs(), axis.get_majorticklabels(), strict=True)
        if lower_limit <= coordinate <= upper_limit and label.get_text()
    }


def assert_legible(figure):
    """Assert that every Axes is wide enough, that no x tick labels overlap, and that no line is clipped."""
    figure.canvas.draw()
    for ax in figure.axes:
        assert ax.bbox.width > 1.3 * figure.dpi
        labels = [label for label in ax.get_xticklabels() if label.get_text() in get_visible_ticks(ax.xaxis)]
        assert len(labels) > 1
        for left, right in pairwise(labels):
            if left.get_rotation():
                spacing_pixels = np.diff(ax.transData.transform([left.get_position(), right.get_position()])[:, 0])[0]
                assert spacing_pixels * np.sin(np.radians(left.get_rotation())) >= left.get_size() * figure.dpi / 72
            else:
                assert left.get_window_extent().x1 < right.get_window_extent().x0
        y_min, y_max = ax.get_ylim()
        for line in ax.lines:
            if line.get_transform() is ax.transData:
                assert y_min <= np.nanmin(line.get_ydata()) <= np.nanmax(line.get_ydata()) <= y_max
