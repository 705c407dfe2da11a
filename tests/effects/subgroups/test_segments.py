"""Segments from ``Explainer.split``, and the comparison of explainers that have different rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib import colors, pyplot
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from effect_widgets import Explainer, ExplainerWidget, plot
from tests.support.exported_code import extract_plotted_data, run_exported_code
from tests.support.models import CountingModel
from tests.support.tables import make_normal_table
from tests.support.widgets import collect_html, find_control, find_mark

RNG = np.random.default_rng(0)
X = make_normal_table(600, correlation=0.6).assign(
    kind=pd.Series(RNG.choice(["p", "q", "r"], 600, p=[0.6, 0.3, 0.1])).mask(RNG.random(600) < 0.05),
    step=RNG.integers(4, size=600),
)
X.index = [f"id{row_index}" for row_index in range(600)]
WEIGHTS = RNG.uniform(0.5, 2, 600)


def predict(X):
    return X.a * X.b + X.step * (X.c > 0) * (1 + (X.kind == "q")) + X.a * (X.kind == "p")


Y = predict(X) + RNG.normal(size=600)


@pytest.mark.parametrize(("key", "mask"), [("q", X.kind == "q"), ("missing", X.kind.isna())])
def test_segment_matches_explainer_of_same_rows(key, mask):
    segment = Explainer(predict, X, Y, sample_weight=WEIGHTS).split("kind")[key]
    reference = Explainer(predict, X[mask], Y[mask], sample_weight=WEIGHTS[mask])
    assert segment.n_rows == mask.sum()
    assert_array_equal(segment.ice("a").rows, np.flatnonzero(mask))
    assert_array_equal(segment.pdp("a").grid, np.linspace(X.a.min(), X.a.max(), 50))
    assert_allclose(segment.predictions(), predict(X[mask]))

    grid = [-1, 0, 2]
    for method in ("ice", "pdp", "slopes"):
        actual = getattr(segment, method)("a", grid=grid)
        expected = getattr(reference, method)("a", grid=grid)
        assert_allclose(actual.values, expected.values, atol=1e-12)
    for method in ("ale", "m_plot", "observed", "residuals", "local_effects"):
        actual = getattr(segment, method)("a", bins=5)
        expected = getattr(reference, method)("a", bins=5)
        assert_frame_equal(actual.to_frame(), expected.to_frame())
    assert_allclose(segment.ale(("a", "b"), bins=3).values, reference.ale(("a", "b"), bins=3).values)

    assert_allclose(segment.importance().loc["step"], reference.importance().loc["step"])
    assert_allclose(segment.disagreement("step").loc["c"], reference.disagreement("step").loc["c"])
    rules = [region.rule for region in segment.regions("step")]
    assert rules == [region.rule for region in reference.regions("step")]
    assert rules != []
    assert sum(group.curve.n_rows for group in segment.groups("a", "step")) == segment.n_rows
    assert segment.plausible("a").values.shape == (segment.n_rows, 50)
    assert_frame_equal(segment.contrast(X.b > 0), reference.contrast(X.b[mask] > 0))
    assert set(segment.interactions().iloc[0, :2]) <= {"a", "b", "c", "step"}
    assert set(segment.sample(9).ice("a").rows) < set(np.flatnonzero(mask))
    assert segment.sample(9).n_rows == 9


def test_split_keys_are_values_rules_or_labels():
    explainer = Explainer(predict, X)
    assert list(explainer.split("kind")) == ["p", "q", "r", "missing"]
    assert list(explainer.split("step")) == [0, 1, 2, 3]
    for rule, segment in explainer.split("a").items():
        expected_mask = X.eval(rule.replace("≤", "<=").replace("−", "-"))
        assert_array_equal(segment.ice("b").rows, np.flatnonzero(expected_mask))
        assert segment.n_rows == 150
    assert list(explainer.split(pd.cut(X.a, [-9, 0, 9], labels=["low", "high"]))) == ["low", "high"]
    assert list(Explainer(predict, X, sample_weight=X.step).split("step")) == [1, 2, 3]


def test_nested_split_intersects_rows():
    segment = Explainer(predict, X).split(X.c > 0)[True].split("step")[2]
    assert segment.n_rows == ((X.c > 0) & (X.step == 2)).sum()


@pytest.mark.parametrize(
    ("by", "message"),
    [
        ("knid", "Did you mean 'kind'"),
        (X.a, "600 different values.*qcut"),
        (["kind", "step"], "one value for each of X's 600 rows"),
        (X.step[::-1], "another order"),
        (X[["kind", "step"]], "Split by one, then the other"),
    ],
)
def test_split_rejects_invalid_argument(by, message):
    with pytest.raises(ValueError, match=message):
        Explainer(predict, X).split(by)


@pytest.mark.parametrize("is_parent_first", [True, False])
def test_segments_and_parent_use_same_prediction_cache(is_parent_first):
    model = CountingModel(predict)
    parent = Explainer(model, X)
    segments = list(parent.split("step").values())
    model.batch_sizes.clear()
    explainers = [parent, *segments, *segments] if is_parent_first else [*segments, *segments, parent]
    expected = predict(X.assign(a=X.a.min()))
    for explainer in explainers:
        assert_allclose(explainer.ice("a").values[:, 0], expected.iloc[explainer.ice("a").rows])
    assert sum(size for size in model.batch_sizes if size > 1000) == 600 * 50


def test_model_change_invalidates_cached_segment_predictions():
    state = {"shift": 0}
    explainer = Explainer(lambda X: X.a + state["shift"], X)
    explainer.split("step")[0].pdp("a")
    state["shift"] = 5
    assert_allclose(explainer.pdp("a").values, explainer.grid("a") + 5)


def test_segment_pickle_round_trip_preserves_pdp():
    segment = Explainer(predict, X).split("kind")["r"]
    assert_array_equal(pickle.loads(pickle.dumps(segment)).pdp("a").values, segment.pdp("a").values)


@pytest.mark.parametrize("method", ["ice", "pdp", "ale", "observed", "residuals"])
def test_plot_distinguishes_segments_by_name_and_color(method):
    segments = Explainer(predict, X, Y).split(X.c > 0)
    legend = plot({name: getattr(segment, method)("a") for name, segment in segments.items()}).get_legend()
    assert sorted(text.get_text() for text in legend.get_texts()) == ["False", "True"]
    assert len({colors.to_hex(handle.get_color()) for handle in legend.legend_handles}) == 2


def test_widget_draws_all_segments_and_single_profile(make_widget):
    segments = Explainer(predict, X, Y).split("kind")
    widget = make_widget(segments, methods=["cp", "ice", "pdp", "ale"], observed=True, model="r", row=1)
    for index, (name, segment) in enumerate(segments.items()):
        assert_array_equal(find_mark(widget, f"pdp-{index}").y, segment.pdp("a").values)
        assert widget.results_by_model[name]["observed"].n_rows == segment.n_rows
        assert f"{name}: {segment.n_rows} rows" in collect_html(widget)
    assert collect_html(widget).count("CP, row id1:") == 1
    assert_array_equal(widget.results["ice"].rows, np.flatnonzero(X.kind == "r"))

    find_control(widget, "Segment").value = "q"
    widget.feature = "kind"
    widget.anchor = "q"  # The other segments have no bin at this anchor.
    assert widget.wait().error is None
    for view in ("overview", "pairs"):
        widget.view = view
        assert f"{segments['q'].n_rows} rows" in collect_html(widget.wait())


def test_widget_compares_train_and_test_tables(make_widget):
    explainers = {
        "train": Explainer(predict, X[:450], Y[:450], sample_weight=WEIGHTS[:450]),
        "test": Explainer(predict, X[450:]),
    }
    widget = make_widget(explainers, methods=["cp", "pdp", "m_plot"], observed=True, row=451)
    grid = np.linspace(X.a.min(), X.a.max(), 50)
    for name, explainer in explainers.items():
        results = widget.results_by_model[name]
        assert_allclose(results["pdp"].upper, explainer.pdp("a", grid=grid).upper)
        assert_allclose(results["m_plot"].values, explainer.m_plot("a", bins=explainer.n_rows // 20).values)
    assert_allclose(widget.results["observed"].values, explainers["train"].observed("a", bins=22).values)
    assert "id451" in collect_html(widget)


def test_widget_rejects_tables_with_different_categories():
    tables = [table.astype({"kind": "category"}) for table in (X, X[X.kind == "p"])]
    with pytest.raises(ValueError, match=r"different categories of 'kind'.*same dtypes"):
        ExplainerWidget({name: Explainer(predict, table) for name, table in enumerate(tables)})


@pytest.mark.parametrize("source", ["feature", "labels", "tables", "single_segment"])
def test_exported_code_reproduces_segment_plot(make_widget, source):
    explainer = Explainer(predict, X, Y)
    masks = {True: np.arange(600) < 400, False: np.arange(600) >= 400}
    segments_by_source = {
        "feature": explainer.split("step"),
        "labels": explainer.split(masks[True]),
        "tables": {name: Explainer(predict, X[mask], Y[mask]) for name, mask in masks.items()},
        "single_segment": explainer.split("kind")["q"],
    }
    widget = make_widget(segments_by_source[source], methods=["cp", "ice", "pdp", "ale"], observed=True)
    namespace = run_exported_code(widget.code(), model=predict, X=X, y=Y, members=masks)
    namespace["widget"].close()
    assert extract_plotted_data(pyplot.gcf()) == extract_plotted_data(widget.plot().figure)


def test_unrealistic_fraction_is_computed_per_segment():
    table = make_normal_table(4000, correlation=0.9)
    segments = Explainer(lambda X: X.a, table).split(table.b.abs() < 0.5)
    half_width = 1.96 * 0.19**0.5  # The 95% interval of a conditional on b, whose variance is 1 - 0.9**2.
    for is_central, segment in segments.items():
        conditional_means = 0.9 * table.b[(table.b.abs() < 0.5) == is_central].to_numpy()
        expected = (np.abs(table.a.to_numpy()[:500, None] - conditional_means) > half_width).mean()
        assert segment.verdict("a").unrealistic == pytest.approx(expected, abs=0.05)
