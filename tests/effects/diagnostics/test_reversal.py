"""The findings of the kind ``reversal``."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor

from effect_widgets import Explainer
from effect_widgets.effects.diagnostics.detector import DetectorInput
from effect_widgets.effects.diagnostics.reversal import detect_reversal

AGES = pd.DataFrame({"age": np.tile(np.arange(18, 91), 10), "scale": np.repeat(np.arange(10) / 4.5, 73)})


def find_reversals(model, X, y=None, **options):
    scope = Explainer(model, X, y, **options).scope
    detector_input = DetectorInput(scope.create_context(), scope.handle.get_plausibility_model)
    return detect_reversal(detector_input, scope.table.get_feature("age"))


def test_reversal_finds_dip_at_one_value_and_measures_all_rows():
    weights = 1 + AGES.scale
    (finding,) = find_reversals(lambda X: X.age - 30 * X.scale * (X.age == 67), AGES, sample_weight=weights)
    assert (finding.x, finding.interval) == (66, (66, 67))
    assert finding.size == pytest.approx(30 * np.average(AGES.scale, weights=weights) - 1)
    assert "mostly rises with age, but falls by" in finding.message


@pytest.mark.parametrize(("y_sign", "assessment"), [(1, "may well be real"), (-1, "may be an artifact")])
def test_reversal_states_whether_y_agrees(y_sign, assessment):
    (finding,) = find_reversals(lambda X: abs(X.age - 40), AGES, y_sign * abs(AGES.age - 40) + AGES.scale)
    assert (finding.x, finding.size) == (40, pytest.approx(22))
    assert assessment in finding.message


@pytest.mark.parametrize(
    "model",
    [lambda X: X.age, lambda X: X.age - 4 * (X.age == 67), lambda X: X.scale],
    ids=["monotonic", "small dip", "flat"],
)
def test_reversal_needs_visible_size(model):
    assert not find_reversals(model, AGES)


def test_reversal_ignores_tail_with_few_rows():
    X = pd.concat([AGES, pd.DataFrame({"age": [120], "scale": [1.0]})], ignore_index=True)
    assert not find_reversals(lambda X: X.age * (X.age < 100), X)


@pytest.mark.parametrize(("curvature", "finding_count"), [(0, 0), (4, 1)])
def test_reversal_distinguishes_shape_from_noise_of_forest(curvature, finding_count):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.uniform(-1, 1, 300)})
    forest = RandomForestRegressor(10, random_state=0).fit(X, X.age + curvature * X.age**2 + rng.normal(0, 0.5, 300))
    assert len(find_reversals(forest, X, engine="generic")) == finding_count
