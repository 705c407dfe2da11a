"""The options that the notes on ties suggest."""

from unittest.mock import Mock

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from effect_widgets import Explainer
from effect_widgets.data.dependencies import column_dependencies
from tests.data.dependencies.sample_data import find_tie_text, make_source_table, parse_suggested_options

TABLE = make_source_table(400)


@pytest.mark.parametrize(
    ("feature", "function"),
    [
        ("weekday", lambda X: X.weekday > 4),
        ("weekday", lambda X: X.weekday.isin([0, 6])),
        ("weekday", lambda X: X.weekday.map(dict(enumerate([3.5, 1, 4, 1, 5, 9, 2])))),
        ("age", lambda X: np.where(X.age >= 65, 2, 7)),
        ("date", lambda X: X.date.dt.day_of_week > 4),
    ],
)
def test_suggested_function_recomputes_column(feature, function):
    table = TABLE.assign(made=function)
    options = parse_suggested_options(Explainer(lambda X: X.made, table).pdp(feature).notes[0])
    pdp = Explainer(lambda X: X.made, table, **options).pdp(feature, grid=sorted(set(TABLE[feature]))[:60])
    assert_allclose(pdp.values, [np.mean(function(TABLE.assign(**{feature: value}))) for value in pdp.grid])


@pytest.mark.parametrize(("code", "options"), [(np.nan, {}), (-999, {"missing_values": {"a": -999}})])
def test_suggested_function_recomputes_missing_indicator(code, options):
    table = TABLE[["b"]].assign(a=TABLE.a.mask(TABLE.z > 1, code), is_absent=TABLE.z > 1)
    suggested_options = parse_suggested_options(find_tie_text(table, "a", **options))
    pdp = Explainer(lambda X: X.is_absent, table, **options, **suggested_options).pdp("a", grid=[2, 3])
    assert [*pdp.values, pdp.missing] == [0, 0, 1]


def test_interaction_is_not_reported_as_copy():
    text = find_tie_text(TABLE.assign(made=TABLE.age * TABLE.flag), "age", derived=False)
    assert text.startswith("age, flag and made are exactly tied")


def test_refused_function_is_not_suggested():
    table = make_source_table(20_000)[["a", "b"]].eval("total = a + b")
    table.loc[12_345, "total"] += 5
    assert find_tie_text(table, "a").endswith("give its function in derived=.")


def test_function_for_other_format_is_not_suggested():
    table = pl.from_pandas(TABLE[["date", "a"]].assign(is_weekend=TABLE.date.dt.day_of_week > 4))
    assert "lambda" not in find_tie_text(table, "date")


def test_suggested_function_supports_sparse_matrix():
    matrix = sparse.csr_matrix(TABLE[["a", "b"]].eval("total = a + b").to_numpy())
    options = parse_suggested_options(find_tie_text(matrix, 0))
    pdp = Explainer(lambda X: X.toarray()[:, 2], matrix, **options).pdp(0, grid=[1])
    assert_allclose(pdp.values, 1 + TABLE.b.mean())


def test_hint_is_validated_once_without_repeating_detection(monkeypatch):
    explainer = Explainer(lambda X: X.total, TABLE[["a", "b"]].eval("total = a + b"))
    build_column = Mock(wraps=column_dependencies.build_declared_column)
    monkeypatch.setattr(column_dependencies, "build_declared_column", build_column)
    monkeypatch.delattr(column_dependencies, "FormulaDetector")
    for name in ("a", "b", "total"):
        assert "pass derived=" in explainer.pdp(name).notes[0]
    assert build_column.call_count == 1
