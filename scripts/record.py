"""Generates the images of the README and the docs: figures, and recordings of the widget in JupyterLab.

Run from the repository root: python -m scripts.record
"""

from io import BytesIO
from pathlib import Path

import numpy as np
import statsmodels.formula.api as smf
from PIL import Image
from sklearn.ensemble import HistGradientBoostingRegressor

from effect_widgets import Explainer, datasets, plot, plot_features
from tests.browser.notebook_driver import NotebookServer, launch_browser

OUTPUT_DIRECTORY = Path("docs/images")
WIDGET_CELL_CODE = """from sklearn.ensemble import RandomForestRegressor
from effect_widgets import ExplainerWidget, datasets
X, y = datasets.load_concrete()
w = ExplainerWidget(RandomForestRegressor(random_state=0).fit(X, y), X, y, row=10)
w"""


def save_feature_figure():
    X, y = datasets.load_concrete()
    explainer = Explainer(HistGradientBoostingRegressor(max_iter=40).fit(X, y), X, y)
    plot_features(explainer.bootstrap()).savefig(OUTPUT_DIRECTORY / "features.png", dpi=130)


def save_effect_figure():
    X, y = datasets.load_bikes()
    model = smf.poisson("bikers ~ (C(hr) + temp + I(temp**2)) * workingday + hum", X.join(y))
    fit = model.fit(cov_type="HAC", cov_kwds={"maxlags": 72}, disp=0)
    effects = Explainer(fit, X, y).estimate_effects("temp", change=(10, 20), by="workingday")
    plot(effects).figure.savefig(OUTPUT_DIRECTORY / "effects.png", dpi=110)


def save_theme_comparison(light_screenshot, dark_screenshot):
    image = Image.new("RGB", (2 * dark_screenshot.width, dark_screenshot.height))
    image.paste(light_screenshot)
    image.paste(dark_screenshot, (dark_screenshot.width, 0))
    image.save(OUTPUT_DIRECTORY / "themes.png", optimize=True)


def record_widget():
    frames = []
    durations_ms = []
    with (
        NotebookServer() as server,
        launch_browser() as chromium,
        server.open_notebook(chromium, WIDGET_CELL_CODE, height=1200) as page,
    ):
        page.wait_for_first_plot()
        page.wait_for_final_plot()
        box = page.widget_locator.bounding_box()
        padded_box = {"x": box["x"] - 6, "y": box["y"] - 4, "width": box["width"] + 10, "height": box["height"] + 8}

        def capture_widget():
            page.wait_for_final_plot()
            return Image.open(BytesIO(page.page.screenshot(clip=padded_box))).convert("RGB")

        def record_frame(duration_ms):
            frames.append(capture_widget())
            durations_ms.append(duration_ms)

        def record_slider(label, fractions):
            for fraction in fractions:
                page.drag_slider(label, fraction, steps=2)
                record_frame(350)
            durations_ms[-1] = 1200

        record_frame(1800)
        record_slider("Row", [0.15, 0.3, 0.45, 0.6])
        record_slider("Feature", [3 / 7, 4 / 7])
        record_slider("Anchor", np.linspace(0.3, 0, 5))
        page.click_button("ALE")
        record_frame(1800)
        page.set_theme("Dark")
        dark_screenshot = capture_widget()
    animation_path = OUTPUT_DIRECTORY / "widget.gif"
    frames[0].save(animation_path, save_all=True, append_images=frames[1:], duration=durations_ms, loop=0)
    save_theme_comparison(frames[0], dark_screenshot)


if __name__ == "__main__":
    save_feature_figure()
    save_effect_figure()
    record_widget()
