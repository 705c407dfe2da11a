"""Refits of scikit-learn's estimators and meta-estimators: weights, seeds, penalties and configuration."""

import pickle

import joblib
import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, VotingRegressor
from sklearn.feature_selection import RFE
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_random_state

from effect_widgets import Explainer
from effect_widgets.models.refitting import FitSettings, create_refitter, fit_clone
from tests.models.refitting.training_data import LABELS, WEIGHTS, X, Y, list_refits


class RecordingRegression(LinearRegression):
    """Stores the weights that it receives."""

    def fit(self, X, y, sample_weight=None):
        self.weights_ = sample_weight
        return super().fit(X, y, sample_weight)


def fit_with_routing():
    with sklearn.config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        pipeline = make_pipeline(scaler, RecordingRegression().set_fit_request(sample_weight=True))
        return pipeline.fit(X, Y, sample_weight=WEIGHTS)


# Each value fits a model, and extracts the recording estimator from a refit.
WEIGHTED_MODELS = {
    "rfe": (
        lambda: RFE(RecordingRegression(), n_features_to_select=2).fit(X, Y, sample_weight=WEIGHTS),
        lambda refit: refit.estimator_,
    ),
    "voting": (
        lambda: VotingRegressor([("linear", RecordingRegression())]).fit(X, Y, sample_weight=WEIGHTS),
        lambda refit: refit.estimators_[0],
    ),
    "pipeline in transformed target": (
        lambda: TransformedTargetRegressor(make_pipeline(StandardScaler(), RecordingRegression())).fit(
            X, Y, recordingregression__sample_weight=WEIGHTS
        ),
        lambda refit: refit.regressor_[-1],
    ),
    "metadata routing": (fit_with_routing, lambda refit: refit[-1]),
}


@pytest.mark.parametrize("is_routing_enabled", [False, True])
@pytest.mark.parametrize("name", WEIGHTED_MODELS)
def test_weights_reach_inner_estimator(name, is_routing_enabled):
    fit_model, get_inner_estimator = WEIGHTED_MODELS[name]
    model = fit_model()
    with sklearn.config_context(enable_metadata_routing=is_routing_enabled):
        weights = get_inner_estimator(list_refits(model, X, Y, sample_weight=WEIGHTS)[0]).weights_
    assert len(set(weights)) == 100
    assert set(weights) < set(WEIGHTS)


def test_model_fitted_without_weights_is_refitted_without_them():
    assert list_refits(RecordingRegression().fit(X, Y), X, Y, sample_weight=WEIGHTS)[0].weights_ is None


@pytest.mark.parametrize("is_scaler_weighted", [False, True])
def test_pipeline_steps_are_weighted_as_in_original_fit(is_scaler_weighted):
    fit_kwargs = {"standardscaler__sample_weight": WEIGHTS} if is_scaler_weighted else {}
    model = make_pipeline(StandardScaler(), Ridge(50)).fit(X, Y, ridge__sample_weight=WEIGHTS, **fit_kwargs)
    scaler = list_refits(model, X, Y, sample_weight=WEIGHTS)[0][0]
    assert np.all(scaler.n_samples_seen_ == 100) != is_scaler_weighted


@pytest.mark.parametrize(("learner", "y"), [(Ridge(200), Y), (LogisticRegression(tol=1e-8), LABELS)])
def test_scaled_penalty_gives_half_the_optimum_of_the_whole(learner, y):
    """A table that has every row twice has the same optimum as its half, if the penalty is scaled."""
    doubled_rows = np.tile(np.arange(len(X)), 2)
    model = clone(learner).fit(X.iloc[doubled_rows], y.iloc[doubled_rows])
    refit = fit_clone(create_refitter(model).list_clones()[0], X, y, {}, FitSettings(0, 0.5, 0.5))
    assert_allclose(refit.coef_, model.coef_, atol=1e-5)


@pytest.mark.slow
def test_unseeded_early_stopping_is_refitted_without_global_generator():
    learner = HistGradientBoostingRegressor(early_stopping=True, max_iter=9, learning_rate=0.5, n_iter_no_change=1)
    model = learner.set_params(random_state=123).fit(X, Y).set_params(random_state=None)
    global_state = pickle.dumps(check_random_state(None))
    first, second = list_refits(model, X, Y)
    assert first.random_state != second.random_state
    assert model.random_state is None
    assert pickle.dumps(check_random_state(None)) == global_state


def test_workers_use_callers_sklearn_configuration():
    with sklearn.config_context(transform_output="pandas"), joblib.parallel_config("threading"):
        select_by_name = make_column_transformer(("passthrough", ["a", "b"]))
        explainer = Explainer(make_pipeline(StandardScaler(), select_by_name, Ridge()).fit(X, Y), X, Y)
        expected = explainer.bootstrap(4).pdp("a", grid=[1]).upper
        assert_allclose(explainer.bootstrap(4, n_jobs=2).pdp("a", grid=[1]).upper, expected)
