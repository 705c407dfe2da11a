"""A failed call leaves the rest of the plot, and an error on an interim sample is never displayed."""

import pytest
from playwright.sync_api import expect

pytestmark = [pytest.mark.browser, pytest.mark.slow]

RECORD_ERRORS_JS = """() => {
    window.displayedErrors = [];
    const recordError = node => displayedErrors.push(node.innerText);
    const recordErrors = () => document.querySelectorAll('.ew-error').forEach(recordError);
    new MutationObserver(recordErrors).observe(document.body, {childList: true, subtree: true});
}"""
RARE_CLAIMS_CODE = """
from unittest.mock import patch
from sklearn.linear_model import PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
X = pd.DataFrame({"region": np.tile(["base", "other"], 200)})
y = pd.Series(np.tile([0, 1], 200))
sampled_rows = Explainer(lambda X: np.ones(len(X)), X).sample(13).ice("region").rows
y[np.setdiff1d(np.arange(0, 400, 2), sampled_rows)[:10]] = 1
model = make_pipeline(OneHotEncoder(drop="first"), PoissonRegressor(alpha=0, tol=1e-9)).fit(X, y)
small_sample = patch("effect_widgets.app.refinement.MAX_INITIAL_SAMPLE_SIZE", 13)
small_sample.start()
w = ExplainerWidget(model, X, y, observed=True, plausibility=False)
"""
REJECTING_MODEL_CODE = """
X = pd.DataFrame({"a": np.linspace(0, 1, 80), "b": np.tile([0.0, 0.0, 1.0, 1.0], 20)})
X["c"] = np.arange(80) * 37 % 80 / 79
def predict(table):
    if not table.c.isin(X.c).all():
        raise RuntimeError("c is <not> in the tariff")
    return table.a + table.b
w = ExplainerWidget({"sum": lambda X: X.a + X.c, "tariff": predict}, X, model="tariff", plausibility=False)
"""


def test_rare_events_give_ratios_without_error(display_widget):
    page = display_widget(RARE_CLAIMS_CODE)
    try:
        page.page.evaluate(RECORD_ERRORS_JS)
        page.widget_locator.get_by_label("Center").check()
        page.click_button("Options")
        page.widget_locator.get_by_label("Ratios").check()
        page.widget_locator.get_by_label("Refit bands").check()
        page.wait_for_condition_and_plot("w.ratio and w.refit_bands")
    finally:
        page.run_python("small_sample.stop()")
    assert page.page.evaluate("displayedErrors") == []
    expect(page.widget_locator.locator(".ew-legend")).to_contain_text("Observed")
    expect(page.widget_locator).to_contain_text("from 20 halves")
    ratios = eval(page.run_python("print([float(w.results[name].values[1]) for name in ('observed', 'pdp')])"))
    assert ratios == pytest.approx([20, 20], rel=1e-4)


def test_failed_model_and_tile_leave_rest_of_plot(display_widget):
    page = display_widget(REJECTING_MODEL_CODE)
    error = page.widget_locator.locator(".ew-error")
    page.drag_slider("Feature", 0.99, steps=2)
    page.wait_for_condition_and_plot("w.feature == 'c'")
    expect(error).to_contain_text("RuntimeError: c is <not> in the tariff")
    expect(error).to_contain_text("Left out: ICE of tariff, PDP of tariff, CP of tariff.")
    expect(page.widget_locator.locator(".ew-readings")).to_contain_text("PDP, sum: 0.5")
    assert page.get_svg_paths().strip(",")

    page.click_button("All features")
    page.wait_for_condition_and_plot("w.view == 'overview'")
    expect(error).to_contain_text("Left out: the plot of c for tariff.")
    expect(page.widget_locator.locator(".ew-tile h4")).to_have_count(3)

    page.click_button("Open a")
    page.wait_for_condition_and_plot("w.view == 'effect'")
    expect(error).to_have_count(0)


def test_error_in_crossing_search_keeps_curves(display_widget):
    page = display_widget(REJECTING_MODEL_CODE)
    page.run_python("w.threshold = 0.5")
    page.wait_for_final_plot()
    expect(page.widget_locator.locator(".ew-readings")).to_contain_text("PDP, tariff: 0.5")
    expect(page.widget_locator).to_contain_text("Left out: the changes that cross the threshold.")
    expect(page.widget_locator).not_to_contain_text("Looking for")
