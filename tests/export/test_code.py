"""The script from ``ExplainerWidget.code`` reproduces the widget's settings, results and plot."""

import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_array_equal

from effect_widgets import Explainer
from effect_widgets.methods import SELECTABLE_METHODS
from tests.app.mixed_table import X, Y, predict_bounded, predict_unbounded
from tests.support.exported_code import extract_plotted_data, run_exported_code
from tests.support.tables import make_normal_table

SEEDS = [*range(20, 34), *(pytest.param(seed, marks=pytest.mark.extended) for seed in range(34, 70))]


def generate_widget_arguments(seed):
    """Return a random ``model`` argument, and random traits for it."""
    rng = np.random.default_rng(seed)

    def choose_value(*choices):
        return choices[rng.integers(len(choices))]

    def sample_optional(value, probability=0.3):
        return value if rng.random() < probability else None

    feature = choose_value("a", "a", "c", "kind", "flag", "day", "z0")
    values = X[feature].dropna().drop_duplicates().sort_values().tolist()
    traits = {
        "view": choose_value("effect", "effect", "effect", "effect", "overview", "pairs"),
        "feature": feature,
        "output": choose_value("u", "v"),
        "row": int(rng.integers(240)),
        "grid_size": choose_value(4, 12, 50),
        "spacing": choose_value("even", "quantile"),
        "grid": sample_optional(values[:: max(len(values) // 3, 1)], 0.15),
        "anchor": sample_optional(choose_value(values[0], values[-1]), 0.4),
        "methods": [method for method in SELECTABLE_METHODS if rng.random() < 0.55],
        "max_lines": choose_value(300, 30),
        "color_by": sample_optional(choose_value("kind", "b")),
        "selection": sample_optional(choose_value([3, 5, 8], X.b > 0), 0.25),
        "edits": sample_optional(choose_value({"b": 3.0}, {"kind": None, "c": np.nan}, {"day": X.day[0]})),
        "pinned": sample_optional([1, 200]),
        "rank_by": choose_value("pdp", "ale", "heterogeneity"),
        "page": choose_value(0, 0, 1),
        "pair": sample_optional(("kind", "a"), 0.5),
        "pair_method": choose_value("pdp", "ale"),
    }
    for name in ("bands", "observed", "slopes", "zoom", "regions", "why", "row_profiles"):
        traits[name] = sample_optional(True)

    threshold_draw, rank_draw, pinned_edits_draw = np.random.default_rng([seed, 1]).random(3)
    if threshold_draw < 0.3:
        traits["threshold"] = 1.0
    if rank_draw < 0.3:
        traits["rank_by"] = "row"
    if traits["pinned"] and pinned_edits_draw < 0.6:
        traits["pinned_edits"] = {200: {"a": 9.0}}

    traits["plausibility"] = sample_optional(False, 0.6)
    models = sample_optional({"one": predict_unbounded, "two": predict_bounded})
    if models:
        traits["model"] = choose_value("one", "two")
    return models or predict_unbounded, {name: value for name, value in traits.items() if value is not None}


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_code_reproduces_random_view(make_widget, seed):
    model, traits = generate_widget_arguments(seed)
    widget = make_widget(model, X, Y, **traits)
    assert widget.error is None
    namespace = run_exported_code(widget.code(), model=model, models=model, X=X, y=Y, selection=widget.selection)
    rebuilt_widget = namespace["widget"]
    assert rebuilt_widget.wait()._state.freeze_if_consistent() == widget._state.freeze_if_consistent()
    rebuilt_widget.close()

    has_no_curves = {getattr(result, "method", None) for result in namespace["results"]} <= {"plausible"}
    if has_no_curves:
        assert extract_plotted_data(widget.plot().figure) == [("", [])]
    else:
        actual = extract_plotted_data(pyplot.gcf())
        assert actual == extract_plotted_data(widget.plot().figure)
        _, first_axes_arrays = actual[0]
        assert first_axes_arrays


def test_code_for_large_selection_is_short_and_exact(make_widget):
    def predict(X):
        return X.a * X.b

    table = make_normal_table(5000, correlation=0.9)
    weights = np.arange(5000) % 3
    sampled_rows = Explainer(predict, table).sample(2000).ice("a").rows
    unsampled_row = int(np.setdiff1d(np.arange(5000), sampled_rows)[0])
    widget = make_widget(
        predict, table, sample_weight=weights, random_state=4, selection=table.c > 0, row=unsampled_row, pinned=[7, 8]
    )
    assert len(widget.code()) < 1500
    namespace = run_exported_code(
        widget.code(), model=predict, X=table, sample_weight=weights, selection=widget.selection
    )
    namespace["widget"].close()
    assert extract_plotted_data(pyplot.gcf()) == extract_plotted_data(widget.plot().figure)


@pytest.mark.filterwarnings("error")
def test_code_forwards_explainer_options(make_widget, penguins):
    model, X, y = penguins
    widget = make_widget(model, X, y, feature="year", response="link", categorical=["year"], output="Gentoo")
    namespace = {"model": model, "X": X, "y": y}
    exec(widget.code(), namespace)
    headless_results = {result.method: result for result in namespace["results"]}
    for method, expected in widget.results.items():
        assert_array_equal(namespace["widget"].wait().results[method].values, expected.values)
        assert_array_equal(headless_results[method].values, expected.values)
    namespace["widget"].close()


@pytest.mark.slow
@pytest.mark.parametrize(("rank_by", "first_feature"), [("difference", "b"), ("findings", "c")])
def test_code_reproduces_overview_of_several_models(make_widget, rank_by, first_feature):
    table = make_normal_table(300)
    table.loc[::10, "c"] = -999
    models = {
        "old": lambda X: 9 * X.a + X.b + (X.c < -99),
        "new": lambda X: 9 * X.a + 3 * X.b + (X.c < -99),
    }
    widget = make_widget(models, table, view="overview", rank_by=rank_by, model="new")
    run_exported_code(widget.code(), models=models, X=table)["widget"].close()
    actual_figure = pyplot.gcf()
    expected_figure = widget.plot().figure
    assert extract_plotted_data(actual_figure) == extract_plotted_data(expected_figure)
    assert actual_figure.axes[0].get_title("left").removeprefix("! ").split()[0] == first_feature
    subtitles = [
        [text.get_text() for ax in figure.axes for text in ax.texts] for figure in (actual_figure, expected_figure)
    ]
    assert subtitles[0] == subtitles[1] != []
    assert subtitles[0][-1] in widget._repr_mimebundle_()["image/svg+xml"]
