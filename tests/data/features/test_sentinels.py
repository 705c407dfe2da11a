"""Which values of a column are sentinels."""

from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

from effect_widgets.data.features import distribution
from effect_widgets.data.features.feature import Feature

RNG = np.random.default_rng(0)
AGES = RNG.integers(18, 91, 600)
INCOMES = RNG.lognormal(10, 0.8, 600)
RATINGS = RNG.integers(1, 6, 600)
COUNTS = RNG.poisson(2, 600)
NORMALS = RNG.normal(size=600)
IS_SELECTED = RNG.random(600) < 0.25


def find_sentinel_values(values, weights=None):
    return Feature("x", 0, pd.Series(values), weights, is_categorical=False).sentinels.values


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (AGES, (0,)),
        (AGES, (99,)),
        (AGES, (-999, 0, 9999)),
        (AGES, (997, 998, 999)),
        (AGES, (365243,)),
        (INCOMES, (-1,)),
        (INCOMES, (-9, -8, -7)),
        (INCOMES, (99999999,)),
        (RATINGS, (8, 9)),
        (RATINGS, (77, 88, 99)),
        (np.abs(COUNTS - 2), (-1,)),
        (NORMALS, (-99.9,)),
        (NORMALS, (-1e30, 65535)),
    ],
)
def test_sentinels_include_isolated_codes(values, codes):
    assert find_sentinel_values(np.r_[values, np.repeat(codes, 10)]) == codes


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(np.where(IS_SELECTED, 0, INCOMES), id="mass at zero"),
        pytest.param(np.where(IS_SELECTED, AGES, 0), id="mostly zero"),
        pytest.param(COUNTS, id="counts"),
        pytest.param(np.minimum(AGES + 20, 99), id="top-coded integers"),
        pytest.param(np.minimum(INCOMES, 99_999), id="top-coded tail"),
        pytest.param(RATINGS + 4, id="ratings to 9"),
        pytest.param(RATINGS - 2, id="ratings from -1"),
        pytest.param(RATINGS - 3, id="ratings from -2"),
        pytest.param(3 * (RATINGS % 4), id="ratings in steps of 3"),
        pytest.param(np.sign(NORMALS), id="signs"),
        pytest.param(RNG.poisson(4, 600) - 1, id="lower tail at -1"),
        pytest.param(100 * RATINGS - 1, id="prices"),
        pytest.param(np.cos(AGES % 12 * np.pi / 6), id="cosines"),
        pytest.param(np.r_[AGES, -999], id="not repeated"),
    ],
)
def test_sentinels_exclude_real_values(values):
    assert find_sentinel_values(values) == ()


def test_sentinels_count_rows_with_positive_weight():
    values = np.r_[AGES, -999, -999, 9999, 9999]
    assert find_sentinel_values(values, np.r_[np.full(602, 1e-3), 0, 0]) == (-999,)


def test_sentinels_of_long_column_include_code_outside_sample():
    values = np.tile(AGES, 20)
    values[[1, 2, 4]] = 365243
    assert find_sentinel_values(values) == (365243,)


@pytest.mark.parametrize("repeat_count", [1, 20])
def test_sentinels_share_one_short_sort_with_axis(monkeypatch, repeat_count):
    count_values = Mock(wraps=distribution._count_distinct_values)
    monkeypatch.setattr(distribution, "_count_distinct_values", count_values)
    feature = Feature("x", 0, pd.Series(np.tile(COUNTS, repeat_count)), None, is_categorical=False)
    assert feature.encoding.tail_statistics.central_range is None
    assert feature.sentinels.values == ()
    (call,) = count_values.call_args_list
    assert len(call.args[0]) <= 5_000


def test_histogram_has_own_bar_for_sentinel():
    values = np.r_[np.zeros(30), np.arange(1, 5001) * 100, np.full(20, -999)]
    histogram = Feature("x", 0, pd.Series(values), None, is_categorical=False).histogram
    for centers, weights in [(histogram.bar_centers, histogram.bar_weights), histogram.fine_histogram]:
        assert (centers[0], weights[0]) == (-999, 20)
        assert centers[1] >= 0
        assert weights.sum() == len(values)
