"""Effects of a pair of features: the joint PDP, and the second-order ALE (Apley and Zhu, 2020)."""

import numpy as np
from scipy.spatial import KDTree

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.features.category_order import build_ale_bins
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.features.grids import BinOptions, Bins, find_nearest_grid_indices
from effect_widgets.effects.context import EffectContext, FeaturePoints
from effect_widgets.effects.curves.ale import RowWindows, build_bin_step_matrix
from effect_widgets.effects.curves.binning import assign_rows_to_bins, create_sentinel_note
from effect_widgets.effects.curves.ice import append_missing_point, create_non_finite_note
from effect_widgets.effects.intervals.delta_method import DeltaMethod, create_estimability_note
from effect_widgets.effects.statistics import RunningMean
from effect_widgets.results import Surface

MAX_PAIR_POINTS = 250_000


def _build_product_points(
    feature_a: Feature, feature_b: Feature, grid_a: FloatArray, grid_b: FloatArray
) -> FeaturePoints:
    """Build the Cartesian product of the grids, with ``grid_b`` varying fastest."""
    if len(grid_a) * len(grid_b) > MAX_PAIR_POINTS:
        raise ValueError(
            f"{len(grid_a):,} × {len(grid_b):,} points is over the limit of {MAX_PAIR_POINTS:,} for a pair of "
            "features. A few dozen points for each feature are enough for a heat map."
        )
    return [(feature_a, np.repeat(grid_a, len(grid_b))), (feature_b, np.tile(grid_b, len(grid_a)))]


def compute_joint_mean(
    context: EffectContext, feature_a: Feature, feature_b: Feature, grid_a: FloatArray, grid_b: FloatArray
) -> RunningMean:
    """Average the predictions at each pair of grid points. They may be non-finite only where a point is "missing"."""
    running_mean = RunningMean()
    weights = context.weights
    points = _build_product_points(feature_a, feature_b, grid_a, grid_b)
    is_present = ~np.isnan(points[0][1] + points[1][1])
    present_points = [(feature, encoded_values[is_present]) for feature, encoded_values in points]
    with np.errstate(invalid="ignore"):
        for row_slice, block in context.iter_prediction_blocks(points):
            present_block = block if is_present.all() else block[is_present]
            context.validate_finite(present_block, present_points, context.row_indices[row_slice])
            running_mean.add_block(block, weights[row_slice])
    return running_mean


def _assign_rows_to_points(context: EffectContext, feature: Feature, grid: FloatArray) -> IntArray:
    """Return each row's nearest index in ``grid``: ``len(grid)`` for a missing value, and -1 if there is none."""
    encoded_values = feature.encoded_values[context.row_indices]
    grid_indices = find_nearest_grid_indices(grid, encoded_values, feature.encoding.is_categorical)
    return np.where(np.isnan(encoded_values), len(grid), grid_indices)


def _count_cell_rows(
    context: EffectContext, indices_a: IntArray, indices_b: IntArray, shape: tuple[int, int]
) -> IntArray:
    """Count the rows with a positive weight in each cell. A row with the index -1 is in no cell."""
    is_counted = (indices_a >= 0) & (indices_b >= 0) & (context.weights.values > 0)
    cell_indices = indices_a * shape[1] + indices_b
    return np.bincount(cell_indices[is_counted], minlength=shape[0] * shape[1]).reshape(shape)


def _compute_delta_half_width(
    context: EffectContext, delta_method: DeltaMethod, points: FeaturePoints, values: FloatArray
) -> FloatArray:
    """Compute the half width of the joint PDP ``values`` at ``points``. It is NaN where the value is not finite."""
    is_finite = np.isfinite(values)
    finite_points = [(feature, encoded_values[is_finite.ravel()]) for feature, encoded_values in points]
    gradients = delta_method.sum_gradients(context, finite_points)[:, 0] / context.weights.values.sum()
    half_width = np.full(values.shape, np.nan)
    half_width[is_finite] = delta_method.compute_half_width(gradients)
    return half_width


def compute_pair_pdp(
    context: EffectContext, feature_a: Feature, feature_b: Feature, grid_a: FloatArray, grid_b: FloatArray
) -> Surface:
    extended_grids = (append_missing_point(feature_a, grid_a), append_missing_point(feature_b, grid_b))
    running_mean = compute_joint_mean(context, feature_a, feature_b, *extended_grids)
    shape = (len(extended_grids[0]), len(extended_grids[1]))
    with np.errstate(invalid="ignore"):
        values = running_mean.mean.reshape(shape)
        if context.delta_method is None:
            half_width = running_mean.half_width.reshape(shape)
        else:
            points = _build_product_points(feature_a, feature_b, *extended_grids)
            half_width = _compute_delta_half_width(context, context.delta_method, points, values)
    indices_a = _assign_rows_to_points(context, feature_a, grid_a)
    indices_b = _assign_rows_to_points(context, feature_b, grid_b)
    row_counts = _count_cell_rows(context, indices_a, indices_b, shape)
    note_a = create_non_finite_note(feature_a, values[len(grid_a) :, : len(grid_b)])
    note_b = create_non_finite_note(feature_b, values[: len(grid_a), len(grid_b) :])
    estimability_note = create_estimability_note(context, half_width[np.isfinite(values)])

    def build_surface(grids: tuple[FloatArray, FloatArray], with_missing: Surface | None = None) -> Surface:
        cells = np.s_[: len(grids[0]), : len(grids[1])]
        return Surface(
            method="pdp",
            **context.base_result_fields,
            structured_notes=context.collect_notes([feature_a, feature_b], note_a, note_b, estimability_note),
            scales=(feature_a.encoding, feature_b.encoding),
            positions=grids,
            values=values[cells],
            lower=np.clip(values[cells] - half_width[cells], *context.output.bounds),
            upper=np.clip(values[cells] + half_width[cells], *context.output.bounds),
            band_note=context.band_note,
            counts=row_counts[cells],
            with_missing=with_missing,
        )

    if (feature_a.has_missing or feature_b.has_missing) and np.isfinite(values).all():
        return build_surface((grid_a, grid_b), with_missing=build_surface(extended_grids))
    return build_surface((grid_a, grid_b))


def compute_pair_ale(
    context: EffectContext, feature_a: Feature, feature_b: Feature, options_a: BinOptions, options_b: BinOptions
) -> Surface:
    row_indices = context.row_indices
    if np.isnan(feature_a.encoded_values[row_indices] + feature_b.encoded_values[row_indices]).all():
        raise ValueError(
            f"No row has both {feature_a.name} and {feature_b.name}, so the pair has no ALE. Their PDP needs no such "
            "row: use pdp(), or in the widget choose it under Show."
        )
    bins_a = build_ale_bins(context.table, feature_a, options_a, row_indices)
    bins_b = build_ale_bins(context.table, feature_b, options_b, row_indices)
    binned_context, (indices_a, indices_b), omitted_rows_note = assign_rows_to_bins(
        context, (feature_a, bins_a), (feature_b, bins_b)
    )
    values: FloatArray = np.zeros((len(bins_a.nodes), len(bins_b.nodes)))
    half_width: FloatArray = np.zeros(values.shape)
    if min(values.shape) > 1:
        cells = _PairCells(binned_context, (feature_a, feature_b), (bins_a, bins_b), (indices_a, indices_b))
        values = cells.compute_surface()
        if context.delta_method is not None:
            half_width = context.delta_method.compute_half_width(cells.compute_gradients(context.delta_method))
    estimability_note = create_estimability_note(context, half_width)
    sentinel_notes = [
        create_sentinel_note(context, feature_a, bins_a),
        create_sentinel_note(context, feature_b, bins_b),
    ]
    has_band = context.delta_method is not None
    return Surface(
        method="ale",
        **binned_context.base_result_fields,
        structured_notes=context.collect_notes(
            [feature_a, feature_b], omitted_rows_note, *sentinel_notes, estimability_note
        ),
        scales=(feature_a.encoding, feature_b.encoding),
        positions=(bins_a.nodes, bins_b.nodes),
        values=values,
        lower=values - half_width if has_band else None,
        upper=values + half_width if has_band else None,
        band_note=binned_context.band_note,
        counts=_count_cell_rows(binned_context, indices_a, indices_b, (bins_a.bin_count, bins_b.bin_count)),
    )


class _PairCells:
    """The rows of a context in the cells of two features' bins. The surface is linear in each cell's predictions."""

    def __init__(
        self,
        context: EffectContext,
        features: tuple[Feature, Feature],
        bins: tuple[Bins, Bins],
        bin_indices: tuple[IntArray, IntArray],
    ) -> None:
        self._context = context
        self._bins = bins
        self._points = _build_product_points(*features, bins[0].nodes, bins[1].nodes)
        shape = (bins[0].bin_count, bins[1].bin_count)
        flat_indices = np.ravel_multi_index(bin_indices, shape)
        cell_weights = np.bincount(flat_indices, context.weights.values, shape[0] * shape[1])
        self._cell_weights = cell_weights.reshape(shape).astype(float)

        # Only the cells that hold a row are stored.
        has_rows = np.bincount(flat_indices, minlength=len(cell_weights)) > 0
        self._row_cell_indices = (np.cumsum(has_rows) - 1)[flat_indices]
        cell_bin_indices = np.nonzero(has_rows.reshape(shape))
        windows_a = RowWindows(bins[0], cell_bin_indices[0])
        windows_b = RowWindows(bins[1], cell_bin_indices[1])
        node_count_b = len(bins[1].nodes)
        self._corner_indices = windows_a.node_indices[:, None] * node_count_b + windows_b.node_indices
        """The indices into ``_points`` of each cell's window, of shape (window a, window b, cells)."""
        self._step_mask = windows_a.step_mask[:, None] & windows_b.step_mask
        step_indices = windows_a.node_indices[:-1, None] * (node_count_b - 1) + windows_b.node_indices[:-1]
        self._step_indices = step_indices[self._step_mask]
        step_count = (len(bins[0].nodes) - 1) * (node_count_b - 1)
        weights = np.broadcast_to(cell_weights[has_rows], self._step_mask.shape)[self._step_mask]
        self._step_weights = np.bincount(self._step_indices, weights, step_count).astype(float)
        self._source_step_indices = self._find_source_steps()

    def _find_source_steps(self) -> IntArray:
        """Return, for each pair of steps, its own index if a row measures it, and otherwise the nearest such index."""
        source_indices = np.arange(len(self._step_weights))
        is_occupied = self._step_weights > 0
        if not is_occupied.all():
            center_grids = np.meshgrid(*map(_compute_step_centers, self._bins), indexing="ij")
            centers = np.stack(center_grids, -1).reshape(-1, 2)
            _, nearest_indices = KDTree(centers[is_occupied]).query(centers[~is_occupied])
            source_indices[~is_occupied] = np.flatnonzero(is_occupied)[nearest_indices]
        return source_indices

    @property
    def _row_corner_indices(self) -> IntArray:
        """The indices into ``_points`` of each row's window, of shape (corners, rows)."""
        return self._corner_indices.reshape(-1, self._corner_indices.shape[-1]).take(self._row_cell_indices, axis=1)

    def compute_surface(self) -> FloatArray:
        predictions = self._context.predict_points(self._points, ("corners", self._row_corner_indices))
        self._context.validate_finite(predictions)
        # Differencing each row first keeps the rounding error of the sums small.
        differences = _compute_second_differences(predictions.reshape(*self._corner_indices.shape[:2], -1))
        differences *= self._context.weights.values
        cell_sums = np.apply_along_axis(lambda terms: np.bincount(self._row_cell_indices, terms), -1, differences)
        return self._accumulate_differences(cell_sums)

    def compute_gradients(self, delta_method: DeltaMethod) -> FloatArray:
        """Compute the gradient of the surface, of shape (nodes a, nodes b, parameters)."""
        cell_count = self._corner_indices.shape[-1]
        sums = delta_method.sum_gradients(
            self._context, self._points, self._row_corner_indices, self._row_cell_indices, cell_count
        )
        cell_sums = _compute_second_differences(sums.reshape(*self._corner_indices.shape, -1))
        return np.stack([self._accumulate_differences(terms) for terms in np.moveaxis(cell_sums, -1, 0)], axis=-1)

    def _accumulate_differences(self, cell_sums: FloatArray) -> FloatArray:
        """Convert ``cell_sums``, the weighted sums of each cell's second differences, to the surface."""
        bins_a, bins_b = self._bins
        sums = np.bincount(self._step_indices, cell_sums[self._step_mask], len(self._step_weights))
        means = sums[self._source_step_indices] / self._step_weights[self._source_step_indices]
        surface = np.zeros((len(bins_a.nodes), len(bins_b.nodes)))
        surface[1:, 1:] = means.reshape(-1, len(bins_b.nodes) - 1).cumsum(axis=0).cumsum(axis=1)
        return _remove_lower_order_effects(surface, self._cell_weights, bins_a, bins_b)


def _compute_second_differences(windows: FloatArray) -> FloatArray:
    return np.diff(np.diff(windows, axis=0), axis=1)


def _compute_step_centers(bins: Bins) -> FloatArray:
    """Return the midpoint of each step on an axis from 0 to 1, where categories are evenly spaced."""
    if bins.has_intervals:
        nodes = bins.nodes
    else:
        nodes = np.arange(float(bins.bin_count))
    return ((nodes[:-1] + nodes[1:]) / 2 - nodes[0]) / (nodes[-1] - nodes[0])


def _remove_lower_order_effects(
    surface: FloatArray, cell_weights: FloatArray, bins_a: Bins, bins_b: Bins
) -> FloatArray:
    """Return ``surface`` minus both of its main effects and its mean over the rows."""
    main_effect_a = _compute_main_effect(surface, cell_weights, bins_a, bins_b)
    main_effect_b = _compute_main_effect(surface.T, cell_weights.T, bins_b, bins_a)
    interaction = surface - main_effect_a[:, None] - main_effect_b
    cell_values = bins_a.midpoint_matrix @ interaction @ bins_b.midpoint_matrix.T
    return interaction - np.average(cell_values, weights=cell_weights)


def _compute_main_effect(surface: FloatArray, cell_weights: FloatArray, bins: Bins, other_bins: Bins) -> FloatArray:
    """Compute the first-order ALE of ``surface`` along its first axis, which corresponds to ``bins``."""
    differences = np.diff(surface, axis=0) @ other_bins.midpoint_matrix.T
    step_weights = build_bin_step_matrix(bins).T @ cell_weights
    weight_sums = step_weights.sum(axis=1)
    step_means = (step_weights * differences).sum(axis=1) / np.where(weight_sums > 0, weight_sums, 1)
    return np.r_[0.0, np.cumsum(step_means)]
