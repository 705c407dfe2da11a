"""Labels tell things apart, and sentences state what was measured, on the rendered page."""

import re
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from tests.browser.test_legibility import find_label_defects
from tests.plotting.test_labels import DWELLING_TYPES

pytestmark = [pytest.mark.browser, pytest.mark.slow]

HOUSES_CODE = f"""rng = np.random.default_rng(0)
X = pd.DataFrame({{
    'type': rng.choice({DWELLING_TYPES!r}, 600),
    'ward': rng.choice([f'ward {{number:02}}' for number in range(28)], 600),
    'sex': pd.Series(rng.choice(['female', 'male'], 600)).mask(rng.random(600) < 0.1),
    'code': rng.choice(['a\\x01', 'a\\x1b'], 600),
    'hr': rng.integers(0, 24, 600),
    'area': rng.random(600),
}})
def model(X):
    return 2 + X.area * X.hr.isin([7, 8, 17, 18]) + X['type'].str.len() / 40
y = np.log(np.exp(model(X) + rng.normal(0, 0.1, 600)).round(2)).rename('wage')
w = ExplainerWidget(model, X, y, response=np.exp, feature='type', methods=['pdp'], plausibility=False)"""


def apply_change(page, code):
    page.run_python(code)
    page.wait_for_final_plot()


def get_tick_locator(page, axis_index):
    return page.widget_locator.locator(".bqplot.figure:visible g.axis").nth(axis_index).locator(".tick text")


def test_labels_identify_categories_rules_and_options(display_widget):
    page = display_widget(HOUSES_CODE)
    x_ticks = get_tick_locator(page, 0)
    expect(x_ticks).to_have_count(len(DWELLING_TYPES))
    assert len(set(x_ticks.all_text_contents())) == len(DWELLING_TYPES)
    assert find_label_defects(page) == []
    expect(page.widget_locator.locator("text.axislabel").nth(1)).to_have_text("wage")

    apply_change(page, "w.feature = 'sex'")
    expect(x_ticks).to_have_text(["female", "male", "missing"])

    apply_change(page, "w.feature = 'code'")
    expect(x_ticks).to_have_text([r"a\x01", r"a\x1b"])
    svg = page.run_python("print(w._repr_mimebundle_()['image/svg+xml'])")
    assert r"a\x1b" in ElementTree.fromstring(svg).itertext()

    apply_change(page, "w.feature = 'area'\nw.regions = True\nw.methods = ['pdp', 'm_plot']\nw.slopes = True")
    legend = page.widget_locator.locator(".ew-legend:visible")
    expect(legend).to_contain_text("not (7 ≤ hr ≤ 8 or 17 ≤ hr ≤ 18)")
    expect(page.widget_locator.get_by_text("No M-plot: its bins hold different rows")).to_be_visible()

    apply_change(page, "w.view = 'pairs'\nw.pair = ('type', 'ward')")
    expect(get_tick_locator(page, 1)).to_have_text([f"ward {number:02}" for number in range(28)])
    assert find_label_defects(page) == []


def test_verdict_numbers_equal_readings_after_show_ale(display_widget):
    page = display_widget(
        "X = datasets.make_correlated(correlation=0.95).X\n"
        "w = ExplainerWidget(lambda X: X.x3 + 3 * (X.x1 - X.x2) ** 2, X, feature='x1', methods=['pdp'])"
    )
    sentence = page.widget_locator.locator(".ew-warning").inner_text().replace("−", "-")
    expected_changes = re.search(r"changes by about (\S+), .* by (\S+)\.", sentence).groups()
    page.click_button("Show ALE")
    page.wait_for_condition_and_plot("'ale' in w.methods")
    apply_change(
        page, "departure = w.explainer.verdict('x1').departure\nw.anchor = departure.start\nw.at = departure.stop"
    )
    readings = page.widget_locator.locator(".ew-readings").first.inner_text().replace("−", "-")
    changes = [float(re.search(rf"{method}: (\S+)", readings)[1]) for method in ("PDP", "ALE")]
    assert [round(change, 1) for change in changes] == [float(change) for change in expected_changes]
