"""The findings of the kind ``misfit``."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from effect_widgets import Explainer
from effect_widgets.effects.diagnostics.detector import DetectorInput
from effect_widgets.effects.diagnostics.misfit import detect_misfits
from tests.support.tables import make_normal_table

ROW_COUNT = 600


def predict_a(X):
    return X.a


def find_misfits(X, y, model=predict_a, **options):
    scope = Explainer(model, X, y, derived=False, **options).scope
    detector_input = DetectorInput(scope.create_context(), scope.handle.get_plausibility_model)
    return detect_misfits(detector_input, scope.table.features, [])


@pytest.fixture
def noise():
    return np.random.default_rng(1).normal(0, 0.5, ROW_COUNT)


@pytest.mark.parametrize(
    "values",
    [np.arange(10), pd.date_range("2024-01-01", periods=10), pd.Categorical(list("abcdefghij"), ordered=True)],
    ids=["numbers", "dates", "ordered"],
)
def test_misfit_has_range_and_weighted_mean_residual(values, noise):
    level_indices = np.arange(ROW_COUNT) % 10
    X = make_normal_table(ROW_COUNT, "a").assign(level=values[level_indices])
    is_shifted = (level_indices >= 4) & (level_indices <= 6)
    residuals = noise - is_shifted
    weights = 1 + (X.a > 0)
    (finding,) = find_misfits(X, X.a + residuals, sample_weight=weights)
    assert (finding.feature, finding.x, finding.interval) == ("level", values[5], (values[4], values[6]))
    assert finding.size == pytest.approx(-np.average(residuals[is_shifted], weights=weights[is_shifted]))
    assert "(180 rows)" in finding.message
    assert "too high" in finding.message


def test_misfit_locates_category_and_missing_values(noise):
    X = make_normal_table(ROW_COUNT, "ab").assign(kind=np.tile(list("uvw"), ROW_COUNT // 3))
    X["b"] = X.b.mask(X.b > 1)
    findings = {finding.feature: finding for finding in find_misfits(X, X.a + noise + (X.kind == "v") + 2 * X.b.isna())}
    assert set(findings) == {"b", "kind"}
    assert np.isnan(findings["b"].x)
    assert findings["kind"].x == "v"
    assert "Where b is missing" in findings["b"].message


def test_misfit_is_not_repeated_for_correlated_features(noise):
    X = make_normal_table(ROW_COUNT, "abc", correlation=0.9)
    assert [finding.feature for finding in find_misfits(X, X.a + noise + 2 * (X.b > 0.8))] == ["b"]


def test_overall_bias_is_one_finding_without_location(noise):
    X = make_normal_table(ROW_COUNT)
    (finding,) = find_misfits(X, X.a + noise + 1)
    assert (finding.x, finding.size) == (None, pytest.approx(1 + noise.mean()))


def test_misfit_ignores_negligible_and_unweighted_errors(noise):
    X = make_normal_table(ROW_COUNT)
    assert not find_misfits(X, X.a + 0.05 * (X.b > 0))
    assert not find_misfits(X, X.a + noise + 3 * (X.b > 1), sample_weight=1.0 * (X.b <= 1))


def test_misfit_counts_groups_instead_of_rows(noise):
    rng = np.random.default_rng(0)
    groups = np.arange(ROW_COUNT) // 20
    X = make_normal_table(ROW_COUNT, "a").assign(site=rng.normal(size=30)[groups])
    y = X.a + noise + rng.normal(size=30)[groups]
    assert find_misfits(X, y)
    assert not find_misfits(X, y, groups=groups)


def test_misfit_counts_frequency_weights_as_rows():
    X = pd.DataFrame({"a": np.repeat([0.2, 0.4, 0.6], 2)})
    y = [0, 1] * 3
    counts = [800, 200, 400, 600, 400, 600]
    (finding,) = find_misfits(X, y, sample_weight=counts, weights_are_counts=True)
    assert (finding.x, finding.size) == (0.4, pytest.approx(0.2))


def test_misfit_is_skipped_for_uncalibrated_model(noise):
    X = make_normal_table(ROW_COUNT, "ab")
    y = X.a + 2 * noise > 1.5
    frame = Explainer(LogisticRegression(class_weight="balanced").fit(X, y), X, y).diagnose_model()
    assert frame.empty
    assert "Could not check misfit: the predictions are not calibrated" in frame.attrs["note"]


def predict_rate(X):
    return np.exp(X.a / 2 - 3)


OUTCOME_SAMPLERS = {
    "skewed": lambda rng, X: predict_rate(X) + rng.lognormal(0, 1, len(X)) - np.exp(0.5),
    "heteroscedastic": lambda rng, X: predict_rate(X) + np.exp(X.b) * rng.standard_t(3, len(X)),
    "events": lambda rng, X: rng.random(len(X)) < predict_rate(X),
    "claims": lambda rng, X: rng.poisson(predict_rate(X)) * rng.lognormal(-0.5, 1, len(X)),
}


@pytest.mark.slow
@pytest.mark.parametrize("outcome_name", OUTCOME_SAMPLERS)
def test_misfit_is_rare_for_correct_model(outcome_name):
    X = make_normal_table(2_000)
    sample_outcomes = OUTCOME_SAMPLERS[outcome_name]
    outcome_samples = [sample_outcomes(np.random.default_rng(seed), X) for seed in range(1, 51)]
    assert sum(bool(find_misfits(X, y, predict_rate)) for y in outcome_samples) <= 2
