"""Input controls, the stale-plot indicator, row selection and the explanatory panels, in JupyterLab."""

import re

import pytest
from playwright.sync_api import expect

pytestmark = [pytest.mark.browser, pytest.mark.slow]
expect.set_options(timeout=30_000)

SETUP_CODE = """import threading
rng = np.random.default_rng(0)
X = pd.DataFrame({'x': np.linspace(0, 10, 2000), 'level': rng.permutation(2000) / 20, 'Water Use': rng.random(2000)})
X['kind'] = rng.choice(['North', 'South'], 2000)
X['day'] = pd.Timestamp('2021-01-01') + pd.to_timedelta(rng.integers(0, 400, 2000), 'D')
model_unblocked = threading.Event()
model_unblocked.set()
def model(table):
    model_unblocked.wait()
    return table.x * table.level / 10
"""


def test_text_boxes_apply_input_or_show_error(display_widget):
    page = display_widget(SETUP_CODE + "w = ExplainerWidget(model, X[:200], why=True)")
    for label, input_text, expected_condition, expected_text in (
        ("Anchor", "0.25", "w.anchor == 0.25", "0.25"),
        ("At", "−1,200.5", "w.at == -1200.5", "−1200.5"),
        ("Feature", "water", "w.feature == 'Water Use'", "Water Use"),
        ("Feature", "IND", "w.feature == 'kind'", "kind"),
        ("Anchor", "sou", "w.anchor == 'South'", "South"),
        ("Feature", "da", "w.feature == 'day'", "day"),
        ("Anchor", "3 March 2021", "w.anchor == pd.Timestamp('2021-03-03')", "2021-03-03"),
    ):
        page.enter_text(label, input_text)
        page.wait_for_condition(expected_condition)
        expect(page.find_text_box(label)).to_have_value(expected_text)
    expect(page.widget_locator).to_contain_text("change from day = 2021-03-03")
    page.enter_text("Anchor", "soon")
    expect(page.widget_locator.get_by_role("alert")).to_contain_text("Cannot read 'soon' as a date. Write it like 20")
    expect(page.find_text_box("Anchor")).to_have_value("2021-03-03")
    page.enter_text("Feature", "<b>zz")
    expect(page.widget_locator.get_by_role("alert").first).to_contain_text("No feature has '<b>zz' in its name")
    page.enter_text("Feature", "x")
    expect(page.widget_locator.get_by_role("alert")).to_have_count(0)
    page.run_python("w.slopes = True")
    for control in (page.find_text_box("Anchor"), page.widget_locator.get_by_label("Center")):
        expect(control).to_be_disabled()
    expect(page.widget_locator.locator(".ew-readings")).to_contain_text("At x = 0, as in row 0")


def test_feature_picker_searches_wide_table_in_every_view(display_widget):
    page = display_widget(
        "X = pd.DataFrame(np.random.default_rng(0).random((40, 60))).add_prefix('Sensor_')\n"
        "w = ExplainerWidget(lambda X: X.Sensor_0 * X.Sensor_1, X)"
    )
    dropdowns = page.widget_locator.locator(".ew-picker select")
    dropdowns.select_option(label="Sensor_59")
    page.wait_for_condition("w.feature == 'Sensor_59'")
    for name, select_feature in (
        ("Sensor_41", lambda: page.enter_text("Open", "sensor 41")),
        ("Sensor_7", lambda: dropdowns.select_option(index=7)),
    ):
        page.click_button("All features")
        expect(page.find_text_box("Open")).to_have_value("")
        select_feature()
        page.wait_for_condition(f"w.view == 'effect' and w.feature == {name!r}")
    page.click_button("Pairs")
    page.wait_for_condition_and_plot("w.view == 'pairs'")
    page.enter_text("Across", "R_33")
    page.wait_for_condition("w.pair == ('Sensor_33', 'Sensor_1')")
    dropdowns.last.select_option(label="Sensor_33")
    page.wait_for_condition("w.pair == ('Sensor_1', 'Sensor_33')")
    expect(page.find_text_box("Across")).to_have_value("Sensor_1")


def test_playback_continues_from_dragged_row(display_widget):
    page = display_widget(SETUP_CODE + "w = ExplainerWidget(model, X)")
    page.widget_locator.locator(".widget-play button").first.click()
    page.wait_for_condition("w.row >= 1")
    page.drag_slider("Row", 0.5)
    page.wait_for_condition("w.row > 900")
    row_index = int(
        page.run_python(
            "visited_rows = []\nw.observe(lambda change: visited_rows.append(change.new), 'row')\nprint(w.row)"
        )
    )
    page.wait_for_condition(f"w.row >= {row_index + 2}")
    assert page.run_python("print(min(visited_rows) > 900)") == "True"


def test_verdict_enables_ale_and_refit_bands_follow_slider(display_widget):
    page = display_widget(
        SETUP_CODE + "from sklearn.tree import DecisionTreeRegressor\nfrom effect_widgets import datasets\n"
        "dataset = datasets.make_correlated(correlation=0.95)\n"
        "tree = DecisionTreeRegressor(random_state=0).fit(dataset.X, dataset.y)\n"
        "w = ExplainerWidget(tree, dataset.X, dataset.y)"
    )
    expect(page.widget_locator.locator(".ew-warning")).to_contain_text("That matters here. From x1 =")
    page.click_button("Show ALE")
    expect(page.widget_locator.locator(".ew-readings")).to_contain_text("ALE:")
    expect(page.widget_locator.locator(".ew-readings")).not_to_contain_text("band")
    page.click_button("Options")
    page.widget_locator.get_by_label("Refit bands").check()
    expect(page.widget_locator.locator(".ew-quiet")).to_contain_text(
        "cover refitting the model, from 20 halves of 500 rows"
    )
    page.drag_slider("Feature", 1)
    expect(page.widget_locator.locator(".ew-readings")).to_contain_text(re.compile("At x3.*PDP: \\S+, band"))
    expect(page.widget_locator.locator(".ew-warning")).to_have_count(0)


def test_refit_bands_refuse_test_set_and_give_interval_on_training_set(display_widget):
    page = display_widget(
        SETUP_CODE + "from sklearn.linear_model import LinearRegression\nnumeric = X[['x', 'level']]\n"
        "y = 2 * X.x + rng.normal(size=2000)\nlinear = LinearRegression().fit(numeric[::2], y[::2])\n"
        "options = {'feature': 'x', 'anchor': 2, 'at': 7}\n"
        "w = ExplainerWidget(linear, numeric[1::2], y[1::2], **options)"
    )
    estimate = page.widget_locator.locator(".ew-estimate")
    page.click_button("Options")
    page.widget_locator.get_by_label("Refit bands").check()
    expect(page.widget_locator.get_by_text(re.compile("does not reproduce it.*train=.*fit="))).to_be_visible()
    expect(estimate).to_contain_text("x from 2 to 7")
    page.wait_for_final_plot()

    display_widget("w = ExplainerWidget(linear, numeric[::2], y[::2], refit_bands=True, **options)")
    expect(estimate).to_contain_text("95%")
    value, lower, upper = map(float, re.findall(r"\d+\.\d+", estimate.inner_text()))
    assert value == pytest.approx(float(page.run_python("print(5 * linear.coef_[0])")), abs=0.01)
    assert upper - lower == pytest.approx(2 * 2.09 * 5 / (2.89 * 1000**0.5), rel=0.4)  # 2.89 is the deviation of x.
    expect(page.widget_locator).not_to_contain_text("does not reproduce it")


def test_refit_updates_plot_and_class_options(display_widget):
    page = display_widget(
        SETUP_CODE + "from sklearn.tree import DecisionTreeClassifier\nsubset = X[['x', 'level']][::20]\n"
        "tree = DecisionTreeClassifier().fit(subset, np.where(subset.x > 5, 'high', 'low'))\n"
        "w = ExplainerWidget(tree, subset)"
    )
    expect(page.widget_locator.locator(".ew-readings")).to_contain_text("PDP: 1")
    page.run_python("tree.fit(subset, np.where(subset.x < 5, 'high', 'low'))")
    expect(page.widget_locator.locator(".ew-readings")).to_contain_text("PDP: 0")
    page.wait_for_condition("w._scheduler.is_idle")  # A job that is still refining would predict during the next fit.
    page.run_python("tree.fit(subset, np.array(list('abc'))[(subset.x // 4).astype(int)])")
    expect(page.widget_locator.get_by_label("Class").locator("option")).to_have_text([*"abc", "all classes"])
    expect(page.widget_locator).to_contain_text("probability of class a")
    expect(page.widget_locator.get_by_role("alert")).to_have_count(0)
    page.widget_locator.get_by_label("Class").select_option(label="c")
    expect(page.widget_locator).to_contain_text("probability of class c")


def test_redisplay_detects_changed_function_model(display_widget):
    page = display_widget(SETUP_CODE + "shift = 100\nw = ExplainerWidget(lambda table: table.x + shift, X[:50])")
    label_count = page.run_python("shift = 700\nprint(w._repr_mimebundle_()['image/svg+xml'].count('>700<'))")
    assert int(label_count) > 0
    expect(page.widget_locator.locator(".ew-readings")).to_contain_text("PDP: 700")


def test_blocked_prediction_marks_plot_stale_and_allows_stop(display_widget):
    page = display_widget(SETUP_CODE + "w = ExplainerWidget(model, X)")
    figure = page.widget_locator.locator(".bqplot.figure")
    stale_notice = page.widget_locator.get_by_role("status")
    try:
        page.run_python("model_unblocked.clear()")
        page.enter_text("Feature", "level")
        expect(stale_notice).to_contain_text("This picture is out of date. The new one is on its way")
        expect(figure).to_have_css("opacity", "0.3")
        page.click_button("Export")
        expect(page.widget_locator).to_contain_text("Preparing the files")
        page.click_button("Stop")
        expect(stale_notice).to_contain_text("Press Continue")
        expect(page.widget_locator).to_contain_text("Press Continue to get them")
    finally:
        page.run_python("model_unblocked.set()")
    page.wait_for_condition("w._scheduler.is_idle")
    expect(stale_notice).to_contain_text("Press Continue")
    page.click_button("Continue")
    expect(page.widget_locator).to_contain_text("Save CSV")
    expect(page.widget_locator.locator(".ew-readings")).to_contain_text("At level")
    expect(stale_notice).to_have_count(0)
    expect(figure).to_have_css("opacity", "1")


def test_export_without_plot_shows_message(display_widget):
    page = display_widget(SETUP_CODE + "w = ExplainerWidget(lambda table: np.sqrt(table.x), X, grid=[-1, 1])")
    page.click_button("Export")
    expect(page.widget_locator).to_contain_text("There is nothing to save")


def test_box_selection_on_sample_extends_to_all_rows(display_widget):
    page = display_widget(
        SETUP_CODE + "seconds_per_row = 2e-4\n"
        "def predict_slowly(table):\n"
        "    time.sleep(len(table) * seconds_per_row)\n"
        "    return model(table)\n"
        "w = ExplainerWidget(predict_slowly, X, time_budget=0.5, plausibility=False)",
        wait=False,
    )
    expect(page.widget_locator).to_contain_text("Paused")
    page.click_button("Select")
    page.drag_selection_box((9, 30), (9.5, 50))
    expect(page.widget_locator.locator(".ew-selected")).to_contain_text("Selected so far")
    x_limits = eval(page.run_python("print(w.figure.interaction.selected_x.tolist())"))
    y_limits = eval(page.run_python("print(w.figure.interaction.selected_y.tolist())"))
    page.run_python("seconds_per_row = 0\nw.feature = 'level'")
    page.wait_for_final_plot()
    row_count = page.run_python(
        f"reaches_bottom = X.level * {max(x_limits)} / 10 >= {min(y_limits)}\n"
        f"starts_below_top = X.level * {min(x_limits)} / 10 <= {max(y_limits)}\n"
        "expected_rows = np.flatnonzero(reaches_bottom & starts_below_top)\n"
        "assert w.selection == tuple(expected_rows)\n"
        "print(len(expected_rows))"
    )
    assert int(row_count) > 400
    expect(page.widget_locator.locator(".ew-selected")).to_contain_text(f"{row_count} rows selected")
    expect(page.widget_locator.locator(".ew-selected")).to_contain_text("(100% against 0%)")


def test_box_and_rank_controls_reset_when_stale(display_widget):
    """The box and the rank slider apply only while they represent the current selection."""
    page = display_widget(SETUP_CODE + "w = ExplainerWidget(model, X[::10], methods=['pdp'])")
    selection_box = page.widget_locator.locator(".bqplot .brush .selection, .bqplot .brushintsel .selection")
    page.click_button("Select")
    page.wait_for_condition_and_plot("'ice' in w.methods")
    page.click_button("ICE")
    page.wait_for_condition_and_plot("'ice' not in w.methods")
    page.drag_selection_box((9, 30), (9.5, 50))
    page.wait_for_condition_and_plot("len(w.selection) > 30 and 'ice' in w.methods")
    expect(selection_box).to_be_visible()
    page.enter_text("Feature", "level")
    expect(selection_box).to_be_hidden()
    page.wait_for_final_plot()
    page.drag_selection_box((80, 30), (90, 50))
    expect(selection_box).to_be_visible()
    page.click_button("Colour by")
    page.widget_locator.locator("select", has_text="regions (automatic)").select_option(index=1)
    page.wait_for_condition_and_plot("w.regions and not w.selection")
    expect(selection_box).to_be_hidden()

    page.run_python("w.at = 0\nw.anchor = 0")
    page.wait_for_final_plot()
    page.drag_slider("Rank %", 0.9)
    expect(page.widget_locator).to_contain_text("The curves do not differ at level = 0")
    assert page.run_python("print(w.selection)") == "()"
    page.enter_text("At", "50")
    page.wait_for_condition_and_plot("w.selection == tuple(range(180, 200))")
    expect(page.widget_locator).not_to_contain_text("do not differ")


def test_why_panel_checks_model_uses_correlated_feature(display_widget):
    """The panel explains only the displayed methods."""
    page = display_widget(
        "rng = np.random.default_rng(0)\n"
        "X = pd.DataFrame(rng.normal(size=(600, 3)), columns=['x', 'twin', 'lone'])\n"
        "X['twin'] = X.x + 0.3 * X.twin\n"
        "X['flag'] = rng.random(600) < 0.3\n"
        "models = {'alone': lambda X: X.x + X.lone + X.flag, 'both': lambda X: X.x + X.twin}\n"
        "w = ExplainerWidget(models, X, why=True)"
    )
    panel = page.widget_locator.locator(".ew-why")
    expect(panel.locator("h4")).to_have_text(["PDP moves every row"])
    for _ in range(2):
        page.click_button("Why do the curves differ?")
    expect(panel.locator("h4")).to_have_count(3)
    expect(panel).to_contain_text("twin moves with x, but the model hardly uses it")
    page.run_python("w.model = 'both'")
    expect(panel).to_contain_text("twin moves with x and the model uses it")
    page.run_python("w.feature = 'flag'")
    expect(panel).to_contain_text("No one feature moves much with flag")
    expect(panel).to_contain_text("It moves every row from False to True, as a PDP would")


def test_color_legend_and_selection_summary_identify_rush_hours(display_widget):
    page = display_widget(
        "import lightgbm\nX, y = datasets.load_bikes()\n"
        "w = ExplainerWidget(lightgbm.LGBMRegressor(verbose=-1).fit(X, y), X, feature='workingday')"
    )
    page.click_button("Colour by")
    color_dropdown = page.widget_locator.locator("select", has_text="regions (automatic)")
    expect(color_dropdown.locator("option").nth(2)).to_contain_text("hr (8")
    color_dropdown.select_option(index=2)
    expect(page.widget_locator.locator(".ew-legend")).to_contain_text("hr = 8 (363 rows)")
    page.run_python("w.selection = X.hr.isin([7, 8, 17, 18])")
    expect(page.widget_locator.locator(".ew-selected")).to_contain_text("7 ≤ hr ≤ 8 or 17 ≤ hr ≤ 18 (100% against 0%).")
    page.run_python("w.selection = np.random.default_rng(0).choice(len(X), 40)")
    expect(page.widget_locator.locator(".ew-selected")).to_contain_text("No one feature sets them apart")


def test_high_latency_model_needs_few_calls(display_widget):
    """The first plot takes 6 calls, of which 4 check row independence with tied columns, and 7 more refine it."""
    page = display_widget(
        SETUP_CODE + "w = None\n"
        "had_plot_by_call = []\n"
        "def predict_with_latency(table):\n"
        "    had_plot_by_call.append(bool(w and w._controller.effect_panel.effect_plot))\n"
        "    time.sleep(2)\n"
        "    return table.x * table.level\n"
        "w = ExplainerWidget(predict_with_latency, X[:1030])",
        wait=False,
    )
    expect(page.widget_locator.locator(".ew-quiet")).to_contain_text("of 1,030 rows")
    expect(page.widget_locator.locator(".ew-quiet")).to_contain_text(re.compile("^1,030 rows"))
    had_plot_by_call = eval(page.run_python("print(had_plot_by_call)"))
    assert had_plot_by_call.count(False) == 6
    assert len(had_plot_by_call) <= 6 + 7


def test_pair_ale_without_complete_rows_suggests_pdp(display_widget):
    page = display_widget(
        SETUP_CODE
        + "disjoint = X.assign(x=X.x.where(X.kind == 'North'), level=X.level.where(X.kind == 'South'))[:200]\n"
        "w = ExplainerWidget(lambda table: table.x.fillna(0) * table.level.fillna(1), disjoint,"
        " view='pairs', pair=('x', 'level'), pair_method='ale')"
    )
    expect(page.widget_locator.get_by_role("alert")).to_contain_text("No row has both x and level")
    page.widget_locator.get_by_label("Show").select_option(index=0)
    expect(page.widget_locator.locator(".tick", has_text="missing")).to_have_count(2)


def test_glm_combines_dummies_square_and_exposure(display_widget):
    page = display_widget(
        SETUP_CODE + "import statsmodels.api as sm\n"
        "design = pd.get_dummies(X[['x']].assign(job=rng.choice(['desk', 'field', 'shop'], 2000)), drop_first=True)\n"
        "design = design.assign(x2=design.x**2).astype(float)\n"
        "years = rng.uniform(1, 9, 2000)\n"
        "claims = pd.Series(rng.poisson(years * np.exp(design.job_shop - design.x2 / 99)), name='claims')\n"
        "glm = sm.Poisson(claims, sm.add_constant(design), exposure=years).fit(disp=0)\n"
        "w = ExplainerWidget(glm, design, claims)"
    )
    expect(page.widget_locator.locator(".ew-picker select option")).to_have_text(["x", "job"])
    expect(page.widget_locator.locator(".ew-legend")).to_contain_text("Observed")
    page.enter_text("Feature", "job")
    page.click_button("Options")
    expect(page.widget_locator.get_by_label("Ratios")).to_be_disabled()
    page.enter_text("Anchor", "other")
    page.widget_locator.get_by_label("Ratios").check()
    page.run_python("w.at = 'shop'")
    expect(page.widget_locator).to_contain_text("claims per unit of exposure: ratio to job = (other)")
    expect(page.widget_locator.locator(".ew-readings")).to_contain_text(
        page.run_python("print(f'PDP: {np.exp(glm.params.job_shop):.4g}')")
    )
