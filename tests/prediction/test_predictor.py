"""Results and serialized explainers hold no reference to the predictor or its cache."""

import copy
import gc
import pickle
import weakref

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge

from effect_widgets import Explainer, plot
from tests.prediction.model_changes import GRID, X, Y


def test_results_do_not_retain_model_or_predictor():
    model = Ridge().fit(X, Y)
    explainer = Explainer(model, X)
    mean_prediction = model.predict(X).mean()
    explainer.ice("a")
    curves = [explainer.ale("a"), explainer.pdp("a"), explainer.ceteris_paribus("a", 3), explainer.plausible("a")]
    other_results = [explainer.summary("a"), explainer.groups("a", "b"), explainer.pdp(("a", "b"), grid=3)]
    model.fit(X, 5 - Y)
    model_reference = weakref.ref(model)
    predictor_reference = weakref.ref(explainer.scope.handle.predictor)
    del model, explainer
    gc.collect()
    assert model_reference() is None
    assert predictor_reference() is None
    # The ceteris paribus curve must not be a view of the cached ICE array.
    assert curves[2].values.base.size <= 51

    ale, *other_curves = pickle.loads(pickle.dumps([curves, other_results]))[0]
    lines = plot(ale, *other_curves).get_lines()
    ale_line = next(line for line in lines if line.get_label() == "ALE + mean prediction")
    assert_allclose(ale_line.get_ydata(), ale.values + mean_prediction)


@pytest.mark.parametrize(
    "copy_explainer", [copy.copy, copy.deepcopy, lambda explainer: pickle.loads(pickle.dumps(explainer))]
)
def test_explainer_supports_copy_and_pickle(copy_explainer, penguins):
    explainer = Explainer(*penguins, sample_weight=np.arange(344) % 3, output="Gentoo").sample(100)
    model_byte_count = len(pickle.dumps(explainer.scope.handle.model))
    expected = explainer.pdp("body_mass_g", grid=2000)
    assert len(pickle.dumps(explainer)) < model_byte_count + 200_000
    assert_array_equal(copy_explainer(explainer).pdp("body_mass_g", grid=2000).values, expected.values)


def test_explainer_runs_in_joblib_workers():
    explainer = Explainer(lambda X: X.a * X.b, X)
    explainer.ice("a")
    curves = joblib.Parallel(2)(joblib.delayed(explainer.pdp)(feature, grid=GRID) for feature in "ab")
    assert_allclose([curve.values for curve in curves], np.outer([X.b.mean(), X.a.mean()], GRID))
