"""Rendering of scenes as SVG and of legends as HTML. It is fast and needs no JavaScript, unlike bqplot."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from effect_widgets._typing import FloatArray
from effect_widgets.methods import FOREGROUND_COLOR
from effect_widgets.plotting.labels import escape_control_characters, escape_markup, shorten_label
from effect_widgets.plotting.scene import palette
from effect_widgets.plotting.scene.axes import compute_plot_height
from effect_widgets.plotting.scene.overview import Overview, OverviewTile
from effect_widgets.plotting.scene.scene import (
    Axis,
    ColorBar,
    Layer,
    LineLayer,
    MarkerLayer,
    RasterLayer,
    Scene,
    TextLayer,
    estimate_text_width,
)
from effect_widgets.plotting.tile_grid import OVERVIEW_COLUMN_COUNT, TileGrid

# In pixels.
_COLOR_BAR_LEFT = 24
_COLOR_BAR_WIDTH = 280
_COLOR_BAR_STEP = 4
_TILE_HEIGHT = 150
_TILE_FONT_SIZE = 11
_TILE_SUBTITLE_HEIGHT = 13
_STANDALONE_FONT_SIZE = 13
_VERTICAL_FONT_SIZE = 9
# In characters.
_MAX_TILE_TITLE_LENGTH = 18
_MAX_TILE_SUBTITLE_LENGTH = 32
_MAX_COLOR_BAR_LABEL_LENGTH = 60

_BOLD = 'font-weight="600"'
_MARKER_TEMPLATES = {
    "circle": "m{-radius},0a{radius},{radius} 0 1,0 {size},0a{radius},{radius} 0 1,0 {-size},0",
    "square": "m{-radius},{-radius}h{size}v{size}h{-size}z",
    "triangle-up": "m0,{-radius}l{radius},{size}h{-size}z",
    "diamond": "m0,{-radius}l{radius},{radius}l{-radius},{radius}l{-radius},{-radius}z",
    "cross": "m{-radius},{-half_arm}h{size}v{arm}h{-size}zm{arm},{-arm}h{arm}v{size}h{-arm}z",
}
"""Path data relative to the marker's center. A cross has four square arms of side ``arm``."""
_MARKER_SCALE_FACTORS = {"circle": 1.0, "square": 0.88, "triangle-up": 1.2, "diamond": 1.2, "cross": 1.2}


@dataclass(frozen=True)
class _PlotArea:
    """The rectangle inside a plot's margins, in pixels from the plot's top left corner."""

    left: int
    top: int
    width: int
    height: int

    @property
    def bottom(self) -> int:
        return self.top + self.height


def render_plot_svg(
    scene: Scene, width: int = 760, height: int = 400, font_size: int = 13, margins: dict[str, int] | None = None
) -> str:
    """Render ``scene`` without its legend, scaled to the width of the parent element."""
    body = _render_plot(scene, width, height, scene.margins | (margins or {}), font_size)
    description = f"{scene.y_axis.label} against {scene.x_axis.label}"
    return _render_document(body, width, height, font_size, description, has_fixed_size=False)


def render_standalone_svg(
    drawing: Scene | Overview | None, captions: Sequence[str], width: int = 760, height: int = 400
) -> str:
    """Render a scene with its legend, or an overview's tiles, above ``captions`` on a white background."""
    if isinstance(drawing, Scene):
        height = compute_plot_height(drawing, height)
        legend, y = _render_legend(drawing, height + 16, width)
        body = _render_plot(drawing, width, height, drawing.margins, _STANDALONE_FONT_SIZE) + legend
    elif drawing:
        body, y = _render_tiles(drawing, width)
        if drawing.legend_layers:
            legend, y = _render_legend(drawing.tiles[0].scene, y + 16, width)
            body += legend
    else:
        body = ""
        y = 0
    for caption in filter(None, captions):
        y += 4
        for line in _wrap_text(caption, 10.5, width - 8):
            y += 15
            body += _render_text(4, y, line, "start", 'font-size="11"')
    body = f'<rect width="100%" height="100%" fill="white"/>{body}'
    document = _render_document(body, width, y + 10, _STANDALONE_FONT_SIZE, " ".join(captions), has_fixed_size=True)
    return document.replace(FOREGROUND_COLOR, "#222222")


def render_legend_html(scene: Scene) -> str:
    items = [
        f'<span style="overflow-wrap:anywhere" title="{escape_markup(layer.label)}">'
        f'<svg width="22" height="12" style="vertical-align:-1px">{_render_swatch(layer)}</svg> '
        f"{escape_markup(layer.label)}</span>"
        for layer in scene.legend_layers
    ]
    if scene.color_bar:
        items.append(_render_color_bar_html(scene.color_bar))
    return f'<div class="ew-legend" style="display:flex;flex-wrap:wrap;gap:0 14px">{"".join(items)}</div>'


def _render_document(body: str, width: int, height: int, font_size: int, description: str, has_fixed_size: bool) -> str:
    if has_fixed_size:
        size = f'width="{width}" height="{height}"'
    else:
        size = 'width="100%"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" {size} role="img" '
        f'aria-label="{escape_markup(description)}" font-family="system-ui, sans-serif" font-size="{font_size}" '
        f'style="fill:{FOREGROUND_COLOR}">{body}</svg>'
    )


def _wrap_text(text: str, font_size: float, available_width: float) -> list[str]:
    """Break ``text`` into lines of about ``available_width`` pixels at most."""
    text = escape_control_characters(text)
    return textwrap.wrap(text, int(len(text) * available_width / estimate_text_width(text, font_size)) + 1)


def _render_text(
    x: float,
    y: float,
    text: str,
    anchor: str = "middle",
    attributes: str = "",
    max_length: int = 1_000,
    alternatives: Sequence[object] = (),
) -> str:
    """Render ``text``. Over ``max_length`` characters, shorten it among ``alternatives`` and add a tooltip."""
    content = escape_markup(shorten_label(text, max_length, alternatives))
    if len(text) > max_length:
        content += f"<title>{escape_markup(text)}</title>"
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {attributes}>{content}</text>'


def _render_plot(scene: Scene, width: int, height: int, margins: dict[str, int], font_size: int) -> str:
    area = _PlotArea(
        left=margins["left"],
        top=margins["top"],
        width=width - margins["left"] - margins["right"],
        height=height - margins["top"] - margins["bottom"],
    )
    max_label_length = width // 8
    parts = [
        _render_y_ticks(scene.y_axis, area, font_size),
        _render_x_ticks(scene.x_axis, area, width, font_size),
        f'<path d="M{area.left},{area.bottom}h{area.width}" stroke="#888"/>',
        _render_text(area.left + area.width / 2, height - 6, scene.x_axis.label, "middle", _BOLD, max_label_length),
        _render_text(4, area.top - 10, scene.y_axis.label, "start", _BOLD, max_label_length),
        _render_layers(scene, area),
    ]
    return "".join(parts)


def _compute_tick_fractions(axis: Axis) -> FloatArray:
    return axis.to_fractions(np.array([value for value, _ in axis.ticks]))


def _render_y_ticks(axis: Axis, area: _PlotArea, font_size: int) -> str:
    tick_coordinates = area.bottom - area.height * _compute_tick_fractions(axis)
    label_mask = _select_nonoverlapping_labels(tick_coordinates, np.full(len(axis.ticks), 1.25 * font_size))
    parts = []
    for y, (_, text), has_label in zip(tick_coordinates, axis.ticks, label_mask, strict=True):
        parts.append(f'<path d="M{area.left},{y:.1f}h{area.width}" stroke="#888" stroke-opacity="0.2"/>')
        if has_label:
            parts.append(_render_text(area.left - 6, y + font_size / 3, text, "end"))
    return "".join(parts)


def _render_x_ticks(axis: Axis, area: _PlotArea, plot_width: int, font_size: int) -> str:
    tick_coordinates = area.left + area.width * _compute_tick_fractions(axis)
    if axis.has_rotated_labels:
        label_widths = np.full(len(axis.ticks), _VERTICAL_FONT_SIZE if axis.has_vertical_labels else 1.8 * font_size)
        label_centers = tick_coordinates
    else:
        label_widths = np.array([estimate_text_width(text, font_size) + 3 for _, text in axis.ticks])
        label_centers = np.clip(tick_coordinates, label_widths / 2, plot_width - label_widths / 2)
    label_mask = _select_nonoverlapping_labels(label_centers, label_widths)
    y = area.bottom + font_size + 4
    parts = []
    for x, center, (_, text), has_label in zip(tick_coordinates, label_centers, axis.ticks, label_mask, strict=True):
        parts.append(f'<path d="M{x:.1f},{area.bottom}v4" stroke="#888"/>')
        if has_label and axis.has_vertical_labels:
            transform = f"translate({x + _VERTICAL_FONT_SIZE / 3:.1f} {area.bottom + 7}) rotate(-90)"
            parts.append(_render_text(0, 0, text, "end", f'font-size="{_VERTICAL_FONT_SIZE}" transform="{transform}"'))
        elif has_label and axis.has_rotated_labels:
            parts.append(_render_text(center, y, text, "end", f'transform="rotate(-45 {x:.1f} {y:.1f})"'))
        elif has_label:
            parts.append(_render_text(center, y, text))
    return "".join(parts)


def _select_nonoverlapping_labels(centers: FloatArray, sizes: FloatArray) -> list[bool]:
    """Return a mask of labels that do not overlap. It always includes the last label, which may be "missing"."""
    mask = [False] * len(centers)
    neighbor = None
    for index in reversed(range(len(centers))):
        if neighbor is None or abs(centers[index] - centers[neighbor]) >= (sizes[index] + sizes[neighbor]) / 2:
            mask[index] = True
            neighbor = index
    return mask


def _render_layers(scene: Scene, area: _PlotArea) -> str:
    """Render the layers in a nested ``<svg>``, which clips them to ``area``."""
    parts = []
    for layer in scene.layers:
        if layer.x.size:
            x_fractions = scene.x_axis.to_fractions(layer.x)
            if layer.y_is_fraction:
                y_fractions = layer.y
            else:
                y_fractions = scene.y_axis.to_fractions(layer.y)
            parts.append(_render_layer(layer, area.width * x_fractions, area.height * (1 - y_fractions)))
    return f'<svg x="{area.left}" y="{area.top}" width="{area.width}" height="{area.height}">{"".join(parts)}</svg>'


def _render_layer(layer: Layer, x_pixels: FloatArray, y_pixels: FloatArray) -> str:
    if isinstance(layer, RasterLayer):
        return _render_raster(layer, x_pixels, y_pixels)
    if isinstance(layer, TextLayer):
        labels = zip(x_pixels, y_pixels, layer.texts, strict=True)
        return "".join(_render_text(x, y + 3, text, "middle", 'font-size="10"') for x, y, text in labels)
    if isinstance(layer, MarkerLayer):
        outline = _format_marker_path(layer.marker, layer.marker_size)
        points = zip(x_pixels, y_pixels, strict=True)
        paths = ["".join(f"M{x:.1f},{y:.1f}{outline}" for x, y in points if np.isfinite(x + y))]
    else:
        paths = [_format_line_path(x_pixels, line_y) for line_y in np.atleast_2d(y_pixels)]
    elements = "".join(f'<path d="{path}"/>' for path in paths if path)
    return f'<g style="{_format_layer_style(layer)}">{elements}</g>'


def _render_raster(layer: RasterLayer, x: FloatArray, y: FloatArray) -> str:
    bounds = f'x="{x[0]:.1f}" y="{y[1]:.1f}" width="{x[1] - x[0]:.1f}" height="{y[0] - y[1]:.1f}"'
    return f'<image {bounds} preserveAspectRatio="none" href="{layer.to_data_url()}"/>'


def _format_layer_style(layer: Layer) -> str:
    if not isinstance(layer, LineLayer) or layer.is_filled:
        return f"fill:{layer.color};opacity:{layer.opacity:.2f}"
    style = (
        f"fill:none;stroke:{layer.color};stroke-width:{layer.line_width};stroke-opacity:{layer.opacity:.2f}"
        ";stroke-linejoin:round"
    )
    if layer.is_dashed:
        style += ";stroke-dasharray:5 4"
    return style


def _format_marker_path(shape: str, size: float) -> str:
    radius = size / 2 * _MARKER_SCALE_FACTORS[shape]
    lengths = {"radius": radius, "size": 2 * radius, "half_arm": radius / 3, "arm": radius * 2 / 3}
    fields = {sign + name: f"{sign}{length:.2f}" for name, length in lengths.items() for sign in ("", "-")}
    return _MARKER_TEMPLATES[shape].format_map(fields)


def _format_line_path(x_pixels: FloatArray, y_pixels: FloatArray) -> str:
    """Return the path data of a polyline, with a break at each non-finite point."""
    is_finite = np.isfinite(x_pixels + y_pixels)
    start_mask = (is_finite & ~np.r_[False, is_finite[:-1]])[is_finite]
    points = zip(start_mask.tolist(), x_pixels[is_finite].tolist(), y_pixels[is_finite].tolist(), strict=True)
    return "".join(f"{'M' if is_start else 'L'}{x:.1f},{y:.1f}" for is_start, x, y in points)


def _render_swatch(layer: Layer) -> str:
    """Render the legend symbol of ``layer``, 22 by 12 pixels."""
    if not isinstance(layer, LineLayer):
        return ""
    if layer.is_filled:
        style = f"fill:{layer.color};opacity:{max(layer.opacity, 0.5)}"
        return f'<rect x="4" y="1" width="14" height="10" style="{style}"/>'
    swatch = ""
    if layer.x.size or not layer.legend_marker:
        style = f"stroke:{layer.color};stroke-width:{np.clip(layer.line_width, 1.5, 5)}"
        if layer.is_dashed:
            style += ";stroke-dasharray:5 3"
        if layer.line_width > 4:
            style += f";opacity:{layer.opacity}"
        swatch += f'<path d="M0,6H22" style="{style}"/>'
    if layer.legend_marker:
        swatch += f'<path d="M11,6{_format_marker_path(layer.legend_marker, 8.5)}" style="fill:{layer.color}"/>'
    return swatch


def _render_color_bar_html(color_bar: ColorBar) -> str:
    axis = color_bar.axis
    ticks = "".join(
        f'<span style="position:absolute;top:11px;left:{100 * axis.to_fractions(np.array(value)):.1f}%;'
        f'transform:translateX(-50%);font-size:11px;line-height:14px;white-space:nowrap">{escape_markup(text)}</span>'
        for value, text in axis.ticks
    )
    background = f"background:linear-gradient(to right,{','.join(color_bar.colors)})"
    style = f"position:relative;display:inline-block;width:220px;height:10px;margin:0 12px 14px;{background}"
    label = escape_markup(axis.label)
    return f'<span>{label}</span><span style="{style}">{ticks}</span>'


def _render_legend(scene: Scene, first_baseline: int, width: int) -> tuple[str, int]:
    """Return the SVG of the legend and color bar, and the y coordinate of their last text baseline."""
    parts = []
    x = 4.0
    y = first_baseline
    for layer in {layer.label: layer for layer in scene.legend_layers}.values():
        lines = _wrap_text(layer.label, _STANDALONE_FONT_SIZE, width - 40)
        if x > 4 and (len(lines) > 1 or x + 40 + 7 * len(layer.label) > width):
            x = 4.0
            y += 18
        parts.append(f'<g transform="translate({x},{y - 10})">{_render_swatch(layer)}</g>')
        for line_index, line in enumerate(lines):
            parts.append(_render_text(x + 27, y + 18 * line_index, line, "start"))
        y += 18 * len(lines[1:])
        x += 42 + 6.6 * len(layer.label)
    if scene.color_bar:
        parts.append(_render_color_bar(scene.color_bar, y, tick_baseline=y + 16))
        y += 16
    return "".join(parts), y


def _render_color_bar(color_bar: ColorBar, baseline: int, tick_baseline: int) -> str:
    axis = color_bar.axis
    parts = []
    for index, color in enumerate(palette.interpolate_colors(color_bar.colors, _COLOR_BAR_WIDTH // _COLOR_BAR_STEP)):
        bounds = f'x="{_COLOR_BAR_LEFT + _COLOR_BAR_STEP * index}" y="{baseline - 10}" width="5" height="12"'
        parts.append(f'<rect {bounds} fill="{palette.format_hex_color(color)}"/>')
    for value, text in axis.ticks:
        x = _COLOR_BAR_LEFT + _COLOR_BAR_WIDTH * float(axis.to_fractions(np.array(value)))
        parts.append(_render_text(x, tick_baseline, text))
    label_left = _COLOR_BAR_LEFT + _COLOR_BAR_WIDTH + 16
    parts.append(_render_text(label_left, baseline, axis.label, "start", max_length=_MAX_COLOR_BAR_LABEL_LENGTH))
    return "".join(parts)


def _render_tiles(overview: Overview, width: int) -> tuple[str, int]:
    """Return the SVG of the tiles of ``overview``, and their total height."""
    grid = TileGrid(len(overview.tiles), OVERVIEW_COLUMN_COUNT)
    tile_width = width // grid.column_count
    feature_names = [tile.feature_name for tile in overview.tiles]
    subtitle_height = _TILE_SUBTITLE_HEIGHT * any(tile.subtitle for tile in overview.tiles)
    parts = []
    for tile_index, tile in enumerate(overview.tiles):
        row_index, column_index = grid.get_cell(tile_index)
        transform = f"translate({tile_width * column_index},{_TILE_HEIGHT * row_index})"
        body = _render_tile(tile, tile_width, feature_names, subtitle_height)
        parts.append(f'<g transform="{transform}" font-size="{_TILE_FONT_SIZE}">{body}</g>')
    return "".join(parts), _TILE_HEIGHT * grid.row_count


def _render_tile(tile: OverviewTile, width: int, feature_names: Sequence[object], subtitle_height: int) -> str:
    margins = {"top": 24 + subtitle_height, "bottom": 22, "right": 12, "left": tile.scene.margins["left"] - 16}
    title_left = 12 if tile.has_findings else 4
    parts = [
        _render_text(title_left, 14, str(tile.feature_name), "start", _BOLD, _MAX_TILE_TITLE_LENGTH, feature_names),
        _render_text(width - 12, 14, tile.score_text, "end"),
    ]
    if tile.has_findings:
        parts.append(_render_text(4, 14, "!", "start", _BOLD))
    if tile.subtitle:
        parts.append(_render_text(4, 14 + subtitle_height, tile.subtitle, "start", "", _MAX_TILE_SUBTITLE_LENGTH))
    return "".join(parts) + _render_plot(tile.scene, width, _TILE_HEIGHT, margins, _TILE_FONT_SIZE)
