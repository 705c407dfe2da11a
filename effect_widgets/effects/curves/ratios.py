"""Curves as ratios to their value at the anchor, like the relativities of an insurance tariff."""

from dataclasses import replace

import numpy as np

from effect_widgets._typing import FloatArray
from effect_widgets.effects.context import EffectContext, validate_positive
from effect_widgets.notes import Note, NoteKind


def validate_ratio_anchor(ratio: bool, anchor: object) -> None:
    if ratio and anchor is None:
        raise ValueError("ratio=True needs an anchor, the feature's reference value, and slopes=False.")


def validate_ratio_terms(
    context: EffectContext, numerators: FloatArray | float, denominators: FloatArray | float
) -> None:
    """Raise ValueError unless the ratios of these predictions, or means of them, are meaningful."""
    if context.predictor.model.response == "link":
        raise ValueError(
            "With response='link', a difference already represents a ratio. For ratio=True, use response='auto'."
        )
    validate_positive(denominators)
    numerators = np.asarray(numerators)
    validate_positive(numerators[numerators < 0])


def divide_predictions(context: EffectContext, numerators: FloatArray, denominators: FloatArray | float) -> FloatArray:
    """Return the ratios of predictions, or of means of them. They are NaN where the denominator is 0."""
    denominators = np.where(denominators == 0, np.nan, denominators)
    validate_ratio_terms(context, numerators, denominators)
    return numerators / denominators


def create_zero_anchor_note(row_count: int | np.integer | np.bool_) -> Note | None:
    """Create a note if ``row_count``, the number of rows that are predicted as 0 at the anchor, is positive."""
    if not row_count:
        return None
    return Note.create(NoteKind.RATIO_OMITS_ZERO_ROWS, row_count=int(row_count))


def to_log_context(context: EffectContext) -> EffectContext:
    """Return a context that predicts logarithms, in which rows with equal ratios have parallel curves.

    A prediction of 0 counts as the smallest positive prediction of the unmodified rows.
    """
    predictions = context.predict_rows()
    positive_predictions = predictions[predictions > 0]
    return replace(context, log_floor=float(positive_predictions.min()) if len(positive_predictions) else 1.0)
