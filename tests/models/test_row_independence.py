"""Models whose prediction for a row depends on the rest of the batch, and the fixes that the error suggests."""

from functools import cache, partial
from itertools import count

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.stats import zscore
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, scale

from effect_widgets import Explainer
from effect_widgets.data import batch_dependence
from effect_widgets.data.batch_dependence import BatchDependenceCheck
from effect_widgets.data.informative_rows import select_informative_rows
from effect_widgets.data.tables.adapters import create_table_adapter
from tests.models.linear_data import X, Y
from tests.models.sales_data import RNG

COLORS = pd.DataFrame({"colour": np.random.default_rng(1).choice(["blue", "green", "red"], 200), "x": X.a[:200]})
ONE_HOT_MODEL = LinearRegression().fit(
    pd.get_dummies(COLORS, drop_first=True), 10 * (COLORS.colour != "blue") + COLORS.x
)
OLS_WITH_CONSTANT = sm.OLS(Y, sm.add_constant(X)).fit()


def predict_with_get_dummies(X):
    """Encode ``X`` and predict. The category that ``drop_first`` drops depends on the batch."""
    dummies = pd.get_dummies(X, drop_first=True)
    return ONE_HOT_MODEL.predict(dummies.reindex(columns=ONE_HOT_MODEL.feature_names_in_, fill_value=0))


@pytest.mark.parametrize(
    ("model", "table"),
    [
        (predict_with_get_dummies, COLORS),
        (lambda X: X.a.rank(pct=True), X),
        (lambda X: X.a + X.b.shift(fill_value=0), X),
        (lambda X: X.a.cumsum(), X),
        (lambda X: (X.a - X.a.mean()) / X.a.std(), X),
        (lambda X: pd.get_dummies(X.k.astype(str)) @ np.arange(30), X.assign(k=np.arange(400) % 30)),
    ],
)
def test_batch_dependent_model_is_rejected(model, table):
    with pytest.raises(ValueError, match=r"(each row independently|on \d+ of its rows).*category dtype"):
        Explainer(model, table)


def test_category_dtype_or_transform_fixes_get_dummies():
    for explainer in (
        Explainer(predict_with_get_dummies, COLORS.astype({"colour": "category"})),
        Explainer(ONE_HOT_MODEL, COLORS, transform=lambda X: pd.get_dummies(X, drop_first=True)),
    ):
        assert_allclose(explainer.ceteris_paribus("colour", 0).values, COLORS.x[0] + np.array([0, 10, 10]))


def test_add_constant_works_on_constant_columns():
    for model in (
        lambda X: OLS_WITH_CONSTANT.predict(sm.add_constant(X)),
        lambda X: OLS_WITH_CONSTANT.predict(sm.add_constant(X, has_constant="add")),
        OLS_WITH_CONSTANT,
    ):
        assert_allclose(Explainer(model, X).ceteris_paribus("a", 0, grid=[0, 1], anchor=0).values, [0, 1])


def test_precomputed_lag_column_is_accepted():
    explainer = Explainer(lambda X: X.a + X.lag, X.assign(lag=X.b.shift(fill_value=0)))
    assert_allclose(explainer.ceteris_paribus("a", 1, grid=[0]).values, X.b[0])


def test_stochastic_model_is_accepted():
    explainer = Explainer(lambda X: 1.0 * (RNG.random(len(X)) < 0.5 + 0.4 * np.sign(X.a)), X)
    assert_allclose(explainer.pdp("a", grid=[-1, 1]).values, [0.1, 0.9], atol=0.06)


@cache
def make_mixed_table(seed, row_count=1_500):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(row_count, 20))).add_prefix("x")
    return table.assign(
        x=rng.lognormal(size=row_count),
        capped=rng.uniform(0, 10, row_count).clip(max=8),
        grade=rng.integers(1, 4, row_count),
        rating=rng.choice(5, row_count, p=[0.1, 0.1, 0.15, 0.64, 0.01]),
        incomplete=np.where(rng.permutation(row_count) < 3, np.nan, rng.binomial(2, 0.1, row_count)),
        city=rng.choice(list("abcd"), row_count, p=[0.7, 0.2, 0.09, 0.01]),
    )


BATCH_DEPENDENT_TERMS = {
    "quantile": lambda X: X.x.clip(upper=X.x.quantile(0.9)),
    "outer quantile": lambda X: X.x7.clip(lower=X.x7.quantile(0.001)),
    "tied quantile": lambda X: X.capped.clip(upper=X.capped.quantile(0.9)),
    "common quantile": lambda X: X.rating.clip(upper=X.rating.quantile(0.9)),
    "outlier rule": lambda X: X.x.where(X.x < X.x.mean() + 5 * X.x.std(), 0),
    "median": lambda X: X.x3 > np.median(X.x3),
    "rank": lambda X: X.x5.rank(pct=True),
    "mean": lambda X: 0.01 * (X.x9 - X.x9.mean()),
    "maximum": lambda X: X.x / X.x.max(),
    "tied maximum": lambda X: X.grade / X.grade.max(),
    "mode": lambda X: X.city == X.city.mode()[0],
    "imputed mode": lambda X: X.incomplete.fillna(X.incomplete.mode()[0]),
    "group mean": lambda X: X.groupby("city").x.transform("mean"),
    "category codes": lambda X: X.city.astype("category").cat.codes,
    "lag": lambda X: X.x2.shift(12, fill_value=0),
    "sort order": lambda X: np.sort(X.x4),
    "row number": lambda X: np.arange(len(X)) / 10,
    "noisy quantile": lambda X: X.x.clip(upper=X.x.quantile(0.9)) + RNG.normal(0, 0.01, len(X)),
}


@cache
def select_validation_rows(seed, row_count):
    adapter = create_table_adapter(make_mixed_table(seed, row_count))
    return adapter, select_informative_rows(adapter)


def find_symptom(function, seed, row_count, baseline_column_count=0, is_deterministic=False):
    """Run the check alone, on ``function`` plus the sum of the first ``baseline_column_count`` columns."""
    table = make_mixed_table(seed, row_count)
    baseline = table.iloc[:, :baseline_column_count].to_numpy(float).sum(axis=1)
    adapter, row_indices = select_validation_rows(seed, row_count)
    values_by_batch = {}

    def compute_rows(indices):
        key = indices.tobytes()
        if not is_deterministic or key not in values_by_batch:
            batch = table.take(indices).reset_index(drop=True)
            values_by_batch[key] = baseline[indices] + np.asarray(function(batch), dtype=float)
        return values_by_batch[key][None]

    return BatchDependenceCheck(adapter, row_indices, compute_rows(row_indices), compute_rows).find_symptom()


@pytest.fixture
def slow_calls(monkeypatch):
    """Make every call appear to take half a second."""
    monkeypatch.setattr(batch_dependence, "perf_counter", partial(next, count(step=0.5)))


@pytest.mark.parametrize("name", BATCH_DEPENDENT_TERMS)
def test_one_batch_dependent_term_is_rejected(name):
    with pytest.raises(ValueError, match="each row independently"):
        Explainer(lambda X: X.iloc[:, :20].to_numpy().sum(axis=1) + BATCH_DEPENDENT_TERMS[name](X), make_mixed_table(0))


@pytest.mark.slow
@pytest.mark.parametrize("name", BATCH_DEPENDENT_TERMS)
def test_one_batch_dependent_term_is_found_for_every_seed(name):
    for seed in range(1, 40):
        assert find_symptom(BATCH_DEPENDENT_TERMS[name], seed, 1_500, 20, "noisy" not in name), seed


@pytest.mark.usefixtures("slow_calls")
@pytest.mark.parametrize("name", BATCH_DEPENDENT_TERMS)
def test_one_batch_dependent_term_is_found_in_slow_model(name):
    assert find_symptom(BATCH_DEPENDENT_TERMS[name], 0, 1_500, 20, "noisy" not in name)


@pytest.mark.parametrize("seeds", [range(2), pytest.param(range(2, 40), marks=pytest.mark.slow)])
def test_formula_with_batch_median_is_rejected(seeds):
    for seed in seeds:
        table = make_mixed_table(seed, 300)[["x", "x0"]]
        with pytest.raises(ValueError, match="each row independently"):
            Explainer(smf.ols("x0 ~ I(x > np.median(x))", table).fit(), table)


class CenteringStep(TransformerMixin, BaseEstimator):
    """A step that centers each batch on its own mean."""

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X - X.mean()


@pytest.mark.parametrize("step", [FunctionTransformer(zscore), FunctionTransformer(scale), CenteringStep()])
def test_pipeline_with_batch_dependent_step_is_rejected(step):
    with pytest.raises(ValueError, match="each row independently"):
        Explainer(make_pipeline(step, LinearRegression()).fit(X, Y), X)


def test_constant_statistic_fixes_batch_quantile():
    table = make_mixed_table(0)
    limit = table.x.quantile(0.9)
    assert Explainer(lambda X: X.x.clip(upper=limit), table).pdp("x").values.max() == pytest.approx(limit)


def predict_in_half_precision(X):
    """Return predictions whose rounding depends on the batch size."""
    values = X.x0.to_numpy() + X.x1.to_numpy()
    return values.astype(np.float16 if len(X) > 1 else np.float32).astype(float)


def predict_with_reindexed_dummies(X):
    return pd.get_dummies(X.city).reindex(columns=list("bcd"), fill_value=False) @ np.array([1.0, 2, 3])


VALID_FUNCTIONS = {
    "rounding": predict_in_half_precision,
    "noise": lambda X: X.x * RNG.lognormal(0, 0.5, len(X)),
    "rare noise": lambda X: X.x + (RNG.random(len(X)) < 0.01),
    "seeded noise": lambda X: 1.0 * np.random.default_rng(0).poisson(X.x),
    "missing predictions": lambda X: X.x + X.incomplete,
    "reindexed dummies": predict_with_reindexed_dummies,
}


@pytest.mark.parametrize("name", VALID_FUNCTIONS)
def test_valid_function_is_accepted(name):
    assert Explainer(VALID_FUNCTIONS[name], make_mixed_table(0, 500)).n_rows == 500


@pytest.mark.slow
@pytest.mark.parametrize("name", VALID_FUNCTIONS)
def test_valid_function_has_no_symptom_for_any_seed(name):
    for seed in range(1, 40):
        assert find_symptom(VALID_FUNCTIONS[name], seed, 500) is None, seed


@pytest.mark.usefixtures("slow_calls")
@pytest.mark.parametrize("name", VALID_FUNCTIONS)
def test_valid_slow_function_has_no_symptom(name):
    assert find_symptom(VALID_FUNCTIONS[name], 0, 500) is None


def test_function_that_fails_on_one_row_gets_padded_batches():
    explainer = Explainer(lambda X: np.squeeze(X)[:, 0] * 2, X.to_numpy())
    assert_allclose(explainer.ceteris_paribus(0, 3, grid=[5]).values, [10])
    assert_allclose(explainer.sample(1).predictions(), 2 * X.to_numpy()[explainer.sample(1).ice(0).rows, 0])


@pytest.mark.usefixtures("slow_calls")
@pytest.mark.parametrize(("columns", "expected_call_count"), [(slice("x"), 3), (slice(None), 5)])
def test_slow_model_gets_few_calls(columns, expected_call_count):
    batch_sizes = []

    def predict(X):
        batch_sizes.append(len(X))
        return X.x

    Explainer(predict, make_mixed_table(0).loc[:, columns])
    assert len(batch_sizes) == expected_call_count
    assert sum(batch_sizes) < 2_500


def test_output_kind_is_inferred_from_extreme_rows():
    table = pd.DataFrame({"a": np.r_[np.linspace(0, 1, 500), 3, np.linspace(0, 1, 500)]})
    explainer = Explainer(lambda X: np.column_stack([X.a, 1 - X.a]), table)
    assert "probability" not in explainer.pdp("a").output_label
