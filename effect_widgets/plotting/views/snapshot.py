"""Builds the static content that a saved notebook displays instead of the widget."""

from dataclasses import replace

from effect_widgets.data.features.encoding import format_number
from effect_widgets.notes import format_notes
from effect_widgets.plotting.scene.overview import Overview
from effect_widgets.plotting.scene.scene import Scene
from effect_widgets.plotting.views import captions, roles
from effect_widgets.plotting.views.effect_plot import EffectPlot
from effect_widgets.plotting.views.failures import list_failure_sentences
from effect_widgets.plotting.views.overview import tile_findings
from effect_widgets.plotting.views.view_data import ViewData
from effect_widgets.results import Profile

Snapshot = tuple[Scene | Overview | None, list[str]]
"""An optional plot, and the lines of text below it."""

_MAX_LISTED_FEATURES = 20


def remove_selected_row_layers(scene: Scene) -> Scene:
    """Return ``scene`` without the selected row's curve and dot."""
    return replace(scene, layers=tuple(layer for layer in scene.layers if layer.method != "cp"))


def anonymize_selected_row(view_data: ViewData) -> ViewData:
    """Return a copy in which the selected row is named by its row index, and has no outcome."""
    row_name = f"row {view_data.settings.row}"

    def anonymize_profile(profile: Profile) -> Profile:
        return replace(profile, row_name=row_name, short_row_name=row_name, observed=None)

    results = dict(view_data.results)
    for series_key, profile in view_data.get_results_by_key(roles.PROFILE).items():
        results[roles.PROFILE, series_key] = anonymize_profile(profile)
    empty_profile = view_data.empty_profile and anonymize_profile(view_data.empty_profile)
    return replace(view_data, results=results, empty_profile=empty_profile)


def build_effect_snapshot(plot: EffectPlot, shows_row: bool) -> Snapshot:
    """Return the snapshot of the effect view. It omits the selected row's curve and values unless ``shows_row``."""
    scene = plot.scene
    warnings = [*list_failure_sentences(plot.view_data), *captions.collect_effect_warnings(plot)]
    caption_parts = [captions.format_data_summary(plot)]
    caption_parts += [note.format_clause() for note in captions.filter_info_notes(scene.notes)]
    if shows_row:
        return scene, [*warnings, _describe_selected_row(plot), " · ".join(caption_parts)]
    if "cp" in plot.settings.methods:
        caption_parts.append("No row was chosen, so the row's own curve is left out")
    return remove_selected_row_layers(scene), [*warnings, " · ".join(caption_parts)]


def _describe_selected_row(plot: EffectPlot) -> str:
    """Describe the predictions for the selected, what-if and pinned rows, and the selected row's feature values."""
    view_data = plot.view_data
    features = list(dict.fromkeys([plot.feature, *view_data.table.displayed_features]))
    values_text = ", ".join(
        f"{feature.name} = {feature.format_row_value(plot.settings.row)}" for feature in features[:_MAX_LISTED_FEATURES]
    )
    ending = ", …" if len(features) > _MAX_LISTED_FEATURES else "."
    profiles = [
        plot.profile,
        *view_data.get_results_by_key(roles.WHAT_IF).values(),
        *view_data.get_results_by_key(roles.PINNED_PROFILE).values(),
    ]
    predictions_text = "; ".join(f"{profile.row_name}: {format_number(profile.predicted)}" for profile in profiles)
    subject = f"Predicted {plot.profile.output_label}" if plot.settings.show_all_outputs else "Predicted"
    return f"{subject} for {predictions_text}. The values of {plot.profile.row_name} are {values_text}{ending}"


def build_overview_snapshot(view_data: ViewData, overview: Overview) -> Snapshot:
    caption_parts = captions.build_overview_caption_parts(view_data, overview)
    tile_count = len(overview.tiles)
    feature_count = len(view_data.table.features)
    if tile_count < feature_count:
        caption_parts.append(f"page {view_data.settings.page + 1}, with {tile_count} of {feature_count:,} features")
    warnings = captions.collect_overview_warnings(view_data)[: captions.MAX_WARNINGS]
    diagnosis_lines = [
        *tile_findings.list_frame_notes(view_data, roles.COMPARISON),
        tile_findings.format_diagnosis_status(view_data, overview),
        *tile_findings.list_page_findings(view_data, overview),
        *tile_findings.list_frame_notes(view_data, roles.FINDINGS),
    ]
    return overview, [*list_failure_sentences(view_data), *warnings, " · ".join(caption_parts), *diagnosis_lines]


def build_pairs_snapshot(view_data: ViewData, scene: Scene) -> Snapshot:
    model_name = view_data.settings.model
    surface = view_data.get_required_result(roles.SURFACE, model_name)
    row_count_text = captions.format_row_count(surface.n_rows, view_data.row_counts_by_model[model_name])
    caption = " ".join([f"Heat map of {row_count_text}.", *format_notes(scene.notes)])
    return scene, [*list_failure_sentences(view_data), caption]
