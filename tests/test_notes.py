"""Notes are selected, merged and hidden by their kind and fields, whatever their text."""

import pickle

import numpy as np
import pandas as pd
import pytest

from effect_widgets import Explainer, report
from effect_widgets.notes import TEMPLATES, Note, NoteKind, Severity, merge_notes
from effect_widgets.plotting.scene.overlay import build_overlay_scene


@pytest.fixture
def explainer():
    """Return an explainer with outcomes, whose feature ``a`` is missing in 20 rows."""
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"])
    X.loc[:19, "a"] = np.nan
    return Explainer(lambda X: X.a.fillna(0) + X.b, X, X.a.fillna(0) + X.b)


@pytest.fixture
def reworded_templates(monkeypatch):
    """Replace every template with the name of its kind."""
    for kind in NoteKind:
        monkeypatch.setitem(TEMPLATES, kind, f"[{kind.name}]")


def test_templates_cover_every_kind():
    assert set(TEMPLATES) == set(NoteKind)


@pytest.mark.parametrize(("count", "expected"), [(1, "1 row"), (1200, "1,200 rows")])
def test_format_text_pluralizes_row_count(count, expected):
    note = Note.create(NoteKind.BINS_OMIT_OUT_OF_RANGE, out_of_range_count=count)
    assert note.format_text() == f"The bins leave out {expected} outside the bins."


def test_result_notes_are_plain_strings_after_pickling(explainer):
    curve = pickle.loads(pickle.dumps(explainer.ale("a")))
    assert curve.structured_notes == (Note.create(NoteKind.BINS_OMIT_MISSING, feature="a", missing_count=20),)
    assert curve.notes == ("The bins leave out 20 rows with a missing.",)
    assert type(curve.notes[0]) is str
    assert curve.band == "95% bands cover the sampling of rows, not refitting the model"


def test_merge_notes_summarizes_different_features():
    notes = [Note.create(NoteKind.BINS_OMIT_MISSING, feature=name, missing_count=3) for name in "aab"]
    assert merge_notes([None, *notes[:2]]) == (notes[0],)
    assert merge_notes(notes) == (Note(NoteKind.BINS_OMIT_MISSING_MANY_FEATURES),)


@pytest.mark.usefixtures("reworded_templates")
def test_scene_merges_reworded_notes(explainer):
    scene = build_overlay_scene([("all", explainer.ale("a")), ("sample", explainer.sample(100).ale("a"))])
    assert scene.notes == (Note.create(NoteKind.BINS_OMIT_MISSING_ONE_FEATURE, feature="a"),)


@pytest.mark.usefixtures("reworded_templates")
def test_report_hides_reworded_outcome_band_caption(explainer, tmp_path):
    html = report(explainer, tmp_path / "report.html", features=["a"]).read_text(encoding="utf-8")
    assert "[BINS_OMIT_MISSING]" in html
    assert "[BAND_CAPTION]" not in html


@pytest.mark.usefixtures("reworded_templates")
def test_report_shows_reworded_dependency_warning_once(tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"])
    X["total"] = X.a + X.b
    explainer = Explainer(lambda X: X.a * X.total, X)
    assert explainer.pdp("a").structured_notes[0].severity is Severity.WARNING
    html = report(explainer, tmp_path / "report.html", features=["a"]).read_text(encoding="utf-8")
    assert html.count('<p class="warning">[EXACT_DEPENDENCY]</p>') == 1
