"""The strength of two-way interactions, and H²."""

import numpy as np
import pytest

from effect_widgets import Explainer
from tests.support.tables import make_normal_table
from tests.support.uniform_tables import TABLE_WITH_MISSING, UNIFORM_TABLE


def test_additive_model_has_no_interactions_or_regions():
    X = make_normal_table(500, correlation=0.8).assign(kind=list("pqrst") * 100)
    explainer = Explainer(lambda X: np.sin(X.a) + X.b**2 + np.exp(X.c) + (X.kind == "q"), X)
    ranking = explainer.interactions()
    assert list(ranking) == ["feature", "other", "strength", "h2"]
    assert len(ranking) == 6
    assert not ranking[["strength", "h2"]].to_numpy().any()
    assert all(explainer.regions(feature) == [] for feature in X)
    assert not explainer.disagreement("a").explained.any()


def test_product_interaction_matches_analytic_h2():
    X = UNIFORM_TABLE
    top_pair = Explainer(lambda X: X.a * X.b + X.c, X).interactions().iloc[0]
    assert top_pair.feature == "a"
    assert top_pair.other == "b"
    assert top_pair.strength == pytest.approx(1 / 12, rel=0.04)
    assert top_pair.h2 == pytest.approx(1 / 7, rel=0.04)
    pure_interaction = (X.a - X.a.mean()) * (X.b - X.b.mean())
    assert top_pair.h2 == pytest.approx(pure_interaction.var() / (X.a * X.b).var())
    assert Explainer(lambda X: X.a * X.b, X - 0.5).interactions("b").h2[0] == pytest.approx(1, abs=0.03)


def test_interactions_include_missing_values():
    X = TABLE_WITH_MISSING
    top_pair = Explainer(lambda X: X.a.isna() * X.b, X).interactions().iloc[0]
    is_missing = X.a.isna()
    assert top_pair.feature == "a"
    assert top_pair.other == "b"
    assert top_pair.strength == pytest.approx(((is_missing - is_missing.mean()) * (X.b - X.b.mean())).std(ddof=0))


def test_interactions_screen_wide_table_with_note():
    X = make_normal_table(60, [f"x{index}" for index in range(40)])
    ranking = Explainer(lambda X: X.x17 * X.x31 + 9 * X.x0, X).interactions()
    assert {ranking.feature[0], ranking.other[0]} == {"x17", "x31"}
    assert ranking.attrs["note"].startswith("45 of 780 pairs evaluated, on 60 rows.")


def test_interactions_sample_large_table_with_note():
    explainer = Explainer(lambda X: X.a * X.b, make_normal_table(30_000, "ab"))
    sampled_ranking = explainer.interactions()
    full_ranking = explainer.interactions(max_rows=None)
    assert "on 20,000 of 30,000 rows" in sampled_ranking.attrs["note"]
    assert "on 30,000 rows" in full_ranking.attrs["note"]
    assert sampled_ranking.strength[0] == pytest.approx(1, rel=0.03)
    assert full_ranking.strength[0] == pytest.approx(1, rel=0.03)


def test_bikes_rankings_find_hour_workingday_interaction(bikes):
    explainer = Explainer(*bikes)
    assert explainer.importance().index[0] == "hr"
    assert explainer.interactions("hr").other[0] == "workingday"
    assert explainer.disagreement("hr").index[0] == "workingday"
    assert explainer.regions("hr")[0].rule.startswith("workingday = no")
