"""Export of a view's numbers as CSV that is safe to open in a spreadsheet."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from effect_widgets._typing import IntArray
from effect_widgets.data.features.encoding import is_missing_value
from effect_widgets.data.tables.table import Table
from effect_widgets.plotting.scene.overview import Overview
from effect_widgets.plotting.scene.surface import HeatMap
from effect_widgets.plotting.views import roles
from effect_widgets.plotting.views.effect_plot import EffectPlot
from effect_widgets.plotting.views.overview import build_overview
from effect_widgets.plotting.views.view_data import ViewData
from effect_widgets.results import Curve, Curves, Profile, Surface
from effect_widgets.results.long_format import concatenate_long_frames, to_long_frame

type _CurveResult = Curve | Curves | Profile

_MAX_ICE_VALUES = 100_000
"""Above this number of values, only the ICE curves that are drawn as lines are exported."""
_LEADING_COLUMNS = (
    "curve",
    "output",
    "feature",
    "anchor",
    "row",
    "x",
    "value",
    "lower",
    "upper",
    "band",
    "spread",
    "rows",
)
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


class _ExportedCurve(NamedTuple):
    """A result with its legend label and the further columns of its CSV rows."""

    label: str
    result: _CurveResult
    extra_columns: Mapping[str, object]


def to_csv_bytes(frame: pd.DataFrame) -> bytes:
    text_columns = [name for name, dtype in frame.dtypes.items() if dtype.kind == "O"]
    frame = frame.astype(dict.fromkeys(text_columns, object))
    frame[text_columns] = frame[text_columns].map(_escape_formula)
    # Excel needs the byte order mark to detect UTF-8.
    return frame.rename(columns=_escape_formula).to_csv(index=False).encode("utf-8-sig")


def _escape_formula(value: object) -> object:
    """Prefix an apostrophe to a string that a spreadsheet would evaluate as a formula."""
    if isinstance(value, str) and value.lstrip(" \n").startswith(_FORMULA_PREFIXES):
        return f"'{value}"
    return value


def build_export_table(view_data: ViewData) -> pd.DataFrame:
    """Return the numbers that the view draws, in long format."""
    settings = view_data.settings
    if settings.view == "pairs":
        return _build_surface_table(view_data.get_required_result(roles.SURFACE, settings.model))
    if settings.view == "overview":
        return _build_long_table(view_data.table, _collect_overview_curves(view_data))
    return _build_long_table(view_data.table, _collect_effect_curves(view_data))


def _collect_effect_curves(view_data: ViewData) -> list[_ExportedCurve]:
    plot = EffectPlot(view_data)
    layout = plot.layout
    results: list[tuple[str, _CurveResult]] = [(curve.style.label, curve.profile) for curve in plot.row_curves]
    results += [(style.label, curve) for curve, style in layout.styled_curves]
    results += [(region.rule + layout.selected_suffix, region.curve) for region in layout.groups]
    ice = layout.ice
    ice_label = f"ICE{layout.selected_suffix}"
    if ice and ice.uncentered_values.size <= _MAX_ICE_VALUES:
        results.append((ice_label, ice))
    elif ice:
        curve_indices = np.unique(np.concatenate(layout.ice_line_indices))
        label = f"{ice_label}, the {len(curve_indices)} lines drawn of {ice.n_rows:,} rows"
        results.append((label, _select_ice_curves(ice, curve_indices)))
    return [_ExportedCurve(label, result, {"offset": layout.compute_y_offset(result)}) for label, result in results]


def _select_ice_curves(ice: Curves, curve_indices: IntArray) -> Curves:
    return replace(
        ice,
        rows=ice.rows[curve_indices],
        uncentered_values=ice.take(curve_indices),
        anchor_offsets=None,
        missing=None if ice.missing is None else ice.missing[curve_indices],
    )


def _collect_overview_curves(view_data: ViewData) -> list[_ExportedCurve]:
    """Return the curves of all the ranked features, including those on other pages."""
    overview = build_overview(view_data)
    scores = overview.scores_by_feature
    exported_curves = []
    for rank, feature_name in enumerate(overview.ranked_features, 1):
        profiles = overview.profiles_by_feature.get(feature_name, {})
        for series_name, summary in overview.summaries_by_feature[feature_name].items():
            curves: list[Curve | Profile] = [overview.get_displayed_curve(summary)]
            if series_name in profiles:
                curves.append(profiles[series_name])
            for curve in curves:
                extra_columns = {
                    "offset": overview.compute_y_offset(curve),
                    "rank": rank,
                    "score": scores[feature_name],
                    "importance": summary.importance,
                    "heterogeneity": summary.heterogeneity,
                    **_build_ranking_columns(overview, feature_name),
                }
                label = overview.create_style(curve, series_name).label
                exported_curves.append(_ExportedCurve(label, curve, extra_columns))
    return exported_curves


def _build_ranking_columns(overview: Overview, feature_name: Hashable) -> dict[str, object]:
    """Return the largest difference between the models and the findings, for one feature."""
    columns: dict[str, object] = {}
    difference = overview.ranking.differences_by_feature.get(feature_name)
    if difference and difference.distance > 0:
        columns["difference"] = difference.difference
        columns["difference_x"] = "missing" if is_missing_value(difference.x) else difference.x
        columns["difference_model"] = str(difference.model_name)
    if named_findings := overview.ranking.findings_by_feature.get(feature_name):
        columns["finding_kinds"] = ", ".join(dict.fromkeys(finding.kind for _, finding in named_findings))
        columns["findings"] = " ".join(
            finding.message if name is None else f"{name}: {finding.message}" for name, finding in named_findings
        )
    return columns


def _build_long_table(table: Table, curves: Iterable[_ExportedCurve]) -> pd.DataFrame:
    frame = concatenate_long_frames(
        to_long_frame(result, table).assign(curve=label, **_build_metadata_columns(result), **extra_columns)
        for label, result, extra_columns in curves
    )
    if "offset" in frame:
        frame["shown"] = frame["value"] + frame["offset"]
    if "row" in frame and not table.row_labels.is_default_index:
        row_indices = frame["row"].dropna().unique()
        frame["label"] = frame["row"].map({index: table.row_labels.format_input_text(index) for index in row_indices})
    column_names = [name for name in _LEADING_COLUMNS if name in frame]
    column_names += [name for name in frame if name not in _LEADING_COLUMNS]
    return frame[column_names].dropna(axis=1, how="all")


def _build_metadata_columns(result: _CurveResult) -> dict[str, object]:
    output_label = result.output_label
    if result.slope:
        output_label += " (slope)"
    elif result.ratio:
        output_label += " (ratio)"
    anchor = result.anchor
    if result.scale.is_categorical and result.encoded_anchor is not None:
        anchor = str(anchor)
    return {"output": output_label, "feature": str(result.feature), "anchor": anchor}


def _build_surface_table(surface: Surface) -> pd.DataFrame:
    heat_map = HeatMap(surface)
    surface = heat_map.surface
    frame = surface.to_frame()
    # ALE values are at the corners of cells. Like a bin, a cell is listed with its upper corner.
    padding = [
        (corner_count - cell_count, 0)
        for corner_count, cell_count in zip(surface.values.shape, surface.counts.shape, strict=True)
    ]
    cell_values = np.pad(heat_map.cell_values.astype(float), padding, constant_values=np.nan).ravel()
    row_counts = pd.array(np.pad(surface.counts.astype(float), padding, constant_values=np.nan).ravel(), dtype="Int64")
    columns = {
        "shown": cell_values,
        "rows": row_counts,
        "empty": row_counts == 0,
        "method": surface.method,
        "output": surface.output_label,
    }
    # A feature may have the same name as one of these columns.
    return frame.assign(**{f"{name} (cell)" if name in frame else name: values for name, values in columns.items()})
