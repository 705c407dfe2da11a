"""The size of a finding on a sentinel, and the option that it suggests."""

import ast
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from effect_widgets import Explainer
from effect_widgets.effects.diagnostics.sentinels import detect_sentinels
from tests.effects.diagnostics.column_checks import run_detector

VALUES = np.tile(np.arange(20, 61), 3)
DATES = pd.date_range("2020-01-01", periods=100, freq="30D")


def parse_option(message):
    return ast.literal_eval(message.partition("missing_values=")[2].removesuffix("."))


def test_sentinel_size_is_weighted_shift_from_median():
    X = pd.DataFrame({"x": np.r_[VALUES, -999, -999, 999, 999, 999], "z": np.r_[np.ones(123), 1, -1, 2, 2, 2]})
    weights = np.r_[np.ones(123), 1, 1, 2, 2, 0]
    explainer = Explainer(lambda X: X.x * X.z, X, sample_weight=weights)
    (finding,) = [row for row in explainer.diagnose_model().itertuples() if row.kind == "sentinel"]
    assert finding.x == 999
    assert finding.size == pytest.approx((2 * 1039 + 4 * 2 * 959) / 6)
    assert "x is −999 or 999 in 4 rows" in finding.message


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([*VALUES, -999.9, -999.9], dtype="float32"),
        pd.Series([*VALUES, 2**63 - 1, 2**63 - 1]),
        pd.Series([*VALUES, -1, -1, -1, -1, -1, None], dtype="Int16"),
        pd.Series([*map(Decimal, VALUES.tolist()), Decimal("99.9"), Decimal("99.9")] * 3),
        pd.Series([*DATES, pd.Timestamp("1900-01-01"), pd.Timestamp("1900-01-01")]),
        pd.Series([*DATES, pd.Timestamp("1970-01-01"), pd.Timestamp("1970-01-01")]).dt.tz_localize("Asia/Tokyo"),
        pd.Series(pd.to_timedelta([*VALUES, 99999, 99999], unit="D")),
    ],
    ids=lambda column: str(column.dtype),
)
def test_sentinel_option_works_and_keeps_earlier_codes(column):
    X = pd.DataFrame({"x": column, "it's": np.resize(["a", "?", "b"], len(column))})

    def predict(X):
        return np.ones(len(X))

    (finding,) = run_detector(detect_sentinels, Explainer(predict, X, missing_values={"it's": "?"}))
    option = parse_option(finding.message)
    assert option["it's"] == "?"
    explainer = Explainer(predict, X, missing_values=option)
    assert run_detector(detect_sentinels, explainer) == []
    assert explainer.m_plot("x").left_out == (column.isna() | (column == column.dropna().iloc[-1])).sum()


def test_sentinel_option_keeps_codes_of_same_column():
    X = pd.DataFrame({"x": np.r_[VALUES, -999, -999, 999, 999]})
    (finding,) = run_detector(detect_sentinels, Explainer(lambda X: X.x, X, missing_values={"x": -999}))
    assert parse_option(finding.message) == {"x": [-999, 999]}


def test_sentinel_is_reported_only_in_its_segment():
    X = pd.DataFrame({"x": np.r_[VALUES, -999, -999], "site": ["a"] * 100 + ["b"] * 25})
    segments = Explainer(lambda X: X.x, X).split("site")
    assert [len(run_detector(detect_sentinels, segment)) for segment in segments.values()] == [0, 1]
