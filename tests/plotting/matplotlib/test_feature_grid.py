"""The public ``plot_features`` function."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

from effect_widgets import Explainer, plot, plot_features
from tests.plotting.matplotlib.helpers import (
    X,
    assert_legible,
    find_line,
    get_legend_labels,
    predict_cost,
)


@pytest.mark.slow
def test_plot_features_draws_top_six_with_shared_legend(explainer):
    figure = plot_features(explainer)
    assert [ax.get_xlabel() for ax in figure.axes] == list(explainer.importance().index[:6])
    assert [ax.get_legend() for ax in figure.axes] == [None] * 6
    assert len(figure.legends) == 1
    assert get_legend_labels(figure.legends[0]) == ["PDP", "ALE + mean prediction", "data"]
    assert_allclose(find_line(figure.axes[0], "PDP").get_ydata(), explainer.pdp("large").values)
    assert "6 most important of 7" in figure.get_supxlabel()
    assert_legible(figure)
    assert figure.get_tightbbox().width <= figure.get_figwidth() == 7.2


def test_plot_features_compares_models_with_refit_caption():
    table = X[["small", "large"]]
    y = predict_cost(X)
    models = {"all": LinearRegression().fit(table, y), "half": LinearRegression().fit(table[:200], y[:200])}
    training_explainer = Explainer(models["half"], table[:200], y[:200])
    explainers = {
        "all": Explainer(models["all"], table, y).bootstrap(5),
        "half": Explainer(models["half"], table, y).bootstrap(5, train=training_explainer),
    }
    figure = plot_features(explainers, "small", "pdp")
    assert len(figure.axes) == 1
    assert get_legend_labels(figure.legends[0]) == ["all", "half", "data"]
    assert "refitting the model, from 5 halves" in figure.get_supxlabel()
    with pytest.raises(TypeError, match=r"plot_features\(Explainer"):
        plot_features(models)


def test_plot_features_aligns_categorical_and_numeric_encodings():
    table = pd.DataFrame({"band": [10, 20, 50] * 4})
    explainers = {
        name: Explainer(lambda X: X.band / 4, table, table.band / 3, categorical=categorical)
        for name, categorical in (("categorical", ["band"]), ("numeric", None))
    }
    (ax,) = plot_features(explainers, methods=["pdp", "observed"]).axes
    for label in explainers:
        assert_allclose(find_line(ax, label).get_xydata(), [[10, 2.5], [20, 5], [50, 12.5]])
    assert "Observed" in get_legend_labels(ax.figure.legends[0])

    string_explainer = Explainer(lambda X: X.band.str.len() / 2, table.astype(str) + "k")
    with pytest.raises(ValueError, match="different kinds of 'band'"):
        plot(explainers["numeric"].pdp("band"), string_explainer.pdp("band"))


WIDE_X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 9)), columns=list("abcdefghi"))
SLOPES = pd.Series(np.arange(9.0, 0, -1), WIDE_X.columns)


@pytest.mark.slow
def test_plot_features_selects_features_that_differ_in_any_model():
    explainers = {
        "old": Explainer(lambda X: X @ SLOPES, WIDE_X),
        "new": Explainer(lambda X: X @ SLOPES + 0.5 * X.i, WIDE_X),
        "newer": Explainer(lambda X: X @ SLOPES - X.h, WIDE_X),
    }
    figure = plot_features(explainers, methods="pdp")
    top_names = list(explainers["old"].importance().index[:4])
    assert [ax.get_xlabel() for ax in figure.axes] == ["h", "i", *top_names]
    assert float(figure.axes[0].get_title("left").split()[1]) == pytest.approx(WIDE_X.h.std(ddof=0), abs=0.01)
    assert "the 2 of 9 features with a difference, and the 4 most important" in figure.get_supxlabel()


@pytest.mark.slow
def test_plot_features_keeps_colors_where_one_model_lacks_feature():
    explainers = {
        "old": Explainer(lambda X: X.a, WIDE_X[["a"]]),
        "new": Explainer(lambda X: X.a + X.b, WIDE_X[["a", "b"]]),
    }
    axes = plot_features(explainers, methods="pdp").axes
    assert [ax.get_xlabel() for ax in axes] == ["b", "a"]
    assert find_line(axes[0], "new").get_color() == find_line(axes[1], "new").get_color()
