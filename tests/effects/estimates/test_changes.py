import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from sklearn.ensemble import GradientBoostingRegressor

from effect_widgets import Explainer
from tests.effects.estimates.survey_data import DATA, NUMERIC_X, X


def predict_curved(X):
    return X.x**3 * (1 + X.treated) + np.log(X.income) + X.age**2 / 100 + (X.region == "west") * X.x


def compute_mean_change(start, stop, weights=None):
    return np.average(predict_curved(stop) - predict_curved(start), weights=weights)


def test_default_changes_match_brute_force():
    effects = Explainer(predict_curved, X).estimate_effects()
    assert list(effects) == [
        *["feature", "change", "group", "reference_group"],
        *["estimate", "std_error", "lower", "upper", "interval_method"],
    ]
    pairs = [(name, *X[name].quantile([0.25, 0.75])) for name in ("x", "income")]
    pairs += [("age", *X.age.quantile([0.25, 0.75]).round()), ("treated", 0, 1)]
    pairs += [("region", "east", "north"), ("region", "east", "west")]
    expected = [compute_mean_change(X.assign(**{name: a}), X.assign(**{name: b})) for name, a, b in pairs]
    assert effects["feature"].tolist() == [name for name, _, _ in pairs]
    assert_allclose(effects["estimate"], expected, atol=1e-12)


def test_default_change_of_mostly_zero_feature_is_not_empty():
    table = pd.DataFrame({"debt": np.r_[np.zeros(95), 10, 20, 30, 40, 500]})
    effect = Explainer(lambda X: 2 * X.debt, table).estimate_effects().iloc[0]
    assert effect["change"] == "0 → 30"
    assert effect["estimate"] == pytest.approx(60)


@pytest.mark.parametrize(("change", "step"), [(-2.5, -2.5), ("sd", X.age.std())])
def test_step_starts_at_each_row_value(change, step):
    effect = Explainer(predict_curved, X).estimate_effects("age", change=change).iloc[0]
    assert effect["estimate"] == pytest.approx(compute_mean_change(X, X.assign(age=X.age + step)))


@pytest.mark.parametrize("change", [None, "sd", "slope"])
def test_count_weights_equal_repeated_rows(change):
    counts = np.arange(len(X)) % 4
    actual = Explainer(predict_curved, X, sample_weight=counts, weights_are_counts=True)
    expected = Explainer(predict_curved, X.loc[X.index.repeat(counts)])
    assert_allclose(
        actual.estimate_effects(change=change, by="treated")["estimate"],
        expected.estimate_effects(change=change, by="treated")["estimate"],
        rtol=1e-5,
        atol=1e-9,
    )


def test_slope_matches_derivative_of_long_tailed_log():
    effects = Explainer(predict_curved, X).estimate_effects(["income", "age", "region"], change="slope")
    assert effects["change"].tolist() == ["slope", "slope", "east → north", "east → west"]
    assert_allclose(effects["estimate"][:2], [(1 / X.income).mean(), X.age.mean() / 50], rtol=1e-6)


def test_slope_of_single_precision_model():
    table = X[["x"]].astype("float32")
    effect = Explainer(lambda X: np.exp(X.x), table).estimate_effects(change="slope").iloc[0]
    assert effect["estimate"] == pytest.approx(np.exp(X.x).mean(), rel=1e-3)


def test_slope_of_trees_uses_wide_step():
    model = GradientBoostingRegressor(n_estimators=40, random_state=0).fit(NUMERIC_X, DATA.y)
    effects = Explainer(model, NUMERIC_X).estimate_effects(["age", "treated"], change="slope")
    assert effects["change"].tolist() == ["slope over ±4", "slope over ±1"]
    lower = (X.age - 4).clip(X.age.min())
    upper = (X.age + 4).clip(upper=X.age.max())
    changes = model.predict(NUMERIC_X.assign(age=upper)) - model.predict(NUMERIC_X.assign(age=lower))
    assert effects["estimate"][0] == pytest.approx((changes / (upper - lower)).mean())


def test_slope_at_jump_is_not_a_spike():
    effect = Explainer(lambda X: X.age + 5.0 * (X.age > 40), X).estimate_effects("age", change="slope").iloc[0]
    assert effect["change"].startswith("slope over")
    assert effect["estimate"] == pytest.approx(1 + 5 / 51, abs=0.03)


def test_step_follows_derived_column():
    table = X[["x", "age"]].assign(age_squared=X.age**2)
    effect = Explainer(lambda X: X.age_squared - X.age, table).estimate_effects("age", change=1).iloc[0]
    assert effect["estimate"] == pytest.approx(2 * X.age.mean())


def test_step_leaves_out_missing_values():
    table = pd.DataFrame({"x": [1, 2, np.nan, 3, np.nan], "site": list("aabab")})
    effects = Explainer(lambda X: X.x.fillna(9) ** 2, table).estimate_effects("x", change=1, by="site")
    assert_allclose(effects["estimate"], [5, np.nan, np.nan])
    assert "2 rows with x missing" in effects.attrs["note"]
    assert "missing in every row" in effects["interval_method"][1]


def test_dates_take_durations():
    start = pd.Timestamp("2020-01-01")
    table = pd.DataFrame({"day": pd.date_range(start, periods=50), "x": X.x[:50]})
    explainer = Explainer(lambda X: 2 * (X.day - start).dt.days + X.x, table, groups=False)
    effects = explainer.estimate_effects(change={"day": pd.Timedelta(days=7), "x": (1, 4)})
    assert effects["change"].tolist() == ["+7 days", "1 → 4"]
    assert_allclose(effects["estimate"], [14, 3])
    assert explainer.estimate_effects("day", change="slope")["estimate"][0] == pytest.approx(2)


def test_ratio_divides_weighted_means_by_group():
    def predict(X):
        return 1 + X.age * X.treated

    effects = Explainer(predict, X, sample_weight=X.income).estimate_effects("treated", ratio=True, by=X.x > 0)
    ratios = [1 + np.average(rows.age, weights=rows.income) for _, rows in X.groupby(X.x > 0)]
    assert_allclose(effects["estimate"], [*ratios, ratios[1] / ratios[0]])


def test_tied_feature_has_warning_column():
    table = X[["x", "age"]].assign(total=X.x + X.age)
    effects = Explainer(lambda X: X.total, table, derived=False).estimate_effects("x")
    assert "total" in effects["warning"][0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"change": "iqr"}, "change must be two values"),
        ({"change": (1, 2, 3)}, "change must be two values"),
        ({"change": True}, "change must be two values"),
        ({"features": "x", "change": np.inf}, "finite number"),
        ({"features": "x", "change": (0, None)}, "two finite values"),
        ({"features": "region", "change": "sd"}, "categorical or constant"),
        ({"features": "region", "change": ("east", "south")}, "south"),
        ({"change": "slope", "ratio": True}, "no ratio"),
        ({"confidence_level": 95}, "between 0 and 1"),
        ({"features": "x", "change": (-9, 0), "ratio": True}, "positive"),
        ({"features": "income", "change": -1000}, "takes 'income' outside its range"),
    ],
)
@pytest.mark.filterwarnings("ignore:invalid value")
def test_invalid_arguments_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        Explainer(predict_curved, X).estimate_effects(**arguments)


def test_default_change_compares_every_one_of_many_categories():
    table = pd.DataFrame({"store": pd.Categorical(np.arange(360) % 120)})
    effects = Explainer(lambda rows: rows.store.astype(float) ** 2, table).estimate_effects()
    assert_allclose(effects["estimate"], np.arange(1, 120) ** 2)
    assert effects.attrs["note"] == ""


def test_label_keeps_digits_of_requested_values():
    effects = Explainer(predict_curved, X).estimate_effects("x", change=(0.1234567, 1))
    assert effects["change"][0] == "0.1234567 → 1"


@pytest.mark.parametrize("formula", ["y ~ bs(age, 4)", "y ~ np.sqrt(69 - age)"])
@pytest.mark.filterwarnings("ignore:invalid value")
def test_step_outside_model_domain_names_working_changes(formula):
    explainer = Explainer(smf.ols(formula, DATA).fit(), X[["age"]])
    with pytest.raises(ValueError, match=r"\+1 takes 'age' outside its range in X, 18 to 69"):
        explainer.estimate_effects(change=1)
    for change in [(18, 69), "slope"]:
        assert explainer.estimate_effects(change=change)["std_error"][0] > 0


def test_missing_code_in_change_reaches_model_exactly():
    table = pd.DataFrame({"age": [20.0, 30.0, -999.0, 40.0]})
    explainer = Explainer(lambda rows: rows.age.replace(-999, 0), table, missing_values={"age": -999})
    effect = explainer.estimate_effects(change=(-999, 30)).iloc[0]
    assert (effect["change"], effect["estimate"]) == ("missing → 30", 30)


def test_change_accepts_series_of_two_quantiles():
    quantiles = X.x.quantile([0.1, 0.9])
    start, stop = quantiles
    effects = Explainer(predict_curved, X).estimate_effects("x", change=quantiles)
    assert effects["estimate"][0] == pytest.approx(compute_mean_change(X.assign(x=start), X.assign(x=stop)))
