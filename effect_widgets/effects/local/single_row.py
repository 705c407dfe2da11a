"""The prediction for one row: selection of notable rows, and the sensitivity of a prediction to each feature."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from effect_widgets import progress
from effect_widgets._typing import BoolArray, FloatArray
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.features.grids import resolve_grid
from effect_widgets.data.tables.custom_row import CustomRow
from effect_widgets.effects.context import EffectContext
from effect_widgets.effects.fitted_values import compute_fitted_values
from effect_widgets.effects.plausibility.plausibility_model import PlausibilityModel
from effect_widgets.effects.rankings.importance import clip_rounding_error
from effect_widgets.models.outcomes.values import compute_outcome_values
from effect_widgets.prediction.dry_run import DryRun
from effect_widgets.prediction.engines.protocol import Query
from effect_widgets.prediction.session import PredictionSession

NOTABLE_ROW_LABELS = {"highest": "highest prediction", "lowest": "lowest prediction", "largest_error": "largest error"}
_PREDICTION_COLUMNS = ("lowest", "highest", "width")
_VALUE_COLUMNS = ("value", "lowest_at", "highest_at")


class FeatureGrid(NamedTuple):
    """The encoded ``values`` of ``feature`` at which a row is predicted."""

    feature: Feature
    values: FloatArray


@dataclass(frozen=True, eq=False)
class RowContext:
    """Predictions and plausibility tests for one row, which is an index into the table or a custom row."""

    context: EffectContext
    row: int | CustomRow
    get_plausibility_model: Callable[[Feature], PlausibilityModel]

    @property
    def row_name(self) -> str:
        if isinstance(self.row, CustomRow):
            return self.row.display_name
        return self.context.table.row_labels.format_display_name(self.row)

    def get_encoded_value(self, feature: Feature) -> float:
        if isinstance(self.row, CustomRow):
            return self.row.get_encoded_value(feature)
        return float(feature.encoded_values[self.row])

    def predict_row(self) -> float:
        """Return the prediction for the row, which must be finite."""
        if isinstance(self.row, CustomRow):
            context = self.context.with_rows(np.arange(0))
            predictions = self.context.predict_edited_row(Query(self.row.edits))
        else:
            context = self.context.with_rows(np.array([self.row]))
            predictions = context.predict_points()
        context.validate_finite(predictions)
        return float(predictions[0, 0])

    def predict_curves(self, grids: Sequence[FeatureGrid]) -> list[FloatArray]:
        """Return the row's ICE curve on each of ``grids``, from the fastest engine."""
        if isinstance(self.row, CustomRow):
            return self.predict_curves_with_model(grids)
        context = self.context.with_rows(np.array([self.row]))
        if len(grids) > 1:
            _prefetch_curves(context, grids)
        return progress.map_with_progress(lambda grid: context.predict_points([grid])[:, 0], grids)

    def predict_curves_with_model(self, grids: Sequence[FeatureGrid]) -> list[FloatArray]:
        """Return the row's ICE curves from few calls of the model itself, which an engine matches only to rounding."""
        curves: list[FloatArray] = []
        with progress.ensure_monitor() as monitor:
            while remaining_grids := grids[len(curves) :]:
                monitor.report_progress(len(curves) / len(grids), self._estimate_seconds(remaining_grids))
                batch_size = self._choose_batch_size(remaining_grids, monitor.target_batch_seconds)
                curves += self._predict_in_one_call(remaining_grids[:batch_size])
        return curves

    def _estimate_seconds(self, grids: Sequence[FeatureGrid]) -> float:
        cost_model = self.context.predictor.engine_selector.generic_engine.cost_model
        return cost_model.estimate_seconds(sum(len(grid.values) for grid in grids))

    def _choose_batch_size(self, grids: Sequence[FeatureGrid], target_seconds: float) -> int:
        """Return how many of ``grids`` the model predicts in about ``target_seconds``, and at least 1."""
        engine = self.context.predictor.engine_selector.generic_engine
        affordable_cell_count = engine.cost_model.estimate_cell_count(target_seconds)
        max_cell_count = min(engine.compute_rows_per_batch(Query()), affordable_cell_count)
        cell_counts = np.cumsum([len(grid.values) for grid in grids])
        return max(int(np.searchsorted(cell_counts, max_cell_count, side="right")), 1)

    def _predict_in_one_call(self, grids: Sequence[FeatureGrid]) -> list[FloatArray]:
        if isinstance(self.row, CustomRow):
            queries = [Query(self.row.build_grid_edits(*grid)) for grid in grids]
            predictions = self.context.predict_edited_row(*queries)
        else:
            queries = [Query(feature.build_edits(values)) for feature, values in grids]
            predictions = self.context.predict_edited_row(*queries, row_index=self.row)
        return np.split(predictions[:, 0], np.cumsum([len(grid.values) for grid in grids])[:-1])

    def compute_plausible_masks(self, grids: Sequence[FeatureGrid]) -> list[BoolArray]:
        """Return whether each value of each of ``grids`` is plausible for the row."""
        return progress.map_with_progress(lambda grid: self._compute_plausible_mask(*grid), grids)

    def _compute_plausible_mask(self, feature: Feature, grid: FloatArray) -> BoolArray:
        if not len(grid):  # This saves fitting a plausibility model.
            return np.zeros(0, dtype=bool)
        model = self.get_plausibility_model(feature)
        if isinstance(self.row, CustomRow):
            grid_mask, _ = model.compute_plausible_masks(
                lambda input_feature: np.array([self.get_encoded_value(input_feature)]), None, grid
            )
        else:
            grid_mask, _ = model.compute_table_masks(np.array([self.row]), grid)
        return grid_mask[0]


def _prefetch_curves(context: EffectContext, grids: Sequence[FeatureGrid]) -> None:
    """Cache the predictions on ``grids`` with coalesced calls, unless a fast engine makes a call unnecessary."""
    has_fast_engine = any(member.predictor.engine_selector.fast_engine for member in context.member_contexts)
    if has_fast_engine or not isinstance(context.session, PredictionSession):
        return
    dry_run = DryRun(context.session)
    dry_run_context = replace(context, session=dry_run)
    with np.errstate(all="ignore"):  # The placeholders may be outside the domain of the output's scale.
        for grid in grids:
            dry_run_context.predict_points([grid])
    dry_run.prefetch_predictions()


def find_notable_row(context: EffectContext, criterion: str) -> int:
    """Return the index of the row that best meets ``criterion``, which is a key of ``NOTABLE_ROW_LABELS``."""
    predictions = context.predict_rows()
    if criterion == "largest_error":
        outcomes = compute_outcome_values(context.table, context.predictor.model, context.output)
        scores = np.abs(outcomes[context.row_indices] - compute_fitted_values(context))
        # One event in a tiny exposure is a huge error in the rate, but a small error in the count.
        if context.table.exposure is not None:
            scores = scores * context.table.exposure[context.row_indices]
    elif criterion == "highest":
        scores = predictions
    else:
        scores = -predictions
    if np.isnan(scores).all():
        raise ValueError(
            f"No row has the {NOTABLE_ROW_LABELS[criterion]}, because that value is NaN for all of these rows."
        )
    return int(context.row_indices[np.nanargmax(scores)])


def compute_sensitivity(row_context: RowContext, features: list[Feature]) -> pd.DataFrame:
    """Return the range of the row's prediction over the plausible values of each feature, widest first."""
    prediction = row_context.predict_row()
    index = pd.Index([feature.name for feature in features], name="feature", tupleize_cols=False)
    grids = [FeatureGrid(feature, resolve_grid(feature, None)) for feature in features]
    curves = row_context.predict_curves(grids)
    for grid_index, ((feature, values), curve) in enumerate(zip(grids, curves, strict=True)):
        # Only a value that changes the prediction needs to be tested, and an unused feature has none.
        is_changed = np.isfinite(curve) & (np.abs(curve - prediction) > 1e-12 * abs(prediction))
        grids[grid_index] = FeatureGrid(feature, values[is_changed])
        curves[grid_index] = curve[is_changed]
    masks = row_context.compute_plausible_masks(grids)
    records = []
    for (feature, values), curve, is_plausible in zip(grids, curves, masks, strict=True):
        plausible_values = np.append(row_context.get_encoded_value(feature), values[is_plausible])
        records.append(_find_extremes(feature, plausible_values, np.append(prediction, curve[is_plausible])))
    result = pd.DataFrame(records, index, [*_PREDICTION_COLUMNS, *_VALUE_COLUMNS], dtype=object)
    result = result.astype(dict.fromkeys(_PREDICTION_COLUMNS, float))
    result = result.sort_values("width", ascending=False, kind="stable")
    result.attrs.update(
        prediction=prediction, row_name=row_context.row_name, output_label=row_context.context.output.label
    )
    return result


def _find_extremes(feature: Feature, values: FloatArray, predictions: FloatArray) -> tuple[object, ...]:
    """Return the entries of ``_PREDICTION_COLUMNS`` and ``_VALUE_COLUMNS``. ``values`` starts with the row's own."""
    width = clip_rounding_error(float(np.ptp(predictions)), predictions)
    reported_values = values[np.array([0, predictions.argmin(), predictions.argmax()])]
    return predictions.min(), predictions.max(), width, *map(feature.encoding.decode_value, reported_values)
