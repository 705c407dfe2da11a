"""The choice of a wide table's most important features."""

import numpy as np
import pandas as pd
import pytest

from effect_widgets import Explainer, ranking
from effect_widgets.ranking import select_top_features


def test_screening_keeps_rare_flag_with_large_effect():
    X = pd.DataFrame(np.random.default_rng(0).integers(2, size=(600, 40))).add_prefix("x").assign(flag=0)
    screened_rows = Explainer(lambda X: X.x0, X).sample(200).ice("x0").rows
    X.loc[X.index.difference(screened_rows)[:3], "flag"] = 1
    explainer = Explainer(lambda X: X.to_numpy().sum(axis=1) + 100 * X.flag, X)
    assert select_top_features([explainer], 1) == ["flag"]


SMALL_X = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), columns=list("abc"))


def test_shifted_feature_precedes_distances_only_between_separate_tables():
    def predict(X):
        return X.a + 0.01 * X.a * X.b

    served_X = SMALL_X.assign(a=100 * SMALL_X.a)
    explainers = {"train": Explainer(predict, SMALL_X), "served": Explainer(predict, served_X)}
    assert ranking.select_differing_features(ranking.compare_explainers(explainers, 2), 2) == ["a", "b"]
    segments = Explainer(predict, pd.concat([SMALL_X, served_X])).split(np.arange(60) < 30)
    assert ranking.compare_explainers(segments, 2).differing_features == ["b"]


def test_incomparable_outputs_fall_back_on_importance():
    explainer = Explainer(lambda X: X[["b", "c"]] * [1, 9], SMALL_X)
    comparison = ranking.compare_explainers({name: explainer.for_output(name) for name in "bc"}, 2)
    assert ranking.select_differing_features(comparison, 2) == ["c", "b"]
    assert "cannot be compared" in comparison.note


def test_wide_table_is_screened_before_comparison(monkeypatch):
    monkeypatch.setattr(ranking, "_MAX_UNSCREENED_CELLS", 0)
    monkeypatch.setattr(ranking, "_SCREENING_ROW_COUNT", 10)
    monkeypatch.setattr(ranking, "_SCREENING_MARGIN", 1)
    explainers = {"old": Explainer(lambda X: 9 * X.a, SMALL_X), "new": Explainer(lambda X: 9 * X.a + X.c, SMALL_X)}
    distances = ranking.compare_explainers(explainers, 1).frame["distance"]
    assert distances.to_dict() == pytest.approx({"c": SMALL_X.c.std(ddof=0), "a": 0})
