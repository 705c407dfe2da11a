"""The fraction of the differences between ICE curves that each other feature explains."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from effect_widgets import Explainer
from tests.effects.subgroups.rule_evaluation import evaluate_rule
from tests.support.tables import make_normal_table


def test_disagreement_and_groups_explain_workingday_by_hour(bikes):
    model, X, _ = bikes
    explainer = Explainer(model, X)

    def predict_with_workingday(value):
        # Unlike a scalar, ``where`` preserves the dtype of the column.
        return model.predict(X.assign(workingday=X.workingday.where(X.workingday == value, value)))

    effect = pd.Series(predict_with_workingday("yes") - predict_with_workingday("no"), X.index)

    def compute_explained_fraction(group_keys):
        return effect.groupby(group_keys).transform("mean").var() / effect.var()

    ranking = explainer.disagreement("workingday").explained
    assert ranking.index[0] == "hr"
    assert ranking["hr"] == pytest.approx(compute_explained_fraction(X.hr), abs=0.01)
    groups = explainer.groups("workingday", "hr")
    group_indices = np.argmax([group.mask for group in groups], axis=0)
    assert compute_explained_fraction(group_indices) > 0.9 * ranking["hr"]
    for group in groups:
        assert_array_equal(evaluate_rule(group.rule, X), group.mask)


def test_disagreement_ignores_many_unrelated_features():
    X = make_normal_table(60, ["x", "z", *map(str, range(150))])
    explainer = Explainer(lambda X: X.x * np.exp(2 * np.sin(1e4 * X.z)), X)
    assert not explainer.disagreement("x").explained.any()
    assert all(region.rule.startswith("shape cluster") for region in explainer.regions("x"))
