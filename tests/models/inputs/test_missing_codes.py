"""The missing codes that a model declares are traced to the columns of X in which they arrive unchanged."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import VotingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from xgboost import XGBRegressor

from effect_widgets import Explainer

RNG = np.random.default_rng(0)
IS_CODED = RNG.random(300) < 0.12
X = pd.DataFrame(
    {
        "age": np.where(IS_CODED, -999, RNG.integers(20, 71, 300)),
        # The same rows as in age, so that only the values tell the two apart.
        "income": np.where(IS_CODED, -999, RNG.uniform(10, 90, 300)),
        "debt": np.where(RNG.random(300) < 0.1, -999, RNG.uniform(0, 5, 300)),
    }
)
Y = np.where(IS_CODED, 90, X.age) + RNG.normal(size=300)


def make_booster():
    return XGBRegressor(n_estimators=5, max_depth=3, missing=-999, n_jobs=1)


def make_imputed_ridge():
    return make_pipeline(SimpleImputer(missing_values=-999), Ridge())


def list_coded_features(explainer):
    return [feature.name for feature in explainer.scope.table.features if feature.has_missing]


def test_booster_code_is_missing_point():
    model = make_booster().fit(X, Y)
    explainer = Explainer(model, X, Y)
    pdp = explainer.pdp("age")
    assert explainer.engine.name == "tree"
    assert (pdp.grid.min(), pdp.grid.max()) == (20, 70)
    assert_allclose(pdp.values, [model.predict(X.assign(age=age)).mean() for age in pdp.grid], rtol=1e-5)
    assert pdp.missing == pytest.approx(model.predict(X.assign(age=-999)).mean(), rel=1e-5)
    crossings = explainer.crossings(int(X.age[~IS_CODED].idxmin()), 60)
    assert len(crossings)
    assert (crossings["new_value"].dropna() >= 0).all()


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (make_imputed_ridge(), ["age", "income", "debt"]),
        (make_pipeline(StandardScaler(), make_booster()), []),
        (make_pipeline(SimpleImputer(), make_booster()), ["age", "income", "debt"]),
        (
            make_pipeline(
                make_column_transformer((StandardScaler(), ["age"]), remainder="passthrough"), make_booster()
            ),
            ["income", "debt"],
        ),
        (
            make_pipeline(
                make_column_transformer((SimpleImputer(missing_values=-999), ["debt", "age"]), remainder="passthrough"),
                Ridge(),
            ),
            ["age", "debt"],
        ),
        (
            make_pipeline(FunctionTransformer(lambda X: X.assign(debt=X.debt.clip(0))), make_booster()),
            ["age", "income"],
        ),
        (VotingRegressor([("a", Ridge()), ("b", make_imputed_ridge())]), ["age", "income", "debt"]),
        (TransformedTargetRegressor(make_pipeline("passthrough", make_imputed_ridge())), ["age", "income", "debt"]),
    ],
)
def test_codes_are_traced_through_steps(model, expected):
    explainer = Explainer(model.fit(X, Y), X)
    assert list_coded_features(explainer) == expected
    for name in expected:
        assert explainer.pdp(name).missing == pytest.approx(model.predict(X.assign(**{name: -999})).mean(), rel=1e-5)


def test_codes_are_traced_through_transform():
    def transform(X):
        return pd.DataFrame({"years": X.age, "root": X.debt.abs() ** 0.5, "half": X.income / 2})

    assert list_coded_features(Explainer(make_booster().fit(transform(X), Y), X, transform=transform)) == ["age"]
    imputer = SimpleImputer(missing_values=-999).fit(X[["debt"]])
    model = Ridge().fit(X.assign(debt=imputer.transform(X[["debt"]])), Y)
    assert list_coded_features(Explainer(model, X, transform=imputer)) == ["debt"]


def test_code_in_one_row_is_found():
    table = pd.DataFrame(RNG.uniform(size=(1000, 2)), columns=["a", "b"])
    table.loc[333, "b"] = -999
    assert Explainer(make_imputed_ridge().fit(table, table.a), table).pdp("b").grid.min() > 0


def test_zero_as_missing_spares_dummies():
    table = pd.get_dummies(X.clip(lower=0).assign(job=RNG.choice(list("abc"), 300)), dtype=int)
    model = LGBMRegressor(n_estimators=5, zero_as_missing=True, verbose=-1, n_jobs=1).fit(table, Y)
    explainer = Explainer(model, table)
    assert list_coded_features(explainer) == ["age", "income", "debt"]
    assert list(explainer.pdp("job").grid) == ["a", "b", "c"]
    assert explainer.pdp("age").missing == pytest.approx(model.predict(table.assign(age=0)).mean())


def test_list_of_models_shares_codes():
    models = [Ridge().fit(X, Y), make_imputed_ridge().fit(X, Y)]
    pdp = Explainer(models, X).pdp("age")
    assert pdp.grid.min() == 20
    assert pdp.missing == pytest.approx(np.mean([model.predict(X.assign(age=-999)) for model in models]))


def test_column_of_arrays_has_no_code():
    table = X.assign(embedding=list(RNG.normal(size=(300, 2))))
    model = make_pipeline(make_column_transformer(("passthrough", ["age"])), make_imputed_ridge()).fit(table, Y)
    assert list_coded_features(Explainer(model, table)) == ["age"]
