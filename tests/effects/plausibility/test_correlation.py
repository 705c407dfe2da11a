"""The ranking of other features by their association with one."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats.contingency import association

from effect_widgets import Explainer
from effect_widgets.effects.plausibility import correlation
from tests.support.tables import make_normal_table


def build_table(X):
    return Explainer(lambda X: np.zeros(len(X)), X).scope.table


def rank_features(table, name):
    ranking = correlation.rank_correlated_features(table, table.get_feature(name))
    return {correlated.feature.name: correlated for correlated in ranking}


def test_correlation_uses_pairwise_complete_rows():
    X = make_normal_table(500, correlation=0.8)
    X = X.assign(a=X.a.mask(X.index < 50), b=1e9 - X.b.mask(X.c > 1), c=(X.a + X.c).mask(X.b < -1))
    for name, correlated in rank_features(build_table(X), "a").items():
        assert correlated.correlation == pytest.approx(X.a.corr(X[name]), abs=1e-6)


def test_strength_of_binary_feature_equals_corrected_cramers_v():
    X = make_normal_table(1000, "abc", correlation=0.7)
    X = pd.DataFrame({"flag": np.where(X.a > 0, "p", "q"), "kind": pd.qcut(X.b, 5).astype(str), "noise": X.c})
    expected = np.sqrt(association(pd.crosstab(X.flag, X.kind)) ** 2 - (1 + 2) ** 2 / 1000)
    assert rank_features(build_table(X), "flag")["kind"].strength == pytest.approx(expected)


def test_features_without_common_rows_have_no_association():
    X = make_normal_table(200, correlation=0.9)
    X = X.assign(a=X.a.mask(X.index < 100), b=X.b.mask(X.index >= 100), c=X.a + X.c)
    ranking = rank_features(build_table(X), "a")
    assert list(ranking) == ["c", "b"]
    assert (ranking["b"].strength, ranking["b"].correlation) == (0, None)


def test_ranking_groups_each_feature_once(monkeypatch):
    grouped_names = []
    group_by_feature = correlation.group_by_feature

    def record_grouping(feature, *args):
        grouped_names.append(feature.name)
        return group_by_feature(feature, *args)

    monkeypatch.setattr(correlation, "group_by_feature", record_grouping)
    table = build_table(make_normal_table(200, "abcd"))
    for name in "abcd":
        rank_features(table, name)
    assert grouped_names == list("abcd")
