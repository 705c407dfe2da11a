"""Differences between notebook hosts. Colab and Databricks have ipywidgets 7; Colab and Kaggle have bqplot 0.12."""

import os
import sys

import bqplot as bq
import ipywidgets as ipw
import traitlets
from IPython import get_ipython

from effect_widgets.plotting.labels import escape_markup

IS_IPYWIDGETS_7 = ipw.__version__.startswith("7.")
PLAYING_TRAIT_NAME = "_playing" if IS_IPYWIDGETS_7 else "playing"
PLACEHOLDER_LABEL = "?" if IS_IPYWIDGETS_7 else ""
"""The label of a control that needs only a tooltip, which ipywidgets 7 attaches to the label."""
HIDE_TOOLBAR_TRAITS = {"display_toolbar": False} if "display_toolbar" in bq.Figure.class_trait_names() else {}


def build_label_traits(label: str, tooltip: str) -> dict[str, str]:
    """Return the traits that set the label and tooltip of any control other than a button."""
    if not IS_IPYWIDGETS_7:
        return {"description": label, "tooltip": tooltip}
    # In ipywidgets 7 only labels have tooltips, and a checkbox's label has none. Labels are parsed as HTML.
    if label:
        label_html = f'<span title="{escape_markup(tooltip)}">{escape_markup(label)}</span>'
    else:
        label_html = ""
    return {"description": label_html, "description_tooltip": tooltip}


def _create_css_colors_trait() -> "traitlets.List[str]":
    """Create a ``colors`` trait that accepts ``var(...)``, which the color trait of ipywidgets 7 rejects."""
    return traitlets.List(traitlets.Unicode(), ["steelblue"]).tag(sync=True)


class ThemedLines(bq.Lines):
    """A ``Lines`` mark whose colors may be CSS variables of the notebook theme."""

    colors = _create_css_colors_trait()


class ThemedScatter(bq.Scatter):
    """A ``Scatter`` mark whose colors may be CSS variables of the notebook theme."""

    colors = _create_css_colors_trait()


class ThemedLabel(bq.Label):
    """A ``Label`` mark whose colors may be CSS variables of the notebook theme."""

    colors = _create_css_colors_trait()


def enable_colab_widget_manager() -> None:
    """Enable third-party widgets in Colab, which by default displays only the core ipywidgets controls."""
    if "google.colab" in sys.modules:
        from google.colab import output

        output.enable_custom_widget_manager()


def may_save_displayed_state() -> bool:
    """Return whether the page may save the state of the displayed widgets, and cannot run a script that filters it.

    With ipywidgets 7, one model whose extension is missing keeps a reloaded page from restoring any widget.
    """
    return IS_IPYWIDGETS_7 or "google.colab" in sys.modules


def can_filter_saved_state() -> bool:
    """Return whether a script in the page can change the widget state that the host saves."""
    return not may_save_displayed_state() and not is_batch_execution()


def is_batch_execution() -> bool:
    """Return whether a program such as nbconvert is executing the current cell, with no live viewer."""
    execute_request = getattr(get_ipython(), "parent_header", None) or {}
    # Voilà also disallows stdin, but it has a viewer.
    is_voila = os.environ.get("SERVER_SOFTWARE", "").startswith("voila")
    return execute_request.get("content", {}).get("allow_stdin") is False and not is_voila
