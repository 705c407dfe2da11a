"""The groups of rows: from the option, from a fit, and as blocks of a time series."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_array_equal
from scipy import signal, stats
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from effect_widgets import Explainer
from effect_widgets.data.tables.row_groups import find_default_groups

RNG = np.random.default_rng(0)
X = pd.DataFrame({"x": RNG.normal(size=200), "patient": np.arange(200) // 4, "site": np.arange(200) // 20})
Y = (X.x + RNG.normal(size=200)).rename("y")
DATES = pd.date_range("2020-01-01", periods=200)
TEN_BLOCKS = np.arange(200) // 20


def get_groups(table, model=lambda X: X.x, **options):
    return Explainer(model, table, **options).scope.table.row_groups


def fit_ols(**fit_options):
    return smf.ols("y ~ x", X.assign(y=Y)).fit(**fit_options)


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        (DATES, TEN_BLOCKS),
        (DATES[::-1], TEN_BLOCKS[::-1]),
        (DATES.to_period("D"), TEN_BLOCKS),
        (DATES.tz_localize("Asia/Tokyo"), TEN_BLOCKS),
        (pd.Index(DATES.date), TEN_BLOCKS),
        (pd.MultiIndex.from_product([DATES[:50], list("abcd")]), TEN_BLOCKS),
    ],
)
def test_sorted_dates_give_time_blocks(index, expected):
    groups = get_groups(X.set_axis(index))
    assert groups.are_time_blocks
    assert_array_equal(groups.codes, expected)
    assert get_groups(X.set_axis(index), groups=False) is None


@pytest.mark.parametrize(
    "index", [DATES[RNG.permutation(200)], DATES.insert(200, pd.NaT)[1:], DATES[:4].repeat(50), DATES[:20], X.index]
)
def test_other_index_gives_no_groups(index):
    assert get_groups(X[: len(index)].set_axis(index)) is None


@pytest.mark.parametrize("repeat_counts", [RNG.integers(1, 8, 60), [500] + [1] * 59])
def test_repeated_dates_stay_in_one_block(repeat_counts):
    index = DATES[:60].repeat(repeat_counts)
    codes = find_default_groups(index, []).codes
    assert_array_equal(np.unique(codes), np.arange(10))
    assert pd.Series(codes).groupby(index).nunique().max() == 1


def test_short_period_is_divided_again():
    assert_array_equal(get_groups(X.set_axis(DATES)).select_codes(np.arange(160, 200)), np.arange(40) // 4)


@pytest.mark.parametrize(("row_count", "autocorrelation"), [(300, 0.7), (1000, 0.9), (5000, 0.95)])
def test_time_blocks_cover_mean_of_autocorrelated_series(row_count, autocorrelation):
    noise = np.random.default_rng(0).normal(size=(400, row_count + 100))
    series = signal.lfilter([1], [1, -autocorrelation], noise)[:, 100:]
    codes = find_default_groups(pd.date_range("2000", periods=row_count), []).codes
    block_means = pd.DataFrame(series.T).groupby(codes).mean()
    assert 0.91 <= np.mean(stats.ttest_1samp(block_means, 0).pvalue > 0.05) <= 0.98


def test_fit_declares_groups():
    by_patient = fit_ols(cov_type="cluster", cov_kwds={"groups": X.patient})
    by_site = fit_ols(cov_type="cluster", cov_kwds={"groups": X.site})
    assert_array_equal(get_groups(X.set_axis(DATES), by_patient).codes, X.patient)
    assert_array_equal(get_groups(X, [fit_ols(), by_patient, by_site]).codes, X.site)
    assert_array_equal(get_groups(X, by_site, groups="patient").codes, X.patient)
    assert get_groups(X, by_site, groups=False) is None
    assert_array_equal(get_groups(X, fit_ols(cov_type="HAC", cov_kwds={"maxlags": 3})).codes, TEN_BLOCKS)


def test_groups_accepts_index_level():
    assert_array_equal(get_groups(X.set_index(["site", "patient"]), groups="patient").codes, X.patient)


def test_unused_identifier_is_not_feature():
    model = make_pipeline(make_column_transformer(("passthrough", ["x"])), Ridge()).fit(X, Y)
    explainer = Explainer(model, X, Y, groups="patient", derived=False)
    assert explainer.features == ["x", "site"]
    assert explainer.fixed_columns == {"patient": "it identifies the groups, and the model does not use it"}
    assert explainer.residuals("patient", bins=5).counts.sum() == 200
    assert "site" in Explainer(model, X, groups="site", derived=False).features
    assert "patient" in Explainer(Ridge().fit(X, Y), X, groups="patient", derived=False).features


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (True, "groups=True names no groups"),
        ("patent", "Did you mean 'patient'"),
        (X[["patient", "site"]], "one label for each row; got 2 columns"),
        (X.patient.where(X.index != 3), "missing in row 3"),
        (X.site % 2, "has 2 different labels"),
    ],
)
def test_groups_rejects_invalid_labels(groups, message):
    with pytest.raises(ValueError, match=message):
        get_groups(X, groups=groups)
