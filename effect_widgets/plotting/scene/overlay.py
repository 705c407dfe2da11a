"""Builds the scene of ``plot``: arbitrary results for one feature, overlaid."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from effect_widgets.data.features.distribution import Histogram
from effect_widgets.plotting.scene import palette
from effect_widgets.plotting.scene.axes import FeatureAxis, build_output_axis
from effect_widgets.plotting.scene.common_encoding import convert_to_common_encoding
from effect_widgets.plotting.scene.curve_layers import take_path_values
from effect_widgets.plotting.scene.curve_styles import CurveStyle, CurveStyler
from effect_widgets.plotting.scene.effect_layout import CurveResult, EffectLayout
from effect_widgets.plotting.scene.row_curves import RowCurve, find_out_of_range_encoded_values
from effect_widgets.plotting.scene.scene import LineLayer, Scene
from effect_widgets.results import Curve, Curves, FeatureResult, Plausibility, Profile, Region

type _NamedResult = tuple[str, FeatureResult | Region]
type _NamedCurve = tuple[str, CurveResult]


def build_overlay_scene(
    named_results: Sequence[_NamedResult],
    threshold: float | None = None,
    crossings: pd.DataFrame | None = None,
    show_histogram: bool = False,
    series_names: Sequence[str] = (),
    **layout_options: Any,
) -> Scene:
    """Overlay ``named_results``, with distinct styles for results of the same method. A name may be empty.

    Each of ``series_names`` reserves a color, even if it has no result.
    ``layout_options`` are passed to ``EffectLayout``.
    """
    named_results = _deduplicate_observed(_reencode_results(named_results))
    regions = _reindex_regions([result for _, result in named_results if isinstance(result, Region)])
    plausibility_results = [result for _, result in named_results if isinstance(result, Plausibility)]
    named_curves = [(name, result) for name, result in named_results if isinstance(result, CurveResult)]
    all_curves = [*(result for _, result in named_curves), *(region.curve for region in regions)]
    _validate_units(all_curves)
    _validate_ice_names(named_curves)
    plausibility = max(plausibility_results, key=lambda result: result.n_rows, default=None)
    if not all_curves and plausibility:
        return _build_plausibility_scene(plausibility)

    styled_results = _assign_styles(named_curves, series_names)
    styled_ice = [(result, style) for result, style in styled_results if isinstance(result, Curves)]
    row_curves = [
        RowCurve(result, style, plausibility_results) for result, style in styled_results if isinstance(result, Profile)
    ]
    first_ice = styled_ice[0][0] if styled_ice else None
    layout = EffectLayout(
        reference_result=all_curves[0],
        styled_curves=[(result, style) for result, style in styled_results if isinstance(result, Curve)],
        ice=first_ice if len(styled_ice) == 1 else None,
        named_ice=styled_ice if len(styled_ice) > 1 else (),
        plausibility=plausibility if _is_plausibility_drawable(plausibility, first_ice) else None,
        groups=regions,
        histograms=collect_unique_histograms(all_curves) if show_histogram else (),
        range_only_results=[row_curve.profile for row_curve in row_curves],
        extra_encoded_values=find_out_of_range_encoded_values(row_curves),
        **layout_options,
    )
    return layout.build_scene(row_curves, threshold, crossings)


def _reencode_results(named_results: Sequence[_NamedResult]) -> list[_NamedResult]:
    names = [name for name, _ in named_results]
    results = convert_to_common_encoding([result for _, result in named_results])
    return list(zip(names, results, strict=True))


def _deduplicate_observed(named_results: list[_NamedResult]) -> list[_NamedResult]:
    """Replace identical Observed curves, which models of the same rows produce, with one unnamed curve."""
    observed = [result for _, result in named_results if isinstance(result, Curve) and result.method == "observed"]
    if len(observed) < 2 or len({(curve.positions.tobytes(), curve.values.tobytes()) for curve in observed}) > 1:
        return named_results
    return [("", observed[0]), *((name, result) for name, result in named_results if result not in observed)]


def _reindex_regions(regions: list[Region]) -> list[Region]:
    """Give ``regions`` distinct indices, and so distinct colors, if they come from several calls."""
    if len({region.index for region in regions}) == len(regions):
        return regions
    return [replace(region, index=index, n_rising=0) for index, region in enumerate(regions)]


def _validate_units(results: Sequence[CurveResult]) -> None:
    if len({(result.slope, result.ratio) for result in results}) > 1:
        raise ValueError("Slopes, ratios and curves have different units. Plot them separately.")


def _validate_ice_names(named_curves: Sequence[_NamedCurve]) -> None:
    ice_names = [name for name, result in named_curves if isinstance(result, Curves)]
    if len(ice_names) > 1 and len(set(ice_names) - {""}) < len(ice_names):
        raise ValueError("One plot shows one ICE result, unless each has a name. Pass them as a dict, or use pdp().")


def _is_plausibility_drawable(plausibility: Plausibility | None, ice: Curves | None) -> bool:
    """Return whether ``plausibility`` is for rows of the table and, if there is an ``ice``, on the same grid."""
    if plausibility is None or not plausibility.n_rows:
        return False
    return ice is None or np.array_equal(plausibility.positions, ice.positions)


def collect_unique_histograms(results: Sequence[CurveResult]) -> list[Histogram]:
    """Return one histogram for each distinct set of rows, such as a training set and a test set."""
    histograms_by_content = {}
    for result in results:
        histogram = result.data.histogram
        histograms_by_content[histogram.bar_centers.tobytes(), histogram.bar_weights.tobytes()] = histogram
    return list(histograms_by_content.values())


def _assign_styles(
    named_curves: Sequence[_NamedCurve], series_names: Sequence[str]
) -> list[tuple[CurveResult, CurveStyle]]:
    """Pair each result with its style. Results that have the same label suffix form a series."""
    names = [name for name, _ in named_curves]
    results = [result for _, result in named_curves]
    signatures = [(result.method, _format_series_suffix(name, result, results)) for name, result in named_curves]
    series_suffixes = _number_duplicate_suffixes(signatures)
    reserved_suffixes = [f", {name}" for name in series_names if name]
    styler = _create_styler([result.method for result in results], series_suffixes, reserved_suffixes)
    styled_results = []
    for index, (name, result) in enumerate(named_curves):
        if isinstance(result, Profile):
            row_name = result.short_row_name
        else:
            row_name = None
        suffix = series_suffixes[index]
        style = styler.create_style(result.method, series_key=suffix, series_suffix=suffix, row_name=row_name)
        if name and names.count(name) == 1 and _get_distinguishing_anchor(result, results) is None:
            style = replace(style, label=name)  # The name identifies this curve alone.
        earlier_count = signatures[:index].count(signatures[index])
        if result.method == "cp" and earlier_count:
            style = CurveStyle.from_pinned_index(earlier_count - 1, style.label)
        styled_results.append((result, style))
    return styled_results


def _format_series_suffix(name: str, result: CurveResult, results: Sequence[CurveResult]) -> str:
    """Return the label suffix that distinguishes ``result`` from ``results`` of other models, outputs or anchors."""
    suffix = ""
    if name:
        suffix = f", {name}"
    elif len({other.output for other in results}) > 1:
        suffix = f", {result.output!s}"
    anchor = _get_distinguishing_anchor(result, results)
    if anchor is not None:
        suffix += f", from {result.scale.format_value(anchor)}"
    return suffix


def _get_distinguishing_anchor(result: CurveResult, results: Sequence[CurveResult]) -> float | None:
    """Return the anchor of ``result`` if ``results`` differ in their anchors, and otherwise None."""
    anchors = {other.encoded_anchor for other in results}
    return result.encoded_anchor if len(anchors) > 1 else None


def _number_duplicate_suffixes(signatures: list[tuple[str, str]]) -> list[str]:
    """Return the suffix of each ``(method, suffix)`` pair, with a serial number if the pair is repeated.

    CP curves are not numbered, because their row names distinguish them.
    """
    suffixes = []
    for index, signature in enumerate(signatures):
        method, suffix = signature
        if method != "cp" and signatures.count(signature) > 1:
            suffix += f" {signatures[: index + 1].count(signature)}"
        suffixes.append(suffix)
    return suffixes


def _create_styler(methods: list[str], series_suffixes: list[str], reserved_suffixes: list[str]) -> CurveStyler:
    """Return a styler whose series are ``reserved_suffixes``, then other ``series_suffixes``, the empty one last."""
    shared_methods = [method for method in ("ice", "observed") if methods.count(method) == 1]
    signatures = [
        (method, suffix)
        for method, suffix in zip(methods, series_suffixes, strict=True)
        if method not in shared_methods
    ]
    suffixes = [*reserved_suffixes, *(suffix for _, suffix in signatures)]
    series_keys = sorted(dict.fromkeys(suffixes), key=lambda suffix: not suffix)
    cp_only_keys = set(series_keys) - {suffix for method, suffix in signatures if method != "cp"}
    average_methods = set(methods) - {"cp", "ice"}
    return CurveStyler(series_keys, shared_methods, average_methods, cp_only_keys)


def _build_plausibility_scene(plausibility: Plausibility) -> Scene:
    axis = FeatureAxis.from_grids(plausibility.scale, [plausibility.positions])
    x, point_indices = axis.build_curve_path(plausibility.positions, include_missing=False)
    y = take_path_values(plausibility.unrealistic, point_indices)
    line = LineLayer(key="unrealistic", x=x, y=y, color=palette.WARNING_COLOR, line_width=3, label="unrealistic rows")
    y_axis = build_output_axis("share of rows for which the value is unrealistic", 0, 1)
    return Scene(axis.build_scene_axis(), y_axis, (line,))
