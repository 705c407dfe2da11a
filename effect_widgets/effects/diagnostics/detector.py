"""The contract of a detector, and the input that all detectors share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from effect_widgets._typing import FloatArray
from effect_widgets.data.features.encoding import format_number
from effect_widgets.data.features.feature import Feature
from effect_widgets.effects.context import EffectContext
from effect_widgets.effects.plausibility.plausibility_model import PlausibilityModel
from effect_widgets.effects.prediction_spread import compute_prediction_std
from effect_widgets.models.outcomes.values import compute_outcome_values
from effect_widgets.results.findings import Finding

MAX_SWEEP_ROWS = 5_000


class CheckSkippedError(Exception):
    """A detector cannot check a feature. The message is a clause with the reason, such as "y was not given"."""


@dataclass(frozen=True, eq=False)
class DetectorInput:
    """The rows to diagnose, with the quantities that several detectors need. Each is computed on first use."""

    context: EffectContext
    """All the explainer's rows, for statistics of the data and of unmodified predictions."""
    get_plausibility_model: Callable[[Feature], PlausibilityModel]

    @cached_property
    def sweep_context(self) -> EffectContext:
        """At most ``MAX_SWEEP_ROWS`` rows, for curves. Detectors share the predictions on a feature's default grid."""
        return self.context.with_rows(self.context.sample_row_indices(MAX_SWEEP_ROWS))

    @cached_property
    def outcomes(self) -> FloatArray:
        """The y of each row of ``context`` on the output's scale, or NaN. Without it, raise ``CheckSkippedError``."""
        context = self.context
        if context.table.y is None:
            raise CheckSkippedError("y was not given")
        try:
            outcomes = compute_outcome_values(context.table, context.predictor.model, context.output)
        except ValueError as error:
            raise CheckSkippedError(str(error).rstrip(".")) from error
        return outcomes[context.row_indices]

    @cached_property
    def prediction_std(self) -> float:
        """The weighted standard deviation of the finite predictions, which is the scale of a material effect."""
        return compute_prediction_std(self.context)


def format_size(size: float) -> str:
    """Format an amount in the output's units to three significant digits."""
    return format_number(size, 10 * size)


type Detector = Callable[[DetectorInput, Feature], list[Finding]]
"""A function that returns its findings on one feature, or raises ``CheckSkippedError``."""
