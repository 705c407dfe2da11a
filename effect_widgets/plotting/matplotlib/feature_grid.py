"""The public ``plot_features`` function: several features in one figure, sized for publication."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rc_context, rcParams
from matplotlib.figure import Figure

from effect_widgets import ranking
from effect_widgets.data.features.encoding import format_number
from effect_widgets.explainer import Explainer
from effect_widgets.notes import format_notes, merge_notes
from effect_widgets.plotting.matplotlib import fonts, legends
from effect_widgets.plotting.matplotlib.figure import create_figure, draw_tiles, set_figure_y_label
from effect_widgets.plotting.scene.overlay import build_overlay_scene
from effect_widgets.plotting.scene.scene import Scene
from effect_widgets.plotting.tile_grid import TileGrid
from effect_widgets.validation import coerce_to_tuple, format_list, is_integer, validate_choice

_SUPPORTED_METHODS = ("ice", "pdp", "m_plot", "ale", "observed", "residuals")
_DEFAULT_FEATURE_COUNT = 6
_MAX_FEATURE_COUNT = 30
_ICE_ROW_COUNT = 60
_FIGURE_WIDTH_INCHES = 7.2
"""The width of a two-column journal page."""
_ROW_HEIGHT_INCHES = 2.2
_LEGEND_HEIGHT_INCHES = 0.3
_NOTE_LINE_HEIGHT_INCHES = 0.13


class _FeatureSelection(NamedTuple):
    """The features to draw, with any title for each one's panel, and sentences on how they were selected."""

    names: list[Hashable]
    titles: dict[Hashable, str]
    sentences: list[str]


def plot_features(
    explainer: Explainer | Mapping[Hashable, Explainer],
    features: Iterable[Hashable] | Hashable = None,
    methods: Iterable[str] | str = ("pdp", "ale"),
    *,
    bands: bool | None = None,
    data: bool = True,
    columns: int = 3,
    sharey: bool = True,
) -> Figure:
    """Draw a panel for each feature, under one legend, in a figure that is 7.2 inches wide.

    Parameters
    ----------
    explainer : Explainer, or dict of them
        A dict overlays named models or segments.
    features : list, optional
        Up to 30, in this order. By default, the six most important; for a dict, the six that differ most from the
        first explainer, by ``compare_models``.
    methods : list
        Any of ``"ice"``, ``"pdp"``, ``"m_plot"``, ``"ale"``, ``"observed"`` and ``"residuals"``. ICE uses 60 rows.
    bands : bool, optional
        By default they are drawn for an explainer from ``bootstrap``, or of a list of models.
    data : bool
        Draw each feature's histogram under its curves.
    columns : int
        The maximum number of panels in a row.
    sharey : bool
        Give all the panels one y axis, so that their effects can be compared.

    Returns
    -------
    matplotlib.figure.Figure
        Its ``axes`` are the panels. A note under them states what the bands cover and what was omitted.

    See Also
    --------
    plot : One panel, on an Axes of your own.

    Examples
    --------
    >>> explainer = Explainer(lambda X: X.a + 5 * X.b, pd.DataFrame({"a": [0, 1, 2], "b": [1, 3, 2]}))
    >>> [ax.get_xlabel() for ax in plot_features(explainer).axes]
    ['b', 'a']
    """
    explainers = _validate_explainers(explainer)
    method_names = [validate_choice("method", name, _SUPPORTED_METHODS) for name in coerce_to_tuple("methods", methods)]
    if not method_names:
        raise ValueError("methods is empty. Name at least one, such as 'pdp'.")
    if not is_integer(columns) or columns < 1:
        raise ValueError(f"columns must be an integer, 1 or more; got {columns!r}.")
    if features is None:
        selection = _select_default_features(explainers)
    else:
        selection = _FeatureSelection(_resolve_features(list(explainers.values()), features), {}, [])
    if bands is None:
        bands = any(named_explainer.scope.has_model_bands for named_explainer in explainers.values())
    series_names = [str(name) for name in explainers]
    scenes = [
        build_overlay_scene(
            _compute_results(explainers, name, method_names),
            show_histogram=data,
            series_names=series_names,
            bands=bands,
        )
        for name in selection.names
    ]
    scene_notes = format_notes(merge_notes(note for scene in scenes for note in scene.notes))
    titles = [selection.titles.get(name, "") for name in selection.names]
    grid = TileGrid.from_max_columns(len(scenes), columns, shares_y_labels=bool(sharey))
    # A style's sizes are designed for a single plot, which is larger than a panel.
    with rc_context(
        {"font.size": 0.85 * rcParams["font.size"], "lines.markersize": 0.8 * rcParams["lines.markersize"]}
    ):
        return _draw_figure(scenes, grid, titles, [*selection.sentences, *scene_notes])


def _validate_explainers(explainer: Explainer | Mapping[Hashable, Explainer]) -> dict[Hashable, Explainer]:
    """Return the explainers by name. A single explainer is named with an empty string."""
    explainers: dict[Hashable, Explainer]
    if isinstance(explainer, Mapping):
        explainers = {str(name): value for name, value in explainer.items()}
    else:
        explainers = {"": explainer}
    if not explainers or not all(isinstance(value, Explainer) for value in explainers.values()):
        raise TypeError("plot_features takes an Explainer or a dict of them, as in plot_features(Explainer(model, X)).")
    return explainers


def _select_default_features(explainers: dict[Hashable, Explainer]) -> _FeatureSelection:
    """Select the features that differ most between ``explainers``, or else the most important."""
    comparison = None
    if len(explainers) > 1:
        comparison = ranking.compare_explainers(explainers, _DEFAULT_FEATURE_COUNT)
        names = ranking.select_differing_features(comparison, _DEFAULT_FEATURE_COUNT)
    else:
        names = ranking.select_top_features(list(explainers.values()), _DEFAULT_FEATURE_COUNT)
    sentences = []
    total_count = len(ranking.resolve_features(list(explainers.values()), None))
    if len(names) < total_count:
        sentences.append(f"These are {ranking.describe_selection(comparison, len(names), total_count)}.")
    if comparison is None:
        return _FeatureSelection(names, {}, sentences)
    return _FeatureSelection(names, _format_titles(comparison), sentences + _describe_comparison(comparison))


def _format_titles(comparison: ranking.ModelComparison) -> dict[Hashable, str]:
    """Return each feature's distance, and its shift if that is why it is selected."""
    frame = comparison.frame
    if frame is None:
        return {}
    span = 10 * np.nan_to_num(frame["distance"].max()) or None
    parts_by_name: dict[Hashable, list[str]] = {name: [] for name in frame.index}
    for name, distance in frame["distance"].dropna().items():
        parts_by_name[name].append(f"distance {format_number(distance, span)}")
    for name in comparison.shifted_features:
        parts_by_name[name].append(f"shift {format_number(frame['shift'].to_dict()[name], span)}")
    return {name: ", ".join(parts) for name, parts in parts_by_name.items()}


def _describe_comparison(comparison: ranking.ModelComparison) -> list[str]:
    if comparison.frame is None:
        return [comparison.note]
    first_name = next(iter(comparison.explainers))
    qualifier = "largest " if len(comparison.explainers) > 2 else ""
    sentences = [f"Distance is the {qualifier}standard deviation of a PDP's difference from that of {first_name}."]
    if comparison.shifted_features:
        sentences.append("Shift is how far the change in the feature's own values moves its effect.")
    if comparison.uncompared_features:
        sentences.append(f"Not compared: {format_list(comparison.uncompared_features)}; compare_models says why.")
    return sentences


def _resolve_features(explainers: list[Explainer], features: object) -> list[Hashable]:
    """Return the names in the argument ``features``. Each must be a feature of at least one of ``explainers``."""
    names = ranking.resolve_features(explainers, features)
    if len(names) > _MAX_FEATURE_COUNT:
        raise ValueError(
            f"features must have at most {_MAX_FEATURE_COUNT} entries for one figure; got {len(names)}. "
            "Make several figures, or a report."
        )
    return names


def _compute_results(
    explainers: dict[Hashable, Explainer], feature_name: Hashable, method_names: list[str]
) -> list[tuple[str, Any]]:
    """Return the name and result of each explainer that has the feature, for each method in reverse order."""
    named_results = []
    for method_name in reversed(method_names):
        for name, explainer in explainers.items():
            if not explainer.scope.table.has_name(feature_name):
                continue
            if method_name == "ice":
                receiver = explainer.sample(_ICE_ROW_COUNT)
            else:
                receiver = explainer
            named_results.append((str(name), getattr(receiver, method_name)(feature_name)))
    return named_results


def _draw_figure(scenes: list[Scene], grid: TileGrid, titles: list[str], sentences: list[str]) -> Figure:
    available_width = fonts.POINTS_PER_INCH * _FIGURE_WIDTH_INCHES - 14
    note_text = fonts.wrap_text(" ".join(sentences), fonts.to_font_points("small"), available_width)
    # Fewer than three columns give wider panels, which are also made taller.
    panels_height = grid.row_count * _ROW_HEIGHT_INCHES * max(3 / grid.column_count, 1) ** 0.5
    height = panels_height + _LEGEND_HEIGHT_INCHES + _NOTE_LINE_HEIGHT_INCHES * len(note_text.splitlines())
    figure = create_figure((_FIGURE_WIDTH_INCHES, height))
    panel_scenes = _build_panel_scenes(scenes, grid.shares_y_labels)
    draw_tiles(figure, grid, panel_scenes, fonts.to_font_points(rcParams["xtick.labelsize"]))
    for ax, title in zip(figure.axes, titles, strict=True):
        ax.set_title(title, loc="left", size="small")
        ax.locator_params(axis="y", nbins=6)
    set_figure_y_label(figure, scenes[0].y_axis.label, rcParams["axes.labelsize"], fonts.POINTS_PER_INCH * height - 40)
    legends.add_figure_legend(figure, available_width)
    if note_text:
        text_properties = fonts.build_plain_text_properties(note_text)
        figure.supxlabel(note_text, x=0.01, ha="left", size="small", alpha=0.75, **text_properties)
    return figure


def _build_panel_scenes(scenes: list[Scene], shares_y_axis: bool) -> list[Scene]:
    """Return ``scenes`` without y labels, and with one y extent for all if ``shares_y_axis``."""
    y_axes = [replace(scene.y_axis, label="") for scene in scenes]
    if shares_y_axis:
        extents = np.array([y_axis.data_extent for y_axis in y_axes])
        y_axes = [replace(y_axis, data_extent=(extents.min(), extents.max())) for y_axis in y_axes]
    return [replace(scene, y_axis=y_axis) for scene, y_axis in zip(scenes, y_axes, strict=True)]
