"""The sources of an estimate's standard error: the fit's covariance matrix, refits, or neither."""

from typing import NamedTuple, Protocol

import numpy as np

from effect_widgets import progress
from effect_widgets._typing import FloatArray
from effect_widgets.effects.context import EffectContext
from effect_widgets.effects.estimates.contrasts import (
    Contrasts,
    RowPartition,
    compute_mean_changes,
    compute_mean_gradients,
)
from effect_widgets.effects.estimates.statistics import compute_statistic_gradients, compute_statistics
from effect_widgets.effects.intervals.bootstrap import BootstrapRefits
from effect_widgets.effects.intervals.delta_method import DeltaMethod, create_delta_method
from effect_widgets.effects.intervals.model_bands import create_refit_contexts
from effect_widgets.effects.scope import ExplainerScope
from effect_widgets.models.refitting import RefitError
from effect_widgets.notes import Note

_NOT_ESTIMABLE_TEXT = (
    "the data do not determine this estimate, since the fit's design matrix is rank-deficient. "
    "Remove the collinear terms from the model, or merge the categories whose combinations have no rows."
)


class EstimateTask(NamedTuple):
    """One feature's contrasts on one model, with their ``compute_mean_changes``."""

    context: EffectContext
    contrasts: Contrasts
    partition: RowPartition
    ratio: bool
    mean_changes: FloatArray


class StandardErrors(NamedTuple):
    """Standard errors and their degrees of freedom, which broadcast to the shape of the estimates."""

    values: FloatArray | float
    degrees_of_freedom: FloatArray | float
    method_names: np.ndarray | str
    """The text of the column ``interval_method``."""
    notes: tuple[Note, ...] = ()


class IntervalMethod(Protocol):
    """A way to compute the standard errors of ``compute_statistics``."""

    def compute_standard_errors(self, task: EstimateTask) -> StandardErrors: ...


def format_no_interval(reason: str) -> str:
    return f"none: {reason}"


class _DeltaIntervals(NamedTuple):
    """Standard errors from the covariance matrix of the fit."""

    delta_method: DeltaMethod

    def compute_standard_errors(self, task: EstimateTask) -> StandardErrors:
        gradients = compute_mean_gradients(task.context, task.contrasts, task.partition, self.delta_method)
        gradients = compute_statistic_gradients(task.mean_changes, gradients, task.ratio)
        errors = self.delta_method.compute_standard_errors(np.moveaxis(gradients, 0, -1))
        method_names = np.where(
            np.isnan(errors),
            format_no_interval(_NOT_ESTIMABLE_TEXT),
            f"delta method ({self.delta_method.covariance_type})",
        )
        notes = (self.delta_method.band_note,) if self.delta_method.ignores_time_order else ()
        return StandardErrors(errors, self.delta_method.degrees_of_freedom, method_names, notes)


class _RefitIntervals(NamedTuple):
    """Standard errors from the same estimates of each refit."""

    refits: BootstrapRefits
    refit_contexts: list[EffectContext]

    def compute_standard_errors(self, task: EstimateTask) -> StandardErrors:
        def estimate_refit(context: EffectContext) -> FloatArray:
            return compute_statistics(compute_mean_changes(context, task.contrasts, task.partition), task.ratio)

        member_values = np.array(progress.map_with_progress(estimate_refit, self.refit_contexts))
        unit_counts = self._count_units(task.contrasts)
        errors, freedom = self.refits.compute_standard_errors(member_values, task.context.output, unit_counts)
        method_names = np.select(
            [np.isnan(errors), np.broadcast_to(unit_counts < 2, errors.shape)],
            [
                format_no_interval("a refit's mean prediction is not positive"),
                format_no_interval("a category has only one training row or group, which refits cannot vary"),
            ],
            f"{len(member_values)} refits",
        )
        return StandardErrors(np.where(unit_counts < 2, np.nan, errors), freedom, method_names, self.refits.notes)

    def _count_units(self, contrasts: Contrasts) -> FloatArray:
        """Return the training rows or groups in the rarer category of each contrast, of shape (contrasts, 1)."""
        if contrasts.encoded_values.ndim > 1:
            return np.full((1, 1), np.inf)
        counts = self.refits.count_category_units(contrasts.feature, contrasts.encoded_values)
        return np.minimum(counts[0], counts[1:])[:, None]


class _EstimableRefitIntervals(NamedTuple):
    """Refits of a rank-deficient design. All of them solve it in the same arbitrary way, which their spread hides."""

    refit_intervals: _RefitIntervals
    delta_intervals: _DeltaIntervals

    def compute_standard_errors(self, task: EstimateTask) -> StandardErrors:
        errors = self.refit_intervals.compute_standard_errors(task)
        delta_errors = self.delta_intervals.compute_standard_errors(task)
        is_estimable = ~np.isnan(delta_errors.values)
        return errors._replace(
            values=np.where(is_estimable, errors.values, np.nan),
            method_names=np.where(is_estimable, errors.method_names, delta_errors.method_names),
        )


class _NoIntervals(NamedTuple):
    """The absence of standard errors, for a model that can be neither differentiated nor refitted."""

    error: RefitError

    def compute_standard_errors(self, task: EstimateTask) -> StandardErrors:
        return StandardErrors(np.nan, np.inf, format_no_interval(f"{self.error.reason}. {self.error.hint}"))


def select_interval_method(scope: ExplainerScope, context: EffectContext) -> IntervalMethod:
    """Return the refits that the user requested, or else the delta method, or else the default refits, fitted now."""
    delta_method = create_delta_method(context)
    if scope.refits is None and delta_method is not None:
        return _DeltaIntervals(delta_method)
    try:
        refits = scope.refits or scope.prepare_refits()
        refit_intervals = _RefitIntervals(refits, create_refit_contexts(context, refits))
    except RefitError as error:
        return _NoIntervals(error)
    if delta_method is not None and delta_method.is_rank_deficient:
        return _EstimableRefitIntervals(refit_intervals, _DeltaIntervals(delta_method))
    return refit_intervals
