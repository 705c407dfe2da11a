"""``plot`` of the table from ``estimate_effects``."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from effect_widgets import Explainer, plot
from tests.effects.estimates.survey_data import DATA, X

EXPLAINER = Explainer(smf.logit("event ~ x * treated + region", DATA).fit(disp=0), X)


def test_plot_draws_each_estimate_with_its_interval():
    effects = EXPLAINER.estimate_effects("x", change=1, by="treated", ratio=True, confidence_level=0.9)
    ax = plot(effects)
    null_line, group_bars, group_points, ratio_bars, ratio_points = ax.lines
    bar_ends = np.r_[group_bars.get_xdata(), ratio_bars.get_xdata()]
    assert_allclose(null_line.get_xdata(), 1)
    assert_allclose(np.r_[group_points.get_xdata(), ratio_points.get_xdata()], effects["estimate"])
    assert_allclose(bar_ends[~np.isnan(bar_ends)], effects[["lower", "upper"]].to_numpy().ravel())
    assert [label.get_text() for label in ax.get_yticklabels()] == [
        "x: +1 | treated = 0",
        "x: +1 | treated = 1",
        "x: +1 | treated = 1 over 0",
    ]
    assert "90% intervals: delta method" in ax.texts[0].get_text()


def test_plot_states_why_there_are_no_bars():
    table = pd.DataFrame({"$a$": ["$1", "$2_x^"] * 3})
    ax = plot(Explainer(lambda X: 1.0 * (X["$a$"] == "$1"), table).estimate_effects())
    ax.figure.canvas.draw()
    assert "no interval" in " ".join(ax.texts[0].get_text().split())


def test_plot_refuses_too_many_estimates():
    with pytest.raises(ValueError, match="from 1 to 60 estimates; got 61"):
        plot(EXPLAINER.estimate_effects("x").iloc[[0] * 61])
