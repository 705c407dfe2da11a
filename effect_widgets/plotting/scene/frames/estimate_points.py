"""Builds points with error bars from the table of ``estimate_effects``."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from effect_widgets._typing import FloatArray
from effect_widgets.methods import METHOD_SPECS, MarkerShape
from effect_widgets.notes import Note, NoteKind
from effect_widgets.plotting.scene import palette
from effect_widgets.plotting.scene.axes import compute_numeric_ticks
from effect_widgets.plotting.scene.scene import Axis, Layer, LineLayer, MarkerLayer, Scene, join_with_nan_breaks

MAX_ESTIMATES = 60
_REQUIRED_COLUMNS = {"feature", "change", "group", "reference_group", "estimate", "lower", "upper", "interval_method"}
_PADDING_FRACTION = 0.05
_NO_INTERVAL_PREFIX = "none: "


def is_estimate_table(table: pd.DataFrame) -> bool:
    return set(table.columns) >= _REQUIRED_COLUMNS


def build_estimate_scene(table: pd.DataFrame) -> Scene:
    """Return a labeled point with its interval for each record of ``table``, from top to bottom."""
    if not 0 < len(table) <= MAX_ESTIMATES:
        raise ValueError(
            f"plot draws from 1 to {MAX_ESTIMATES} estimates; got {len(table):,}. Select some of the table's rows, as "
            "in plot(effects.head(20))."
        )
    is_ratio = table.attrs.get("ratio", False)
    null_value = float(is_ratio)
    y_values = -np.arange(len(table), dtype=float)
    is_between_groups = table["reference_group"].notna().to_numpy()
    null_line = LineLayer(
        key="null",
        x=np.full(2, null_value),
        y=np.array([0.0, 1.0]),
        color=palette.MUTED_COLOR,
        line_width=1,
        y_is_fraction=True,
    )
    layers = [null_line, *_build_point_layers(table[~is_between_groups], y_values[~is_between_groups], 0)]
    layers += _build_point_layers(table[is_between_groups], y_values[is_between_groups], 1)
    y_ticks = tuple(zip(y_values, _format_labels(table, is_ratio), strict=True))
    y_axis = Axis("", 0.4 - len(table), 0.6, y_ticks, has_text_ticks=True)
    return Scene(_build_value_axis(table, null_value), y_axis, tuple(layers), notes=_collect_notes(table))


def _build_point_layers(table: pd.DataFrame, y_values: FloatArray, series_index: int) -> list[Layer]:
    color = (METHOD_SPECS["pdp"].color, palette.MODEL_COLORS[3])[series_index]
    marker: MarkerShape = "diamond" if series_index else "circle"
    lower, estimates, upper = table[["lower", "estimate", "upper"]].to_numpy(float).T
    bars = LineLayer(
        key=f"intervals-{series_index}",
        x=join_with_nan_breaks(lower, upper),
        y=join_with_nan_breaks(y_values, y_values),
        color=color,
    )
    return [bars, MarkerLayer(key=f"estimates-{series_index}", x=estimates, y=y_values, color=color, marker=marker)]


def _build_value_axis(table: pd.DataFrame, null_value: float) -> Axis:
    values = np.append(table[["lower", "estimate", "upper"]].to_numpy(float), null_value)
    values = values[np.isfinite(values)]
    padding = _PADDING_FRACTION * np.ptp(values) or 1.0
    low = values.min() - padding
    high = values.max() + padding
    label = "estimate"
    if "output" in table.attrs:
        label = f"{table.attrs['output']}: {'ratio of means' if null_value else 'mean change'}"
    return Axis(label, low, high, compute_numeric_ticks(low, high, 6))


def _format_labels(table: pd.DataFrame, is_ratio: bool) -> list[str]:
    by = table.attrs.get("by")
    records: list[dict[Hashable, Any]] = table.to_dict("records")
    labels = []
    for record in records:
        label = f"{record['feature']}: {record['change']}"
        if not pd.isna(record["group"]):
            label += f" | {_format_group(record['group'], by)}"
        if not pd.isna(record["reference_group"]):
            label += f" {'over' if is_ratio else 'minus'} {record['reference_group']}"
        labels.append(label)
    return labels


def _format_group(key: Hashable, by: Hashable) -> str:
    """Name the feature ``by`` before ``key``, unless ``key`` is a rule that names it already."""
    if by is None or str(by) in str(key).split(" ") or str(key).startswith(f"{by} "):
        return str(key)
    return f"{by} = {key}"


def _collect_notes(table: pd.DataFrame) -> tuple[Note, ...]:
    notes = []
    for method_name in table["interval_method"].unique():
        if method_name.startswith(_NO_INTERVAL_PREFIX):
            reason = method_name.removeprefix(_NO_INTERVAL_PREFIX).partition(". ")[0]
            notes.append(Note.create(NoteKind.NO_ESTIMATE_INTERVAL, reason=reason))
        elif "confidence_level" in table.attrs:
            percent = f"{100 * table.attrs['confidence_level']:g}"
            notes.append(Note.create(NoteKind.ESTIMATE_INTERVAL, percent=percent, method=method_name))
    if "warning" in table:
        texts = table["warning"].dropna().unique()  # A CSV file or a concatenation has NaN where there is none.
        notes += [Note.create(NoteKind.ESTIMATE_WARNING, text=text) for text in texts if text]
    return tuple(notes)
