"""Says why an option of the effect view draws nothing."""

from collections.abc import Hashable, Iterator

import numpy as np

from effect_widgets.data.features.axis_transforms import LogAxisTransform
from effect_widgets.data.features.feature import Feature
from effect_widgets.methods import METHOD_SPECS
from effect_widgets.notes import Note, NoteKind
from effect_widgets.plotting.scene.effect_layout import EffectLayout
from effect_widgets.plotting.views import roles
from effect_widgets.plotting.views.view_data import ViewData
from effect_widgets.results import Curves
from effect_widgets.settings import Settings, should_draw_slopes
from effect_widgets.validation import format_list

_MAX_LISTED_SEGMENTS = 4
_MIN_BAND_FRACTION = 1e-6
"""A band that is narrower than this fraction of the y axis has only rounding error."""

type _Omission = tuple[str, str]
"""What is not drawn, and the reason."""


def collect_option_notes(view_data: ViewData, layout: EffectLayout) -> list[Note]:
    """Return a note for each option that is set in ``view_data`` and has no effect on ``layout``."""
    settings = view_data.settings
    feature = view_data.table.get_feature(settings.feature)
    omissions = [
        *_iter_transform_omissions(settings, feature),
        *_iter_binned_omissions(view_data, feature),
        *_iter_band_omissions(settings, layout),
        *_iter_axis_omissions(settings, layout),
    ]
    notes = [Note.create(NoteKind.NOT_DRAWN, subject=subject, reason=reason) for subject, reason in omissions]
    if view_data.has_pending_refits and (layout.styled_curves or layout.groups):
        notes.append(Note(NoteKind.REFITS_PENDING))
    if has_found_no_regions(view_data):
        notes.append(Note(NoteKind.NO_REGIONS))
    return notes


def has_found_no_regions(view_data: ViewData) -> bool:
    """Return whether the search for regions has finished without splitting the rows."""
    settings = view_data.settings
    return settings.regions and not settings.selection and view_data.get_result(roles.GROUPS) == []


def _iter_transform_omissions(settings: Settings, feature: Feature) -> Iterator[_Omission]:
    if should_draw_slopes(feature, settings):
        if settings.ratio:
            yield "ratios", "slopes are drawn instead"
        elif settings.anchor is not None:
            yield "centering", "it does not change slopes"
        return
    if settings.slopes and feature.encoding.is_categorical:
        yield "slopes", f"{feature.name} has levels, not numbers"
    elif settings.slopes:
        yield "slopes", "they need two grid points or more"
    if settings.ratio and settings.anchor is None:
        yield "ratios", "they need an anchor, so tick Center"


def _iter_binned_omissions(view_data: ViewData, feature: Feature) -> Iterator[_Omission]:
    settings = view_data.settings
    methods = [method for method in settings.methods if METHOD_SPECS[method].resolution_parameter == "bins"]
    if settings.observed:
        methods.append("observed")
    for method in methods:
        spec = METHOD_SPECS[method]
        subject = "observed outcome" if spec.uses_outcomes else spec.label
        if should_draw_slopes(feature, settings) and not spec.slope_method:
            yield subject, "its bins hold different rows, so it has no slopes"
        elif model_names := _list_unplanned_models(view_data, method):
            if view_data.has_segments and None not in model_names:
                subject += f" for {format_list(model_names, _MAX_LISTED_SEGMENTS)}"
            yield subject, _describe_absent_rows(settings, feature, spec.uses_outcomes)


def _list_unplanned_models(view_data: ViewData, method: str) -> list[Hashable]:
    """List the drawn models or segments for which ``method`` has no call. A failed call is reported elsewhere."""
    row_counts = view_data.row_counts_by_model
    role = roles.AVERAGES[method]
    planned_names = [
        name for name in row_counts if (role, name) in view_data.results or (role, name) in view_data.failures
    ]
    drawn_names = [view_data.settings.model] if view_data.settings.show_all_outputs else list(row_counts)
    if METHOD_SPECS[method].uses_outcomes:  # Models of the same rows share one curve.
        planned_counts = {row_counts[name] for name in planned_names}
        return [name for name in drawn_names if row_counts[name] not in planned_counts]
    return [name for name in drawn_names if name not in planned_names]


def _describe_absent_rows(settings: Settings, feature: Feature, needs_outcomes: bool) -> str:
    encoding = feature.encoding
    requirement = f"a value of {feature.name}"
    if encoding.is_categorical and settings.anchor is not None:
        requirement = f"the anchor, {feature.name} = {encoding.format_value(encoding.encode_value(settings.anchor))}"
    if needs_outcomes:
        requirement = f"both an outcome and {requirement}"
    return f"none of the rows used has {requirement}"


def _iter_band_omissions(settings: Settings, layout: EffectLayout) -> Iterator[_Omission]:
    if not (settings.bands or settings.refit_bands):
        return
    curves = [curve for curve, _ in layout.styled_curves] + [region.curve for region in layout.groups]
    banded_curves = [curve for curve in curves if curve.spread is None]
    min_width = _MIN_BAND_FRACTION * (layout.scene_y_axis.high - layout.scene_y_axis.low)
    if not curves:
        yield "bands", "only an average has one, such as the PDP"
    elif not banded_curves:
        yield "bands", "ALE's slopes show their spread instead"
    elif layout.bands and all(np.all(curve.upper - curve.lower < min_width) for curve in banded_curves):
        yield "visible bands", "their width is 0"


def _iter_axis_omissions(settings: Settings, layout: EffectLayout) -> Iterator[_Omission]:
    if settings.zoom and not any(isinstance(result, Curves) for result in layout.all_results):
        yield "zoom", "it crops only the curves of single rows, CP and ICE"
    if settings.x_axis == "log" and not isinstance(layout.feature_axis.transform, LogAxisTransform):
        yield "log axis", f"{settings.feature} is not a range of numbers"
