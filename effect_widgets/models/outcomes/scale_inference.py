"""The decision whether y is on the model's scale, or on the raw scale from which the model's was derived."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from effect_widgets._typing import FloatArray
from effect_widgets.models.callable_model import ElementwiseFunction, ModelOutput
from effect_widgets.models.outcomes.inversion import invert_response
from effect_widgets.models.outcomes.sampling import LARGE_SAMPLE, MEDIUM_SAMPLE, Comparison, SamplePredictions
from effect_widgets.models.outcomes.scale_evidence import (
    MODERATE_EVIDENCE,
    STRONG_EVIDENCE,
    WEAK_EVIDENCE,
    has_short_decimals,
    score_predictions,
)

_MIN_LOG_ODDS_BY_SAMPLE = {MEDIUM_SAMPLE: np.log(2_000), LARGE_SAMPLE: np.log(100)}
"""The first sample decides only if more rows could hardly reverse the decision."""
_NEGLIGIBLE_DIFFERENCE = 0.01
_MAX_PLAUSIBLE_MAGNITUDE = 1e20
"""Relative to the largest prediction after ``response``. The exponential of a raw y easily exceeds it."""


class ScaleDecision(NamedTuple):
    """The more likely scale of y."""

    is_raw: bool
    is_ambiguous: bool = False
    """Whether the other scale is plausible too, and would give materially different outcomes."""


@dataclass(frozen=True, eq=False)
class ScaleInference:
    """The inference for ``y`` of all rows and one regression ``output``. At least one of the two functions is given."""

    output: ModelOutput
    y: FloatArray
    response: ElementwiseFunction | None
    outcome_transform: ElementwiseFunction | None
    """The model's declared function from the raw scale to its own. Without one, ``response`` is inverted."""
    may_be_biased: bool

    def decide_scale(self, samples: SamplePredictions) -> ScaleDecision:
        """Decide on a sample, and on a larger one, which is usually all the rows, if the first is inconclusive."""
        with np.errstate(all="ignore"):
            for size, min_log_odds in _MIN_LOG_ODDS_BY_SAMPLE.items():
                sample, stored_predictions = samples.predict_sample(size)
                predictions = self.output.compute_values(stored_predictions)
                comparison = Comparison.from_finite_rows(predictions, self.y[sample.row_indices], sample.weights)
                log_odds = self._compute_raw_log_odds(comparison)
                if abs(log_odds) > min_log_odds:
                    return ScaleDecision(log_odds > 0)
            return ScaleDecision(log_odds >= 0, is_ambiguous=self._do_scales_differ())

    def _compute_raw_log_odds(self, comparison: Comparison) -> float:
        """Return the logarithm of the odds that y is raw, rather than on the model's scale."""
        predictions, y, weights = comparison
        if not len(y):
            return 0.0
        transformed_y = self._transform_raw_y(y, predictions)
        raw_comparison = Comparison.from_finite_rows(predictions, transformed_y, weights)
        if len(raw_comparison.y) == len(y):
            log_odds = self._compare_scales(raw_comparison, comparison)
        else:
            log_odds = self._compare_partly_invertible_y(raw_comparison, comparison)
        log_odds += self._score_digits(y, transformed_y)
        if self.response:
            max_prediction = np.fmax.reduce(np.abs(self.response(predictions.copy())), initial=1.0)
            is_plausible = np.abs(self.response(y.copy())) < _MAX_PLAUSIBLE_MAGNITUDE * max_prediction
            # The function is often undefined at some y, as a logarithm is at 0, even on the model's scale.
            if np.any(~is_plausible & (np.abs(y) > np.abs(predictions).max())):
                log_odds += STRONG_EVIDENCE
        return float(np.nan_to_num(log_odds))

    def _transform_raw_y(self, y: FloatArray, predictions: FloatArray) -> FloatArray:
        """Return ``y`` on the model's scale, assuming that it is raw."""
        if self.outcome_transform:
            return np.asarray(self.outcome_transform(y.copy()), dtype=float)
        assert self.response is not None
        return invert_response(self.response, y, predictions)

    def _compare_scales(self, first: Comparison, second: Comparison) -> float:
        """Return the log-odds that the predictions belong with the y of ``first``, rather than that of ``second``."""
        first_score = score_predictions(first, second.compute_std(second.residuals), self.may_be_biased)
        return first_score - score_predictions(second, first.compute_std(first.residuals), self.may_be_biased)

    def _compare_partly_invertible_y(self, raw_comparison: Comparison, comparison: Comparison) -> float:
        """Return the log-odds of a raw y, if ``raw_comparison`` lacks rows that have no value on the model's scale."""
        predictions, y, weights = comparison
        # Those rows may have been left out of the fit.
        log_odds = self._compare_scales(raw_comparison, comparison) - WEAK_EVIDENCE
        if self.outcome_transform or not self.response:
            return log_odds
        # A model with a link function, such as the log of a Poisson mean, is calibrated after ``response``.
        response_comparison = Comparison.from_finite_rows(np.asarray(self.response(predictions.copy())), y, weights)
        return max(log_odds, self._compare_scales(response_comparison, comparison))

    def _score_digits(self, y: FloatArray, transformed_y: FloatArray) -> float:
        """Return the log-odds of a raw y, given that a nonlinear function turns short decimals into long ones."""
        if has_short_decimals(y):
            # The model may also have been fitted to these values, so this is not decisive.
            is_transformed_long = np.any(np.abs(transformed_y) > 0) and not has_short_decimals(transformed_y)
            return WEAK_EVIDENCE * bool(is_transformed_long)
        if self.response and has_short_decimals(np.asarray(self.response(y.copy()), dtype=float)):
            # A raw y may itself be the root or the logarithm of a recorded number, so calibration can object.
            return -MODERATE_EVIDENCE
        return 0.0

    def _do_scales_differ(self) -> bool:
        """Return whether any y differs materially between the scales, as it does not for expm1 near 0."""
        convert_scale = self.outcome_transform or self.response
        assert convert_scale is not None
        y = self.y[np.isfinite(self.y)]
        return not np.allclose(convert_scale(y.copy()), y, rtol=_NEGLIGIBLE_DIFFERENCE, atol=0)
