"""Inspects widgets without a browser."""

import re
import sys
import types

import ipywidgets as ipw
import numpy as np

from effect_widgets.widget.hosts import IS_IPYWIDGETS_7


def iter_descendants(widget):
    yield widget
    for child in getattr(widget, "children", ()):
        yield from iter_descendants(child)


def find_control(widget, label):
    """Return the first descendant of ``widget`` whose description, without HTML tags, is ``label``."""
    for control in iter_descendants(widget):
        if re.sub("<.*?>", "", getattr(control, "description", "")) == label:
            return control
    raise LookupError(f"No control is labeled {label!r}.")


def get_tooltip(control):
    trait_name = "description_tooltip" if IS_IPYWIDGETS_7 else "tooltip"
    return getattr(control, trait_name, None) or getattr(control, "tooltip", None)


def get_open_widget_ids():
    return set(ipw.Widget.widgets if IS_IPYWIDGETS_7 else ipw.widgets.widget._instances)


def mock_colab(monkeypatch):
    """Install a mock ``google.colab``, and return a list that records each enabling of the custom widget manager."""
    calls = []
    colab = types.ModuleType("google.colab")
    colab.output = types.SimpleNamespace(enable_custom_widget_manager=lambda: calls.append(True))
    monkeypatch.setitem(sys.modules, "google.colab", colab)
    return calls


def collect_html(widget):
    """Join the content of every HTML widget in ``widget``, except the style sheet."""
    contents = [child.value for child in iter_descendants(widget) if isinstance(child, ipw.HTML)]
    return " ".join(content for content in contents if "<style>" not in content)


def find_mark(widget, key):
    return next(mark for mark in widget.figure.marks if mark.labels == [key])


def extract_line_segments(lines):
    """Return the y values of each run of two or more points in a bqplot ``Lines`` mark."""
    if not lines.y.size:
        return []
    segments = []
    for path in np.atleast_2d(lines.y):
        pieces = [piece[~np.isnan(piece)] for piece in np.split(path, np.flatnonzero(np.isnan(path)))]
        segments += [piece for piece in pieces if len(piece) > 1]
    return segments
