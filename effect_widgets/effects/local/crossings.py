"""The smallest change to each feature that moves one row's prediction across a threshold."""

from collections.abc import Callable
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from effect_widgets import progress
from effect_widgets._typing import BoolArray, FloatArray
from effect_widgets.data.features.encoding import format_number
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.tables.custom_row import CustomRow
from effect_widgets.effects.local.single_row import FeatureGrid, RowContext
from effect_widgets.effects.local.value_search import ValueSearch, create_value_search
from effect_widgets.models.callable_model import ModelOutput
from effect_widgets.models.outcomes.thresholds import format_threshold
from effect_widgets.prediction.session import RESTART_ERRORS
from effect_widgets.validation import format_list

_DEFAULT_THRESHOLD = 0.5
_VERIFICATION_STRIDE = 32
"""The model verifies this many leading candidates, and every candidate whose index is a multiple of this."""
_DEFAULT_QUANTILE_DISTANCE = 0.5
_REJECTION_ERRORS = (ValueError, LookupError, ArithmeticError)
"""The errors with which a model rejects a value. Any other, such as a lost connection, ends the search."""
_CAUSALITY_DISCLAIMER = "This describes the model, not the world."


class _Crossing(NamedTuple):
    """A value of ``feature`` at which the prediction is beyond the threshold."""

    feature: Feature
    encoded_value: float
    prediction: float
    is_plausible: bool
    quantile_distance: float


class _Candidates(NamedTuple):
    """The values of one feature that the model is to verify, best first."""

    grid: FeatureGrid
    is_plausible: BoolArray
    origin: float


def get_default_threshold(output: ModelOutput) -> float:
    """Return the threshold of the model's own decision on the scale of ``output``, or 0.5 if it has none."""
    threshold = output.default_threshold
    if threshold is None:
        return _DEFAULT_THRESHOLD
    if np.isnan(threshold):
        raise ValueError(
            f"The model applies its threshold to a decision score, which does not determine the {output.label}. "
            "Give threshold a number, or explain the score: Explainer(model.decision_function, X)."
        )
    return threshold


def validate_threshold(threshold: object, output: ModelOutput) -> float:
    """Return ``threshold`` as a float, or raise ValueError if it is not a finite number that ``output`` can cross."""
    if not isinstance(threshold, Real) or isinstance(threshold, bool) or not np.isfinite(float(threshold)):
        raise ValueError(f"threshold must be a number; got {threshold!r}.")
    if output.bounds == (0, 1) and not 0 < float(threshold) < 1:
        raise ValueError(f"{output.label} lies between 0 and 1, so it cannot cross {threshold}. For 30%, give 0.3.")
    return float(threshold)


def find_crossings(row_context: RowContext, threshold: object, features: list[Feature]) -> pd.DataFrame:
    """Return the nearest crossing for each of ``features`` that has one: plausible ones first, then by distance."""
    output = row_context.context.output
    if threshold is None:
        threshold = get_default_threshold(output)
    search = _CrossingSearch(row_context, validate_threshold(threshold, output))
    crossings = search.find_crossings(features)
    crossings.sort(key=lambda crossing: (not crossing.is_plausible, crossing.quantile_distance))
    records = [
        (
            crossing.feature.name,
            crossing.feature.encoding.decode_value(row_context.get_encoded_value(crossing.feature)),
            crossing.feature.encoding.decode_value(crossing.encoded_value),
            crossing.prediction,
            crossing.is_plausible,
        )
        for crossing in crossings
    ]
    result = pd.DataFrame(records, columns=["feature", "value", "new_value", "prediction", "plausible"], dtype=object)
    result = result.astype({"prediction": float, "plausible": bool})
    has_all_features = set(features) >= set(row_context.context.table.features)
    result.attrs.update(
        note=search.format_note(crossings, has_all_features),
        threshold=search.threshold,
        prediction=search.prediction,
        row_name=row_context.row_name,
        edits=row_context.row.changed_values if isinstance(row_context.row, CustomRow) else {},
    )
    return result


class _CrossingSearch:
    """A search for the values at which the prediction for one row crosses ``threshold``."""

    def __init__(self, row_context: RowContext, threshold: float) -> None:
        self._row_context = row_context
        self.threshold = threshold
        self.prediction = row_context.predict_row()
        output = row_context.context.output
        is_at_own_threshold = self.prediction == threshold == output.default_threshold
        self._must_decrease = self.prediction > threshold or (is_at_own_threshold and output.includes_threshold)
        self._restricted_features: list[Feature] = []
        """The features that were searched only at values in the table, because the model rejects others."""
        self._skipped_features: list[Feature] = []
        """The features for which the model also rejects a value in the table."""

    def find_crossings(self, features: list[Feature]) -> list[_Crossing]:
        """Return the best crossing of each of ``features`` that has one. Each step predicts all of them together."""
        with progress.track_subtask(0, 1 / 2):
            searches, rejected_features = self._run_searches(features, create_value_search)
            restricted_searches, self._skipped_features = self._run_searches(rejected_features, ValueSearch)
        self._restricted_features = [search.feature for search in restricted_searches]
        searches += restricted_searches
        searches = [search for search in searches if len(search.get_matches())]
        with progress.track_subtask(1 / 2, 1 / 2):
            matches = [FeatureGrid(search.feature, search.get_matches()) for search in searches]
            candidates = list(map(_select_candidates, searches, self._row_context.compute_plausible_masks(matches)))
            # An engine may differ from the model in the last digits, so verify candidates with the model itself.
            curves = self._row_context.predict_curves_with_model([candidate.grid for candidate in candidates])
        crossings = map(self._create_crossing, candidates, curves)
        return [crossing for crossing in crossings if crossing]

    def _run_searches(
        self, features: list[Feature], create_search: Callable[[Feature, float], ValueSearch]
    ) -> tuple[list[ValueSearch], list[Feature]]:
        """Return the completed searches, and the ``features`` of which the model has rejected a value."""
        searches = [create_search(feature, self._row_context.get_encoded_value(feature)) for feature in features]
        rejected_features = []
        remaining_fraction = 1.0
        while active_searches := [search for search in searches if len(search.pending_values)]:
            grids = [FeatureGrid(search.feature, search.pending_values) for search in active_searches]
            # The number of rounds is unknown, so each represents half of the remaining work.
            with progress.track_subtask(1 - remaining_fraction, remaining_fraction / 2):
                curves = self._predict_accepted_curves(grids)
            remaining_fraction /= 2
            for search, curve in zip(active_searches, curves, strict=True):
                if curve is None:
                    searches.remove(search)
                    rejected_features.append(search.feature)
                else:
                    search.record_margins(self._compute_margins(curve))
        return searches, rejected_features

    def _predict_accepted_curves(self, grids: list[FeatureGrid]) -> list[FloatArray | None]:
        """Return the curve on each of ``grids``, or None if the model rejects one of its values."""
        try:
            return [*self._row_context.predict_curves(grids)]
        except RESTART_ERRORS:
            raise
        except _REJECTION_ERRORS:
            if len(grids) == 1:
                return [None]
        return [curve for grid in grids for curve in self._predict_accepted_curves([grid])]

    def _create_crossing(self, candidates: _Candidates, curve: FloatArray) -> _Crossing | None:
        """Return the first of ``candidates`` at which the model's ``curve`` crosses the threshold, or None."""
        is_verified = self._compute_margins(curve) > 0
        if not is_verified.any():
            return None
        index = is_verified.argmax()
        feature, values = candidates.grid
        return _Crossing(
            feature,
            encoded_value=float(values[index]),
            prediction=float(curve[index]),
            is_plausible=bool(candidates.is_plausible[index]),
            quantile_distance=_compute_quantile_distance(feature, candidates.origin, values[index]),
        )

    def format_note(self, crossings: list[_Crossing], has_all_features: bool) -> str:
        """Summarize the sorted ``crossings`` in a sentence."""
        direction = "under" if self._must_decrease else "over"
        display_scale = min(abs(self.prediction), 100 * abs(self.prediction - self.threshold))
        goal = (
            f"the prediction for {self._row_context.row_name} from {format_number(self.prediction, display_scale)} "
            f"to {direction} {format_threshold(self.threshold)}"
        )
        if not crossings:
            scope = "" if has_all_features else "of these features "
            if self._restricted_features or self._skipped_features:
                sentences = [f"No single change that was tried takes {goal}."]
            else:
                sentences = [f"No single change {scope}within the data's range takes {goal}."]
        else:
            sentences = [f"Each of these changes alone takes {goal}."]
            if not crossings[0].is_plausible:
                sentences.append("None of them is realistic for this row.")
        return " ".join([*sentences, *self._describe_rejections(), _CAUSALITY_DISCLAIMER])

    def _describe_rejections(self) -> list[str]:
        sentences = []
        if names := [feature.name for feature in self._restricted_features]:
            sentences.append(
                f"Only values that occur in the data were tried for {format_list(names)}, "
                "because the model raises an error for others."
            )
        if names := [feature.name for feature in self._skipped_features]:
            sentences.append(
                f"The search left out {format_list(names)}, because the model raises an error for some of the values."
            )
        return sentences

    def _compute_margins(self, predictions: FloatArray) -> FloatArray:
        """Return how far each prediction is beyond the threshold, or -inf if it is not finite.

        A prediction equal to the threshold has no positive margin, because decision rules differ on ties.
        """
        if self._must_decrease:
            margins = self.threshold - predictions
        else:
            margins = predictions - self.threshold
        return np.where(np.isfinite(margins), margins - 1e-12 * abs(self.threshold), -np.inf)


def _select_candidates(search: ValueSearch, is_plausible: BoolArray) -> _Candidates:
    """Select among the matches of ``search``: nearest first if they have distances, otherwise plausible ones first."""
    order = np.arange(len(is_plausible))
    selection = np.union1d(order[:_VERIFICATION_STRIDE], order[::_VERIFICATION_STRIDE])
    if not search.has_distances:
        order = np.argsort(~is_plausible, kind="stable")
    indices = order[selection]
    return _Candidates(FeatureGrid(search.feature, search.get_matches()[indices]), is_plausible[indices], search.origin)


def _compute_quantile_distance(feature: Feature, start: float, stop: float) -> float:
    """Return the weight fraction of the rows between ``start`` and ``stop``, which is comparable across features."""
    distinct_values, weights = feature.estimate_value_weights()
    if not len(distinct_values) or not feature.encoding.is_ordered:
        return _DEFAULT_QUANTILE_DISTANCE
    midranks = (np.cumsum(weights) - weights / 2) / weights.sum()
    return float(np.ptp(np.interp([start, stop], distinct_values, midranks)))
