"""The predictions that are compared with y. Unlike those of a curve, they include each row's offset."""

import numpy as np

from effect_widgets._typing import FloatArray
from effect_widgets.effects.context import EffectContext


def compute_fitted_values(context: EffectContext) -> FloatArray:
    """Return the fitted value of each row of ``context``, which is NaN if the fit dropped a row with an offset."""
    members = context.member_contexts
    if not any(member.predictor.model.adapter.has_omitted_offset() for member in members):
        return context.predict_rows()
    return np.mean([_compute_member_values(member) for member in members], axis=0)


def _compute_member_values(context: EffectContext) -> FloatArray:
    model = context.predictor.model
    if not model.adapter.has_omitted_offset():
        return context.predict_rows()
    predictions = model.adapter.predict_with_offset(context.table.adapter, context.table.y)[:, context.row_indices]
    if model.is_binary:
        predictions = predictions[-1:]
    return context.output.compute_values(predictions)
