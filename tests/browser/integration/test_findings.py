"""From a planted missing code to its sentence, through the overview."""

import pytest
from playwright.sync_api import expect

from tests.browser.readouts import read_readings
from tests.support.planted_faults import make_planted_table, predict_planted

pytestmark = [pytest.mark.browser, pytest.mark.slow]


def test_planted_code_is_marked_ranked_and_opened(display_widget, pytestconfig):
    page = display_widget(
        f"import sys\nsys.path.append({str(pytestconfig.rootpath)!r})\n"
        "from tests.support.planted_faults import *\n"
        "w = ExplainerWidget(predict_planted, make_planted_table(2)[0], view='overview', plausibility=False)"
    )
    tiles = page.widget_locator.locator(".ew-tile")
    expect(page.widget_locator.locator(".ew-finding")).to_have_text(["!missing code? −999"])
    expect(tiles.first).to_contain_text("size")
    expect(page.widget_locator.get_by_text("income is −999 in 20 rows")).to_be_visible()

    page.widget_locator.get_by_label("Rank by").select_option(label="findings")
    expect(tiles.first).to_contain_text("missing code? −999")
    tiles.first.get_by_role("button").click()
    page.wait_for_condition_and_plot("w.view == 'effect'")
    warning = page.widget_locator.locator(".ew-warning", has_text="Suspected fault")
    expect(warning).to_contain_text("missing_values={'income': -999}")
    expect(page.widget_locator.locator(".bqplot .tick text", has_text="−999")).to_be_visible()
    X, _ = make_planted_table(2)
    _, readings = read_readings(page)
    assert float(readings["PDP"]) == pytest.approx(predict_planted(X.assign(income=-999)).mean(), abs=0.01)

    page.run_python("w.feature = 'size'")
    expect(warning).to_have_count(0)
