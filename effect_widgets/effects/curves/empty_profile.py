"""The profile of a row whose curve the model cannot predict."""

from contextlib import suppress

import numpy as np

from effect_widgets.effects.context import EffectContext
from effect_widgets.effects.curves.ice import FeatureSweep
from effect_widgets.models.outcomes.values import compute_row_outcome
from effect_widgets.results import Profile


def build_empty_profile(context: EffectContext, sweep: FeatureSweep, row_index: int) -> Profile:
    """Build the profile of ``row_index`` with a curve of NaN. It has the row's prediction, unless that fails."""
    row_context = context.with_rows(np.array([row_index]))
    predicted = np.nan
    with suppress(Exception):
        predicted = float(row_context.predict_rows()[0])
    return Profile(
        method="cp",
        **row_context.build_result_fields(sweep.feature),
        positions=sweep.grid,
        encoded_anchor=sweep.anchor,
        slope=sweep.slopes,
        ratio=sweep.ratio,
        values=np.full(len(sweep.grid), np.nan),
        encoded_own_value=float(sweep.feature.encoded_values[row_index]),
        prediction=np.nan,
        predicted=predicted,
        short_row_name=context.table.row_labels.format_display_name(row_index),
        observed=compute_row_outcome(context.table, context.predictor.model, context.output, row_index),
    )
