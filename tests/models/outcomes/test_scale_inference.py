"""The inferred scale of y for weak models, heavy tails and mostly zero outcomes, and the refusal if it is ambiguous."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor

from effect_widgets import Explainer
from tests.models.claims_data import compute_observed_mean
from tests.support.widgets import collect_html


def make_rare_outcomes(row_count, seed, event_rate=0.02):
    """Return a table and a heavy-tailed y that is mostly 0, and that the table hardly predicts."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(row_count, 2)), columns=["a", "b"])
    is_event = rng.random(row_count) < event_rate * np.exp(0.2 * X.a)
    return X, pd.Series(is_event * rng.lognormal(-1.5, 1.5, row_count), name="size")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("transform", "response"), [(np.log1p, np.expm1), (np.sqrt, np.square)])
def test_scale_of_mostly_zero_outcome_is_inferred(transform, response, seed):
    X, y = make_rare_outcomes(13_000, seed)
    model = LinearRegression().fit(X, transform(y))
    for given_y in (y, transform(y)):
        explainer = Explainer(model, X, given_y, response=response)
        assert compute_observed_mean(explainer) == pytest.approx(y.mean())
        assert explainer.scope.output.notes == ()


def test_scale_is_inferred_from_sample_of_large_table():
    X, y = make_rare_outcomes(150_000, 0, event_rate=0.002)
    y *= 1_000
    model = LinearRegression().fit(X, np.log1p(y))
    for given_y in (y, np.log1p(y)):
        assert_allclose(Explainer(model, X, given_y, response=np.expm1).scope.compute_outcomes(), y)


@pytest.mark.parametrize("seed", range(10))
def test_scale_on_held_out_rows_is_right_or_refused(seed):
    X, y = make_rare_outcomes(600, seed, event_rate=0.1)
    for strategy in ("mean", "median"):
        model = DummyRegressor(strategy=strategy).fit(X[:300], np.log1p(y[:300]))
        for given_y in (y, np.log1p(y)):
            scope = Explainer(model, X[300:], given_y[300:], response=np.expm1).scope
            if scope.output.outcome_error is None:
                assert_allclose(scope.compute_outcomes(), y[300:])


def test_nearly_identical_scales_are_not_refused():
    X, y = make_rare_outcomes(400, 0, event_rate=0.1)
    y = 0.01 * y / y.max()
    model = LinearRegression().fit(X[:200], np.log1p(y[:200]))
    for given_y in (y, np.log1p(y)):
        explainer = Explainer(model, X[200:], given_y[200:], response=np.expm1)
        assert compute_observed_mean(explainer) == pytest.approx(y[200:].mean(), rel=0.01)


def test_link_scale_function_matches_outcomes_without_inverse():
    X, _ = make_rare_outcomes(500, 0)
    counts = np.random.default_rng(1).poisson(np.exp(0.5 * X.a))
    poisson = PoissonRegressor(alpha=0).fit(X, counts)
    classifier = LogisticRegression().fit(X, counts > 0)
    for predict, y, response in (
        (lambda X: np.log(poisson.predict(X)), counts, np.exp),
        (lambda X: X.to_numpy() @ classifier.coef_[0] + classifier.intercept_, 1.0 * (counts > 0), expit),
    ):
        assert compute_observed_mean(Explainer(predict, X, y, response=response)) == pytest.approx(y.mean())


def make_ambiguous_case():
    """Return a model whose mean prediction is halfway between the means of y and of log1p(y)."""
    X, y = make_rare_outcomes(200, 0, event_rate=0.1)
    return LinearRegression().fit(X, (y + np.log1p(y)) / 2), X, y


def test_ambiguous_scale_refuses_only_what_needs_y():
    model, X, y = make_ambiguous_case()
    explainer = Explainer(model, X, y, response=np.expm1)
    assert_allclose(explainer.pdp("a", grid=[1]).values, np.expm1(model.predict(X.assign(a=1))).mean())
    assert explainer.ceteris_paribus("a", 0).observed is None
    for call in (
        lambda: explainer.observed("a"),
        lambda: explainer.residuals("a"),
        lambda: explainer.notable_row("largest_error"),
        lambda: explainer.bootstrap(2),
    ):
        with pytest.raises(ValueError, match="do not show whether y is on the model's scale"):
            call()

    assert compute_observed_mean(Explainer(lambda X: np.expm1(model.predict(X)), X, y)) == pytest.approx(y.mean())


def test_widget_draws_curves_despite_ambiguous_scale(make_widget):
    widget = make_widget(*make_ambiguous_case(), response=np.expm1)
    assert widget.error is None
    assert "pdp" in widget.results
    assert "observed" not in widget.results
    assert "Traceback" not in collect_html(widget)


def test_ambiguous_formula_outcome_has_working_remedy():
    X, y = make_rare_outcomes(400, 1, event_rate=0.1)
    fit = smf.ols("np.log1p(size) ~ a", X.join(y)[:200]).fit()
    with pytest.raises(ValueError, match=r"whether y is already log1p\(size\)"):
        Explainer(fit, X[200:], y[200:]).observed("a")
    explainer = Explainer(lambda X: fit.predict(X), X[200:], np.log1p(y[200:]))
    assert compute_observed_mean(explainer) == pytest.approx(np.log1p(y[200:]).mean())


def test_response_that_uses_batch_statistic_is_rejected():
    X, y = make_rare_outcomes(200, 0)
    with pytest.raises(ValueError, match="elementwise"):
        Explainer(lambda X: X.a, X, y, response=lambda values: values.clip(max=np.quantile(values, 0.9)))
