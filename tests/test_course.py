"""The course notebooks, run cell by cell with widget changes in between, and on a user's CSV file."""

import nbformat
import numpy as np
import pandas as pd
import pytest

from effect_widgets import ExplainerWidget, SimulatorWidget, datasets
from tests.support.documentation import REPOSITORY_ROOT, record_created_widgets

pytestmark = pytest.mark.slow
NOTEBOOK_PATHS = sorted((REPOSITORY_ROOT / "notebooks").glob("*.ipynb"))


def change_settings(widget):
    """Set several traits of ``widget``, as a user would with its controls."""
    if isinstance(widget, SimulatorWidget):
        widget.correlation = 0.9
        widget.model = "forest"
        widget.random_state = 3
        return
    last_feature = widget.explainer.features[-1]
    first_output = widget.explainer.outputs[0]
    widget.view = "effect"
    widget.feature = last_feature
    widget.output = first_output
    anchor = widget.explainer.grid(widget.feature)[0]
    widget.row = 1
    widget.anchor = anchor
    assert widget.wait().error is None


def run_notebook(path, monkeypatch, first_cell_source=None):
    """Execute each code cell and then change the settings of every open widget. Return the namespace."""
    created_widgets = record_created_widgets(monkeypatch)
    cell_sources = [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    if first_cell_source is not None:
        cell_sources[0] = first_cell_source
    namespace = {}
    for source in cell_sources:
        exec(source, namespace)
        open_widgets = [
            widget
            for widget in created_widgets
            if isinstance(widget, ExplainerWidget | SimulatorWidget) and widget.comm
        ]
        for widget in open_widgets:
            change_settings(widget)
    for widget in open_widgets:
        widget.close()
    return namespace


@pytest.mark.parametrize("path", NOTEBOOK_PATHS, ids=lambda path: path.stem)
def test_notebook_assertions_hold_after_widget_changes(path, monkeypatch):
    assert run_notebook(path, monkeypatch)


@pytest.mark.parametrize(("target", "separator"), [("species", ","), ("body mass", ";"), ("is heavy", ",")])
def test_csv_notebook_needs_only_path_and_target(target, separator, tmp_path, monkeypatch):
    X, y = datasets.load_penguins()
    table = X.assign(species=y, name=[f"bird {index}" for index in range(len(X))], empty=np.nan)
    table["seen"] = pd.date_range("2020", periods=len(X))
    table["is heavy"] = X.body_mass_g > 4000
    csv_path = tmp_path / "own.csv"
    table.rename(columns={"body_mass_g": "body mass"}).to_csv(csv_path, sep=separator, index=False)

    first_cell_source = f"path = {str(csv_path)!r}\ntarget = {target!r}"
    namespace = run_notebook(NOTEBOOK_PATHS[6], monkeypatch, first_cell_source)
    figure = namespace["figure"]
    assert target in figure.get_supylabel().replace("\n", " ")
    assert {ax.get_xlabel() for ax in figure.axes} <= set(namespace["X"])
