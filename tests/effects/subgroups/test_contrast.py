"""Rules that distinguish selected rows from the other rows."""

import numpy as np
import pytest

from effect_widgets import Explainer, datasets
from tests.effects.subgroups.rule_evaluation import MIXED_TABLE, evaluate_rule
from tests.support.tables import make_normal_table


@pytest.mark.slow
@pytest.mark.parametrize("table", [MIXED_TABLE, datasets.load_penguins()[0], make_normal_table(100, range(200))])
def test_contrast_limits_false_positives_on_random_rows(table):
    explainer = Explainer(lambda X: np.zeros(len(X)), table)
    rng = np.random.default_rng(1)
    selections = [rng.choice(len(table), size, replace=False) for size in (1, 2, 3, 10, 50) * 10]
    false_positive_count = sum(len(explainer.contrast(row_indices)) > 0 for row_indices in selections)
    assert false_positive_count <= 2


def test_contrast_fractions_use_all_weighted_rows():
    X = make_normal_table(30_000, correlation=0.7)
    is_selected = X.a > 1
    weights = 1 + (X.c > 0) * X.b.abs()
    result = Explainer(lambda X: X.a, X, sample_weight=weights).contrast(is_selected)
    assert len(result) == 2
    for rule, selected_fraction, unselected_fraction in result.values:
        matches = evaluate_rule(rule, X)
        assert selected_fraction == pytest.approx(np.average(matches[is_selected], weights=weights[is_selected]))
        assert unselected_fraction == pytest.approx(np.average(matches[~is_selected], weights=weights[~is_selected]))
