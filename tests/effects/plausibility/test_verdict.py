"""Whether implausible rows change the PDP materially."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from effect_widgets import Explainer, datasets
from effect_widgets.effects.plausibility.verdict import may_mislead
from effect_widgets.widget.simulator import MODEL_FACTORIES
from tests.support.models import CountingModel
from tests.support.tables import make_normal_table
from tests.support.widgets import collect_html, find_control

CORRELATED_TABLE = datasets.make_correlated(correlation=0.95).X


def predict_with_extrapolation_error(X):
    """Return x3 plus a term that is near zero on the data, where x1 is close to x2, and large elsewhere."""
    return X.x3 + 3 * (X.x1 - X.x2) ** 2


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("model_name", "expected_status"),
    [("linear", "harmless"), ("true function", "harmless"), ("polynomial", "misleading")],
)
def test_misleading_verdict_requires_extrapolation_error(model_name, expected_status, seed):
    data = datasets.make_correlated(correlation=0.95, random_state=seed)
    verdict = Explainer(MODEL_FACTORIES[model_name](data), data.X).verdict("x1")
    assert verdict.status == expected_status
    assert verdict.misleads == (expected_status == "misleading")
    assert verdict.unrealistic > 0.5


def test_verdict_reports_departure_interval_and_magnitude():
    explainer = Explainer(predict_with_extrapolation_error, CORRELATED_TABLE)
    verdict = explainer.verdict("x1")
    departure = verdict.departure
    pdp_at_start = predict_with_extrapolation_error(CORRELATED_TABLE.assign(x1=departure.start)).mean()
    pdp_at_stop = predict_with_extrapolation_error(CORRELATED_TABLE.assign(x1=departure.stop)).mean()
    assert departure.pdp == pytest.approx(pdp_at_stop - pdp_at_start)
    assert abs(departure.pdp) == pytest.approx(3, abs=0.4)
    ale = explainer.ale("x1", bins=25, anchor=departure.start)  # The widget has a bin for every 20 rows.
    assert departure.realistic == pytest.approx(ale.values[ale.grid == departure.stop][0])
    assert f"by about {round(departure.pdp, 1):+g},".replace("-", "−") in verdict.message


def test_verdict_predicts_at_most_25_points_for_each_row():
    X = datasets.make_correlated(2000, correlation=0.95).X
    model = CountingModel(predict_with_extrapolation_error)
    explainer = Explainer(model, X)
    model.batch_sizes.clear()
    assert explainer.verdict("x1").status == "misleading"
    assert sum(model.batch_sizes) <= 25 * len(X)


@pytest.mark.parametrize("dtype", ["float32", "int64", "datetime64[s]", "timedelta64[s]"])
def test_verdict_on_additive_model_finds_agreement(dtype):
    x1 = (1e4 * CORRELATED_TABLE.x1).to_numpy().astype(dtype)
    X = CORRELATED_TABLE.assign(x1=x1)
    verdict = Explainer(lambda X: np.sin(X.x1.to_numpy().astype(dtype).astype(float) / 3e3) + X.x2, X).verdict("x1")
    assert "The PDP and ALE agree" in verdict.message
    assert verdict.departure.pdp == pytest.approx(2, abs=0.1)


def test_independent_feature_verdict_needs_no_predictions():
    model = CountingModel(predict_with_extrapolation_error)
    explainer = Explainer(model, CORRELATED_TABLE)
    model.batch_sizes.clear()
    assert explainer.verdict("x3").status == "sound"
    assert model.batch_sizes == []


def test_verdict_is_harmless_for_relatively_small_departure():
    explainer = Explainer(lambda X: predict_with_extrapolation_error(X) + 100 * X.x3, CORRELATED_TABLE)
    assert explainer.verdict("x1").status == "harmless"


def test_verdict_is_unclear_for_statistically_insignificant_departure():
    tables = (make_normal_table(30, correlation=0.95, seed=seed) for seed in range(20))
    statuses = [Explainer(lambda X: X.a * X.c**3, X).verdict("a").status for X in tables]
    assert "unclear" in statuses
    assert statuses.count("misleading") <= 2


def test_binary_feature_verdict_uses_plausible_rows():
    X = make_normal_table(2000, "ze")
    X["flag"] = X.z + 0.3 * X.pop("e") > 0
    assert Explainer(lambda X: X.flag + X.z, X).verdict("flag").status == "harmless"
    verdict = Explainer(lambda X: 5 * X.flag * (X.z.abs() > 1), X).verdict("flag")
    assert verdict.status == "misleading"
    assert verdict.departure.by_ale is False
    assert verdict.departure.realistic == 0
    assert verdict.departure.pdp == pytest.approx(5 * (X.z.abs() > 1).mean())


def test_verdict_reports_exact_dependency():
    X = make_normal_table(200).eval("total = a + b")
    verdict = Explainer(lambda X: X.total, X).verdict("a")
    assert verdict.status == "tied"
    assert verdict.misleads is True
    assert "derived=" in verdict.message


def test_widget_omits_warning_for_harmless_verdict(make_widget):
    widget = make_widget(lambda X: X.x1 + X.x2, CORRELATED_TABLE)
    assert "The PDP and ALE agree: from x1 = −0.997 to 0.993 both change by +1.99." in collect_html(widget)
    assert "ew-warning" not in collect_html(widget)
    assert find_control(widget, "Show ALE").layout.display == "none"


def test_widget_warns_and_offers_ale_for_misleading_verdict(make_widget, tmp_path):
    widget = make_widget(predict_with_extrapolation_error, CORRELATED_TABLE)
    expected_warning = f'<p class="ew-warning">{widget.explainer.verdict("x1").message}</p>'
    button = find_control(widget, "Show ALE")
    assert expected_warning in collect_html(widget)
    assert widget.to_html(tmp_path / "report.html").read_text(encoding="utf-8").count("That matters here") == 2
    assert button.layout.display is None
    button.click()
    assert "ale" in widget.wait().results
    assert button.layout.display == "none"
    widget.methods = ["ale"]
    assert "ew-warning" not in collect_html(widget.wait())


def test_widget_draws_ale_despite_nan_extrapolation(make_widget):
    widget = make_widget(
        lambda X: pd.Series(X.x1).where((X.x1 - X.x2).abs() < 1.2),
        CORRELATED_TABLE,
        methods=["ale"],
        row=np.abs(CORRELATED_TABLE.x2).argmin(),
    )
    assert "ale" in widget.results
    assert "non-finite prediction" in str(widget.error)  # The verdict needs the PDP, so it is the part that fails.
    assert "unlike the data.</p>" in collect_html(widget)


def test_verdict_is_tied_for_derived_column_varied_alone():
    X = make_normal_table(200).eval("squared = a ** 2")
    assert Explainer(lambda X: X.a + X.squared, X).verdict("squared").status == "tied"
    model = LinearRegression().fit(X[["b", "squared"]], X.c)
    assert Explainer(model, X).verdict("squared").status != "tied"


def test_verdict_is_unclear_for_too_few_rows():
    verdict = Explainer(lambda X: X.a, make_normal_table(8)).verdict("a")
    assert verdict.status == "unclear"
    assert "too few rows" in verdict.message


def test_verdict_is_unclear_without_plausible_rows():
    X = make_normal_table(400, "z").assign(flag=np.arange(400) % 2)
    assert Explainer(lambda X: X.flag + X.z, X.assign(z=X.z + 20 * X.flag)).verdict("flag").status == "unclear"


@pytest.mark.parametrize("is_binary", [False, True])
@pytest.mark.parametrize("predict", [predict_with_extrapolation_error, lambda X: X.x1 + X.x2])
def test_may_mislead_excludes_additive_model_and_keeps_misleading_one(predict, is_binary):
    X = datasets.make_correlated(correlation=0.95).X
    if is_binary:
        X["x1"] = (X.x1 > X.x1.quantile(0.8)).astype(float)
    explainer = Explainer(predict, X)
    feature = explainer.scope.table.get_feature("x1")
    expected = predict is predict_with_extrapolation_error
    assert explainer.scope.run_effect(lambda context: may_mislead(context, feature)) == expected
    assert explainer.verdict("x1").misleads == expected
