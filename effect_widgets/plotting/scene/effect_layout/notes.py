"""Collects the notes that explain how an effect plot is drawn."""

from effect_widgets.methods import METHOD_SPECS
from effect_widgets.notes import Note, NoteKind
from effect_widgets.plotting.scene import data_strip
from effect_widgets.plotting.scene.axes import FeatureAxis
from effect_widgets.plotting.scene.effect_layout.contents import EffectContents
from effect_widgets.plotting.scene.effect_layout.ice import count_lines_per_named_ice
from effect_widgets.results import Curves


def collect_layout_notes(contents: EffectContents, axis: FeatureAxis) -> list[Note]:
    """Return the notes on sampled ICE lines, bands, zoom and a clipped histogram bar."""
    notes = []
    if contents.named_ice:
        line_count = count_lines_per_named_ice(contents)
        if any(ice.n_rows > line_count for ice, _ in contents.named_ice):
            notes.append(Note.create(NoteKind.ICE_SAMPLED, row_count=line_count))
    notes += _collect_band_notes(contents)
    if contents.zoom and any(isinstance(result, Curves) for result in contents.all_results):
        notes.append(Note(NoteKind.ZOOMED_IN))
    if len(contents.histograms) == 1 and axis.shows_missing:
        missing_bar_note = data_strip.build_missing_bar_note(contents.histograms[0], axis)
        if missing_bar_note is not None:
            notes.append(missing_bar_note)
    return notes


def _collect_band_notes(contents: EffectContents) -> list[Note]:
    """Return a caption for each kind of band. If there are several kinds, each caption names its methods."""
    curves = [curve for curve, _ in contents.styled_curves] + [region.curve for region in contents.groups]
    labels_by_band: dict[Note, list[str]] = {}
    for curve in curves:
        if contents.should_draw_band(curve) and curve.spread is None:
            labels_by_band.setdefault(curve.band_note, []).append(METHOD_SPECS[curve.method].label)
    if len(labels_by_band) == 1:
        return [Note.create(NoteKind.BAND_CAPTION, band=band) for band in labels_by_band]
    return [
        Note.create(NoteKind.METHOD_BAND_CAPTION, methods=", ".join(dict.fromkeys(labels)), band=band)
        for band, labels in labels_by_band.items()
    ]
