"""The HTML of the readings and notes below the effect view's plot."""

from effect_widgets.notes import NoteKind, format_notes
from effect_widgets.plotting.views import captions, roles, selection_text
from effect_widgets.plotting.views.effect_plot import EffectPlot
from effect_widgets.plotting.views.readings import CurveReading, format_reading_heading
from effect_widgets.settings import PartialSelection
from effect_widgets.widget.components import format_color_swatch, format_html_text

_OPTION_NOTE_KINDS = (NoteKind.NOT_DRAWN, NoteKind.NO_REGIONS, NoteKind.THRESHOLD_HIDDEN)
"""These answer the user's last action, so they precede the small print."""


def format_readings_html(effect_plot: EffectPlot, curve_readings: list[CurveReading]) -> str:
    """Format each curve's value at the reading point."""
    heading = format_html_text(format_reading_heading(effect_plot))
    items = "".join(map(_format_reading, curve_readings))
    estimate = "".join(reading.estimate_text for reading in curve_readings)
    if estimate:
        items += f'<div class="ew-estimate">{format_html_text(estimate)}</div>'
    return f'<div class="ew-readings"><span>{heading}</span>{items}</div>'


def _format_reading(reading: CurveReading) -> str:
    swatch = format_color_swatch(reading.style.color)
    return f"<span>{swatch}<b>{format_html_text(reading.style.label)}:</b> {format_html_text(reading.text)}</span>"


def format_notes_html(effect_plot: EffectPlot) -> str:
    """Format the texts that are not warnings: an opened difference, the verdict, the selection and the notes."""
    paragraphs = []
    tile = effect_plot.view_data.opened_tile
    if tile and tile.difference_sentence:
        paragraphs.append(f"<p>{format_html_text(tile.difference_sentence)}</p>")
    notes = captions.filter_info_notes(effect_plot.scene.notes)
    if option_notes := [note for note in notes if note.kind in _OPTION_NOTE_KINDS]:
        paragraphs.append(f"<p>{format_html_text(' '.join(format_notes(option_notes)))}</p>")
    if verdict := captions.format_verdict_info(effect_plot):
        paragraphs.append(f'<p class="ew-harmless">{format_html_text(verdict)}</p>')
    if selection_html := _format_selection(effect_plot):
        paragraphs.append(f'<p class="ew-selected">{selection_html}</p>')
    clauses = [captions.format_data_summary(effect_plot)]
    clauses += [note.format_clause() for note in notes if note not in option_notes]
    if effect_plot.layout.has_outlier_curves:
        clauses.append("A few rows stretch the y axis: Options has Zoom in")
    paragraphs.append(f'<p class="ew-quiet">{format_html_text(" · ".join(clauses))}</p>')
    return "".join(paragraphs)


def _format_selection(effect_plot: EffectPlot) -> str:
    """Describe the selected rows, with the rules that distinguish them from the others."""
    selection = effect_plot.settings.selection
    if isinstance(selection, PartialSelection):
        counts = f"{len(selection):,} of the {selection.evaluated_row_count:,}"
        return f"Selected so far: {counts} curves at hand. This is not final yet."
    if not selection:
        return ""
    view_data = effect_plot.view_data
    contrast = view_data.get_result(roles.CONTRAST)
    if contrast is None:
        return f"{len(selection):,} {'row' if len(selection) == 1 else 'rows'} selected."
    count_sentence = format_html_text(selection_text.format_selection_count(view_data, contrast))
    if not selection_text.has_comparison(contrast):
        return count_sentence
    rules = [
        f"<b>{format_html_text(rule)}</b> ({inside_fraction:.0%} against {outside_fraction:.0%})"
        for rule, inside_fraction, outside_fraction in contrast.to_numpy()
    ]
    if rules:
        other_rows = format_html_text(selection_text.format_other_rows(view_data))
        return f"{count_sentence} Compared with {other_rows}: {'; '.join(rules)}."
    pronoun = "it" if contrast.attrs["n_inside"] == 1 else "them"
    return f"{count_sentence} No one feature sets {pronoun} apart by more than chance would."
