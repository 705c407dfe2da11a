"""User-supplied text in SVG, and in the other outputs that show the same scene."""

from io import BytesIO
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from effect_widgets import Explainer, plot
from effect_widgets.plotting.scene.overlay import build_overlay_scene
from effect_widgets.plotting.svg import render_legend_html, render_standalone_svg

CATEGORIES = ["a\x00", "a\x1b", "a\nb", "\uffff"]
EXPECTED_LABELS = {r"a\x00", r"a\x1b", r"a\nb", r"\uffff"}
X = pd.DataFrame({"kind\x02": pd.Series(CATEGORIES * 10, dtype=object), "x\x03": np.arange(40) % 5})
Y = pd.Series(np.arange(40) % 5, name="y\x04")


def predict(X):
    return X["x\x03"] * (X["kind\x02"] == "a\x00")


def read_svg_texts(svg):
    return set(ElementTree.fromstring(svg).itertext())


def test_standalone_svg_is_valid_with_control_characters():
    scene = build_overlay_scene([("model\x05", Explainer(predict, X, Y).pdp("kind\x02"))])
    texts = read_svg_texts(render_standalone_svg(scene, ["note\x06"]))
    assert {*EXPECTED_LABELS, r"kind\x02", r"note\x06"} <= texts
    assert r"y\x04" in "".join(texts)


@pytest.mark.slow
def test_matplotlib_svg_is_valid_with_control_characters():
    explainer = Explainer(predict, X, Y)
    for results in (explainer.pdp("kind\x02"), explainer.groups("x\x03", "kind\x02"), explainer.importance()):
        buffer = BytesIO()
        plot(results).figure.savefig(buffer, format="svg")
        ElementTree.fromstring(buffer.getvalue())
        assert rb"\x0" in buffer.getvalue()


def test_legend_has_whole_rule():
    names = [f"a_rather_long_category_name_{index}" for index in range(8)]
    table = pd.DataFrame({"kind": names * 50, "x": np.arange(400) % 7})
    regions = Explainer(lambda X: X.x * X.kind.isin(names[:4]), table).regions("x")
    scene = build_overlay_scene([("", region) for region in regions])
    svg_text = " ".join(ElementTree.fromstring(render_standalone_svg(scene, [])).itertext())
    assert len(regions[0].rule) > 120
    for region in regions:
        assert f"</svg> {region.rule} (200 rows)" in render_legend_html(scene)
        assert region.rule in svg_text
