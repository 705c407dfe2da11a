"""The samples of rows on which dependencies are screened."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from effect_widgets import Explainer
from tests.support.tables import make_normal_table


def read_columns(X):
    return Explainer(lambda X: np.zeros(len(X)), X, derived=False).scope.table.dependencies.columns


@pytest.mark.parametrize("copy_count", [1, 4])
def test_distinct_screen_rows_are_first_rows_without_copies(copy_count):
    X = pd.concat([make_normal_table(500, "abcdef")] * copy_count, ignore_index=True)
    columns = read_columns(X)
    expected = X.iloc[columns.shuffled_rows].drop_duplicates().index
    assert_array_equal(columns.choose_distinct_screen_rows(), expected[:300])
    assert_array_equal(columns.distinct_rows, expected)


def test_distinct_screen_rows_of_small_table_have_no_copy():
    X = make_normal_table(40, "abcdef")
    assert len(read_columns(pd.concat([X, X[:2]])).choose_distinct_screen_rows()) == 40


def test_distinct_rows_keep_rows_that_differ_in_sign_or_order():
    X = make_normal_table(100, "abcdef")
    variants = [X, -X, X.assign(a=X.b, b=X.a), X.assign(a=-X.a, b=-X.b)]
    assert len(read_columns(pd.concat(variants)).distinct_rows) == 400
