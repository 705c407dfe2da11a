"""Selects rows by their ICE curves. The selection covers all the rows, even while the plot shows a sample."""

from collections.abc import Callable, Hashable

import numpy as np

from effect_widgets import progress
from effect_widgets._typing import BoolArray, IntArray
from effect_widgets.explainer import Explainer
from effect_widgets.plotting.views.effect_plot import EffectPlot
from effect_widgets.prediction.session import PredictionSession, run_in_session
from effect_widgets.results import Curves
from effect_widgets.settings import PartialSelection

_MAX_VALUES_PER_BLOCK = 4_000_000


def select_rows(
    explainer: Explainer,
    effect_plot: EffectPlot,
    measure_curves: Callable[[Curves], np.ndarray],
    compute_mask: Callable[[np.ndarray], BoolArray],
    grid: list[Hashable] | None = None,
) -> tuple[int, ...]:
    """Return the indices of the rows that ``compute_mask`` accepts, given one measurement for each curve.

    If the plot lacks some rows, or ``grid`` replaces the plot's, the result is a ``PartialSelection`` of the plotted
    rows, which a background job completes.
    """
    ice = effect_plot.ice
    profile = effect_plot.profile
    if ice:
        selected_rows = ice.rows[compute_mask(measure_curves(ice))].tolist()
    else:
        selected_rows = []
    if ice and ice.n_rows == explainer.n_rows and grid is None:
        return tuple(selected_rows)

    def select_in_session(session: PredictionSession) -> IntArray:
        bound_explainer = explainer.replace_scope(session=session)

        def measure_block(row_indices: IntArray) -> np.ndarray:
            curves = bound_explainer.ice(
                profile.feature,
                rows=row_indices,
                grid=grid or profile.grid,
                anchor=profile.anchor,
                slopes=profile.slope,
                ratio=profile.ratio,
            )
            return measure_curves(curves)

        all_rows = explainer.scope.segment.row_indices
        block_count = min(explainer.n_rows * len(profile.positions) // _MAX_VALUES_PER_BLOCK + 1, explainer.n_rows)
        measurements = progress.map_with_progress(measure_block, np.array_split(all_rows, block_count))
        return all_rows[compute_mask(np.concatenate(measurements))]

    evaluated_row_count = ice.n_rows if ice else 0
    return PartialSelection(
        selected_rows, evaluated_row_count, lambda: run_in_session(select_in_session, selects_engine=False)
    )


def find_notable_row(explainer: Explainer, which: str) -> int:
    """Return ``explainer.notable_row(which)`` without waiting for a fast engine, as a background job requires."""

    def find_in_session(session: PredictionSession) -> int:
        return explainer.replace_scope(session=session).notable_row(which)

    return run_in_session(find_in_session, selects_engine=False)
