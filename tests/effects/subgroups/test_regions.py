"""Regions in which ICE curves have similar shapes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from effect_widgets import Explainer
from tests.support.tables import make_normal_table
from tests.support.uniform_tables import UNIFORM_TABLE


def test_regions_recover_rules_and_curves():
    X = UNIFORM_TABLE.assign(kind=np.random.default_rng(1).choice(list("pqr"), 4000))
    regions = Explainer(lambda X: X.a * np.where(X.kind == "q", np.where(X.b > 0.3, 9, 3), -1), X).regions("a")
    expected = {
        "kind in {p, r}": (X.kind != "q", -1),
        "kind = q and b ≤ 0.3": ((X.kind == "q") & (X.b <= 0.3), 3),
        "kind = q and b > 0.3": ((X.kind == "q") & (X.b > 0.3), 9),
    }
    assert [region.rule for region in regions] == list(expected)
    for region, (mask, slope) in zip(regions, expected.values(), strict=True):
        assert_array_equal(region.mask, mask)
        assert_allclose(region.curve.values, slope * region.curve.grid)


def test_regions_split_on_missing_values():
    X = UNIFORM_TABLE.assign(b=lambda X: X.b.where(X.c > 0.3).sample(frac=1, random_state=0).to_numpy())
    regions = Explainer(lambda X: X.a * X.b.isna(), X).regions("a")
    row_counts = {region.rule: region.mask.sum() for region in regions}
    assert row_counts == {"b is known": X.b.count(), "b is missing": X.b.isna().sum()}


def test_regions_fall_back_to_shape_clusters():
    X = make_normal_table(1500, "abcd")
    regions = Explainer(lambda X: X.a * np.sign(X.b * X.c * X.d), X).regions("a")
    assert [region.rule for region in regions] == [f"shape cluster {number} (no simple rule)" for number in (1, 2)]
    assert all(np.sign(X.b * X.c * X.d)[region.mask].nunique() == 1 for region in regions)


def test_groups_refuse_too_many_row_masks():
    explainer = Explainer(lambda X: X[:, 0], np.arange(100_000.0)[:, None])
    with pytest.raises(ValueError, match="Pass fewer groups"):
        explainer.groups(0, {index: [index] for index in range(2_501)})
