"""Legends of matplotlib Axes and figures."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D

from effect_widgets.plotting.matplotlib import fonts, ticks

_HANDLE_WIDTH_EM = 4
"""The width of a legend entry apart from its label."""
_MIN_HANDLE_OPACITY = 0.5


def add_axes_legend(ax: Axes, is_only_axes: bool) -> None:
    """Add a legend to ``ax``. It goes above the plot if ``is_only_axes`` and the style sets no location."""
    handles_by_label = _collect_handles([ax])
    if not handles_by_label:
        return
    labels = list(handles_by_label)
    available_width = ticks.measure_axis_length(ax.xaxis)
    is_above_axes = is_only_axes and rcParams["legend.loc"] == "best"
    options: dict[str, Any] = {}
    if is_above_axes:
        options.update(loc="lower left", bbox_to_anchor=(0, 1), frameon=False, borderaxespad=0.2)
        options.update(ncols=_compute_column_count(labels, available_width), columnspacing=1.2)
    if available_width < 20 * fonts.to_font_points(rcParams["legend.fontsize"]):
        options.update(fontsize="x-small", handlelength=1.2, labelspacing=0.2)
    legend = ax.legend(list(handles_by_label.values()), labels, **options)
    legend.set_in_layout(is_above_axes)  # The layout would collapse a small Axes whose legend is wider than it.
    _apply_legend_style(legend, available_width)


def add_figure_legend(figure: Figure, available_width: float) -> None:
    """Add one legend above all the Axes of ``figure``, at most ``available_width`` points wide."""
    handles_by_label = _collect_handles(figure.axes)
    labels = list(handles_by_label)
    column_count = _compute_column_count(labels, available_width)
    legend = figure.legend(
        list(handles_by_label.values()), labels, loc="outside upper center", ncols=column_count, frameon=False
    )
    _apply_legend_style(legend, available_width)


def _collect_handles(axes: Iterable[Axes]) -> dict[str, Artist]:
    """Return one handle for each label, frontmost first. A line takes precedence over markers alone."""
    entries = [entry for ax in axes for entry in zip(*ax.get_legend_handles_labels(), strict=True)]
    handles_by_label: dict[str, Any] = {}
    for handle, label in sorted(entries, key=lambda entry: -getattr(entry[0], "zorder", 0)):
        previous_handle = handles_by_label.get(label)
        if previous_handle is None or (isinstance(handle, Line2D) and previous_handle.get_linestyle() == "None"):
            handles_by_label[label] = handle
    return handles_by_label


def _compute_column_count(labels: Sequence[str], available_width: float) -> int:
    """Return a column count that fits in ``available_width`` points and gives rows of about equal length."""
    font_size = fonts.to_font_points(rcParams["legend.fontsize"])
    entry_widths = [fonts.measure_text_width(label, font_size) + _HANDLE_WIDTH_EM * font_size for label in labels]
    cumulative_widths = np.cumsum(sorted(entry_widths, reverse=True))
    max_column_count = max(int(np.sum(cumulative_widths <= available_width)), 1)
    row_count = math.ceil(len(labels) / max_column_count)
    return math.ceil(len(labels) / row_count)


def _apply_legend_style(legend: Legend, available_width: float) -> None:
    for text in legend.get_texts():
        label = text.get_text()
        if label.count("$") != label.count(r"\$"):
            continue  # The labels of the user's artists may be mathtext.
        font_size = float(text.get_fontsize())
        label = label.replace(r"\$", "$").removeprefix(" ")
        wrapped_label = fonts.wrap_text(label, font_size, available_width - _HANDLE_WIDTH_EM * font_size)
        text.set(text=wrapped_label, **fonts.build_plain_text_properties(label))
    for handle in legend.legend_handles:
        if handle is not None and (handle.get_alpha() or 1) < _MIN_HANDLE_OPACITY:
            handle.set_alpha(_MIN_HANDLE_OPACITY)
        if isinstance(handle, Line2D):  # A curve may have been widened to stay visible behind another.
            handle.set_linewidth(min(handle.get_linewidth(), 1.3 * rcParams["lines.linewidth"]))
