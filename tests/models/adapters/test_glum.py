"""glum's models, with category columns, formulas and each link."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline

from effect_widgets import Explainer
from effect_widgets.models.adapters import create_adapter
from tests.models.survey_data import DATA, X, compute_mean_outcome, compute_mean_residual
from tests.support.references import compute_ice_by_column

pytestmark = pytest.mark.slow
glum = pytest.importorskip("glum")

GRID = [-1.0, 2.0]
TABLE = DATA[["a", "kind", "b"]].astype({"kind": "category"})


def test_category_column_is_one_input():
    model = glum.GeneralizedLinearRegressor(family="poisson", alpha=0.01).fit(TABLE, DATA.visits)
    reordered = TABLE[["b", "kind", "a"]]
    expected = compute_ice_by_column(model.predict, TABLE, "a", GRID)
    assert_allclose(Explainer(model, reordered).ice("a", grid=GRID).values, expected)
    assert_allclose(Explainer(model, reordered, response="link").ice("a", grid=GRID).values, np.log(expected))
    expected_by_kind = [model.predict(TABLE.assign(kind=kind)).mean() for kind in "pqr"]
    assert_allclose(Explainer(model, reordered).pdp("kind").values, expected_by_kind)


def test_offset_fit_gives_rates_with_exposure():
    model = glum.GeneralizedLinearRegressor(family="poisson").fit(X, DATA.successes, offset=np.log(DATA.trials))
    explainer = Explainer(model, X, DATA.successes, exposure=DATA.trials)
    assert compute_mean_residual(explainer) == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize(
    ("options", "y", "link_name"),
    [
        ({"family": "binomial"}, DATA.yes, "logit"),
        ({"family": "binomial", "link": "cloglog"}, DATA.yes, "cloglog"),
        ({"family": "gamma", "link": "tweedie (2)"}, DATA.b, "inversepower"),
        ({"family": "poisson", "alpha_search": True, "n_alphas": 3, "l1_ratio": 0.5}, DATA.visits, "log"),
    ],
)
def test_curve_matches_predict_for_each_link(options, y, link_name):
    model = glum.GeneralizedLinearRegressor(**options).fit(X.to_numpy(), y)
    assert create_adapter(model).get_link_function_name() == link_name
    expected = compute_ice_by_column(model.predict, X.to_numpy(), 0, GRID)
    assert_allclose(Explainer(model, X.to_numpy()).ice(0, grid=GRID).values, expected)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [("np.log(visits + 1)", np.log(DATA.visits + 1)), ("{visits / b}", DATA.visits / DATA.b)],
)
def test_formula_defines_outcome_and_categories(expression, expected):
    model = glum.GeneralizedLinearRegressor(formula=f"{expression} ~ a + C(year)", drop_first=True).fit(DATA)
    explainer = Explainer(model, DATA[["year", "a", "b"]], DATA.visits)
    assert_allclose(explainer.predictions(), model.predict(DATA))
    assert compute_mean_outcome(explainer) == pytest.approx(expected.mean())
    assert len(explainer.pdp("year").values) == 5


def test_formula_with_user_function_raises_with_working_hint():
    context = {"square": np.square}
    model = glum.GeneralizedLinearRegressor(formula="y ~ square(a)").fit(DATA, context=context)
    with pytest.raises(TypeError, match=r"uses square.*model\.predict\(X, context=globals\(\)\)"):
        Explainer(model, X)
    predictions = Explainer(lambda X: model.predict(X, context=context), X).predictions()
    assert_allclose(predictions, model.intercept_ + model.coef_[0] * X.a**2)


def test_formula_outcome_is_read_through_wrappers():
    model = glum.GeneralizedLinearRegressor(formula="np.log(b) ~ a", alpha=0).fit(DATA)
    for wrapper in (FrozenEstimator(model), make_pipeline(model)):
        observed = Explainer(wrapper, DATA[["a"]], DATA.b).observed("a", bins=1)
        assert observed.values[0] == pytest.approx(np.log(DATA.b).mean())
