"""Every displayed number, read from the page and checked against the model's ``predict``."""

import re
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser.readouts import read_readings, read_row_card

pytestmark = [pytest.mark.browser, pytest.mark.slow]
expect.set_options(timeout=30_000)

FIT_MODELS_CODE = """from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestRegressor
concrete, strength = datasets.load_concrete()
forest = RandomForestRegressor(15, random_state=0).fit(concrete, strength)
penguins, species = datasets.load_penguins()
penguins = penguins.astype({'island': 'category', 'sex': 'category'})
booster = HistGradientBoostingClassifier(max_iter=8).fit(penguins, species)
"""
NUMBER_PATTERN = r"−?[\d,]*\.?\d+"


@pytest.fixture(scope="module")
def models(shared_page):
    """Fit the same seeded models in this process and in the kernel, and return the local namespace."""
    namespace = {}
    exec("from effect_widgets import datasets\n" + FIT_MODELS_CODE, namespace)
    shared_page.run_python(FIT_MODELS_CODE)
    return namespace


def parse_number(text):
    return float(text.replace("−", "-").replace(",", ""))


def parse_binned_reading(text):
    """Return the text of the value in an ALE or M-plot reading, and the lower and upper edges of its bin."""
    value_text, lower_text, upper_text = re.fullmatch(rf"({NUMBER_PATTERN}).* \(bin (.*) to (.*)\)", text).groups()
    return value_text, parse_number(lower_text), parse_number(upper_text)


def assert_rounded_equal(text, expected, span):
    """Assert that ``text`` is ``expected``, rounded to its last digit or to ``span / 1000``, whichever is finer."""
    last_digit_unit = 10.0 ** -len(text.partition(".")[2])
    assert abs(parse_number(text) - expected) <= 0.501 * min(last_digit_unit, span / 1000) + 1e-7, (text, expected)


class ReferenceEffects:
    """Computes the effects of ``feature`` from their definitions, using only ``predict``."""

    def __init__(self, predict, table, feature):
        self.predict = predict
        self.table = table
        self.feature = feature
        self.column = table[feature]

    def predict_at(self, value, row_mask=slice(None), **edits):
        """Predict the rows in ``row_mask`` with the feature set to ``value`` and ``edits`` applied."""
        table = self.table[row_mask].copy()
        table[self.feature] = table[self.feature].astype(float if self.column.dtype.kind == "i" else self.column.dtype)
        table.loc[:, self.feature] = value
        return self.predict(table.assign(**edits))

    def compute_bin_mask(self, lower, upper):
        """Return the mask of the rows in ``(lower, upper]``. The first bin also includes its lower edge."""
        return (self.column <= upper) & ((self.column > lower) | (lower == self.column.min()))

    def compute_ale(self, edges):
        local_effects = []
        for lower, upper in pairwise(edges):
            row_mask = self.compute_bin_mask(lower, upper)
            local_effects.append(np.mean(self.predict_at(upper, row_mask) - self.predict_at(lower, row_mask)))
        curve = np.r_[0, np.cumsum(local_effects)]
        curve_mean = np.interp(self.column.dropna(), edges, curve).mean()
        return curve - curve_mean + self.predict(self.table[self.column.notna()]).mean()


def predict_first_class(classifier, X):
    return classifier.predict_proba(X)[:, 0]


@pytest.mark.parametrize("model_name", [pytest.param("forest", marks=pytest.mark.extended), "booster"])
def test_readings_and_row_card_match_model_predictions(display_widget, models, model_name):
    methods = ["cp", "ice", "pdp", "m_plot", "ale"]
    if model_name == "forest":
        table = models["concrete"]
        predict = models["forest"].predict
        span = 100
        page = display_widget(f"w = ExplainerWidget(forest, concrete, strength, methods={methods})")
    else:
        table = models["penguins"]
        predict = partial(predict_first_class, models["booster"])
        span = 1
        page = display_widget(f"w = ExplainerWidget(booster, penguins, species, methods={methods})")
    rng = np.random.default_rng(0)
    float_features = [name for name in table if table[name].dtype.kind == "f"]
    for iteration in range(8):
        feature, edited_feature = rng.choice(float_features, 2, replace=False).tolist()
        row_index, pinned_index = rng.choice(table.dropna().index, 2, replace=False).tolist()
        edits = {edited_feature: float(table[edited_feature].max())}
        anchor = float(table[feature].quantile(0.37)) if iteration % 4 == 3 else None
        page.run_python(
            f"w.feature = {feature!r}\n"
            f"w.row = {row_index}\n"
            f"w.pinned = [{pinned_index}]\n"
            f"w.grid_size = {rng.choice([5, 12, 50])}\n"
            f"w.anchor = {anchor}\n"
            "w.at = None\n"
            f"w.edits = {edits}"
        )
        page.wait_for_final_plot()
        should_click = iteration % 4 != 0
        if should_click:
            page.page.mouse.click(*page.convert_fractions_to_pixels(rng.uniform(0.05, 0.85), 0.03))
            page.wait_for_condition_and_plot("w.at is not None")
        point_text, readings = read_readings(page)
        point = parse_number(point_text)
        if not should_click:
            assert point == table[feature][row_index]

        reference = ReferenceEffects(predict, table, feature)
        expected_ice = reference.predict_at(point)
        expected_edited_ice = reference.predict_at(point, **edits)
        if anchor is not None:
            expected_ice = expected_ice - reference.predict_at(anchor)
            expected_edited_ice = expected_edited_ice - reference.predict_at(anchor, **edits)
        assert_rounded_equal(readings.pop(f"CP, row {row_index}"), expected_ice[row_index], span)
        assert_rounded_equal(readings.pop(f"row {pinned_index}"), expected_ice[pinned_index], span)
        assert_rounded_equal(readings.pop("what if"), expected_edited_ice[row_index], span)
        assert_rounded_equal(readings.pop("PDP"), expected_ice.mean(), span)
        edges = eval(page.run_python("print(w.results['ale'].edges.tolist())"))
        if anchor is None:
            ale_text, lower, upper = parse_binned_reading(readings["ALE"])
            assert lower <= point <= upper
            assert upper == edges[edges.index(lower) + 1]
            assert_rounded_equal(ale_text, np.interp(point, edges, reference.compute_ale(edges)), span)
            m_plot_text, lower, upper = parse_binned_reading(readings["M-plot"])
            assert lower <= point <= upper
            assert_rounded_equal(m_plot_text, predict(table[reference.compute_bin_mask(lower, upper)]).mean(), span)
        assert set(readings) == {"ALE", "M-plot"}

        card = read_row_card(page)
        assert_rounded_equal(card["predicted"], predict(table)[row_index], 10 * span)
        assert_rounded_equal(card["what if"], predict(table.assign(**edits))[row_index], 10 * span)
        edited_row = table.iloc[row_index].to_dict() | edits
        for name in float_features:
            assert parse_number(card[name]) == edited_row[name]


def test_reading_point_is_marked_grid_independent_and_clearable(display_widget, models):
    page = display_widget("w = ExplainerWidget(forest, concrete, feature='age', row=381, grid_size=5)")
    reference = ReferenceEffects(models["forest"].predict, models["concrete"], "age")
    coarse_grid_readings = read_readings(page)
    page.run_python("w.grid_size = 50")
    page.wait_for_final_plot()
    assert read_readings(page) == coarse_grid_readings
    expect(page.widget_locator.get_by_role("button", name="Clear")).to_be_hidden()
    x = page.convert_data_to_pixels(200, 0)[0]
    y = page.convert_fractions_to_pixels(0, 0.03)[1]
    page.page.mouse.click(x, y)
    page.wait_for_condition_and_plot("w.at is not None")
    point_text, readings = read_readings(page)
    assert int(point_text) == pytest.approx(200, abs=1)
    assert_rounded_equal(readings["CP, row 381"], reference.predict_at(int(point_text))[381], 100)
    marker_lines = page.widget_locator.locator(".bqplot g.curve", has_text=re.compile("^at$")).locator("path.line")
    assert marker_lines.bounding_box()["x"] == pytest.approx(x, abs=3)
    page.click_button("Clear")
    page.wait_for_condition_and_plot("w.at is None")
    assert read_readings(page) == coarse_grid_readings
    assert not marker_lines.evaluate_all("paths => paths.map(path => path.getAttribute('d') ?? '').join('')")


@pytest.mark.parametrize("feature", ["bill_length_mm", "sex"])
def test_click_above_missing_tick_reads_missing_value(display_widget, models, feature):
    page = display_widget(f"w = ExplainerWidget(booster, penguins, species, feature={feature!r}, row=200)")
    reference = ReferenceEffects(partial(predict_first_class, models["booster"]), models["penguins"], feature)
    expected_ice = reference.predict_at(np.nan)
    tick_box = page.widget_locator.locator(".tick text", has_text="missing").bounding_box()
    page.page.mouse.click(
        tick_box["x"] + tick_box["width"] / 2 + 12, page.convert_data_to_pixels(0, expected_ice[200])[1]
    )
    page.wait_for_condition_and_plot("w.at is not None")
    point_text, readings = read_readings(page)
    assert point_text == "missing"
    assert_rounded_equal(readings["CP, row 200"], expected_ice[200], 1)
    assert_rounded_equal(readings["PDP"], expected_ice.mean(), 1)
    assert "at=float('nan')" in page.run_python("print(w.code())")


def test_explainers_for_different_classes_display_separate_outputs(display_widget, models):
    page = display_widget(
        "explainer = Explainer(booster, penguins, species)\n"
        "explainers = {name: explainer.for_output(name) for name in explainer.outputs}\n"
        "w = ExplainerWidget(explainers, feature='bill_length_mm', at=47.3)"
    )
    reference = ReferenceEffects(models["booster"].predict_proba, models["penguins"], "bill_length_mm")
    _, readings = read_readings(page)
    for name, expected_ice in zip(models["booster"].classes_, reference.predict_at(47.3).T, strict=True):
        assert_rounded_equal(readings[f"PDP, {name}"], expected_ice.mean(), 1)
        assert_rounded_equal(readings[f"CP, row 0, {name}"], expected_ice[0], 1)
    expect(page.widget_locator.get_by_label("Model", exact=True)).to_have_count(0)
    page.widget_locator.get_by_role("combobox", name="Class").select_option(label="Gentoo")
    page.wait_for_condition_and_plot("w.model == 'Gentoo'")
    assert page.run_python("print(w.results['ice'].output, w.code().count('output='))") == "Gentoo 3"


def test_overview_and_pair_values_match_closed_form(display_widget):
    page = display_widget(
        "rng = np.random.default_rng(0)\n"
        "X = pd.DataFrame({'a': rng.integers(0, 5, 400), 'b': rng.choice([1, 2, 4, np.nan], 400)})\n"
        "X['c'] = rng.random(400)\n"
        "X['d'] = rng.random(400)\n"
        "model = lambda X: X.a * X.b.fillna(9) + 0.01 * (X.c - 0.5) * (X.d > 0.5)\n"
        "w = ExplainerWidget(model, X, view='overview')"
    )
    a = np.array(eval(page.run_python("print(X.a.tolist())")))
    b = np.array(eval(page.run_python("print(X.b.fillna(9).tolist())")))
    tiles = {text[0]: text.split("\n")[1:3] for text in page.widget_locator.locator(".ew-tile").all_inner_texts()}
    assert_rounded_equal(tiles["a"][0], a.std() * b.mean(), 100)
    assert_rounded_equal(tiles["b"][0], b.std() * a.mean(), 100)
    assert {name for name, (_, caption) in tiles.items() if "differs by" in caption} == {"a", "b"}
    page.click_button("Pairs")
    page.wait_for_condition_and_plot("w.view == 'pairs'")
    header, top_pair = (text.split("\n") for text in page.widget_locator.locator(".ew-pair").all_inner_texts()[:2])
    interaction = (a - a.mean()) * (b - b.mean())
    assert header[1:] == ["Strength", "H²"]
    assert "".join(top_pair[:3]) == "a×b"
    assert_rounded_equal(top_pair[3], interaction.std(), 100)
    assert_rounded_equal(top_pair[4], interaction.var() / (a * b).var(), 100)
    page.page.mouse.click(*page.convert_fractions_to_pixels(0.7, 0.96))
    expect(page.widget_locator).to_contain_text(f"a = 3, b = missing: 27 ({np.sum((a == 3) & (b == 9))} rows)")
