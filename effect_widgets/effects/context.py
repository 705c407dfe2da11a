"""The input of every effect method: one output of one model on some rows of a table."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from effect_widgets import progress
from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.tables.row_groups import RowGroups
from effect_widgets.data.tables.segment import Segment
from effect_widgets.data.tables.table import Table
from effect_widgets.effects.intervals.delta_method import DeltaMethod, create_delta_method
from effect_widgets.effects.statistics import RowWeights
from effect_widgets.models.callable_model import ModelOutput
from effect_widgets.notes import Note, NoteKind
from effect_widgets.prediction.cache import MAX_CACHE_BYTES
from effect_widgets.prediction.engines.protocol import Query
from effect_widgets.prediction.predictor import Predictor
from effect_widgets.prediction.request import PredictionRequest
from effect_widgets.prediction.session import PredictionSource
from effect_widgets.results.base import FeatureResultFields, ResultFields

MAX_RESULT_VALUES = 250_000_000
MAX_CACHED_VALUES = 8_000_000
"""The size up to which the curves of an average are cached. Larger sets of curves are streamed."""
_MAX_CHUNK_VALUES = 2**21
"""The size of a streamed chunk. The allocator reuses memory of this size, where a larger array needs new pages."""
_BLOCK_VALUES = 2**16
_MAX_CACHE_FRACTION = 0.9

type FeaturePoints = Sequence[tuple[Feature, FloatArray]]
"""Each edited feature, with its encoded value at every point."""
type EffectFunction[R] = Callable[[EffectContext], R]
"""A function that computes a result from a context."""


@dataclass(frozen=True, eq=False)
class EffectContext:
    """A segment of a table, a predictor, one of its outputs, and the rows to compute an effect on."""

    session: PredictionSource
    segment: Segment
    predictor: Predictor
    output: ModelOutput
    row_indices: IntArray
    other_members: tuple[tuple[Predictor, ModelOutput], ...] = ()
    """For a list of models, all but the first. Each prediction is then the mean over the list."""
    delta_method: DeltaMethod | None = None
    """The source of the bands of model curves. With None, they cover the sampling of rows."""
    row_groups_override: RowGroups | None = None
    """Groups that replace those of the table."""
    log_floor: float | None = None
    """If set, predictions are logarithms, and a value that is not positive is replaced by this one first."""
    caches_all_rows: bool = False
    """Whether predictions are cached whenever they fit, because the other outputs will be computed from them."""

    @property
    def table(self) -> Table:
        return self.segment.table

    @property
    def row_groups(self) -> RowGroups | None:
        return self.row_groups_override or self.table.get_row_groups(self.row_indices)

    @property
    def _members(self) -> list[tuple[Predictor, ModelOutput]]:
        return [(self.predictor, self.output), *self.other_members]

    @property
    def member_contexts(self) -> list["EffectContext"]:
        """A separate context for each model of a list."""
        return [
            replace(self, predictor=predictor, output=output, other_members=()) for predictor, output in self._members
        ]

    @cached_property
    def weights(self) -> RowWeights:
        """The weights of the rows, with their groups."""
        row_weights = self.table.get_row_weights(self.row_indices)
        if self.table.weights is None:
            weights = RowWeights(row_weights, row_weights)
        else:
            repeat_counts = self.table.frequency_weights
            if repeat_counts is not None:
                repeat_counts = repeat_counts[self.row_indices]
            weights = RowWeights.from_repeats(row_weights, repeat_counts)
        row_groups = self.row_groups
        if row_groups is None or len(self.row_indices) < 2:
            return weights
        return weights.with_groups(row_groups.select_codes(self.row_indices), row_groups.are_time_blocks)

    @property
    def band_note(self) -> Note:
        """The description of the band of a curve of predictions on these rows."""
        if self.delta_method is not None:
            return self.delta_method.band_note
        if self.weights.group_codes is None:
            return Note(NoteKind.ROW_SAMPLING_BAND)
        if self.weights.are_time_blocks:
            return Note(NoteKind.TIME_BLOCK_SAMPLING_BAND)
        return Note(NoteKind.GROUP_SAMPLING_BAND)

    @property
    def outcome_band_note(self) -> Note:
        """The description of the band of a curve of outcomes or residuals on these rows."""
        if self.weights.group_codes is None:
            return Note(NoteKind.OUTCOME_SAMPLING_BAND)
        if self.weights.are_time_blocks:
            return Note(NoteKind.TIME_BLOCK_OUTCOME_SAMPLING_BAND)
        return Note(NoteKind.GROUP_OUTCOME_SAMPLING_BAND)

    def sample_row_indices(self, size: int) -> IntArray:
        """Return the segment's seeded sample of ``size`` rows, or of ``len(row_indices)`` if that is smaller."""
        return self.segment.sample_row_indices(min(size, len(self.row_indices)))

    def with_rows(self, row_indices: IntArray) -> "EffectContext":
        return replace(self, row_indices=row_indices)

    def with_delta_method(self) -> "EffectContext":
        """Return a context whose bands come from the model's covariance matrix, if it has one."""
        delta_method = create_delta_method(self)
        if delta_method is None:
            return self
        return replace(self, delta_method=delta_method)

    def find_missing_rows(self, feature: Feature) -> IntArray:
        """Return the elements of ``row_indices`` at which ``feature`` is missing."""
        if not feature.has_missing:
            return np.arange(0)
        return self.row_indices[np.isnan(feature.encoded_values[self.row_indices])]

    @property
    def base_result_fields(self) -> ResultFields:
        row_name = ""
        if len(self.row_indices) == 1:
            row_name = self.table.row_labels.format_display_name(self.row_indices[0])
        return ResultFields(
            output=self.output.name,
            output_label=self.output.label,
            quantity_label=self.output.quantity_label or self.output.label,
            bounds=self.output.bounds,
            rows=self.row_indices,
            row_name=row_name,
        )

    def build_result_fields(self, feature: Feature, *notes: Note | None) -> FeatureResultFields:
        """Build the fields that every result along ``feature`` shares, with ``notes`` among its notes."""
        return {
            **self.base_result_fields,
            "structured_notes": self.collect_notes([feature], *notes),
            "scale": feature.encoding,
            "data": self.segment.get_distribution(feature),
        }

    def collect_notes(self, features: list[Feature], *extra_notes: Note | None) -> tuple[Note, ...]:
        """Return the notes of ``features``, ``extra_notes``, and those of the output and the table, each once."""
        notes: list[Note | None] = []
        for feature in features:
            notes += [*feature.notes, self.table.get_exact_dependency_warning(feature)]
        notes += [*extra_notes, *self.output.notes, *self.table.notes]
        return tuple(dict.fromkeys(filter(None, notes)))

    def _average_members(self, predict_raw: Callable[[Predictor], FloatArray]) -> FloatArray:
        """Convert each member's ``predict_raw`` to the output's scale, or to its log, and average the members."""

        def predict_member(predictor: Predictor, output: ModelOutput) -> FloatArray:
            values = output.compute_values(predict_raw(predictor))
            if self.log_floor is None:
                return values
            return np.log(np.where(values <= 0, self.log_floor, values))

        if not self.other_members:
            return predict_member(self.predictor, self.output)
        prediction_sum: FloatArray | float = 0.0

        def add_member(member: tuple[Predictor, ModelOutput]) -> None:
            nonlocal prediction_sum
            prediction_sum += predict_member(*member)  # The first addition copies, and the others are in place.

        progress.map_with_progress(add_member, self._members)
        prediction_sum /= len(self._members)
        return np.asarray(prediction_sum)

    def predict_points(
        self,
        points: FeaturePoints = (),
        points_per_row: tuple[Hashable, IntArray] | None = None,
        should_cache: bool = True,
        next_row_indices: IntArray | None = None,
    ) -> FloatArray:
        """Predict every row at every one of ``points``, and return an array of shape (points, rows).

        ``points_per_row`` restricts each row to some of the points. It holds a cache key for that selection, and the
        indices into ``points``, in an array of the same shape as the result. ``next_row_indices`` announces a call of
        ``predict_rows`` for those rows, whose cached predictions can then be verified in the same call of the model.
        """
        selection_key, point_indices = points_per_row or (None, None)
        if point_indices is None:
            point_count = _count_points(points)
        else:
            point_count = len(point_indices)
        validate_result_size(len(self.row_indices), point_count, self.predictor.output_count)

        def build_query() -> Query:
            feature_edits = [feature.build_edits(encoded_values) for feature, encoded_values in points]
            edits = {
                column_index: edit for column_edits in feature_edits for column_index, edit in column_edits.items()
            }
            return Query(edits, point_indices)

        cache_key = _build_cache_key(points, selection_key)
        segment = None if self.segment.row_mask is None else self.segment
        next_request = None
        if next_row_indices is not None:
            next_request = PredictionRequest(_build_cache_key(()), Query, 1, next_row_indices, segment_key=segment)
        request = PredictionRequest(
            cache_key, build_query, point_count, self.row_indices, should_cache, segment, next_request
        )
        return self._average_members(lambda predictor: self.session.predict_request(predictor, request))

    def predict_edited_row(self, *queries: Query, row_index: int = 0) -> FloatArray:
        """Call the model itself on edited copies of one row, and return the slots of ``queries`` in order.

        For a custom row, each query overwrites every column.
        """
        return self._average_members(lambda predictor: self.session.predict_row_uncached(predictor, queries, row_index))

    def iter_prediction_blocks(self, points: FeaturePoints) -> Iterator[tuple[slice, FloatArray]]:
        """Yield the result of ``predict_points`` in small blocks, each with its slice of the rows.

        Above ``MAX_CACHED_VALUES`` values, the rows are predicted in uncached chunks, so a table may have any length.
        """
        n_rows = len(self.row_indices)
        point_count = _count_points(points)
        block_size = max(_BLOCK_VALUES // point_count, 1)
        values_per_block = point_count * self.predictor.output_count * block_size
        is_small = n_rows <= max(MAX_CACHED_VALUES // values_per_block, 1) * block_size
        is_single_chunk = is_small or self.predictor.is_cached(_build_cache_key(points), self.row_indices)
        if self.caches_all_rows:
            byte_count = 8 * n_rows * point_count * self.predictor.output_count * len(self._members)
            is_single_chunk |= byte_count < _MAX_CACHE_FRACTION * MAX_CACHE_BYTES
        if is_single_chunk:
            yield from _split_into_blocks(self.predict_points(points), 0, block_size)
            return
        chunk_size = max(min(MAX_CACHED_VALUES, _MAX_CHUNK_VALUES) // values_per_block, 1) * block_size
        for chunk_start in range(0, n_rows, chunk_size):
            chunk_row_indices = self.row_indices[chunk_start : chunk_start + chunk_size]
            with progress.track_subtask(chunk_start / n_rows, len(chunk_row_indices) / n_rows):
                predictions = self.with_rows(chunk_row_indices).predict_points(points, should_cache=False)
            yield from _split_into_blocks(predictions, chunk_start, block_size)

    def predict_rows(self) -> FloatArray:
        """Predict the unmodified rows."""
        return self.predict_points()[0]

    def predict_subset(self, subset: "EffectContext") -> FloatArray:
        """Predict the unmodified rows of ``subset`` by indexing ``predict_rows``, which is cached for all features."""
        predictions = self.predict_rows()
        if subset is self:
            return predictions
        return predictions[np.searchsorted(self.row_indices, subset.row_indices)]

    def validate_finite(
        self, predictions: FloatArray, points: FeaturePoints = (), row_indices: IntArray | None = None
    ) -> None:
        """Raise ValueError if ``predictions``, of shape (points, rows), has a value that would corrupt an average.

        ``points`` and ``row_indices``, by default those of this context, locate that value in the message.
        """
        if np.isfinite(predictions).all():
            return
        is_invalid = ~np.isfinite(predictions)
        point_index, row_offset = np.argwhere(is_invalid)[0]
        if row_indices is None:
            row_indices = self.row_indices
        location = "the new row"
        if len(row_indices):
            location = self.table.row_labels.format_display_name(row_indices[row_offset])
        if points:
            location += f" with {_format_point(points, point_index)}"
        hint = "Drop or impute the rows that the model cannot predict, or pass a grid inside its domain."
        if self.predictor.model.response == "link":
            hint = "A probability of 0 or 1 has no finite log-odds: use response='auto'."
        raise ValueError(
            f"The model returned a non-finite prediction ({predictions[point_index, row_offset]}) for {location}; "
            f"{is_invalid.sum():,} of {is_invalid.size:,} checked predictions are not finite. {hint}"
        )


def _split_into_blocks(predictions: FloatArray, first_row: int, block_size: int) -> Iterator[tuple[slice, FloatArray]]:
    for offset in range(0, predictions.shape[1], block_size):
        block = predictions[:, offset : offset + block_size]
        yield slice(first_row + offset, first_row + offset + block.shape[1]), block


def _count_points(points: FeaturePoints) -> int:
    """Return the number of points. Without edited features, the unmodified row is the only point."""
    return len(points[0][1]) if points else 1


def _build_cache_key(points: FeaturePoints, selection_key: Hashable = None) -> tuple[Hashable, ...]:
    points_key = tuple((feature.column_index, encoded_values.tobytes()) for feature, encoded_values in points)
    return points_key, selection_key


def _format_point(points: FeaturePoints, point_index: int) -> str:
    return " and ".join(
        f"{feature.name} = {feature.encoding.format_value(encoded_values[point_index])}"
        for feature, encoded_values in points
    )


def validate_positive(values: FloatArray | float) -> None:
    """Raise ValueError unless ``values`` can be the terms of a ratio."""
    if np.any(values <= 0):
        raise ValueError(
            f"Ratios need positive values, but one is {np.nanmin(values):.4g}. Use ratio=False for differences."
        )


def validate_result_size(n_rows: int, point_count: int, output_count: int = 1) -> None:
    if n_rows * point_count * output_count <= MAX_RESULT_VALUES:
        return
    if output_count > 1:
        output_text = f" × {output_count} outputs"
    else:
        output_text = ""
    raise ValueError(
        f"{n_rows:,} rows × {point_count:,} points{output_text} is over the limit of {MAX_RESULT_VALUES:,} values. "
        "Use a smaller grid, fewer rows (explainer.sample(n)), or pdp(), which needs no such matrix."
    )
