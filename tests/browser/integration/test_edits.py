"""Typing, clicking and undoing on one loan application, at the speed of a person."""

import re
from itertools import combinations

import pytest
from playwright.sync_api import expect

pytestmark = [pytest.mark.browser, pytest.mark.slow]
expect.set_options(timeout=30_000)

SETUP_CODE = """rng = np.random.default_rng(0)
X = pd.DataFrame({'Records': rng.choice(['no', 'yes'], 200), 'Time': rng.integers(6, 73, 200)})
for name in ['Age', 'Assets', 'Debt', 'Expenses', 'Price', 'Seniority', 'Amount', 'Income']:
    X[name] = rng.integers(0, 300, 200)
X.loc[0, ['Records', 'Time', 'Amount', 'Income']] = ['yes', 60, 100, 100]
def model(X):
    return 50 * (X.Records == 'yes') + X.Time + X.Amount - X.Income
w = ExplainerWidget(model, X, methods=['cp'], plausibility=False, """


def find_field(page, name):
    field_box = page.widget_locator.locator(".ew-editor .ew-row", has=page.page.get_by_text(name, exact=True))
    return field_box.locator("input, select")


def find_button(page, name_pattern):
    return page.widget_locator.get_by_role("button", name=re.compile(name_pattern))


def type_text(page, field, text):
    """Replace the text of ``field`` without submitting it."""
    field.click()
    page.page.keyboard.press("Control+a")
    page.page.keyboard.type(text)


def click_slowly(page, control, condition):
    """Press ``control``, and release it only after ``condition`` is true and the page has been redrawn."""
    control.hover()
    page.page.mouse.down()
    page.wait_for_condition_and_plot(condition)
    page.page.mouse.up()


def test_edits_survive_pin_change_reset_and_move(display_widget):
    page = display_widget(SETUP_CODE + "threshold=40, pinned=[1, 2, 3])")
    page.click_button("Edit")
    find_field(page, "Records").select_option(label="no")
    type_text(page, find_field(page, "Time"), "12")
    click_slowly(page, find_button(page, "^Pin$"), "'Time' in w.edits")
    typed_edits = {"Records": "no", "Time": 12}
    page.wait_for_condition(f"w.pinned_edits == {{0: {typed_edits}}}")
    expect(page.widget_locator.locator(".ew-crossings")).to_contain_text("Records = no, Time = 12 from 12")

    find_button(page, "^Income: 100 → 71").click()
    all_edits = typed_edits | {"Income": 71}
    page.wait_for_condition_and_plot(f"w.edits == w.pinned_edits[0] == {all_edits}")
    expect(page.widget_locator.locator(".ew-card")).to_contain_text("predicted110with your edits only12what if41")
    expect(page.widget_locator.locator(".ew-editor .ew-edited .widget-html")).to_have_text(["Records", "Time"])
    expect(page.widget_locator.locator(".ew-edit-list .ew-edited")).to_have_text(
        ["Recordsyes → no", "Time60 → 12", "Income suggested100 → 71"]
    )

    find_button(page, "^Time: 12 → 41").click()
    page.wait_for_condition("w.edits == {'Records': 'no', 'Time': 41}")
    page.click_button("Undo")
    page.wait_for_condition(f"w.edits == {all_edits}")

    reset_bounds = find_button(page, "^Reset$").bounding_box()
    for _ in range(2):
        page.page.mouse.click(reset_bounds["x"] + 10, reset_bounds["y"] + 10)
        page.wait_for_condition_and_plot("not w.edits")
    assert page.run_python("print(w.pinned, w.threshold)") == "(1, 2, 3) 40.0"
    page.click_button("Undo")
    page.wait_for_condition(f"w.pinned_edits == {{0: {all_edits}}}")

    page.click_button("Pin")
    page.enter_text("Row", "7")
    page.wait_for_condition("w.row == 7 and not w.edits and not w.pinned_edits")
    page.click_button("Undo")
    page.wait_for_condition(f"w.row == 0 and w.edits == {all_edits}")
    expect(find_button(page, "^Income: 100 → 71")).to_have_class(re.compile("mod-active"))


def test_click_after_typing_reaches_moved_or_replaced_control(display_widget):
    page = display_widget(SETUP_CODE + "threshold=40)")
    page.click_button("Edit")
    type_text(page, find_field(page, "Time"), "50")
    click_slowly(page, find_button(page, "^Reset$"), "w.edits")
    page.wait_for_condition_and_plot("not w.edits")

    type_text(page, find_field(page, "Time"), "55")
    click_slowly(page, find_button(page, "^Income: 100 → 171"), "w.edits")
    page.wait_for_condition_and_plot("w.edits == {'Time': 55, 'Income': 171}")

    type_text(page, find_field(page, "Age"), "400")
    click_slowly(page, page.widget_locator.get_by_label("Center"), "'Age' in w.edits")
    page.wait_for_condition("w.anchor is not None")


def have_overlap(first, second):
    """Return whether two DOM rectangles share more than a border."""
    width = min(first["right"], second["right"]) - max(first["left"], second["left"])
    height = min(first["bottom"], second["bottom"]) - max(first["top"], second["top"])
    return width > 1 and height > 1


def assert_messages_cover_nothing(page, message_count):
    """Submit invalid text in every text box, and check where the messages appear."""
    root = page.widget_locator
    fields = root.locator(".ew-typing input:visible, .ew-editor input[placeholder=missing]:visible").all()
    for field in fields:
        field.fill("zz")
        field.press("Enter")
    expect(root.get_by_role("alert")).to_have_count(message_count)
    read_bounds_js = "elements => elements.map(element => element.getBoundingClientRect().toJSON())"
    messages = root.get_by_role("alert").evaluate_all(read_bounds_js)
    controls = root.locator("button, input, select, label, .noUi-base, .bqplot.figure, .ew-readings, .ew-tile")
    control_bounds = controls.evaluate_all(read_bounds_js)
    (root_bounds,) = root.evaluate_all(read_bounds_js)
    assert not any(have_overlap(*pair) for pair in combinations(messages, 2))
    for message in messages:
        assert not any(have_overlap(message, bounds) for bounds in control_bounds)
        assert root_bounds["left"] <= message["left"] < message["right"] <= root_bounds["right"]
        assert message["bottom"] <= root_bounds["bottom"]


def test_messages_cover_no_control_or_message(display_widget):
    page = display_widget(SETUP_CODE + "threshold=40, feature='Time', why=True)")
    page.click_button("Edit")
    page.click_button("Select")
    page.wait_for_condition_and_plot("'ice' in w.methods")
    assert_messages_cover_nothing(page, 7)
    page.click_button("All features")
    page.wait_for_condition_and_plot("w.view == 'overview'")
    assert_messages_cover_nothing(page, 1)
    page.click_button("Pairs")
    page.wait_for_condition_and_plot("w.view == 'pairs'")
    assert_messages_cover_nothing(page, 2)


def test_stop_button_keeps_row(display_widget):
    page = display_widget(SETUP_CODE + "row=50)")
    play_button, stop_button = page.widget_locator.locator(".widget-play button:visible").all()
    play_button.click()
    page.wait_for_condition("w.row > 50")
    stop_button.click()
    page.wait_for_final_plot()
    row_index = int(page.run_python("print(w.row)"))
    assert row_index > 50
    page.run_python("w.edits = {'Time': 12}")
    stop_button.click()
    page.wait_for_final_plot()
    assert page.run_python("print(w.row, w.edits)") == f"{row_index} {{'Time': 12}}"
