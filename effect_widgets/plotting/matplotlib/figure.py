"""Drawing of scenes and overviews with matplotlib's limits, ticks, legends and styles."""

from collections.abc import Sequence
from dataclasses import replace
from io import BytesIO

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure

from effect_widgets._typing import FloatArray
from effect_widgets.notes import format_notes
from effect_widgets.plotting.labels import escape_control_characters, shorten_label, shorten_labels
from effect_widgets.plotting.matplotlib import artists, fonts, legends, scales, ticks
from effect_widgets.plotting.scene.overview import Overview, OverviewTile
from effect_widgets.plotting.scene.scene import ColorBar, Scene
from effect_widgets.plotting.tile_grid import OVERVIEW_COLUMN_COUNT, TileGrid

_EXPORT_SIZE_INCHES = (7.5, 4.5)
_EXPORT_DPI = 200
_MAX_TILE_TITLE_LENGTH = 20
_MAX_TILE_SUBTITLE_LENGTH = 32
_FINDINGS_CAPTION = "! marks a suspected fault, which diagnose_model() describes. The absence of a mark is no sign-off."
_ROW_HEIGHT_INCHES = 0.15
_VERTICAL_MARGIN_INCHES = 1.5
_GENERATED_TEXT_GID = "effect_widgets"
"""The ``gid``, or its prefix, of a label or note that a later call on the same Axes may replace."""


def create_figure(size_inches: tuple[float, float] | None = None) -> Figure:
    from matplotlib import pyplot  # Importing pyplot selects a backend, which saving a file does not need.

    return pyplot.figure(figsize=size_inches, layout="constrained")


def draw_view(drawing: Scene | Overview, ax: Axes | None = None, show_legend: bool = True) -> Axes:
    """Draw on ``ax``, or in a new pyplot figure. For an overview, return the Axes of the first tile."""
    if isinstance(drawing, Scene):
        scene_ax = ax or create_figure(_compute_figure_size(drawing, rcParams["figure.figsize"])).add_subplot()
        return _draw_scene(drawing, scene_ax, show_legend, is_only_axes=ax is None)
    if ax is not None:
        raise ValueError("ax must be None for the overview, which has several plots and needs a figure of its own.")
    return _draw_overview(drawing, create_figure(_EXPORT_SIZE_INCHES))


def render_image_bytes(drawing: Scene | Overview, file_format: str) -> bytes:
    # This figure is not registered with pyplot, so any thread may draw it.
    figure = Figure(figsize=_EXPORT_SIZE_INCHES, layout="constrained")
    if isinstance(drawing, Scene):
        figure.set_size_inches(_compute_figure_size(drawing, _EXPORT_SIZE_INCHES))
        _draw_scene(drawing, figure.add_subplot(), is_only_axes=True)
    else:
        _draw_overview(drawing, figure)
    buffer = BytesIO()
    figure.savefig(buffer, format=file_format, dpi=_EXPORT_DPI)
    return buffer.getvalue()


def _compute_figure_size(scene: Scene, min_size_inches: Sequence[float]) -> tuple[float, float]:
    """Return ``min_size_inches``, with more height if a heat map needs that to name every row."""
    width, height = min_size_inches
    if scene.color_bar:
        height = max(height, _VERTICAL_MARGIN_INCHES + _ROW_HEIGHT_INCHES * len(scene.y_axis.ticks))
    return width, height


def draw_tiles(figure: Figure, grid: TileGrid, scenes: Sequence[Scene], tick_font_size: str | float) -> None:
    """Draw each scene, without a legend, on a new Axes in its cell of ``grid``. ``figure`` must be empty."""
    for tile_index, scene in enumerate(scenes):
        if tile_index and grid.shares_y_labels:
            shared_ax = figure.axes[0]
        else:
            shared_ax = None
        ax = figure.add_subplot(grid.row_count, grid.column_count, tile_index + 1, sharey=shared_ax)
        ax.tick_params(labelsize=tick_font_size, labelleft=grid.has_y_labels(tile_index))
        _draw_scene(scene, ax, show_legend=False)


def set_figure_y_label(figure: Figure, label: str, font_size: str | float, available_height: float) -> None:
    """Set one y label for all the Axes of ``figure``, wrapped to ``available_height`` points."""
    font_points = fonts.to_font_points(font_size)
    wrapped_label = fonts.wrap_text(label, font_points, available_height)
    figure.supylabel(wrapped_label, fontsize=font_points, **fonts.build_plain_text_properties(wrapped_label))


def _draw_overview(overview: Overview, figure: Figure) -> Axes:
    tiles = overview.tiles
    grid = TileGrid(len(tiles), min(len(tiles), OVERVIEW_COLUMN_COUNT), shares_y_labels=True)
    draw_tiles(figure, grid, [tile.scene for tile in tiles], "x-small")
    names = shorten_labels((tile.feature_name for tile in tiles), _MAX_TILE_TITLE_LENGTH)
    has_subtitles = any(tile.subtitle for tile in tiles)
    if any(tile.has_findings for tile in tiles):
        figure.supxlabel(_FINDINGS_CAPTION, x=0.01, ha="left", size="x-small", alpha=0.75)
    for name, tile, ax in zip(names, tiles, figure.axes, strict=True):
        _set_tile_title(ax, name, tile, has_subtitles)
    set_figure_y_label(figure, overview.output_label, "medium", fonts.POINTS_PER_INCH * figure.get_figheight())
    if overview.legend_layers:
        legends.add_figure_legend(figure, fonts.POINTS_PER_INCH * figure.get_figwidth() - 14)
    return figure.axes[0]


def _set_tile_title(ax: Axes, name: str, tile: OverviewTile, has_subtitles: bool) -> None:
    """Title ``ax``, in bold if the tile has findings. With ``has_subtitles``, leave a line for the tile's own."""
    title = f"{'! ' * tile.has_findings}{name}  {tile.score_text}"
    weight = "bold" if tile.has_findings else "normal"
    pad = rcParams["axes.titlepad"] + has_subtitles * fonts.to_font_points("x-small")
    ax.set_title(title, loc="left", pad=pad, size="small", weight=weight, **fonts.build_plain_text_properties(title))
    if tile.subtitle:
        text = shorten_label(tile.subtitle, _MAX_TILE_SUBTITLE_LENGTH)
        properties = fonts.build_plain_text_properties(text)
        subtitle = ax.annotate(text, (0, 1), (0, 3), "axes fraction", "offset points", size="x-small", **properties)
        subtitle.set_in_layout(False)


def _draw_scene(scene: Scene, ax: Axes, show_legend: bool = True, is_only_axes: bool = False) -> Axes:
    """Add ``scene`` to the existing contents of ``ax``. ``show_legend`` also controls the notes."""
    convert_x = scales.configure_axis(ax.xaxis, scene.x_axis)
    convert_y = scales.configure_axis(ax.yaxis, scene.y_axis)
    x_limits = scales.compute_data_limits(ax.xaxis, scene.x_axis, convert_x)
    y_limits = scales.compute_data_limits(ax.yaxis, scene.y_axis, convert_y)
    artists.add_layers(ax, artists.apply_matplotlib_style(scene.layers, ax), convert_x, convert_y)
    _autoscale_axes(ax, scene, convert_x, x_limits, y_limits)
    feature_axis = scene.x_axis.feature_axis
    x_label = scene.x_axis.label
    if feature_axis and feature_axis.compressed_intervals and not scene.color_bar:
        scales.label_compressed_tails(ax, feature_axis, convert_x)
        if x_label:
            x_label = replace(feature_axis, transform=None).label
    _set_axis_label(ax.xaxis, x_label)
    _set_axis_label(ax.yaxis, scene.y_axis.label, scene.y_axis.base_label)
    if scene.color_bar:
        _add_color_bar(ax, scene.color_bar)
    if show_legend:
        legends.add_axes_legend(ax, is_only_axes)
        _add_notes(ax, format_notes(scene.notes))
    return ax


def _autoscale_axes(
    ax: Axes, scene: Scene, convert_x: scales.CoordinateConverter, x_limits: FloatArray, y_limits: FloatArray
) -> None:
    if scene.color_bar or scene.y_axis.has_text_ticks:
        ax.margins(0)
    ax.update_datalim(np.column_stack([x_limits, y_limits]))
    if scene.y_axis.data_extent:
        # A log scale starts at the smallest positive value in the data limits, so register those values too.
        for layer in scene.layers:
            x = convert_x(layer.x)
            y = np.empty(0) if layer.y_is_fraction else layer.y
            min_positive_x = x[x > 0].min(initial=x_limits[1])
            min_positive_y = y[(y > 0) & (y >= y_limits[0])].min(initial=y_limits[1])
            ax.update_datalim([np.maximum((min_positive_x, min_positive_y), (x_limits[0], y_limits[0]))])
    ax.autoscale_view()


def _normalize_whitespace(text: str) -> str:
    return " ".join(text.split())


def _set_axis_label(axis: ticks.MatplotlibAxis, text: str, base_label: str = "") -> None:
    """Set the label of ``axis``. Preserve a label that the user has set, and merge with that of an earlier call."""
    text = escape_control_characters(text)
    label = axis.label
    is_user_label = bool(label.get_text()) and label.get_gid() != _GENERATED_TEXT_GID + label.get_text()
    if not text or is_user_label:
        return
    previous_text = _normalize_whitespace(label.get_text())
    if previous_text not in ("", _normalize_whitespace(text)):
        prefix = (escape_control_characters(base_label) or text).partition(": ")[
            0
        ]  # A user-supplied name may also contain a qualifier.
        if previous_text.startswith(prefix):
            text = prefix
        else:
            text = f"{previous_text}; {text}"
    text = fonts.wrap_text(text, float(label.get_fontsize()), 0.92 * ticks.measure_axis_length(axis))
    label.set(text=text, gid=_GENERATED_TEXT_GID + text, **fonts.build_plain_text_properties(text))


def _add_color_bar(ax: Axes, color_bar: ColorBar) -> None:
    norm = Normalize(color_bar.axis.low, color_bar.axis.high)
    mappable = ScalarMappable(norm, LinearSegmentedColormap.from_list("", color_bar.colors))
    _set_axis_label(ax.figure.colorbar(mappable, ax=ax).ax.yaxis, color_bar.axis.label)
    ax.grid(False)


def _add_notes(ax: Axes, notes: Sequence[str]) -> None:
    """Write ``notes`` under the x label, merged with the notes of an earlier call."""
    sentences = list(notes)
    for annotation in [text for text in ax.texts if text.get_gid() == _GENERATED_TEXT_GID]:
        previous_text = _normalize_whitespace(annotation.get_text())
        sentences = [previous_text, *(note for note in notes if note not in previous_text)]
        annotation.remove()
    if not sentences:
        return
    available_width = 0.95 * ticks.measure_axis_length(ax.xaxis)
    wrapped_text = fonts.wrap_text(" ".join(sentences), fonts.to_font_points("x-small"), available_width)
    ax.annotate(
        wrapped_text,
        xy=(0, 0),
        xytext=(0, -4),
        xycoords=("axes fraction", ax.xaxis.label),
        textcoords="offset points",
        size="x-small",
        alpha=0.75,
        gid=_GENERATED_TEXT_GID,
        va="top",
        **fonts.build_plain_text_properties(wrapped_text),
    )
