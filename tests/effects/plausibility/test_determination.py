"""Features that many others determine, for which agreement with ALE proves nothing."""

import numpy as np
import pandas as pd
import pytest

from effect_widgets import Explainer
from effect_widgets.effects.plausibility.plausibility_model import PlausibilityModel
from tests.support.tables import make_normal_table

TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 6)), columns=list("abcdef"))
SOURCES = TABLE[list("abcde")]


@pytest.mark.parametrize(
    "values",
    [
        pytest.param((SOURCES**2).mean(axis=1), id="mean of squares"),
        pytest.param(SOURCES.max(axis=1), id="maximum"),
        pytest.param(SOURCES.median(axis=1), id="median"),
        pytest.param(np.hypot(TABLE.a - TABLE.b, TABLE.c - TABLE.d), id="distance"),
        pytest.param(SOURCES.sum(axis=1) > 0, id="threshold of sum"),
    ],
)
def test_verdict_is_unclear_for_function_of_many_columns(values):
    verdict = Explainer(lambda X: X.made * 1.0, TABLE.assign(made=values)).verdict("made")
    assert verdict.status == "unclear"
    assert "predict made almost exactly" in verdict.message


def test_verdict_is_unclear_for_bins_of_sorted_column():
    table = TABLE.assign(made=np.digitize(TABLE.a, [-1, 0, 1])).sort_values("a", ignore_index=True)
    assert Explainer(lambda X: X.made, table).verdict("made").status == "unclear"


def test_verdict_is_harmless_for_noisy_function():
    table = SOURCES.assign(made=SOURCES.sum(axis=1) + 0.5 * TABLE.f)
    assert Explainer(lambda X: X.made, table).verdict("made").status == "harmless"


@pytest.mark.parametrize(("noise_scale", "expected"), [(0.07, True), (0.14, False), (1, False)])
def test_sum_of_ranks_in_long_table_is_determined_above_99_percent(noise_scale, expected):
    X = make_normal_table(1_200, "abcdef")
    noise = noise_scale * X.pop("f")
    total = X.rank().sum(axis=1)
    table = Explainer(lambda X: X.made, X.assign(made=total / total.std() + noise)).scope.table
    assert PlausibilityModel(table, table.get_feature("made")).is_nearly_determined == expected
