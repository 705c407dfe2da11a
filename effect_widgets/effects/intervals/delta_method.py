"""Intervals from the covariance matrix of a fit's parameters, with the rows taken as given."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtri, stdtrit

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.tables.adapters import EditArray
from effect_widgets.models.callable_model import ModelOutput
from effect_widgets.notes import Note, NoteKind
from effect_widgets.prediction.engines.protocol import Query
from effect_widgets.prediction.gradients.parameter_gradients import ParameterGradients
from effect_widgets.prediction.gradients.protocol import WeightedRows
from effect_widgets.prediction.gradients.whitening import Whitening
from effect_widgets.results.base import to_read_only

if TYPE_CHECKING:  # A context holds its DeltaMethod.
    from effect_widgets.effects.context import EffectContext, FeaturePoints


_MAX_CACHED_SUMS = 16
_MAX_CACHED_SUM_VALUES = 500_000


def compute_critical_value(confidence_level: float, degrees_of_freedom: FloatArray | float) -> FloatArray:
    """Return the half width, in standard errors, of a two-sided t interval, which is normal for infinite freedom."""
    probability = (1 + confidence_level) / 2
    return np.where(np.isinf(degrees_of_freedom), ndtri(probability), stdtrit(degrees_of_freedom, probability))


class DeltaMethod:
    """The first-order propagation of a fit's parameter covariance to sums of its predictions."""

    def __init__(self, gradients: ParameterGradients, whitening: Whitening) -> None:
        self._gradients = gradients
        self._whitening = whitening
        self.degrees_of_freedom = whitening.covariance.degrees_of_freedom
        self.covariance_type = whitening.covariance.type_name
        self.ignores_time_order = whitening.ignores_time_order
        self.is_rank_deficient = whitening.is_rank_deficient

    def sum_gradients(
        self,
        context: "EffectContext",
        points: "FeaturePoints" = (),
        point_indices: IntArray | None = None,
        group_indices: IntArray | None = None,
        group_count: int = 1,
    ) -> FloatArray:
        """Return the weighted sum of the gradients of each group's predictions, of shape (slots, groups, parameters).

        ``points`` and ``point_indices`` are as for ``EffectContext.predict_points``. The parameters are whitened, and
        ``compute_standard_errors`` takes any linear combination of the sums.
        """
        if group_indices is None and point_indices is None:
            return self._sum_grid_gradients(context, points)
        if group_indices is None:
            group_indices = np.zeros(len(context.row_indices), dtype=int)
        rows = WeightedRows(context.row_indices, context.weights.values, group_indices, group_count)
        return self.sum_row_gradients(rows, context.output, points, point_indices)

    def _sum_grid_gradients(self, context: "EffectContext", points: "FeaturePoints") -> FloatArray:
        """Return ``sum_gradients`` for one group and the same points in every row, from the cache if possible."""
        cache = self._whitening.sum_cache
        row_indices = context.row_indices
        points_key = tuple((feature.column_index, encoded_values.tobytes()) for feature, encoded_values in points)
        # An entry references its row indices, so that no other array can have their id.
        key = (points_key, context.output.name, id(row_indices))
        entry = cache.pop(key, None)
        if entry is None:
            rows = WeightedRows(row_indices, context.weights.values, np.zeros(len(row_indices), dtype=int), 1)
            entry = (row_indices, to_read_only(self.sum_row_gradients(rows, context.output, points)))
        if entry[1].size <= _MAX_CACHED_SUM_VALUES:
            cache[key] = entry
        for stale_key in list(cache)[:-_MAX_CACHED_SUMS]:
            cache.pop(stale_key, None)
        return entry[1]

    def sum_row_gradients(
        self, rows: WeightedRows, output: ModelOutput, points: "FeaturePoints", point_indices: IntArray | None = None
    ) -> FloatArray:
        """Return ``sum_gradients`` for ``rows``, which have weights of their own."""
        edits: dict[int, EditArray] = {}
        for feature, encoded_values in points:
            edits.update(feature.build_edits(encoded_values))
        sums = self._gradients.sum_gradients(Query(edits, point_indices), rows, output)
        with np.errstate(all="ignore"):  # Non-finite predictions are reported where they are used.
            return self._whitening.transform_gradients(sums)

    def compute_standard_errors(self, gradients: FloatArray) -> FloatArray:
        """Return the errors for ``gradients``, whose last axis is the parameters, or NaN where not estimable."""
        return self._whitening.compute_standard_errors(gradients)

    def compute_half_width(self, gradients: FloatArray) -> FloatArray:
        """Return half the width of the 95% interval for ``gradients``, whose last axis is the parameters."""
        return compute_critical_value(0.95, self.degrees_of_freedom) * self.compute_standard_errors(gradients)

    @property
    def band_note(self) -> Note:
        """The description of the uncertainty that the band represents."""
        if self.ignores_time_order:
            return Note.create(NoteKind.INDEPENDENT_DELTA_METHOD_BAND, covariance_type=self.covariance_type)
        return Note.create(NoteKind.DELTA_METHOD_BAND, covariance_type=self.covariance_type)


def create_estimability_note(context: "EffectContext", half_width: FloatArray) -> Note | None:
    """Create a note if the delta method has given ``half_width`` no value at some point."""
    if context.delta_method is None or not np.isnan(half_width).any():
        return None
    return Note(NoteKind.BAND_NOT_ESTIMABLE)


def create_delta_method(context: "EffectContext") -> DeltaMethod | None:
    """Return the delta method for the model of ``context``, or None unless it is one fit with a covariance matrix."""
    if context.other_members:
        return None
    gradients = context.predictor.parameter_gradients
    if gradients is None:
        return None
    whitening = gradients.select_whitening(context.segment, context.row_indices)
    if whitening is None:
        return None
    return DeltaMethod(gradients, whitening)
