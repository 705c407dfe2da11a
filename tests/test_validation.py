"""Errors for invalid arguments, non-finite predictions and oversized results."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from effect_widgets import Explainer
from tests.support.models import CountingModel
from tests.support.tables import make_normal_table

X = make_normal_table(20, ["cement", "water"]).assign(kind=["p", "q"] * 10)
NUMERIC_COLUMNS = X[["cement", "water"]]


def predict(table):
    return table.cement * 2


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((LinearRegression(), X), {}, r"LinearRegression that is not fitted\. Call model\.fit"),
        ((LGBMRegressor(), X), {}, "not fitted"),
        ((make_pipeline(StandardScaler(), LinearRegression()), X), {}, "not fitted"),
        ((GridSearchCV(LinearRegression(), {}), X), {}, "not fitted"),
        ((LinearRegression, X), {}, "is the class LinearRegression"),
        ((X, predict), {}, "X must be a pandas or polars DataFrame.*got function"),
        (("forest", X), {}, "model must be a fitted estimator or a function.*got str"),
        ((predict, X[:0]), {}, "X is empty: it has 0 rows"),
        ((predict, X.cement), {}, r"got Series\. Try X\.to_frame\(\)"),
        ((predict, np.arange(3)), {}, r"shape \(3,\).*reshape"),
        ((predict, X[["cement", "cement"]]), {}, "duplicate column names: cement"),
        ((LinearRegression().fit(NUMERIC_COLUMNS, X.water), X[["cement"]]), {}, "missing columns.*: water"),
        ((predict, X, np.zeros(3)), {}, r"y must have one value for each of X's 20 rows; got shape \(3,\)"),
        ((predict, X, X.water[::-1]), {}, r"another order.*y\.loc\[X\.index\]"),
        ((predict, X), {"sample_weight": [1, 2]}, "sample_weight must have one value for each"),
        ((predict, X), {"sample_weight": [1] * 19 + [-2]}, "not negative, but row 19 has -2"),
        ((predict, X), {"sample_weight": [np.nan] * 20}, "must be finite"),
        ((predict, X), {"sample_weight": [0] * 20}, "0 for every row"),
        ((predict, X), {"categorical": ["Kind"]}, "categorical: 'Kind'. Did you mean 'kind'"),
        ((predict, X), {"output": "yes"}, "Unknown output 'yes'.*The model has: prediction"),
        ((predict, X), {"response": "logit"}, "Choose from: auto, link"),
        ((predict, X), {"response": "link"}, "this model declares neither"),
        ((predict, X), {"engine": "tree"}, "Choose from: auto, generic"),
        ((predict, X), {"n_jobs": 0}, "n_jobs must be"),
        ((lambda X: X.cement[1:], X), {}, r"returned shape \(19,\) for a table of 20 rows"),
        ((lambda X: X.kind, X), {}, "must return numbers"),
    ],
)
def test_invalid_constructor_argument_raises_specific_error(arguments, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Explainer(*arguments, **options)


@pytest.mark.parametrize(
    ("call_method", "message"),
    [
        (
            lambda explainer: explainer.pdp("Cement"),
            r"Unknown feature 'Cement'\. Did you mean 'cement'\? X has: cement, water, kind",
        ),
        (lambda explainer: explainer.pdp("kind", grid=["p", "r"]), "Unknown category in grid: 'r'.*'kind' has: p, q"),
        (lambda explainer: explainer.ale("kind", anchor="r"), "Unknown category in anchor"),
        (lambda explainer: explainer.pdp("cement", anchor="high"), "holds numbers, but anchor is 'high'"),
        (lambda explainer: explainer.pdp("cement", anchor=np.nan), "anchor must be a finite value"),
        (lambda explainer: explainer.pdp("cement", grid=1), "from 2 to 10,000 points; got 1"),
        (lambda explainer: explainer.pdp("cement", grid=10**9), "from 2 to 10,000 points"),
        (lambda explainer: explainer.pdp("cement", grid=2.5), "grid must be an integer, 'quantile' or a list"),
        (lambda explainer: explainer.pdp("cement", grid=[1, np.nan]), "contains a missing or infinite value"),
        (lambda explainer: explainer.ale("cement", bins=[2, 1]), "increasing order"),
        (lambda explainer: explainer.ale("cement", bins=[50, 60]), "No row has a value of cement inside the bins"),
        (lambda explainer: explainer.pdp(("cement", "cement")), "two different"),
        (lambda explainer: explainer.pdp(("cement", "water"), anchor=0), "cannot be centered"),
        (lambda explainer: explainer.ceteris_paribus("cement", 20), "row must be a position from 0 to 19; got 20"),
        (lambda explainer: explainer.ceteris_paribus("cement", -1), "row must be a position"),
        (lambda explainer: explainer.ceteris_paribus("cement", {"cement": 1}), "row has no value for water, kind"),
        (lambda explainer: explainer.ceteris_paribus("cement", X[:2]), "single row; got a table of 2"),
        (lambda explainer: explainer.observed("cement"), "need y"),
        (lambda explainer: explainer.slopes("kind"), "has no slopes"),
    ],
)
def test_invalid_method_argument_raises_specific_error(call_method, message):
    with pytest.raises(ValueError, match=message):
        call_method(Explainer(predict, X))


@pytest.mark.parametrize("method", ["ice", "pdp", "m_plot", "ale"])
def test_non_finite_prediction_error_names_row(method):
    explainer = Explainer(lambda X: X.cement.where(X.water != NUMERIC_COLUMNS.water[7]), X)
    with pytest.raises(ValueError, match=r"non-finite prediction \(nan\) for row 7"):
        getattr(explainer, method)("cement")


def test_pdp_tolerates_nan_prediction_for_missing_value():
    table = pd.DataFrame({"cement": [1.0, np.nan, 3.0]})
    pdp = Explainer(predict, table).pdp("cement")
    assert list(pdp.values) == [2, 6]
    assert np.isnan(pdp.missing)
    assert "not finite where cement is missing" in pdp.notes[0]


def test_oversized_result_is_rejected_before_prediction():
    counting_model = CountingModel(predict)
    explainer = Explainer(counting_model, make_normal_table(30_000, ["cement"]))
    counting_model.batch_sizes.clear()
    with pytest.raises(ValueError, match=r"30,000 rows × 10,000 points is over the limit.*pdp\(\)"):
        explainer.ice("cement", grid=10_000)
    assert not counting_model.batch_sizes
