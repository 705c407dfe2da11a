"""Formats the captions and warnings that accompany a plot."""

from collections.abc import Hashable, Iterable
from dataclasses import replace

from effect_widgets.data.features.encoding import format_number
from effect_widgets.data.features.grids import DEFAULT_GRID_SIZE
from effect_widgets.notes import Note, Severity, format_notes
from effect_widgets.plotting.scene.overview import Overview
from effect_widgets.plotting.views import roles
from effect_widgets.plotting.views.effect_plot import EffectPlot
from effect_widgets.plotting.views.overview import describe_series_tiles
from effect_widgets.plotting.views.series import format_series_name
from effect_widgets.plotting.views.view_data import ViewData
from effect_widgets.results import Curve, Departure, Verdict
from effect_widgets.results.plausibility import format_departure, read_curve_change
from effect_widgets.settings import RANK_BY_LABELS

MAX_WARNINGS = 3
_MAX_LISTED_SEGMENTS = 6
_MIN_VERDICT_ROWS = 200
"""A verdict from a smaller sample may change as the sample grows."""
_EXTRAPOLATING_METHODS = frozenset({"cp", "ice", "pdp"})
"""The methods that predict for unrealistic rows. ALE and the M-plot do not."""


def format_row_count(row_count: int, total_count: int) -> str:
    if row_count < total_count:
        return f"{row_count:,} of {total_count:,} rows"
    return f"{total_count:,} {'row' if total_count == 1 else 'rows'}"


def format_sample_size(view_data: ViewData, model_name: Hashable) -> str:
    text = format_row_count(view_data.sample_size, view_data.row_counts_by_model[model_name])
    if (view_data.has_segments or view_data.settings.show_all_outputs) and model_name is not None:
        return f"{model_name}: {text}"
    return text


def _list_described_models(view_data: ViewData) -> list[Hashable]:
    """List the models whose row counts a caption gives: every drawn segment if they are few, or the selected one."""
    model_names = list(view_data.row_counts_by_model)
    if view_data.draws_several_models and view_data.has_segments and len(model_names) <= _MAX_LISTED_SEGMENTS:
        return model_names
    return [view_data.settings.model]


def format_data_summary(plot: EffectPlot) -> str:
    """Describe the rows and bins that ``plot`` is computed from."""
    view_data = plot.view_data
    row_counts = view_data.row_counts_by_model
    selected_model = plot.settings.model
    model_names = _list_described_models(view_data)
    parts = [format_sample_size(view_data, model_name) for model_name in model_names]
    ice = plot.layout.ice
    if ice:
        if ice.n_rows < min(view_data.sample_size, row_counts[selected_model]):
            parts.append(f"ICE of {ice.n_rows:,} of them")
        if len(model_names) > 1:
            parts.append(f"ICE is of {selected_model}")
        if ice.n_rows > plot.settings.max_lines:
            line_count = sum(map(len, plot.layout.ice_line_indices))
            parts.append(f"{line_count} drawn as lines over the density of all")
    bin_summary = _format_bin_summary(view_data)
    if bin_summary:
        parts.append(bin_summary)
    return " · ".join(parts)


def _format_bin_summary(view_data: ViewData) -> str:
    """Describe the bins of the selected model's first binned curve, or return "" if it has none."""
    for method in ("observed", "ale", "m_plot"):
        curve = view_data.get_result(roles.AVERAGES[method], view_data.settings.model)
        if curve and curve.counts is not None:
            count_range = "–".join(f"{count:,}" for count in sorted({curve.counts.min(), curve.counts.max()}))
            return f"{len(curve.counts)} bins of {count_range} rows"
    return ""


def filter_warning_notes(notes: Iterable[Note]) -> list[Note]:
    """Return the distinct ``notes`` that the user must act on."""
    return list(dict.fromkeys(note for note in notes if note.severity is Severity.WARNING))


def filter_info_notes(notes: Iterable[Note]) -> list[Note]:
    return [note for note in notes if note.severity is Severity.INFO]


def _get_stable_verdict(plot: EffectPlot) -> Verdict | None:
    """Return the verdict if it is computed from all rows or at least ``_MIN_VERDICT_ROWS``, and otherwise None."""
    verdict = plot.view_data.get_result(roles.VERDICT)
    total_count = plot.view_data.row_counts_by_model[plot.settings.model]
    if isinstance(verdict, Verdict) and verdict.n_rows >= min(total_count, _MIN_VERDICT_ROWS):
        return verdict
    return None


def _is_verdict_warning(plot: EffectPlot, verdict: Verdict | None) -> bool:
    """Return whether ``verdict`` reports that a displayed curve is misleading."""
    return bool(verdict and verdict.misleads and _EXTRAPOLATING_METHODS.intersection(plot.settings.methods))


def _format_verdict(plot: EffectPlot, verdict: Verdict) -> str:
    message = format_verdict_message(plot, verdict)
    if series_name := format_series_name(plot.view_data, plot.settings.model):
        return f"For {series_name}: {message}"
    return message


def format_verdict_message(plot: EffectPlot, verdict: Verdict) -> str:
    """Return ``verdict.message``, adapted if ``plot`` has more rows or other bins than the verdict.

    It then quotes the ALE that is drawn, and says what any other number is computed from.
    """
    departure = verdict.departure
    is_sampled = verdict.n_rows < plot.view_data.row_counts_by_model[plot.settings.model]
    encoding = plot.feature.encoding
    has_other_bins = plot.settings.grid_size != DEFAULT_GRID_SIZE and not encoding.is_categorical
    if departure is None or not (is_sampled or (has_other_bins and departure.by_ale)):
        return verdict.message
    is_material = verdict.status != "harmless"
    sentence = format_departure(departure, encoding, is_material)
    if not sentence:
        return verdict.message
    ale = plot.view_data.get_result(roles.AVERAGES["ale"], plot.settings.model)
    sample_text = f"a sample of {verdict.n_rows:,} rows"
    if departure.by_ale and isinstance(ale, Curve) and not (ale.slope or ale.ratio):
        new_sentence = format_departure(_read_departure(departure, ale), encoding, is_material)
        source = f"the PDP's change is from {sample_text}" if is_sampled else ""
    else:
        new_sentence = sentence
        source = f"in {sample_text}" if is_sampled else f"with Grid at {DEFAULT_GRID_SIZE}"
    if source and new_sentence:
        new_sentence = f"{new_sentence.removesuffix('.')} ({source})."
    return verdict.message.replace(sentence, new_sentence)


def _read_departure(departure: Departure, ale: Curve) -> Departure:
    """Return ``departure`` with the change that ``ale`` shows over its interval."""
    encoded_limits = map(ale.scale.encode_value, (departure.start, departure.stop))
    return replace(departure, realistic=read_curve_change(ale, *encoded_limits))


def collect_effect_warnings(plot: EffectPlot) -> list[str]:
    warning_notes = filter_warning_notes(plot.scene.notes)
    messages = format_notes(warning_notes)
    verdict = _get_stable_verdict(plot)
    if verdict and _is_verdict_warning(plot, verdict) and verdict.dependency_note not in warning_notes:
        messages.append(_format_verdict(plot, verdict))
    if tile := plot.view_data.opened_tile:
        return [*(f"Suspected fault. {sentence}" for sentence in tile.finding_sentences), *messages]
    return messages


def should_suggest_ale(plot: EffectPlot) -> bool:
    verdict = _get_stable_verdict(plot)
    if verdict is None or verdict.departure is None or not verdict.departure.by_ale:
        return False
    return "ale" not in plot.settings.methods and _is_verdict_warning(plot, verdict)


def format_verdict_info(plot: EffectPlot) -> str:
    """Return the informational text on unrealistic rows, or "" if there are few or a warning already covers them."""
    plausibility = plot.plausibility
    verdict = _get_stable_verdict(plot)
    if plausibility is None or not plausibility.warning:
        return ""
    if plausibility.dependency_note or _is_verdict_warning(plot, verdict):
        return ""
    if verdict:
        return _format_verdict(plot, verdict)
    if plot.view_data.get_error(roles.VERDICT):
        return plausibility.warning
    return f"{plausibility.warning} Checking whether that matters…"


def collect_overview_warnings(view_data: ViewData) -> list[str]:
    summaries = view_data.get_results_by_key(roles.SUMMARY).values()
    return format_notes(filter_warning_notes(note for summary in summaries for note in summary.curve.structured_notes))


def build_overview_caption_parts(view_data: ViewData, overview: Overview) -> list[str]:
    if overview.legend_layers:
        parts = describe_series_tiles(view_data, overview)
    else:
        parts = _describe_tiles(view_data, overview)
    parts += [format_sample_size(view_data, model_name) for model_name in _list_described_models(view_data)]
    if overview.is_y_axis_clipped:
        parts.append("curves may leave their plot where there is little data")
    features = view_data.table.features
    if overview.feature_count < len(features):
        interim_failures = [key for key, failure in view_data.failures.items() if not failure.is_final]
        is_incomplete = any(role == roles.SUMMARY for role, _ in (*view_data.pending_keys, *interim_failures))
        suffix = " so far" if is_incomplete else ""
        parts.append(f"{overview.feature_count} of {len(features)} features{suffix}")
    if len(collect_overview_warnings(view_data)) > MAX_WARNINGS:
        parts.append("more features have a warning when opened")
    return parts


def _describe_tiles(view_data: ViewData, overview: Overview) -> list[str]:
    """Return the caption parts that explain the curves and the scores of the tiles."""
    output_label = overview.output_label
    sensitivity = view_data.get_result(roles.SENSITIVITY)
    if sensitivity is not None:
        row_name = sensitivity.attrs["row_name"]
        prediction = format_number(sensitivity.attrs["prediction"])
        return [
            f"orange is {row_name}, whose {output_label} is predicted as {prediction}, and blue the PDP",
            "the numbers are how far realistic values move that, and from where to where; other values are dashed",
        ]
    rank_by = overview.ranking.rank_by
    method_label = RANK_BY_LABELS["ale" if rank_by == "ale" else "pdp"]
    if rank_by == "ale":
        curve_text = f"ALE of {output_label}"
    else:
        curve_text = f"PDP of {output_label}, ± the rows' spread in grey"
    if rank_by == "heterogeneity":
        return [curve_text, "the number is how far the rows' curves differ"]
    return [curve_text, f"the number is the {method_label}'s standard deviation over the data"]
