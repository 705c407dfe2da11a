"""The tiles of the overview, and their shared y axis."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from typing import cast

import numpy as np

from effect_widgets.data.features.encoding import FeatureEncoding, format_number
from effect_widgets.methods import METHOD_SPECS
from effect_widgets.plotting.scene import data_strip, palette, threshold_layers
from effect_widgets.plotting.scene.axes import FeatureAxis, build_output_axis, compute_y_range
from effect_widgets.plotting.scene.common_encoding import convert_to_common_encoding
from effect_widgets.plotting.scene.curve_layers import build_curve_layers
from effect_widgets.plotting.scene.curve_styles import CurveStyle, CurveStyler
from effect_widgets.plotting.scene.effect_layout.axis_labels import get_output_label
from effect_widgets.plotting.scene.overlay import collect_unique_histograms
from effect_widgets.plotting.scene.overview import locations
from effect_widgets.plotting.scene.overview.ranking import RANKING_METHODS, FeatureRanking, NamedResult, resolve_rank_by
from effect_widgets.plotting.scene.row_curves import RowCurve
from effect_widgets.plotting.scene.scene import Axis, Layer, MarkerLayer, Scene
from effect_widgets.results import Curve, Plausibility, Profile, Summary

type _ResultsByFeature[T] = dict[Hashable, dict[str, T]]
"""For each feature, its result for each series name. The name of a single series is empty."""

_LINE_WIDTH = 2.2
_THIN_LINE_WIDTH = 1.0
_PAIR_LINE_WIDTHS = (1.6, 3.6)
"""Of two series, the one behind is wider. It then shows where they coincide, and they differ by more than color."""
_MAX_SERIES_MARKER_SIZE = 6.0
_MAX_Y_TICK_COUNT = 4
_MIN_CENTRAL_RANGE_FRACTION = 0.5
"""The y axis is clipped if the curves span less than this fraction of it over the central range of the data."""


@dataclass(frozen=True, eq=False)
class OverviewTile:
    """One feature's plot and its formatted ranking score."""

    feature_name: Hashable
    scene: Scene
    score_text: str
    difference_label: str
    """The location of the largest difference between the models. Empty unless that is the ranking."""
    finding_label: str
    """The kind and location of the feature's first finding, or ""."""

    @property
    def subtitle(self) -> str:
        """One line for a static figure: the difference, or else the finding."""
        return self.difference_label or self.finding_label

    @property
    def has_findings(self) -> bool:
        return bool(self.finding_label)


def has_visible_heterogeneity(summary: Summary, summaries: Sequence[Summary]) -> bool:
    """Return whether ``summary.heterogeneity`` is large relative to both its importance and the shared y axis."""
    max_score = max(max(other.importance, other.heterogeneity) for other in summaries)
    return summary.heterogeneity > max(0.25 * summary.importance, 0.05 * max_score)


class Overview:
    """The tiles of one page. Their y axis covers the features of all pages, so that pages are comparable.

    ``results`` contains the summaries, and optionally one row's profiles and their plausibility, and the frames of
    ``RANKING_METHODS``. Results of other types are ignored. A feature's summaries share a tile, each as a series that
    is named by its entry in ``names``, or else by its output.
    """

    def __init__(
        self,
        results: Sequence[object],
        rank_by: str,
        page: int,
        threshold: float | None = None,
        names: Sequence[Hashable] = (),
    ) -> None:
        named_results = _name_results(results, names)
        if resolve_rank_by(named_results, rank_by) != rank_by:
            raise ValueError(f"rank_by={rank_by!r} needs the table from {RANKING_METHODS[rank_by]} among the results.")
        summaries = [result for result in results if isinstance(result, Summary)]
        self.ranking = FeatureRanking(named_results, rank_by)
        self.ranked_features = self.ranking.ranked_features
        self.scores_by_feature = self.ranking.scores_by_feature
        self.summaries_by_feature, self.profiles_by_feature = _group_by_series(named_results)
        self._styler = _create_styler(self.summaries_by_feature, self.profiles_by_feature)
        self._has_several_series = len(self._styler.series_keys) > 1
        self._plausibility_results = [result for result in results if isinstance(result, Plausibility)]
        self._threshold = threshold if self.profiles_by_feature else None
        self._shows_spread = rank_by != "row" and not self._has_several_series
        self.feature_count = len(self.summaries_by_feature)
        self.output_label = get_output_label([summary.curve for summary in summaries])

        full_limits, central_limits = self._collect_y_limits(summaries)
        self.is_y_axis_clipped = bool(np.ptp(central_limits) < _MIN_CENTRAL_RANGE_FRACTION * np.ptp(full_limits))
        """Whether the y axis excludes the ends of the curves, because one long tail would flatten every tile."""
        page_features = self.ranking.get_page_features(page)
        y_axis = self._build_y_axis(central_limits if self.is_y_axis_clipped else full_limits, page_features)
        score_span = 10 * np.fmax.reduce([0.0, *self.scores_by_feature.values()]) or None
        self.tiles = [self._build_tile(feature_name, y_axis, score_span) for feature_name in page_features]

    @property
    def legend_layers(self) -> list[Layer]:
        """A layer for each label of the curves. It is empty for a single series, which needs no legend."""
        if not self._has_several_series:
            return []
        return list({layer.label: layer for tile in self.tiles for layer in tile.scene.legend_layers}.values())

    def get_displayed_curve(self, summary: Summary) -> Curve:
        """Return the curve of ``summary``. A single PDP gets ``summary.scatter`` as spread, unless ranked by row."""
        if summary.curve.method == "pdp" and self._shows_spread:
            return replace(summary.curve, spread=summary.scatter)
        return summary.curve

    def compute_y_offset(self, curve: Curve | Profile) -> float:
        """Return the mean prediction for an ALE that is drawn with a row's curve, and otherwise 0."""
        if self.profiles_by_feature and isinstance(curve, Curve):
            return curve.mean_prediction or 0.0
        return 0.0

    def create_style(self, curve: Curve | Profile, series_name: str) -> CurveStyle:
        """Return the style of a curve. Among several series, an average is thinner than the row's curve."""
        row_name = None
        if self._has_several_series and isinstance(curve, Profile):
            row_name = curve.row_name
        suffix = f", {series_name}" if series_name else ""
        style = self._styler.create_style(curve.method, series_name, suffix, row_name)
        line_width = _LINE_WIDTH
        if self._has_several_series and self.profiles_by_feature and isinstance(curve, Curve):
            line_width = _THIN_LINE_WIDTH
        elif len(self._styler.series_keys) == len(_PAIR_LINE_WIDTHS):
            line_width = _PAIR_LINE_WIDTHS[self._styler.series_keys.index(series_name)]
        has_line_markers = len(self._styler.series_keys) > len(palette.MODEL_COLORS)
        return replace(style, line_width=line_width, has_line_markers=has_line_markers)

    def _collect_y_limits(self, summaries: Sequence[Summary]) -> tuple[list[float], list[float]]:
        """Return the extremes of every curve: over its whole grid, and over the central range of the data."""
        full_limits = []
        central_limits = []
        for summary in summaries:
            curve = self.get_displayed_curve(summary)
            y_offset = self.compute_y_offset(curve)
            full_limits += compute_y_range(curve, y_offset)
            central_limits += [y_value + y_offset for y_value in _compute_central_y_limits(curve)]
        return full_limits, central_limits

    def _build_y_axis(self, curve_limits: list[float], page_features: Sequence[Hashable]) -> Axis:
        """Return an axis that covers ``curve_limits``, the row's curves on this page, and the threshold."""
        y_values = list(curve_limits)
        for feature_name in page_features:
            for profile in self.profiles_by_feature.get(feature_name, {}).values():
                y_values += _compute_central_y_limits(profile) if self.is_y_axis_clipped else compute_y_range(profile)
        if self._threshold is not None:
            y_values.append(self._threshold)
        return build_output_axis(
            "", min(y_values), max(y_values), bottom_margin_fraction=0.12, max_tick_count=_MAX_Y_TICK_COUNT
        )

    def _build_tile(self, feature_name: Hashable, y_axis: Axis, score_span: float | None) -> OverviewTile:
        summaries = self.summaries_by_feature[feature_name]
        # The tables of different explainers may encode the categories differently.
        displayed_curves = convert_to_common_encoding([self.get_displayed_curve(item) for item in summaries.values()])
        curves = dict(zip(summaries, cast("list[Curve]", displayed_curves), strict=True))
        profiles = self.profiles_by_feature.get(feature_name, {})
        encoding = next(iter(curves.values())).scale
        grids = [result.positions for result in (*curves.values(), *profiles.values())]
        shows_missing = any(curve.missing is not None for curve in curves.values())
        axis = FeatureAxis.from_grids(encoding, grids, shows_missing)
        x_axis = axis.build_tile_axis()

        layers = data_strip.build_compressed_tail_layers(axis)
        layers += _build_histogram_layers(list(curves.values()), axis)
        layers += self._build_location_layers(feature_name, axis)
        for name, curve in reversed(curves.items()):
            style = self.create_style(curve, name)
            layers += map(self._restyle_layer, build_curve_layers(curve, axis, style, self.compute_y_offset(curve)))
        if self._threshold is not None:
            layers.append(replace(threshold_layers.build_threshold_layer(self._threshold, x_axis), line_width=0.8))
        for name, profile in reversed(profiles.items()):
            layers += RowCurve(profile, self.create_style(profile, name), self._plausibility_results).build_layers(axis)
        score = self.scores_by_feature[feature_name]
        return OverviewTile(
            feature_name,
            Scene(x_axis, y_axis, tuple(layers)),
            score_text="" if np.isnan(score) else format_number(score, score_span),
            difference_label=self._format_difference_label(feature_name, encoding),
            finding_label=self._format_finding_label(feature_name, encoding),
        )

    def _build_location_layers(self, feature_name: Hashable, axis: FeatureAxis) -> list[Layer]:
        """Indicate the location that a click on the tile opens."""
        if self.ranking.rank_by == "difference":
            difference = self.ranking.differences_by_feature.get(feature_name)
            return [*locations.build_location_layers(axis, difference and difference.x, palette.MUTED_COLOR)]
        if feature_name not in self.ranking.findings_by_feature:
            return []
        finding = self.ranking.findings_by_feature[feature_name][0].finding
        line_layers = locations.build_location_layers(axis, finding.x, palette.WARNING_COLOR)
        return [*locations.build_interval_layers(axis, finding.interval), *line_layers]

    def _format_difference_label(self, feature_name: Hashable, encoding: FeatureEncoding) -> str:
        if self.ranking.rank_by != "difference":
            return ""
        difference = self.ranking.differences_by_feature.get(feature_name)
        return locations.format_difference_label(difference, encoding, self._styler.series_keys)

    def _format_finding_label(self, feature_name: Hashable, encoding: FeatureEncoding) -> str:
        if findings := self.ranking.findings_by_feature.get(feature_name):
            return locations.format_findings_label(findings, encoding, self._styler.series_keys)
        return ""

    def _restyle_layer(self, layer: Layer) -> Layer:
        """Shrink markers to fit a tile, and give a band the color of the ICE curves that it summarizes."""
        if isinstance(layer, MarkerLayer):
            marker_size = min(layer.marker_size, 100 / max(len(layer.x), 1))
            if self._has_several_series:
                marker_size = min(marker_size, _MAX_SERIES_MARKER_SIZE)
            return replace(layer, marker_size=marker_size)
        if layer.part == "band":
            return replace(layer, color=METHOD_SPECS["ice"].color, opacity=1.4 * layer.opacity)
        return layer


def _name_results(results: Sequence[object], names: Sequence[Hashable]) -> list[NamedResult]:
    """Pair each result with its name or None. ``names`` is ignored if it names the features instead of the models."""
    named_results = [(None if name == "" else name, result) for result, name in zip_longest(results, names)]
    summary_keys = [(name, result.curve.feature) for name, result in named_results if isinstance(result, Summary)]
    has_one_series = len({feature_name for _, feature_name in summary_keys}) == len(summary_keys)
    if has_one_series and len({name for name, _ in summary_keys}) > 1:
        return [(None, result) for result in results]
    return named_results


def _group_by_series(
    named_results: Sequence[NamedResult],
) -> tuple[_ResultsByFeature[Summary], _ResultsByFeature[Profile]]:
    """Group the summaries and the profiles."""
    curves = [result.curve if isinstance(result, Summary) else result for _, result in named_results]
    has_several_outputs = len({curve.output for curve in curves if isinstance(curve, Curve | Profile)}) > 1

    def format_name(curve: Curve | Profile, name: Hashable) -> str:
        if name is not None:
            return str(name)
        return str(curve.output) if has_several_outputs else ""

    summaries_by_feature: _ResultsByFeature[Summary] = {}
    profiles_by_feature: _ResultsByFeature[Profile] = {}
    for name, result in named_results:
        if isinstance(result, Summary):
            summaries = summaries_by_feature.setdefault(result.curve.feature, {})
            series_name = format_name(result.curve, name)
            if series_name in summaries:
                series_name = f"{series_name} {len(summaries) + 1}".lstrip()
            summaries[series_name] = result
        elif isinstance(result, Profile):
            profiles_by_feature.setdefault(result.feature, {})[format_name(result, name)] = result
    return summaries_by_feature, profiles_by_feature


def _build_histogram_layers(curves: Sequence[Curve], axis: FeatureAxis) -> list[Layer]:
    """Overlay the histograms of the distinct sets of rows, such as those of segments."""
    histograms = collect_unique_histograms(curves)
    layers = [data_strip.build_histogram_layer(histogram, axis, height_fraction=0.1) for histogram in histograms]
    return [replace(layer, opacity=layer.opacity / len(layers) ** 0.5) for layer in layers]


def _create_styler(summaries: _ResultsByFeature[Summary], profiles: _ResultsByFeature[Profile]) -> CurveStyler:
    series_names = dict.fromkeys(chain(*summaries.values(), *profiles.values()))
    methods = {summary.curve.method for results in summaries.values() for summary in results.values()}
    return CurveStyler(list(series_names), average_methods=methods)


def _compute_central_y_limits(curve: Curve | Profile) -> list[float]:
    """Return the extremes of ``curve`` over the central range of the data, and any missing-value point."""
    if curve.scale.is_categorical:
        return compute_y_range(curve)
    central_grid = curve.positions.clip(*curve.data.histogram.central_range)
    if isinstance(curve, Curve):
        spread_limits = curve.spread_limits
    else:
        spread_limits = None
    lines = spread_limits or [curve.values]
    y_values = np.concatenate([np.interp(central_grid, curve.positions, line) for line in lines])
    limits = [y_values.min(), y_values.max()]
    if curve.missing is not None and np.isfinite(curve.missing):
        limits.append(curve.missing)
    return limits
