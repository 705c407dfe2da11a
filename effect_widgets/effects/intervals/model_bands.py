"""Bands from the variation of a result between models: the refits of one model, or the members of a list."""

from dataclasses import replace
from typing import cast

import numpy as np

from effect_widgets import progress
from effect_widgets._typing import FloatArray
from effect_widgets.effects.context import EffectContext, EffectFunction
from effect_widgets.effects.intervals.bootstrap import BootstrapRefits
from effect_widgets.effects.statistics import compute_half_width
from effect_widgets.models.callable_model import ModelOutput
from effect_widgets.notes import Note, NoteKind
from effect_widgets.results import Curve, Region, Surface


class _RunningSpread:
    """The range and variance of arrays that are added one at a time, since many surfaces would not fit in memory."""

    def __init__(self) -> None:
        self.count = 0
        self.minimum: FloatArray = np.array(np.inf)
        self.maximum: FloatArray = np.array(-np.inf)
        self._mean: FloatArray = np.zeros(())
        self._square_sum: FloatArray = np.zeros(())

    def add_values(self, values: FloatArray) -> None:
        self.count += 1
        self.minimum = np.minimum(self.minimum, values)
        self.maximum = np.maximum(self.maximum, values)
        deviations = values - self._mean
        self._mean = self._mean + deviations / self.count
        self._square_sum = self._square_sum + deviations * (values - self._mean)

    @property
    def variance(self) -> FloatArray:
        return self._square_sum / (self.count - 1)


class _BandBuilder:
    """Collects the counterparts of one curve or surface, and gives it their band."""

    def __init__(self, refits: BootstrapRefits | None, output: ModelOutput) -> None:
        self._refits = refits
        self._output = output
        self.spread = _RunningSpread()
        self._log_spread = _RunningSpread()

    def add_member(self, member: Curve | Surface) -> None:
        self.spread.add_values(member.values)
        if isinstance(member, Curve) and member.ratio:
            self._log_spread.add_values(np.log(np.where(member.values > 0, member.values, 1)))

    def replace_band[R: (Curve, Surface)](self, result: R) -> R:
        refits = self._refits
        notes = result.structured_notes
        if refits is None:
            # Folds share most of their rows, so their standard deviation gives no confidence interval.
            lower = np.minimum(self.spread.minimum, result.values)
            upper = np.maximum(self.spread.maximum, result.values)
            band_note = Note.create(NoteKind.MODEL_RANGE_BAND, model_count=self.spread.count)
        else:
            lower, upper = self._compute_refit_limits(result, refits)
            band_note = refits.band_description
            notes += refits.notes + self._build_single_unit_notes(result, refits)
        if isinstance(result, Surface) and result.method == "pdp":  # A Curve clips its band on construction.
            lower = np.clip(lower, *result.bounds)
            upper = np.clip(upper, *result.bounds)
        return replace(result, lower=lower, upper=upper, band_note=band_note, structured_notes=notes)

    def _compute_refit_limits(self, result: Curve | Surface, refits: BootstrapRefits) -> tuple[FloatArray, FloatArray]:
        unit_counts: FloatArray | float = np.inf
        if isinstance(result, Curve):
            unit_counts = refits.count_category_units(result.scale, result.positions)
            if result.encoded_anchor is not None:
                anchor_counts = refits.count_category_units(result.scale, np.array([result.encoded_anchor]))
                unit_counts = np.minimum(unit_counts, anchor_counts)

        def compute_margins(spread: _RunningSpread) -> FloatArray:
            standard_errors, degrees_of_freedom = refits.convert_variances(spread.variance, self._output, unit_counts)
            return compute_half_width(standard_errors**2, degrees_of_freedom + 1)

        values = result.values
        margins = compute_margins(self.spread)
        if not self._log_spread.count:
            return values - margins, values + margins
        is_positive = (self.spread.minimum > 0) & (values > 0)  # A ratio of 0 has no logarithm.
        factors = np.exp(compute_margins(self._log_spread))
        lower = np.where(is_positive, values / factors, values - margins)
        if np.all(values >= 0):
            lower = np.maximum(lower, 0)
        return lower, np.where(is_positive, values * factors, values + margins)

    def _build_single_unit_notes(self, result: Curve | Surface, refits: BootstrapRefits) -> tuple[Note, ...]:
        """Warn of a class or category that is the same row in every half."""
        subjects = []
        if refits.count_class_units(self._output) == 1:
            subjects.append("One class")
        if isinstance(result, Curve):
            single_values = result.positions[refits.count_category_units(result.scale, result.positions) == 1]
            if len(single_values) == 1:
                subjects.append(f"{result.feature} = {result.scale.format_value(single_values[0])}")
            elif len(single_values):
                subjects.append(f"Each of {len(single_values)} categories of {result.feature}")
        return tuple(Note.create(NoteKind.REFIT_BAND_SINGLE_UNIT, subject=subject) for subject in subjects)


def _list_parts(result: Curve | Surface | list[Region]) -> list[Curve | Surface]:
    """Return the curves and surfaces in ``result`` that have a band."""
    if isinstance(result, list):
        return [region.curve for region in result]
    if isinstance(result, Surface) and result.with_missing:
        return [result, result.with_missing]
    return [result]


def compute_with_bands[R: (Curve, Surface, list[Region])](
    compute_effect: EffectFunction[R], context: EffectContext, refits: BootstrapRefits | None
) -> R:
    """Return the result of ``compute_effect``. With several models, their band replaces the default band."""
    if refits is None and not context.other_members:
        return compute_effect(context.with_delta_method())
    member_contexts: list[EffectContext] = context.member_contexts
    if refits is not None:
        member_contexts = create_refit_contexts(context, refits)
    builders: list[_BandBuilder] = []

    def run_member(member_context: EffectContext) -> R | None:
        member_result = compute_effect(member_context)
        if member_context is context:
            builders.extend(_BandBuilder(refits, context.output) for _ in _list_parts(member_result))
            return member_result
        for builder, part in zip(builders, _list_parts(member_result), strict=False):
            builder.add_member(part)
        return None

    result = cast("R", progress.map_with_progress(run_member, [context, *member_contexts])[0])
    if isinstance(result, list):
        pairs = zip(result, builders, strict=True)
        return [replace(region, curve=builder.replace_band(region.curve)) for region, builder in pairs]
    if isinstance(result, Surface) and result.with_missing and builders[1].spread.count == len(member_contexts):
        result = replace(result, with_missing=builders[1].replace_band(result.with_missing))
    return builders[0].replace_band(result)


def create_refit_contexts(context: EffectContext, refits: BootstrapRefits) -> list[EffectContext]:
    """Create a context like ``context`` for each of ``refits``, fitting them if necessary, or raise ``RefitError``."""
    handle = refits.ensure_handle(context.table)
    refits_context = handle.create_context(context.session, context.output.name, context.segment)
    return replace(refits_context, row_indices=context.row_indices).member_contexts
