"""Exact dependencies between columns, and the ``derived`` option that their notes suggest."""

import numpy as np
import pytest
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.svm import SVR

from effect_widgets import Explainer
from tests.data.dependencies.sample_data import NUMERIC_TABLE, parse_suggested_options
from tests.support.references import compute_ice_by_column


@pytest.mark.parametrize(
    ("feature", "derived"),
    [
        ("a", {"total": lambda X: X.a + X.b}),
        ("b", {"mix": lambda X: 2.5 * X.a + 0.1 * X.b + 7}),
        ("b", {"ratio": lambda X: X.a / X.b}),
        ("b", {"bmi": lambda X: 703 * X.a / X.b**2}),
        ("a", {"fahrenheit": lambda X: 1.8 * X.a + 32}),
    ],
)
@pytest.mark.parametrize("model", [LinearRegression(), LGBMRegressor(n_estimators=9, verbose=-1), SVR()])
def test_dependency_note_suggests_correct_derived_option(feature, derived, model):
    table = NUMERIC_TABLE.assign(**derived)
    model.fit(table, np.sin(table.to_numpy()).sum(axis=1))
    default_explainer = Explainer(model, table)
    (note,) = default_explainer.pdp(feature).notes
    assert all(name in note for name in (feature, *derived))
    assert default_explainer.plausible(feature).warning == note
    suggested_options = parse_suggested_options(note)
    assert set(suggested_options["derived"]) == set(derived)

    option_sets = [{"derived": derived}]
    # The suggested formula has rounded coefficients, which can move a value across a tree's split threshold.
    if not isinstance(model, LGBMRegressor):
        option_sets.append(suggested_options)
    for options in option_sets:
        explainer = Explainer(model, table, **options)
        assert explainer.features == list(NUMERIC_TABLE)
        assert explainer.engine.name == default_explainer.engine.name
        ice = explainer.ice(feature, grid=5)
        expected = compute_ice_by_column(lambda X: model.predict(X.assign(**derived)), table, feature, ice.grid)
        assert_allclose(ice.values, expected, atol=1e-5)
        assert explainer.plausible(feature).warning is None


def test_sine_cosine_note_requests_source_column():
    derived = {"s": lambda X: np.sin(X.hour * np.pi / 12), "c": lambda X: np.cos(X.hour * np.pi / 12)}
    table = NUMERIC_TABLE.assign(**derived)
    model = LinearRegression().fit(table[["a", "s", "c"]], table.s)
    assert "Add the column that they are the sine" in Explainer(model, table.drop(columns="hour")).pdp("s").notes[0]
    assert_allclose(Explainer(model, table, derived=derived).pdp("hour", grid=[6, 18]).values, [1, -1])


def test_suggested_derived_option_supports_arrays():
    array = NUMERIC_TABLE.assign(total=NUMERIC_TABLE.a + NUMERIC_TABLE.b).to_numpy()
    (note,) = Explainer(lambda X: X[:, 3], array).pdp(0).notes
    explainer = Explainer(lambda X: X[:, 3], array, **parse_suggested_options(note))
    assert_allclose(explainer.pdp(0, grid=[0]).values, NUMERIC_TABLE.b.mean())
