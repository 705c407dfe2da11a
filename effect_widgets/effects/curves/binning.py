"""Assignment of rows to bins and grid points, and anchoring of the curves that are linear in the bin means."""

import numpy as np

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.features.grids import Bins, compute_interpolation_weights
from effect_widgets.data.tables.missing_values import format_missing_values_option
from effect_widgets.effects.context import EffectContext
from effect_widgets.notes import Note, NoteKind


def assign_rows_to_bins(
    context: EffectContext, *binnings: tuple[Feature, Bins]
) -> tuple[EffectContext, list[IntArray], Note | None]:
    """Assign the rows of ``context`` to the bins of each feature in ``binnings``.

    Return ``context`` restricted to the rows that are in a bin of every feature, their bin indices for each feature,
    and a note on the omitted rows, if there are any.
    """
    row_indices = context.row_indices
    bin_indices = [bins.find_bin_indices(feature.encoded_values[row_indices]) for feature, bins in binnings]
    if all(indices.min(initial=0) >= 0 for indices in bin_indices):
        return context, bin_indices, None
    is_binned = np.min(bin_indices, axis=0) >= 0
    feature_names = " or ".join(str(feature.name) for feature, _ in binnings)
    if not context.table.get_row_weights(row_indices[is_binned]).any():
        raise ValueError(f"No row has a value of {feature_names} inside the bins. Pass bins that cover the data.")
    is_missing = np.any([np.isnan(feature.encoded_values[row_indices]) for feature, _ in binnings], axis=0)
    missing_count = int(is_missing.sum())
    out_of_range_count = int((~is_binned).sum()) - missing_count
    note = _create_omitted_rows_note(feature_names, missing_count, out_of_range_count)
    return context.with_rows(row_indices[is_binned]), [indices[is_binned] for indices in bin_indices], note


def _create_omitted_rows_note(feature_names: str, missing_count: int, out_of_range_count: int) -> Note:
    """Create the note on the rows that are in no bin. At least one of the counts must be positive."""
    if not out_of_range_count:
        return Note.create(NoteKind.BINS_OMIT_MISSING, feature=feature_names, missing_count=missing_count)
    if not missing_count:
        return Note.create(NoteKind.BINS_OMIT_OUT_OF_RANGE, out_of_range_count=out_of_range_count)
    return Note.create(
        NoteKind.BINS_OMIT_MISSING_AND_OUT_OF_RANGE,
        feature=feature_names,
        missing_count=missing_count,
        out_of_range_count=out_of_range_count,
    )


def create_sentinel_note(context: EffectContext, feature: Feature, bins: Bins) -> Note | None:
    """Create the note on the sentinels of ``feature``, if ``bins`` covers any."""
    sentinels = feature.sentinels.values
    if not sentinels or (bins.find_bin_indices(np.array(sentinels)) < 0).all():
        return None
    hint = ""
    if feature.column_index >= 0:  # The option cannot name a level of the index.
        table = context.table
        hint = (
            f" If it does, pass {format_missing_values_option(table.user_missing_codes, table.column_names, feature)}."
        )
    codes = " or ".join(map(feature.format_exact_value, sentinels))
    return Note.create(NoteKind.SENTINELS_BINNED_APART, feature=str(feature.name), codes=codes, hint=hint)


def compute_anchor_weights(feature: Feature, grid: FloatArray, anchor: float) -> FloatArray:
    """Return the weights whose dot product with a curve on ``grid`` is its value at the encoded ``anchor``."""
    weights = compute_interpolation_weights(grid, anchor, feature.encoding.is_categorical)
    if not weights.any():
        raise ValueError(
            f"anchor {feature.encoding.format_value(anchor)!r} is not among the non-empty categories of "
            f"{feature.name!r} in these bins. Use another category as anchor, or list it in bins=[...]."
        )
    return weights
