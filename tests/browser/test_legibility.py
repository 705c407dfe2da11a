"""Labels neither overlap nor are clipped, and text and marks have sufficient contrast in both themes."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import pytest

pytestmark = [pytest.mark.browser, pytest.mark.slow]

DATASET_CODE = {
    "concrete": "X, y = datasets.load_concrete()",
    "penguins": "X, y = datasets.load_penguins()\ny = y == 'Adelie'",
    "bikes": "X, y = datasets.load_bikes()\nX = X[::8]\ny = y[::8]",
    "wide": """rng = np.random.default_rng(0)
X = pd.DataFrame(rng.lognormal(size=(300, 30)) * 10.0 ** rng.integers(-5, 9, 30)).add_prefix('Measurement number ')
X = X.mask(rng.random(X.shape) < 0.1)
wards = [f'WEST MUMBAI WARD {number}' for number in range(37)]
X.insert(0, 'place', pd.Series(rng.choice(wards, 300)).mask(X.iloc[:, 0].isna()))
X.insert(1, 'day', pd.Timestamp('2021-01-01') + pd.to_timedelta(rng.integers(0, 40, 300), 'D'))
X.insert(2, 'size', rng.choice(['extra small', 'small', 'medium', 'large', 'extra large'], 300))
X['day'] = X.day.mask(X.iloc[:, 4].isna())
y = pd.Series(rng.random(300), name='a rather long name for the outcome')""",
}
WIDGET_CODE = """
def normalize_column(column):
    original = X[column.name]
    if column.dtype.kind in 'iufM':
        return ((column - original.min()) / (original.max() - original.min())).fillna(0.5)
    return column.astype(object).map(dict(zip(original.dropna().unique(), np.linspace(0, 1, 9)))).fillna(0.5)
def model(table):
    columns = [normalize_column(table[name]).to_numpy(float) for name in X.columns[:5]]
    return float(y.max()) * (sum(columns) + columns[0] * columns[1]) / 6
w = ExplainerWidget(model, X, y.astype(float), methods=['cp', 'pdp', 'm_plot', 'ale'], bands=True, why=True)"""
# Returns oriented rectangles, because the axis-aligned bounding box of a rotated label is too large.
GET_LABELS_JS = """root => [...root.querySelectorAll('svg text')].flatMap(text => {
    const style = getComputedStyle(text);
    const box = text.getBBox();
    const matrix = text.getScreenCTM();
    if (!text.textContent.trim() || !box.width || style.display === 'none' || style.visibility === 'hidden') {
        return [];
    }
    const top = box.y + 0.15 * box.height;
    const bottom = box.y + 0.85 * box.height;
    const corners = [[box.x, top], [box.x + box.width, top], [box.x + box.width, bottom], [box.x, bottom]]
        .map(([x, y]) => new DOMPoint(x, y).matrixTransform(matrix)).map(point => [point.x, point.y]);
    let outerSvg = text.ownerSVGElement;
    while (outerSvg.ownerSVGElement) {
        outerSvg = outerSvg.ownerSVGElement;
    }
    const bounds = outerSvg.getBoundingClientRect();
    return [[text.textContent, corners, [[bounds.left, bounds.top], [bounds.right, bounds.bottom]]]];
})"""
# Returns [text, foreground RGB, background RGB] for each text element and each legend mark.
GET_COLORS_JS = """root => {
    const context = document.createElement('canvas').getContext('2d', {willReadFrequently: true});
    const compositeColors = colors => {
        for (const color of colors) {
            context.fillStyle = color;
            context.fillRect(0, 0, 1, 1);
        }
        return [...context.getImageData(0, 0, 1, 1).data].slice(0, 3);
    };
    const listBackgrounds = element =>
        element ? [...listBackgrounds(element.parentElement), getComputedStyle(element).backgroundColor] : ['white'];
    const getColorPair = (element, color) =>
        [compositeColors([...listBackgrounds(element), color]), compositeColors(listBackgrounds(element))];
    const hasText = element =>
        [...element.childNodes].some(node => node.nodeType === Node.TEXT_NODE && node.data.trim());
    const texts = [...root.querySelectorAll(':not(style, option, title, :disabled, .ew-tile button, svg *)')]
        .filter(element => element.checkVisibility() && hasText(element));
    const marks = [...root.querySelectorAll('.ew-legend > span:has(path)')];
    return {
        texts: texts.map(element => [element.textContent, ...getColorPair(element, getComputedStyle(element).color)]),
        marks: marks.map(element => {
            const style = getComputedStyle(element.querySelector('path'));
            const color = style.stroke === 'none' ? style.fill : style.stroke;
            return [element.textContent.trim(), ...getColorPair(element, color)];
        }),
    };
}"""


class Label(NamedTuple):
    text: str
    corners: np.ndarray
    svg_bounds: list


def is_clipped(label):
    top_left, bottom_right = np.array(label.svg_bounds)
    return np.any((label.corners < top_left - 1) | (label.corners > bottom_right + 1))


def has_overlap(corners_a, corners_b):
    """Apply the separating axis test to two rectangles."""
    axes = np.vstack([np.diff(corners_a[:3], axis=0), np.diff(corners_b[:3], axis=0)])
    projected_a = corners_a @ axes.T
    projected_b = corners_b @ axes.T
    return np.all(
        (projected_a.max(axis=0) > projected_b.min(axis=0)) & (projected_b.max(axis=0) > projected_a.min(axis=0))
    )


def find_label_defects(page):
    """Return the text of each clipped label, and the texts of each overlapping pair in the same SVG."""
    labels = [
        Label(text, np.array(corners), svg_bounds)
        for text, corners, svg_bounds in page.widget_locator.evaluate(GET_LABELS_JS)
    ]
    assert len(labels) > 5
    clipped_texts = [label.text for label in labels if is_clipped(label)]
    overlapping_texts = [
        (first.text, second.text)
        for first, second in combinations(labels, 2)
        if first.svg_bounds == second.svg_bounds and has_overlap(first.corners, second.corners)
    ]
    return clipped_texts + overlapping_texts


def compute_contrast_ratio(*colors):
    """Compute the WCAG contrast ratio of two RGB colors."""
    channels = np.array(colors) / 255
    linear_channels = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    min_luminance, max_luminance = np.sort(linear_channels @ [0.2126, 0.7152, 0.0722])
    return (max_luminance + 0.05) / (min_luminance + 0.05)


@pytest.mark.parametrize(
    "dataset_name", [pytest.param(name, marks=() if name == "wide" else pytest.mark.extended) for name in DATASET_CODE]
)
def test_labels_neither_overlap_nor_clip(display_widget, dataset_name):
    page = display_widget(DATASET_CODE[dataset_name] + WIDGET_CODE)
    max_feature_count = 5 if dataset_name == "wide" else 10
    page_count = 3 if dataset_name == "wide" else 1
    features = eval(page.run_python(f"print(list(X)[:{max_feature_count}])"))
    changes = [f"w.feature = {feature!r}" for feature in features]
    changes += [f"w.view = 'overview'\nw.page = {page_index}" for page_index in range(page_count)]
    changes += [f"w.view = 'pairs'\nw.pair = {pair!r}" for pair in (features[:2], features[1::-1], features[2:4])]
    defects_by_change = {}
    for change in changes:
        page.run_python(change)
        page.wait_for_final_plot()
        assert page.run_python("print(w.error)") == "None"
        if defects := find_label_defects(page):
            defects_by_change[change] = defects
    assert defects_by_change == {}


def test_colors_have_sufficient_contrast_and_distinct_hues(display_widget):
    """Contrast is checked in both themes. Hues must differ between models, and between pinned rows."""
    page = display_widget(
        DATASET_CODE["concrete"] + "\n"
        "models = {f'm{slope}': lambda X, slope=slope: X.cement * X.age / 999 + slope * X.water"
        " for slope in range(3)}\n"
        "w = ExplainerWidget(models, X, y, pinned=range(1, 5), edits={'age': 3}, color_by='age', why=True, at=200)"
    )
    for theme in ("Dark", "Light"):
        page.set_theme(theme)
        colors = page.widget_locator.evaluate(GET_COLORS_JS)
        assert len(colors["texts"]) > 50
        assert [text for text, *color_pair in colors["texts"] if compute_contrast_ratio(*color_pair) < 4.5] == []
        assert [text for text, *color_pair in colors["marks"] if compute_contrast_ratio(*color_pair) < 3] == []
    mark_colors = {text: np.array(color) for text, color, _ in colors["marks"]}
    model_labels = [f"PDP, m{slope}" for slope in range(3)]
    row_labels = [f"row {row_index}" for row_index in range(1, 5)]
    for labels in (model_labels, row_labels):
        hues = [mark_colors[label] / mark_colors[label].sum() for label in labels]
        assert min(np.abs(first - second).sum() for first, second in combinations(hues, 2)) > 0.2


def test_coincident_curves_and_empty_cells_remain_visible(display_widget):
    """ALE is visible behind an equal PDP, and the hatching of empty heat map cells has sufficient contrast."""
    page = display_widget(
        "X = pd.DataFrame({'a': np.linspace(0, 1, 500)}).assign(b=lambda X: X.a + np.sin(99 * X.a) / 9)\n"
        "w = ExplainerWidget(lambda X: X.a + X.b, X, methods=['pdp', 'ale'], anchor=0)"
    )
    x, y = np.rint(page.convert_data_to_pixels(0.5, 0.5)).astype(int)
    pixel_column = page.capture_screenshot()[y - 8 : y + 8, x]
    for color in ((0x1A, 0x73, 0xD9), (0x00, 0xA0, 0x7E)):
        assert (np.abs(pixel_column - color).max(axis=1) < 25).sum() >= 2
    page.run_python("w.view = 'pairs'\nw.pair_method = 'ale'")
    page.wait_for_final_plot()
    x, y = np.rint(page.convert_fractions_to_pixels(0.1, 0.9)).astype(int)
    patch = page.capture_screenshot()[y : y + 16, x : x + 16].reshape(-1, 3)
    assert compute_contrast_ratio(patch.min(axis=0), patch.max(axis=0)) >= 3
