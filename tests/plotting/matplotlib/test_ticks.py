"""Tick coordinates and labels on numeric and categorical axes."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from effect_widgets import Explainer, plot
from tests.plotting.matplotlib.helpers import JOBS, WARNINGS_AS_ERRORS, X, find_line, get_visible_ticks

pytestmark = WARNINGS_AS_ERRORS


@pytest.mark.parametrize(("feature", "x_limits"), [("large", (40, 42)), ("assets", (20_000, 22_000))])
def test_ticks_update_after_limits_change(explainer, feature, x_limits):
    ax = plot(explainer.pdp(feature), data=True)
    ax.set(xlim=x_limits, ylim=(400.1, 400.9))
    for axis in (ax.xaxis, ax.yaxis):
        ticks = get_visible_ticks(axis)
        assert len(ticks) >= 3
        assert_allclose([float(label.replace(",", "")) for label in ticks], list(ticks.values()))


def test_ordered_categories_follow_explicit_grid_order():
    table = pd.DataFrame({"size": pd.Categorical(list("SML") * 5, list("SML"), ordered=True)})
    explainer = Explainer(lambda X: X["size"].cat.codes * 1.5, table)
    ax = plot(explainer.ale("size"), explainer.pdp("size", grid=list("LSM")))
    assert list(get_visible_ticks(ax.xaxis)) == list("LSM")
    for label in ("PDP", "ALE + mean prediction"):
        assert_allclose(find_line(ax, label).get_xydata(), [[0, 3], [1, 0], [2, 1.5]], atol=1e-12)


def test_different_category_sets_align_by_name():
    def predict(X):
        return 1.5 * X.job.str.len()

    first_explainer = Explainer(predict, X[X.job.isin(JOBS[:4])])
    second_table = X[X.job.isin(JOBS[2:])]
    second_explainer = Explainer(predict, second_table)
    row_curve = second_explainer.ceteris_paribus("job", 0)
    ax = plot({"first": first_explainer.pdp("job"), "second": second_explainer.pdp("job")}, row_curve, data=True)
    categories = {coordinate: " ".join(label.split()) for label, coordinate in get_visible_ticks(ax.xaxis).items()}
    for label, jobs in (("first", JOBS[:4]), ("second", JOBS[2:])):
        actual = {categories[round(x)]: y for x, y in find_line(ax, label).get_xydata()}
        assert actual == {job: 1.5 * len(job) for job in jobs}

    row_marker = next(line for line in ax.lines if len(line.get_xdata()) == 1)
    marker_x, marker_y = row_marker.get_xydata()[0]
    assert categories[marker_x] == second_table.job.iloc[0]
    assert marker_y == 1.5 * len(second_table.job.iloc[0])
