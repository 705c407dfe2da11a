"""``Explainer.compare_models`` follows its definitions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from effect_widgets import Explainer, progress
from tests.effects.rankings.comparison.reference import compute_reference
from tests.support.models import CountingModel
from tests.support.tables import make_normal_table

X = make_normal_table(80)


def predict_old(X):
    return X.a * X.b + np.sin(2 * X.b)


def predict_new(X):
    return X.a**3 * (1 + X.b) + np.sin(2 * X.b) + 7


def test_distance_of_linear_models_is_slope_difference_times_std():
    frame = Explainer(lambda X: X.a + X.b, X).compare_models(Explainer(lambda X: X.a - 2 * X.b + X.c + 5, X))
    assert list(frame.columns) == ["distance", "x", "difference"]
    assert list(frame.index) == ["b", "c", "a"]
    assert_allclose(frame["distance"], [3 * X.b.std(ddof=0), X.c.std(ddof=0), 0])
    x = X.b[(X.b - X.b.mean()).abs().idxmax()]
    assert frame["x"].tolist()[::2] == [x, None]
    assert frame["difference"]["b"] == pytest.approx(-3 * (x - X.b.mean()))


@pytest.mark.parametrize("other_X", [X, 2 * X[:50] + 1], ids=["same rows", "other period"])
def test_comparison_matches_brute_force_and_is_antisymmetric(other_X):
    first = Explainer(predict_old, X)
    other = Explainer(predict_new, other_X)
    frame = first.compare_models(other)
    for name in "ab":
        distance, x, difference = compute_reference(predict_old, X, predict_new, other_X, name)
        assert frame.loc[name].tolist()[:3] == pytest.approx([distance, x, difference])
    assert_allclose(other.compare_models(first)["difference"], -frame["difference"])


def test_weighted_segments_match_brute_force():
    weights = np.arange(80) % 5
    is_late = (X.c > 0.3).to_numpy()
    segments = Explainer(predict_new, X, sample_weight=weights).split(is_late)
    record = segments[False].compare_models(segments[True], "a").loc["a"]
    is_early = ~is_late & (weights > 0)
    is_late = is_late & (weights > 0)
    expected = compute_reference(
        predict_new, X[is_early], predict_new, X[is_late], "a", weights[is_early], weights[is_late]
    )
    assert record.tolist()[:3] == pytest.approx(expected)


def test_count_weights_equal_repeated_rows_and_relative_weights_have_no_scale():
    counts = np.arange(80) % 3 + 1
    first = Explainer(predict_old, X[:30] + 1)

    def compute_distances(other_X, **options):
        return first.compare_models(Explainer(predict_new, other_X, **options))[["distance", "shift"]]

    repeated = compute_distances(X.loc[X.index.repeat(counts)])
    assert_allclose(compute_distances(X, sample_weight=counts, weights_are_counts=True), repeated, atol=1e-12)
    assert_allclose(compute_distances(X, sample_weight=1000 * counts), compute_distances(X, sample_weight=counts))


def test_shift_locates_changed_units_under_one_model():
    def predict(X):
        return 3 * X.a + X.b

    frame = Explainer(predict, X).compare_models(Explainer(predict, X.assign(a=100 * X.a)))
    assert frame["distance"].tolist() == [0, 0, 0]
    assert frame["shift"].to_dict() == pytest.approx({"a": 3 * 99 * X.a.abs().mean(), "b": 0, "c": 0})
    assert "The values of 'a' differ" in repr(frame)
    assert "check its units" in frame._repr_html_()


def test_several_explainers_give_each_feature_its_largest_distance():
    first = Explainer(lambda X: X.a, X)
    others = {"steep": Explainer(lambda X: 4 * X.a + X.b, X), "tilted": Explainer(lambda X: X.a - 2 * X.b, X)}
    frame = first.compare_models(others, ["b", "a"])
    assert frame["other"].to_dict() == {"a": "steep", "b": "tilted"}
    assert frame["distance"].to_dict() == pytest.approx({"a": 3 * X.a.std(ddof=0), "b": 2 * X.b.std(ddof=0)})
    assert first.compare_models(list(others.values()))["other"]["b"] == 1


def test_compare_models_validates_arguments():
    explainer = Explainer(predict_old, X)
    with pytest.raises(TypeError, match=r"pass Explainer\(model, X\)"):
        explainer.compare_models(predict_new)
    with pytest.raises(ValueError, match="other is empty"):
        explainer.compare_models({})
    with pytest.raises(ValueError, match="Unknown feature 'z'"):
        explainer.compare_models(explainer, ["z"])
    with pytest.raises(ValueError, match=r"no feature in common.*feature_names="):
        explainer.compare_models(Explainer(lambda X: X[:, 0], X.to_numpy()))


def test_compare_models_reports_progress_and_can_be_cancelled():
    fractions = []
    with progress.use_monitor(progress.ProgressMonitor(lambda fraction, _: fractions.append(fraction))):
        Explainer(predict_old, X).compare_models(Explainer(predict_new, X))
    assert fractions[0] == 0
    assert 5 / 6 - 1e-9 < fractions[-1] <= 1

    def cancel_after_first_feature(fraction, _):
        if fraction > 0.34:
            raise KeyboardInterrupt

    model = CountingModel(predict_new)
    other = Explainer(model, X)
    with pytest.raises(KeyboardInterrupt), progress.use_monitor(progress.ProgressMonitor(cancel_after_first_feature)):
        Explainer(predict_old, X).compare_models(other)
    assert len(X) ** 2 <= sum(model.batch_sizes) < 2 * len(X) ** 2


def test_tuple_names_remain_one_index_level():
    table = X.set_axis(pd.MultiIndex.from_tuples([("x", 1), ("x", 2), ("z", 1)]), axis=1)
    first = Explainer(lambda X: X["x", 1], table)
    assert list(first.compare_models(Explainer(lambda X: 2 * X["x", 1], table), ("x", 1)).index) == [("x", 1)]
