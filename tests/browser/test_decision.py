"""An end-to-end workflow on one customer, with every displayed prediction checked against the model."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.readouts import read_readings, read_row_card

pytestmark = [pytest.mark.browser, pytest.mark.slow]
expect.set_options(timeout=30_000)

SETUP_CODE = """from lightgbm import LGBMClassifier
rng = np.random.default_rng(0)
X = pd.DataFrame({
    'income': rng.lognormal(10.5, 0.5, 5000).round().astype(int),
    'age': rng.integers(18, 80, 5000),
    'home': pd.Categorical(rng.choice(['own', 'rent'], 5000)),
}, index=pd.Index(rng.permutation(9000)[:5000], name='customer'))
y = 2 * np.log(X.income / 36_000) + (X.age - 50) / 30 + (X.home == 'own') / 2 + rng.logistic(size=5000) / 2 < 0
model = LGBMClassifier(n_estimators=30, verbose=-1).fit(X, y)
probabilities = model.predict_proba(X)[:, 1]
w = ExplainerWidget(model, X, y.astype(int), methods=['cp', 'ice'])"""


def test_decision_workflow_displays_model_predictions(display_widget):
    """Look up a customer, rank the features for that row, and edit the row until the decision flips."""
    page = display_widget(SETUP_CODE)

    def assert_matches_model(displayed_text, row_label, **edits):
        expected = page.run_python(f"print(model.predict_proba(X.loc[[{row_label}]].assign(**{edits}))[0, 1])")
        assert float(displayed_text) == pytest.approx(float(expected), abs=6e-5)

    customer = int(page.run_python("print(X.index[np.abs(probabilities - 0.7).argmin()])"))
    page.enter_text("Row", f"{customer:,}")
    page.wait_for_condition_and_plot(f"X.index[w.row] == {customer}")
    expect(page.widget_locator.locator(".ew-card h4")).to_contain_text(f"customer {customer}")
    assert_matches_model(read_row_card(page)["predicted"], customer)
    page.enter_text("Row", "99999")
    expect(page.widget_locator.get_by_role("alert")).to_contain_text("No row has the customer '99999'")

    page.click_button("All features")
    page.widget_locator.get_by_label("Rank by").select_option(label="what moves this row")
    page.wait_for_condition_and_plot("w.rank_by == 'row'")
    first_tile = page.widget_locator.locator(".ew-tile").first
    min_text, max_text = re.match(r"(.*) to (.*) ·", first_tile.locator("small").inner_text()).groups()
    incomes_at_extremes = eval(
        page.run_python("print(w.explainer.sensitivity(w.row).loc['income', ['lowest_at', 'highest_at']].tolist())")
    )
    edited_rows_code = f"X.loc[[{customer}] * 2].assign(income={incomes_at_extremes})"
    expected_range = eval(page.run_python(f"print(model.predict_proba({edited_rows_code})[:, 1].tolist())"))
    assert [float(min_text), float(max_text)] == pytest.approx(expected_range, abs=6e-4)
    page.click_button("Open income")

    page.click_button("What would change it?")
    page.wait_for_condition_and_plot("w.threshold == 0.5")
    crossing_button = page.widget_locator.get_by_role("button", name=re.compile("^income: "))
    crossing_match = re.fullmatch(r"income: .* → ([\d,]+) \(([\d.]+)\)", crossing_button.inner_text())
    income_text, probability_text = crossing_match.groups()
    income = int(income_text.replace(",", ""))
    assert_matches_model(probability_text, customer, income=income)
    edited_rows_code = f"X.loc[[{customer}] * 2].assign(income=[{income - 1}, {income}])"
    assert page.run_python(f"print(*model.predict({edited_rows_code}))") == "True False"
    crossing_button.click()
    page.wait_for_condition_and_plot(f"w.edits == {{'income': {income}}}")
    assert_matches_model(read_row_card(page)["what if"], customer, income=income)
    _, readings = read_readings(page)
    assert_matches_model(readings["what if"], customer, income=income)

    page.click_button("Edit")
    for field_index, input_text in enumerate(("50,000", "61")):
        field = page.widget_locator.locator(".ew-editor input[placeholder=missing]").nth(field_index)
        field.fill(input_text)
        field.press("Enter")
    page.wait_for_condition_and_plot("w.edits == {'income': 50_000, 'age': 61}")
    page.click_button("Edit")
    page.page.mouse.click(*page.convert_fractions_to_pixels(0.2, 0.8))
    page.wait_for_condition_and_plot("w.at is not None")
    assert_matches_model(read_row_card(page)["what if"], customer, income=50_000, age=61)

    page.click_button("Pin")
    page.widget_locator.locator(".ew-row-picker select").select_option(label="highest prediction")
    page.wait_for_condition_and_plot("w.row == probabilities.argmax()")
    card = read_row_card(page)
    assert_matches_model(card["predicted"], page.find_text_box("Row").input_value())
    assert_matches_model(card[f"customer {customer} with income = 50,000, age = 61"], customer, income=50_000, age=61)
