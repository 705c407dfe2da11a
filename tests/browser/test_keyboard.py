"""Each type of control can be focused with Tab and operated without a mouse."""

import pytest
from playwright.sync_api import expect

pytestmark = [pytest.mark.browser, pytest.mark.slow]

MAX_TAB_PRESSES = 60
SETUP_CODE = """rng = np.random.default_rng(0)
X = pd.DataFrame(rng.random((60, 30))).add_prefix('x')
w = ExplainerWidget(lambda X: X.x0 * X.x1 + 3 * X.x2, X)"""


@pytest.mark.extended
def test_every_control_type_accepts_keyboard_input(display_widget):
    page = display_widget(SETUP_CODE)
    keyboard = page.page.keyboard
    root = page.widget_locator

    def find_button(name):
        return root.get_by_role("button", name=name, exact=True)

    def find_slider_handle(label):
        return page.find_slider(label).locator(".noUi-handle").last

    def focus_and_press_keys(control, *keys):
        expect(control).to_be_visible(timeout=30_000)
        find_button("Effect").focus()
        for _ in range(MAX_TAB_PRESSES):
            if control.evaluate("control => control === document.activeElement"):
                break
            keyboard.press("Tab")
        expect(control).to_be_focused()
        for key in keys:
            keyboard.press(key)

    for control, keys, expected_condition in (
        (find_button("M-plot"), ["Space"], "'m_plot' in w.methods"),
        (find_slider_handle("Grid"), ["ArrowLeft"], "w.grid_size == 49"),
        (root.locator(".ew-small select"), ["Space", "ArrowDown", "Enter"], "w.spacing == 'even'"),
        (root.get_by_label("Center"), ["Space"], "w.anchor == X.x0.min()"),
        (page.find_text_box("Feature"), ["Control+a", *"X1", "Enter"], "w.feature == 'x1'"),
        (find_button("Options"), ["Space"], "True"),
        (root.get_by_label("95% bands"), ["Space"], "w.bands"),
        (find_button("Edit"), ["Space"], "True"),
        (
            root.locator(".ew-editor input[placeholder=missing]").first,
            ["Control+a", "7", "Enter"],
            "w.edits == {'x0': 7}",
        ),
        (find_button("Pin"), ["Enter"], "w.pinned == (0,)"),
        (find_button("Reset"), ["Space"], "not w.edits"),
        (find_button("Select"), ["Space"], "True"),
        (find_slider_handle("Rank %"), ["PageDown"], "len(w.selection) > 50"),
        (find_button("All features"), ["Space"], "w.view == 'overview'"),
        (find_button("Open x2"), ["Enter"], "w.view == 'effect' and w.feature == 'x2'"),
        (find_button("Pairs"), ["Space"], "w.view == 'pairs'"),
        (root.locator(".ew-ranking button").nth(1), ["Space"], "w.pair is not None"),
        (find_button("Export"), ["Space"], "True"),
    ):
        focus_and_press_keys(control, *keys)
        page.wait_for_condition_and_plot(expected_condition)
    with page.page.expect_download():
        focus_and_press_keys(root.get_by_text("Save CSV"), "Enter")
    focus_and_press_keys(root.get_by_text("Show code"), "Enter")
    expect(root.locator("pre")).to_be_visible()
