"""ICE curves grouped by the values of another feature."""

import pytest
from numpy.testing import assert_allclose

from effect_widgets import Explainer
from tests.effects.subgroups.rule_evaluation import MIXED_TABLE
from tests.support.models import CountingModel
from tests.support.uniform_tables import UNIFORM_TABLE


def test_groups_average_cached_ice_curves():
    model = CountingModel(lambda X: X.a * X.b)
    explainer = Explainer(model, UNIFORM_TABLE)
    ice = explainer.ice("a")
    model.batch_sizes.clear()
    groups = explainer.groups("a", "b")
    assert [group.mask.sum() for group in groups] == [1000] * 4
    for group in groups:
        assert_allclose(group.curve.values, ice.values[group.mask].mean(axis=0))
    assert explainer.disagreement("a").explained.to_dict() == pytest.approx({"b": 1 - 1 / 32**2, "c": 0}, abs=1e-3)
    assert explainer.regions("a")
    # Each of the three calls only validates a sample of the cached ICE matrix.
    assert model.batch_sizes == [3 * 50 + 24] * 3


def test_numeric_feature_groups_are_ordered_intervals():
    explainer = Explainer(lambda X: X.hr * (X.u.between(0.1, 0.2) + 2 * X.u.between(0.6, 0.7)), MIXED_TABLE)
    groups = explainer.groups("hr", "u")
    assert [group.rule for group in groups] == ["u ≤ 0.1", "0.1 < u ≤ 0.2", "0.2 < u ≤ 0.6", "0.6 < u ≤ 0.7", "u > 0.7"]
    assert groups[0].n_rising == 5
