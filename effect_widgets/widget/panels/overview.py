"""The overview: a ranked tile for each feature, which opens that feature when clicked."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

import ipywidgets as ipw

from effect_widgets.app.state import AppState
from effect_widgets.data.features.encoding import format_number
from effect_widgets.plotting.scene.overview import Overview, OverviewTile
from effect_widgets.plotting.svg import render_legend_html, render_plot_svg
from effect_widgets.plotting.views import roles
from effect_widgets.plotting.views.captions import MAX_WARNINGS, build_overview_caption_parts, collect_overview_warnings
from effect_widgets.plotting.views.overview import (
    build_overview,
    find_top_sensitivity,
    find_top_series_name,
    tile_findings,
)
from effect_widgets.plotting.views.view_data import ViewData
from effect_widgets.settings import FEATURES_PER_PAGE, RANK_BY_LABELS, OpenedTile, Settings
from effect_widgets.widget.components import (
    create_button,
    create_checkbox,
    create_dropdown,
    create_hbox,
    create_spacer,
    format_html_text,
    format_warnings_html,
    get_option_help,
    set_visible,
)
from effect_widgets.widget.controls.input_controls import FeaturePicker
from effect_widgets.widget.controls.row_picker import RowPicker
from effect_widgets.widget.live_box import LiveBox
from effect_widgets.widget.panels.base import ViewPanel
from effect_widgets.widget.updates import WidgetUpdate, apply_updates

_MIN_EXPLAINED_FRACTION = 0.3
"""The fraction of the curves' disagreement that another feature must explain to be named on a tile."""
_MAX_EXPANDED_FINDINGS = 4
_MAX_EXPANDED_NOTES = 2
_FINDING_MARK = '<b class="ew-finding-mark" role="img" aria-label="Suspected fault">!</b>'
_TILE_WIDTH = 210
_TILE_HEIGHT = 134
_TILE_FONT_SIZE = 11


class _TileTarget(NamedTuple):
    """The settings that a click on a tile applies."""

    feature: Hashable
    color_by: Hashable
    opened_tile: OpenedTile | None


class OverviewPanel(ViewPanel):
    """A page of tiles, each covered by a transparent button."""

    def __init__(self, state: AppState, live_box: LiveBox) -> None:
        super().__init__(state)
        self._tile_targets: list[_TileTarget] = []
        tile_count = min(len(state.table.features), FEATURES_PER_PAGE)
        self._tile_htmls = [ipw.HTML() for _ in range(tile_count)]
        self._tile_buttons = [create_button("Open", "", partial(self._open_tile, index)) for index in range(tile_count)]
        cells = [ipw.Box(pair).add_class("ew-tile") for pair in zip(self._tile_htmls, self._tile_buttons, strict=True)]
        self._row_picker = RowPicker(state, "The row whose curves are drawn")
        self._row_box = create_hbox(self._row_picker.slider, self._row_picker.box)
        self._notes_html = ipw.HTML().add_class("ew-notes")
        self._heading_html = ipw.HTML().add_class("ew-notes")
        tiles_box = ipw.GridBox(cells).add_class("ew-tiles")
        self.box = ipw.VBox([self._create_header(), self._row_box, self._heading_html, tiles_box, self._notes_html])

    def _create_header(self) -> ipw.HBox:
        features = self.state.table.features
        rank_options = [
            (label, key) for key, label in RANK_BY_LABELS.items() if self.state.is_valid_value("rank_by", key)
        ]
        rank_dropdown = create_dropdown("Rank by", get_option_help("rank_by"), rank_options)
        page_options = _build_page_options(len(features))
        page_dropdown = create_dropdown("Page", get_option_help("page"), page_options)
        set_visible(page_dropdown, len(page_options) > 1)
        self._profiles_checkbox = create_checkbox("Row's curve", get_option_help("row_profiles"))
        self._feature_picker = FeaturePicker(features, "Open", "The feature to open", self._open_feature)
        return create_hbox(
            self.bind_control("rank_by", rank_dropdown),
            self.bind_control("page", page_dropdown),
            self.bind_control("row_profiles", self._profiles_checkbox),
            create_spacer(),
            self._feature_picker.box,
        )

    def _open_tile(self, index: int) -> None:
        if index < len(self._tile_targets):
            self.state.open_feature(*self._tile_targets[index])

    def _open_feature(self, feature_name: Hashable) -> None:
        """Open a feature from any page, at its finding or difference if it has one."""
        view_data = self.result_cache.view_data
        opened_tile = None
        if view_data and isinstance(self.displayed_plot, Overview):
            opened_tile = tile_findings.build_opened_tile(view_data, self.displayed_plot, feature_name)
        self.state.open_feature(feature_name, tile=opened_tile)

    def sync_controls(self, settings: Settings) -> None:
        super().sync_controls(settings)
        set_visible(self._row_box, settings.row_profiles or settings.rank_by == "row")
        set_visible(self._profiles_checkbox, settings.rank_by != "row")
        self._row_picker.sync_controls(settings)
        self._feature_picker.set_feature(None)

    def show_view_data(self, view_data: ViewData) -> None:
        overview = build_overview(view_data)
        targets = [_find_tile_target(view_data, overview, tile.feature_name) for tile in overview.tiles]
        self._tile_targets = targets
        feature_names = [feature.name for feature in view_data.table.features]
        tile_htmls = [
            _format_tile(tile, _format_subtitle(view_data, overview, tile, target, feature_names), feature_names)
            for tile, target in zip(overview.tiles, targets, strict=True)
        ]
        self._draw_tiles(tile_htmls, _format_heading(view_data, overview), _format_notes(view_data, overview))
        self.displayed_plot = overview

    def clear_view(self) -> None:
        super().clear_view()
        self._tile_targets = []
        self._draw_tiles([], "", "")

    def _draw_tiles(self, tile_htmls: list[str], heading_html: str, notes_html: str) -> None:
        updates: list[WidgetUpdate] = [
            (self._heading_html, {"value": heading_html}),
            (self._notes_html, {"value": notes_html}),
        ]
        cells = zip_longest(self._tile_htmls, self._tile_buttons, tile_htmls, self._tile_targets)
        for html_widget, button, html, target in cells:
            label = f"Open {target.feature}" if target else ""
            updates.append((html_widget, {"value": html or ""}))
            updates.append(
                (button, {"description": label, "tooltip": _format_tooltip(label, target), "disabled": not target})
            )
        apply_updates(updates)


def _build_page_options(feature_count: int) -> list[tuple[str, int]]:
    return [
        (f"{start + 1}–{min(start + FEATURES_PER_PAGE, feature_count)} of {feature_count}", page)
        for page, start in enumerate(range(0, feature_count, FEATURES_PER_PAGE))
    ]


def _find_tile_target(view_data: ViewData, overview: Overview, feature: Hashable) -> _TileTarget:
    """Pair ``feature`` with its finding or difference, and with the feature that explains why its curves differ."""
    opened_tile = tile_findings.build_opened_tile(view_data, overview, feature)
    ranking = view_data.get_result(roles.DISAGREEMENT, feature)
    if ranking is not None and ranking["explained"].max() >= _MIN_EXPLAINED_FRACTION:
        return _TileTarget(feature, ranking.index[0], opened_tile)
    return _TileTarget(feature, None, opened_tile)


def _format_tooltip(label: str, target: _TileTarget | None) -> str:
    if target is None or target.opened_tile is None:
        return label
    return "\n".join([label, *target.opened_tile.finding_sentences])


def _format_heading(view_data: ViewData, overview: Overview) -> str:
    """Format the text above the tiles. The status of the diagnosis always has a line, so its result moves no tile."""
    mark = _FINDING_MARK if overview.ranking.findings else ""
    status = format_html_text(tile_findings.format_diagnosis_status(view_data, overview))
    # They precede the tiles, since they may name a change that the ranking misses.
    comparison_notes = _format_warnings(tile_findings.list_frame_notes(view_data, roles.COMPARISON))
    notes_html = _collapse_paragraphs(comparison_notes, _MAX_EXPANDED_NOTES, "More on the comparison")
    return f'<p role="status">{mark}{status}</p>{notes_html}{_format_legend(overview)}'


def _format_legend(overview: Overview) -> str:
    if not overview.legend_layers:
        return ""
    return render_legend_html(replace(overview.tiles[0].scene, layers=tuple(reversed(overview.legend_layers))))


def _format_subtitle(
    view_data: ViewData, overview: Overview, tile: OverviewTile, target: _TileTarget, feature_names: list[Hashable]
) -> str:
    rank_by = overview.ranking.rank_by
    if rank_by == "row":
        return _format_row_range(view_data, overview, target.feature)
    if tile.difference_label:
        return format_html_text(tile.difference_label)
    if target.color_by is not None:
        return f"differs by {format_html_text(target.color_by, 20, feature_names)}"
    if series_name := find_top_series_name(overview, target.feature, rank_by):
        return f"most for {format_html_text(series_name, 20, overview.summaries_by_feature[target.feature])}"
    return "&nbsp;"


def _format_row_range(view_data: ViewData, overview: Overview, feature_name: Hashable) -> str:
    """Format the range of the row's prediction, followed by its output if there are several, or by the row's value."""
    output_name, sensitivity = find_top_sensitivity(view_data, feature_name)
    span = 10 * max(overview.scores_by_feature.values()) or None
    lowest = format_number(sensitivity["lowest"][feature_name], span)
    highest = format_number(sensitivity["highest"][feature_name], span)
    if view_data.settings.show_all_outputs:
        series_names = overview.summaries_by_feature[feature_name]
        return f"{lowest} to {highest} for {format_html_text(output_name, 14, series_names)}"
    feature = view_data.table.get_feature(feature_name)
    row_value = feature.format_row_value(view_data.settings.row)
    return f"{lowest} to {highest} · now {format_html_text(row_value, 12, feature.encoding.category_labels)}"


def _format_tile(tile: OverviewTile, subtitle: str, feature_names: list[Hashable]) -> str:
    name = format_html_text(tile.feature_name, 20, feature_names)
    heading = f"<h4><span>{name}</span><span>{tile.score_text}</span></h4>"
    margins = {"top": 8, "bottom": 20, "right": 10, "left": tile.scene.margins["left"] - 16}
    svg = render_plot_svg(tile.scene, _TILE_WIDTH, _TILE_HEIGHT, _TILE_FONT_SIZE, margins)
    footer = ""
    if tile.has_findings:
        footer = f'<div class="ew-finding">{_FINDING_MARK}{format_html_text(tile.finding_label)}</div>'
    return f"{heading}<small>{subtitle}</small>{svg}{footer}"


def _format_notes(view_data: ViewData, overview: Overview) -> str:
    findings = _format_warnings(tile_findings.list_page_findings(view_data, overview))
    caption = " · ".join(["Click a plot to open it", *build_overview_caption_parts(view_data, overview)])
    diagnosis_notes = list(map(_format_small_print, tile_findings.list_frame_notes(view_data, roles.FINDINGS)))
    parts = [
        _collapse_paragraphs(findings, _MAX_EXPANDED_FINDINGS, "More findings"),
        format_warnings_html(collect_overview_warnings(view_data)[:MAX_WARNINGS]),
        _format_small_print(caption),
        _collapse_paragraphs(diagnosis_notes, _MAX_EXPANDED_NOTES, "What was checked for the others"),
    ]
    return "".join(parts)


def _format_warnings(sentences: list[str]) -> list[str]:
    return [format_warnings_html([sentence]) for sentence in sentences]


def _format_small_print(text: str) -> str:
    return f'<p class="ew-quiet">{format_html_text(text)}</p>'


def _collapse_paragraphs(paragraphs: list[str], expanded_count: int, summary: str) -> str:
    """Join ``paragraphs``. Those after the first ``expanded_count`` are displayed on request."""
    html = "".join(paragraphs[:expanded_count])
    if collapsed := paragraphs[expanded_count:]:
        html += f"<details><summary>{summary} ({len(collapsed):,})</summary>{''.join(collapsed)}</details>"
    return html
