"""What the effect view's plan computes is also available from ``Explainer``, without a widget."""

import pytest
from numpy.testing import assert_allclose

from effect_widgets import Explainer
from tests.support.tables import make_normal_table


def test_explainer_computes_what_if_and_group_slopes():
    table = make_normal_table(200)
    explainer = Explainer(lambda X: X.a**2 * X.b, table)
    what_if = explainer.ceteris_paribus("a", 3, grid=[0, 1, 2], edits={"b": 5}, slopes=True)
    assert what_if.values[1] == 10
    assert what_if.predicted == pytest.approx(5 * table.a[3] ** 2)

    high_group, low_group = explainer.groups("a", {"high": table.b > 1, "low": [0, 1]}, grid=[0, 1, 2], slopes=True)
    assert_allclose(high_group.curve.values[1], 2 * table.b[table.b > 1].mean())
    assert_allclose(low_group.curve.values[1], table.b[:2].sum())

    with pytest.raises(ValueError, match="shares rows"):
        explainer.groups("a", {"one": [0, 1], "two": [1]})
    with pytest.raises(ValueError, match="no slopes"):
        explainer.pdp(("a", "b"), slopes=True)
