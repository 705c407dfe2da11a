"""The public ``plot`` function."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes

from effect_widgets.data.features.axis_transforms import X_AXIS_MODES
from effect_widgets.plotting.matplotlib.figure import create_figure, draw_view
from effect_widgets.plotting.scene.frames.estimate_points import build_estimate_scene, is_estimate_table
from effect_widgets.plotting.scene.frames.ranking_bars import build_ranking_scene
from effect_widgets.plotting.scene.overlay import build_overlay_scene
from effect_widgets.plotting.scene.overview import Overview
from effect_widgets.plotting.scene.surface import HeatMap
from effect_widgets.results import Curves, FeatureResult, Plausibility, Profile, Region, Summary, Surface
from effect_widgets.settings import DEFAULT_MAX_LINES, FEATURES_PER_PAGE, RANK_BY_LABELS
from effect_widgets.validation import validate_choice, validate_size

type _NamedResult = tuple[str, Any]
"""A result and its dict key, or an empty string. The type of the result is checked at run time."""

_MAX_LINE_POINTS = 25_000_000
"""matplotlib takes about 43 bytes for each point."""
_ESTIMATE_AXES_INCHES = 4.0
_ESTIMATE_MARGIN_INCHES = 1.5
_INCHES_PER_CHARACTER = 0.08
_INCHES_PER_ESTIMATE = 0.28


def plot(
    *results: object,
    ax: Axes | None = None,
    bands: bool = False,
    data: bool = False,
    legend: bool = True,
    zoom: bool = False,
    max_lines: int = DEFAULT_MAX_LINES,
    x_axis: str = "auto",
    rank_by: str = "pdp",
    page: int = 0,
    threshold: float | None = None,
) -> Axes:
    """Draw results with matplotlib, overlaid as in the widget.

    It follows matplotlib's styles and autoscaling, so shared axes, log scales and a second call on the same Axes work.

    Parameters
    ----------
    *results
        Any results for one feature, including regions; or summaries of features, optionally with row curves for them;
        or one result for a pair of features; or the table from ``estimate_effects``, ``importance``,
        ``compare_models``, ``interactions`` or ``disagreement``. A ``plausible`` result dashes and fades the curves
        that are passed with it. A dict labels results by its keys.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default, a new figure is created. Must be None for summaries.
    bands : bool
        Draw each curve's band, with a note on what it covers.
    data : bool
        Draw the feature's histogram under the curves.
    legend : bool
        Draw the legend, and any notes under the plot.
    zoom, max_lines, x_axis
        As the widget's traits of the same names. They apply to results for one feature.
    threshold : float, optional
        Draw a line at this prediction. A table from ``crossings`` overrides it, and adds a marker at each crossing.
    rank_by, page
        As the widget's traits of the same names. They apply to summaries, which are drawn twelve to a page. For
        ``"findings"`` or ``"difference"``, also pass the table from ``diagnose_model`` or ``compare_models``.

    Returns
    -------
    matplotlib.axes.Axes
        For summaries, the Axes of the first tile.

    See Also
    --------
    plot_features : Several features in one figure.
    ExplainerWidget.plot : The widget's current view.

    Examples
    --------
    >>> explainer = Explainer(lambda X: X[:, 0] * X[:, 1], np.eye(3))
    >>> plot(explainer.ice(0), explainer.pdp(0), bands=True).get_ylabel()
    'prediction'
    """
    named_results = _flatten_results(results)
    flat_results = [result for _, result in named_results]
    if not flat_results:
        raise ValueError("There is nothing to plot. Pass results, as in plot(explainer.pdp(feature)).")
    if len(flat_results) == 1 and isinstance(flat_results[0], Surface):
        return draw_view(HeatMap(flat_results[0]).scene, ax, legend)
    if len(flat_results) == 1 and isinstance(flat_results[0], pd.DataFrame):
        return _draw_frame(flat_results[0], ax, legend)

    crossings = _find_crossings_table(flat_results)
    if crossings is not None:
        named_results = [(name, result) for name, result in named_results if result is not crossings]
        threshold = crossings.attrs["threshold"]
    feature_names = {result.curve.feature for result in flat_results if isinstance(result, Summary)}
    _validate_result_types(named_results, is_overview=bool(feature_names))
    if feature_names:
        _validate_page(page, len(feature_names))
        rank_by = validate_choice("rank_by", rank_by, list(RANK_BY_LABELS))
        names = [name for name, _ in named_results]
        overview = Overview([result for _, result in named_results], rank_by, page, threshold, names)
        return draw_view(overview, ax)

    for curves in (result for result in flat_results if isinstance(result, Curves)):
        point_count = min(curves.n_rows, max_lines) * len(curves.positions)
        hint = "Pass a smaller max_lines; the other curves are drawn as a density."
        validate_size(point_count, _MAX_LINE_POINTS, "The lines to draw", "points", hint)
    if validate_choice("x_axis", x_axis, X_AXIS_MODES) == "auto" and ax is not None and ax.get_xscale() == "log":
        x_axis = "log"
    scene = build_overlay_scene(
        named_results, threshold, crossings, data, bands=bands, zoom=zoom, max_lines=max_lines, x_axis=x_axis
    )
    return draw_view(scene, ax, legend)


def _draw_frame(frame: pd.DataFrame, ax: Axes | None, show_legend: bool) -> Axes:
    if not is_estimate_table(frame):
        return draw_view(build_ranking_scene(frame), ax, show_legend)
    scene = build_estimate_scene(frame)
    if ax is None:
        longest_label = max(len(label) for _, label in scene.y_axis.ticks)
        width = max(rcParams["figure.figsize"][0], _ESTIMATE_AXES_INCHES + _INCHES_PER_CHARACTER * longest_label)
        ax = create_figure((width, _ESTIMATE_MARGIN_INCHES + _INCHES_PER_ESTIMATE * len(frame))).add_subplot()
    return draw_view(scene, ax, show_legend)


def _flatten_results(results: object, name: str = "") -> list[_NamedResult]:
    """Flatten nested lists, tuples and mappings. Each result is named by its innermost mapping key."""
    if isinstance(results, Mapping):
        return [pair for key, result in results.items() for pair in _flatten_results(result, str(key))]
    if isinstance(results, list | tuple):
        return [pair for result in results for pair in _flatten_results(result, name)]
    return [(name, results)]


def _find_crossings_table(results: list[object]) -> pd.DataFrame | None:
    for result in results:
        if isinstance(result, pd.DataFrame) and "threshold" in result.attrs:
            return result
    return None


def _validate_result_types(named_results: list[_NamedResult], is_overview: bool) -> None:
    allowed_types = (Summary, Profile, Plausibility, pd.DataFrame) if is_overview else (FeatureResult, Region)
    for _, result in named_results:
        if not isinstance(result, allowed_types):
            raise TypeError(
                f"plot overlays an Explainer's results along one feature; got {type(result).__name__}. "
                "A pair of features or a table must be plotted alone, and summaries only with rows' curves."
            )


def _validate_page(page: int, feature_count: int) -> None:
    page_count = math.ceil(feature_count / FEATURES_PER_PAGE)
    if page not in range(page_count):
        raise ValueError(f"page must be from 0 to {page_count - 1}; got {page!r}.")
