"""The check that a fit to all the rows reproduces the model: what passes it, and what is refused."""

import numpy as np
import pytest
from lightgbm import LGBMRegressor
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LassoCV, LinearRegression, Ridge, SGDRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

from effect_widgets import Explainer
from effect_widgets.models.refitting import RefitError
from tests.effects.intervals.regression_data import LINEAR_MODEL, WEIGHTS, X, Y
from tests.support.widgets import collect_html, find_mark

SHUFFLED_ROWS = np.random.default_rng(0).permutation(200)


def fit_with_unknown_seed(learner, rows):
    """Return an unseeded model that is nevertheless the same in every run."""
    if "random_state" not in learner.get_params():
        return learner.fit(X.iloc[rows], Y.iloc[rows])
    return learner.set_params(random_state=123).fit(X.iloc[rows], Y.iloc[rows]).set_params(random_state=None)


def bootstrap_rows(model, rows, **options):
    return Explainer(model, X[rows], Y[rows], engine="generic").bootstrap(2, **options)


@pytest.mark.parametrize("learner", [RandomForestRegressor(8), DecisionTreeRegressor(), SGDRegressor(), LassoCV(cv=2)])
def test_unseeded_model_of_shuffled_rows_passes(learner):
    model = fit_with_unknown_seed(learner, SHUFFLED_ROWS)
    assert "of 200 rows" in bootstrap_rows(model, slice(200)).pdp("a", grid=[0]).band


@pytest.mark.parametrize(
    ("learner", "rows"),
    [
        (RandomForestRegressor(8), slice(200, 280)),
        (RandomForestRegressor(20, max_depth=9), slice(280)),
        (KNeighborsRegressor(1), slice(50)),
        (LinearRegression(), slice(195)),
        (DecisionTreeRegressor(), slice(50)),
        (XGBRegressor(n_estimators=5, subsample=0.3, n_jobs=1), slice(180)),
    ],
    ids=["test set", "training and test sets", "interpolated subset", "nearly all rows", "tree", "subsampled"],
)
def test_other_rows_are_refused_until_train_is_given(learner, rows):
    model = fit_with_unknown_seed(learner, slice(200))
    with pytest.raises(RefitError, match=r"does not reproduce it.*train=.*fit="):
        bootstrap_rows(model, rows)
    refitted = bootstrap_rows(model, rows, train=Explainer(model, X[:200], Y[:200], engine="generic"))
    assert "of 200 rows" in refitted.pdp("a", grid=[0]).band


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_test_set_of_noisy_network_is_refused():
    model = make_pipeline(StandardScaler(), MLPRegressor(hidden_layer_sizes=4, max_iter=3, random_state=0))
    with pytest.raises(RefitError, match="does not reproduce it"):
        bootstrap_rows(model.fit(X[:200], Y[:200]), slice(200, 300))


@pytest.mark.parametrize(
    "model",
    [
        Ridge(),
        GradientBoostingRegressor(n_estimators=3, subsample=0.3, random_state=0),
        LGBMRegressor(n_estimators=3, subsample=0.3, subsample_freq=1, verbose=-1, n_jobs=1),
    ],
    ids=["deterministic", "subsampled", "bagged"],
)
def test_missing_weights_are_refused_until_given(model):
    model.fit(X, Y, sample_weight=WEIGHTS)
    with pytest.raises(RefitError, match="sample_weight="):
        Explainer(model, X, Y, engine="generic").bootstrap(2)
    weighted = Explainer(model, X[::-1], Y[::-1], sample_weight=WEIGHTS[::-1], engine="generic")
    assert "cover refitting" in weighted.bootstrap(2).pdp("a", grid=[0]).band


def test_fit_function_of_another_model_is_refused():
    with pytest.raises(RefitError, match="fit= must repeat"):
        Explainer(LINEAR_MODEL, X, Y).bootstrap(2, fit=lambda X, y: Ridge(10).fit(X, y))


def test_model_with_own_get_params_needs_fit_function():
    class SlopeModel:
        """Has ``get_params`` without scikit-learn's ``deep``."""

        def fit(self, X, y):
            self.slope = np.polyfit(X["a"], y, 1)[0]
            return self

        def get_params(self):
            return {"slope": self.slope}

        def predict(self, X):
            return self.slope * X["a"]

    explainer = Explainer(SlopeModel().fit(X, Y), X, Y)
    with pytest.raises(RefitError, match=r"does not say how it was fitted.*fit="):
        explainer.bootstrap(2)
    assert "cover refitting" in explainer.bootstrap(2, fit=lambda X, y: SlopeModel().fit(X, y)).pdp("a", grid=[1]).band


def test_refusal_is_remembered_until_model_changes():
    fitted_row_counts = []

    class CountingRegression(LinearRegression):
        """Records the size of each fit."""

        def fit(self, X, y):
            fitted_row_counts.append(len(X))
            return super().fit(X, y)

    model = CountingRegression().fit(X, Y)
    explainer = Explainer(model, X[:100], Y[:100])
    with pytest.raises(RefitError):
        explainer.bootstrap(2)
    assert set(fitted_row_counts[1:]) == {100}
    fitted_row_counts.clear()
    with pytest.raises(RefitError):
        explainer.bootstrap(2)
    assert fitted_row_counts == []
    model.fit(X[:100], Y[:100])
    explainer.bootstrap(2)
    assert fitted_row_counts == [100, 100, 50, 50]


def test_widget_shows_refusal_and_keeps_plot(make_widget):
    widget = make_widget(LINEAR_MODEL, X[:100], Y[:100], refit_bands=True).wait()
    assert "does not reproduce it" in collect_html(widget)
    assert "train=" in collect_html(widget)
    assert "cover refitting" not in collect_html(widget)
    assert find_mark(widget, "pdp").x.size
    assert ".bootstrap(" not in widget.code()
    assert widget.plot().lines
    widget.refit_bands = False
    assert "does not reproduce it" not in collect_html(widget.wait())
