"""Builds a bar chart of a ranking table."""

import numpy as np
import pandas as pd

from effect_widgets.methods import METHOD_SPECS
from effect_widgets.notes import Note, NoteKind
from effect_widgets.plotting.labels import shorten_labels
from effect_widgets.plotting.scene.axes import compute_numeric_ticks
from effect_widgets.plotting.scene.scene import Axis, LineLayer, Scene, build_rectangle_coordinates

_SCORE_COLUMNS = ("importance", "strength", "explained", "distance")
_MAX_BARS = 30
_BAR_HALF_WIDTH = 0.35
_MAX_LABEL_LENGTH = 50


def build_ranking_scene(table: pd.DataFrame) -> Scene:
    """Return horizontal bars for a table that has one of ``_SCORE_COLUMNS``."""
    score_column = next((name for name in _SCORE_COLUMNS if name in table), None)
    if score_column is None:
        raise TypeError(
            "plot takes results, or the table from estimate_effects(), importance(), compare_models(), "
            "interactions() or disagreement()."
        )
    table = table.dropna(subset=score_column)
    top_rows = table.head(_MAX_BARS)
    scores = top_rows[score_column].to_numpy(float)
    centers = -np.arange(len(top_rows), dtype=float)
    bars = LineLayer(
        key="bars",
        **build_rectangle_coordinates(0 * scores, scores, centers - _BAR_HALF_WIDTH, centers + _BAR_HALF_WIDTH),
        color=METHOD_SPECS["pdp"].color,
        is_filled=True,
    )
    x_max = 1.05 * scores.max(initial=0) or 1.0
    x_axis = Axis(score_column, 0, x_max, compute_numeric_ticks(0, x_max, 6))
    y_ticks = tuple(zip(centers, _format_bar_labels(top_rows, score_column), strict=True))
    y_axis = Axis("", 0.4 - max(len(top_rows), 1), 0.6, y_ticks, has_text_ticks=True)
    notes = []
    if len(table) > _MAX_BARS:
        notes.append(Note.create(NoteKind.RANKING_TRUNCATED, shown_count=_MAX_BARS, total_count=len(table)))
    return Scene(x_axis, y_axis, (bars,), notes=tuple(notes))


def _format_bar_labels(table: pd.DataFrame, score_column: str) -> list[str]:
    if score_column != "strength":
        return shorten_labels(table.index, _MAX_LABEL_LENGTH)
    names = shorten_labels([*table["feature"], *table["other"]], _MAX_LABEL_LENGTH // 2)
    return [f"{first} × {second}" for first, second in zip(names[: len(table)], names[len(table) :], strict=True)]
