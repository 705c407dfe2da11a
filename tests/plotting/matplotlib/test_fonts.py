"""Font fallback for glyphs that the default font lacks."""

import io
import warnings

import pandas as pd

from effect_widgets import Explainer, plot
from effect_widgets.plotting.matplotlib import fonts
from tests.plotting.matplotlib.helpers import WARNINGS_AS_ERRORS

pytestmark = WARNINGS_AS_ERRORS


def test_japanese_text_uses_fallback_font_or_warns(monkeypatch):
    explainer = Explainer(lambda X: X["地域"].str.len() * 1.5, pd.DataFrame({"地域": ["東京", "名古屋"] * 5}))
    if fonts._find_family_with_glyph("地"):
        plot({"模型": explainer.pdp("地域")}).figure.savefig(io.BytesIO())  # A missing glyph would warn.

    monkeypatch.setattr(fonts, "_find_family_with_glyph", lambda character: None)
    with warnings.catch_warnings(record=True) as caught_warnings:
        warnings.simplefilter("always")
        plot(explainer.pdp("地域"))
    messages = [str(warning.message).replace("域地", "地域") for warning in caught_warnings]
    assert any("No installed font has '地域'" in message for message in messages)
