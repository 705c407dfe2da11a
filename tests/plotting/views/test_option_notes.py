"""An option that draws nothing says why."""

import numpy as np
import pandas as pd
import pytest

from effect_widgets import Explainer
from effect_widgets.app.explainers import build_explainers
from effect_widgets.app.final_view import compute_final_view_data
from effect_widgets.app.state import AppState
from effect_widgets.notes import NoteKind
from effect_widgets.plotting.views.effect_plot import EffectPlot
from effect_widgets.settings import freeze_settings

X = pd.DataFrame({"x": np.arange(120) % 12, "kind": np.repeat(["p", "q", "r"], 40), "z": np.arange(120) % 7})
EXPLAINER = Explainer(lambda X: 1 + X.x + X.z * (X.kind == "q"), X, X.x + X.z / 2)


def list_option_notes(explainer, **options):
    explainers = build_explainers(explainer, None, None, {})[0]
    state = AppState(explainers).initialize_options(plausibility=False, **options)
    scene = EffectPlot(compute_final_view_data(freeze_settings(state), explainers)).scene
    return [note.format_text() for note in scene.notes if note.kind is NoteKind.NOT_DRAWN]


@pytest.mark.parametrize(
    ("options", "expected_note"),
    [
        ({"slopes": True, "methods": ["m_plot"]}, "No M-plot: its bins hold different rows, so it has no slopes."),
        ({"slopes": True, "observed": True}, "No observed outcome: its bins hold different rows"),
        ({"slopes": True, "feature": "kind"}, "No slopes: kind has levels, not numbers."),
        ({"slopes": True, "grid": [3]}, "No slopes: they need two grid points or more."),
        ({"slopes": True, "anchor": 2}, "No centering"),
        ({"slopes": True, "anchor": 2, "ratio": True}, "No ratios: slopes are drawn instead."),
        ({"ratio": True}, "No ratios: they need an anchor"),
        ({"bands": True, "methods": ["cp", "ice"]}, "No bands: only an average has one"),
        ({"bands": True, "methods": ["ale"], "slopes": True}, "No bands: ALE's slopes show their spread"),
        ({"bands": True, "anchor": 0}, "No visible bands: their width is 0."),
        ({"zoom": True, "methods": ["pdp"]}, "No zoom"),
        ({"x_axis": "log", "feature": "kind"}, "No log axis: kind is not a range of numbers."),
    ],
)
def test_option_without_effect_has_one_note(options, expected_note):
    (note,) = list_option_notes(EXPLAINER, **{"feature": "x", "methods": ["pdp"], "observed": False} | options)
    assert note.startswith(expected_note)


def test_options_with_effect_have_no_note():
    options = {"methods": ["ice", "pdp", "m_plot", "ale"], "observed": True, "bands": True, "zoom": True}
    assert list_option_notes(EXPLAINER, feature="z", anchor=1, ratio=True, x_axis="log", **options) == []


def test_note_names_segments_without_anchor_category():
    segments = EXPLAINER.split("kind")
    notes = list_option_notes(segments, feature="kind", anchor="p", methods=["ale"], observed=False)
    assert notes == ["No ALE for q, r: none of the rows used has the anchor, kind = p."]
